"""A check goes only where the loop's bounds alone prove it."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.checks.proven_checks import drop_proven_checks
from tests.compiler.small_ir import array, checked_load, found, integer, loop, valid


def test_the_index_of_a_loop_over_the_same_extent_is_not_checked():
    a, i = array("a"), integer("i")
    body = (loop(i, a.extents[0], *checked_load(integer("x"), a, i)),)
    assert not found(ir.Index, valid(drop_proven_checks(body)))


@pytest.mark.parametrize("case", ["another extent", "a negative start", "an offset"])
def test_any_other_check_stays(case):
    a, i = array("a"), integer("i")
    end = integer("n") if case == "another extent" else a.extents[0]
    index = apply("add", i, 1) if case == "an offset" else i
    body = (loop(i, end, *checked_load(integer("x"), a, index), begin=const(-1 if case == "a negative start" else 0)),)
    assert drop_proven_checks(body) == body
