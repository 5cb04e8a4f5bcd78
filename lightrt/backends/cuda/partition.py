"""Splits a program into host code, which the CPU back end compiles, and the stages that it issues to a GPU.

The host computes what it can from the arguments alone. Each parallel loop is a stage. Whatever else touches memory,
or depends on a value that came from it, is deferred: it joins a stage that runs on one thread. The host does not wait
to learn which way the device has branched. It issues the stages of both ways, each under a guard.

Some things only the host can do, and it cannot do them both ways: return, allocate, assign to an object, make a
library call or a launch, and run a loop that holds a stage, issuing that at each turn. It waits where the device
decides whether or how they are done.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from lightrt.backends.cpu.schedule import FUEL
from lightrt.backends.cuda import normalize, runtime_calls
from lightrt.backends.cuda.grid import fast_version, lay_out, lengths_of
from lightrt.backends.cuda.idleness import Warner
from lightrt.backends.cuda.issuing import DeviceStage, Issuer, Version
from lightrt.backends.cuda.memory import Plan, plan_memory
from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import Live, live_at_starts
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import TRUE, all_of, apply, const, select
from lightrt.compiler.ir.traversal import (
    assigned,
    leaves_early,
    operands,
    reads,
    rewrite,
    targets,
    variables,
    walk,
)
from lightrt.compiler.passes.arraycode.flattening import flatten

#: A failure on the device must end a loop that would go on for long, or for ever. So the host looks for one after this
#: many turns, by when the driver's queue has made it wait anyway. It is a power of two.
_TURNS_BETWEEN_WAITS = 4096

_HOST_ONLY = (ir.Allocate, ir.Collect, ir.CallPython, ir.SetState, ir.Launch, ir.Call)


class Footprint(NamedTuple):
    """How much of the workspace a program uses, with those that it launches."""

    shared_slots: int = 0
    scratch_bytes: int = 0


_NOTHING = Footprint()


@dataclass(frozen=True)
class Partition:
    host: ir.Program
    stages: tuple[DeviceStage, ...]
    used: Footprint


def partition(program: ir.Program, reserved: Footprint = _NOTHING) -> Partition:
    """A batch must keep clear of what is `reserved` for the programs that it launches."""
    results = (*program.results, normalize.NO_RESULT)
    plan = plan_memory(normalize.with_explicit_failures(program.body), reserved.scratch_bytes)
    body, which, returns = normalize.with_returns_last(plan.body, results)
    out = Issuer(reserved.shared_slots)
    splitter = _Splitter(program, out, plan, live_at_starts(body, {which, *reads(returns)}))
    splitter.block(body)
    splitter.finish(which, returns, raises_first=not program.options.returns_to_batch)
    stages = tuple(replace(stage, after=out.sharing.store(written)) for stage, written in out.stages)
    host_body = normalize.with_mutable_locals(tuple(out.host))
    host = replace(program, body=host_body, results=results, sites=tuple(splitter.sites))
    return Partition(host, stages, Footprint(reserved.shared_slots + len(out.sharing.slots), plan.scratch_bytes))


class _Splitter:
    def __init__(self, program: ir.Program, out: Issuer, plan: Plan, live_at_start: dict[int, Live]) -> None:
        self.sites = list(program.sites)  # those of the warnings are added
        self._warner = Warner(program, self.sites, self._host_knows)
        self._out = out
        self._plan = plan
        self._live_at_start = live_at_start
        self._flags: dict[ir.Label, Var] = {}  # for each block, whether the device has left it
        self._left: dict[ir.Label, Var] = {}  # those of the open blocks that it may have left, unknown to the host
        self._host_exits: set[ir.Label] = set()
        self._around_launches: set[ir.Label] = set()
        self._is_ahead = False  # the host may be past a check that fails, or an exit that is taken, on the device
        self._stage_may_fail = False  # a parallel one
        self._in_loop: set[ir.Label] | None = None  # the blocks inside the innermost of the host's loops, if any
        self._carried: dict[int, list[Var]] = {}  # for each loop, what a stage leaves on the device for the next turn
        self._turns = Var("turns", Type.I64, mutable=True)

    def _statement(self, stmt: Stmt) -> None:
        out = self._out
        if isinstance(stmt, ir.Stage):
            self._parallel(stmt)
        elif isinstance(stmt, _HOST_ONLY) or self._changes_a_cell(stmt):
            self._on_host(stmt)
        elif isinstance(stmt, ir.Load | ir.Assign) and out.is_formula(stmt):
            out.sharing.formulas[stmt.target] = stmt
        elif isinstance(stmt, ir.Exit) and not self._left:
            out.flush()
            out.host.append(stmt)
            self._host_exits.add(stmt.label)
        elif self._suits_host(stmt):
            if out.is_awaited(assigned((stmt,))):
                out.flush()
            out.host += rewrite((stmt,), self._failing_in_order)
        elif isinstance(stmt, ir.For | ir.Loop) and _needs_host(stmt):
            self._loop(stmt)
        elif isinstance(stmt, ir.Block) and (_needs_host(stmt) or leaves_early((stmt,))):
            self.block(stmt)
        elif isinstance(stmt, ir.If) and self._host_knows(stmt.condition) and self._is_host_branch(stmt):
            out.flush()
            arms = self._nested(stmt.then), self._nested(stmt.otherwise)
            out.host.append(ir.If(stmt.condition, *arms))
        elif isinstance(stmt, ir.If) and _needs_host(stmt):
            self.block(_as_blocks(stmt))
        else:
            self._defer(stmt)

    # What the host may do

    def _host_knows(self, *exprs: Expr) -> bool:
        is_stale = any(map(self._out.is_stale, variables(*exprs)))
        return not is_stale and not (self._is_ahead and any(map(_traps, exprs)))

    def _is_host_branch(self, branch: ir.If) -> bool:
        return _needs_host(branch) or (leaves_early((branch,)) and not self._left)

    def _suits_host(self, stmt: Stmt) -> bool:
        """Whether the host can run all of it now, ahead of what is deferred."""
        written = assigned((stmt,))
        if _holds(stmt, ir.Load, ir.Store, ir.Update, ir.Print) or _needs_host(stmt) or leaves_early((stmt,)):
            return False
        if any(map(self._out.is_shared, written)):
            return False
        # In a loop it is worth issuing what is deferred, to keep a counter or a swapped array on the host.
        if self._in_loop is None and self._out.is_awaited(written, by_one_thread=True):
            return False
        if self._left and any(var.mutable for var in written):
            return False
        if (self._left or self._out.deferred) and _holds(stmt, ir.Fail):
            return False
        if self._is_ahead and _holds(stmt, ir.For, ir.Loop):
            return False
        return all(self._host_knows(*operands(each)) for each in walk((stmt,)))

    def _failing_in_order(self, stmt: Stmt) -> Body | None:
        """A stage that has been issued may fail first."""
        may_follow_stage = self._out.stages or self._in_loop is not None
        return (runtime_calls.fetch(), stmt) if isinstance(stmt, ir.Fail) and may_follow_stage else None

    # What only the host can do

    def _changes_a_cell(self, stmt: Stmt) -> bool:
        """Whether it is one of the branches with which a cell is chosen, or made to grow."""
        return isinstance(stmt, ir.If) and any(var in self._plan.cells for each in stmt.then for var in targets(each))

    def _on_host(self, stmt: Stmt) -> None:
        out, is_call = self._out, isinstance(stmt, ir.CallPython)
        # cupy knows nothing of a failure that should stop the launch, or that has left its shapes unchecked.
        self._catch_up(reads((stmt,)), must_wait=is_call and (self._is_ahead or self._stage_may_fail))
        pending = [var for var in out.deferred_reads if var.type is Type.PTR]
        # An allocation may fail, and then a deferred check must have had its chance to fail first.
        may_overtake = isinstance(stmt, ir.Allocate) and any(map(_may_fail, out.deferred))
        is_launch = isinstance(stmt, ir.Launch)
        self._stage_may_fail |= is_launch
        if is_call or is_launch or may_overtake or out.is_awaited(assigned((stmt,))) or any(map(out.is_stale, pending)):
            out.flush()
            pending = []

        def lower(each: Stmt) -> Body | None:
            if isinstance(each, ir.Collect):  # memory must outlive the issue of the statements that use it
                return (replace(each, roots=tuple(dict.fromkeys((*each.roots, *pending)))),)
            if isinstance(each, ir.CallPython):
                return runtime_calls.yield_stream(), each
            return (runtime_calls.allocate(each),) if isinstance(each, ir.Allocate) else None

        out.host += rewrite((stmt,), lower)

    def _catch_up(self, wanted: Iterable[Expr], must_wait: bool = False) -> None:
        """Afterwards the host has these values, and has taken any exit that the device has."""
        wanted = list(wanted)
        if must_wait or self._left or not self._host_knows(*wanted):
            self._out.fetch(variables(*self._left.values(), *wanted))
            self._follow_exits(list(self._left))

    def _follow_exits(self, labels: list[ir.Label]) -> None:
        self._out.host += (ir.If(self._left.pop(label), (ir.Exit(label),)) for label in labels)
        self._host_exits.update(labels)

    def finish(self, which: Var, returns: list[ir.Return], raises_first: bool) -> None:
        """Returns the result that `which` names. With `raises_first`, a number waits for any error."""
        out = self._out
        out.flush()
        device_chooses = which in out.sharing
        if device_chooses:
            out.fetch(variables(which, *(slot for each in returns for slot in each.output.slots)))
        for position, leave in enumerate(returns[1:], 1):
            result = leave.output
            waits = not device_chooses and (
                (raises_first and _has_scalar(result)) or not self._host_knows(*result.slots)
            )
            wait = out.sharing.fetch(variables(*result.slots)) if waits else []
            out.host.append(ir.If(apply("eq", which, position), (*wait, leave)))
        out.host.append(returns[0])

    # Control

    def _nested(self, body: Body, label: ir.Label | None = None) -> Body:
        """Host code for an arm, a turn or a block. If the host can skip it, what it defers is issued within it, and
        what it learns by waiting is forgotten after it."""
        out, left = self._out, dict(self._left)
        outer, out.host, fetched = out.host, [], set(out.fetched)
        for stmt in body:
            self._statement(stmt)
        if label is None or label in self._host_exits:
            out.flush()
            out.fetched = {var for var in fetched if not var.mutable}
            self._left = left | self._left
        inner, out.host = out.host, outer
        return tuple(inner)

    def block(self, block: ir.Block) -> None:
        if self._in_loop is not None:
            self._in_loop.add(block.label)
        if _holds(block, ir.Launch):
            self._around_launches.add(block.label)
        body = self._nested(block.body, block.label)
        self._out.host.append(ir.Block(block.label, body))
        self._left.pop(block.label, None)

    def _guard(self) -> Expr:
        return all_of(apply("not", flag) for flag in self._left.values())

    def _loop(self, loop: ir.For | ir.Loop) -> None:
        out = self._out
        out.flush()
        self._catch_up(operands(loop))
        out.fetched = {var for var in out.fetched if not var.mutable}
        self._stage_may_fail |= any(isinstance(each, ir.Stage) and _may_fail(each) for each in walk(loop.body))
        outer, self._in_loop = self._in_loop, set()
        turn = self._turn(loop.body)
        out.host.append(replace(loop, body=(*self._safepoint(), *turn)))
        self._in_loop = outer

    def _turn(self, body: Body) -> Body:
        """What one turn moves to the device is already there for the next. So the body is split again, knowing that,
        until it moves nothing more that the next turn reads."""
        out, live, carried = self._out, self._live_at_start[id(body)], self._carried.setdefault(id(body), [])
        while True:
            out.sharing.expect(carried)
            before, issued, was_ahead = out.sharing.copy(), len(out.stages), self._is_ahead
            turn = self._nested(body)
            moved = out.sharing.moved_since(before)
            if live.isdisjoint(moved) and self._is_ahead == was_ahead:
                return (*out.sharing.take_back(moved), *turn)
            carried += (var for var in moved if var in live)
            out.sharing = before
            del out.stages[issued:]

    def _safepoint(self) -> Body:
        """The host cannot tell how long a turn keeps it waiting, so it polls at every one."""
        is_due = apply("eq", apply("and", self._turns, _TURNS_BETWEEN_WAITS - 1), 0)
        count = ir.Assign(self._turns, apply("add", self._turns, 1))
        return ir.Safepoint(const(FUEL + 1)), count, ir.If(is_due, (runtime_calls.fetch(),))

    # Stages

    def _defer(self, stmt: Stmt) -> None:
        self._out.host += self._warner.before(stmt)
        guard, body = self._guard(), self._with_exits_noted(stmt)
        self._out.defer(body if guard == TRUE else (ir.If(guard, body),))
        # An exit from the host's loop is followed at once, so that the rest of the turn needs no guard. So is one past
        # a launch, for which the host would have to wait anyway.
        from_loop = [label for label in self._left if self._in_loop is not None and label not in self._in_loop]
        if leaving := [label for label in self._left if label in from_loop or label in self._around_launches]:
            self._out.fetch(self._left[label] for label in leaving)
            self._follow_exits(leaving)
            self._is_ahead |= bool(self._left)
        else:
            self._is_ahead |= bool(self._left) or _may_fail(stmt)

    def _with_exits_noted(self, stmt: Stmt) -> Body:
        """An exit from one of the host's blocks sets a flag, which guards all that follows in that block."""
        if not leaves_early((stmt,)):
            return (stmt,)
        inner, rest = {each.label for each in walk((stmt,)) if isinstance(each, ir.Block)}, ir.Label("rest")

        def visit(each: Stmt) -> Body | None:
            if not isinstance(each, ir.Exit) or each.label in inner:
                return None
            flag = self._left[each.label] = self._flags.setdefault(each.label, Var("left", Type.BOOL, mutable=True))
            return ir.Assign(flag, TRUE), ir.Exit(rest)

        return (ir.Block(rest, rewrite((stmt,), visit)),)

    def _parallel(self, stage: ir.Stage) -> None:
        out = self._out
        out.flush()
        if threads := self._plan.threads.get(stage.axes[0].index):
            self._catch_up([threads])
        if self._host_knows(stage.independent) and not isinstance(stage.independent, ir.Const):
            out.host.append(ir.Assign(independent := Var("independent", Type.BOOL), stage.independent))
            stage = replace(stage, independent=independent)
        out.host += self._warner.before(stage)
        decision, flat = flatten(stage, longest_row=Type.I64.most)
        if may_be_flat := bool(decision) and self._host_knows(*reads(decision)) and not threads:
            out.host += decision
            stage = flat
        out.parallel(stage, self._guard(), self._versions(stage, threads, may_be_flat))
        self._stage_may_fail |= _may_fail(stage)

    def _versions(self, stage: ir.Stage, threads: Var | None, may_be_flat: bool) -> list[Version]:
        """A stage whose threads have cells is given how many of them there may be."""
        general = lay_out(stage, dimensions=1) if threads else lay_out(stage)
        lengths = [threads] if threads else lengths_of(general, self._host_knows)
        if self._host_knows(stage.independent):
            lengths = [select(stage.independent, each, apply("min", each, 1)) for each in lengths]
        versions = [Version(TRUE, general, lengths)]
        if not (threads or stage.rare):
            is_usual, fast = fast_version(stage, may_be_flat)
            if self._host_knows(is_usual):
                versions.insert(0, Version(is_usual, fast, lengths_of(fast, self._host_knows)))
        return versions


