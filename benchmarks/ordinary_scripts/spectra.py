"""Not launch-bound: the time is in large products, factorisations and transforms."""

import numpy as np


def principal_values(data):
    return np.linalg.eigvalsh(data.T @ data)


def power(data):
    return np.abs(np.fft.rfft2(data)) ** 2


rng = np.random.default_rng(0)
for _ in range(20):
    data = rng.normal(size=(1500, 700))
    print(principal_values(data)[-1] > 0, power(data).shape)
