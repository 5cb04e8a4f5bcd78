"""Chaotic weather in 40 variables, by Runge-Kutta steps from a loop at the top level."""

import numpy as np


def slope(x):
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8.0


def rk4(x, dt):
    k1 = slope(x)
    k2 = slope(x + 0.5 * dt * k1)
    k3 = slope(x + 0.5 * dt * k2)
    k4 = slope(x + dt * k3)
    return x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


x = 8 + np.sin(np.arange(40.0))
for _ in range(20_000):
    x = rk4(x, 0.01)
print(abs(x).max() < 20)
