"""Bounds on a value, from its type and how it was computed.

A float that becomes an integer must be checked, and a check keeps a loop from being vectorised. In a filter over
pixels the types alone show that no check is needed.
"""

import math
from collections.abc import Mapping

from lightrt.compiler.ir import Apply, Axis, Const, Expr, Var

#: Least and most. A float that may be NaN or infinite has none.
Interval = tuple[float, float]

#: Covers the rounding of each operation, in float32 too.
_SLACK = 1 + 2.0**-20
_LARGEST = 1e37


class Intervals:
    def __init__(self, definitions: Mapping[Var, Expr]) -> None:
        self._definitions = definitions
        self._known: dict[Var, Interval | None] = {}

    def count(self, axis: Axis) -> None:
        """Its index stays between the bounds of a loop."""
        begin, end = self.of(axis.begin), self.of(axis.end)
        if begin and end and begin[0] < end[1]:
            self._known[axis.index] = begin[0], end[1] - 1

    def of(self, expr: Expr) -> Interval | None:
        if isinstance(expr, Const):
            found: Interval | None = (expr.value, expr.value)
        elif isinstance(expr, Apply):
            found = self._of_operation(expr)
        else:
            if expr not in self._known:
                self._known[expr] = self.of(self._definitions[expr]) if expr in self._definitions else None
            found = self._known[expr]
        if not expr.type.is_float:
            fits = found and expr.type.least <= found[0] and found[1] <= expr.type.most
            return found if fits else (expr.type.least, expr.type.most)  # it may have wrapped
        if found is None or not (-_LARGEST < found[0] <= found[1] < _LARGEST):
            return None
        return min(found[0] * _SLACK, found[0] / _SLACK), max(found[1] * _SLACK, found[1] / _SLACK)

    def _of_operation(self, expr: Apply) -> Interval | None:
        operands = expr.args[1:] if expr.op == "select" else expr.args
        known = [interval for interval in map(self.of, operands) if interval]
        if len(known) < len(operands):
            return None
        (a, b), (c, d) = known[0], known[-1]
        match expr.op:
            case "cast" if expr.type.is_float or not operands[0].type.is_float:
                return a, b
            case "add":
                return a + c, b + d
            case "sub":
                return a - d, b - c
            case "neg":
                return -b, -a
            case "abs":
                return 0, max(-a, b)
            case "mul":
                products = (a * c, a * d, b * c, b * d)
                return 0 if operands[0] == operands[1] else min(products), max(products)
            case "div" if c > 1 / _LARGEST:
                return min(a / c, a / d), max(b / c, b / d)
            case "sqrt" if a >= 0:
                return 0, math.sqrt(b)
            case "floor" | "ceil" | "trunc" | "rint":
                return math.floor(a), math.ceil(b)
            case "min" | "max" | "select":
                return min(a, c), max(b, d)
        return None
