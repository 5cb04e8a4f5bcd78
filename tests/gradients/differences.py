"""Central differences of the plain function, which is the specification of every derivative."""

import copy

import numpy as np


def differences(function, *args, by=0, step=1e-6):
    """With the axes of the result, and then those of the argument. Each call gets copies of the arguments."""

    def moved(at, distance):
        given = copy.deepcopy(list(args))
        if isinstance(given[by], float):
            given[by] += distance
        else:
            given[by][at] += distance
        return np.asarray(function(*given))

    shape = np.shape(args[by])
    columns = [(moved(at, step) - moved(at, -step)) / (2 * step) for at in np.ndindex(shape)]
    return np.stack(columns, axis=-1).reshape(columns[0].shape + shape)


def assert_close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=tolerance, atol=tolerance)


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 1.0, shape)
