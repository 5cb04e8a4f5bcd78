"""A temporary goes when computing it at its uses gives the same values, and costs little."""

import dataclasses
import functools

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import ONE, ZERO, apply, const
from lightrt.compiler.passes.arraycode.copies import propagate_copies
from lightrt.compiler.passes.arraycode.fusion import fuse
from tests.compiler.small_ir import (
    Interpreter,
    array,
    array_loop,
    found,
    integer,
    loop,
    mapped,
    producer,
    temporary,
    valid,
)

a = array("a")
out = dataclasses.replace(array("out"), buffers=frozenset([ir.Buffer("not an argument, so it overlaps nothing")]))
n = a.extents[0]


def doubled(source):
    return producer("doubled", n, mapped(source, lambda x: apply("mul", x, 2)))


def fused(*body):
    """How many temporaries are left, and what `out` then holds, which must be what it holds without the pass."""
    result = valid(propagate_copies(fuse(body)))
    before, after = (Interpreter({a: [1, 2, 3], out: [0, 0, 0]}).run(each).elements(out) for each in (body, result))
    assert after == before
    return len(found(ir.Allocate, result)), after


def test_a_chain_becomes_one_loop():
    first, make_first = doubled(a)
    second, make_second = doubled(first)
    reverse = array_loop(out, mapped(second, at=lambda i: apply("sub", apply("sub", n, 1), i)))
    assert fused(*make_first, *make_second, reverse) == (0, [12, 8, 4])


def test_a_temporary_that_nobody_reads_is_never_computed():
    assert fuse(doubled(a)[1]) == ()


def test_a_write_to_its_source_before_its_use_keeps_it():
    made, make = doubled(a)
    assert fused(*make, ir.Store(a, (ZERO,), const(50)), array_loop(out, mapped(made))) == (1, [2, 4, 6])


def test_a_write_in_the_loop_that_uses_it_keeps_it():
    made, make = doubled(a)
    assert fused(*make, array_loop(a, mapped(made)), array_loop(out, mapped(a)))[0] == 1


def test_a_write_to_the_temporary_itself_keeps_it():
    made, make = producer("ones", n, lambda i: [ONE])
    assert fused(*make, ir.Store(made, (ONE,), const(7)), array_loop(out, mapped(made))) == (1, [1, 7, 1])


def test_a_variable_that_changes_before_its_use_keeps_it():
    k = integer("k", mutable=True)
    made, make = producer("filled", n, lambda i: [k])
    assert fused(ir.Assign(k, ONE), *make, ir.Assign(k, ZERO), array_loop(out, mapped(made))) == (1, [1, 1, 1])


@pytest.mark.parametrize(("steps", "left"), [(1, 0), (8, 1)])
def test_only_a_cheap_element_is_computed_twice(steps, left):
    made, make = producer("formula", n, lambda i: [functools.reduce(lambda x, _: apply("add", x, i), range(steps), i)])

    def both_ends(i):
        (first, x), (second, y) = mapped(made)(i), mapped(made, at=lambda i: apply("sub", const(2), i))(i)
        return first, second, apply("sub", x, y)

    assert fused(*make, array_loop(out, both_ends))[0] == left


def test_an_element_that_an_inner_loop_would_compute_again_and_again_is_stored():
    source, make_source = temporary("source", n)
    fill = array_loop(source, mapped(a))
    made, make = doubled(source)
    assert fused(make_source, fill, *make, loop(integer("k"), const(5), array_loop(out, mapped(made))))[0] == 2
