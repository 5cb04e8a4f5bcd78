"""Moves a parallel loop's local counter, as in `out[atomic_add(n, 1)] = i`, into memory that its threads share.

A private accumulator cannot serve, because each iteration uses the value so far. The front end writes such a call as
`old = fetch(n)` and then the step of `n`. Plain `old = n; n += 1` has no `fetch`, and keeps its loop in order.
"""

from lightrt.compiler import ir
from lightrt.compiler.ir import Apply, Body, Type, Var
from lightrt.compiler.ir.traversal import assigned, reads, with_bodies
from lightrt.compiler.passes.parallel.reductions import Privatized, as_step


def share_counter(loop: Privatized, var: Var) -> bool:
    """False if the loop reads `var` other than by a `fetch`, or assigns it other than by a step."""
    if not var.type.is_integer:
        return False
    data = Var(f"{var.name}.shared", Type.PTR)
    cell = ir.Array(var.name, var.type, data, (), (), True, frozenset([ir.Buffer(data)]))
    has_fetches = False

    def with_updates(body: Body) -> Body:
        nonlocal has_fetches
        result: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.Assign) and stmt.target is var and (step := as_step(stmt.value, var, True)):
                old = _fetched(result[-1], var) if result else None
                if old:
                    has_fetches = True
                    result.pop()
                result.append(ir.Update(cell, (), *step, old, atomic=True))
            else:
                result.append(with_bodies(stmt, with_updates))
        return tuple(result)

    body = with_updates(loop.body)
    if not has_fetches or var in assigned(body) or var in reads(body):
        return False
    last = Var(var.name, var.type)
    loop.body = body
    loop.before += ir.Stack(data, var.type.bytes), ir.Store(cell, (), var)
    loop.after += ir.Load(last, cell, ()), ir.Assign(var, last)
    return True


def _fetched(stmt: ir.Stmt, var: Var) -> Var | None:
    match stmt:
        case ir.Assign(old, Apply("fetch", (source,))) if source is var:
            return old
    return None
