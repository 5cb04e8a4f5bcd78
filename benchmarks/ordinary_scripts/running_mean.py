"""One small njit function, called from the top level for each sample."""

import numpy as np
from numba import njit


@njit
def absorb(mean, spread, sample, weight):
    for i in range(len(mean)):
        change = sample[i] - mean[i]
        mean[i] += weight * change
        spread[i] += weight * (change * change - spread[i])


mean, spread, samples = np.zeros(3), np.zeros(3), list(np.random.default_rng(0).normal(size=(1000, 3)))
for _ in range(6000):
    for sample in samples:
        absorb(mean, spread, sample, 0.01)
print(spread.round(2))
