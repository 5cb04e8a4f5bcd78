"""Shares a long reduction inside a GPU's stage, such as `a.sum(axis=1)`, among many threads.

As written, one thread computes each result. That leaves the GPU idle if the results are few, and has neighbouring
threads read a row apart if the reduction runs along the rows. So each result gets several *lanes*:

1. A stage over the results and their lanes. Lane l of L folds the terms l, l + L, and so on, into a partial result.
2. A stage that folds the partial results in place, 64 to one, until each result has one left.
3. The original stage, which reads that in place of running its loop.

The host chooses L from the sizes, and skips the first two steps where they would not pay. They never fail: a lane that
would have notes the fact, and the original loop then runs for that result, and meets the error in Python's order.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.analysis import dependence
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import FULL_GPU, has_long_loop, total_trips
from lightrt.compiler.analysis.effects import effects_of, may_overlap
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    all_of,
    apply,
    const,
    is_below,
    product_of,
    select,
    trip_count,
)
from lightrt.compiler.ir.traversal import bounds, rewrite, variables, walk
from lightrt.compiler.passes.checks.nest_checks import without_usual_checks
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallel.collapsing import collapses
from lightrt.compiler.passes.parallel.staging import KeepSerial, Staged, as_array_stage, as_stage

#: One thread is through fewer terms than this before two more launches could start.
_LEAST_TERMS = 128

#: Along rows, one thread to a result wastes most of what it reads, so a large array is split from this length on.
_LEAST_ROW = 32

_LEAST_TERMS_PER_LANE = 4

#: Along rows, this many lanes read whole sectors of memory. Long rows get a warp's worth.
_SECTOR_LANES, _WARP = 8, 32

_FAN_IN = 64


def split_reductions(program: ir.Program) -> ir.Program:
    """`program` must have been through parallelize."""
    site = ir.Site(len(program.sites), "MemoryError", ir.Output("constant"), _out_of_memory)
    loaded = {stmt.target for stmt in walk(program.body) if isinstance(stmt, ir.Load)}
    splitter = _Splitter(site, program.options.fast_math, dependence.computed_from(loaded, program.body))
    body = rewrite(program.body, lambda stmt: splitter.split(stmt) if isinstance(stmt, ir.Stage) else None)
    return replace(program, body=body, sites=(*program.sites, site)) if splitter.count else program


def _out_of_memory(_: object) -> None:
    raise MemoryError("no room for the partial results of a reduction")


@dataclass(frozen=True)
class _Partials:
    """The array of one reduction's partial results: all the results for lane 0, then for lane 1, and so on."""

    reduction: ir.Reduction
    array: ir.Array

    @staticmethod
    def of(reduction: ir.Reduction, size: Expr) -> "_Partials":
        type, data = reduction.private.type, Var("partials", Type.PTR, mutable=True)
        array = ir.Array("partials", type, data, (size,), (const(type.bytes),), True, frozenset([ir.Buffer(data)]))
        return _Partials(reduction, array)

    def allocate(self, site: ir.Site) -> Body:
        array, data, [buffer] = self.array, Var("partials", Type.PTR), self.array.buffers
        assert isinstance(array.data, Var)
        dtype = np.dtype(f"u{array.element.bytes}")
        return ir.Allocate(None, data, buffer, dtype, array.extents, False, False, site), ir.Assign(array.data, data)


