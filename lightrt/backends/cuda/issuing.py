"""Writes the host code that issues stages, and keeps track of which values only the device has.

partition.py decides what goes where. Statements for one thread are deferred, so that neighbours share a stage.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lightrt.backends.cuda import runtime_calls
from lightrt.backends.cuda.grid import Grid
from lightrt.backends.cuda.memory import THREAD
from lightrt.backends.cuda.sharing import Sharing
from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import has_long_loop, weight
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.operations import TRUE
from lightrt.compiler.ir.traversal import assigned, operands, reads, targets, variables, walk
from lightrt.compiler.passes.gpu.device_scalars import CELLS

#: More work after a reduction than this could take registers from its loop, and gets a stage of its own.
_MOST_TAIL_WEIGHT = 200


@dataclass(frozen=True)
class DeviceStage:
    """A kernel of CUDA's. Its parts run in this order."""

    parameters: tuple[Var, ...]  # the host's, passed by value
    before: Body  # reads the shared variables; runs on every thread
    guard: Expr  # if false, there is no work
    grid: Grid | None  # the work for all threads, if there is any
    serial: Body  # the work for one thread; after a grid, only if that has reductions
    after: Body = ()  # writes the shared variables; runs on that one thread


@dataclass(frozen=True)
class Version:
    """One way to issue a parallel stage. The first whose test holds is taken."""

    test: Expr
    grid: Grid
    lengths: Sequence[Expr]


@dataclass(frozen=True)
class _Parallel:
    versions: Sequence[Version]
    guard: Expr
    needed: Sequence[Var]
    totals: Sequence[Var]


class Issuer:
    def __init__(self, first_slot: int) -> None:
        self.host: list[Stmt] = []  # the body that is being written
        self.stages: list[tuple[DeviceStage, list[Var]]] = []  # each with the variables that it assigns
        self.sharing = Sharing(first_slot)
        self.fetched: set[Var] = set()  # shared, but every path to here has brought the host's copy up to date
        self.deferred: list[Stmt] = []
        self.deferred_reads: dict[Var, bool] = {}  # true of those that a statement for one thread reads
        self._deferred_writes: set[Var] = set()
        self._reducing: _Parallel | None = None  # if the first of the deferred statements is a stage

    def is_shared(self, var: Var) -> bool:
        """If so, only a stage may assign it."""
        return var in self._deferred_writes or var in self.sharing

    def is_stale(self, var: Var) -> bool:
        """Whether the host's copy may be out of date."""
        is_on_device = var in self.sharing or var in self.sharing.formulas
        return var in self._deferred_writes or (is_on_device and var not in self.fetched)

    def is_formula(self, stmt: ir.Load | ir.Assign) -> bool:
        """Whether any later stage could as well run it again. See sharing.py."""
        inputs = reads((stmt,))
        if stmt.target.mutable or any(var.mutable or var in self._deferred_writes for var in inputs):
            return False
        if isinstance(stmt, ir.Load):
            return stmt.array.buffers == CELLS
        return any(var in self.sharing.formulas and var not in self.fetched for var in inputs)

    def is_awaited(self, written: Iterable[Var], by_one_thread: bool = False) -> bool:
        """Whether a deferred statement needs the present value of one of these."""
        return any(self.deferred_reads.get(var) in (True, by_one_thread) for var in written)

    def defer(self, body: Body) -> None:
        self.deferred += body
        self.deferred_reads |= dict.fromkeys(reads(body), True)
        self._deferred_writes |= assigned(body)

    def flush(self) -> None:
        parallel, body = self._reducing, tuple(self.deferred[bool(self._reducing) :])
        self._reducing, self.deferred, self.deferred_reads, self._deferred_writes = None, [], {}, set()
        if parallel and (has_long_loop(body) or weight(body) > _MOST_TAIL_WEIGHT):
            self._issue(parallel, ())
            parallel = None
        if parallel or body:
            self._issue(parallel, body)

    def fetch(self, wanted: Iterable[Var]) -> None:
        """Waits for the device, which raises its failure if it has one."""
        stale = list(filter(self.is_stale, wanted))
        # A variable with a formula has a slot only if a stage is made to store it.
        start = bool(self._reducing)
        self.deferred[start:start] = (formula for var, formula in self.sharing.formulas.items() if var in stale)
        self.flush()
        self.host += self.sharing.fetch(stale)
        self.fetched.update(stale)

    def parallel(self, stage: ir.Stage, guard: Expr, versions: Sequence[Version]) -> None:
        """Nothing may be deferred. A reduction ends on one thread, which can go on to the statements after it, so it is
        deferred along with them."""
        private, totals = assigned((stage,)) | {THREAD}, [each.total for each in stage.reductions]
        inside = (var for each in versions for var in reads((each.grid.stage,)) if var not in private)
        # The bounds are read before any iteration, so they may name a variable that the iterations assign.
        parallel = _Parallel(versions, guard, [*variables(guard, *operands(stage)), *inside], totals)
        if not totals or guard != TRUE:
            self._issue(parallel, ())
            return
        tested = variables(*(part for each in versions for part in (each.test, *each.lengths)))
        self._reducing, self.deferred = parallel, [stage]
        self.deferred_reads, self._deferred_writes = dict.fromkeys((*parallel.needed, *tested), False), set(totals)

    def _issue(self, parallel: _Parallel | None, serial: Body) -> None:
        totals = parallel.totals if parallel else ()
        written = dict.fromkeys((*totals, *(var for stmt in walk(serial) for var in targets(stmt))))
        # A mutable variable keeps its earlier value wherever the stage does not reach the assignment.
        needed = (var for var in (*reads(serial), *written) if var.mutable or var not in written)
        parameters, before = self.sharing.load(dict.fromkeys((*(parallel.needed if parallel else ()), *needed)))

        def issue(grid: Grid | None, lengths: Sequence[Expr]) -> Body:
            stage = DeviceStage(tuple(parameters), tuple(before), parallel.guard if parallel else TRUE, grid, serial)
            self.stages.append((stage, list(written)))
            return (runtime_calls.issue(len(self.stages) - 1, lengths, parameters),)

        choice = () if parallel else issue(None, ())
        for each in reversed(parallel.versions if parallel else ()):
            issued = issue(each.grid, each.lengths)
            choice = (ir.If(each.test, issued, choice),) if choice else issued
        self.host += *choice, *self.sharing.move(written)
        self.fetched.difference_update(written)
