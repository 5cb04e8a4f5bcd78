"""The numpy programs in kernels/arrays give the same answers as kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lightrt as lr
from kernels.arrays import PROGRAMS

# Threads are chosen from the measured cost of earlier launches, so the first one may not use them.
LAUNCHES = 3

every_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)


def assert_same(actual, expected, fetch):
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, fetch)
    elif isinstance(expected, np.ndarray):
        tolerance = 500 * np.finfo(expected.dtype).eps
        assert_allclose(fetch(actual), expected, rtol=tolerance, atol=tolerance * np.abs(expected).max(), strict=True)
    elif isinstance(expected, float):
        assert type(actual) is float
        assert actual == pytest.approx(expected, rel=1e-12)
    else:
        assert actual == expected


def compare_with_numpy(program, sizes, place, fetch):
    kernel = lr.kernel(strict=True)(program.function)
    for size in sizes:
        originals = program.arguments(size)
        expected = program.function(*originals), originals
        for _ in range(LAUNCHES):
            arguments = tuple(place(x) if isinstance(x, np.ndarray) else x for x in program.arguments(size))
            assert_same((kernel(*arguments), arguments), expected, fetch)


@every_program
def test_a_kernel_gives_numpys_answer(device, program):
    compare_with_numpy(program, (program.small, program.small + 3), device.array, device.host)


@every_program
def test_a_kernel_gives_numpys_answer_at_a_size_for_threads_and_blas(program):
    lr.set_num_threads(4)
    compare_with_numpy(program, (program.large // 2,), np.asarray, np.asarray)
