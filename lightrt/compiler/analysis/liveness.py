"""Which variables may still be read, at each point of a body."""

from collections.abc import Container, Iterable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.traversal import operands, targets, variables

Live = set[Var]


class Liveness:
    """Walks a body backwards. A subclass sees each statement with what is live after it, and may change or drop it.

    A loop is walked until the variables at its head stop growing, so the last visit to a statement is the true one.
    """

    def __init__(self) -> None:
        self._at_label: dict[ir.Label, Live] = {}
        # What was live at each loop's head when last seen. Starting from it spares nested loops
        # a number of sweeps exponential in their depth.
        self._at_head: dict[int, Live] = {}

    def visit(self, stmt: Stmt, live: Live) -> Stmt | None:
        """A compound statement comes with its bodies already swept. For a loop, `live` holds at its head."""
        return stmt

    def sweep(self, body: Body, live_after: Live) -> tuple[Body, Live]:
        """The statements that are kept, and the variables live before them."""
        live, kept = set(live_after), []
        for original in reversed(body):
            swept, live = self._through(original, live)
            if (stmt := self.visit(swept, live)) is not None:
                kept.append(stmt)
                live.difference_update(targets(stmt))
                live.update(variables(*operands(stmt)))
        return tuple(reversed(kept)), live

    def _through(self, stmt: Stmt, live: Live) -> tuple[Stmt, Live]:
        """Follows the statement's flow of control, back to just after it has evaluated its operands."""
        match stmt:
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
                return ir.If(stmt.condition, then, otherwise), before_then | before_otherwise
            case ir.For() | ir.Loop() | ir.Stage():
                return self._loop(stmt, live)
        return stmt, live

    def _loop(self, loop: ir.For | ir.Loop | ir.Stage, live: Live) -> tuple[Stmt, Live]:
        head = self._at_head.setdefault(id(loop), set())
        if not isinstance(loop, ir.Loop):
            head |= live
        if isinstance(loop, ir.Stage):
            head |= {each.private for each in loop.reductions}
        while True:
            body, before = self.sweep(loop.body, head)
            before.difference_update(targets(loop))
            if before <= head:
                return replace(loop, body=body), set(head)
            head |= before


def live_after_each(body: Body, wanted: Container[int], live_at_end: Iterable[Var] = ()) -> dict[int, Live]:
    """For the statements whose ids are `wanted`, none of which may have a body."""
    found: dict[int, Live] = {}

    class Recorder(Liveness):
        def visit(self, stmt: Stmt, live: Live) -> Stmt:
            if id(stmt) in wanted:
                found[id(stmt)] = set(live)
            return stmt

    Recorder().sweep(body, set(live_at_end))
    return found


def live_at_starts(stmt: Stmt, live_after: Live) -> dict[int, Live]:
    """What is live at the start of each body within the statement, by the body's `id`."""
    found: dict[int, Live] = {}

    class Recorder(Liveness):
        def visit(self, stmt: Stmt, live: Live) -> Stmt:
            if isinstance(stmt, ir.Load | ir.Store | ir.Update):  # a back end may test how much memory it spans
                live.update(variables(*stmt.array.extents))
            return stmt

        def sweep(self, body: Body, live_after: Live) -> tuple[Body, Live]:
            kept, live = super().sweep(body, live_after)
            found[id(body)] = set(live)
            return kept, live

    Recorder().sweep((stmt,), live_after)
    return found
