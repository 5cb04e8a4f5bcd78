"""What nobody reads goes, and what may fail or be seen stays."""

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import ONE, ZERO, apply, const
from lightrt.compiler.passes.dead_code import remove_dead_code
from tests.compiler.small_ir import array, checked_load, found, integer, loop, valid


def test_a_chain_of_unread_values_goes_with_its_branch_and_its_loop():
    a, i, x, y = array("a"), integer("i"), integer("x"), integer("y")
    unread = ir.Load(x, a, (i,)), ir.If(apply("gt", x, 0), (ir.Assign(y, x),))
    assert remove_dead_code((loop(i, a.extents[0], *unread),)) == ()


def test_a_check_stays_when_its_load_goes():
    check, load = checked_load(integer("x"), array("a"), integer("k"))
    assert remove_dead_code((check, load)) == (check,)


def test_a_loop_carries_only_what_a_later_iteration_or_later_code_reads():
    a, i, total, last, local = array("a"), integer("i"), *(integer(name, True) for name in ("total", "last", "local"))
    steps = ir.Assign(local, i), ir.Assign(total, apply("add", total, local)), ir.Assign(last, total)
    swept, _ = valid(remove_dead_code((loop(i, integer("n"), *steps), ir.Store(a, (ZERO,), last))))
    assert swept.body == steps
    assert swept.carried == {total, last}


def test_a_value_that_is_read_only_after_an_exit_is_live():
    a, x, done = array("a"), integer("x", True), ir.Label("done")
    leave = ir.If(apply("gt", integer("n"), 0), (ir.Assign(x, ONE), ir.Exit(done)))
    body = ir.Block(done, (ir.Assign(x, const(7)), leave, ir.Assign(x, const(2)))), ir.Store(a, (ZERO,), x)
    assert [stmt.value.value for stmt in found(ir.Assign, remove_dead_code(body))] == [1, 2]
