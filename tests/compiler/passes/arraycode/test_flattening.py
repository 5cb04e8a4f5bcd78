"""An element-wise stage over dense arrays runs as one row."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO
from lightrt.compiler.passes.arraycode.flattening import flatten
from tests.compiler.small_ir import Interpreter, array, integer, valid

a, i, j = array("a", 2), integer("i"), integer("j")


def filling(value, columns):
    axes = ir.Axis(i, ZERO, a.extents[0]), ir.Axis(j, ZERO, columns)
    return ir.Stage(axes, (ir.Store(a, (i, j), value),), (), TRUE)


@pytest.mark.parametrize(("columns", "rows_run", "elements"), [(3, 1, [1] * 6), (2, 2, [1, 1, 0] * 2)])
def test_only_rows_that_follow_one_another_are_joined(columns, rows_run, elements):
    decision, stage = flatten(filling(ONE, integer("columns")), longest_row=4096)
    result = Interpreter({a: ([0] * 6, [2, 3])}, columns=columns).run(valid((*decision, stage)))
    assert result.elements(a) == elements
    assert result.value(stage.axes[0].end) == rows_run


def test_a_stage_that_computes_with_its_indices_is_left_alone():
    stage = filling(j, a.extents[1])
    assert flatten(stage, longest_row=4096) == ((), stage)
