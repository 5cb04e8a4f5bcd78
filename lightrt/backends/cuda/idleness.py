"""Warns, before a launch, of a loop that will leave the GPU idle for long. The host decides from the sizes."""

import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from lightrt.backends.cuda.normalize import NO_RESULT
from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import has_long_loop, total_trips
from lightrt.compiler.analysis.dependence import computed_from
from lightrt.compiler.analysis.workload import workload
from lightrt.compiler.errors import Location
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import TRUE, apply, cast
from lightrt.compiler.ir.traversal import bounds, rewrite, variables, walk

#: One thread is through this many iterations before anyone could mind.
_FEW_TRIPS = 1024

#: A stage leaves a GPU idle if it has fewer threads than this, each with more work than takes about 100 microseconds.
_FEW_THREADS, _LONG_WORK = 2048, 20_000

_ONE_THREAD = "a loop runs on one GPU thread, because {}"

_OVERLAP = _ONE_THREAD.format(
    "the arrays that it uses overlap or its indices cross zero. "
    "Pass separate arrays or, if its iterations are independent all the same, loop with `for i in array`"
)

_WHILE = _ONE_THREAD.format("it is a `while` loop over {!r}. Use `for`, if its iterations are independent")

_FEW_ITERATIONS = (
    "this loop leaves most of the GPU idle, because it has few iterations, and the long loops inside it cannot be "
    "shared out as well. Make the longest independent loop the outermost, or loop over lr.ndrange(...)"
)

#: When to warn, of what, and where.
_Warning = tuple[Expr, str, Location | None]


class Warner:
    """Gives host code. Each warning is a site, which it adds to `sites`, and shows once."""

    def __init__(self, program: ir.Program, sites: list[ir.Site], host_knows: Callable[..., bool]) -> None:
        self._program, self._sites, self._host_knows = program, sites, host_knows
        self._known: dict[tuple[str, Location], ir.Site] = {}

    def before(self, stmt: Stmt) -> Body:
        """For a stage, or for a statement that one thread will run."""
        if not self._program.options.parallel:
            return ()
        found = self._of_stage(stmt) if isinstance(stmt, ir.Stage) else self._of_serial(stmt, LoopFacts((), (stmt,)))
        return tuple(
            ir.If(condition, (ir.Print(self._site(problem, location or self._program.location)),))
            for condition, problem, location in found
            if self._host_knows(condition)
        )

    def _of_stage(self, stage: ir.Stage) -> Iterator[_Warning]:
        if not self._host_knows(*bounds(stage.axes)):
            return
        trips = total_trips(stage.axes)
        if stage.independent != TRUE:
            is_long = apply("gt", trips, _FEW_TRIPS)
            if has_long_loop(stage.body):
                is_long = apply("or", is_long, apply("gt", workload(stage).total, _LONG_WORK))
            yield apply("and", apply("not", stage.independent), is_long), _OVERLAP, stage.location
        usual = rewrite(stage.body, lambda stmt: () if isinstance(stmt, ir.For) and stmt.rare else None)
        if has_long_loop(usual):
            work = workload(replace(stage, body=usual)).total
            is_long = apply("gt", work, apply("mul", cast(trips, Type.F64), _LONG_WORK))
            yield apply("and", apply("lt", trips, _FEW_THREADS), is_long), _FEW_ITERATIONS, stage.location

    def _of_serial(self, stmt: Stmt, facts: LoopFacts) -> Iterator[_Warning]:
        """A loop that the user wrote with `for`, and that can never be parallel, has drawn a warning when compiled."""
        arms: list[tuple[Body, Expr]] = []
        if isinstance(stmt, ir.For) and stmt.why_serial and (trips := facts.invariant(total_trips(stmt.axes))):
            yield apply("gt", trips, _FEW_TRIPS), _ONE_THREAD.format(stmt.why_serial), stmt.location
        elif isinstance(stmt, ir.Loop):
            for array, extent in _swept_by(stmt):
                if length := facts.invariant(extent):
                    yield apply("gt", length, _FEW_TRIPS), _WHILE.format(array.name), None
        elif isinstance(stmt, ir.If) and (condition := facts.invariant(stmt.condition)):
            arms = [(stmt.then, condition), (stmt.otherwise, apply("not", condition))]
        elif isinstance(stmt, ir.Block):
            arms = [(stmt.body, TRUE)]
        for body, is_taken in arms:
            for each in body:
                for when, problem, location in self._of_serial(each, facts):
                    yield apply("and", is_taken, when), problem, location

    def _site(self, problem: str, location: Location) -> ir.Site:
        if (problem, location) not in self._known:
            handler = _warning_once(f"{self._program.name}: {problem}", location)
            self._sites.append(ir.Site(len(self._sites), "warning", NO_RESULT, handler))
        return self._known.setdefault((problem, location), self._sites[-1])


def _swept_by(loop: ir.Loop) -> Iterator[tuple[ir.Array, Expr]]:
    """The first array that it writes at a counter which steps evenly, with the extent of that axis."""
    counters: set[Var] = set()
    for stmt in loop.body:
        match stmt:
            case ir.Assign(target, ir.Apply("add" | "sub", (same, ir.Const()))) if same is target:
                counters.add(target)
    moving = computed_from(counters, tuple(each for each in walk(loop.body) if isinstance(each, ir.Assign | ir.Index)))
    writes = (each for each in walk(loop.body) if isinstance(each, ir.Store | ir.Update))
    places = ((each.array, *axis) for each in writes for axis in zip(each.indices, each.array.extents, strict=False))
    yield from [(array, extent) for array, index, extent in places if not moving.isdisjoint(variables(index))][:1]


def _warning_once(message: str, location: Location) -> Callable[[object], None]:
    @functools.cache
    def warn(_: object) -> None:
        warnings.warn_explicit(message, UserWarning, location.filename, location.line)

    return warn
