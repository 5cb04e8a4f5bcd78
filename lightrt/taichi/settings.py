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
from lightrt.language.primitives import at_compile_time
from lightrt.runtime.data import devices
from lightrt.runtime.settings import get_num_threads, seed, set_num_threads
from lightrt.taichi.primitive_types import to_taichi_type

Arch = enum.Enum("Arch", "x64 arm64 cuda vulkan metal opengl gles dx11 dx12 amdgpu")

Extension = enum.Enum("Extension", "sparse quant mesh quant_basic data64 adstack bls assertion extfunc")

#: Options of Taichi's that change no result, and have nothing to set here.
_IGNORED = """
    ad_stack_size advanced_optimization allow_nv_shader_extension auto_mesh_local_default_occupacy
    cache_loop_invariant_global_vars cfg_optimization cpu_block_dim_adaptive cuda_stack_limit default_cpu_block_dim
    default_gpu_block_dim demote_dense_struct_fors demote_no_access_mesh_fors detect_read_only device_memory_GB
    device_memory_fraction excepthook experimental_auto_mesh_local flatten_if force_scalarize_matrix gdb_trigger
    gpu_max_reg half2_vectorization lower_access make_block_local make_cpu_multithreading_loop make_mesh_block_local
    make_thread_local max_block_dim mesh_localize_all_attr_mappings mesh_localize_from_end_mapping
    mesh_localize_to_end_mapping move_loop_invariant_outside_if num_compile_threads offline_cache
    offline_cache_cleaning_factor offline_cache_cleaning_policy offline_cache_file_path offline_cache_max_size_of_files
    opt_level optimize_mesh_reordered_mapping print_accessor_ir print_full_traceback print_ir print_ir_dbg_info
    print_kernel_amdgcn print_kernel_asm print_kernel_llvm_ir print_kernel_llvm_ir_optimized print_preprocessed_ir
    print_struct_llvm_ir quant_opt_atomic_demotion quant_opt_store_fusion real_matrix_scalarize require_version
    saturating_grid_dim short_circuit_operators simplify_after_lower_access simplify_before_lower_access timeline
    unrolling_limit use_llvm verbose verbose_kernel_launches vk_api_version
""".split()  # noqa: SIM905

#: From the most talkative to the least.
LOG_LEVELS = ("trace", "debug", "info", "warn", "error", "critical")


@functools.cache  # a kernel compiles again when this object changes, so equal options must give the same one
def _dialect(check_bounds: bool, fast_math: bool, default_fp: np.dtype[Any], default_ip: np.dtype[Any]) -> Dialect:
    return Dialect(TAICHI_RULES, BuildOptions(fast_math), check_bounds, default_fp, default_ip)


_in_force = CellType(_dialect(False, True, np.dtype(np.float32), np.dtype(np.int32)))

#: A kernel may be defined before `init` is called, so it looks the options up at each launch.
DIALECT: Dialect = replace(_in_force.cell_contents, follows=_in_force)

_library: ModuleType = np

#: What `ti.profiler` reads. It runs for as long as `kernel_profiler` is on.
profiler: "lightrt.Profiler | None" = None


class Config:
    """`ti.cfg`: the options that `init` has set. An ignored one reads as it was given, or else as None."""

    def __getattr__(self, name: str) -> Any:
        if name not in _options and name not in _IGNORED:
            raise AttributeError(f"ti.cfg has no option {name!r}")
        return _options.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _IGNORED:
            raise AttributeError(f"ti.cfg.{name} cannot be assigned; pass it to ti.init")
        _options[name] = value


def _described(dialect: Dialect, **others: Any) -> dict[str, Any]:
    """As `ti.cfg` shows them."""
    return {
        "arch": Arch.x64 if _library is np else Arch.cuda,
        "default_fp": to_taichi_type(dialect.default_fp),
        "default_ip": to_taichi_type(dialect.default_ip),
        "default_up": to_taichi_type(f"u{dialect.default_ip.itemsize}"),
        "check_out_of_bound": dialect.check_bounds,
        "fast_math": dialect.build.fast_math,
        "kernel_profiler": profiler is not None,
        "cpu_max_num_threads": get_num_threads(),
        "debug": False,
        "random_seed": 0,
        "log_level": "info",
        **others,
    }


cfg, _options = Config(), _described(DIALECT)


def set_logging_level(level: str) -> None:
    """lightrt logs nothing, so only `is_logging_effective` sees this."""
    _options["log_level"] = level


def is_logging_effective(level: str) -> bool:
    return LOG_LEVELS.index(level) >= LOG_LEVELS.index(_options["log_level"])


def is_arch_supported(arch: Arch) -> bool:
    try:
        _library_for([arch], enable_fallback=False)
    except RuntimeError:
        return False
    return True


@at_compile_time
def is_extension_supported(arch: Arch, ext: Extension) -> bool:
    return ext in (Extension.data64, Extension.assertion)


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
    log_level: str = "info",
    **others: Any,
) -> None:
    """Choose where new fields live, what `int` and `float` mean, and whether indices and assertions are checked."""
    global _library, _options
    if named := os.environ.get("TI_ARCH"):
        if named not in ("cpu", *Arch.__members__):
            raise ValueError(f"TI_ARCH must be one of cpu, {', '.join(Arch.__members__)}, but is {named!r}")
        arch = Arch["x64" if named == "cpu" else named]
    debug = debug or os.environ.get("TI_DEBUG") == "1"
    if unknown := others.keys() - set(_IGNORED):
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
    _options = _described(DIALECT.current, debug=debug, random_seed=random_seed, log_level=log_level, **others)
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
