"""Rewrites before and after the partition, which leave it fewer cases."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import apply, const, is_below
from lightrt.compiler.ir.traversal import rewrite, targets, walk

NO_RESULT = ir.Output("constant")


def with_explicit_failures(body: Body) -> Body:
    """Every failed check is a Fail, outside the stages. Those keep their Index statements, for grid.py to hoist."""

    def visit(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Index) and stmt.site:
            is_outside = apply("not", is_below(stmt.target, stmt.extent))
            return replace(stmt, site=None), ir.If(is_outside, (ir.Fail(stmt.site),))
        return (stmt,) if isinstance(stmt, ir.Stage) else None

    return rewrite(body, visit)


def is_none(output: ir.Output) -> bool:
    return output.kind == "constant" and output.detail is None and not output.slots


def with_returns_last(body: Body, results: tuple[ir.Output, ...]) -> tuple[ir.Block, Var, list[ir.Return]]:
    """Only the host can return. So each Return leaves its values in variables and skips the rest of the body.

    Gives the new body, the variable that says which result it was, and the Returns over those variables.
    They keep their numbers, which a batch relies on.
    """
    end, which = ir.Label("end"), Var("which", Type.I64, mutable=True)
    # The first is what `which` starts as, so that returning nothing needs no word from the device.
    returns = [ir.Return(next(number for number, each in enumerate(results) if is_none(each)), NO_RESULT)]

    def visit(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.Return):
            return None
        if is_none(stmt.output):
            return (ir.Exit(end),)
        held = tuple(Var("result", slot.type, mutable=True) for slot in stmt.output.slots)
        returns.append(ir.Return(stmt.number, replace(stmt.output, slots=held)))
        return *map(ir.Assign, held, stmt.output.slots), ir.Assign(which, const(len(returns) - 1)), ir.Exit(end)

    body = rewrite(body, visit)
    return ir.Block(end, body[:-1] if body[-1:] == (ir.Exit(end),) else body), which, returns


def with_mutable_locals(body: Body) -> Body:
    """Where the device takes an Exit, the host goes on, so a definition may no longer come before each use."""
    defined = (var for stmt in walk(body) if not isinstance(stmt, ir.For) for var in targets(stmt))
    return substitute(body, {var: replace(var, mutable=True) for var in defined if not var.mutable})
