"""Gives each loop of array code a fast version for the usual case, and keeps the general one for the rest.

Usually no extent of 1 has to be stretched, and what a statement writes overlaps nothing that it reads. Then the steps
that allow for broadcasting are constants, and a store needs no copy of its right side. One test before the loop
chooses. The general version is marked rare, so it costs little code.
"""

import itertools
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.overlap import may_run_in_place
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.operations import FALSE, TRUE, all_of
from lightrt.compiler.ir.traversal import reads, rewrite, walk, with_bodies
from lightrt.compiler.passes.arraycode.fusion import computed_at, part_read


def version_loops(body: Body) -> Body:
    likely = {stmt.target for stmt in walk(body) if isinstance(stmt, ir.Assign) and _is_likely(stmt.value)}
    staged = {array for stmt in walk(body) if isinstance(stmt, ir.For) for array in stmt.staged}
    return _visit(body, likely, staged) if likely or staged else body


def _is_likely(value: Expr) -> bool:
    return isinstance(value, ir.Apply) and value.op == "likely"


def _visit(body: Body, likely: set[Var], staged: set[ir.Array]) -> Body:
    result: list[Stmt] = []
    for stmt in body:
        if isinstance(stmt, ir.Assign) and isinstance(stmt.value, ir.Apply) and _is_likely(stmt.value):
            result.append(ir.Assign(stmt.target, stmt.value.args[0]))
        elif isinstance(stmt, ir.For) and stmt.defines in staged:
            result.append(stmt)  # until its store takes it
        elif isinstance(stmt, ir.For) and stmt.staged:
            result += _store(_take_copies(result, stmt.staged), replace(stmt, staged=()), likely)
        elif isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            result += _versions(stmt, TRUE, (stmt,), likely)
        else:
            result.append(with_bodies(stmt, lambda nested: _visit(nested, likely, staged)))
    return tuple(result)


def _take_copies(result: list[Stmt], staged: tuple[ir.Array, ...]) -> Body:
    """Removes the allocations and the loops of these arrays, which only definitions of integers stand between."""
    pointers = {array.data for array in staged}

    def is_copy(stmt: Stmt) -> bool:
        return (
            stmt.data in pointers
            if isinstance(stmt, ir.Allocate)
            else isinstance(stmt, ir.For) and stmt.defines in staged
        )

    copies = tuple(filter(is_copy, result))
    result[:] = itertools.filterfalse(is_copy, result)
    return copies


def _store(copies: Body, loop: ir.For, likely: set[Var]) -> Body:
    producers = {stmt.defines: stmt for stmt in copies if isinstance(stmt, ir.For)}
    computed: dict[ir.Array, dict[Expr, Var]] = {}
    sources: list[ir.Load] = []

    def inline(stmt: Stmt) -> Body | None:
        if not (isinstance(stmt, ir.Load) and stmt.array in producers):
            return None
        body: Body = ()
        if stmt.array not in computed:
            body, computed[stmt.array] = computed_at(producers[stmt.array], stmt)
            sources.extend(each for each in walk(body) if isinstance(each, ir.Load))
        return *body, part_read(stmt, computed[stmt.array])

    direct = replace(loop, body=rewrite(loop.body, inline))
    # The test is of the fast version, in which the steps are constants.
    flags = dict.fromkeys((var for var in reads([direct]) if var in likely), TRUE)
    fast, loaded = substitute(direct, flags), {each.target for each in sources}
    is_safe = may_run_in_place(
        fast, [each for each in walk(fast.body) if isinstance(each, ir.Load) and each.target in loaded]
    )
    if is_safe == FALSE:
        return tuple(part for stmt in (*copies, loop) for part in _versions(stmt, TRUE, (stmt,), likely))
    return _versions(direct, is_safe, (*copies, loop), likely)


def _versions(stmt: Stmt, is_safe: Expr, general: Body, likely: set[Var]) -> Body:
    flags = dict.fromkeys((var for var in reads([stmt]) if var in likely), TRUE)
    condition = all_of([*flags, is_safe])
    if condition == TRUE:
        return (stmt,)
    return (ir.If(condition, (substitute(stmt, flags),), rewrite(clone(general), _as_rare)),)


def _as_rare(stmt: Stmt) -> Body | None:
    if isinstance(stmt, ir.Allocate):
        return (replace(stmt, location=None),)  # the report is of the usual case
    return (replace(stmt, body=rewrite(stmt.body, _as_rare), rare=True),) if isinstance(stmt, ir.For) else None
