"""Finds the arithmetic whose result is tested for NaN or infinity.

Fast math must not reorder that: `(u + step) - u` is NaN where `u` is, and `step` is not.
"""

import math

from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Var
from lightrt.compiler.ir.traversal import operands, variables, walk


def is_special_test(expr: Expr) -> bool:
    """Whether it compares a float with itself, or with an infinity."""
    if not (isinstance(expr, ir.Apply) and expr.type is ir.Type.BOOL and len(expr.args) == 2):
        return False
    a, b = expr.args
    return a.type.is_float and (a == b or any(isinstance(x, ir.Const) and math.isinf(x.value) for x in (a, b)))


def tested_variables(body: ir.Body) -> set[Var]:
    """The floats that such a test reads, and those that they are computed from."""
    sources: dict[Var, list[Var]] = {}
    reached: list[Var] = []
    for stmt in walk(body):
        if isinstance(stmt, ir.Assign) and stmt.target.type.is_float:
            sources.setdefault(stmt.target, []).extend(variables(stmt.value))
        parts = list(operands(stmt))
        for part in parts:
            if is_special_test(part):
                reached += variables(part)
            elif isinstance(part, ir.Apply):
                parts += part.args
    for var in reached:
        reached += sources.pop(var, ())
    return set(reached)
