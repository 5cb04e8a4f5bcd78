"""Runs a reduction along an outer axis, such as `a.sum(axis=0)`, in the order of memory.

Array code writes it as a loop over the results, each with an inner loop down its column. That suits a GPU, where
neighbouring threads then read neighbouring elements. A processor would touch a new cache line at every step. Here a
strip of results is kept on the stack, and the inner loop goes along the rows, where it can be vectorised.
"""

from collections import Counter
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.ir import Body, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import ZERO, apply, const, trip_count
from lightrt.compiler.ir.traversal import assigned, bounds, rewrite, targets, variables, walk

_STRIP_BITS = 8

_Loop = ir.For | ir.Stage


def interchange_loops(body: Body) -> Body:
    def visit(stmt: Stmt) -> Body | None:
        if not (isinstance(stmt, ir.For | ir.Stage) and stmt.axes[-1].is_independent and not stmt.rare):
            return None
        inner = _inner_loop(stmt)
        return (_interchanged(stmt, inner),) if inner and _pays(stmt, inner) else None

    return rewrite(body, visit)


def _inner_loop(outer: _Loop) -> ir.For | None:
    """If the body is straight code around one loop, whose bounds the outer loop does not change."""
    compound = [stmt for stmt in walk(outer.body) if not isinstance(stmt, ir.Assign | ir.Modulo | ir.Load | ir.Store)]
    if len(compound) != 1 or not isinstance(inner := compound[0], ir.For):
        return None
    if (outer.carried if isinstance(outer, ir.For) else outer.reductions) or is_short(ir.For(outer.axes[-1:], ())):
        return None
    return inner if assigned([outer]).isdisjoint(variables(*bounds(inner.axes))) else None


def _pays(outer: _Loop, inner: ir.For) -> bool:
    """Whether more of its accesses move along dense rows with the outer index than with the inner one."""
    facts, votes = LoopFacts(outer.axes, outer.body), Counter[Var]()
    for access in inner.body:
        if isinstance(access, ir.Load | ir.Store):
            steps = [
                (getattr(stride, "value", 0), facts.affine(at))
                for at, stride in zip(access.indices, access.array.strides, strict=True)
            ]
            moving = [(stride, form) for stride, form in steps if stride and form and form.slopes]
            votes.update(min(moving, key=lambda step: step[0])[1].slopes.keys() if moving else ())
    return votes[outer.axes[-1].index] > votes[inner.axes[-1].index]


def _interchanged(outer: _Loop, inner: ir.For) -> Stmt:
    *others, along = outer.axes
    position = next(at for at, stmt in enumerate(outer.body) if stmt is inner)
    before, after = outer.body[:position], outer.body[position + 1 :]
    strip, first, length = Var("strip", Type.I64), Var("first", Type.I64), Var("length", Type.I64)
    carried = dict.fromkeys(var for stmt in inner.body for var in targets(stmt) if var.mutable)
    rows = {var: _strip_of(var) for var in carried}
    # Each of the three loops computes the immutable variables again, and those that it does not need are dead code.
    again = tuple(stmt for stmt in before if not isinstance(stmt, ir.Store))

    def over_strip(*steps: Stmt, loads: bool, stores: bool) -> Body:
        at = Var("at", Type.I64)
        load = (ir.Load(var, row, (at,)) for var, row in rows.items() if loads)
        store = (ir.Store(row, (at,), var) for var, row in rows.items() if stores)
        body = (ir.Assign(along.index, apply("add", first, at)), *(again if loads else ()), *load, *steps, *store)
        return clone((ir.For((ir.Axis(at, ZERO, length, is_independent=True),), body),))

    one_strip = (
        ir.Assign(first, apply("add", along.begin, apply("shl", strip, _STRIP_BITS))),
        ir.Assign(length, apply("min", apply("sub", along.end, first), 1 << _STRIP_BITS)),
        *(ir.Stack(row.data, row.element.bytes << _STRIP_BITS) for row in rows.values() if isinstance(row.data, Var)),
        *over_strip(*before, loads=False, stores=True),
        ir.For(
            tuple(replace(axis, is_independent=False) for axis in inner.axes),
            over_strip(*inner.body, loads=True, stores=True),
        ),
        *over_strip(*after, loads=True, stores=False),
    )
    strips = apply("shr", apply("add", trip_count(along.begin, along.end), (1 << _STRIP_BITS) - 1), _STRIP_BITS)
    # Strips share the stack, so their loop is not marked as one that LLVM may vectorise.
    axes = (*(replace(axis, is_independent=False) for axis in others), ir.Axis(strip, ZERO, strips))
    return replace(outer, axes=axes, body=one_strip)


def _strip_of(var: Var) -> ir.Array:
    geometry = (const(1 << _STRIP_BITS),), (const(var.type.bytes),)
    return ir.Array("strip", var.type, Var("strip", Type.PTR), *geometry, True, frozenset([ir.Buffer(var)]))
