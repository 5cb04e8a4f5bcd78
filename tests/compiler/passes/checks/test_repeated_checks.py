"""An index is checked once on each path."""

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.checks.repeated_checks import merge_repeated_checks
from tests.compiler.small_ir import array, checked_load, found, integer, valid


def test_equal_indices_share_a_check_whatever_their_names():
    a, k, first, second = array("a"), integer("k"), integer("first"), integer("second")
    body = (
        *(ir.Assign(each, apply("add", k, 1)) for each in (first, second)),
        *(stmt for each in (first, second) for stmt in checked_load(integer("x"), a, each)),
    )
    assert len(found(ir.Index, valid(merge_repeated_checks(body)))) == 1


def test_a_check_in_a_branch_does_not_serve_what_follows_it():
    a, k = array("a"), integer("k")
    body = ir.If(apply("gt", k, 0), checked_load(integer("x"), a, k)), *checked_load(integer("y"), a, k)
    assert merge_repeated_checks(body) == body


def test_a_variable_that_is_assigned_again_is_checked_again():
    a, k = array("a"), integer("k", mutable=True)
    body = *checked_load(integer("x"), a, k), ir.Assign(k, const(9)), *checked_load(integer("y"), a, k)
    assert merge_repeated_checks(body) == body
