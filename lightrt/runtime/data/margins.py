"""Memory for arrays whose indices nobody checks."""

import math
from typing import Any

import numpy as np

#: In bytes. A margin that is never touched costs address space alone.
_LEAST_MARGIN, _MOST_MARGIN = 1 << 10, 1 << 28


def padded_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """With a margin at each end, which takes indices that are up to two out of range on every axis at once.

    Indices are not checked, and Taichi keeps its fields in one large block, so its programs survive such stencils.
    """
    if min(shape, default=0) <= 0:
        return np.zeros(shape, dtype)
    reach = 2 * sum(math.prod(shape[axis + 1 :]) for axis in range(len(shape))) * dtype.itemsize
    margin = min(math.ceil(reach / _LEAST_MARGIN) * _LEAST_MARGIN, _MOST_MARGIN) // dtype.itemsize
    return np.zeros(math.prod(shape) + 2 * margin, dtype)[margin:-margin].reshape(shape)
