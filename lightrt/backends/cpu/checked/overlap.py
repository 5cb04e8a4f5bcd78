"""For code that numba compiles: numpy reads all of a statement's operands before it writes, and numba does not."""

# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba


@numba.njit
def apart(source: Any, target: Any) -> Any:
    """`source`, or a copy if writing `target` could change it."""
    (first, end), (target_first, target_end) = _byte_range(source), _byte_range(target)
    return source.copy() if first < target_end and target_first < end else source


@numba.njit
def apart_or_same(source: Any, target: Any) -> Any:
    """For an element-wise operation, in which it does no harm if each element is read and written in one place."""
    if source.ctypes.data == target.ctypes.data and source.shape == target.shape and source.strides == target.strides:
        return source
    return apart(source, target)


@numba.njit
def _byte_range(array: Any) -> tuple[int, int]:
    first = last = numba.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        first, last = first + min(reach, 0), last + max(reach, 0)
    return first, last + array.itemsize