def _holds(stmt: Stmt, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in walk((stmt,)))


def _needs_host(stmt: Stmt) -> bool:
    return _holds(stmt, ir.Stage, *_HOST_ONLY)


def _may_fail(stmt: Stmt) -> bool:
    return any(isinstance(each, ir.Fail | ir.Reserve | ir.Index) and each.site for each in walk((stmt,)))


def _traps(expr: Expr) -> bool:
    """Whether it divides by what may be zero, which is safe only behind its check."""
    if not isinstance(expr, ir.Apply):
        return False
    match expr:
        case ir.Apply("quot" | "rem", (_, ir.Const() | ir.Apply("max", (_, ir.Const(1))))):
            pass
        case ir.Apply("quot" | "rem"):
            return True
    return any(map(_traps, expr.args))


def _has_scalar(output: ir.Output) -> bool:
    if output.kind in ("tuple", "dict", "state"):
        items = output.items
        return any(map(_has_scalar, {"tuple": items, "dict": items[1::2], "state": items[:1]}[output.kind]))
    return output.kind != "array" and not normalize.is_none(replace(output, slots=()))


def _as_blocks(branch: ir.If) -> ir.Block:
    then, whole = ir.Label("then"), ir.Label("branch")
    skip = ir.If(apply("not", branch.condition), (ir.Exit(then),))
    if not branch.otherwise:
        return ir.Block(then, (skip, *branch.then))
    return ir.Block(whole, (ir.Block(then, (skip, *branch.then, ir.Exit(whole))), *branch.otherwise))
