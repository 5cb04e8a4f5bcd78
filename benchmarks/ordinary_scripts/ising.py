"""Metropolis sweeps of an Ising model, as scalar loops that draw from numpy's global generator."""

import numpy as np

SIZE, BETA = 32, 0.4


def sweep(spins):
    for i in range(SIZE):
        for j in range(SIZE):
            around = spins[i - 1, j] + spins[(i + 1) % SIZE, j] + spins[i, j - 1] + spins[i, (j + 1) % SIZE]
            if np.random.random() < np.exp(-2 * BETA * spins[i, j] * around):
                spins[i, j] *= -1


np.random.seed(1)
spins, history = np.ones((SIZE, SIZE), np.int64), []
for _ in range(1000):
    sweep(spins)
    history.append(spins.mean())
print(f"{np.mean(history):.3f}")
