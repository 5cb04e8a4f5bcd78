"""What the compiler asks of a back end that can call numba.njit functions. It never imports numba itself."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from lightrt.compiler import ir


def is_foreign(function: object) -> bool:
    return type(function).__module__.startswith("numba.") and hasattr(function, "py_func")


class Refusal(Exception):
    """numba cannot compile a function. Its own error is the `__context__`; this holds the gist of it."""

    def __init__(self, cause: str, filename: str | None, line: int | None) -> None:
        super().__init__(cause)
        self.filename = filename
        self.line = line


class NotCallableHere(Exception):
    """The function compiles, but only numba's dispatcher can call it. The message completes "which ..."."""


class Convention(enum.Enum):
    INLINED = "a helper, linked in so that it can be inlined"
    CALLED = "a whole kernel, launched by a batch: its own machine code is called"
    BOXED = "a whole kernel: the call holds the GIL, makes a Python object of the result and raises by itself"


class ArrayResult(NamedTuple):
    dtype: Any
    ndim: int
    layout: ir.Layout
    is_writable: bool


class ForeignFunction(ir.Callee, ABC):
    """One function, compiled for one list of argument types."""

    result: Any  # None, a numpy dtype, a tuple of these, or `object` if it comes boxed
    unboxed: Any  # what a boxed result holds, in that form but for an ArrayResult; or `object` if it is none of these
    python_entry: Callable[..., Any]  # this very version, for Python to call
    failure_slots: int

    @abstractmethod
    def raise_failure(self, values: Any) -> None: ...


class ForeignCompiler(Protocol):
    def compile(self, function: Any, arguments: ir.Output, convention: Convention) -> ForeignFunction: ...

    def jit(self, function: Callable[..., Any], check_bounds: bool, fast_math: bool) -> Any:
        """With the checks of indices, shapes, overlap and unbound locals that numba leaves out."""

    def lines_that_iterate_arrays(self, function: Any) -> Iterable[int]:
        """In any version of a jitted function compiled so far."""
