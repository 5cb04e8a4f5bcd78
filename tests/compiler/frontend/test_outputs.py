"""Arrays that a kernel allocates and returns."""

import tracemalloc
import weakref

import numpy as np
import pytest

import lightrt as lr

from ...support import report_of


@lr.kernel
def add(a, b):
    out = np.empty_like(a)
    for index in lr.grouped(a):
        out[index] = a[index] + b[index]
    return out


@lr.kernel
def scratch_then_fail(n, at):
    scratch, out = np.ones(n), np.zeros(n)
    out[at] = scratch[0]
    return out


def test_each_constructor_gives_what_numpy_gives():
    def make(a, n):
        plain = np.zeros((n, 2), np.int16), np.ones(n), np.full(n, 2.5), np.full((2, n), 7, order="F")
        return plain, (np.zeros_like(a), np.ones_like(a, np.uint8), np.full_like(a, 3), np.empty((0, n), np.bool_))

    a, kernel = np.ones((3, 5), np.float32).T, lr.kernel(make)
    for n in (0, 1, 9):
        for ours, theirs in zip(sum(kernel(a, n), ()), sum(make(a, n), ()), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
            assert type(ours) is np.ndarray and ours.flags.writeable and ours.ctypes.data % 64 == 0
            assert ours.flags.f_contiguous == theirs.flags.f_contiguous
    assert report_of(kernel).route == "lightrt"


def test_results_are_distinct_and_keep_their_memory_alive():
    a = np.arange(1000.0)
    first, tail = add(a, a), add(a, -a)[500:]
    memory = weakref.ref(tail.base)
    add(a, a).fill(-1)
    np.testing.assert_array_equal(first, 2 * a)
    assert not tail.any() and memory() is not None
    del tail
    assert memory() is None


def test_arguments_and_repeats_come_back_as_the_same_object():
    @lr.kernel
    def share(a):
        out = np.zeros(4)
        return a, out, out, out[1:]

    a = np.ones(3)
    same, out, again, view = share(a)
    assert same is a and again is out and np.shares_memory(view, out)


def test_nothing_is_copied_and_everything_is_freed_on_every_path():
    n = 100_000
    scratch_then_fail(n, 0)
    tracemalloc.start()
    try:
        for _ in range(20):
            scratch_then_fail(n, 0)
            with pytest.raises(IndexError):
                scratch_then_fail(n, n)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert left < 8 * n < peak < 16 * n  # the result alone, since scratch memory is not Python's


@pytest.mark.parametrize(("n", "error"), [(-1, ValueError), (2**62, ValueError), (2**57, MemoryError)])
def test_an_impossible_size_raises_as_in_numpy(n, error):
    with pytest.raises(error):
        np.ones(n)
    with pytest.raises(error):
        scratch_then_fail(n, 0)
