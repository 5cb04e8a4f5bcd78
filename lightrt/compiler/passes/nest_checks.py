"""Makes all the index checks of a nest of loops at once, before it starts.

check_hoisting.py would test each row by itself, and keep a checked copy of the row inside the nest. For short rows
that costs as much as the arithmetic. So where the nest is certain to fail unless every index is in range, as in most
stencils, it gets one test, and the checked copy is of the whole nest.
"""

from collections.abc import Iterator
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Body, Expr, Stmt
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import TRUE, all_of, apply, is_below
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
    tests: list[Expr] = []
    indices: dict[int, Expr] = {}
    for check in checks:
        extent, fixed, form = facts.invariant(check.extent), facts.invariant(check.target), facts.affine(check.index)
        span = facts.span(form) if form else None
        if extent and fixed:
            indices[id(check)], test = fixed, is_below(fixed, extent)
        elif extent and span and apply("ge", span.least, 0) == TRUE:  # a negative index would be no failure
            indices[id(check)], test = check.index, all_of([span.is_exact, is_below(span.most, extent)])
        else:
            return None
        tests.append(test)

    def unchecked(stmt: Stmt) -> Body | None:
        return (ir.Assign(stmt.target, indices[id(stmt)]),) if isinstance(stmt, ir.Index) else None

    def as_rare(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.For):
            return None
        return (replace(stmt, body=rewrite(stmt.body, as_rare), location=None, rare=True),)

    checked = rewrite(clone((nest,)), as_rare)
    return (ir.If(all_of(dict.fromkeys(tests)), rewrite((nest,), unchecked), checked),)


def _certain_checks(body: Body, facts: LoopFacts) -> Iterator[ir.Index]:
    """Those that can fail, and that are made for every value of the indices around them."""
    for stmt in body:
        if isinstance(stmt, ir.Index) and stmt.site:
            yield stmt
        elif isinstance(stmt, ir.For) and all(axis.index in facts.ranges for axis in stmt.axes):
            yield from _certain_checks(stmt.body, facts)
