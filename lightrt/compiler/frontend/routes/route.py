"""What a route is: one way for a decorated function to become a program. choice.py picks the first to try."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Value
from lightrt.compiler.frontend.routes.request import Request


class SlowPath(Exception):
    """No program can serve the call, for the reason given. The launcher can only pass its arguments to `function`."""

    def __init__(self, reason: str, through: str, function: Callable[..., object]) -> None:
        super().__init__(reason)
        self.description = f"went through {through}: {reason}"
        self.function = function


class Route(ABC):
    name: str  # in the report: who compiles the function
    reason: str = ""  # in the report: why it takes this route
    follows_annotations = True  # whether the arguments must be what the function's annotations say

    def check(self, request: Request) -> None:  # noqa: B027 (most routes take any call)
        """Raises if this route cannot serve the call, before anything is translated."""

    @abstractmethod
    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        """Emit the body of the program, up to and including its returns."""

    def fall_back(self, error: CompileError, request: Request) -> "Route | BaseException":
        """After `translate` has raised `error`: the route to try next, or else what to raise."""
        return error
