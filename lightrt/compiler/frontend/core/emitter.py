"""Collects the statements of the program being built, and the sites at which it can fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.analysis.intervals import Intervals
from lightrt.compiler.errors import CompileError, Location, PastLimit
from lightrt.compiler.ir import Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import TRUE
from lightrt.compiler.limits import MOST_STEPS


class Diverged(Exception):
    """Control cannot reach the code that follows, so translation skips to the end of the enclosing arm."""


@dataclass
class Arm:
    statements: list[Stmt] = field(default_factory=list)
    falls_through: bool = True

    @property
    def body(self) -> ir.Body:
        return tuple(self.statements)


class Emitter:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.arm = Arm()
        self.sites: list[ir.Site] = []
        self._definitions: dict[Var, Expr] = {}
        self.intervals = Intervals(self._definitions)
        self._effort = 0

    def error(self, message: str) -> CompileError:
        return CompileError(message, self.location)

    def count_effort(self, amount: int = 1) -> None:
        self._effort += max(amount, 0)
        if self._effort > MOST_STEPS:
            problem = f"unrolled and inlined, the kernel has over {MOST_STEPS:,} operations, which is the limit"
            raise PastLimit(f"{problem}; use run-time loops and arrays", self.location)

    def emit(self, *statements: Stmt) -> None:
        self.count_effort()
        self.arm.statements += statements

    def leave(self, stmt: ir.Exit | ir.Fail | ir.Return) -> NoReturn:
        self.emit(stmt)
        raise Diverged

    def let(self, expr: Expr, name: str = "t") -> Expr:
        """The present value of `expr`, in a form that is cheap to repeat and that no assignment changes."""
        if isinstance(expr, ir.Const) or (isinstance(expr, Var) and not expr.mutable):
            return expr
        var = Var(name, expr.type)
        self._definitions[var] = expr
        self.emit(ir.Assign(var, expr))
        return var

    @contextmanager
    def nested(self, arm: Arm | None = None) -> Iterator[Arm]:
        """Collect statements apart: in a new arm, or at the end of an earlier one."""
        outer, self.arm = self.arm, arm or Arm()
        try:
            yield self.arm
        except Diverged as diverged:
            diverged.__traceback__ = None  # a cycle through these frames would keep the caller's arguments alive
            self.arm.falls_through = False
        finally:
            self.arm = outer

    def site(self, purpose: str, output: ir.Output, handler: Callable[[Any], None]) -> ir.Site:
        self.require_room(output)
        self.sites.append(ir.Site(len(self.sites), purpose, output, handler))
        return self.sites[-1]

    def require_room(self, output: ir.Output) -> None:
        if len(output.slots) > _native.FRAME_VALUES:
            raise self.error(f"at most {_native.FRAME_VALUES} numbers can be returned or printed at once")

    def failure(self, kind: type[Exception], message: str, *numbers: Expr) -> ir.Site:
        """A site that raises `kind`. The message is a format string over `numbers`, if there are any."""
        location = self.location

        def handler(values: tuple[Any, ...]) -> None:
            raise located(kind, message.format(*values) if values else message, location)

        return self.site(kind.__name__, numbers_output(*numbers), handler)

    def fail_if(self, condition: Expr, site: Callable[[], ir.Site]) -> None:
        if condition == TRUE:
            self.leave(ir.Fail(site()))
        if not isinstance(condition, ir.Const):
            self.emit(ir.If(condition, (ir.Fail(site()),)))

    def raise_if(self, condition: Expr, kind: type[Exception], message: str, *numbers: Expr) -> None:
        self.fail_if(condition, lambda: self.failure(kind, message, *numbers))


def located(kind: type[Exception], message: str, location: Location) -> Exception:
    return kind(f"{message}, in kernel {location.kernel!r}\n{location}")


def tuple_output(items: tuple[ir.Output, ...]) -> ir.Output:
    return ir.Output("tuple", tuple(slot for item in items for slot in item.slots), items)


def numbers_output(*numbers: Expr) -> ir.Output:
    """Each of them 64 bits wide."""
    return tuple_output(
        tuple(
            ir.Output("float" if each.type.is_float else "uint" if each.type is Type.U64 else "int", (each,))
            for each in numbers
        )
    )
