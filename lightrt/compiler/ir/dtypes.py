"""numpy's element types and the IR's."""

from typing import Any

import numpy as np

from lightrt.compiler.ir import Type

SUPPORTED = "bool, an integer type, float32, float64, complex64 or complex128"

#: The kinds of number that a parameter of each kind accepts, by numpy's letters.
CONVERTIBLE_KINDS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}

_TYPES = {(type.kind, type.bytes): type for type in Type if type is not Type.PTR}
_TYPES |= {("c", 8): Type.F32, ("c", 16): Type.F64}


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and (dtype.kind, dtype.itemsize) in _TYPES


def part_type(dtype: np.dtype[Any]) -> Type:
    """The type of an element, or of each part of a complex one."""
    return _TYPES[dtype.kind, dtype.itemsize]


def dtype_of(type: Type, is_complex: bool = False) -> np.dtype[Any]:
    return np.dtype(f"c{2 * type.bytes}" if is_complex else f"{type.kind}{type.bytes}")
