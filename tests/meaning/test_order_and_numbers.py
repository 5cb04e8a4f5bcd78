"""Python's order of evaluation, and its exact numbers."""

import itertools
import operator
import sys

import numpy as np
import pytest

import lightrt as lr

from ..support import INT_MAX, INT_MIN


def running_product(start, a):
    for i in range(len(a)):
        start *= a[i]
    return start


def product_in_place(start, a):
    a[0] = start
    for i in range(1, len(a)):
        a[0] *= a[i]
    return a[0]


@pytest.mark.parametrize("function", [running_product, product_in_place])
@pytest.mark.parametrize(
    ("start", "factors"), [(0.0, [1e10]), (1.0, [2.0**200, 2.0**-200]), (2.0**1020, [0.5] + [1.0] * 9)]
)
def test_a_float_product_is_not_regrouped(threads, function, start, factors):
    a = np.resize(factors, 20_000)
    assert lr.kernel(function)(start, a.copy()) == function(start, a.copy())


def touch(row):
    row[0] += 1
    return row[0] > 1


@pytest.mark.parametrize("decorate", [lr.kernel, lr.batch])
@pytest.mark.parametrize(
    "function",
    [
        lambda rows: any([touch(rows[j]) for j in range(len(rows))]),  # noqa: C419
        lambda rows: all([touch(rows[j]) for j in range(len(rows))]),  # noqa: C419
        lambda rows: any(touch(rows[j]) for j in range(len(rows))),
        lambda rows: all((touch(rows[0]), touch(rows[1]), touch(rows[2]))),
    ],
)
def test_a_list_is_built_whole_and_a_generator_is_not(decorate, function):
    ours, theirs = np.array([[0], [5], [0]]), np.array([[0], [5], [0]])
    assert decorate(function)(ours) == function(theirs)
    assert ours.tolist() == theirs.tolist()


def test_an_int_and_a_float_compare_exactly():
    compare = lr.kernel(lambda a, b: (a < b, a <= b, a == b, a != b, a > b, a >= b))
    operators = operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge
    wholes = [0, 2**53, 2**53 + 1, -(2**53) - 1, 10**18 + 1, INT_MAX, INT_MIN, INT_MIN + 1]
    reals = [0.5, 2.0**53, -(2.0**53), 1e18, 2.0**63, -(2.0**63), 1e300, float("inf"), float("nan")]
    for pair in (*itertools.product(wholes, reals), *itertools.product(reals, wholes)):
        assert compare(*pair) == tuple(each(*pair) for each in operators), pair


@pytest.mark.parametrize("lengths", [(2**32, 2**32, 1), (2, 2, sys.maxsize), (2**21, 2**21, 2**22)])
def test_the_count_of_an_ndrange_does_not_wrap(lengths):
    @lr.kernel
    def visit(a, n, m, p):
        for i, j, k in lr.ndrange(n, m, p):
            a[i, j, k] = 1

    with pytest.raises(OverflowError, match="ndrange"):
        visit(np.zeros((2, 2, 2)), *lengths)


@pytest.mark.parametrize(("wide", "shift"), [("int64", 32), ("int64", 48), ("uint64", 17), ("uint64", 60)])
def test_a_long_shift_of_a_product_of_16_bit_numbers(define, wide, shift):
    kernel = define("a, b, out", f"for i in a:\n    out[i] = np.{wide}(a[i]) * np.{wide}(b[i]) >> {shift}")
    a, b = np.random.default_rng(0).integers(-30_000, 30_000, (2, 100), np.int16)
    kernel(a, b, out := np.zeros(100, np.int16))
    assert np.array_equal(out, (a.astype(wide) * b.astype(wide) >> shift).astype(np.int16))
