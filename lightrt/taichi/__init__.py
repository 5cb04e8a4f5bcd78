"""Taichi 1.7's names, defaults and rules, on lightrt: `import lightrt.taichi as ti`. See docs/taichi.md."""

import enum as _enum
from builtins import abs, pow  # noqa: UP029 (ti.abs and ti.pow are these)
from collections.abc import Callable as _Callable
from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from types import SimpleNamespace as _SimpleNamespace
from typing import Any as _Any
from typing import TypeVar as _TypeVar

from numpy import acos, asin, atan2, cos, exp, log, sin, sqrt, tan, tanh

from lightrt.compiler.errors import CompileError as _CompileError
from lightrt.language.decompositions import polar_decompose, solve, svd
from lightrt.language.derivatives import stop_grad
from lightrt.language.intrinsics import (
    atomic_add,
    atomic_and,
    atomic_max,
    atomic_min,
    atomic_mul,
    atomic_or,
    atomic_sub,
    atomic_xor,
    cast,
    grouped,
    ndrange,
    random,
    select,
    static,
)
from lightrt.language.primitives import at_compile_time as _at_compile_time
from lightrt.language.primitives import bit_cast
from lightrt.language.primitives import maximum as max
from lightrt.language.primitives import minimum as min
from lightrt.language.primitives import require as static_assert
from lightrt.language.primitives import taichi_loop_config as loop_config
from lightrt.language.types import template
from lightrt.runtime.data.devices import sync
from lightrt.runtime.dispatch.compile_lock import compiling as _compiling
from lightrt.runtime.dispatch.decorators import data_oriented, func
from lightrt.runtime.dispatch.decorators import require_function as _require_function
from lightrt.taichi import math, types
from lightrt.taichi import settings as _settings
from lightrt.taichi.compounds import Matrix, Struct, Vector, dataclass
from lightrt.taichi.fields import Field, StructField, field, ndarray
from lightrt.taichi.import_hook import install
from lightrt.taichi.kernels import TaichiKernel as _TaichiKernel
from lightrt.taichi.kinds import MatrixField, MatrixNdarray, Ndarray, ScalarField, ScalarNdarray, VectorNdarray
from lightrt.taichi.library.functions import (
    assume_in_range,
    bit_shr,
    ceil,
    eig,
    floor,
    frexp,
    get_addr,
    one,
    randn,
    raw_div,
    raw_mod,
    rescale_index,
    round,
    rsqrt,
    static_print,
    sym_eig,
    zero,
)
from lightrt.taichi.library.functions import ignored_hint as _ignored_hint
from lightrt.taichi.missing import missing as _missing
from lightrt.taichi.settings import cfg, init, is_logging_effective, reset, set_logging_level
from lightrt.taichi.snodes import FieldsBuilder, SNode, root
from lightrt.taichi.types import (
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
    ref,
    sparse_matrix_builder,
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

__all__ = [
    "CRITICAL", "DEBUG", "ERROR", "GUI", "INFO", "TRACE", "WARN", "Field", "FieldsBuilder", "Layout", "Matrix",
    "MatrixField", "MatrixNdarray", "Ndarray", "SNode", "ScalarField", "ScalarNdarray", "Struct", "StructField",
    "TaichiAssertionError", "TaichiCompilationError", "TaichiNameError", "TaichiRuntimeError", "TaichiRuntimeTypeError",
    "TaichiSyntaxError", "TaichiTypeError", "Vector", "VectorNdarray", "abs", "acos", "amdgpu", "any_arr", "arm64",
    "asin", "assume_in_range", "atan2", "atomic_add", "atomic_and", "atomic_max", "atomic_min", "atomic_mul",
    "atomic_or", "atomic_sub", "atomic_xor", "axes", "bit_cast", "bit_shr", "block_local", "cache_read_only", "cast",
    "ceil", "cfg", "cos", "cpu", "cuda", "data_oriented", "dataclass", "dx11", "dx12", "eig", "exp", "experimental",
    "ext_arr", "extension", "f32", "f64", "field", "float32", "float64", "floor", "frexp", "func", "get_addr", "gles",
    "gpu", "grouped", "hex_to_rgb", "i", "i8", "i16", "i32", "i64", "ij", "ijk", "ijkl", "ijl", "ik", "ikl", "il",
    "init", "install", "int8", "int16", "int32", "int64", "is_logging_effective", "j", "jk", "jkl", "jl", "k", "kernel",
    "kl", "l", "log", "loop_config", "math", "max", "metal", "min", "ndarray", "ndrange", "one", "opengl",
    "polar_decompose", "pow", "pyfunc", "randn", "random", "raw_div", "raw_mod", "real_func", "ref", "rescale_index",
    "reset", "rgb_to_hex", "root", "round", "rsqrt", "select", "set_logging_level", "sin", "solve",
    "sparse_matrix_builder", "sqrt", "static", "static_assert", "static_print", "stop_grad", "svd", "sym_eig", "sync",
    "tan", "tanh", "template", "types", "u1", "u8", "u16", "u32", "u64", "uint1", "uint8", "uint16", "uint32", "uint64",
    "vulkan", "x64", "x86_64", "zero",
]  # fmt: skip

#: The release of Taichi whose language this is.
__version__ = (1, 7, 4)

_T = _TypeVar("_T")

x64, arm64, cuda, vulkan, metal, opengl, gles, dx11, dx12, amdgpu = _settings.Arch
cpu, x86_64, gpu = x64, x64, [cuda]
extension = _settings.Extension

TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL = _settings.LOG_LEVELS

Layout = _enum.Enum("Layout", "AOS SOA")

i, j, k, l = (0,), (1,), (2,), (3,)  # noqa: E741
ij, ik, il, jk, jl, kl = i + j, i + k, i + l, j + k, j + l, k + l
ijk, ijl, ikl, jkl, ijkl = ij + k, ij + l, ik + l, jk + l, ij + kl

any_arr = ext_arr = types.ndarray
pyfunc = real_func = _at_compile_time(func)  # a kernel may call it, on a function that it has captured
experimental = _SimpleNamespace(real_func=real_func)
block_local = cache_read_only = _ignored_hint

TaichiCompilationError = TaichiSyntaxError = TaichiNameError = TaichiTypeError = _CompileError
TaichiRuntimeError, TaichiRuntimeTypeError, TaichiAssertionError = RuntimeError, TypeError, AssertionError


def kernel(function: _Callable[..., _T]) -> _TaichiKernel[..., _T]:
    """Compile a function by Taichi's rules, with the options that `init` has set when it is launched."""
    return _TaichiKernel(_require_function("kernel", function), _settings.DIALECT)


def axes(*numbers: int) -> tuple[int, ...]:
    return numbers


def __getattr__(name: str) -> _Any:
    """A submodule, such as `ti.ui`, is imported when it is first used."""
    if name in ("GUI", "hex_to_rgb", "rgb_to_hex"):
        globals()[name] = getattr(__getattr__("ui"), name)
        return globals()[name]
    if not (name.isidentifier() and _find_spec(f"{__name__}.{name}")):
        raise _missing("ti", name)
    with _compiling:  # a fork waits for this, so that no child inherits an import in mid-step
        return _import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
