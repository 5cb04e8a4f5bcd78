"""Only the iterations near the ends of an array still check, wrap or clamp their indices."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply
from lightrt.compiler.passes.checks.check_hoisting import hoist_checks
from tests.compiler.small_ir import Failed, Interpreter, array, checked_load, integer, loop, valid

a, out = array("a"), array("out")


def copying(index_of):
    """out[i] = a[index_of(i)]"""
    i, x = integer("i"), integer("x")
    *setup, index = index_of(i)
    return (loop(i, out.extents[0], *setup, *checked_load(x, a, index), ir.Store(out, (i,), x)),)


def run(body):
    return Interpreter({a: list(range(40)), out: [0] * 40}).run(body)


def test_the_iterations_in_range_run_with_no_check():
    result = run(valid(hoist_checks(copying(lambda i: [apply("sub", i, 2)]))))
    assert result.elements(out) == [38, 39, *range(38)]
    assert result.counts[ir.Index] == 2


def test_the_first_index_out_of_range_still_fails_after_the_earlier_iterations():
    interpreter = Interpreter({a: list(range(40)), out: [0] * 40})
    with pytest.raises(Failed, match="40"):
        interpreter.run(valid(hoist_checks(copying(lambda i: [apply("add", i, 3)]))))
    assert interpreter.elements(out) == [*range(3, 40), 0, 0, 0]


def test_a_periodic_index_is_divided_only_where_it_wraps():
    def following(i):
        wrapped, value = integer("wrapped"), apply("add", i, 1)
        return ir.Modulo(wrapped, value, a.extents[0], apply("rem", value, a.extents[0])), wrapped

    result = run(valid(hoist_checks(copying(following))))
    assert result.elements(out) == [*range(1, 40), 0]
    assert result.counts[ir.Modulo] == 1


def test_a_clamped_index_is_clamped_only_at_the_end():
    def clamped(i):
        index = integer("clamped")
        return ir.Assign(index, apply("min", apply("add", i, 1), apply("sub", a.extents[0], 1))), index

    result = run(valid(hoist_checks(copying(clamped))))
    assert result.elements(out) == [*range(1, 40), 39]
    assert result.counts[ir.Index] == 1


def test_a_while_loop_that_counts_runs_unchecked_while_it_is_in_range():
    k, x, done = integer("k", mutable=True), integer("x"), ir.Label("done")
    steps = (
        ir.If(apply("ge", k, 40), (ir.Exit(done),)),
        *checked_load(x, a, k),
        ir.Store(out, (k,), x),
        ir.Assign(k, apply("add", k, 1)),
    )
    result = run(valid(hoist_checks((ir.Block(done, (ir.Loop(steps),)),))))
    assert result.elements(out) == list(range(40))
    assert ir.Index not in result.counts
