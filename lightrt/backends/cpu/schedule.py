"""Shapes loops for a processor: one axis each, in ranges that threads can share, with places to poll.

Generated code counts its work down from FUEL, and polls the launcher each time that runs out. The first poll
releases the GIL and later ones answer Ctrl-C, so a short launch pays for neither.
"""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import has_long_loop, is_short, total_trips, weight
from lightrt.compiler.analysis.workload import workload
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import (
    ONE,
    ZERO,
    apply,
    cast,
    const,
    trip_count,
)
from lightrt.compiler.ir.traversal import leaves_early, rewrite
from lightrt.compiler.passes.checks.check_hoisting import hoist_checks

#: In the units of Operation.cost: between ten microseconds and a millisecond.
FUEL = 1 << 20

_STRIP_BITS = 12
STRIP = 1 << _STRIP_BITS

#: Ranges are cut at multiples of this, which leaves a vectorised loop no remainder.
VECTOR_MULTIPLE = 64


def host_body(body: Body) -> Body:
    """Everything but the insides of stages, which become functions of their own."""

    def outermost(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Stage):
            return (stmt,)
        if not isinstance(stmt, ir.For | ir.Loop):
            return None
        if isinstance(stmt, ir.For) and stmt.rare:
            return _inner((stmt,))
        if isinstance(stmt, ir.For) and len(stmt.axes) == 1 and not is_short(stmt) and not has_long_loop(stmt.body):
            return _in_runs(stmt.axes, stmt.body, ZERO, total_trips(stmt.axes))
        return _inner((stmt,), is_outermost=True)

    return hoist_checks(rewrite(body, outermost))


def _nested(axes: tuple[ir.Axis, ...], body: Body, rare: bool) -> Body:
    for axis in reversed(axes):
        body = (ir.For((axis,), body, rare=rare),)
    return body


def _inner(body: Body, is_outermost: bool = False) -> Body:
    """Give each loop one axis, and have it pay for its work: a plain one in advance, to leave it vectorisable."""

    def visit(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Stage):  # one that is brief never polls, however often it is repeated
            return ir.Safepoint(cast(apply("min", workload(stmt).total, FUEL), Type.I64)), stmt
        if isinstance(stmt, ir.Loop):
            return (ir.Loop((ir.Safepoint(const(weight(stmt.body))), *_inner(stmt.body))),)
        if not isinstance(stmt, ir.For):
            return None
        if len(stmt.axes) > 1:
            return _inner(_nested(stmt.axes, stmt.body, stmt.rare), is_outermost)
        each, inside = const(weight(stmt.body)), _inner(stmt.body)
        if is_short(stmt):
            return (replace(stmt, body=inside),)
        if is_outermost:
            return (replace(stmt, body=(ir.Safepoint(each), *inside)),)
        if leaves_early(stmt.body):
            return ir.Safepoint(ONE), replace(stmt, body=(ir.Safepoint(each, may_poll=False), *inside))
        trips = apply("min", total_trips(stmt.axes), FUEL)
        return ir.Safepoint(apply("mul", trips, each)), replace(stmt, body=inside)

    return rewrite(body, visit)


def by_rows(stage: ir.Stage) -> tuple[ir.Stage, int]:
    """A stage with several axes, as one whose iterations are rows, and how many iterations to count each for.

    The loop along a row then has the same bounds from row to row, so its tests are made once. Rows are cut into
    strips, so that an array with few and long rows can be shared out too."""
    axes, body, each = stage.axes, stage.body, 1
    while len(axes) > 1 and is_short(inner := ir.For(axes[-1:], body)):  # it will be unrolled
        axes, body, each = axes[:-1], (inner,), each * max(weight((inner,)) // weight(body), 1)
    if len(axes) > 1:
        last, strip, first = axes[-1], Var("strip", Type.I64), Var("first", Type.I64)
        strips = apply("shr", apply("add", trip_count(last.begin, last.end), STRIP - 1), _STRIP_BITS)
        start = apply("add", last.begin, apply("shl", strip, _STRIP_BITS))
        stop = apply("add", first, apply("min", apply("sub", last.end, first), STRIP))
        body = ir.Assign(first, start), ir.For((replace(last, begin=first, end=stop, floor=last.begin),), body)
        axes, each = (ir.Axis(strip, ZERO, strips), *axes[:-1]), each * VECTOR_MULTIPLE
    return replace(stage, axes=axes, body=body), each


def stage_body(stage: ir.Stage, begin: Expr, end: Expr) -> Body:
    return hoist_checks(_in_runs(stage.axes, stage.body, begin, end))


def _in_runs(axes: tuple[ir.Axis, ...], body: Body, begin: Expr, end: Expr) -> Body:
    """Iterations `begin` to `end` of a loop, counted in row-major order, as runs along its last axis."""
    each = weight(body)
    longest_run = max(FUEL // each // VECTOR_MULTIPLE, 1) * VECTOR_MULTIPLE
    lengths = [apply("sub", axis.end, axis.begin) for axis in axes]
    places = [Var("place", Type.I64, True) for _ in axes]
    left, run, first = Var("left", Type.I64, True), Var("run", Type.I64), Var("first", Type.I64)

    seek: list[Stmt] = []
    carry: Body = ()
    for outer, inner, length in zip(places, places[1:], lengths[1:], strict=False):
        seek[:0] = (
            ir.Assign(outer, apply("quot", inner, length)),
            ir.Assign(inner, apply("rem", inner, length)),
        )
        wrap = ir.Assign(inner, ZERO), ir.Assign(outer, apply("add", outer, 1))
        carry = (ir.If(apply("eq", inner, length), wrap + carry),)

    run_length = apply("min", left, longest_run)
    if len(axes) > 1:
        run_length = apply("min", run_length, apply("sub", lengths[-1], places[-1]))
    done = ir.Label("done")
    one_run = (
        *(ir.Assign(axis.index, apply("add", axis.begin, at)) for axis, at in zip(axes[:-1], places, strict=False)),
        ir.Assign(run, run_length),
        ir.Assign(first, apply("add", axes[-1].begin, places[-1])),
        ir.For((replace(axes[-1], begin=first, end=apply("add", first, run), floor=axes[-1].begin),), _inner(body)),
        ir.Assign(left, apply("sub", left, run)),
        ir.If(apply("eq", left, 0), (ir.Exit(done),)),
        ir.Assign(places[-1], apply("add", places[-1], run)),
        *carry,
        ir.Safepoint(apply("mul", run, each)),
    )
    start: Body = (
        *(ir.Assign(place, ZERO) for place in places[:-1]),
        ir.Assign(places[-1], begin),
        *([ir.If(apply("ne", begin, 0), tuple(seek))] if seek else []),
        ir.Block(done, (ir.Loop(one_run),)),
    )
    return ir.Assign(left, apply("sub", end, begin)), ir.If(apply("gt", left, 0), start)
