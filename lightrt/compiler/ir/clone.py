"""Copies of the IR in which some variables are replaced."""

import dataclasses
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Var
from lightrt.compiler.ir.operations import apply, select
from lightrt.compiler.ir.traversal import targets, walk

Node = TypeVar("Node")

#: The nodes that can hold a variable. A Launch's program has variables of its own, so it is not among them.
_FIELDS = {
    kind: [each.name for each in dataclasses.fields(kind)]
    for kind in (*get_args(ir.Stmt), ir.Apply, ir.Array, ir.Axis, ir.Reduction, ir.Site, ir.Output, ir.RawArgument)
}


def substitute(node: Node, replacements: Mapping[Var, Expr]) -> Node:
    """`node` may be an expression, a statement or a body. A variable that it assigns must be replaced by a variable."""
    return _copy(node, {**replacements})


def clone(body: Body, replacements: Mapping[Var, Expr] | None = None) -> Body:
    """A copy that can stand in one program with the original, since it has its own labels and immutable variables.

    The two share their mutable variables, and whatever is defined outside them.
    """
    fresh: dict[Any, Any] = {}
    for stmt in walk(body):
        fresh.update((var, Var(var.name, var.type)) for var in targets(stmt) if not var.mutable)
        if isinstance(stmt, ir.Block):
            fresh[stmt.label] = ir.Label(stmt.label.name)
    return _copy(body, {**fresh, **(replacements or {})})


def transform(node: Node, change: Callable[[ir.Apply], Expr]) -> Node:
    """Replaces each Apply, from the innermost out, by what `change` makes of it."""
    return _copy(node, {}, change)


def _copy(root: Node, copies: dict[Any, Any], change: Callable[[ir.Apply], Expr] | None = None) -> Node:
    """A node with nothing to replace is kept, and an array is copied once, since passes tell arrays by identity."""

    def visit(node: Any) -> Any:
        kind = type(node)
        if kind is Var or kind is ir.Label or (kind is ir.Array and node in copies):
            return copies.get(node, node)
        if kind is not tuple and kind is not frozenset and kind not in _FIELDS:
            return node
        parts = [getattr(node, name) for name in _FIELDS[kind]] if kind in _FIELDS else list(node)
        changed = list(map(visit, parts))
        is_same = all(map(operator.is_, changed, parts))
        copy = node if is_same else kind(*changed) if kind in _FIELDS else kind(changed)
        if kind is ir.Apply and node.op in ("select", "add", "mul") and not is_same:  # it may fold now
            copy = select(*changed[1]) if node.op == "select" else apply(node.op, *changed[1])
        if kind is ir.Array:
            copies[node] = copy
        return change(copy) if change and isinstance(copy, ir.Apply) else copy

    copied: Node = visit(root)
    return copied
