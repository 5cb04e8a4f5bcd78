"""Functions that LAPACK or a library call computes, with their derivatives, in the kernel language.

Each takes the library's result as a constant. Its surrogate has the same value, and has the right derivatives.
"""

from typing import Any

import numpy as np

from lightrt.language.derivatives import as_constant, derivative_order, stop_gradient, surrogate
from lightrt.language.intrinsics import static
from lightrt.language.primitives import inlined


def solve(a: Any, b: Any) -> Any:
    """A step of iterative refinement changes no value, and makes one more derivative right."""
    x, inverse = as_constant(np.linalg.solve, a, b), as_constant(np.linalg.inv, a)
    order = derivative_order()
    for _ in static(range(order)):
        x = surrogate(x, x + inverse @ (b - a @ x))
    return x


def inv(a: Any) -> Any:
    x = inverse = as_constant(np.linalg.inv, a)
    order = derivative_order()
    for _ in static(range(order)):
        x = surrogate(x, x - inverse @ (a @ x))
    return x


@inlined
def _log_growth(a: Any) -> Any:
    """log(det(a) / det(stop_gradient(a))), by the series of trace(log(1 + x))."""
    x = as_constant(np.linalg.inv, a) @ (a - stop_gradient(a))
    power, total = x, np.trace(x)
    order = derivative_order()
    for k in static(range(2, order + 1)):
        power = -power @ x
        total += np.trace(power) / k
    return total


def det(a: Any) -> Any:
    value = as_constant(np.linalg.det, a)
    return surrogate(value, value * np.exp(_log_growth(a)))


def slogdet(a: Any) -> Any:
    sign, value = as_constant(np.linalg.slogdet, a)
    return sign, surrogate(value, _log_growth(a))


def sort(a: Any) -> Any:
    return a[as_constant(np.argsort, a)]


#: The library's functions of one array of floats that have a rule, each with the rank that the rule is for.
OF_LIBRARY_CALLS = {np.linalg.det: (det, 2), np.linalg.slogdet: (slogdet, 2), np.sort: (sort, 1)}


def positions(a: Any) -> Any:
    return np.arange(a.size).reshape(a.shape)


def gather(a: Any, at: Any) -> Any:
    return a.ravel()[at]


#: These only copy elements of their first argument. So they can be given its `positions`, and `gather` does the rest.
REARRANGING = frozenset((np.tile, np.repeat, np.take_along_axis, np.delete))
