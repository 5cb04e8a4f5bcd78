"""The builder as the front end uses it: it knows the user's line, makes sites that raise, and limits its work."""

from collections.abc import Callable
from typing import Any

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.analysis.intervals import Intervals
from lightrt.compiler.errors import CompileError, Location, PastLimit
from lightrt.compiler.ir import Expr, Stmt
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.operations import TRUE
from lightrt.compiler.ir.outputs import numbers_output
from lightrt.compiler.limits import MOST_STEPS


class Emitter(Builder):
    def __init__(self, location: Location) -> None:
        super().__init__()
        self.location = location
        self.sites: list[ir.Site] = []
        self.intervals = Intervals(self.definitions)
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
        super().emit(*statements)

    def site(self, purpose: str, output: ir.Output, handler: Callable[[Any], object]) -> ir.Site:
        self.require_room(output)
        self.sites.append(ir.Site(len(self.sites), purpose, output, handler, self.location))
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
