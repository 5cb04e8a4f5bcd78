"""The floats that launches return under a tape, so that a loss can be summed in Python and still be a target."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from lightrt import _native

_nodes = itertools.count()


def _binary(op: str, partials: Callable[[float, float, float], tuple[float, float]]) -> tuple[Any, Any]:
    """An operator and its reflection. `partials` takes the result and both operands."""

    def method(name: str, is_reflected: bool) -> Callable[["TapedFloat", Any], Any]:
        def apply(self: "TapedFloat", other: Any) -> Any:
            result = getattr(float, name)(self, other)
            operands = (other, self) if is_reflected else (self, other)
            return _derived(result, operands, lambda: partials(result, *map(float, operands)))

        return apply

    return method(f"__{op}__", False), method(f"__r{op}__", True)


def _derived(result: Any, operands: tuple[Any, ...], partials: Callable[[], tuple[float, ...]]) -> Any:
    tape = _native.current_tape()
    if tape is None or type(result) is not float:
        return result
    made = TapedFloat(result)
    pairs = zip(operands, partials(), strict=True)
    tape._note_arithmetic(made._node, [(x._node, partial) for x, partial in pairs if isinstance(x, TapedFloat)])
    return made


def _of_power(result: float, x: float, y: float) -> tuple[float, float]:
    by_base = 0.0 if y == 0 else y * x ** (y - 1) if x or y >= 1 else math.inf
    return by_base, result * math.log(x) if x > 0 else 0.0 if x == 0 else math.nan


class TapedFloat(float):
    """While a tape is open, that records its arithmetic. It holds no reference to the tape."""

    __slots__ = ("_node",)

    def __init__(self, _: float) -> None:
        self._node = next(_nodes)

    __add__, __radd__ = _binary("add", lambda r, x, y: (1, 1))
    __sub__, __rsub__ = _binary("sub", lambda r, x, y: (1, -1))
    __mul__, __rmul__ = _binary("mul", lambda r, x, y: (y, x))
    __truediv__, __rtruediv__ = _binary("truediv", lambda r, x, y: (1 / y, -r / y))
    __mod__, __rmod__ = _binary("mod", lambda r, x, y: (1, -(x // y)))
    __pow__, __rpow__ = _binary("pow", _of_power)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return _derived(abs(float(self)), (self,), lambda: ((self > 0) - (self < 0),))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain float."""
        return float, (float(self),)


def note_result(seed: int, boxed: tuple[float]) -> TapedFloat:
    """The launch that is ending has returned this float, whose adjoint is that seed of its reverse sweep."""
    made = TapedFloat(*boxed)
    _native.current_tape()._latest_launch().results.append((seed, made._node))
    return made


def note_arguments(boxed: tuple[Any, ...]) -> Any:
    """The launch that is ending has returned the first of these, and was given the others."""
    result, *given = boxed
    _native.current_tape()._latest_launch().arguments.extend(each._node for each in given)
    return result
