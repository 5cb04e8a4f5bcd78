"""Value numbering: integer expressions that are sure to be equal get the same number."""

from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Var
from lightrt.compiler.ir.traversal import is_steady


class ValueNumbers:
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._defined: dict[Var, int] = {}

    def of(self, expr: Expr) -> int:
        """It must be steady."""
        if isinstance(expr, Var) and expr in self._defined:
            return self._defined[expr]
        if isinstance(expr, ir.Apply):
            return self._number((expr.op, expr.type, *map(self.of, expr.args)))
        return self._number(repr(expr) if isinstance(expr, ir.Const) else expr)  # 0.0 equals -0.0, but is not the same

    def define(self, stmt: ir.Assign | ir.Index) -> None:
        """From now on its target has the number of its value, if that is a steady integer."""
        if isinstance(stmt, ir.Index):
            if is_steady(stmt.target, stmt.index, stmt.extent):
                self._defined[stmt.target] = self._number((ir.Index, self.of(stmt.index), self.of(stmt.extent)))
        elif stmt.target.type is ir.Type.I64 and is_steady(stmt.target, stmt.value):
            self._defined[stmt.target] = self.of(stmt.value)

    def _number(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))
