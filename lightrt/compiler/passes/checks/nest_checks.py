"""Makes all the index checks of a nest of loops at once, before it starts.

check_hoisting.py would test each row by itself, and keep a checked copy of the row inside the nest. For short rows
that costs as much as the arithmetic. So where the nest is certain to fail unless every index is in range, as in most
stencils, it gets one test, and the checked copy is of the whole nest.

A GPU's stages lose their checks in the same way, in backends/cuda/grid.py.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Body, Expr, Stmt
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import FALSE, TRUE, all_of, apply, is_below
from lightrt.compiler.ir.traversal import leaves_early, rewrite, walk


def hoist_nest_checks(body: Body) -> Body:
    def visit(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.For):
            return None
        return (stmt,) if stmt.rare or stmt.order is ir.Order.INDEPENDENT else _versions(stmt)

    return rewrite(body, visit)


def _versions(nest: ir.For) -> Body | None:
    loops = [stmt for stmt in walk((nest,)) if isinstance(stmt, ir.For) and not is_short(stmt)]
    checks = [stmt for stmt in walk(nest.body) if isinstance(stmt, ir.Index)]
    if sum(len(each.axes) for each in loops) < 2 or not checks or any(leaves_early(each.body) for each in loops):
        return None
    facts = LoopFacts(nest.axes, nest.body)
    if len(checks) != sum(1 for _ in _certain_checks(nest.body, facts)) or effects_of(nest.body).allocates:
        return None
    lifted = {id(check): _lifted(check, facts, is_certain=True) for check in checks}
    if not all(lifted.values()):
        return None
    test, unchecked = _without(lifted, (nest,))

    def as_rare(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.For):
            return None
        return (replace(stmt, body=rewrite(stmt.body, as_rare), location=None, rare=True),)

    checked = rewrite(clone((nest,)), as_rare)
    return (ir.If(test, unchecked, checked),)


def without_usual_checks(axes: tuple[ir.Axis, ...], body: Body) -> tuple[Expr, Body]:
    """A test that nearly always holds, and the loop's body without the checks that then pass.

    This is for a caller whose checked copy is fast enough to run now and then, so the test may fail where the loop
    would not. The checks that a condition guards stay, as at a stencil's edge, unless they are of a loop's own index.
    """
    facts = LoopFacts(axes, body)
    certain = set(map(id, _certain_checks(body, facts, must_fail=False)))
    checks = (each for each in walk(body) if isinstance(each, ir.Index))
    usual = (each for each in checks if id(each) in certain or each.index in facts.ranges)
    return _without({id(check): _lifted(check, facts, is_certain=False) for check in usual}, body)


class _Lifted(NamedTuple):
    test: Expr  # for before the loop
    value: Expr  # of the checked index, if that holds


def _lifted(check: ir.Index, facts: LoopFacts, is_certain: bool) -> _Lifted | None:
    """With `is_certain`, only if the check itself fails whenever the test does. A negative index is no failure."""
    extent, fixed, form = facts.invariant(check.extent), facts.invariant(check.target), facts.affine(check.index)
    if extent and fixed:
        return _Lifted(is_below(fixed, extent), fixed)
    if not (extent and form):
        return None
    span = facts.span(form)
    from_start = apply("ge", span.least, 0)
    if from_start == FALSE or (is_certain and from_start != TRUE):
        return None
    return _Lifted(all_of([span.is_exact, from_start, is_below(span.most, extent)]), check.index)


def _without(checks: Mapping[int, _Lifted | None], body: Body) -> tuple[Expr, Body]:
    def unchecked(stmt: Stmt) -> Body | None:
        lifted = checks.get(id(stmt))
        return (ir.Assign(stmt.target, lifted.value),) if lifted and isinstance(stmt, ir.Index) else None

    return all_of(each.test for each in checks.values() if each), rewrite(body, unchecked)


def _certain_checks(body: Body, facts: LoopFacts, must_fail: bool = True) -> Iterator[ir.Index]:
    """Those that are made for every value of the indices around them. With `must_fail`, only those with a site."""
    for stmt in body:
        if isinstance(stmt, ir.Index) and (stmt.site or not must_fail):
            yield stmt
        elif isinstance(stmt, ir.For) and all(axis.index in facts.ranges for axis in stmt.axes):
            yield from _certain_checks(stmt.body, facts, must_fail)
