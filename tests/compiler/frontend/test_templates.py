"""Template arguments and `static`: values known at compile time."""

import math
import warnings

import numpy as np
import pytest

import lightrt as lr

from ...support import assert_names, report_of

LOOKALIKES = [1, 1.0, True, 0, 0.0, -0.0, False, math.nan, -1, -2, None]  # Equal, or of equal hash.


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("nested", [False, True], ids=["bare", "in-a-tuple"])
def test_lookalike_templates_each_get_their_own_result(define, nested):
    kernel = define("value: lr.template()", "return value[1][0]" if nested else "return value")
    for value in LOOKALIKES * 2:
        assert repr(kernel((7, (value,)) if nested else value)) == repr(value)


def test_equal_templates_share_one_specialisation():
    @lr.kernel
    def size(value: lr.template()):
        return len(value)

    for _ in range(5):
        assert size((float("nan"), int("1000"), "".join(["a", "b"]))) == 3
    assert (report_of(size).compiles, report_of(size).slow_launches) == (1, 1)


def test_strings_choose_a_branch_and_the_other_is_not_compiled(device):
    @lr.kernel
    def corner(a, rank: lr.template()):
        if lr.static(rank == "matrix"):
            return a[-1, -1]
        return a[-1]

    assert corner(device.array([[1, 2], [3, 4]]), "matrix") == 4
    assert corner(device.array([1, 2]), "vector") == 2


def test_dtypes():
    @lr.kernel
    def convert(x, dtype: lr.template()):
        return lr.cast(x, dtype)

    assert [convert(456, dtype) for dtype in (lr.u8, np.int8, np.dtype("int16"))] == [200, -56, 456]


def test_functions():
    @lr.kernel
    def apply(function: lr.template(), x):
        return function(x)

    def adder(amount):
        def add(x):
            return x + amount

        return add

    assert [apply(function, 16.0) for function in (math.sqrt, adder(1), adder(2))] == [4, 17, 18]


def test_static_loops_unroll_over_mixed_types(device):
    @lr.kernel
    def number(arrays, count: lr.template()):
        for k in lr.static(range(count)):
            arrays[k][0] = k + 1.5

    arrays = device.zeros(1, np.int8), device.zeros(1), device.zeros(1, np.float32)
    number(arrays, 2)
    assert [device.host(a)[0] for a in arrays] == [1, 2.5, 0]


def test_a_template_that_keeps_changing_warns_and_stops_compiling():
    @lr.kernel
    def shift(x, amount: lr.template()):
        return x + amount

    with pytest.warns(UserWarning, match="amount"):
        assert [shift(1, amount) for amount in range(1000)] == list(range(1, 1001))
    assert report_of(shift).compiles <= 256


def test_specialisations_are_bounded(monkeypatch):
    monkeypatch.setattr("lightrt.runtime.dispatch.specializer.MOST_SPECIALIZATIONS", 256)

    @lr.kernel
    def length(text: lr.template()):
        return len(text)

    with warnings.catch_warnings(action="ignore"), pytest.raises(lr.CompileError) as caught:
        for n in range(257):
            assert length("x" * n) == n
    assert_names(caught.value, "length", 256)
    assert length("xxx") == 3
