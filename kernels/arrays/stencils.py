"""Time loops over slices, after the problems of the same names in PolyBench. The edges keep their values."""

import numpy as np


def jacobi_2d(a: np.ndarray, b: np.ndarray, steps: int) -> None:
    """Each step averages over five points twice, from `a` to `b` and back."""
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])


def heat_3d(u: np.ndarray, rate: float, steps: int) -> None:
    """Explicit steps of the heat equation, which are stable for a `rate` of up to 1/6."""
    for _ in range(steps):
        inside = u[1:-1, 1:-1, 1:-1]
        along_x = u[2:, 1:-1, 1:-1] - 2 * inside + u[:-2, 1:-1, 1:-1]
        along_y = u[1:-1, 2:, 1:-1] - 2 * inside + u[1:-1, :-2, 1:-1]
        along_z = u[1:-1, 1:-1, 2:] - 2 * inside + u[1:-1, 1:-1, :-2]
        inside += rate * (along_x + along_y + along_z)


def fdtd_2d(ex: np.ndarray, ey: np.ndarray, hz: np.ndarray, courant: float, source: np.ndarray) -> None:
    """Maxwell's equations in a metal box by Yee's scheme, with a step for each value of a source in the middle.

    For `hz` of shape (n, m), `ex` is (n, m + 1) and `ey` is (n + 1, m).
    """
    n, m = hz.shape
    for t in range(len(source)):
        ex[:, 1:-1] += courant * (hz[:, 1:] - hz[:, :-1])
        ey[1:-1, :] -= courant * (hz[1:, :] - hz[:-1, :])
        hz += courant * (ex[:, 1:] - ex[:, :-1] - ey[1:, :] + ey[:-1, :])
        hz[n // 2, m // 2] += source[t]
