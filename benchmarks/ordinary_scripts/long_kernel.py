"""Not launch-bound: each call of the njit function does milliseconds of work."""

import numpy as np
from numba import njit


@njit
def energy(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            total += 1 / np.sqrt((x[i, 0] - x[j, 0]) ** 2 + (x[i, 1] - x[j, 1]) ** 2)
    return total


def lowest(rng, tries):
    best = np.inf
    for _ in range(tries):
        best = min(best, energy(rng.random((2000, 2))))
    return best


print(lowest(np.random.default_rng(0), 300) > 0)
