"""Scratch arrays share memory when they are never live together, and Python's arrays are collected in loops."""

import dataclasses

from lightrt.compiler import ir
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.arraycode.garbage import collect_garbage
from lightrt.compiler.passes.arraycode.memory_planning import plan_scratch
from tests.compiler.small_ir import Interpreter, array, array_loop, found, integer, loop, mapped, producer, valid

a, out = array("a"), array("out")
n = a.extents[0]


def successor(source):
    return producer("next", n, mapped(source, lambda x: apply("add", x, 1)))


def run(body, length):
    return Interpreter({a: [0] * length, out: [0] * length}).run(valid(body))


def test_a_chain_of_temporaries_takes_two_cells():
    body, last = [], a
    for _ in range(6):
        last, make = successor(last)
        body += make
    planned = plan_scratch((*body, array_loop(out, mapped(last))))
    small, large = run(planned, 3), run(planned, 1000)
    assert small.elements(out) == [6] * 3 and ir.Reserve not in small.counts
    assert large.elements(out) == [6] * 1000 and large.counts[ir.Reserve] == 2


def test_a_small_array_of_constant_size_is_on_the_stack():
    made, make = producer("small", const(4), lambda i: [i])
    planned = plan_scratch((*make, array_loop(out, mapped(made))))
    assert [each.bytes for each in found(ir.Stack, planned)] == [32] and not found(ir.Reserve, planned)


def carrying(turns, owner=None):
    """x = x[::-1] + 1, again and again. The reversal goes wrong if the new x is put where the old one is."""
    pointer = Var("x", Type.PTR, mutable=True)
    x = dataclasses.replace(a, data=pointer)
    last = apply("sub", n, 1)
    made, (allocation, fill) = producer(
        "next", n, mapped(x, lambda v: apply("add", v, 1), lambda i: apply("sub", last, i))
    )
    turn = dataclasses.replace(allocation, owner=owner), fill, ir.Assign(pointer, made.data)
    return pointer, (ir.Assign(pointer, a.data), loop(integer("k"), const(turns), *turn), array_loop(out, mapped(x)))


def test_a_carried_array_alternates_between_two_cells():
    planned = valid(plan_scratch(carrying(turns=6)[1], stack_bytes=0))
    result = Interpreter({a: [10, 20, 30], out: [0] * 3}).run(planned)
    assert result.elements(out) == [16, 26, 36] and result.counts[ir.Reserve] == 2


def test_python_arrays_are_collected_in_a_loop_but_for_the_live_ones():
    pointer, body = carrying(turns=6, owner=Var("owner", Type.PTR))
    assert [each.roots for each in found(ir.Collect, collect_garbage(body))] == [(pointer,)]
    assert not found(ir.Collect, collect_garbage(carrying(turns=6)[1]))
