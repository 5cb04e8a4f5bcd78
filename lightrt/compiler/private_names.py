"""Inside a class, Python reads `__x` as `_Class__x`. This does the same to a function's syntax tree."""

import ast
import copy
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

#: For each kind of node, the member that holds a name which Python changes.
_NAMES = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name", ast.MatchAs: "name"}


def with_private_names(function: Node, owner: str) -> Node:
    """`owner` is the name of the nearest class around the function, or empty."""
    if not (prefix := owner.lstrip("_")) or not any(map(_holds_private_name, ast.walk(function))):
        return function

    def mangled(name: str | None) -> str | None:
        return f"_{prefix}{name}" if _is_private(name) else name

    changed = copy.deepcopy(function)
    for node in ast.walk(changed):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [mangled(name) or name for name in node.names]
        elif (member := _NAMES.get(type(node))) and node is not changed:
            setattr(node, member, mangled(getattr(node, member)))
    return changed


def _is_private(name: str | None) -> bool:
    return name is not None and name.startswith("__") and not name.endswith("__")


def _holds_private_name(node: ast.AST) -> bool:
    if isinstance(node, ast.Global | ast.Nonlocal):
        return any(map(_is_private, node.names))
    return type(node) in _NAMES and _is_private(getattr(node, _NAMES[type(node)]))
