"""Runs code a second time, to the same values and with no second effect on the world outside its arrays.

The first run logs each random seed and each number that it draws from one of numpy's generators. A replay reads those.
"""

from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.autodiff.memory import Memory, copy, dense_array
from lightrt.compiler.autodiff.region import in_order
from lightrt.compiler.autodiff.stacks import Stacks, load_as, tape_array
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import cast
from lightrt.compiler.ir.traversal import rewrite, targets, walk


def is_output(stmt: Stmt) -> bool:
    """A replay leaves it out."""
    return isinstance(stmt, ir.Print | ir.SetState)


def _with_log(body: Body, change: Callable[[Stmt], Body | None]) -> Body:
    """As `rewrite`. A loop that draws then carries the log from turn to turn, whatever was declared of it."""

    def visit(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.For) and any(isinstance(each, ir.Seed | ir.Draw) for each in walk(stmt.body)):
            return (in_order(replace(stmt, body=rewrite(stmt.body, visit))),)
        return change(stmt)

    return rewrite(body, visit)


class Log:
    def __init__(self, memory: Memory, no_memory: ir.Site) -> None:
        self.stacks = Stacks(no_memory)
        self.cursors = {type: Var("log.cursor", Type.I64, mutable=True) for type in self.stacks.by_type}
        self._memory = memory

    def recording(self, body: Body) -> Body:
        return _with_log(body, self._record)

    def replaying(self, body: Body) -> Body:
        """It reads the log from `cursors`."""
        return _with_log(body, self._replay)

    def either(self, is_first: Expr, body: Body) -> Body:
        """One copy of the body, which records if `is_first`, and otherwise replays."""

        def visit(stmt: Stmt) -> Body | None:
            if is_output(stmt):
                return (ir.If(is_first, (stmt,)),)
            if not isinstance(stmt, ir.Seed | ir.Draw):
                return None
            held = {var: replace(var, mutable=True) for var in targets(stmt)}
            arms = (substitute(each((stmt,)), held) for each in (self.recording, self.replaying))
            return ir.If(is_first, *arms), *map(ir.Assign, held, held.values())

        return _with_log(body, visit)

    def _record(self, stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.Seed | ir.Draw):
            return None
        if stmt.target:
            cell = tape_array("drawn", stmt.target.type)
            return stmt, *self.stacks.push([cell]), ir.Store(cell, (), cast(stmt.target, cell.element))
        drawn, entry = self._arrays(stmt)
        return stmt, *self.stacks.push([entry]), *copy(entry, drawn)

    def _replay(self, stmt: Stmt) -> Body | None:
        if is_output(stmt):
            return ()
        if not isinstance(stmt, ir.Seed | ir.Draw):
            return None
        if stmt.target:
            cell = tape_array("drawn", stmt.target.type)
            return *self.stacks.read([cell], self.cursors), *load_as(stmt.target, cell, ())
        drawn, entry = self._arrays(stmt)
        return *self.stacks.read([entry], self.cursors), *copy(drawn, entry)

    def _arrays(self, draw: ir.Seed | ir.Draw) -> tuple[ir.Array, ir.Array]:
        """The new array that it fills, and the entry of the log for that."""
        assert isinstance(draw, ir.Draw)
        _, data, count, *_ = draw.operands
        [origin] = self._memory.origins(data)
        element = part_type(self._memory.allocations[origin].dtype)
        drawn = replace(dense_array("drawn", element, (count,), data), buffers=draw.writes)
        return drawn, tape_array("drawn", element, (count,))
