"""Plans a *nest*: a loop whose reverse computes each iteration again, from the few values that the iteration read.

Each iteration saves those into its own elements of *rows*, which are reserved before the loop. So the loop is as
parallel as it was, and so can its reverse be. An array that the loop reads many times and does not write is saved once,
as a *snapshot* of the part that it reads. Whatever an iteration computes or allocates is not saved at all.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.analysis.dependence import computed_from, is_fixed
from lightrt.compiler.autodiff.memory import Memory, copy
from lightrt.compiler.autodiff.stacks import load_as, tape_array
from lightrt.compiler.autodiff.structuring import mentions_pointer, turns_of
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import FALSE, ZERO, all_of, apply, cast, fold, select, trip_count
from lightrt.compiler.ir.traversal import bodies, targets, variables, walk

#: An array that an iteration reads at this many places, as a stencil does, is smaller as a snapshot than as rows.
_MANY_PLACES = 3

_UNREPEATABLE = (ir.Call, ir.CallPython, ir.Draw, ir.Seed, ir.LinearAlgebra)

#: The loops from a nest down to a statement in it. None stands for one that may end early.
_Loops = tuple[ir.For | None, ...]


class NotANest(Exception):
    """The loop must save its values on the stack, a turn at a time."""


@dataclass(frozen=True)
class Saved:
    """How the forward sweep fills one array of the tape."""

    array: ir.Array
    before_loop: Body = ()
    after: Var | None = None  # the definition that `store` follows; None for the start of an iteration
    store: Body = ()


def pointers_read_by(stmt: Stmt) -> tuple[Expr, ...]:
    """Of a statement whose result depends on memory or on an address. Any other statement has none."""
    if isinstance(stmt, ir.Load) or (isinstance(stmt, ir.Update) and stmt.old):
        return (stmt.array.data,)
    if isinstance(stmt, ir.Assign) and stmt.target.type is not Type.PTR and mentions_pointer(stmt.value):
        return (stmt.value,)
    return ()


class Nest:
    def __init__(self, loop: ir.For, memory: Memory, repeat: Callable[[Stmt], Body | None], is_inner: bool) -> None:
        """`repeat` gives the way to get a statement's result again with nothing saved, if there is one.

        A loop that `is_inner` is part of the work on one element, so it may read very little of an array.
        """
        statements = list(walk(loop.body))
        if any(var.type is Type.PTR for var in loop.carried) or any(isinstance(x, _UNREPEATABLE) for x in statements):
            raise NotANest
        self.locals = frozenset(stmt.data for stmt in statements if isinstance(stmt, ir.Allocate))
        self.reads: dict[Var, Body] = {}  # how the reverse gets each value that comes from outside the iteration
        self.saved: list[Saved] = []
        self._loop, self._memory, self._out = loop, memory, Builder()
        self._facts = LoopFacts(loop.axes, loop.body)
        self._written = memory.groups(memory.written_by(loop.body))
        self._follows = {axis.index: computed_from({axis.index}, loop.body) for axis in _axes_in(loop)}
        self._bounds: dict[Var, tuple[Expr, Expr]] = {}

        unsaved: dict[ir.Array | Var, list[tuple[Stmt, _Loops]]] = {}
        for stmt, loops in _with_loops(loop.body, (loop,)):
            if isinstance(stmt, ir.Store | ir.Update) and len(self._are_local(stmt.array.data)) > 1:
                raise NotANest
            if not (pointers := pointers_read_by(stmt)) or self._are_local(*pointers) == {True}:
                continue
            [target] = targets(stmt)
            if True not in self._are_local(*pointers) and (again := repeat(stmt)):
                self.reads[target] = again
            else:
                unsaved.setdefault(stmt.array if isinstance(stmt, ir.Load) else target, []).append((stmt, loops))
        for key, found in unsaved.items():
            is_sparse = is_inner and all(len(loops) == 1 for _, loops in found)
            if isinstance(key, ir.Array) and not is_sparse and self._suits_snapshot(key, found):
                self._snapshot(key, [stmt for stmt, _ in found if isinstance(stmt, ir.Load)])
            else:
                for stmt, loops in found:
                    self._row_for(stmt, loops)

        order = dict.fromkeys(var for stmt in statements for var in targets(stmt))
        self.restore = tuple(x for var in order if var in loop.carried for x in self._row(var, None, (loop,)))
        self.setup = self._out.arm.body  # defines the shapes of what is saved

    def _are_local(self, *pointers: Expr) -> set[bool]:
        return {origin in self.locals for origin in self._memory.origins(*pointers)}

    def _moves_with(self, load: ir.Load, axes: Sequence[ir.Axis]) -> bool:
        read = variables(load.array.data, *load.indices)
        return all(not self._follows[axis.index].isdisjoint(read) for axis in axes)

    def _is_rectangular(self, loops: _Loops) -> bool:
        return all(each and all(axis.index in self._facts.ranges for axis in each.axes) for each in loops)

    def _suits_snapshot(self, array: ir.Array, found: list[tuple[Stmt, _Loops]]) -> bool:
        is_written = not self._written.isdisjoint(self._memory.groups(self._memory.origins(array.data)))
        if is_written or not is_fixed(self._facts, array):
            return False
        loads = [(stmt, loops) for stmt, loops in found if isinstance(stmt, ir.Load)]
        components = {tuple(x for x in load.indices if isinstance(x, ir.Const)) for load, _ in loads}
        return len(loads) >= _MANY_PLACES * len(components) or not all(
            self._is_rectangular(loops) and self._moves_with(load, [x for each in loops if each for x in each.axes])
            for load, loops in loads
        )

    def _snapshot(self, array: ir.Array, loads: list[ir.Load]) -> None:
        fixed = {
            var: self._facts.invariant(var) or var for var in variables(array.data, *array.extents, *array.strides)
        }
        whole = substitute(array, fixed)
        spans = [
            self._span([load.indices[axis] for load in loads], extent) for axis, extent in enumerate(whole.extents)
        ]
        starts = [start for start, _ in spans]
        snapshot = tape_array(f"{array.name}.snapshot", array.element, [length for _, length in spans])
        self.saved.append(Saved(snapshot, before_loop=copy(snapshot, whole, starts)))
        for load in loads:
            indices = tuple(apply("sub", *pair) for pair in zip(load.indices, starts, strict=True))
            self.reads[load.target] = load_as(load.target, snapshot, indices)

    def _span(self, indices: list[Expr], extent: Expr) -> tuple[Expr, Expr]:
        """The start and the length of a part of an axis that holds these indices. A negative one may be anywhere."""
        forms = [self._facts.affine(index) for index in indices]
        if not all(forms):
            return ZERO, self._out.let(extent)
        checked = (form for index in indices for form in self._facts.as_written(index))
        first, *others = spans = [self._facts.span(form) for form in forms if form]
        tests = (apply("and", x.is_exact, apply("ge", x.least, 0)) for x in (*spans, *map(self._facts.span, checked)))
        holds = self._out.let(all_of(tests))
        start = self._out.let(select(holds, fold("min", (each.least for each in others), first.least), ZERO))
        last = fold("max", (each.most for each in others), first.most)
        end = select(holds, apply("min", apply("add", last, 1), extent), extent)
        return start, self._out.let(apply("max", apply("sub", end, start), 0))

    def _row_for(self, stmt: Stmt, loops: _Loops) -> None:
        if not self._is_rectangular(loops):
            raise NotANest
        # The loops inside a time loop each take their own snapshots, and that loop can have checkpoints.
        is_in_long_loop = not all(is_short(each) for each in loops[1:] if each)
        if is_in_long_loop and isinstance(stmt, ir.Load) and not self._moves_with(stmt, self._loop.axes):
            raise NotANest
        [target] = targets(stmt)
        self.reads[target] = self._row(target, target, loops)

    def _row(self, var: Var, after: Var | None, loops: _Loops) -> Body:
        """Saves `var` at each turn of the loops, and gives the statements that read it back."""
        indices = [axis.index for each in loops if each for axis in each.axes]
        for index in indices:
            if index not in self._bounds:
                begin, end = self._facts.ranges[index]
                self._bounds[index] = self._out.let(begin), self._out.let(trip_count(begin, end), "trips")
        row = tape_array(f"{var.name}.row", var.type, [self._bounds[index][1] for index in indices])
        at = tuple(apply("sub", index, self._bounds[index][0]) for index in indices)
        self.saved.append(Saved(row, after=after, store=(ir.Store(row, at, cast(var, row.element)),)))
        return load_as(var, row, at)


def _axes_in(loop: ir.For) -> Iterator[ir.Axis]:
    return (axis for each in walk((loop,)) if isinstance(each, ir.For) for axis in each.axes)


def _with_loops(body: Body, loops: _Loops) -> Iterator[tuple[Stmt, _Loops]]:
    for stmt in body:
        yield stmt, loops
        if turns := turns_of(stmt):
            plain = turns.loop if isinstance(turns.loop, ir.For) and turns.stops == FALSE else None
            yield from _with_loops(turns.body, (*loops, plain))
        else:
            for arm in bodies(stmt):
                yield from _with_loops(arm, loops)
