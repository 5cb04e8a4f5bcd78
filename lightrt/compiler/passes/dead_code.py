"""Removes what nobody reads, and records on each loop the variables that outlive an iteration."""

from collections.abc import Iterable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import Live, Liveness
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.traversal import assigned, variables


def remove_dead_code(body: Body, live_after: Iterable[Var] = ()) -> Body:
    return _Sweeper().sweep(body, set(live_after))[0]


class _Sweeper(Liveness):
    def visit(self, stmt: Stmt, live: Live) -> Stmt | None:
        match stmt:
            case ir.Seed(is_kept=True):
                pass
            case ir.Assign() | ir.Modulo() | ir.Load() | ir.Seed() | ir.Index(site=None) if stmt.target not in live:
                return None
            case ir.Allocate() if stmt.owner not in live:
                return replace(stmt, owner=None) if stmt.data in live else None
            case ir.Store(is_local=True) if stmt.array.data not in live:
                return None
            case ir.Load() | ir.Store() | ir.Update():
                # An access needs no extents, but a later pass may write a test of overlap that does.
                live.update(variables(*stmt.array.extents))
                return replace(stmt, old=None) if isinstance(stmt, ir.Update) and stmt.old not in live else stmt
            case ir.If(then=(), otherwise=()) | ir.For(body=()):
                return None
            case ir.For():
                return replace(stmt, carried=frozenset(live & assigned(stmt.body)))
        return stmt
