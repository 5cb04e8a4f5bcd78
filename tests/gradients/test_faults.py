"""Small programs that each stand for a kind of fault that generated ones have shown."""

import numpy as np
import pytest

import lightrt as lr
from tests.gradients.differences import assert_close, differences, numbers


def test_a_loops_local_leaves_no_adjoint_to_earlier_code():
    """Both sweeps of a gradient use one variable for a value that goes through the tape."""

    @lr.kernel
    def square_first(a):
        for i in range(len(a)):
            a[i] = a[i] * a[i]
            if a[i] > 0:
                break
        return a[0]

    def slope(a):
        return lr.grad(square_first)(a)[0]

    assert_close(lr.grad(slope)(numbers(2)), [2, 0])


def test_a_declared_loop_may_call_a_helper_that_returns_from_a_loop():
    def squared_below(x, limit):
        for _ in range(3):
            x = x * x
            if x < limit:
                return x
        return -x

    @lr.kernel
    def total(a):
        s = 0.0
        for i in a:
            s += squared_below(a[i], 0.2)
        return s

    for derivative in lr.grad, lr.jacobian:
        assert_close(derivative(total)(numbers(6)), differences(total, numbers(6)))


def test_a_short_inner_loop_saves_what_it_reads_and_not_the_whole_array():
    @lr.kernel
    def rows(x, columns, y):
        for i in y:
            for j in range(i % 3):
                y[i] *= x[columns[i + j]] + x[j] * x[-1]

    x, columns, y = np.ones(2000), np.arange(2002)[::-1] % 2000, np.ones(2000)
    with lr.Tape(memory_budget=1 << 20) as tape:  # a copy of x for each row would take 32 MB
        rows(x, columns, y)
    assert_close(tape.gradient(y, y, seed=1.0), 2.0 ** (np.arange(2000) % 3))


def test_a_draw_that_the_gradient_does_not_need_still_counts():
    @lr.kernel
    def noisy(x):
        return 2 * x + lr.random()

    def value_after(function):
        lr.seed(5)
        function(1.0)
        return noisy(0.0)

    assert value_after(lr.grad(noisy)) == value_after(lr.jacobian(noisy)) == value_after(noisy) != value_after(abs)


@pytest.mark.filterwarnings("ignore:.*in order")
def test_a_declared_loop_may_draw_from_a_generator():
    @lr.kernel
    def weighted(x, rng):
        total = 0.0
        for i in x:
            total += x[i] * rng.random()
        return total

    weights = np.random.default_rng(0).random(3).tolist()
    for mode in (lr.grad, lr.jacobian):
        assert mode(weighted)(np.ones(3), np.random.default_rng(0)).tolist() == weights


def test_a_loop_that_swaps_arrays_beside_an_array_of_indices_has_a_second_derivative():
    def swapped(a, b, at, steps):
        for _ in range(steps):
            for i in range(len(a)):
                b[i] *= a[at[i]]
            a, b = b, a
        return a[0]

    hessian = lr.jacobian(lr.grad(swapped))(np.array([2.0]), np.array([3.0]), np.zeros(1, int), 2)
    assert hessian.tolist() == [[6.0]]  # of 3 * a ** 2
