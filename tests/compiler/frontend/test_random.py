"""`lr.random` depends on the seed, the launch and the iteration, and on nothing else."""

import numpy as np
import pytest

import lightrt as lr

from ...support import LARGE


@lr.kernel
def scatter_points(x, y):
    for i in x:
        x[i] = lr.random()
        y[i] = lr.random()


def draw(device):
    points = device.zeros((2, LARGE))
    scatter_points(points[0], points[1])
    return device.host(points)


def test_draws_are_uniform_and_independent(device):
    lr.seed(1)
    first, second = draw(device), draw(device)
    assert first.min() >= 0 and first.max() < 1
    np.testing.assert_allclose(np.histogram(first, 10, (0, 1))[0], first.size / 10, rtol=0.03)
    series = [*first, *second, np.roll(first[0], 1), np.roll(first[1], 1)]
    np.testing.assert_allclose(np.corrcoef(series), np.eye(6), atol=0.015)


def test_the_seed_alone_fixes_the_sequence(device):
    @lr.kernel
    def draws_nothing():
        pass

    lr.set_num_threads(1)
    lr.seed(7)
    expected = draw(device), draw(device)
    lr.set_num_threads(4)
    lr.seed(7)
    for points in expected:
        draws_nothing()
        np.testing.assert_array_equal(draw(device), points)
    lr.seed(8)
    assert (draw(device) != expected[0]).all()


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.float32])
def test_each_type_is_covered_from_end_to_end(device, dtype):
    @lr.kernel
    def fill(a):
        for i in range(len(a)):
            a[i] = lr.random(dtype)

    lr.seed(0)
    a = device.zeros(LARGE)
    fill(a)
    low, high = (0, 1) if dtype is np.float32 else (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    fractions = (device.host(a) - float(low)) / float(high - low)
    assert 0 <= fractions.min() < 0.01 and 0.99 < fractions.max() < 1


def test_successive_draws_differ_in_inner_loops_and_outside_loops(device):
    @lr.kernel(default_fp=lr.f32)
    def fill(a):
        a[0, 0], a[0, 1], a[0, 2] = lr.random(), lr.random(), lr.random()
        for i in range(1, 3):
            for j in range(3):
                a[i, j] = lr.random()
        for j in range(3):
            a[3, j] = lr.random()

    lr.seed(0)
    a = device.zeros((4, 3))
    fill(a)
    values = device.host(a)
    assert len(np.unique(values)) == 12
    np.testing.assert_array_equal(values, values.astype(np.float32))
