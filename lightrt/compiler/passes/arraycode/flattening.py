"""Runs an element-wise stage over several axes as one long row, when its arrays turn out to allow that.

Starting a row costs as much as dozens of elements. No second copy of the loop is needed: the outer axes shrink to one
index, and the last grows past the end of its row, where the next row is.
"""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import SHORT_LOOP, has_long_loop, is_short, weight
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import ONE, ZERO, all_of, apply, product_of, select
from lightrt.compiler.ir.traversal import operands, rewrite, variables, walk

#: A dearer body gains little, and would miss the threads that could have shared its rows.
_MOST_WEIGHT = 48


def flatten(stage: ir.Stage, longest_row: int) -> tuple[Body, ir.Stage]:
    """The statements that decide, and the stage that follows their decision.

    Threads share out rows, so a stage with over `longest_row` elements keeps its rows unless they are very short.
    """
    axes = stage.axes
    is_candidate = len(axes) > 1 and all(axis.begin == ZERO for axis in axes) and not is_short(ir.For(axes[-1:], ()))
    if not is_candidate or has_long_loop(stage.body) or weight(stage.body) > _MOST_WEIGHT:
        return (), stage
    places = _places_of_indices(stage)
    conditions = _conditions(stage, places)
    if not conditions:
        return (), stage

    total, is_flat = Var("total", Type.I64), Var("is_flat", Type.BOOL)
    pays = apply("or", apply("le", total, longest_row), apply("le", axes[-1].end, SHORT_LOOP))
    is_full = (apply("gt", axis.end, 0) for axis in axes)
    setup: list[Stmt] = [
        ir.Assign(total, product_of(axis.end for axis in axes)),
        ir.Assign(is_flat, all_of([pays, *is_full, *dict.fromkeys(conditions)])),
    ]
    chosen: dict[tuple[Expr, Expr], Var] = {}

    def either(if_flat: Expr, otherwise: Expr) -> Var:
        if (if_flat, otherwise) not in chosen:
            chosen[if_flat, otherwise] = Var("extent", Type.I64)
            setup.append(ir.Assign(chosen[if_flat, otherwise], select(is_flat, if_flat, otherwise)))
        return chosen[if_flat, otherwise]

    def widen(stmt: Stmt) -> list[Stmt] | None:
        if isinstance(stmt, ir.Index) and places.get(stmt.index) == len(axes) - 1:
            return [replace(stmt, extent=either(total, stmt.extent))]
        return None

    flat_axes = tuple(replace(axis, end=either(total if axis is axes[-1] else ONE, axis.end)) for axis in axes)
    flat = replace(stage, axes=flat_axes, body=rewrite(stage.body, widen))
    return tuple(setup), flat


def _places_of_indices(stage: ir.Stage) -> dict[Expr, int]:
    """The axis of each variable that is the index along one, checked or not."""
    places: dict[Expr, int] = {axis.index: place for place, axis in enumerate(stage.axes)}
    for stmt in walk(stage.body):
        if isinstance(stmt, ir.Index | ir.Assign) and not stmt.target.mutable:
            source = stmt.index if isinstance(stmt, ir.Index) else stmt.value
            if isinstance(source, Var) and source in places:
                places[stmt.target] = places[source]
    return places


def _conditions(stage: ir.Stage, places: dict[Expr, int]) -> list[Expr] | None:
    """Under which no check of an index fails and each array's rows follow one another.

    None if the indices are used for anything but, together and in order, as the first subscripts of an array.
    """
    facts, count = LoopFacts(stage.axes, stage.body), len(stage.axes)
    conditions = []
    for stmt in walk(stage.body):
        uses = sum(var in places for operand in operands(stmt) for var in variables(operand))
        if isinstance(stmt, ir.Index) and stmt.target in places:
            conditions.append(apply("le", stage.axes[places[stmt.target]].end, stmt.extent))
        elif uses and isinstance(stmt, ir.Load | ir.Store | ir.Update):
            if uses != count or [places.get(index) for index in stmt.indices[:count]] != list(range(count)):
                return None
            steps = zip(stmt.array.strides, stmt.array.strides[1:], stage.axes[1:], strict=False)
            conditions += (apply("eq", outer, apply("mul", inner, axis.end)) for outer, inner, axis in steps)
        elif uses and not (isinstance(stmt, ir.Assign) and stmt.target in places):
            return None
    return conditions if all(facts.invariant(each) == each for each in conditions) else None
