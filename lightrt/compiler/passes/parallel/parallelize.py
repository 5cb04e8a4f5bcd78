"""Chooses the loops that become stages, and says why the others do not. staging.py makes each stage.

An outermost loop becomes a stage if it can. If it stays serial, as a time loop does, the loops inside it are tried,
to any depth. A loop that does become a stage takes the loops inside it along, if collapsing.py can join them to it.

Starting a stage has a price that such a loop pays at every turn, so a serial copy is kept for when the
work turns out to be small. On the CPU that is a copy of the inner loop, chosen at each turn. On a GPU even a serial
inner loop would cost a launch, so it is a copy of the whole outer loop, chosen before that starts. Array
code has too many loops to be compiled twice, so it has no such copies.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeGuard

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.analysis.dependence import picks_elements
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.analysis.workload import NestedWork, has_work
from lightrt.compiler.errors import CompileError, Location
from lightrt.compiler.ir import Body, Expr, Stmt
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import FALSE, TRUE, all_of, fold
from lightrt.compiler.ir.traversal import rewrite, walk, with_bodies
from lightrt.compiler.limits import MOST_NESTED_STAGES
from lightrt.compiler.passes.parallel.collapsing import collapses
from lightrt.compiler.passes.parallel.staging import (
    VOUCHED_FOR,
    Dependent,
    KeepSerial,
    MayDepend,
    Staged,
    as_array_stage,
    as_stage,
)

#: A microsecond or more on a processor. That hides the tests that start a stage, and threads would not pay for less.
_LEAST_CPU_WORK = 16384

#: About what one thread of a GPU does in the time that a launch takes.
_LEAST_GPU_WORK = 256

_REDUCES_INTO_OPERAND = "the element that it reduces into may be among those that it uses. Reduce into a local"

_TINY_INSIDE = (
    "it must run in order, as the overhead report explains, and the loops inside it are too short to be worth "
    "launching. If its iterations are independent, declare it parallel with lr.loop_config(parallel=True) before it; "
    "if one thread is what you want, say so with parallel=False"
)


@dataclass(frozen=True)
class SerialLoop:
    location: Location
    reason: str
    was_asked_for: bool
    is_declared_wrongly: bool = False  # the user said that its iterations are independent, and they may not be


def parallelize(body: Body, options: ir.BuildOptions, on_gpu: bool, report: Callable[[SerialLoop], None]) -> Body:
    """`body` must have been through remove_dead_code, which finds what each loop carries."""
    parallelizer = _Parallelizer(options, on_gpu)
    body = rewrite(body, parallelizer.outermost)
    for each in parallelizer.serial_loops:
        report(each)
    return body


class _Parallelizer:
    def __init__(self, options: ir.BuildOptions, on_gpu: bool) -> None:
        self.serial_loops: list[SerialLoop] = []
        self._options = options
        self._on_gpu = on_gpu
        self._nested: list[tuple[ir.Stage, ir.Order]] = []  # the stages so far, but for outermost `for` loops

    def outermost(self, stmt: Stmt) -> Body | None:
        if not _is_users(stmt):
            return self._other(stmt)
        assert stmt.location
        try:
            return _or_serial(self._as_stage(stmt), stmt)
        except KeepSerial as reason:
            if isinstance(reason, Dependent) and stmt.order in (ir.Order.DECLARED, ir.Order.CONFIGURED):
                advice = "Loop over range(...) to run it in order"
                problem = f"this loop declares its iterations independent, but {reason}. {advice}"
                raise CompileError(problem, stmt.location) from None
            return self._serial(stmt, str(reason), isinstance(reason, MayDepend))

    def _other(self, stmt: Stmt) -> Body | None:
        """Anything but a `for` that the user wrote. On the CPU a rare loop is not worth the code of a stage."""
        if not isinstance(stmt, ir.For | ir.Loop):
            return None
        if isinstance(stmt, ir.For) and stmt.rare and not self._on_gpu:
            return (stmt,)
        if isinstance(stmt, ir.Loop) or stmt.order is not ir.Order.INDEPENDENT:
            return self._serial(stmt)
        if not self._options.parallel or not has_long_loop((stmt,)):
            return (stmt,)
        staged = as_array_stage(stmt)
        if self._regroups_product(staged):
            return (stmt,)
        self._nested.append((staged.stage, stmt.order))
        return staged.body

    def _as_stage(self, loop: ir.For, is_nested: bool = False) -> Staged:
        if not self._options.parallel:
            raise KeepSerial("the kernel has parallel=False")
        staged = as_stage(loop, self._on_gpu, is_nested)
        if self._regroups_product(staged):
            raise KeepSerial("regrouping its float product could overflow or underflow; fast_math=True allows that")
        # Atomic updates would make a stage of `for t in range(n): for i in a: a[i] += x`, but of the wrong loop.
        if _count_atomics(staged) and loop.order is ir.Order.PYTHON and has_long_loop(loop.body):
            if not picks_elements(loop, loop.body):
                raise KeepSerial("every iteration updates the same elements")
        return self._collapsed(loop, staged, is_nested) or staged

    def _collapsed(self, loop: ir.For, plain: Staged, is_nested: bool) -> Staged | None:
        """With the loops inside it shared out too. A processor has few threads, so there only an outer loop that is
        likely to be short is worth it: a known few iterations, or the first axis of three."""
        for nest in collapses(loop):
            if not (self._on_gpu or is_short(loop) or len(nest.loop.axes) > len(loop.axes) + 1):
                continue
            [copy] = clone((nest.loop,))
            assert isinstance(copy, ir.For)
            try:
                staged = as_stage(copy, self._on_gpu, is_nested)
            except KeepSerial:
                continue
            if self._regroups_product(staged) or _count_atomics(staged) > _count_atomics(plain):
                continue
            if nest.is_valid == TRUE and not nest.repeats_loads and loop.order is copy.order:
                return staged
            if self._on_gpu:  # The outer loop alone may still be parallel where the nest is not.
                holds = all_of([nest.is_valid, staged.is_valid, staged.stage.independent])
                stage = replace(staged.stage, independent=TRUE)
                body = tuple(stage if each is staged.stage else each for each in staged.body)
                return Staged(stage, body if holds == TRUE else (ir.If(holds, body, plain.body),), plain.is_valid)
        return None

    def _regroups_product(self, staged: Staged) -> bool:
        return staged.regroups_product and not self._options.fast_math

    def _inner(self, stmt: Stmt) -> Body | None:
        if not _is_users(stmt):
            return self._other(stmt)
        if stmt.as_outermost:
            body = self.outermost(stmt) or (stmt,)
            self._nested += ((each, ir.Order.INDEPENDENT) for each in walk(body) if isinstance(each, ir.Stage))
            return body
        if is_short(stmt):
            return self._serial(stmt)
        try:
            staged = self._nested_stage(stmt)
        except KeepSerial as reason:
            # Most inner loops are meant to be serial. On a GPU the reason is needed for the warning.
            return self._serial(stmt, str(reason) if self._on_gpu or stmt.order in VOUCHED_FOR else "")
        pays = TRUE if self._on_gpu else has_work(staged.stage, _LEAST_CPU_WORK)
        if pays == FALSE:
            return (stmt,)
        self._nested.append((staged.stage, stmt.order))
        if pays == TRUE:
            return _or_serial(staged, stmt)
        done = ir.Label("done")
        parallel: Body = (*staged.body, ir.Exit(done))
        if staged.is_valid != TRUE:
            parallel = (ir.If(staged.is_valid, parallel),)
        return (ir.Block(done, (ir.If(pays, parallel), *clone((stmt,)))),)

    def _nested_stage(self, loop: ir.For) -> Staged:
        """`for i in a` promises its order when it is inside another loop, so there it needs the proof that a `range`
        loop does. Only loop_config(parallel=True) vouches for a loop at any depth."""
        copies = sum(order is not ir.Order.INDEPENDENT for _, order in self._nested)
        if not self._on_gpu and copies >= MOST_NESTED_STAGES:
            raise KeepSerial(f"the kernel has over {MOST_NESTED_STAGES} parallel loops inside serial ones")
        needs_proof = loop.order in (ir.Order.DECLARED, ir.Order.TRUSTED)
        staged = self._as_stage(replace(loop, order=ir.Order.PYTHON) if needs_proof else loop, is_nested=True)
        may_regroup = self._on_gpu or self._options.fast_math or loop.order in VOUCHED_FOR
        if not may_regroup and any(map(_rounds, staged.stage.reductions)):
            raise KeepSerial("regrouping its float reduction would change the rounding")
        return staged

    def _serial(self, loop: ir.For | ir.Loop, reason: str = "", is_declared_wrongly: bool = False) -> Body:
        """The loop, with stages inside it where they can be. It is reported if there is a `reason`."""
        stages_before, reports_before = len(self._nested), len(self.serial_loops)
        staged = with_bodies(loop, lambda body: rewrite(body, self._inner))
        stages = self._nested[stages_before:]
        pays = _pays_on_gpu(loop, stages) if self._on_gpu else TRUE
        if pays == FALSE:
            del self._nested[stages_before:]
            stages = []
        is_a_surprise = False
        if reason and isinstance(loop, ir.For) and loop.location:
            if not stages:  # it all runs on one thread, and one report says so
                del self.serial_loops[reports_before:]
            # Nobody expects a time loop to be parallel, if it only repeats loops that are.
            if not stages or is_declared_wrongly or picks_elements(loop, tuple(stage for stage, _ in stages)):
                was_asked_for = not self._options.parallel or loop.order is ir.Order.SERIAL
                self.serial_loops.insert(
                    reports_before, SerialLoop(loop.location, reason, was_asked_for, is_declared_wrongly)
                )
                is_a_surprise = not was_asked_for
        if not stages:
            return (loop,)
        return (staged,) if pays == TRUE else (ir.If(pays, (staged,), _for_one_thread(loop, is_a_surprise)),)


def _is_users(stmt: Stmt) -> TypeGuard[ir.For]:
    return isinstance(stmt, ir.For) and stmt.location is not None and stmt.order is not ir.Order.INDEPENDENT


def _or_serial(staged: Staged, loop: ir.For) -> Body:
    if staged.is_valid == TRUE:
        return staged.body
    return (ir.If(staged.is_valid, staged.body, clone((replace(loop, why_serial=_REDUCES_INTO_OPERAND),))),)


def _count_atomics(staged: Staged) -> int:
    return sum(isinstance(stmt, ir.Update) and stmt.atomic for stmt in walk(staged.body))


def _rounds(reduction: ir.Reduction) -> bool:
    return reduction.total.type.is_float and reduction.op not in ("min", "max")


def _pays_on_gpu(loop: ir.For | ir.Loop, stages: list[tuple[ir.Stage, ir.Order]]) -> Expr:
    """A test, for before the loop, that some stage in it is worth a launch at each turn."""
    if not stages or (isinstance(loop, ir.For) and is_short(loop)):
        return TRUE
    if effects_of(loop.body).allocates or any(order is ir.Order.INDEPENDENT for _, order in stages):
        return TRUE
    work = NestedWork(loop)
    tests = (work.may_have_work(stage, _LEAST_GPU_WORK, order in VOUCHED_FOR) for stage, order in stages)
    return fold("or", dict.fromkeys(tests), FALSE)


def _for_one_thread(loop: ir.For | ir.Loop, is_a_surprise: bool) -> Body:
    """A copy that runs only where one GPU thread is the faster way, so it must draw no warning when it is compiled.
    A loop with no location never draws one, and a rare loop does only if it runs for long."""

    def unlocated(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.For):
            return None
        return (replace(stmt, location=None, body=rewrite(stmt.body, unlocated)),)

    [copy] = rewrite(clone((loop,)), unlocated)
    if is_a_surprise and isinstance(loop, ir.For) and isinstance(copy, ir.For):
        copy = replace(copy, location=loop.location, rare=True, why_serial=_TINY_INSIDE)
    return (copy,)
