"""Functions that change a derivative and no value. The compiler recognises them; their bodies are for plain Python."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

T = TypeVar("T")


def stop_gradient(x: T, /) -> T:
    """The same value, as a constant to every derivative. An array is copied, so that it cannot change with `x`."""
    if isinstance(x, tuple):
        return tuple(map(stop_gradient, x))  # type: ignore[return-value]
    return deepcopy(x.detach() if hasattr(x, "detach") else x)


def surrogate(value: T, other: Any, /) -> T:
    """`value`, with the derivative of `other`. So a rule for a derivative can be written in the kernel language."""
    return value


def as_constant(function: Callable[..., T], /, *args: Any) -> T:
    """The result of the call, with no derivative. So the function need not have one."""
    return function(*args)


def is_active(*matrices: Any) -> bool:
    """In code that is differentiated: whether the derivative depends on that of any of these."""
    return False


def derivative_order() -> int:
    """How many times the code around this call is being differentiated. It is known at compile time, but
    must be called outside `static(...)`, whose calls Python runs."""
    return 0


def stop_grad(x: Any) -> None:
    """Taichi's: all that the kernel reads from this field is a constant to its derivatives."""
