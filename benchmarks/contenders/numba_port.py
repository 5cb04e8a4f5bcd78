"""Plain Python routines under `njit`, with the changes that a numba user would make by hand."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba import njit, types
from numba.extending import overload


def with_helpers(function: FunctionType, **options: Any) -> Callable[..., Any]:
    """`njit` a copy of the function and of every helper it calls; lightrt must still see the originals."""
    scope = {"reversed": _reversed, **function.__globals__}
    for name in function.__code__.co_names:
        if isinstance(helper := function.__globals__.get(name), FunctionType):
            scope[name] = with_helpers(helper, **options)
    return njit(FunctionType(function.__code__, scope, function.__name__, function.__defaults__), **options)


def _reversed(sequence: Any) -> Any:
    """numba has no `reversed`; teaching it the built-in itself would change it for the whole process."""
    return reversed(sequence)


@overload(_reversed, inline="always")
def _compile_reversed(sequence):
    if isinstance(sequence, types.Array):
        return lambda sequence: sequence[::-1]
    return lambda sequence: range(
        sequence.start + (len(sequence) - 1) * sequence.step, sequence.start - sequence.step, -sequence.step
    )
