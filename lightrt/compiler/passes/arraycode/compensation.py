"""Keeps a long sum as accurate as numpy's pairwise one, and nearly as fast as a plain one.

The loop is cut into chunks. Each is summed plainly, in vector lanes, and added to the total with its rounding error
recovered exactly. The errors are added back at the end.
"""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import ZERO, apply, const, select, trip_count
from lightrt.compiler.ir.traversal import bodies, operands, rewrite, targets, variables, walk, with_bodies

#: Each of a processor's 16 or so lanes then adds up as many numbers as each of numpy's 8 does.
_CHUNK_BITS = 8
_CHUNK = 1 << _CHUNK_BITS


def compensate_sums(body: Body, errors: Mapping[Var, Var] | None = None) -> Body:
    """Loops must have one axis each. `errors` has a variable for each total whose sum is already under way."""
    under_way = errors or {}

    def visit(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Stage) or not (totals := _totals_in(stmt)):
            return (stmt,)
        # A sum starts at the outermost statement that does nothing with its total but add to it.
        uses = Counter(
            var
            for each in walk([stmt])
            if not _is_accurate_step(each)
            for var in (*targets(each), *variables(*operands(each)))
        )
        new = {var: Var("error", var.type, mutable=True) for var in totals if var not in under_way and not uses[var]}
        known = {**under_way, **new}
        inside: Body = (with_bodies(stmt, lambda nested: compensate_sums(nested, known)),)
        if isinstance(loop := inside[0], ir.For) and not is_short(loop):
            if direct := [var for var in _totals_in(loop) if var in known]:
                inside = _in_chunks(loop, {var: known[var] for var in direct})
        start = (ir.Assign(error, const(0, error.type)) for error in new.values())
        return *start, *inside, *itertools.starmap(add_back, new.items())

    return rewrite(body, lambda stmt: visit(stmt) if bodies(stmt) else None)


def _totals_in(stmt: Stmt) -> list[Var]:
    return list(dict.fromkeys(var for each in walk([stmt]) if _is_accurate_step(each) for var in targets(each)))


def _is_accurate_step(stmt: Stmt) -> bool:
    return isinstance(stmt, ir.Assign) and isinstance(stmt.value, ir.Apply) and stmt.value.op == "accurate_sum"


def _in_chunks(loop: ir.For, errors: Mapping[Var, Var]) -> Body:
    [axis], chunk, first = loop.axes, Var("chunk", Type.I64), Var("first", Type.I64)
    parts = {total: Var("part", total.type, mutable=True) for total in errors}
    within = replace(axis, begin=first, end=apply("add", first, apply("min", apply("sub", axis.end, first), _CHUNK)))
    one_chunk = (
        ir.Assign(first, apply("add", axis.begin, apply("shl", chunk, _CHUNK_BITS))),
        *(ir.Assign(part, const(-0.0, part.type)) for part in parts.values()),
        replace(loop, axes=(within,), body=substitute(loop.body, parts)),
        *(stmt for total, part in parts.items() for stmt in add_exactly(total, part, errors[total])),
    )
    chunks = apply("shr", apply("add", trip_count(axis.begin, axis.end), _CHUNK - 1), _CHUNK_BITS)
    return (ir.For((ir.Axis(chunk, ZERO, chunks),), one_chunk, rare=True),)


def add_exactly(total: Var, term: Expr, error: Var) -> Body:
    """total += term, and error += what that rounded away. This is Knuth's two-sum."""
    rounded, of_term = Var("rounded", total.type), Var("of_term", total.type)
    lost = apply("add", apply("sub", total, apply("sub", rounded, of_term)), apply("sub", term, of_term))
    return (
        ir.Assign(rounded, apply("add", total, term)),
        ir.Assign(of_term, apply("sub", rounded, total)),
        ir.Assign(error, apply("add", error, lost)),
        ir.Assign(total, rounded),
    )


def add_back(total: Var, error: Var) -> Stmt:
    """The error of an infinite sum is NaN, and must not replace it."""
    return ir.Assign(total, select(apply("gt", apply("abs", error), 0), apply("add", total, error), total))
