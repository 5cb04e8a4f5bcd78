"""A workload's kernel, taken apart into the pieces that each peer spells in its own way.

This reads only what the workloads use: float64 arrays, scalars annotated `float`, and one outermost loop.
"""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lightrt.runtime.dispatch.kernel import Kernel


@dataclass(frozen=True)
class Axis:
    index: str
    start: int
    count: str


@dataclass(frozen=True)
class Loop:
    name: str
    ranks: dict[str, int]  # Of each parameter, with 0 for a scalar.
    before: list[str]
    axes: list[Axis]
    body: list[str]
    result: str | None


def take_apart(kernel: Kernel, *, float64: str, math: str) -> Loop:
    """`float64` and `math` are the peer's names for that type and for the home of `sin` and `cos`."""
    function = kernel.__wrapped__
    (tree,) = ast.parse(inspect.getsource(function)).body
    ranks = {each.arg: 0 if each.annotation else _rank(each.arg, tree) for each in tree.args.args}
    statements = _Respell(function, float64, math).visit(tree).body
    result = ast.unparse(statements.pop().value) if isinstance(statements[-1], ast.Return) else None
    *before, loop = statements
    return Loop(tree.name, ranks, _lines(before), _axes(loop), _lines(loop.body), result)


def _rank(array: str, tree: ast.AST) -> int:
    uses = (node for node in ast.walk(tree) if isinstance(node, ast.Subscript) and ast.unparse(node.value) == array)
    return len(_items(next(uses).slice))


def _axes(loop: ast.For) -> list[Axis]:
    indices = [index.id for index in _items(loop.target)]
    match loop.iter:
        case ast.Name(array):
            return [Axis(index, 0, f"{array}.shape[{axis}]") for axis, index in enumerate(indices)]
        case ast.Call(ast.Name("range"), arguments):
            bounds = [arguments]
        case ast.Call(ast.Attribute(attr="ndrange"), arguments):
            bounds = [pair.elts for pair in arguments]
        case other:
            raise NotImplementedError(f"no port for a loop over {ast.unparse(other)}")
    return [
        Axis(index, start.value, f"{ast.unparse(stop)} - {start.value}")
        for index, (start, stop) in zip(indices, bounds, strict=True)
    ]


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _lines(statements: list[ast.stmt]) -> list[str]:
    return ast.unparse(ast.fix_missing_locations(ast.Module(statements, []))).splitlines()


class _Respell(ast.NodeTransformer):
    def __init__(self, function: Callable[..., Any], float64: str, math: str) -> None:
        self._captured = inspect.getclosurevars(function).globals
        self._float64 = float64
        self._math = math

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        # Taichi and Warp would round a bare literal to float32.
        return ast.Call(ast.Name(self._float64), [node], []) if isinstance(node.value, float) else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(value := self._captured.get(node.id), float):
            return self.visit_Constant(ast.Constant(value))
        return ast.Name(self._math) if node.id == "math" else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.target, ast.Name):
            return node
        # On an array element, Taichi and Warp would make `+=` atomic, which no kernel here needs.
        return ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value))
