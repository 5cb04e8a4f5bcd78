"""Which loops become stages, under which tests, and why the others do not."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError
from lightrt.compiler.ir.operations import ONE, ZERO, apply, const
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallel.parallelize import parallelize
from tests.compiler.small_ir import Interpreter, array, found, integer, loop, valid

a, b, i, x = array("a"), array("b"), integer("i"), integer("x")


def parallelized(*body, on_gpu=False, **options):
    serial = []
    body = parallelize(remove_dead_code(body), ir.BuildOptions(**options), on_gpu, serial.append)
    return valid(body), [each.reason for each in serial]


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


# Loops inside a serial loop

t, steps = integer("t"), integer("steps")


def in_time(*body):
    return loop(t, steps, *body, order=ir.Order.SERIAL)


def doubling(end=a.extents[0]):
    return loop(i, end, ir.Load(x, a, (i,)), ir.Store(a, (i,), apply("add", x, x)))


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize(("size", "stages"), [(4, 0), (10_000, 2)])
def test_an_inner_loop_is_a_stage_when_it_has_enough_work(on_gpu, size, stages):
    body, reasons = parallelized(in_time(doubling()), on_gpu=on_gpu)
    run = Interpreter({a: [1] * size}, steps=2).run(body)
    assert run.elements(a) == [4] * size and run.counts.get(ir.Stage, 0) == stages and not reasons


@pytest.mark.parametrize(("trips", "stages", "loops"), [(8, 0, 2), (100, 0, 2), (100_000, 1, 1)])
def test_an_inner_loop_of_constant_length_has_one_form(trips, stages, loops):
    body, _ = parallelized(in_time(doubling(const(trips))))
    assert (len(found(ir.Stage, body)), len(found(ir.For, body))) == (stages, loops)


@pytest.mark.parametrize("order", [ir.Order.DECLARED, ir.Order.CONFIGURED])
def test_an_inner_recurrence_is_never_refused(order):
    body, _ = parallelized(in_time(recurrence(order)))
    assert not found(ir.Stage, body)


@pytest.mark.parametrize(
    ("order", "options", "is_stage"),
    [
        (ir.Order.PYTHON, {}, False),
        (ir.Order.PYTHON, {"fast_math": True}, True),
        (ir.Order.PYTHON, {"on_gpu": True}, True),
        (ir.Order.DECLARED, {}, True),
        (ir.Order.DECLARED, {"parallel": False}, False),
    ],
)
def test_where_an_inner_float_sum_is_regrouped(order, options, is_stage):
    floats, value = array("floats", element=ir.Type.F64), ir.Var("value", ir.Type.F64)
    total = ir.Var("total", ir.Type.F64, mutable=True)
    steps = ir.Load(value, floats, (i,)), ir.Assign(total, apply("add", total, value))
    summing = loop(i, floats.extents[0], *steps, order=order)
    body, _ = parallelized(in_time(summing, ir.Store(floats, (ZERO,), total)), **options)
    assert bool(found(ir.Stage, body)) == is_stage
