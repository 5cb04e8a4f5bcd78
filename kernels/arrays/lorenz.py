"""The Lorenz-96 model of a ring of weather cells with forcing 8, stepped by the classical Runge-Kutta method."""

import numpy as np


def slope(x):
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8.0


def lorenz96(x, dt, steps):
    for _ in range(steps):
        k1 = slope(x)
        k2 = slope(x + 0.5 * dt * k1)
        k3 = slope(x + 0.5 * dt * k2)
        k4 = slope(x + dt * k3)
        x = x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return x
