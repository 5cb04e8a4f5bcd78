"""Removes what nobody reads, and records on each loop the variables that outlive an iteration."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.traversal import assigned, operands, targets, variables

Live = set[Var]


def remove_dead_code(body: Body) -> Body:
    return _Sweeper().sweep(body, set())[0]


class _Sweeper:
    def __init__(self) -> None:
        self._at_label: dict[ir.Label, Live] = {}
        # What was live at each loop's head when last seen. Starting from it spares nested loops
        # a number of sweeps exponential in their depth.
        self._at_head: dict[int, Live] = {}

    def sweep(self, body: Body, live_after: Live) -> tuple[Body, Live]:
        """The statements that matter, and the variables live before them."""
        live, kept = set(live_after), []
        for original in reversed(body):
            stmt, live = self._step(original, live)
            if stmt is not None:
                kept.append(stmt)
                live.difference_update(targets(stmt))
                live.update(variables(*operands(stmt)))
        return tuple(reversed(kept)), live

    def _step(self, stmt: Stmt, live: Live) -> tuple[Stmt | None, Live]:
        match stmt:
            case ir.Assign() | ir.Modulo() | ir.Load() | ir.Seed() | ir.Index(site=None) if stmt.target not in live:
                return None, live
            case ir.Update() if stmt.old not in live:
                return replace(stmt, old=None), live
            case ir.Exit():
                return stmt, set(self._at_label[stmt.label])
            case ir.Return() | ir.Fail():
                return stmt, set()
            case ir.Block():
                self._at_label[stmt.label] = live
                body, before = self.sweep(stmt.body, live)
                return ir.Block(stmt.label, body), before
            case ir.If():
                then, before_then = self.sweep(stmt.then, live)
                otherwise, before_otherwise = self.sweep(stmt.otherwise, live)
                kept = ir.If(stmt.condition, then, otherwise) if then or otherwise else None
                return kept, before_then | before_otherwise
            case ir.For() | ir.Loop() | ir.Stage():
                return self._loop(stmt, live)
        return stmt, live

    def _loop(self, loop: ir.For | ir.Loop | ir.Stage, live: Live) -> tuple[Stmt | None, Live]:
        head = self._at_head.setdefault(id(loop), set())
        if not isinstance(loop, ir.Loop):
            head |= live
        if isinstance(loop, ir.Stage):
            head |= {each.private for each in loop.reductions}
        while True:
            body, before = self.sweep(loop.body, head)
            before.difference_update(targets(loop))
            if before <= head:
                break
            head |= before
        if isinstance(loop, ir.For):
            return (replace(loop, body=body, carried=frozenset(head & assigned(body))) if body else None), set(head)
        return replace(loop, body=body), set(head)
