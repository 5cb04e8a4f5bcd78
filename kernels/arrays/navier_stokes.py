"""Incompressible flow in a unit square whose lid slides at speed 1, by Chorin's projection on a staggered grid.

The first axis is x. For n by n cells, `p` is (n + 2, n + 2) and lies at the cells' centres, `u` is (n + 1, n + 2) and
lies on their left and right faces, and `v` is (n + 2, n + 1). The extra rows and columns are just outside the walls.
"""

import numpy as np


def laplacian(f: np.ndarray, h: float) -> np.ndarray:
    return (f[2:, 1:-1] + f[:-2, 1:-1] + f[1:-1, 2:] + f[1:-1, :-2] - 4 * f[1:-1, 1:-1]) / h**2


def divergence(u: np.ndarray, v: np.ndarray, h: float) -> np.ndarray:
    return (u[1:, 1:-1] - u[:-1, 1:-1] + v[1:-1, 1:] - v[1:-1, :-1]) / h


def cavity_flow(u: np.ndarray, v: np.ndarray, p: np.ndarray, nu: float, dt: float, steps: int, sweeps: int) -> None:
    h = 1 / (len(p) - 2)
    for _ in range(steps):
        # The fluid sticks to the walls, which lie half way to the outer values.
        u[:, 0] = -u[:, 1]
        u[:, -1] = 2 - u[:, -2]
        v[0, :] = -v[1, :]
        v[-1, :] = -v[-2, :]

        uu = (0.5 * (u[1:, 1:-1] + u[:-1, 1:-1])) ** 2
        vv = (0.5 * (v[1:-1, 1:] + v[1:-1, :-1])) ** 2
        uv = 0.25 * (u[:, 1:] + u[:, :-1]) * (v[1:, :] + v[:-1, :])
        u[1:-1, 1:-1] += dt * (nu * laplacian(u, h) - (uu[1:] - uu[:-1] + uv[1:-1, 1:] - uv[1:-1, :-1]) / h)
        v[1:-1, 1:-1] += dt * (nu * laplacian(v, h) - (vv[:, 1:] - vv[:, :-1] + uv[1:, 1:-1] - uv[:-1, 1:-1]) / h)

        # Jacobi sweeps find the pressure whose gradient takes the divergence away.
        source = divergence(u, v, h) * (h**2 / dt)
        for _ in range(sweeps):
            p[1:-1, 1:-1] = 0.25 * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - source)
            p[0, :] = p[1, :]
            p[-1, :] = p[-2, :]
            p[:, 0] = p[:, 1]
            p[:, -1] = p[:, -2]
        u[1:-1, 1:-1] -= dt / h * (p[2:-1, 1:-1] - p[1:-2, 1:-1])
        v[1:-1, 1:-1] -= dt / h * (p[1:-1, 2:-1] - p[1:-1, 1:-2])
