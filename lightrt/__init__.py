"""Numeric kernels that launch for the price of an empty Python call."""

import typing as _typing

from numpy import float32 as f32
from numpy import float64 as f64
from numpy import int8 as i8
from numpy import int16 as i16
from numpy import int32 as i32
from numpy import int64 as i64
from numpy import uint8 as u8
from numpy import uint16 as u16
from numpy import uint32 as u32
from numpy import uint64 as u64

from lightrt.runtime import settings as _settings
from lightrt.runtime.dispatch.compile_lock import compiling as _compiling
from lightrt.runtime.interop import thread_limits as _thread_limits
from lightrt.runtime.settings import get_num_threads, seed, set_num_threads

__version__ = "0.1.0"

__all__ = [
    "CompileError", "Matrix", "Profiler", "Struct", "Tape", "Vector", "atomic_add", "atomic_and", "atomic_max",
    "atomic_min", "atomic_mul", "atomic_or", "atomic_sub", "atomic_xor", "batch", "cast", "compile_report", "cpu",
    "cuda", "data_oriented", "f32", "f64", "field", "func", "get_num_threads", "gpu", "grad", "grouped", "i8", "i16",
    "i32", "i64", "init", "jacobian", "kernel", "loop_config", "math", "merge_reports", "ndarray", "ndrange",
    "overhead_report", "polar_decompose", "randn", "random", "reset_overhead", "seed", "select", "set_num_threads",
    "solve", "static", "stop_gradient", "svd", "sym_eig", "sync", "template", "torch_function", "types", "u8", "u16",
    "u32", "u64", "value_and_grad", "vectorize",
]  # fmt: skip

# The rest are imported when they are first used. A test keeps these two branches in step.
if _typing.TYPE_CHECKING:
    from lightrt.compiler.errors import CompileError
    from lightrt.language import math, types
    from lightrt.language.decompositions import polar_decompose, solve, svd, sym_eig
    from lightrt.language.derivatives import stop_gradient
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
        loop_config,
        ndrange,
        randn,
        random,
        select,
        static,
    )  # fmt: skip
    from lightrt.language.matrix import Matrix, Vector
    from lightrt.language.structs import Struct
    from lightrt.language.types import template
    from lightrt.profiling.compiles import compile_report
    from lightrt.profiling.merging import merge_reports
    from lightrt.profiling.overhead import overhead_report, reset_overhead
    from lightrt.profiling.profiler import Profiler
    from lightrt.runtime.data.arrays import ndarray
    from lightrt.runtime.data.devices import cpu, cuda, gpu, init, sync
    from lightrt.runtime.data.fields import field
    from lightrt.runtime.dispatch.decorators import batch, data_oriented, func, kernel, vectorize
    from lightrt.runtime.gradients.derived import grad, jacobian, value_and_grad
    from lightrt.runtime.gradients.tape import Tape
    from lightrt.runtime.gradients.torch_function import torch_function
else:
    _NAMES_BY_MODULE = {
        "compiler.errors": "CompileError",
        "language": "math types",
        "language.decompositions": "polar_decompose solve svd sym_eig",
        "language.intrinsics": "atomic_add atomic_and atomic_max atomic_min atomic_mul atomic_or atomic_sub atomic_xor "
        "cast grouped loop_config ndrange randn random select static",
        "language.derivatives": "stop_gradient",
        "language.matrix": "Matrix Vector",
        "language.structs": "Struct",
        "language.types": "template",
        "profiling.compiles": "compile_report",
        "profiling.merging": "merge_reports",
        "profiling.overhead": "overhead_report reset_overhead",
        "profiling.profiler": "Profiler",
        "runtime.data.arrays": "ndarray",
        "runtime.data.devices": "cpu cuda gpu init sync",
        "runtime.data.fields": "field",
        "runtime.dispatch.decorators": "batch data_oriented func kernel vectorize",
        "runtime.gradients.derived": "grad jacobian value_and_grad",
        "runtime.gradients.tape": "Tape",
        "runtime.gradients.torch_function": "torch_function",
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                with _compiling:  # a fork waits for this, so that no child inherits an import in mid-step
                    globals()[name] = getattr(__import__(f"lightrt.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'lightrt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]


_settings.configure_threads()
_thread_limits.offer_to_threadpoolctl()
