"""Places in the user's source, and the errors that point at them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Location:
    filename: str
    line: int
    function: str
    text: str
    caller: "Location | None" = None  # where the helper that holds this line was inlined

    def __str__(self) -> str:
        here = f'  File "{self.filename}", line {self.line}, in {self.function}'
        if self.text:
            here += f"\n    {self.text}"
        return here if self.caller is None else f"{self.caller}\n{here}"

    @property
    def kernel(self) -> str:
        return self.function if self.caller is None else self.caller.kernel


class CompileError(Exception):
    """A function cannot be compiled. `filename` and `lineno` say where, and `str()` shows the line."""

    __module__ = "lightrt"

    def __init__(self, message: str, location: Location) -> None:
        super().__init__(f"{message}\n{location}")
        self._message = message
        self._location = location
        self.filename = location.filename
        self.lineno = location.line

    @property
    def _brief(self) -> str:
        return f"line {self.lineno} (`{self._location.text}`): {self._message}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._message, self._location)


class Unsupported(CompileError):
    """Python that the kernel language lacks. numba may still be able to compile the function."""


class UndefinedName(CompileError):
    """Neither the function nor its surroundings have the name."""


class PastLimit(CompileError):
    """The function is too large, and translating it again with wider types would not make it smaller."""


class ForeignCompileError(CompileError):
    """numba refused a function. Its own error is the `__context__`."""


class ArgumentMisuse(CompileError, TypeError):
    """The function uses an argument in a way that its kind does not allow, so the call is at fault."""


class BadSubscript(CompileError, IndexError):
    """No array of this rank takes such a subscript. numpy raises IndexError for it."""
