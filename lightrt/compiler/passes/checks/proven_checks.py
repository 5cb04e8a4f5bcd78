"""Drops the index checks that need no test at all."""

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.operations import TRUE, apply, is_below
from lightrt.compiler.ir.traversal import rewrite, with_bodies


def drop_proven_checks(body: Body, ranges: dict[Var, ir.Axis] | None = None) -> Body:
    """A constant that is in range, or the index of a loop that runs from zero or more up to the very same extent."""
    known = ranges or {}

    def visit(stmt: Stmt) -> list[Stmt] | None:
        if isinstance(stmt, ir.For | ir.Stage):
            inner = known | {axis.index: axis for axis in stmt.axes}
            return [with_bodies(stmt, lambda nested: drop_proven_checks(nested, inner))]
        if not isinstance(stmt, ir.Index):
            return None
        if isinstance(stmt.index, Var) and (axis := known.get(stmt.index)):
            proven = axis.end == stmt.extent and apply("ge", axis.begin, 0) == TRUE
        else:
            proven = is_below(stmt.index, stmt.extent) == TRUE
        return [ir.Assign(stmt.target, stmt.index)] if proven else None

    return rewrite(body, visit)
