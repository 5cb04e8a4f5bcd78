"""Kernels that numba compiled, called from a Python time loop."""

import numpy as np
from numba import njit


@njit
def kick(x, v, dt):
    for i in range(1, len(x) - 1):
        v[i] += dt * (x[i - 1] - 2 * x[i] + x[i + 1])


@njit
def drift(x, v, dt):
    for i in range(len(x)):
        x[i] += dt * v[i]


def advance(x, v, dt, steps):
    for _ in range(steps):
        kick(x, v, dt)
        drift(x, v, dt)


x, v = np.sin(np.linspace(0, np.pi, 16)), np.zeros(16)
for _ in range(4000):
    advance(x, v, 0.01, 1000)
print(abs(x).max() < 2)
