"""Splits a program into host code, which the CPU back end compiles, and the stages that it issues to a GPU.

The host computes what it can from the arguments alone. Each parallel loop is a stage. Whatever else touches memory,
or depends on a value that came from it, is deferred: it joins a stage that runs on one thread. The host never waits
to learn which way the device has branched. It issues the stages of both ways, each under a guard, and waits only
to return a number or to allocate an array whose size the device decides.

A loop that holds a stage runs on the host, which issues its stages at each turn. It cannot issue both ways of a loop,
so it does wait where the device decides whether such a loop starts, or when it ends.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lightrt.backends.cpu.schedule import FUEL
from lightrt.backends.cuda import normalize, runtime_calls
from lightrt.backends.cuda.sharing import Sharing
from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import Live, live_at_starts
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, all_of, apply, const, product_of, select, trip_count
from lightrt.compiler.ir.traversal import (
    assigned,
    bounds,
    leaves_early,
    operands,
    reads,
    rewrite,
    targets,
    variables,
    walk,
)


@dataclass(frozen=True)
class DeviceStage:
    parameters: tuple[Var, ...]  # the host's, passed by value
    before: Body  # reads the shared variables; runs on every thread
    work: Body | ir.Stage  # for one thread, or for all
    guard: Expr  # if false, there is no work
    after: Body  # writes the shared variables; runs on one thread


@dataclass(frozen=True)
class Partition:
    host: ir.Program
    stages: tuple[DeviceStage, ...]
    shared_slots: int


def partition(program: ir.Program, on_overlap: Callable[[object], None]) -> Partition:
    """The host calls `on_overlap` when a long parallel loop must run on one thread after all."""
    overlap = ir.Site(len(program.sites), "overlap", normalize.NO_RESULT, on_overlap)
    results = (*program.results, normalize.NO_RESULT)
    body, which, returns = normalize.with_returns_last(normalize.with_explicit_effects(program.body), results)
    splitter = _Splitter(overlap, live_at_starts(body, {which, *reads(returns)}))
    splitter.block(body)
    splitter.finish(which, returns)
    sharing = splitter.sharing
    stages = tuple(replace(stage, after=sharing.store(written)) for stage, written in splitter.stages)
    host_body = normalize.with_mutable_locals(tuple(splitter.host))
    host = replace(program, body=host_body, results=results, sites=(*program.sites, overlap))
    return Partition(host, stages, len(sharing.slots))


#: One thread is through this many iterations before anyone could mind.
_FEW_TRIPS = 1024

#: A failure on the device must end a loop that would go on for long, or for ever. So the host looks for one after this
#: many turns, by when the driver's queue has made it wait anyway. It is a power of two.
_TURNS_BETWEEN_WAITS = 4096


class _Splitter:
    def __init__(self, overlap: ir.Site, live_at_start: dict[int, Live]) -> None:
        self.host: list[Stmt] = []
        self.stages: list[tuple[DeviceStage, list[Var]]] = []  # each with the variables that it assigns
        self.sharing = Sharing()
        self._overlap = overlap
        self._deferred: list[Stmt] = []
        self._deferred_reads: set[Var] = set()
        self._deferred_writes: set[Var] = set()
        self._left: dict[ir.Label, Var] = {}  # for each open block that the device may have left: whether it has
        self._host_exits: set[ir.Label] = set()
        self._is_ahead = False  # the host may be past a check that fails, or an exit that is taken, on the device
        self._live_at_start = live_at_start
        self._in_loop: set[ir.Label] | None = None  # the blocks inside the innermost of the host's loops, if any
        self._carried: dict[int, list[Var]] = {}  # for each loop, what a stage leaves on the device for the next turn
        self._turns = Var("turns", Type.I64, mutable=True)

    def _statement(self, stmt: Stmt) -> None:
        if isinstance(stmt, ir.Stage):
            self._parallel(stmt)
        elif isinstance(stmt, ir.Allocate):
            self._allocate(stmt)
        elif isinstance(stmt, ir.Exit) and not self._left:
            self._flush()
            self.host.append(stmt)
            self._host_exits.add(stmt.label)
        elif self._suits_host(stmt):
            if not self._deferred_reads.isdisjoint(assigned((stmt,))):
                self._flush()
            self.host += rewrite((stmt,), self._failing_in_order)
        elif isinstance(stmt, ir.For | ir.Loop) and _needs_host(stmt):
            self._loop(stmt)
        elif isinstance(stmt, ir.Block) and (_needs_host(stmt) or leaves_early((stmt,))):
            self.block(stmt)
        elif isinstance(stmt, ir.If) and self._host_knows(stmt.condition) and self._is_host_branch(stmt):
            self._flush()
            arms = self._nested(stmt.then), self._nested(stmt.otherwise)
            self.host.append(ir.If(stmt.condition, *arms))
        elif isinstance(stmt, ir.If) and _needs_host(stmt):
            self.block(_as_blocks(stmt))
        else:
            self._defer(stmt)

    # What the host may do

    def _is_on_device(self, var: Var) -> bool:
        return var in self.sharing or var in self._deferred_writes

    def _host_knows(self, *exprs: Expr) -> bool:
        return not any(map(self._is_on_device, variables(*exprs))) and not (self._is_ahead and any(map(_traps, exprs)))

    def _is_host_branch(self, branch: ir.If) -> bool:
        return _needs_host(branch) or (leaves_early((branch,)) and not self._left)

    def _suits_host(self, stmt: Stmt) -> bool:
        """Whether the host can run all of it now, ahead of what is deferred."""
        written = assigned((stmt,))
        if _holds(stmt, ir.Load, ir.Store, ir.Update, ir.Print) or _needs_host(stmt) or leaves_early((stmt,)):
            return False
        if any(map(self._is_on_device, written)):
            return False
        # In a loop it is worth issuing what is deferred, to keep a counter or a swapped array on the host.
        if self._in_loop is None and not self._deferred_reads.isdisjoint(written):
            return False
        if self._left and any(var.mutable for var in written):
            return False
        if (self._left or self._deferred) and _holds(stmt, ir.Fail):
            return False
        if self._is_ahead and _holds(stmt, ir.For, ir.Loop):
            return False
        return all(self._host_knows(*operands(each)) for each in walk((stmt,)))

    def _failing_in_order(self, stmt: Stmt) -> Body | None:
        """A stage that has been issued may fail first."""
        may_follow_stage = self.stages or self._in_loop is not None
        return (runtime_calls.fetch(), stmt) if isinstance(stmt, ir.Fail) and may_follow_stage else None

    # Control

    def _nested(self, body: Body, label: ir.Label | None = None) -> Body:
        """Host code for an arm or a block. What it defers is issued within it, if the host can skip it."""
        outer, self.host = self.host, []
        for stmt in body:
            self._statement(stmt)
        if label is None or label in self._host_exits:
            self._flush()
        inner, self.host = self.host, outer
        return tuple(inner)

    def block(self, block: ir.Block) -> None:
        if self._in_loop is not None:
            self._in_loop.add(block.label)
        body = self._nested(block.body, block.label)
        self.host.append(ir.Block(block.label, body))
        self._left.pop(block.label, None)

    def _guard(self) -> Expr:
        return all_of(apply("not", flag) for flag in self._left.values())

    def _follow_exits(self, flags: dict[ir.Label, Var], *wanted: Expr) -> None:
        """Waits for the device, and takes whichever of these exits it has taken."""
        self._flush()
        self.host += self.sharing.fetch(variables(*flags.values(), *wanted))
        self.host += (ir.If(flag, (ir.Exit(label),)) for label, flag in flags.items())
        self._host_exits.update(flags)

    def _loop(self, loop: ir.For | ir.Loop) -> None:
        self._flush()
        if self._left or not self._host_knows(*operands(loop)):
            self._follow_exits(self._left, *operands(loop))
        outer = self._left, self._in_loop
        self._left, self._in_loop = {}, set()
        self.host.append(replace(loop, body=(*self._safepoint(), *self._turn(loop.body))))
        self._left, self._in_loop = outer

    def _turn(self, body: Body) -> Body:
        """What one turn moves to the device is already there for the next. So the body is split again, knowing that,
        until it moves nothing more that the next turn reads."""
        live, carried = self._live_at_start[id(body)], self._carried.setdefault(id(body), [])
        while True:
            self.sharing.expect(carried)
            before, issued, was_ahead = self.sharing.copy(), len(self.stages), self._is_ahead
            turn = self._nested(body)
            moved = self.sharing.moved_since(before)
            if live.isdisjoint(moved) and self._is_ahead == was_ahead:
                return (*self.sharing.take_back(moved), *turn)
            carried += (var for var in moved if var in live)
            self.sharing = before
            del self.stages[issued:]

    def _safepoint(self) -> Body:
        """The host cannot tell how long a turn keeps it waiting, so it polls at every one."""
        is_due = apply("eq", apply("and", self._turns, _TURNS_BETWEEN_WAITS - 1), 0)
        count = ir.Assign(self._turns, apply("add", self._turns, 1))
        return ir.Safepoint(const(FUEL + 1)), count, ir.If(is_due, (runtime_calls.fetch(),))

    def _allocate(self, stmt: ir.Allocate) -> None:
        guard = self._guard()
        if not self._host_knows(guard, *stmt.extents):
            self._flush()
            self.host += self.sharing.fetch(variables(guard, *stmt.extents))
        self.host.append(runtime_calls.allocate(stmt, [select(guard, extent, ZERO) for extent in stmt.extents]))

    def finish(self, which: Var, returns: list[ir.Return]) -> None:
        """Returns the result that `which` names."""
        self._flush()
        device_chooses = which in self.sharing
        if device_chooses:
            self.host += self.sharing.fetch(variables(which, *(slot for each in returns for slot in each.output.slots)))
        for position, leave in enumerate(returns[1:], 1):
            result = leave.output
            waits = not device_chooses and (_has_scalar(result) or not self._host_knows(*result.slots))
            wait = self.sharing.fetch(variables(*result.slots)) if waits else []
            self.host.append(ir.If(apply("eq", which, position), (*wait, leave)))
        self.host.append(returns[0])

    # Stages

    def _defer(self, stmt: Stmt) -> None:
        guard, body = self._guard(), self._with_exits_noted(stmt)
        guarded = body if guard == TRUE else (ir.If(guard, body),)
        self._deferred += guarded
        self._deferred_reads.update(reads(guarded))
        self._deferred_writes |= assigned(guarded)
        if self._in_loop is not None and (leaving := [label for label in self._left if label not in self._in_loop]):
            self._follow_exits({label: self._left.pop(label) for label in leaving})
            self._is_ahead |= bool(self._left)
        else:
            self._is_ahead |= bool(self._left) or _holds(stmt, ir.Fail)

    def _with_exits_noted(self, stmt: Stmt) -> Body:
        """An exit from one of the host's blocks sets a flag, which guards all that follows in that block."""
        if not leaves_early((stmt,)):
            return (stmt,)
        inner, rest = {each.label for each in walk((stmt,)) if isinstance(each, ir.Block)}, ir.Label("rest")

        def visit(each: Stmt) -> Body | None:
            if not isinstance(each, ir.Exit) or each.label in inner:
                return None
            flag = self._left.setdefault(each.label, Var("left", Type.BOOL, mutable=True))
            return ir.Assign(flag, TRUE), ir.Exit(rest)

        return (ir.Block(rest, rewrite((stmt,), visit)),)

    def _flush(self) -> None:
        if not self._deferred:
            return
        body = tuple(self._deferred)
        self._deferred, self._deferred_reads, self._deferred_writes = [], set(), set()
        written = dict.fromkeys(var for stmt in walk(body) for var in targets(stmt))
        # A mutable variable keeps its earlier value wherever the stage does not reach the assignment.
        needed = (var for var in (*reads(body), *written) if var.mutable or var not in written)
        self._issue(body, TRUE, ONE, needed, list(written))

    def _parallel(self, stage: ir.Stage) -> None:
        self._flush()
        trips: Expr = runtime_calls.UNKNOWN_TRIPS
        if self._host_knows(*bounds(stage.axes)):
            trips = product_of(trip_count(axis.begin, axis.end) for axis in stage.axes)
        if not isinstance(stage.independent, ir.Const) and self._host_knows(stage.independent):
            self.host.append(ir.Assign(independent := Var("independent", Type.BOOL), stage.independent))
            is_slow = apply("and", apply("not", independent), apply("gt", trips, _FEW_TRIPS))
            self.host.append(ir.If(is_slow, (ir.Print(self._overlap),)))
            stage, trips = replace(stage, independent=independent), select(independent, trips, ONE)
        guard, private = self._guard(), assigned((stage,))
        needed = (var for var in (*variables(guard), *reads((stage,))) if var not in private)
        # The bounds are read before any iteration, so they may name a variable that the iterations assign.
        needed_all = (*variables(*operands(stage)), *needed)
        self._issue(stage, guard, trips, needed_all, [each.total for each in stage.reductions])

    def _issue(
        self, work: Body | ir.Stage, guard: Expr, trips: Expr, needed: Iterable[Var], written: list[Var]
    ) -> None:
        parameters, before = self.sharing.load(dict.fromkeys(needed))
        self.host += runtime_calls.issue(len(self.stages), trips, parameters), *self.sharing.move(written)
        self.stages.append((DeviceStage(tuple(parameters), tuple(before), work, guard, ()), written))


def _holds(stmt: Stmt, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in walk((stmt,)))


def _needs_host(stmt: Stmt) -> bool:
    return _holds(stmt, ir.Stage, ir.Allocate)


def _traps(expr: Expr) -> bool:
    """Whether it divides by a variable, which is safe only behind its check."""
    if not isinstance(expr, ir.Apply):
        return False
    return (expr.op in ("quot", "rem") and not isinstance(expr.args[1], ir.Const)) or any(map(_traps, expr.args))


def _has_scalar(output: ir.Output) -> bool:
    if output.kind == "tuple":
        return any(map(_has_scalar, output.items))
    return output.kind != "array" and not normalize.is_none(output)


def _as_blocks(branch: ir.If) -> ir.Block:
    then, whole = ir.Label("then"), ir.Label("branch")
    skip = ir.If(apply("not", branch.condition), (ir.Exit(then),))
    if not branch.otherwise:
        return ir.Block(then, (skip, *branch.then))
    return ir.Block(whole, (ir.Block(then, (skip, *branch.then, ir.Exit(whole))), *branch.otherwise))
