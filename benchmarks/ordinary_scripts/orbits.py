"""Five planets, with a right-hand side that scipy calls."""

import numpy as np
from scipy.integrate import odeint

MASSES = np.array([1.0, 1e-3, 3e-4, 4e-5, 5e-5])


def gravity(state, t):
    x, v = state[:10].reshape(5, 2), state[10:]
    apart = x[None, :] - x[:, None]
    cubes = (np.sum(apart**2, axis=2) + 1e-6) ** 1.5
    pull = np.sum(MASSES[None, :, None] * apart / cubes[:, :, None], axis=1)
    return np.concatenate((v, pull.ravel()))


start, radii = np.zeros((2, 5, 2)), np.array([1.0, 2, 4, 6])
start[0, 1:, 0], start[1, 1:, 1] = radii, radii**-0.5
path = odeint(gravity, start.ravel(), np.linspace(0, 7000, 2000))
print(path.shape)
