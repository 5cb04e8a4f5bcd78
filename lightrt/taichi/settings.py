"""`ti.init`, and the options that it sets. They reach this dialect's kernels and fields, and no others."""

import enum
import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from types import CellType, ModuleType
from typing import Any

import numpy as np

import lightrt
from lightrt.compiler.dialect import TAICHI_RULES, Dialect, NumberAnnotation
from lightrt.compiler.ir import BuildOptions
from lightrt.runtime.data import devices
from lightrt.runtime.settings import seed, set_num_threads

Arch = enum.Enum("Arch", "x64 arm64 cuda vulkan metal opengl gles dx11 dx12 amdgpu")

#: Options of Taichi's that change no result, and have nothing to set here.
_IGNORED = """
    advanced_optimization cfg_optimization cpu_block_dim_adaptive default_cpu_block_dim default_gpu_block_dim
    device_memory_GB device_memory_fraction excepthook flatten_if gdb_trigger gpu_max_reg log_level
    make_block_local make_thread_local offline_cache offline_cache_cleaning_factor offline_cache_cleaning_policy
    offline_cache_file_path offline_cache_max_size_of_files opt_level print_full_traceback print_ir print_kernel_asm
    print_kernel_llvm_ir real_matrix_scalarize require_version saturating_grid_dim unrolling_limit verbose
"""


@functools.cache  # a kernel compiles again when this object changes, so equal options must give the same one
def _dialect(check_bounds: bool, fast_math: bool, default_fp: np.dtype[Any], default_ip: np.dtype[Any]) -> Dialect:
    return Dialect(TAICHI_RULES, BuildOptions(fast_math), check_bounds, default_fp, default_ip)


_in_force = CellType(_dialect(False, True, np.dtype(np.float32), np.dtype(np.int32)))

#: A kernel may be defined before `init` is called, so it looks the options up at each launch.
DIALECT: Dialect = replace(_in_force.cell_contents, follows=_in_force)

_library: ModuleType = np

#: What `ti.profiler` reads. It runs for as long as `kernel_profiler` is on.
profiler: "lightrt.Profiler | None" = None


def array_library() -> ModuleType:
    return _library


def resolved(dtype: Any) -> np.dtype[Any]:
    """What `int`, `float` or a dtype means now."""
    written: NumberAnnotation = dtype if dtype is int or dtype is float else np.dtype(dtype)
    return DIALECT.current.dtype_meant_by(written)[0]


def init(
    arch: Arch | Sequence[Arch] | None = None,
    default_fp: Any = None,
    default_ip: Any = None,
    *,
    enable_fallback: bool = True,
    debug: bool = False,
    check_out_of_bound: bool = False,
    fast_math: bool = True,
    random_seed: int = 0,
    cpu_max_num_threads: int | None = None,
    kernel_profiler: bool = False,
    **others: Any,
) -> None:
    """Choose where new fields live, what `int` and `float` mean, and whether indices and assertions are checked."""
    global _library
    if named := os.environ.get("TI_ARCH"):
        if named not in ("cpu", *Arch.__members__):
            raise ValueError(f"TI_ARCH must be one of cpu, {', '.join(Arch.__members__)}, but is {named!r}")
        arch = Arch["x64" if named == "cpu" else named]
    debug = debug or os.environ.get("TI_DEBUG") == "1"
    if unknown := others.keys() - _IGNORED.split():
        raise KeyError(f"ti.init has no option {min(unknown)!r}")
    fp, ip = (
        np.dtype(np.float32 if default_fp is None else default_fp),
        np.dtype(np.int32 if default_ip is None else default_ip),
    )
    if fp not in (np.float32, np.float64) or ip not in (np.int32, np.int64):
        raise ValueError(f"default_fp must be f32 or f64, and default_ip i32 or i64, but they are {fp} and {ip}")
    _library = _library_for([Arch.x64] if arch is None else [arch] if isinstance(arch, Arch) else arch, enable_fallback)
    _in_force.cell_contents = _dialect(bool(debug or check_out_of_bound), bool(fast_math), fp, ip)
    seed(random_seed)
    restart_profiler(kernel_profiler)
    if cpu_max_num_threads is not None:
        set_num_threads(cpu_max_num_threads)


def restart_profiler(is_wanted: bool) -> None:
    global profiler
    if profiler:
        profiler.__exit__()
    profiler = lightrt.Profiler().__enter__() if is_wanted else None


def reset() -> None:
    """Go back to the default options. Fields and kernels stay usable."""
    init()


def _library_for(wanted: Sequence[Arch], enable_fallback: bool) -> ModuleType:
    reason = "lightrt runs on the CPU and on CUDA"
    for arch in wanted:
        if not isinstance(arch, Arch):
            raise TypeError(f"arch must be ti.cpu, ti.gpu, ti.cuda or the like, but is {arch!r}")
        if arch in (Arch.x64, Arch.arm64):
            return np
        if arch is Arch.cuda:
            try:
                return devices.working_cupy()
            except RuntimeError as error:
                reason = str(error)
    if not enable_fallback:
        raise RuntimeError(reason)
    warnings.warn(f"ti.init falls back to the CPU: {reason}", stacklevel=3)
    return np
