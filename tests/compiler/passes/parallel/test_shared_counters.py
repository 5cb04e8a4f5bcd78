"""A local that is stepped after a `fetch` moves into memory, and its loop becomes a stage."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallel.staging import KeepSerial, as_stage
from tests.compiler.small_ir import RETURN, array, found, integer, loop, valid

count, old, i, out = integer("count", mutable=True), integer("old"), integer("i"), array("out")
FETCH, STEP = ir.Assign(old, apply("fetch", count)), ir.Assign(count, apply("add", count, 2))
USE = ir.Store(out, (old,), i)


def staged(*body, order=ir.Order.TRUSTED):
    [swept, _] = remove_dead_code((loop(i, const(100), *body, order=order), RETURN))
    return valid(as_stage(swept, on_gpu=False).body)


def test_the_fetch_and_its_step_become_one_atomic_update():
    [update] = found(ir.Update, body := staged(FETCH, STEP, USE))
    assert (update.op, update.operand, update.old, update.atomic) == ("add", const(2), old, True)
    assert [type(each) for each in body] == [ir.Stack, ir.Store, ir.Stage, ir.Load, ir.Assign]


@pytest.mark.parametrize(
    "body",
    [
        (ir.Assign(old, count), STEP, USE),
        (FETCH, STEP, USE, ir.Store(out, (i,), count)),
        (FETCH, USE, STEP),
        (FETCH, STEP, USE, ir.If(apply("eq", i, 5), (ir.Assign(count, const(0)),))),
    ],
    ids=["no fetch", "another read", "something between", "a reset"],
)
def test_anything_else_keeps_the_loop_in_order(body):
    with pytest.raises(KeepSerial, match="'count' carries a value"):
        staged(*body)


def test_a_loop_in_pythons_order_shares_no_counter():
    with pytest.raises(KeepSerial, match="'count' carries a value"):
        staged(FETCH, STEP, USE, order=ir.Order.PYTHON)