class _Splitter:
    def __init__(self, site: ir.Site, fast_math: bool, from_memory: set[Var]) -> None:
        self.count = 0
        self._site, self._fast_math, self._from_memory = site, fast_math, from_memory

    def split(self, stage: ir.Stage) -> Body:
        """A later loop may use an earlier one's result, as a variance uses a mean, so they are split in order."""
        before: Body = ()
        effects = effects_of(stage.body)
        if stage.rare or effects.allocates or effects.prints:
            return (stage,)
        for place, loop in enumerate(stage.body):
            if has_long_loop((loop,)):
                if not (split := self._split(stage, place)):
                    break
                before, self.count = (*before, *split[0]), self.count + 1
                stage = replace(stage, body=(*stage.body[:place], split[1], *stage.body[place + 1 :]))
        return *before, stage

    def _as_reduction(self, loop: Stmt) -> Staged | None:
        if not isinstance(loop, ir.For):
            return None
        nests = [each.loop for each in collapses(loop) if each.is_valid == TRUE]
        [copy] = clone((nests[0] if nests else loop,))
        assert isinstance(copy, ir.For)
        try:
            staged = as_array_stage(copy) if loop.order is ir.Order.INDEPENDENT else as_stage(copy, on_gpu=True)
        except KeepSerial:
            return None
        if effects_of(staged.stage.body).writes or (staged.regroups_product and not self._fast_math):
            return None
        return staged if staged.stage.reductions else None

    def _split(self, stage: ir.Stage, place: int) -> tuple[Body, Stmt] | None:
        """What comes before the stage, and what takes the place of its loop."""
        facts, start, loop = LoopFacts(stage.axes, stage.body), stage.body[:place], stage.body[place]
        if not (staged := self._as_reduction(loop)):
            return None
        inner, (_, *after) = staged.stage, staged.body
        limits = [facts.invariant(each) or each for each in bounds(inner.axes)]
        axes = tuple(map(ir.Axis, (axis.index for axis in inner.axes), limits[::2], limits[1::2]))
        ahead = _may_run_ahead(facts, start, inner.body)
        # The host must be able to choose without waiting for the device.
        if not all(map(facts.invariant, (*limits, staged.is_valid))) or ahead == FALSE:
            return None
        if not self._from_memory.isdisjoint(variables(*limits, *bounds(stage.axes))):
            return None

        pure = rewrite(start, lambda stmt: () if isinstance(stmt, ir.Store | ir.Update) else None)
        in_range, (*pure_start, nest) = without_usual_checks(stage.axes, (*pure, ir.For(axes, inner.body)))
        assert isinstance(nest, ir.For)
        results, is_split = Var("results", Type.I64), Var("is_split", Type.BOOL)
        choice, lanes = _lanes(results, axes, _runs_along_rows(stage.axes, nest))
        tests = [stage.independent, facts.invariant(staged.is_valid) or FALSE, ahead, in_range]
        size = Var("size", Type.I64)
        setup = (
            ir.Assign(results, total_trips(stage.axes)),
            *choice,
            ir.Assign(size, product_of(lanes, results)),
            ir.Assign(is_split, all_of([apply("gt", size, results), *tests])),
        )
        failed = ir.Reduction(Var("failed", Type.BOOL), Var("failed", Type.BOOL, mutable=True), "or", FALSE)
        may_fail = effects_of((*pure_start, nest)).may_fail
        partials = [_Partials.of(each, size) for each in (*inner.reductions, *[failed] * may_fail)]
        first = _by_lanes(stage, tuple(pure_start), nest, lanes, partials, failed.private)
        memory = (stmt for each in partials for stmt in each.allocate(self._site))
        steps = ir.If(is_split, (*memory, first, *_fold(partials, results, product_of(lanes))))

        done, number = ir.Label("done"), _number(stage.axes)
        loads = (ir.Load(each.reduction.total, each.array, (number,)) for each in partials)
        is_sound = apply("not", failed.total) if may_fail else TRUE
        taken = ir.If(is_split, (*loads, ir.If(is_sound, (*after, ir.Exit(done)))))
        assert isinstance(loop, ir.For)
        return (*setup, steps), ir.Block(done, (taken, replace(loop, rare=True)))


def _may_run_ahead(facts: LoopFacts, start: Body, body: Body) -> Expr:
    """A test that neither reads what the statements before the loop write, since the lanes run without those."""
    writes = [each for each in walk(start) if isinstance(each, ir.Store | ir.Update)]
    written = list(dict.fromkeys(each.array for each in writes))
    read = list(dict.fromkeys(each.array for each in walk((*start, *body)) if isinstance(each, ir.Load)))
    exposed = [each for each in read if any(may_overlap(each.buffers, other.buffers) for other in written)]
    if any(isinstance(each, ir.Update) and each.old for each in writes) or any(each in written for each in exposed):
        return FALSE
    if exposed and not all(dependence.is_fixed(facts, each) for each in (*written, *exposed)):
        return FALSE
    return all_of(dependence.disjoint_pairs(facts, written, exposed, functools.partial(dependence.interleave, facts)))


def _runs_along_rows(outer: tuple[ir.Axis, ...], loop: ir.For) -> bool:
    """Of the loads that differ from one result to the next, whether most are dense along the loop."""
    facts, indices, votes = LoopFacts(outer, (loop,)), {axis.index for axis in outer}, 0
    for load in walk(loop.body):
        if isinstance(load, ir.Load) and not indices.isdisjoint(moving := dependence.moving_indices(facts, load)):
            if any(axis.index in moving for axis in loop.axes):
                votes += 1 if loop.axes[-1].index in dependence.moving_indices(facts, load, densely=True) else -1
    return votes > 0


def _divided_up(dividend: Expr, divisor: Expr) -> Expr:
    return apply("quot", apply("add", dividend, apply("sub", divisor, 1)), apply("max", divisor, 1))


