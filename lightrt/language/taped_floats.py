"""The floats that launches return under a tape, so that a loss can be summed in Python and still be a target."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt import _native

_nodes = itertools.count()


def _of_power(result: float, x: float, y: float) -> tuple[float, float]:
    by_base = 0.0 if y == 0 else y * x ** (y - 1) if x or y >= 1 else math.inf
    return by_base, result * math.log(x) if x > 0 else 0.0 if x == 0 else math.nan


#: From the result and the operands, the partial derivative by each operand.
_PARTIALS: dict[np.ufunc, Callable[..., tuple[float, ...]]] = {
    np.add: lambda r, x, y: (1, 1),
    np.subtract: lambda r, x, y: (1, -1),
    np.multiply: lambda r, x, y: (y, x),
    np.divide: lambda r, x, y: (1 / y, -r / y),
    np.remainder: lambda r, x, y: (1, -(x // y)),
    np.power: _of_power,
    np.absolute: lambda r, x: (np.sign(x),),
    np.sqrt: lambda r, x: (0.5 / r,),
    np.exp: lambda r, x: (r,),
    np.log: lambda r, x: (1 / x,),
}


def _binary(op: str, ufunc: np.ufunc) -> tuple[Any, Any]:
    """An operator and its reflection."""

    def method(name: str, is_reflected: bool) -> Callable[["TapedFloat", Any], Any]:
        def apply(self: "TapedFloat", other: Any) -> Any:
            result = getattr(float, name)(self, other)
            operands = (other, self) if is_reflected else (self, other)
            return _derived(result, operands, lambda: _PARTIALS[ufunc](result, *map(float, operands)))

        return apply

    return method(f"__{op}__", False), method(f"__r{op}__", True)


def _derived(result: Any, operands: tuple[Any, ...], partials: Callable[[], tuple[float, ...]]) -> Any:
    tape = _native.current_tape()
    if not hasattr(tape, "_note_arithmetic") or type(result) is not float:
        return result
    made = TapedFloat(result)
    pairs = zip(operands, partials(), strict=True)
    tape._note_arithmetic(made._node, [(x._node, partial) for x, partial in pairs if isinstance(x, TapedFloat)])
    return made


class TapedFloat(float):
    """While a tape is open, that records its arithmetic. It holds no reference to the tape."""

    __slots__ = ("_node",)

    def __init__(self, _: float) -> None:
        self._node = next(_nodes)

    __add__, __radd__ = _binary("add", np.add)
    __sub__, __rsub__ = _binary("sub", np.subtract)
    __mul__, __rmul__ = _binary("mul", np.multiply)
    __truediv__, __rtruediv__ = _binary("truediv", np.divide)
    __mod__, __rmod__ = _binary("mod", np.remainder)
    __pow__, __rpow__ = _binary("pow", np.power)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """numpy's scalars come here for their arithmetic too. What cannot be followed is refused, not dropped."""
        plain = [float(each) if isinstance(each, TapedFloat) else each for each in inputs]
        result = getattr(ufunc, method)(*plain, **options)
        if _native.current_tape() is None or np.asarray(result).dtype.kind not in "fc":
            return result
        if method != "__call__" or ufunc not in _PARTIALS or not isinstance(result, np.floating):
            remedy = "Do it in a kernel, or take lr.stop_gradient(...) of the float"
            raise TypeError(f"a tape cannot follow a float through this use of np.{ufunc.__name__}. {remedy}")
        with np.errstate(all="ignore"):
            return _derived(float(result), inputs, lambda: _PARTIALS[ufunc](result, *map(np.float64, plain)))

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return _derived(abs(float(self)), (self,), lambda: _PARTIALS[np.absolute](None, float(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain float."""
        return float, (float(self),)


def note_result(seed: int, boxed: tuple[float], is_counted: bool = True) -> TapedFloat:
    """The launch that is ending has returned this float, whose adjoint is that seed of its reverse sweep."""
    made = TapedFloat(*boxed)
    _native.current_tape()._note_result(made._node, seed, is_counted)
    return made


def note_state(seed: int, boxed: tuple[float]) -> TapedFloat:
    """As `note_result`, for a float assigned to an object. That is boxed before the tape counts the launch."""
    return note_result(seed, boxed, is_counted=False)


def note_arguments(boxed: tuple[Any, ...]) -> Any:
    """The launch that is ending has returned the first of these, and was given the others."""
    result, *given = boxed
    _native.current_tape()._note_arguments([each._node for each in given])
    return result
