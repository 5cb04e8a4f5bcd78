"""The functions that mean something special inside a kernel.

The compiler recognises these objects and never runs their bodies. The bodies give the same meaning in plain
Python where there is one, so that a helper can be called, and debugged, outside a kernel too.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

import numpy as np
import numpy.typing as npt

from lightrt.language.matrix import Index, Matrix
from lightrt.language.primitives import componentwise, inlined

T = TypeVar("T")


@overload
def static(value: T, /) -> T: ...
@overload
def static(value: Any, second: Any, /, *others: Any) -> tuple[Any, ...]: ...


def static(value: Any, /, *others: Any) -> Any:
    """Evaluate `value` at compile time. A loop over it is unrolled, and an `if` on it keeps one arm."""
    return (value, *others) if others else value


class ndrange:
    """The indices of a box. Each bound is a stop, or a pair (start, stop)."""

    def __init__(self, *bounds: int | tuple[int, int]) -> None:
        self._axes = [range(*bound) if isinstance(bound, tuple | list) else range(bound) for bound in bounds]

    @property
    def _bounds(self) -> tuple[tuple[int, int], ...]:
        """A kernel can loop over any object that has these, and takes them never to change."""
        return tuple((axis.start, axis.stop) for axis in self._axes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._axes[0]) if len(self._axes) == 1 else itertools.product(*self._axes)


def grouped(over: npt.NDArray[Any] | ndrange) -> Iterator[Any]:
    """The indices of an array or an `ndrange`, each as one vector, whatever the rank."""
    if not isinstance(over, ndrange):
        firsts = getattr(over, "offset", None) or [0] * len(over.shape)
        over = ndrange(*((first, first + extent) for first, extent in zip(firsts, over.shape, strict=True)))
    return map(Index, itertools.product(*over._axes))


def loop_config(*, parallel: bool) -> None:
    """Declare the iterations of the next loop independent (True), or keep them in order (False)."""


def cast(value: Any, dtype: npt.DTypeLike) -> Any:
    """Convert a number, or each component. Integers wrap, and floats are truncated towards zero."""
    if isinstance(value, Matrix):
        return value.cast(dtype)
    target = np.dtype(dtype)
    if target.kind in "iu":
        return np.uint64(int(value) % 2**64).astype(target)
    return target.type(value)


@componentwise
def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, with both evaluated, and component by component."""
    chosen, other = (if_true, if_false) if condition else (if_false, if_true)
    return type(other)(chosen) if isinstance(other, np.floating) and type(chosen) in (int, float) else chosen


def _only_in_kernels(name: str) -> RuntimeError:
    return RuntimeError(f"lightrt.{name} can be used only inside a kernel")


def random(dtype: npt.DTypeLike = float) -> Any:
    """A uniform random number: in [0, 1) for a float type, over the whole type for an integer one."""
    raise _only_in_kernels("random")


def randn(dtype: npt.DTypeLike = float) -> Any:
    """A standard normal number, from the stream of `random`."""
    raise _only_in_kernels("randn")


def _atomic(operation: str) -> Callable[[Any, Any], Any]:
    def atomic(target: Any, value: Any) -> Any:
        raise _only_in_kernels(atomic.__name__)

    atomic.__name__ = atomic.__qualname__ = f"atomic_{operation}"
    atomic.__doc__ = f"Apply `{operation}` to an array element, losing no update, and return its old value."
    return atomic


atomic_add = _atomic("add")
atomic_sub = _atomic("sub")
atomic_mul = _atomic("mul")
atomic_min = _atomic("min")
atomic_max = _atomic("max")
atomic_and = _atomic("and")
atomic_or = _atomic("or")
atomic_xor = _atomic("xor")


@inlined
def fill(array: Any, value: Any) -> None:
    """What `array.fill(value)` means in a kernel."""
    for index in grouped(array):
        array[index] = value
