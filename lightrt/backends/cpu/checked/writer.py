"""Writes statements of numba's IR."""

from typing import Any

from numba.core import ir


class Writer:
    """Rebuilds one block. What it writes goes before the statement that is being visited, and has its line."""

    def __init__(self, block: Any) -> None:
        self._scope, self.loc = block.scope, block.loc
        self.body: list[Any] = []

    def let(self, value: Any, target: Any = None) -> Any:
        target = target or self._scope.make_temp(self.loc)
        self.body.append(ir.Assign(value, target, self.loc))
        return target

    def constant(self, value: object, target: Any = None) -> Any:
        return self.let(ir.Const(value, self.loc), target)

    def item(self, whole: Any, position: int) -> Any:
        return self.let(ir.Expr.static_getitem(whole, position, self.constant(position), self.loc))

    def call(self, function: Any, *args: Any) -> Any:
        """An argument that is not a variable is a constant."""
        callee = self.let(ir.Global(function.__name__, function, self.loc))
        given = [each if isinstance(each, ir.Var) else self.constant(each) for each in args]
        return self.let(ir.Expr.call(callee, given, (), self.loc))
