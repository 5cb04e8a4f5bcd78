"""Replaces each immutable variable that only renames another. Fusion leaves one for every temporary that it removes."""

from collections.abc import Container

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.traversal import rewrite


def propagate_copies(body: Body, live_after: Container[Var] = ()) -> Body:
    originals: dict[Var, Expr] = {}

    def visit(stmt: Stmt) -> Body | None:
        match stmt:
            case ir.Assign(Var(mutable=False) as copy, Var(mutable=False) as source) if copy not in live_after:
                originals[copy] = originals.get(source, source)
                return ()
        return None

    return substitute(rewrite(body, visit), originals)
