"""Writes the host code that issues stages, and keeps track of which values only the device has.

partition.py decides what goes where. Statements for one thread are deferred, so that neighbours share a stage.
"""

import functools
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lightrt.backends.cuda import runtime_calls
from lightrt.backends.cuda.memory import THREAD
from lightrt.backends.cuda.normalize import NO_RESULT
from lightrt.backends.cuda.sharing import Sharing
from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, apply, select
from lightrt.compiler.ir.traversal import assigned, operands, reads, targets, variables, walk

#: One thread is through this many iterations before anyone could mind.
_FEW_TRIPS = 1024

_OVERLAP = (
    "a loop runs on one GPU thread, because the arrays that it uses overlap or its indices cross zero. "
    "Pass separate arrays or, if its iterations are independent all the same, loop with `for i in array`"
)


@dataclass(frozen=True)
class DeviceStage:
    parameters: tuple[Var, ...]  # the host's, passed by value
    before: Body  # reads the shared variables; runs on every thread
    work: Body | ir.Stage  # for one thread, or for all
    guard: Expr  # if false, there is no work
    after: Body  # writes the shared variables; runs on one thread


class Issuer:
    def __init__(self, program: ir.Program, first_slot: int) -> None:
        self.sites = list(program.sites)  # those of the warnings are added
        self.host: list[Stmt] = []  # the body that is being written
        self.stages: list[tuple[DeviceStage, list[Var]]] = []  # each with the variables that it assigns
        self.sharing = Sharing(first_slot)
        self.fetched: set[Var] = set()  # shared, but every path to here has brought the host's copy up to date
        self.deferred: list[Stmt] = []
        self.deferred_reads: dict[Var, None] = {}
        self._deferred_writes: set[Var] = set()
        self._program = program
        self._warnings: dict[tuple[str, Location], ir.Site] = {}

    def is_shared(self, var: Var) -> bool:
        """If so, only a stage may assign it."""
        return var in self._deferred_writes or var in self.sharing

    def is_stale(self, var: Var) -> bool:
        """Whether the host's copy may be out of date."""
        return var in self._deferred_writes or (var in self.sharing and var not in self.fetched)

    def is_awaited(self, written: Iterable[Var]) -> bool:
        """Whether a deferred statement needs the present value of one of these."""
        return any(var in self.deferred_reads for var in written)

    def defer(self, body: Body) -> None:
        self.deferred += body
        self.deferred_reads |= dict.fromkeys(reads(body))
        self._deferred_writes |= assigned(body)

    def flush(self) -> None:
        if not self.deferred:
            return
        body = tuple(self.deferred)
        self.deferred, self.deferred_reads, self._deferred_writes = [], {}, set()
        written = dict.fromkeys(var for stmt in walk(body) for var in targets(stmt))
        # A mutable variable keeps its earlier value wherever the stage does not reach the assignment.
        needed = (var for var in (*reads(body), *written) if var.mutable or var not in written)
        self._issue(body, TRUE, ONE, needed, list(written))

    def fetch(self, wanted: Iterable[Var]) -> None:
        """Waits for the device, which raises its failure if it has one."""
        self.flush()
        stale = list(filter(self.is_stale, wanted))
        self.host += self.sharing.fetch(stale)
        self.fetched.update(stale)

    def parallel(self, stage: ir.Stage, guard: Expr, trips: Expr, knows_independence: bool) -> None:
        """Issues enough threads for `trips` iterations."""
        if knows_independence and not isinstance(stage.independent, ir.Const):
            self.host.append(ir.Assign(independent := Var("independent", Type.BOOL), stage.independent))
            self.warn_if_long(select(independent, ZERO, trips), _OVERLAP, self._program.location)
            stage, trips = replace(stage, independent=independent), select(independent, trips, ONE)
        private = assigned((stage,)) | {THREAD}
        needed = (var for var in (*variables(guard), *reads((stage,))) if var not in private)
        # The bounds are read before any iteration, so they may name a variable that the iterations assign.
        needed_all = (*variables(*operands(stage)), *needed)
        self._issue(stage, guard, trips, needed_all, [each.total for each in stage.reductions])

    def warn_if_long(self, trips: Expr, problem: str, location: Location) -> None:
        """For a loop that is about to run on one thread."""
        handler = _warning_once(f"{self._program.name}: {problem}", location)
        if (problem, location) not in self._warnings:
            self.sites.append(ir.Site(len(self.sites), "warning", NO_RESULT, handler))
        site = self._warnings.setdefault((problem, location), self.sites[-1])
        self.host.append(ir.If(apply("gt", trips, _FEW_TRIPS), (ir.Print(site),)))

    def _issue(
        self, work: Body | ir.Stage, guard: Expr, trips: Expr, needed: Iterable[Var], written: list[Var]
    ) -> None:
        parameters, before = self.sharing.load(dict.fromkeys(needed))
        self.host += runtime_calls.issue(len(self.stages), trips, parameters), *self.sharing.move(written)
        self.fetched.difference_update(written)
        self.stages.append((DeviceStage(tuple(parameters), tuple(before), work, guard, ()), written))


def _warning_once(message: str, location: Location) -> Callable[[object], None]:
    @functools.cache
    def warn(_: object) -> None:
        warnings.warn_explicit(message, UserWarning, location.filename, location.line)

    return warn
