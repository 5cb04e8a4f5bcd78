"""What `@vectorize` makes."""

from types import FunctionType
from typing import Any

from lightrt.compiler import signatures
from lightrt.compiler.definition import Definition, attach, define, definition_of
from lightrt.compiler.dialect import Dialect
from lightrt.runtime.dispatch.kernel import Kernel


class Vectorized(Kernel[..., Any]):
    """A kernel with the parameters of a function of numbers, and `out`. The annotations are for the numbers."""

    _is_vectorized = True

    def __init__(self, function: FunctionType, dialect: Dialect, definition: Definition | None = None) -> None:
        if "out" in signatures.signature(function).parameters:
            raise TypeError(f"{function.__qualname__}: a vectorised function gets the parameter `out`; rename yours")
        if definition_of(function) is None:
            attach(define(function), to=function)
        super().__init__(function, dialect, Definition({}, {}))
        self.__signature__ = self._signature
