"""Keeps a long sum as accurate as numpy's pairwise one, and nearly as fast as a plain one.

The loop is cut into chunks. Each is summed plainly, in vector lanes, and added to the total with its rounding error
recovered exactly. The errors are added back at the end.
"""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import ZERO, apply, const, select, trip_count
from lightrt.compiler.ir.traversal import rewrite

#: Each of a processor's 16 or so lanes then adds up as many numbers as each of numpy's 8 does.
_CHUNK_BITS = 8


def compensate_sums(body: Body) -> Body:
    """Loops must have one axis each."""

    def visit(loop: Stmt) -> Body | None:
        if not isinstance(loop, ir.For) or is_short(loop):
            return None
        totals = [stmt.target for stmt in loop.body if _is_accurate_step(stmt) and isinstance(stmt, ir.Assign)]
        # A total that the loop itself starts afresh belongs to one iteration.
        restarted = {stmt.target for stmt in loop.body if isinstance(stmt, ir.Assign) and not _is_accurate_step(stmt)}
        totals = [var for var in dict.fromkeys(totals) if var not in restarted]
        return _in_chunks(replace(loop, body=compensate_sums(loop.body)), totals) if totals else None

    return rewrite(body, lambda stmt: [stmt] if isinstance(stmt, ir.Stage) else visit(stmt))


def _is_accurate_step(stmt: Stmt) -> bool:
    return isinstance(stmt, ir.Assign) and isinstance(stmt.value, ir.Apply) and stmt.value.op == "accurate_sum"


def _in_chunks(loop: ir.For, totals: list[Var]) -> Body:
    [axis], chunk, first = loop.axes, Var("chunk", Type.I64), Var("first", Type.I64)
    parts, errors = ({var: Var(name, var.type, mutable=True) for var in totals} for name in ("part", "error"))
    length = apply("min", apply("sub", axis.end, first), 1 << _CHUNK_BITS)
    one_chunk = (
        ir.Assign(first, apply("add", axis.begin, apply("shl", chunk, _CHUNK_BITS))),
        *(ir.Assign(part, const(-0.0, part.type)) for part in parts.values()),
        replace(
            loop, axes=(replace(axis, begin=first, end=apply("add", first, length)),), body=substitute(loop.body, parts)
        ),
        *(stmt for var in totals for stmt in add_exactly(var, parts[var], errors[var])),
    )
    chunks = apply("shr", apply("add", trip_count(axis.begin, axis.end), (1 << _CHUNK_BITS) - 1), _CHUNK_BITS)
    return (
        *(ir.Assign(error, const(0, error.type)) for error in errors.values()),
        ir.For((ir.Axis(chunk, ZERO, chunks),), one_chunk, rare=True),
        *(add_back(var, errors[var]) for var in totals),
    )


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
