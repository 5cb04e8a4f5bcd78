"""A sum down each column runs along the rows, and a sum along each row is left as it is."""

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import ZERO, apply
from lightrt.compiler.passes.arraycode.interchange import interchange_loops
from tests.compiler.small_ir import Interpreter, array, array_loop, found, integer, loop, valid

table, out = array("table", 2), array("out")


def sums(axis):
    k, total, x = integer("k"), integer("total", mutable=True), integer("x")

    def element(i):
        steps = ir.Load(x, table, (i, k) if axis else (k, i)), ir.Assign(total, apply("sum", total, x))
        return ir.Assign(total, ZERO), loop(k, table.extents[axis], *steps, order=ir.Order.INDEPENDENT), total

    return (array_loop(out, element),)


def test_columns_are_summed_in_strips_with_the_rows_outermost():
    body, values = valid(interchange_loops(sums(axis=0))), np.arange(900).reshape(3, 300)
    [row] = [
        each
        for each in found(ir.For, body)
        if any(load.array is table for load in each.body if isinstance(load, ir.Load))
    ]
    assert row.axes[0].index.name != "k"
    result = Interpreter({table: (values.ravel().tolist(), values.shape), out: [0] * 300}).run(body)
    assert result.elements(out) == values.sum(axis=0).tolist()


def test_rows_are_left_alone():
    assert interchange_loops(body := sums(axis=1)) == body