def _lanes(results: Expr, axes: tuple[ir.Axis, ...], along_rows: bool) -> tuple[Body, list[Var]]:
    """The statements that choose how many lanes each axis of the loop has, and the variables for those."""
    terms, wanted = Var("terms", Type.I64), Var("wanted", Type.I64)
    filling, pays = _divided_up(const(FULL_GPU), results), apply("ge", terms, _LEAST_TERMS)
    if along_rows:
        filling = apply("max", filling, select(apply("ge", terms, _WARP * _WARP), const(_WARP), const(_SECTOR_LANES)))
        pays = apply("or", pays, apply("and", apply("ge", terms, _LEAST_ROW), apply("ge", results, FULL_GPU // 8)))
    most = apply("quot", terms, _LEAST_TERMS_PER_LANE)
    body = [ir.Assign(terms, total_trips(axes)), ir.Assign(wanted, select(pays, apply("min", filling, most), ONE))]
    lanes, left = [Var("lanes", Type.I64) for _ in axes], apply("max", wanted, 1)
    for axis, count in zip(reversed(axes), reversed(lanes), strict=True):
        body.append(ir.Assign(count, apply("max", apply("min", left, trip_count(axis.begin, axis.end)), 1)))
        left = _divided_up(left, count)
    return tuple(body), lanes


def _number(axes: tuple[ir.Axis, ...]) -> Expr:
    """Of an iteration, in the order written."""
    number: Expr = ZERO
    for axis in axes:
        rows = ZERO if number == ZERO else apply("mul", number, apply("sub", axis.end, axis.begin))
        number = apply("add", rows, apply("sub", axis.index, axis.begin))
    return number


def _by_lanes(
    stage: ir.Stage, start: Body, loop: ir.For, lanes: list[Var], partials: list[_Partials], failed: Var
) -> Stmt:
    lane_axes, body, end = (
        tuple(ir.Axis(Var("lane", Type.I64), ZERO, count) for count in lanes),
        loop.body,
        ir.Label("end"),
    )
    for axis, lane in zip(reversed(loop.axes), reversed(lane_axes), strict=True):
        turns = ir.Axis(Var("turn", Type.I64), ZERO, _divided_up(trip_count(axis.begin, axis.end), lane.end))
        index = apply("add", apply("add", axis.begin, lane.index), apply("mul", turns.index, lane.end))
        body = (ir.For((turns,), (ir.Assign(axis.index, index), ir.If(apply("lt", axis.index, axis.end), body))),)

    def noting_failures(stmt: Stmt) -> Body | None:
        note = ir.Assign(failed, TRUE), ir.Exit(end)
        if isinstance(stmt, ir.Index) and stmt.site:
            return replace(stmt, site=None), ir.If(apply("not", is_below(stmt.target, stmt.extent)), note)
        return note if isinstance(stmt, ir.Fail) else None

    place = _number((*lane_axes, *stage.axes))
    whole: Body = (
        *(ir.Assign(each.reduction.private, each.reduction.identity) for each in partials),
        ir.Block(end, rewrite((*start, *body), noting_failures)),
        *(ir.Store(each.array, (place,), each.reduction.private) for each in partials),
    )
    axes = (*stage.axes, *lane_axes) if _runs_along_rows(stage.axes, loop) else (*lane_axes, *stage.axes)
    return clone((ir.Stage(axes, remove_dead_code(whole), (), TRUE, stage.location),))[0]


def _fold(partials: list[_Partials], results: Expr, lanes: Expr) -> Body:
    """Each round leaves the first `kept` partial results, into which it has folded those that follow."""
    left, kept, done = Var("left", Type.I64, mutable=True), Var("kept", Type.I64), ir.Label("folded")
    step, end, at, turn = (Var(name, Type.I64) for name in ("step", "end", "at", "turn"))
    other = apply("add", at, apply("mul", turn, step))
    first, each_turn, last = list[Stmt](), list[Stmt](), list[Stmt]()
    for each in partials:
        total, term = replace(each.reduction.private), Var("term", each.array.element)
        first.append(ir.Load(total, each.array, (at,)))
        each_turn += ir.Load(term, each.array, (other,)), ir.Assign(total, apply(each.reduction.op, total, term))
        last.append(ir.Store(each.array, (at,), total))
    turns = ir.For((ir.Axis(turn, ONE, _divided_up(left, kept)),), (ir.If(apply("lt", other, end), tuple(each_turn)),))
    one_round = (
        ir.Assign(kept, _divided_up(left, const(_FAN_IN))),
        ir.Assign(step, apply("mul", kept, results)),
        ir.Assign(end, apply("mul", left, results)),
        ir.Stage((ir.Axis(at, ZERO, step),), (*first, turns, *last), (), TRUE, rare=True),
        ir.If(apply("eq", kept, 1), (ir.Exit(done),)),
        ir.Assign(left, kept),
    )
    return ir.Assign(left, lanes), ir.Block(done, (ir.Loop(one_round),))
