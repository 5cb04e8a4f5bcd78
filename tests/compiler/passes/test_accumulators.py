"""An element that an inner loop adds to is kept in a register, and touches memory once."""

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import TRUE, ZERO
from lightrt.compiler.passes.accumulators import accumulate_in_registers
from tests.compiler.small_ir import Interpreter, array, integer, loop, valid


def test_the_element_is_updated_once_for_each_row():
    table, sums, i, j, x = array("table", 2), array("sums"), integer("i"), integer("j"), integer("x")
    row = loop(j, table.extents[1], ir.Load(x, table, (i, j)), ir.Update(sums, (i,), "add", x))
    body = valid(accumulate_in_registers((ir.Stage((ir.Axis(i, ZERO, table.extents[0]),), (row,), (), TRUE),)))
    result = Interpreter({table: ([1, 2, 3, 4, 5, 6], [2, 3]), sums: [10, 20]}).run(body)
    assert result.elements(sums) == [16, 35]
    assert result.counts[ir.Update] == 2


def test_an_element_that_the_loop_also_reads_stays_in_memory():
    sums, i, j, x = array("sums"), integer("i"), integer("j"), integer("x")
    row = loop(j, integer("n"), ir.Load(x, sums, (j,)), ir.Update(sums, (i,), "add", x))
    body = (ir.Stage((ir.Axis(i, ZERO, sums.extents[0]),), (row,), (), TRUE),)
    assert accumulate_in_registers(body) == body
