"""What the library of vectors and matrices is built from, besides the public intrinsics.

As with those, the compiler recognises these objects, and their bodies give the same meaning in plain Python.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

INLINED: set[object] = set()
AT_COMPILE_TIME: set[object] = set()


def inlined(function: F) -> F:
    """Mark one of lightrt's own functions as written in the kernel language."""
    INLINED.add(function)
    return function


def at_compile_time(function: F) -> F:
    """Mark a function of constants, which Python runs when a kernel calls it."""
    AT_COMPILE_TIME.add(function)
    return function


_IS_FOR_A_KERNEL = ContextVar("is_for_a_kernel", default=False)


@contextmanager
def running_for_a_kernel() -> Iterator[None]:
    """Around a call that a kernel makes and Python runs, whose result is compiled in."""
    token = _IS_FOR_A_KERNEL.set(True)
    try:
        yield
    finally:
        _IS_FOR_A_KERNEL.reset(token)


def require_host() -> None:
    """Before Python uses the elements of a field, which such a call would see only once."""
    if _IS_FOR_A_KERNEL.get():
        raise RuntimeError("Python cannot use a field's elements on behalf of a kernel")


class Componentwise:
    """The base of vectors and matrices."""

    def _map(self, function: Callable[..., Any], *operands: Any) -> Any:
        raise NotImplementedError


def componentwise(function: F) -> F:
    """Extend a function of numbers to vectors and matrices among its arguments."""

    @functools.wraps(function)
    def extended(*operands: Any) -> Any:
        compound = next((each for each in operands if isinstance(each, Componentwise)), None)
        return function(*operands) if compound is None else compound._map(function, *operands)

    return extended  # type: ignore[return-value]


def require(condition: object, message: str = "a static assertion failed") -> None:
    """In a kernel, the condition must be known at compile time, and a false one is a CompileError."""
    if not condition:
        raise ValueError(message)


def total(terms: Iterable[Any]) -> Any:
    """`sum` without its leading zero, which costs a float addition."""
    return functools.reduce(operator.add, terms)


def epsilon(number: Any) -> float:
    """The relative spacing of floats of this one's type."""
    return float(np.finfo(type(number)).eps)


@componentwise
def typed_like(example: Any, value: Any) -> Any:
    return type(example)(value)


@componentwise
def minimum(first: Any, *others: Any) -> Any:
    """The least of its arguments, component by component."""
    return min((first, *others))


@componentwise
def maximum(first: Any, *others: Any) -> Any:
    """The greatest of its arguments, component by component."""
    return max((first, *others))


@componentwise
def bit_cast(obj: Any, dtype: Any) -> Any:
    """The same bits, as another type of the same width. Outside a kernel, a Python number has that width."""
    held = obj if isinstance(obj, np.generic) else np.array(obj).astype(f"{np.array(obj).dtype.kind}{dtype().itemsize}")
    return held.view(dtype)[()]


@componentwise
def as_unsigned(integer: Any) -> Any:
    """In the unsigned type of its width. Outside a kernel, a Python int has 32 bits."""
    return bit_cast(integer, np.dtype(f"u{getattr(integer, 'itemsize', 4)}").type)


@componentwise
def count_ones(x: Any) -> Any:
    return type(x)(int(as_unsigned(x)).bit_count())


@componentwise
def count_leading_zeros(x: Any) -> Any:
    bits = as_unsigned(x)
    return type(x)(8 * bits.itemsize - int(bits).bit_length())


def address_of(array: Any, indices: Any) -> int:
    """Of an element, as a u64."""
    raise RuntimeError("the address of an element can be taken only inside a kernel")


def taichi_loop_config(
    *,
    block_dim: int | None = None,
    serialize: bool = False,
    parallelize: int | None = None,
    block_dim_adaptive: bool = True,
    bit_vectorize: bool = False,
) -> None:
    """`serialize=True` or `parallelize=1` keeps the next loop in order. The others are hints, and are ignored."""
