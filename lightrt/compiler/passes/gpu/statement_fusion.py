"""Runs neighbouring statements of array code as one loop, which on a GPU saves a launch and a pass over memory each.

fusion.py removes temporaries. This is for the loops that are left because their arrays are wanted, as in `v += a * dt`
and then `x += v * dt`. loop_merging.py writes the one loop, with tests before it. If one fails, the statements run as
they were written.
"""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.traversal import targets, with_bodies
from lightrt.compiler.passes.loop_merging import Merger, NotMerged, is_check, usual_version

#: More loops in one would want too many registers.
_LONGEST_RUN = 16


def fuse_statements(body: Body) -> Body:
    """`body` must have been through version_loops and remove_dead_code, and should go through the latter again."""
    now_mutable: dict[Var, Expr] = {}  # those that a run defines, since either version of it may
    body = _visit(body, now_mutable)
    return substitute(body, now_mutable) if now_mutable else body


def _visit(body: Body, now_mutable: dict[Var, Expr]) -> Body:
    result: list[Stmt] = []
    while body:
        length, fused = _longest_run(body) if _is_elementwise(body[0]) else (0, None)
        if fused:
            result.append(_either(fused, body[:length], now_mutable))
        elif _is_array_code(body[0]):
            result.append(body[0])
        else:
            result.append(with_bodies(body[0], lambda nested: _visit(nested, now_mutable)))
        body = body[max(length, 1) :]
    return tuple(result)


def _is_array_code(stmt: Stmt) -> bool:
    return any(isinstance(each, ir.For) and each.order is ir.Order.INDEPENDENT for each in usual_version(stmt)[1])


def _is_elementwise(stmt: Stmt) -> bool:
    match usual_version(stmt)[1]:
        case (ir.For(order=ir.Order.INDEPENDENT) as loop,):
            return not (is_short(loop) or has_long_loop(loop.body))
    return False


_Fused = tuple[Merger, Body, ir.Label]


def _longest_run(body: Body) -> tuple[int, _Fused | None]:
    """How many statements it has, from the first, and what they merge into."""
    ends: list[int] = []
    for end, stmt in enumerate(body, 1):
        if _is_elementwise(stmt):
            ends.append(end)
        elif not (isinstance(stmt, ir.Assign | ir.Modulo | ir.Index | ir.Allocate) or is_check(stmt)):
            break
    best: tuple[int, _Fused | None] = (0, None)
    for end in ends[1:_LONGEST_RUN]:
        merger = Merger(decline=ir.Exit(declined := ir.Label("declined")))
        try:
            for stmt in body[:end]:
                merger.add(stmt)
            best = end, (merger, merger.finished(), declined)
        except NotMerged:
            break
    return best


def _either(fused: _Fused, run: Body, now_mutable: dict[Var, Expr]) -> Stmt:
    (merger, merged, declined), done = fused, ir.Label("done")
    defined = dict.fromkeys(var for stmt in run if not isinstance(stmt, ir.For) for var in targets(stmt))
    now_mutable |= {var: replace(var, mutable=True) for var in defined if not var.mutable}
    # One variable's new value may be another's old one, so all are read before any is assigned.
    held = {var: Var(var.name, var.type) for var in defined}
    handed_on = (
        *(ir.Assign(copy, merger.value_of(var)) for var, copy in held.items()),
        *(ir.Assign(var, copy) for var, copy in held.items()),
    )
    own = {var: Var(var.name, var.type) for var in defined if not var.mutable}
    as_written = (*clone(run, own), *(ir.Assign(var, copy) for var, copy in own.items()))
    return ir.Block(done, (ir.Block(declined, (*merged, *handed_on, ir.Exit(done))), *as_written))
