"""Estimates of a loop's work, as expressions that can be evaluated before it runs, in the units of Operation.cost."""

import itertools
from dataclasses import dataclass

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import has_long_loop, total_trips, weight
from lightrt.compiler.analysis.dependence import computed_from
from lightrt.compiler.ir import Apply, Body, Expr, Type, Var
from lightrt.compiler.ir.operations import TRUE, apply, cast, const, fold, product_of
from lightrt.compiler.ir.traversal import assigned, bodies, leaves_early, rewrite, targets, variables, walk

#: Taken for a loop whose length only the data knows.
_GUESSED_TRIPS = 16


@dataclass(frozen=True)
class Workload:
    total: Expr  # a float
    irregular: bool
    typical: int  # per iteration, without the sizes


def workload(stage: ir.Stage) -> Workload:
    facts = LoopFacts(stage.axes, stage.body)
    irregular = False

    def work(body: Body) -> Expr:
        nonlocal irregular
        total: Expr = const(weight(body), Type.F64)
        pending = list(body)
        while pending:
            stmt = pending.pop()
            if isinstance(stmt, ir.For | ir.Loop) and has_long_loop((stmt,)):
                trips = facts.invariant(total_trips(stmt.axes)) if isinstance(stmt, ir.For) else None
                irregular |= trips is None or leaves_early(stmt.body)
                count = cast(trips or const(_GUESSED_TRIPS), Type.F64)
                total = apply("add", total, apply("mul", count, work(stmt.body)))
            else:
                pending += (inner for nested in bodies(stmt) for inner in nested)
        return total

    total = apply("mul", cast(total_trips(stage.axes), Type.F64), work(stage.body))
    return Workload(total, irregular, weight(stage.body, _GUESSED_TRIPS))


def has_work(stage: ir.Stage, least: int) -> Expr:
    """A test that the stage has more than `least` work. For a plain loop it is one comparison of integers."""
    if has_long_loop(stage.body):
        return apply("gt", workload(stage).total, least)
    return apply("gt", total_trips(stage.axes), least // weight(stage.body))


class NestedWork:
    """What can be guessed, before a serial loop starts, about the loops that its turns will run.

    It is given the loop as written, and asked about the stages that have been made of the loops inside."""

    def __init__(self, loop: ir.For | ir.Loop) -> None:
        # An array that the loop only swaps with another keeps about the size that it has at the start.
        swapped = _only_copied(loop.body)
        steady = rewrite(loop.body, lambda stmt: None if swapped.isdisjoint(targets(stmt)) else ())
        self._facts = LoopFacts(loop.axes if isinstance(loop, ir.For) else (), steady)
        self._from_memory = _from_memory(loop.body)

    def may_have_work(self, stage: ir.Stage, least: int, is_declared: bool) -> Expr:
        """A test that the stage has more than `least` work in some turn.

        Where its bounds cannot be foreseen it is taken to, unless they are read from an array and it is not declared
        parallel: that is how the short rows of a sparse matrix are walked."""
        lengths = [self._most_trips(axis) for axis in stage.axes]
        unknown = [axis for axis, length in zip(stage.axes, lengths, strict=True) if length is None]
        if unknown and (is_declared or not all(self._from_memory & set(variables(a.begin, a.end)) for a in unknown)):
            return TRUE
        trips = product_of(filter(None, lengths))
        return apply("gt", trips, least // weight(stage.body, _GUESSED_TRIPS) if not unknown else least)

    def _most_trips(self, axis: ir.Axis) -> Expr | None:
        pairs = itertools.product(self._limits(axis.end, "min"), self._limits(axis.begin, "max"))
        forms = (self._facts.affine(apply("sub", end, begin)) for end, begin in pairs)
        bounds = [self._facts.span(form).most for form in forms if form]
        return fold("min", bounds[1:], bounds[0]) if bounds else None

    def _limits(self, bound: Expr, op: str) -> list[Expr]:
        """A band, range(max(i - 2, 0), min(i + 3, n)), is no longer than any pair of its limits says."""
        definition = self._facts.definition(bound) if isinstance(bound, Var) else None
        value = definition.value if isinstance(definition, ir.Assign) else bound
        return list(value.args) if isinstance(value, Apply) and value.op == op else [bound]


def _only_copied(body: Body) -> set[Var]:
    """The mutable variables whose every new value is one that some variable held before the loop."""
    computed = {var for stmt in walk(body) if not _is_copy(stmt) for var in targets(stmt)}
    return {var for var in assigned(body) - computed_from(computed, body) if var.mutable}


def _is_copy(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Assign) and isinstance(stmt.value, Var)


def _from_memory(body: Body) -> set[Var]:
    return computed_from({stmt.target for stmt in walk(body) if isinstance(stmt, ir.Load)}, body)
