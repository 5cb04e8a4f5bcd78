"""Which loops become stages, under which tests, and why the others do not."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError
from lightrt.compiler.ir.operations import ONE, ZERO, apply, const
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallelize import parallelize
from tests.compiler.small_ir import Interpreter, array, found, integer, loop, valid

a, b, i, x = array("a"), array("b"), integer("i"), integer("x")


def parallelized(*body):
    serial = []
    return valid(parallelize(remove_dead_code(body), True, False, serial.append)), [each.reason for each in serial]


def test_a_copy_is_parallel_if_its_arrays_do_not_overlap():
    [stage], reasons = parallelized(loop(i, a.extents[0], ir.Load(x, a, (i,)), ir.Store(b, (i,), x)))
    assert isinstance(stage, ir.Stage) and not reasons
    assert Interpreter({a: [0] * 4, b: [0] * 4}).value(stage.independent)
    assert not Interpreter({a: ([], [1 << 18]), b: [0] * 4}).value(stage.independent)


def test_a_sum_becomes_a_reduction_that_adds_to_its_start():
    total = integer("total", mutable=True)
    summing = loop(i, a.extents[0], ir.Load(x, a, (i,)), ir.Assign(total, apply("add", total, x)))
    body, _ = parallelized(ir.Assign(total, const(100)), summing, ir.Store(b, (ZERO,), total))
    [stage] = found(ir.Stage, body)
    assert [each.op for each in stage.reductions] == ["sum"]
    assert Interpreter({a: [1, 2, 3], b: [0]}).run(body).elements(b) == [106]


def test_a_scatter_add_becomes_atomic():
    body, _ = parallelized(loop(i, a.extents[0], ir.Load(x, a, (i,)), ir.Update(b, (x,), "add", ONE)))
    assert found(ir.Stage, body) and [each.atomic for each in found(ir.Update, body)] == [True]


def recurrence(order):
    steps = ir.Load(x, a, (apply("sub", i, 1),)), ir.Store(a, (i,), x)
    return loop(i, a.extents[0], *steps, begin=ONE, order=order)


def test_a_recurrence_stays_in_order_and_says_why():
    body, reasons = parallelized(recurrence(ir.Order.PYTHON))
    assert not found(ir.Stage, body)
    assert reasons == ["two iterations may touch the same element of 'a'"]


def test_a_recurrence_that_is_declared_independent_is_refused():
    with pytest.raises(CompileError, match="one iteration reads an element of 'a' that another writes"):
        parallelized(recurrence(ir.Order.DECLARED))
