"""`lr.vectorize` applies a function of numbers as np.vectorize does."""

import math
import pickle

import numpy as np
import pytest

import lightrt as lr
from tests.support import LARGE, sample


@lr.vectorize
def huber(x, width=1.0):
    if abs(x) < width:
        return 0.5 * x * x
    return width * (abs(x) - 0.5 * width)


@lr.vectorize
def collatz(n):
    steps = 0
    while n != 1:
        if n < 1:
            raise ValueError("not positive")
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def reference(function, *arguments):
    return np.vectorize(function.__wrapped__)(*arguments)


def test_arguments_broadcast(device):
    x, widths = sample((3, 1), low=-4, high=4), np.arange(1.0, 5)
    got = huber(device.array(x), width=device.array(widths))
    np.testing.assert_array_equal(device.host(got), reference(huber, x, widths), strict=True)
    assert device.host(huber(device.array(x, np.float32))).dtype == np.float32
    assert huber(3.0) == 2.5


def test_out_is_filled_even_if_it_overlaps(device):
    x = sample(9, low=-4, high=4)
    placed = device.array(x)
    assert huber(placed[::-1], out=placed) is placed
    np.testing.assert_array_equal(device.host(placed), reference(huber, x[::-1]))
    huber(2.0, out=placed)
    assert device.host(placed).tolist() == [1.5] * 9


@pytest.mark.parametrize("decorate", [lr.kernel, lr.batch])
def test_inside_a_kernel_or_a_batch(device, decorate):
    @decorate
    def loss(x, y, out):
        huber(x - y, 2.0, out=out)
        return (2 * huber(x)).sum() + huber(x[0])

    x, y, out = sample(5), sample(5, seed=1), device.zeros(5)
    assert loss(device.array(x), device.array(y), out) == 2 * reference(huber, x).sum() + reference(huber, x[0])
    np.testing.assert_array_equal(device.host(out), reference(huber, x - y, 2.0))


def test_loops_and_errors(threads):
    n = np.arange(LARGE) % 50 + 1
    np.testing.assert_array_equal(collatz(n)[:50], reference(collatz, n[:50]), strict=True)
    with pytest.raises(ValueError, match="not positive"):
        collatz(n - 1, out=n)
    assert n[1] == 2


def test_annotations_convert_each_number():
    @lr.vectorize
    def root(x: float) -> lr.f32:
        return math.sqrt(x)

    np.testing.assert_array_equal(root(np.array([4, 9])), np.float32([2, 3]), strict=True)


def test_random_numbers_differ_from_element_to_element():
    assert len(set(lr.vectorize(lambda x: x + lr.random())(np.zeros(100)))) == 100


def test_bad_calls_are_named():
    with pytest.raises(ValueError, match="broadcast"):
        huber(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match="output has shape"):
        huber(np.ones((2, 3)), out=np.ones(3))
    with pytest.raises(TypeError, match="cast"):
        huber(np.ones(2), out=np.ones(2, int))
    with pytest.raises(lr.CompileError, match="one number"):
        lr.vectorize(lambda x: (x, x))(np.ones(2))
    with pytest.raises(TypeError, match="`out`"):
        lr.vectorize(lambda out: out)


def test_it_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(huber)) is huber
