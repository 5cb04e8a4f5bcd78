"""A warm launch runs no Python frame, allocates nothing and keeps nothing."""

import contextlib
import functools
import gc
import itertools
import sys
import traceback
import tracemalloc
import types
import weakref

import numba
import numpy as np
import pytest

import lightrt as lr

from ..support import LARGE, report_of

TABLE = np.ones(8)
CONFIG = types.SimpleNamespace(dt=0.5)


@lr.kernel
def saxpy(x, y, a=2.0):
    for i in x:
        y[i] += a * x[i]


@lr.kernel
def captures(y):
    y[0] = TABLE[0] * CONFIG.dt


@lr.kernel
def templated(y, shape: lr.template(), small: lr.i16):
    y[0] = shape[0] + small


@lr.kernel
def compound(pair, holder):
    pair[0][0] = pair[1] + holder.dt


@lr.kernel
@numba.njit
def adopted(y, a):
    y[0] = a


x, y = np.ones((2, 8))
CALLS = {
    "positional": functools.partial(saxpy, x, y, 1.0),
    "default": functools.partial(saxpy, x, y),
    "keywords": functools.partial(saxpy, a=1.0, y=y, x=x),
    "views": functools.partial(saxpy, x[::2], y[::-2]),
    "numpy-scalar": functools.partial(saxpy, x, y, np.float32(1)),
    "parallel": functools.partial(saxpy, *np.ones((2, LARGE))),
    "captures": functools.partial(captures, y),
    "template": functools.partial(templated, y, (1, 2), 300),
    "compound": functools.partial(compound, (y, 1.0), CONFIG),
    "adopted": functools.partial(adopted, y, 1.0),
}


def repeat(call, count):
    for _ in itertools.repeat(None, count):
        call()


def peak_bytes(call):
    """The most of Python's heap that repeated calls hold at once."""
    gc.collect()
    turns = itertools.repeat(None, 300)
    traceback.extract_stack()  # on the public API, a sample of the stack would make the objects of its frames
    tracemalloc.start()
    try:
        for _ in turns:
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", CALLS)
def test_no_python_frame(name):
    CALLS[name]()
    frames, previous = [], sys.getprofile()
    gc.collect()
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        repeat(CALLS[name], 300)  # Enough to include the launches that are timed for the report.
    finally:
        sys.setprofile(previous)
    assert frames == ["repeat"]


@pytest.mark.parametrize("name", [name for name in CALLS if name != "keywords"])  # `partial` copies keywords.
def test_no_allocation(name):
    repeat(CALLS[name], 300)
    assert peak_bytes(CALLS[name]) <= peak_bytes(lambda: None)


def test_a_million_launches_leave_memory_and_reference_counts_flat():
    @lr.kernel
    def summarise(a, scale, *, offset=1000):
        return a[0] * scale, (len(a) + offset, TABLE[0] > 0)

    a, scale = np.ones(4), float("2.5")
    watched = [a, a.dtype, scale, summarise, TABLE]
    summarise(a, scale)
    gc.collect()
    counts, blocks = [sys.getrefcount(item) for item in watched], sys.getallocatedblocks()
    repeat(lambda: summarise(a, scale=scale), 1_000_000)
    assert sys.getallocatedblocks() - blocks < 100
    assert [sys.getrefcount(item) for item in watched] == counts
    assert report_of(summarise).slow_launches == 1


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((9,), IndexError), ((2**40,), OverflowError), ((1.5,), TypeError), ((), TypeError)],
    ids=["index", "overflow", "type", "missing"],
)
def test_launches_that_raise_leak_nothing(arguments, error):
    @lr.kernel
    def peek(a, i: lr.i32):
        return a[i]

    def fail():
        with contextlib.suppress(error):
            peek(a, *arguments)

    a = np.ones(4)
    assert peek(a, 0) == 1
    repeat(fail, 100)
    gc.collect()
    count, blocks = sys.getrefcount(a), sys.getallocatedblocks()
    repeat(fail, 5000)
    gc.collect()
    # The type cache keeps up to 4,096 of the attribute names that numpy builds to print a dtype.
    getattr(sys, "_clear_internal_caches" if sys.version_info >= (3, 13) else "_clear_type_cache")()
    assert sys.getallocatedblocks() - blocks < 500
    assert sys.getrefcount(a) == count


def test_no_argument_or_old_capture_is_retained():
    @lr.kernel
    def add(a):
        a[0] += captured[0]

    for _ in ("the launch that compiles", "a warm one"):
        argument, captured = np.ones(1), np.ones(1)
        add(argument)
        references = weakref.ref(argument), weakref.ref(captured)
        argument = captured = None
        gc.collect()
        assert [reference() for reference in references] == [None, None]


def test_an_object_with_a_kernel_method_is_freed():
    class Grid:
        def __init__(self):
            self.cells = np.zeros(4)

        @lr.kernel
        def clear(self):
            self.cells[0] = 0

    grid = Grid()
    grid.clear()
    references = weakref.ref(grid), weakref.ref(grid.cells)
    del grid
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_dropped_kernel_is_freed_with_what_it_captured():
    def launch_and_drop(table):
        holder = types.SimpleNamespace(table=table)

        @lr.kernel
        def read():
            return holder.table[0]

        holder.kernel = read  # A cycle, which only the collector can break.
        assert read() == 1
        return weakref.ref(read.__wrapped__), weakref.ref(table)

    references = launch_and_drop(np.ones(1))
    gc.collect()
    assert [reference() for reference in references] == [None, None]
