"""Adopted `njit` functions and `njit` helpers."""

import gc
import sys
import weakref

import numba
import numpy as np
import pytest

import lightrt as lr

from ...support import LARGE, assert_names, report_of, sample


def test_an_adopted_function_has_numbas_language_and_our_launcher():
    @lr.kernel
    @numba.njit
    def distinct_above(values, floor=0):
        """Count them."""
        seen = [values[0]]
        for value in values:  # Values, as in numba, not indices.
            if value not in seen:
                seen.append(value)
        return len([value for value in seen if value > floor])

    a = np.array([5, 7, 5, 9])
    assert [distinct_above(a, 5), distinct_above(floor=8, values=a), distinct_above(a)] == [2, 1, 3]
    lr.reset_overhead()
    assert distinct_above(a, 7) == 1
    row = report_of(distinct_above)
    assert (row.route, row.launches, row.slow_launches) == ("numba", 1, 0)
    assert (distinct_above.__name__, distinct_above.__doc__) == ("distinct_above", "Count them.")


def test_adopted_results_are_numbas_for_each_kind_of_argument():
    @numba.njit
    def scale(a, by):
        return a[1] * by * 0.1, a.size  # numba widens float32 here; a kernel would not.

    kernel, a = lr.kernel(scale), np.linspace(0, 1, 8, dtype=np.float32)
    for arguments in [(a, 3), (a, 1j), (a[::-2], np.float32(2)), (np.frombuffer(b"abc", np.uint8), True)] * 2:
        assert repr(kernel(*arguments)) == repr(scale(*arguments))


def test_adopted_options_and_signatures_hold():
    def divide(x, y):
        return x / y

    assert lr.kernel(numba.njit(error_model="numpy")(divide))(1.0, 0.0) == np.inf
    typed = lr.kernel(numba.njit("float32(float32, float32)")(divide))
    assert typed(1, 3) == typed(1.0, 3.0) == float(np.float32(1 / 3))
    with pytest.raises(TypeError):
        typed(np.ones(2), 1.0)


def test_adopted_exceptions_are_numbas():
    @numba.njit(boundscheck=True)
    def fragile(a, i):
        if i < 0:
            raise ValueError("negative", i)
        return a[i] // i

    kernel, a = lr.kernel(fragile), np.array([4, 6])
    for i, error in [(-1, ValueError), (0, ZeroDivisionError), (2, IndexError)] * 2:
        with pytest.raises(error) as expected:
            fragile(a, i)
        with pytest.raises(error) as caught:
            kernel(a, i)
        assert caught.value.args == expected.value.args
        assert kernel(a, 1) == 6


def test_returned_arrays_are_not_copied_and_keep_their_memory_alive():
    @lr.kernel
    @numba.njit
    def split(a):
        return a[1::2], a * 2, a

    for _ in ("the launch that compiles", "a warm one"):
        a = np.arange(6.0)
        source = weakref.ref(a)
        view, fresh, same = split(a)
        assert np.shares_memory(view, a) and np.shares_memory(same, a) and not np.shares_memory(fresh, a)
        del a, same
        gc.collect()
        assert source() is not None
        assert (view.tolist(), fresh.tolist()) == ([1, 3, 5], [0, 2, 4, 6, 8, 10])
        del view
        gc.collect()
        assert source() is None

    a = np.arange(6.0)
    count, blocks = sys.getrefcount(a), sys.getallocatedblocks()
    for _ in range(10_000):
        split(a)
    assert sys.getrefcount(a) == count
    assert sys.getallocatedblocks() - blocks < 1000


def test_an_argument_that_cannot_be_packed_goes_through_numbas_dispatcher():
    @lr.kernel
    @numba.njit
    def first_field(records):
        return records[0].value

    records = np.array([(1, 2.5)], [("tag", "i4"), ("value", "f8")])
    assert [first_field(records) for _ in range(3)] == [2.5] * 3
    row = report_of(first_field)
    assert (row.launches, row.slow_launches) == (3, 3)
    assert_names(" ".join(row.slow_reasons), ("numba", "dispatcher"))


def test_kernels_call_njit_helpers_from_any_thread(threads):
    @numba.njit
    def middle(row):
        if row[0] < 0:
            raise ValueError("negative row")
        return np.sort(row)[1]

    @lr.kernel
    def medians(a, out):
        for i in out:
            out[i] = middle(a[i])

    a, out = sample((LARGE, 3)), np.zeros(LARGE)
    medians(a, out)
    np.testing.assert_array_equal(out, np.median(a, axis=1))
    a[-1, 0] = -1
    with pytest.raises(ValueError, match="negative row"):
        medians(a, out)


def test_arrays_leave_a_function_that_comes_from_numbas_cache(load_module):
    module = load_module(
        """
        def complain(a):
            if a[0]:
                raise ValueError(a)

        def double(a):
            return a, 2 * a
        """
    )
    a = np.ones(3)
    for hits in (0, 1):
        complain, double = (numba.njit(cache=True)(each) for each in (module.complain, module.double))
        with pytest.raises(ValueError) as caught:
            lr.kernel(complain)(a)
        same, doubled = lr.kernel(double)(a)
        assert caught.value.args[0] is same is a and doubled.tolist() == [2, 2, 2]
        assert len(complain.stats.cache_hits) == len(double.stats.cache_hits) == hits


def test_njit_code_goes_on_calling_an_adopted_function():
    double = lr.kernel(numba.njit(lambda x: 2 * x))
    assert numba.njit(lambda x: double(double(x)))(1.0) == 4
    assert numba.njit(lambda f, x: f(x))(double, 3) == 6


def test_a_batch_carries_the_arrays_that_numba_returns():
    @lr.kernel
    @numba.njit
    def step(y):
        return y * 2, y[:1], y.sum()

    def run(y, out):
        for k in range(len(out)):
            y, first, total = step(y)
            out[k] = y + first + total
        return y

    ours, direct = np.zeros((40, 2)), np.zeros((40, 2))
    np.testing.assert_array_equal(lr.batch(run)(np.ones(2), ours), run(np.ones(2), direct))
    np.testing.assert_array_equal(ours, direct)
