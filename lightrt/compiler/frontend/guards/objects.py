"""What kind of Python object a value is to a kernel, and how messages describe it."""

import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe_object
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported
from lightrt.language.storage import ArrayImporter, gpu_of, is_array, is_cupy, unwrapped

#: Their members are taken to be constant.
_LIBRARIES = ("builtins", "math", "cmath", "operator", "numpy", "lightrt")


class UnusableObject(Exception):
    """No kernel can take this object. The message says why, and what to do."""


def is_number(value: object) -> bool:
    if isinstance(value, np.generic):
        return type(value) is value.dtype.type and is_supported(value.dtype)
    return isinstance(value, int | float | complex)


def is_random_source(value: object) -> bool:
    """Imports nothing: whoever has one has imported numpy.random."""
    module = sys.modules.get("numpy.random")
    return module is not None and type(value) in (module.Generator, module.RandomState)


def is_library(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in _LIBRARIES


def is_library_code(function: FunctionType) -> bool:
    """Such a function is written for whole arrays or Python objects; its source would only confuse."""
    package = (function.__module__ or "").partition(".")[0]
    return package in ("numpy", "scipy", "numba", "random", "statistics", "lightrt")


def borrow(importer: ArrayImporter, array: object) -> _native.BorrowedArray:
    try:
        return importer(array)
    except BufferError as error:
        raise UnusableObject(str(error)) from None
    except Exception as error:  # another library's code may raise anything
        raise UnusableObject(f"it does not lend its memory ({type(error).__name__}: {error})") from error


def array_flags(value: Any) -> int | None:
    """The launcher's flags for an array that it can use, or None for something that is no array."""
    flags = _native.array_flags(value)
    if not is_array(value):
        return None
    if flags is None:
        raise UnusableObject("its class changes what its elements mean; pass its .data or np.asarray(...) of it")
    if isinstance(value, np.ndarray) and value.dtype.names:
        return flags  # each field is judged when it is used
    if not value.dtype.isnative:
        raise UnusableObject("its byte order is not native; convert it with .astype(dtype.newbyteorder('='))")
    if not is_supported(value.dtype):
        raise UnusableObject(f"its elements must be {SUPPORTED}; convert it with .astype(...)")
    return flags


def python_dtype(kind: type, float_type: Type) -> np.dtype[Any]:
    """How a Python bool, int, float or complex is held at run time."""
    sizes = {bool: "b1", int: "i8", float: f"f{float_type.bytes}", complex: f"c{2 * float_type.bytes}"}
    return np.dtype(sizes[kind])


def describe_value(value: Any) -> str:
    if isinstance(value, _native.BorrowedArray):
        return f"a {value.ndim}-D {value.dtype} {type(value.original).__name__}"
    return f"a {value.ndim}-D {value.dtype} cupy array" if is_cupy(type(value)) else describe_object(value)


def describe_kind(value: Any) -> str:
    """What the value's type key says."""
    value = unwrapped(value)
    flags = _native.array_flags(value)
    if flags is None:
        return "None" if value is None else type(value).__name__
    traits = [views.layout_name(flags)]
    traits += ["unaligned"] * (not flags & _native.FLAG_ALIGNED)
    traits += ["read-only"] * (not flags & _native.FLAG_WRITEABLE)
    traits += [f"on GPU {gpu_of(value)}"] if flags & _native.FLAG_CUDA else []
    return f"{describe_value(value)} ({', '.join(traits)})"
