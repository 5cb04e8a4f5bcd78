"""From a program to its host code and a module that is loaded on a GPU."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from lightrt import _native
from lightrt.backends.cuda import nvrtc
from lightrt.backends.cuda.issuing import DeviceStage
from lightrt.backends.cuda.partition import Footprint, partition
from lightrt.backends.cuda.source import stage_name, write_source
from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import is_short
from lightrt.compiler.analysis.effects import buffers_in
from lightrt.compiler.errors import CompileError, Location
from lightrt.compiler.ir.traversal import walk
from lightrt.compiler.ir.verify import checked
from lightrt.profiling.passes import timed_pass

#: The driver's modules are never unloaded, so kernels with equal stages share one.
_load = functools.cache(_native.CudaModule)


@dataclass(frozen=True)
class Built:
    host: ir.Program
    module: _native.CudaModule
    source: str
    capability: int
    on_one_thread: frozenset[Location]  # the loops that may be long
    used: Footprint


def build(program: ir.Program, device: int, compile: Callable[[str, int, bool], bytes], reserved: Footprint) -> Built:
    """`compile` stands for `nvrtc.compile_source`."""
    defined_at = program.location
    _refuse_host_objects(program, defined_at)
    with timed_pass("partition"):
        parts = partition(program, reserved)
    if parts.used.shared_slots > _native.SHARED_SLOTS:
        problem = f"on a GPU, at most {_native.SHARED_SLOTS} values can pass from one parallel loop to another"
        raise CompileError(problem, defined_at)
    serial = [stmt for stage in parts.stages for stmt in walk(stage.serial)]
    parallel = walk(stage.grid.stage for stage in parts.stages if stage.grid)
    prints = any(isinstance(stmt, ir.Print) for stmt in (*serial, *parallel))
    stages = tuple(_describe(number, stage) for number, stage in enumerate(parts.stages))
    with timed_pass("write CUDA C++"):
        source = write_source(parts.stages)
    _, capability = _native.describe_gpu(device)
    try:
        image = compile(source, capability, program.options.fast_math) if stages else b""
    except nvrtc.Rejected as log:
        raise CompileError(f"NVRTC cannot compile this kernel:\n{log}", defined_at) from None
    loops = (stmt.location for stmt in serial if isinstance(stmt, ir.For) and not (is_short(stmt) or stmt.rare))
    return Built(
        checked(parts.host, after="partition"),
        _load(device, image, stages, prints),
        source,
        capability,
        frozenset(filter(None, loops)),
        parts.used,
    )


def _refuse_host_objects(program: ir.Program, location: Location) -> None:
    if not program.options.is_batch and any(isinstance(stmt, ir.Call) for stmt in walk(program.body)):
        remedy = "Keep to the kernel language, with no njit helper, or pass numpy arrays"
        raise CompileError(f"this kernel needs numba, which cannot compile for a GPU. {remedy}", location)
    shown = (stmt.site for stmt in walk(program.body) if isinstance(stmt, ir.Print | ir.Fail))
    if any(buffers_in(site.output) for site in shown):
        raise CompileError("on a GPU, a whole array cannot be printed or raised; show its elements", location)


def _describe(number: int, stage: DeviceStage) -> tuple[str, bool, int, int]:
    reductions = len(stage.grid.stage.reductions) if stage.grid else 0
    return stage_name(number), bool(stage.grid), reductions, _native.HEADER_SLOTS + len(stage.parameters)
