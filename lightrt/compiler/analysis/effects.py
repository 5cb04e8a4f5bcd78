"""What a body may do, apart from assigning its variables."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import assert_never

from lightrt.compiler import ir
from lightrt.compiler.ir import Stmt
from lightrt.compiler.ir.outputs import parts_of
from lightrt.compiler.ir.traversal import walk


@dataclass
class Effects:
    reads: set[ir.Buffer] = field(default_factory=set)
    writes: set[ir.Buffer] = field(default_factory=set)
    may_fail: bool = False
    allocates: set[ir.Buffer] = field(default_factory=set)
    needs_python: bool = False  # for a library call, or for an array that Python will see
    prints: bool = False
    draws: bool = False  # from one of numpy's generators
    sets_state: list[str] = field(default_factory=list)
    calls_out: bool = False  # to code whose effects are not known, beyond the arrays that it is given


def effects_of(body: Iterable[Stmt]) -> Effects:
    """Those of the programs that it launches are included."""
    effects = Effects()
    for stmt in walk(body):
        _add(effects, stmt)
    return effects


def _add(effects: Effects, stmt: Stmt) -> None:
    match stmt:
        case ir.Load():
            effects.reads |= stmt.array.buffers
        case ir.Store():
            effects.writes |= stmt.array.buffers
        case ir.Update():
            effects.reads |= stmt.array.buffers
            effects.writes |= stmt.array.buffers
        case ir.Index():
            effects.may_fail |= stmt.site is not None
        case ir.Allocate():
            effects.allocates.add(stmt.buffer)
            effects.needs_python |= stmt.owner is not None
            effects.may_fail = True
        case ir.Reserve():
            effects.may_fail = True
        case ir.CallPython():
            effects.reads |= buffers_in(stmt.site.output)
            effects.writes |= buffers_in(stmt.site.output)
            effects.allocates.add(stmt.buffer)
            effects.needs_python = effects.may_fail = True
        case ir.LinearAlgebra():
            effects.reads |= stmt.reads
            effects.writes |= stmt.writes
        case ir.Call() | ir.RawLaunch():
            given = buffers_in(stmt.arguments) if isinstance(stmt, ir.Call) else stmt.buffers
            effects.reads |= given
            effects.writes |= given
            effects.calls_out = effects.may_fail = True
        case ir.Launch():
            # A launched program is translated for its arguments, so it speaks of their buffers itself.
            for inner in walk(stmt.program.body):
                _add(effects, inner)
        case ir.Print() | ir.Fail():
            effects.reads |= buffers_in(stmt.site.output)
            effects.prints |= isinstance(stmt, ir.Print)
            effects.may_fail = True
        case ir.Draw():
            effects.writes |= stmt.writes
            effects.draws = effects.may_fail = True
        case ir.SetState():
            effects.reads |= buffers_in(stmt.value)
            effects.sets_state.append(stmt.name)
        case ir.Return():
            effects.reads |= buffers_in(stmt.output)
        case ir.Assign() | ir.Modulo() | ir.Seed() | ir.Safepoint() | ir.Exit() | ir.Stack() | ir.Collect():
            pass
        case ir.If() | ir.Block() | ir.For() | ir.Loop() | ir.Stage():
            pass
        case _:
            assert_never(stmt)


def buffers_in(output: ir.Output) -> set[ir.Buffer]:
    return {buffer for part in parts_of(output) for buffer in part.buffers}


def may_overlap(some: Collection[ir.Buffer], others: Collection[ir.Buffer]) -> bool:
    """Any two of the launch's values may, but an allocation overlaps only itself."""
    are_inputs = all(any(each.position is not None for each in group) for group in (some, others))
    return are_inputs or any(each in others for each in some)
