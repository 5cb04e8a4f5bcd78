"""Annotations for a kernel's parameters."""

from dataclasses import dataclass as _dataclass
from dataclasses import field as _field
from typing import Any as _Any

import numpy as _np
import numpy.typing as _npt

from lightrt._stored import Record as _Record
from lightrt.language import elements as _elements
from lightrt.language.primitives import at_compile_time as _at_compile_time

__all__ = ["matrix", "ndarray", "struct", "template", "vector"]

_Components = _elements.MatrixType | _elements.OpenMatrixType


@_at_compile_time
def vector(n: int, dtype: _npt.DTypeLike) -> _elements.MatrixType:
    """The type of n-vectors: an annotation, the element of an array, and a constructor."""
    return _elements.MatrixType._of((n,), dtype)


@_at_compile_time
def matrix(n: int, m: int, dtype: _npt.DTypeLike) -> _elements.MatrixType:
    """The type of n by m matrices: an annotation, the element of an array, and a constructor."""
    return _elements.MatrixType._of((n, m), dtype)


def struct(**members: _Any) -> _elements.StructType:
    """The type of structs with members of these types: an annotation, the element of a field, and a constructor."""
    return _elements.StructType._of(members)


@_dataclass(frozen=True, init=False)
class ndarray(_Record):
    """An array parameter, of the given element type and rank if those are given.

    With a vector or matrix type for `dtype`, the last axes of a plain array are the components, and `ndim` counts
    the others.
    """

    dtype: _np.dtype[_Any] | _Components | None
    ndim: int | None
    _clamps: bool = _field(default=False, repr=False)  # set only by Taichi's `boundary="clamp"`

    def __init__(self, dtype: _npt.DTypeLike | _Components | None = None, ndim: int | None = None) -> None:
        if ndim is not None and (not isinstance(ndim, int) or isinstance(ndim, bool)):
            raise TypeError(f"ndim must be an integer, not {ndim!r}")
        if ndim is not None and ndim < 0:
            raise ValueError(f"ndim cannot be negative, but is {ndim}")
        element = dtype if dtype is None or isinstance(dtype, _Components) else _np.dtype(dtype)
        object.__setattr__(self, "dtype", element)
        object.__setattr__(self, "ndim", ndim)


@_dataclass(frozen=True)
class template(_Record):
    """A parameter whose value is known at compile time. Each value gets its own code."""
