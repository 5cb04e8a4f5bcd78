"""Collects statements into bodies, and notices where control cannot go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NoReturn

from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Stmt, Var


class Diverged(Exception):
    """Control cannot reach the code that follows, so the caller skips to the end of the enclosing arm."""


@dataclass
class Arm:
    """A body that is being written."""

    statements: list[Stmt] = field(default_factory=list)
    falls_through: bool = True
    outer: "Arm | None" = field(default=None, repr=False)  # the body that it will be part of
    given: tuple[Var, ...] = ()  # defined at its start, by the loop whose body it is

    @property
    def body(self) -> ir.Body:
        return tuple(self.statements)


class Builder:
    def __init__(self) -> None:
        self.arm = Arm()  # where statements go
        self.definitions: dict[Var, Expr] = {}  # of the variables that `let` has made

    def emit(self, *statements: Stmt) -> None:
        self.arm.statements += statements

    def leave(self, stmt: ir.Exit | ir.Fail | ir.Return) -> NoReturn:
        self.emit(stmt)
        raise Diverged

    def let(self, expr: Expr, name: str = "t") -> Expr:
        """The present value of `expr`, in a form that is cheap to repeat and that no assignment changes."""
        if isinstance(expr, ir.Const) or (isinstance(expr, Var) and not expr.mutable):
            return expr
        var = Var(name, expr.type)
        self.definitions[var] = expr
        self.emit(ir.Assign(var, expr))
        return var

    @contextmanager
    def nested(self, arm: Arm | None = None) -> Iterator[Arm]:
        """Collect statements apart: in a new arm, or at the end of an earlier one."""
        outer, self.arm = self.arm, arm or Arm(outer=self.arm)
        try:
            yield self.arm
        except Diverged as diverged:
            diverged.__traceback__ = None  # a cycle through these frames would keep the caller's arguments alive
            self.arm.falls_through = False
        finally:
            self.arm = outer
