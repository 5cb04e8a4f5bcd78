"""A nest's checks become one test only where failing that test means failing a check."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.checks.nest_checks import hoist_nest_checks
from tests.compiler.small_ir import Failed, Interpreter, array, checked_load, integer, loop, valid

A, TOTAL = array("a"), integer("total", mutable=True)


def nest(offset, guard=lambda *body: body):
    i, j, x = integer("i"), integer("j"), integer("x")
    read = checked_load(x, A, apply("add", apply("add", i, j), const(offset)))
    return (loop(i, integer("n"), loop(j, integer("m"), *guard(*read, ir.Assign(TOTAL, apply("add", TOTAL, x))))),)


def test_in_range_no_check_is_made():
    ran = Interpreter({A: [1, 2, 3, 4]}, n=2, m=2).run(valid(hoist_nest_checks(nest(1))))
    assert (ran.value(TOTAL), ran.counts.get(ir.Index)) == (12, None)


def test_out_of_range_it_fails_where_it_did():
    ran = Interpreter({A: [1, 2, 3]}, n=2, m=2)
    with pytest.raises(Failed):
        ran.run(hoist_nest_checks(nest(1)))
    assert ran.value(TOTAL) == 8


@pytest.mark.parametrize("body", [nest(-1), nest(1, lambda *body: [ir.If(apply("gt", TOTAL, 0), body)])])
def test_an_index_that_wraps_or_is_guarded_is_left(body):
    assert hoist_nest_checks(body) == body
