"""A dynamic programme over pairs of sequences."""

import numpy as np


def distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0], table[0] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, change)
    return table[-1, -1]


reads = np.random.default_rng(0).integers(0, 4, (30, 60))
print(sorted(int(distance(a, b)) for a in reads for b in reads)[len(reads)])
