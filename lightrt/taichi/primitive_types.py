"""`ti.f32` and its kin. Each stands for one of numpy's scalar types, which it equals, and has Taichi's name for it."""

from typing import Any

import numpy as np

from lightrt.language.elements import CompoundType, MatrixType
from lightrt.language.primitives import at_compile_time


class DataType(type):
    """The class of these types. Nothing is an instance of them alone: calling one makes a number of numpy's."""

    @property
    def _numpy(cls) -> Any:
        return cls.__mro__[1]

    def to_string(cls) -> str:
        return cls.__name__

    __str__ = __repr__ = to_string

    def __call__(cls, *value: Any) -> Any:
        return cls._numpy(*value)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls._numpy or (isinstance(other, np.dtype) and other == cls._numpy)

    def __hash__(cls) -> int:
        return hash(cls._numpy)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls._numpy)


_BY_NUMPY_TYPE: dict[type, Any] = {}


def _named(name: str, numpy_type: type) -> Any:
    return _BY_NUMPY_TYPE.setdefault(numpy_type, DataType(name, (numpy_type,), {"__module__": "lightrt.taichi"}))


f32, f64 = _named("f32", np.float32), _named("f64", np.float64)
i8, i16, i32, i64 = (_named(f"i{bits}", np.dtype(f"int{bits}").type) for bits in (8, 16, 32, 64))
u8, u16, u32, u64 = (_named(f"u{bits}", np.dtype(f"uint{bits}").type) for bits in (8, 16, 32, 64))
u1 = _named("u1", np.bool_)

float32, float64, int8, int16, int32, int64 = f32, f64, i8, i16, i32, i64
uint1, uint8, uint16, uint32, uint64 = u1, u8, u16, u32, u64

real_types = [f32, f64, float]
integer_types = [i8, i16, i32, i64, u1, u8, u16, u32, u64, int, bool]
all_types = real_types + integer_types


def to_taichi_type(dt: Any) -> Any:
    """Of a dtype of numpy's."""
    dtype = np.dtype(dt)
    if (found := _BY_NUMPY_TYPE.get(np.dtype(dtype.name).type)) is None:
        raise TypeError(f"lightrt.taichi has no type for {dtype}")
    return found


def _kind(dt: Any) -> str:
    return "compound" if isinstance(dt, CompoundType) else np.dtype(dt).kind


@at_compile_time
def is_integral(dt: Any) -> bool:
    return _kind(dt) in ("b", "i", "u")


@at_compile_time
def is_signed(dt: Any) -> bool:
    """Whether it is a signed integer."""
    return _kind(dt) == "i"


@at_compile_time
def is_real(dt: Any) -> bool:
    return _kind(dt) == "f"


@at_compile_time
def is_tensor(dt: Any) -> bool:
    return isinstance(dt, MatrixType)
