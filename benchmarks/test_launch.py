"""What a launch costs when there is next to no work in it."""

import sys

import numpy as np
import pytest

from benchmarks.contenders import NJIT, PRANGE, PYTHON, QUADRANTS, TAICHI, WARP, WARP_RECORDED
from benchmarks.contenders.compare import Compare
from benchmarks.harness.targets import NO_SLOWER, at_most, faster_by
from benchmarks.harness.timing import UNROLL
from benchmarks.harness.work import Work, arrays, floats
from lightrt import _native

EVERYONE = dict.fromkeys([PYTHON, NJIT, TAICHI, QUADRANTS, WARP, WARP_RECORDED])
EVERYONE_AND_PRANGE = dict.fromkeys([PYTHON, NJIT, PRANGE]) | EVERYONE


@pytest.mark.parametrize("count", [1, 6])
def test_empty(compare: Compare, count: int) -> None:
    case = f"empty kernel, {count} array{'s' * (count > 1)}"
    targets = EVERYONE | {PYTHON: at_most(1.3), NJIT: faster_by(5)}
    if not _native.USES_INTERNALS:
        targets |= {PYTHON: None, NJIT: faster_by(3)}
    elif sys.version_info >= (3, 14):
        targets |= {PYTHON: at_most(1.2 if count == 1 else 1.4)}
    compare(case, Work(f"empty_{count}", **arrays(count)), targets)


@pytest.mark.parametrize("count", [1, 6, 24])
def test_no_dearer_than_a_call(compare: Compare, count: int) -> None:
    case = f"the aim: empty kernel, {count} array{'s' * (count > 1)}"
    compare(case, Work(f"empty_{count}", **arrays(count)), {PYTHON: NO_SLOWER})


def test_6_arrays(compare: Compare) -> None:
    # A launcher may skip the arguments that an empty kernel never uses. Here it cannot.
    compare("6 arrays of 8, all used", Work("add_6", **arrays(6)), EVERYONE)


def test_24_arrays(compare: Compare) -> None:
    compare("24 arrays, all used", Work("add_24", **arrays(24)), EVERYONE)


def test_saxpy_positional(compare: Compare) -> None:
    work = Work("saxpy", a=2.0, x=floats(8), y=floats(8, seed=1))
    compare("saxpy 8, positional", work, EVERYONE_AND_PRANGE | {NJIT: faster_by(4)})


def test_saxpy_keywords(compare: Compare) -> None:
    work = Work("saxpy", "a=2.0", "x=x", "y=y", x=floats(8), y=floats(8, seed=1))
    compare("saxpy 8, by keyword", work, {PYTHON: None, NJIT: faster_by(4)})


def test_saxpy_default(compare: Compare) -> None:
    work = Work("saxpy_default", x=floats(8), y=floats(8, seed=1))
    compare("saxpy 8, default omitted", work, {PYTHON: None, NJIT: faster_by(4)})


def test_changing_scalars(compare: Compare) -> None:
    compare("saxpy 8, changing scalar", Work("saxpy", "$.5", "x", "y", x=floats(8), y=floats(8, seed=1)), EVERYONE)


def test_changing_views(compare: Compare) -> None:
    # Sliced beforehand, since slicing costs more than a launch and would pull every ratio towards 1.
    x, y = floats(UNROLL, 8), floats(UNROLL, 8, seed=1)
    views = {f"{name}{i}": base[i] for name, base in (("x", x), ("y", y)) for i in range(UNROLL)}
    compare("saxpy 8, changing views", Work("saxpy", "2.0", "x$", "y$", **views), EVERYONE)


def test_fresh_views(compare: Compare) -> None:
    # Objects that no cache can have seen. Every time includes the slicing; the empty call shows its share.
    work = Work("saxpy", "2.0", "x[$:$ + 8]", "y[$:$ + 8]", x=floats(UNROLL + 8), y=floats(UNROLL + 8, seed=1))
    compare("saxpy 8, sliced in the call", work, {PYTHON: None, NJIT: None})


def test_captured_numbers(compare: Compare) -> None:
    # The peers freeze these at compile time, where lightrt verifies them at each launch.
    compare("2 captured numbers", Work("captured_numbers", x=floats(8)), EVERYONE)


def test_captured_array(compare: Compare) -> None:
    compare("a captured array", Work("captured_array", x=floats(8)), {PYTHON: None, NJIT: None})


def halve(value):
    return value / 2


@pytest.mark.parametrize("kind", ["number", "tuple", "function"])
def test_template(compare: Compare, kind: str) -> None:
    value = {"number": 3, "tuple": (2, 3), "function": halve}[kind]
    work = Work(f"template_{kind}", a=floats(8), value=value)
    compare(f"template argument, a {kind}", work, {PYTHON: at_most(1.5)})


def test_fill_ones(compare: Compare) -> None:
    targets = EVERYONE_AND_PRANGE | {NJIT: faster_by(1.5), TAICHI: faster_by(100)}
    compare("fill_ones, 4,096 ints", Work("fill_ones", a=np.zeros(4096, np.int32)), targets)
