"""The route of a function that its author gave to numba. It keeps numba's options and meaning."""

from typing import Any

from lightrt import _native
from lightrt.compiler.errors import ArgumentMisuse, CompileError, ForeignCompileError, Unsupported
from lightrt.compiler.frontend.calls import foreign_calls
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_number
from lightrt.compiler.frontend.model.descriptions import describe_object
from lightrt.compiler.frontend.model.values import Value
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route, SlowPath
from lightrt.language.storage import unwrapped


class NjitRoute(Route):
    name, reason = "numba", "it is an njit function"
    follows_annotations = False

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def check(self, request: Request) -> None:
        for name, value in request.arguments.items():
            if request.is_on_gpu(value):
                problem = f"{request.subject.name} is an njit function, but parameter {name!r} is on a GPU"
                raise TypeError(f"{problem}; decorate the plain function with lightrt.kernel, or pass numpy arrays")
        for name, value in request.arguments.items():
            if not _can_pack(value):
                raise self._slow_path(f"parameter {name!r} is {describe_object(value)}")

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        foreign_calls.return_call(tx, self._dispatcher, list(arguments.values()), request.in_batch)

    def fall_back(self, error: CompileError, request: Request) -> BaseException:
        if isinstance(error, Unsupported) or (isinstance(error, ArgumentMisuse) and not request.in_batch):
            return self._slow_path(error._message)
        if isinstance(error, ForeignCompileError) and error.__context__ and not request.in_batch:
            return error.__context__  # numba's own error, as the function itself would raise
        return error

    def _slow_path(self, reason: str) -> SlowPath:
        return SlowPath(reason, "numba's dispatcher", self._dispatcher)


def _can_pack(value: object) -> bool:
    """Exact types only: numba gives subclasses, named tuples and enums types of their own."""
    if type(value) is tuple:
        return all(map(_can_pack, value))
    is_exact_number = is_number(value) and type(value).__module__ in ("builtins", "numpy")
    return value is None or is_exact_number or _native.array_flags(unwrapped(value)) is not None
