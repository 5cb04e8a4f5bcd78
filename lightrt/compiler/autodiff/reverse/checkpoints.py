"""A time loop under a memory budget.

Its first turns are taped as usual, until they fill a share of the budget. A short loop ends there. The rest of a long
one runs untaped, in segments of as many turns, and saves only its state before each. The reverse sweep takes the
segments from the last to the first: it restores the state, runs the segment again on the tape, and reverses that.
Afterwards it puts the arrays back as it found them.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.analysis.liveness import Liveness
from lightrt.compiler.autodiff.memory import Memory, array_of, copy, dense_array
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.replaying import Log
from lightrt.compiler.autodiff.reverse.shadows import Position, Shadows
from lightrt.compiler.autodiff.stacks import Stacks, tape_array
from lightrt.compiler.autodiff.structuring import Turns
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import FALSE, ZERO, apply, fold, select, trip_count
from lightrt.compiler.ir.traversal import assigned, uses, variables, walk

#: A segment may fill the budget over this. The first one stays on the tape throughout, so two are there at once.
_SHARES = 4


def can_have_checkpoints(turns: Turns, memory: Memory) -> bool:
    """It must be worth its further copies of the loop, and a second run of it must be possible."""
    statements = list(walk(turns.body))
    pointers = (var for stmt in statements for var in uses(stmt) if var.type is Type.PTR)
    return (
        has_long_loop(turns.body)
        and (isinstance(turns.loop, ir.Loop) or (turns.loop.location is not None and not is_short(turns.loop)))
        and len(getattr(turns.loop, "axes", ())) <= 1
        and not any(isinstance(stmt, ir.Call | ir.CallPython) for stmt in statements)
        and all(
            len(_elements(memory, var)) <= 1 and memory.results.keys().isdisjoint(memory.origins(var))
            for var in pointers
        )
    )


def _elements(memory: Memory, pointer: Var) -> set[Type]:
    return {part_type(memory.allocations[x].dtype) for x in memory.origins(pointer) if x in memory.allocations}


class Checkpoints:
    def __init__(
        self, region: Region, shadows: Shadows, stacks: Stacks, turns: Turns, count: Var, written: Collection[Var]
    ) -> None:
        """`count` is for the number of turns so far. `written` has the origins that the loop or later code writes."""
        self._region, self._shadows, self._stacks, self._turns, self._count = region, shadows, stacks, turns, count
        self._log = Log(region.memory, region.call.no_memory)
        self._taped = Var("taped", Type.I64, mutable=True)  # the turns of the first segment, and so of each
        self.counters = (self._taped, count)

        memory, out, changed = region.memory, Builder(), assigned((turns.loop,))
        _, live = Liveness().sweep(turns.body, set(variables(turns.stops)))
        incoming = dict.fromkeys(var for stmt in walk(turns.body) for var in uses(stmt) if var in live)
        incoming |= dict.fromkeys(variables(turns.stops))
        pointers = [var for var in incoming if var.type is Type.PTR and memory.origins(var)]
        self._pointers = [var for var in pointers if var in changed]
        positions = (part for var in self._pointers for part in variables(*shadows.position(var)))
        numbers = (var for var in incoming if var.mutable and var in changed and var.type is not Type.PTR)
        self._numbers = list(dict.fromkeys((*numbers, *positions)))
        self._made_inside = [stmt.data for stmt in walk(turns.body) if isinstance(stmt, ir.Allocate)]

        # Whatever the loop can reach as it starts stays where it is, and is restored in place.
        self._entries: list[tuple[Var, Expr, Expr]] = []  # a pointer, its slot, and the start of the memory in that
        used = memory.groups(memory.origins(*pointers))
        self._in_place = [array_of(x) for at, x in memory.inputs.items() if at in written and memory.group(at) in used]
        for var in pointers:
            slot, offset, size = Position(*map(out.let, shadows.position(var)))
            self._entries.append((var, slot, start := out.let(apply("offset", var, apply("neg", offset)))))
            if any(each in written and each in memory.allocations for each in memory.origins(var)):
                self._in_place.append(self._whole(var, start, size))
        self._axis = turns.loop.axes[0] if isinstance(turns.loop, ir.For) else None
        self._trips = self._axis and out.let(trip_count(self._axis.begin, self._axis.end), "trips")
        self.setup = out.arm.body

    def forward(self, taped_turn: Body) -> Body:
        count, stacks, start, is_done = (
            self._count,
            self._stacks,
            Var("used", Type.I64),
            Var("is_done", Type.BOOL, True),
        )
        assert stacks.budget

        def turns(body: Body, until: Expr) -> Stmt:
            ends = apply("or", self._turns.stops, apply("ge", count, self._trips) if self._trips else FALSE)
            return _until(apply("or", is_done, until), clone((*self._turn(body), ir.Assign(is_done, ends))))

        has_share = apply("gt", apply("sub", stacks.bytes_used, start), apply("quot", stacks.budget, _SHARES))
        end = Var("end", Type.I64)
        segment = (
            *self._save_state(),
            ir.Assign(end, apply("add", count, self._taped)),
            turns(self._log.recording(self._turns.body), apply("eq", count, end)),
        )
        return (
            *self._log.stacks.start(),
            ir.Assign(count, ZERO),
            ir.Assign(is_done, apply("eq", self._trips, 0) if self._trips else FALSE),
            ir.Assign(start, stacks.bytes_used),
            turns(taped_turn, has_share),
            ir.Assign(self._taped, count),
            _until(is_done, segment),
        )

    def reverse(
        self,
        taped_turn: Body,
        back_to: Callable[[Expr, Expr], Stmt],
        counts: Mapping[Var, Var],
        known: Mapping[Var, Expr],
    ) -> Body:
        """`back_to` gives the reverse of a range of turns, and `counts` what the counters held after the loop."""
        out, stacks, count = Builder(), self._stacks, self._count
        taped, total = (counts[var] for var in self.counters)
        length = out.let(apply("max", taped, 1))
        segments = out.let(apply("quot", apply("add", total, apply("sub", length, 1)), length), "segments")
        is_long = out.let(apply("gt", segments, 1))

        backups = [dense_array("backup", each.element, each.extents) for each in self._in_place]
        for each in backups:
            self._allocate(out, each, select(is_long, ir.Const(1, Type.I64), ZERO))
        out.emit(ir.If(is_long, _copies(backups, self._in_place)))

        number = Var("segment", Type.I64)
        with out.nested() as segment:
            begin = out.let(apply("mul", apply("sub", apply("sub", segments, 1), number), length), "begin")
            end = out.let(apply("min", apply("add", begin, length), total), "end")
            replayed = self._log.replaying(self._turn(taped_turn))
            again = (*self._restore_state(), ir.Assign(count, begin), _until(apply("eq", count, end), replayed))
            out.emit(ir.If(apply("gt", begin, 0), clone(substitute(again, known))))
            out.emit(ir.If(apply("not", stacks.is_full), (back_to(end, begin),)))
        out.emit(ir.For((ir.Axis(number, ZERO, segments),), (ir.If(apply("not", stacks.is_full), segment.body),)))
        out.emit(ir.If(is_long, _copies(self._in_place, backups)))
        return out.arm.body

    def _turn(self, body: Body) -> Body:
        index = [ir.Assign(self._axis.index, apply("add", self._axis.begin, self._count))] if self._axis else []
        return *index, *body, ir.Assign(self._count, apply("add", self._count, 1))

    def _whole(self, pointer: Var, start: Expr, size: Expr) -> ir.Array:
        """All of the allocation that the pointer leads into."""
        memory = self._region.memory
        [element] = _elements(memory, pointer)
        buffers = frozenset(memory.allocations[x].buffer for x in memory.origins(pointer) if x in memory.allocations)
        return replace(dense_array("state", element, (size,), start), buffers=buffers)

    def _allocate(self, out: Builder, array: ir.Array, *factors: Expr) -> None:
        assert isinstance(array.data, Var)
        [buffer], extents, site = array.buffers, (*factors, *array.extents), self._region.call.no_memory
        out.emit(ir.Allocate(None, array.data, buffer, dtype_of(array.element), extents, False, False, site))

    def _made_by_loop(self, out: Builder) -> dict[Var, Expr]:
        """For each pointer that the loop may carry into one of its own arrays, the size of that, or else zero."""
        sizes = {}
        for var in self._pointers:
            slot, _, size = self._shadows.position(var)
            if inside := [each for each in self._made_inside if each in self._region.memory.origins(var)]:
                is_inside = fold("or", (self._shadows.is_in(slot, each) for each in inside), FALSE)
                sizes[var] = out.let(select(is_inside, size, ZERO))
        return sizes

    def _save_state(self) -> Body:
        out, arrays = Builder(), list(self._in_place)
        for var, size in self._made_by_loop(out).items():
            start = out.let(apply("offset", var, apply("neg", self._shadows.position(var).offset)))
            arrays.append(self._whole(var, start, size))
        copies = [tape_array("checkpoint", each.element, each.extents) for each in arrays]
        out.emit(*self._stacks.push(copies), *_copies(copies, arrays))
        return *out.arm.body, *self._stacks.save([*self._numbers, *self._log.stacks.tops])

    def _restore_state(self) -> Body:
        out, starts = Builder(), list(self._entries)
        out.emit(*self._stacks.restore([*self._numbers, *self._log.cursors.values()]))
        fresh = {}
        for var, size in self._made_by_loop(out).items():
            [element] = _elements(self._region.memory, var)
            fresh[var] = dense_array("state", element, (size,))
            self._allocate(out, fresh[var])
        arrays = [*self._in_place, *fresh.values()]
        copies = [tape_array("checkpoint", each.element, each.extents) for each in arrays]
        out.emit(*self._stacks.pop(copies), *_copies(arrays, copies))
        for var in self._pointers:  # two that shared an array must share one again
            slot, offset, _ = self._shadows.position(var)
            origins = self._region.memory.origins
            candidates = [each for each in starts if not set(origins(var)).isdisjoint(origins(each[0]))]
            start = fresh[var].data if var in fresh else candidates[0][2]
            for _, its_slot, its_start in candidates:
                start = select(apply("eq", slot, its_slot), its_start, start)
            starts.append((var, out.let(slot), start := out.let(start)))
            out.emit(ir.Assign(var, apply("offset", start, offset)))
        return out.arm.body


def _copies(targets: list[ir.Array], sources: list[ir.Array]) -> Body:
    """They run once for many turns, so they are not worth much code."""
    return tuple(stmt for pair in zip(targets, sources, strict=True) for stmt in copy(*pair, rare=True))


def _until(is_over: Expr, body: Body) -> Stmt:
    done = ir.Label("done")
    return ir.Block(done, (ir.Loop((ir.If(is_over, (ir.Exit(done),)), *body)),))
