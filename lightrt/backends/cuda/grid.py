"""Lays a stage's iterations out on a grid of threads, and makes the fast version of a stage.

The three dimensions of a grid each take one axis, so that no thread divides to find its indices. Only the axes beyond
three share a dimension. Along each dimension a thread strides by the width of the grid, so any grid gives the right
answer, and the lengths that the host gives the launcher need only be estimates.

The fast version is for the usual case, which the host tests before each launch: the iterations are independent, the
plain index checks pass, and every count and offset fits in 32 bits. A GPU takes two or more instructions for each
operation on 64.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis import dependence
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import FULL_GPU, total_trips
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import ONE, TRUE, all_of, apply, const, fold, is_below, product_of, trip_count
from lightrt.compiler.ir.traversal import walk
from lightrt.compiler.passes.checks.nest_checks import without_usual_checks

DIMENSIONS = 3

_NARROW = Type.I32.most


@dataclass(frozen=True)
class Grid:
    stage: ir.Stage
    dimensions: tuple[tuple[ir.Axis, ...], ...]  # from x on; within one, the last axis varies fastest
    is_narrow: bool = False  # it counts in 32 bits
    marches: bool = False  # the loop along the last dimension is the innermost, in place of that along x
    narrow_arrays: frozenset[ir.Array] = frozenset()  # an element's offset, counted in elements, fits in 32 bits

    @property
    def keeps_order(self) -> bool:
        """Whether each thread takes its iterations in the order written."""
        return tuple(axis for _, axes in self.loops for axis in axes) == self.stage.axes

    @property
    def loops(self) -> list[tuple[str, tuple[ir.Axis, ...]]]:
        """The name and the axes of each dimension, from the outermost loop in."""
        named = list(zip("xyz", self.dimensions, strict=False))
        return named if self.marches else named[::-1]


def lay_out(stage: ir.Stage, dimensions: int = DIMENSIONS) -> Grid:
    """A stage that may prove not to be independent keeps its order, since one thread then runs it all."""
    axes = _coalescing_order(stage) if stage.independent == TRUE else stage.axes
    alone = [(axis,) for axis in reversed(axes[1:])][: dimensions - 1]
    return Grid(stage, (*alone, axes[: len(axes) - len(alone)]))


def fast_version(stage: ir.Stage, may_be_flat: bool) -> tuple[Expr, Grid]:
    """The test for the usual case, and the stage for it.

    A grid mostly covers the inner dimensions whole, and its threads stride along the last. With that loop innermost,
    the rest of each address is worked out once. But a stage that has been flattened strides along x.
    """
    in_range, body = without_usual_checks(stage.axes, stage.body)
    grid, facts = lay_out(replace(stage, body=body, independent=TRUE)), LoopFacts(stage.axes, body)
    arrays = [each for each in dependence.accesses_by_array(body) if each.aligned and dependence.is_fixed(facts, each)]
    counts = dict.fromkeys([*((axis,) for axis in stage.axes), *grid.dimensions])
    tests = [is_below(apply("sub", total_trips(axes), 1), const(_NARROW)) for axes in counts]
    for array in arrays:
        first, end = dependence.byte_range(facts, array)
        tests.append(apply("le", apply("sub", end, first), _NARROW * array.element.bytes))
    marches = not may_be_flat and len(stage.axes) <= DIMENSIONS
    fast = replace(grid, is_narrow=True, marches=marches, narrow_arrays=frozenset(arrays))
    return all_of([stage.independent, in_range, *tests]), fast


def lengths_of(grid: Grid, host_knows: Callable[..., bool]) -> list[Expr]:
    """How many threads each dimension could use."""

    def length(axis: ir.Axis) -> Expr:
        if host_knows(axis.begin, axis.end):
            return trip_count(axis.begin, axis.end)
        # A loop whose bounds only the device knows seldom outruns the arrays that it indexes.
        extents = [each for each in _extents_along(grid.stage, axis) if host_knows(each)]
        return apply("min", fold("max", extents, ONE), FULL_GPU) if extents else const(FULL_GPU)

    return [product_of(map(length, axes)) for axes in grid.dimensions]


def _extents_along(stage: ir.Stage, axis: ir.Axis) -> list[Expr]:
    facts = LoopFacts(stage.axes, stage.body)
    found = (
        facts.invariant(extent)
        for access in walk(stage.body)
        if isinstance(access, dependence.Access)
        for index, extent in zip(access.indices, access.array.extents, strict=False)
        if (form := facts.affine(index)) and axis.index in form.slopes
    )
    return list(dict.fromkeys(filter(None, found)))


def _coalescing_order(stage: ir.Stage) -> tuple[ir.Axis, ...]:
    """The axes, with last the one along which most accesses are dense: neighbouring threads differ in that one."""
    facts, written = LoopFacts(stage.axes, stage.body), range(len(stage.axes))
    accesses = (each for each in walk(stage.body) if isinstance(each, dependence.Access))
    votes = Counter(index for each in accesses for index in dependence.moving_indices(facts, each, densely=True))
    fastest = max(written, key=lambda place: (votes[stage.axes[place].index], place))
    return tuple(stage.axes[place] for place in sorted(written, key=lambda place: -abs(place - fastest)))
