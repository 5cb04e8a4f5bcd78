"""For code that numba compiles: the checks of indices and shapes that numpy makes and numba does not."""

# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba


@numba.njit
def flat_position(flat: Any, index: Any, is_checked: bool) -> Any:
    position = numba.int64(index) + len(flat) if index < 0 else numba.int64(index)
    if is_checked and not 0 <= position < len(flat):
        raise IndexError("index is out of bounds for the array's `flat`")
    return position


@numba.njit
def require_mask(shape: Any, axis: int, mask_shape: Any) -> None:
    for each in range(len(mask_shape)):
        if axis + each >= len(shape) or mask_shape[each] != shape[axis + each]:
            raise IndexError("boolean index did not match indexed array")


@numba.njit
def require_indices(shape: Any, axis: int, indices: Any) -> None:
    for index in indices.flat:
        if not -shape[axis] <= index < shape[axis]:
            raise IndexError("index is out of bounds")


@numba.njit
def require_broadcast(operand: Any, output: Any) -> None:
    """Of two shapes, that the first stretches to the second."""
    fits = len(operand) <= len(output)
    for axis in range(len(operand) if fits else 0):
        fits &= operand[axis] == 1 or operand[axis] == output[axis + len(output) - len(operand)]
    if not fits:
        raise ValueError("an operand could not be broadcast to the shape of the output")


@numba.njit
def require_output(wanted: Any, output: Any) -> None:
    if wanted != output:
        raise ValueError("`out` does not have the shape of the result")


@numba.njit
def require_coefficients(coefficients: Any) -> None:
    if not coefficients.size:
        raise IndexError("a polynomial needs at least one coefficient")
