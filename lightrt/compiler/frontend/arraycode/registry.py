"""The table of numpy's functions that lightrt fuses. A new one is a function with `@fuses` above it."""

import contextlib
import copy
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.core.constants import dtype_named_by, items_of, known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Number, Static, Tuple, Value
from lightrt.compiler.ir.outputs import numbers_output

Handler = Callable[..., Value]

#: Each handler takes the translator, and then the function's own parameters as compile-time values.
FUNCTIONS: dict[object, Handler] = {}
METHODS: dict[str, Handler] = {}

_H = TypeVar("_H", bound=Handler)


class NotFused(Exception):
    """This use of the function has no loops of ours, so it becomes a library call. Nothing has been written yet."""


def fuses(*functions: object) -> Callable[[_H], _H]:
    """A string names a method of arrays."""

    def register(handler: _H) -> _H:
        METHODS.update((each, handler) for each in functions if isinstance(each, str))
        FUNCTIONS.update((each, handler) for each in functions if not isinstance(each, str))
        return handler

    return register


def is_none(value: Value) -> bool:
    return isinstance(value, Static) and value.value is None


def option(tx: Translator, value: Value) -> Any:
    """An argument that shapes the loops, such as an axis. A number that the kernel is given is compiled in for it."""
    if isinstance(value, Number) and value.reference:
        return tx.captures.specialize(value.reference)
    if isinstance(value, Tuple | Static) and (items := items_of(tx, value)) is not None:
        return tuple(option(tx, item) for item in items)
    try:
        return known_value(tx, value)
    except CompileError:
        raise NotFused from None


def dtype_option(tx: Translator, value: Value) -> np.dtype[Any] | None:
    return None if is_none(value) else dtype_named_by(tx, value)[0]


@contextlib.contextmanager
def numpy_errors(tx: Translator) -> Iterator[None]:
    """For asking numpy itself about dtypes and ranks. What it raises now, the kernel raises when it gets here."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        if isinstance(error, CompileError):
            raise
        model, location = error.with_traceback(None), tx.location
    else:
        return

    def handler(_: object) -> None:
        again = copy.copy(model)
        again.__notes__ = [f"in kernel {location.kernel!r}\n{location}"]
        raise again

    tx.leave(ir.Fail(tx.site(type(model).__name__, numbers_output(), handler)))


def library_name(function: Any) -> str | None:
    """The full name of a function of numpy's or scipy's. Such a function is not written to be inlined."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{library_name(owner)}.{function.__name__}"
    distribution = getattr(owner, "name", None)
    if isinstance(distribution, str) and getattr(sys.modules.get("scipy.stats"), distribution, None) is owner:
        return f"scipy.stats.{distribution}.{function.__name__}"
    module = getattr(function, "__module__", None)
    if isinstance(function, np.ufunc) and module is None:
        module = "numpy" if getattr(np, function.__name__, None) is function else "scipy.special"
    is_function = (owner is None or isinstance(owner, ModuleType)) and hasattr(function, "__name__")
    if not (is_function and isinstance(module, str) and module.partition(".")[0] in ("numpy", "scipy")):
        return None
    public = itertools.takewhile(lambda part: not part.startswith("_"), module.split("."))
    return ".".join((*public, function.__name__))
