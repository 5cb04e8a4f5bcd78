"""Taichi's annotations."""

import sys as _sys
from typing import Any as _Any

from lightrt.language import elements as _elements
from lightrt.language import types as _types
from lightrt.language.primitives import at_compile_time as _at_compile_time
from lightrt.language.types import template
from lightrt.taichi import compounds as _compounds
from lightrt.taichi import primitive_types
from lightrt.taichi.missing import missing as _missing
from lightrt.taichi.primitive_types import (
    f32,
    f64,
    float32,
    float64,
    i8,
    i16,
    i32,
    i64,
    int8,
    int16,
    int32,
    int64,
    is_integral,
    is_real,
    is_signed,
    is_tensor,
    u1,
    u8,
    u16,
    u32,
    u64,
    uint1,
    uint8,
    uint16,
    uint32,
    uint64,
)
from lightrt.taichi.settings import resolved as _resolved

__all__ = [
    "f32", "f64", "float32", "float64", "i8", "i16", "i32", "i64", "int8", "int16", "int32", "int64", "is_integral",
    "is_real", "is_signed", "is_tensor", "matrix", "ndarray", "primitive_types", "ref", "sparse_matrix_builder",
    "struct", "template", "u1", "u8", "u16", "u32", "u64", "uint1", "uint8", "uint16", "uint32", "uint64", "vector",
]  # fmt: skip


@_at_compile_time
def vector(n: int | None = None, dtype: _Any = None) -> _Any:
    """With no `n`, it can only be the `dtype` of an array parameter."""
    return _components((n,), dtype)


@_at_compile_time
def matrix(n: int | None = None, m: int | None = None, dtype: _Any = None) -> _Any:
    """With no `n` or no `m`, it can only be the `dtype` of an array parameter."""
    return _components((n, m), dtype)


def _components(shape: _Any, dtype: _Any) -> _elements.MatrixType | _elements.OpenMatrixType:
    if None in shape:
        return _elements.OpenMatrixType(shape, None if dtype is None else _elements.number_type(dtype))
    return _compounds.MatrixType._of(shape, dtype)


def struct(**members: _Any) -> _elements.StructType:
    return _compounds.StructType._of(members)


def ndarray(
    dtype: _Any = None,
    ndim: int | None = None,
    element_dim: int | None = None,
    element_shape: tuple[int, ...] | None = None,
    *,
    needs_grad: bool | None = None,
    boundary: str = "unsafe",
) -> _types.ndarray:
    """`element_dim` and `element_shape` are older ways to say that `dtype` is that of the components.

    With `boundary="clamp"`, an index that is out of range means the nearest that is not.
    """
    if boundary not in ("unsafe", "clamp"):
        raise ValueError(f"boundary must be 'unsafe' or 'clamp', but is {boundary!r}")
    if shape := tuple(element_shape or [None] * (element_dim or 0)):
        if len(shape) > 2 or element_dim not in (None, len(shape)):
            raise ValueError(f"element_dim={element_dim} and element_shape={element_shape} fit no vector or matrix")
        dtype = _components(shape, dtype)
    is_number = dtype is not None and not isinstance(dtype, _types._Components)
    annotation = _types.ndarray(_resolved(dtype) if is_number else dtype, ndim)
    if boundary == "clamp":
        object.__setattr__(annotation, "_clamps", True)
    return annotation


def ref(tp: _Any) -> template:
    """A parameter that a helper may assign to, for its caller to see."""
    return template()


def sparse_matrix_builder() -> type:
    """A plain class, so that a kernel takes any builder of that dtype without being compiled again."""
    from lightrt.taichi.linalg import SparseMatrixBuilder

    return SparseMatrixBuilder


def __getattr__(name: str) -> _Any:
    if name in ("annotations", "compound_types", "ndarray_type", "utils"):  # the files that Taichi has these names in
        return _sys.modules[__name__]
    raise _missing("types", name)
