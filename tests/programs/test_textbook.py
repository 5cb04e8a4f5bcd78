"""Code written with no compiler in mind gives Python's answer, through lightrt's own compiler."""

import numpy as np
import pytest

import lightrt as lr
from kernels.textbook import ROUTINES

# Under a microsecond of compiled work, and tens of them: the two sides of the parallel threshold.
SMALL, LARGE = 40, 60_000

# Threads are chosen from the measured cost of earlier launches, so the first one may not use them.
LAUNCHES = 4


def widened(value):
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value.astype(np.int64)
    return value


def on_host(device, value):
    if isinstance(value, tuple):
        return tuple(on_host(device, item) for item in value)
    return device.host(value) if hasattr(value, "strides") else value


def assert_same(actual, expected):
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif expected is None:
        assert actual is None
    elif np.asarray(expected).dtype.kind in "fc":
        # Reductions are summed in blocks, so they round differently from Python's.
        np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-10, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def python_answer(routine, size):
    """What Python returns and leaves in the arguments, in the types that a kernel gives them."""
    originals = routine.arguments(size)
    arguments = tuple(map(widened, originals))
    result = routine.function(*arguments)
    if isinstance(result, np.integer):
        result = int(result)
    narrowed = tuple(
        argument.astype(original.dtype) if isinstance(original, np.ndarray) else argument
        for argument, original in zip(arguments, originals, strict=True)
    )
    return result, narrowed


@pytest.mark.parametrize("routine", ROUTINES, ids=lambda routine: routine.name)
def test_routine_gives_pythons_answer(device, routine):
    kernel = lr.kernel(routine.function)
    for size in (SMALL, LARGE):
        expected = python_answer(routine, size)
        for _ in range(LAUNCHES):
            arguments = tuple(device.array(x) if isinstance(x, np.ndarray) else x for x in routine.arguments(size))
            assert_same(on_host(device, (kernel(*arguments), arguments)), expected)
    assert lr.overhead_report().kernels[routine.name].route == "lightrt"
