"""A store skips its copy when nothing overlaps, and a loop drops its broadcasting steps when no extent is 1."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.operations import ONE, ZERO, apply, select
from lightrt.compiler.ir.traversal import reads
from lightrt.compiler.passes.arraycode.versioning import version_loops
from tests.compiler.small_ir import Interpreter, array, array_loop, found, mapped, producer, valid

a, b = array("a"), array("b")


def assignment(target, element):
    staged, make = producer("staged", target.extents[0], element)
    return valid(version_loops((*make, array_loop(target, mapped(staged), staged=(staged,)))))


def reversal(target, source):
    return assignment(target, mapped(source, at=lambda i: apply("sub", apply("sub", source.extents[0], 1), i)))


def test_separate_arrays_need_no_copy():
    result = Interpreter({a: [1, 2, 3], b: [0, 0, 0]}).run(reversal(b, a))
    assert result.elements(b) == [3, 2, 1] and ir.Allocate not in result.counts


def test_arguments_that_turn_out_to_overlap_go_through_the_copy():
    same = ir.Assign(b.data, a.data), ir.Assign(b.extents[0], a.extents[0])
    result = Interpreter({a: [1, 2, 3]}).run((*same, *reversal(b, a)))
    assert result.elements(a) == [3, 2, 1] and result.counts[ir.Allocate] == 1


def test_an_update_of_each_element_from_itself_needs_no_test():
    [only] = assignment(a, mapped(a, lambda x: apply("add", x, 1)))
    assert Interpreter({a: [1, 2]}).run((only,)).elements(a) == [2, 3]


def test_a_plain_overlap_gets_two_fast_loops_and_no_test():
    body = reversal(a, a)
    assert not found(ir.If, body) and [each.rare for each in found(ir.For, body)] == [False, False]


@pytest.mark.parametrize(("source", "copy"), [([4, 5, 6], [4, 5, 6]), ([4], [4, 4, 4])])
def test_the_fast_version_has_no_step_for_broadcasting(source, copy):
    is_full = Var("is_full", Type.BOOL)
    flag = ir.Assign(is_full, apply("likely", apply("eq", a.extents[0], b.extents[0])))
    stretching = array_loop(b, mapped(a, at=lambda i: apply("mul", i, select(is_full, ONE, ZERO))))
    body = valid(version_loops((flag, stretching)))
    [choice] = found(ir.If, body)
    assert is_full not in reads(choice.then) and is_full in reads(choice.otherwise)
    assert Interpreter({a: source, b: [0, 0, 0]}).run(body).elements(b) == copy
