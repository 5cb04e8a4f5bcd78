"""A clone can stand beside its original, and effects say what a body touches."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import Effects, effects_of
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.operations import ONE, ZERO, apply
from tests.compiler.small_ir import HERE, Interpreter, array, checked_load, found, integer, loop, program, valid

a, b, i, x, total = array("a"), array("b"), integer("i"), integer("x"), integer("total", mutable=True)


def test_a_clone_has_its_own_definitions_and_shares_the_rest():
    skip = ir.Label("skip")
    steps = ir.Load(x, a, (i,)), ir.If(apply("lt", x, 0), (ir.Exit(skip),)), ir.Assign(total, apply("add", total, x))
    body = (loop(i, a.extents[0], ir.Block(skip, steps)),)
    twice = valid(body + clone(body))
    assert Interpreter({a: [1, -5, 2]}).run(twice).value(total) == 6
    assert [each.array for each in found(ir.Load, twice)] == [a, a]


def test_an_array_whose_address_is_replaced_is_still_one_array():
    load, store = substitute((ir.Load(x, a, (ZERO,)), ir.Store(a, (ONE,), x)), {a.data: b.data})
    assert load.array is store.array and load.array.data is b.data


def test_effects_name_buffers_and_include_those_of_a_launch():
    inner = program(*checked_load(x, a, i), ir.Store(b, (ZERO,), x))
    launch = ir.Launch(inner, (), integer("which"), ((),), ONE, HERE)
    assert effects_of([launch]) == Effects(set(a.buffers), set(b.buffers), may_fail=True)
    assert not effects_of([replace(inner.body[0], site=None)]).may_fail
