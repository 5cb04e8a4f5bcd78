"""Inside a class, Python reads `__x` as `_Class__x`. This does the same to a function's syntax tree."""

import ast
import copy
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

#: For each kind of node, the member that holds a name which Python changes.
_NAMES = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name", ast.MatchAs: "name"}


def with_private_names(function: Node, statement: ast.stmt) -> Node:
    """`statement` is the one at the top of the file that holds the function."""
    classes = [each for each in ast.walk(statement) if isinstance(each, ast.ClassDef) and function in ast.walk(each)]
    if not classes or not (prefix := classes[-1].name.lstrip("_")):
        return function

    def mangled(name: str | None) -> str | None:
        return f"_{prefix}{name}" if name and name.startswith("__") and not name.endswith("__") else name

    changed = copy.deepcopy(function)
    for node in ast.walk(changed):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [mangled(name) or name for name in node.names]
        elif (member := _NAMES.get(type(node))) and node is not changed:
            setattr(node, member, mangled(getattr(node, member)))
    return changed
