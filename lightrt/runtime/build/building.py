"""From a translated program to native code, on the device where its arrays are."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from lightrt import _native
from lightrt.backends.cpu.callees import LinkedLaunch
from lightrt.backends.cpu.unit import TooLarge
from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import buffers_in
from lightrt.compiler.errors import Location, PastLimit
from lightrt.compiler.ir.printer import format_program
from lightrt.compiler.ir.traversal import rewrite, walk
from lightrt.compiler.passes.gpu.device_scalars import returns_numbers, runs_on_gpu
from lightrt.compiler.passes.parallel.parallelize import SerialLoop
from lightrt.compiler.pipeline import optimize
from lightrt.profiling.labels import ProfileLabel
from lightrt.profiling.passes import timed_pass
from lightrt.profiling.records import ArrayLine, FusedShare, LaunchSite
from lightrt.runtime.build import linking
from lightrt.runtime.build.array_lines import array_lines
from lightrt.runtime.build.cache import CodeCache
from lightrt.runtime.build.cpu_code import machine_code

_ON_ONE_THREAD = (
    "{}: this loop runs on one GPU thread, because {}. If its iterations are independent, declare it parallel with "
    "lr.loop_config(parallel=True) before it; if one thread is what you want, say so with parallel=False"
)

_IN_ORDER = (
    "this loop declares its iterations independent, but {}, so it runs in order. Loop over range(...) if that is what "
    "you want, or put lr.loop_config(parallel=True) before it if the iterations do keep apart"
)


class Listed(Protocol):
    def listing(self, assembly: bool) -> str: ...


@dataclass(frozen=True)
class Build:
    native: _native.Code
    text: str  # of its IR
    code: Listed
    serial_loops: tuple[SerialLoop, ...] = ()
    warnings: tuple[tuple[str, Location], ...] = ()
    slow_path: str = ""  # why every launch of it is slow, if it is
    sites: tuple[LaunchSite, ...] = ()  # of a batch
    array_lines: tuple[ArrayLine, ...] = ()
    workspace: tuple[int, int] = (0, 0)  # the shared slots and the bytes of scratch memory that it uses on a GPU


def build(
    program: ir.Program, gpu: int | None, label: ProfileLabel, code_cache: CodeCache, outermost: bool = True
) -> Build:
    try:
        has_stages = gpu is not None and (not program.options.is_batch or _touches_memory(program))
        with timed_pass("optimize"):
            optimized, serial_loops = optimize(program, on_gpu=has_stages)
        lines = tuple(array_lines(program, optimized))
        if program.options.is_batch:
            built = _build_batch(optimized, gpu, has_stages, label, code_cache, outermost)
            return replace(built, array_lines=lines + built.array_lines)
        built = _build_kernel(optimized, tuple(serial_loops), gpu, label, code_cache)
        doubts = ((_IN_ORDER.format(each.reason), each.location) for each in serial_loops if each.is_declared_wrongly)
        return replace(built, warnings=(*doubts, *built.warnings), array_lines=lines)
    except RecursionError:
        problem = "a value in it is computed in too long a chain of steps; use a run-time loop"
    except TooLarge as error:
        problem = f"{error}; use run-time loops, or split it"
    raise PastLimit(f"{program.name} is too large to compile: {problem}", program.location)


def _touches_memory(program: ir.Program) -> bool:
    """By itself, and not through its launches. The numbers that those return are left in memory."""
    return any(
        isinstance(stmt, ir.Load | ir.Store | ir.Update | ir.Allocate | ir.CallPython)
        or (isinstance(stmt, ir.Launch) and runs_on_gpu(stmt) and returns_numbers(stmt.program))
        for stmt in walk(program.body)
    )


@timed_pass("back end")
def _build_kernel(
    program: ir.Program,
    serial_loops: tuple[SerialLoop, ...],
    gpu: int | None,
    label: ProfileLabel,
    code_cache: CodeCache,
) -> Build:
    text = format_program(program)
    raw = next((stmt.kernel for stmt in program.body if isinstance(stmt, ir.RawLaunch)), None)
    if gpu is None and raw:
        raise TypeError(f"{program.name} is a RawKernel, but its arrays are on the CPU; pass cupy.asarray(...)")
    if gpu is None:
        code = machine_code(program, code_cache)
        return Build(linking.native_code(program, code), text, code, serial_loops)
    from lightrt.runtime.build import gpu_code  # imports cupy

    text = f"on GPU {gpu}, {text}"
    if raw:
        issuing = gpu_code.link_raw(program, raw, gpu, label, code_cache)
        return Build(issuing.native, text, issuing, slow_path=issuing.slow_path)
    linked = gpu_code.link(program, gpu, label, code_cache)
    warnings = tuple(
        (_ON_ONE_THREAD.format(program.name, loop.reason), loop.location)
        for loop in serial_loops
        if not (loop.was_asked_for or loop.is_declared_wrongly) and loop.location in linked.built.on_one_thread
    )
    return Build(linked.native, text, linked, serial_loops, warnings, linked.slow_path, workspace=linked.built.used)


def _build_batch(
    program: ir.Program, gpu: int | None, has_stages: bool, label: ProfileLabel, code_cache: CodeCache, outermost: bool
) -> Build:
    """Each kernel that it launches is built as if called directly. Unless it `has_stages`, it is all host code."""
    statements = list(walk(program.body))
    if gpu is not None and any(isinstance(stmt, ir.Call) and buffers_in(stmt.arguments) for stmt in statements):
        raise TypeError(f"{program.name}: an njit function cannot be given an array that is on a GPU")

    drives_gpu = outermost and gpu is not None
    launches = [stmt for stmt in statements if isinstance(stmt, ir.Launch)]
    built: dict[ir.Program, Build] = {}
    for launched, launch in {each.program: each for each in launches}.items():
        with timed_pass(f"launch of {launched.name}"):
            device = gpu if runs_on_gpu(launch) else None
            built[launched] = build(launched, device, label, code_cache, outermost=False)
    builds = list(built.values())
    callees = {
        key: _native.Callee(built[each.program].native, functools.partial(_name_the_launch, each.location))
        for key, each in {_site_of(each): each for each in launches}.items()
    }
    linked = {key: LinkedLaunch(key[0], callee, drives_gpu) for key, callee in callees.items()}

    def link(stmt: ir.Stmt) -> list[ir.Stmt] | None:
        return [linked[_site_of(stmt)].call(stmt)] if isinstance(stmt, ir.Launch) else None

    def with_calls(host: ir.Program) -> ir.Program:
        return replace(host, body=rewrite(host.body, link))

    workspace = (max([0, *(each.workspace[0] for each in builds)]), max([0, *(each.workspace[1] for each in builds)]))
    if gpu is not None:
        from lightrt.runtime.build import gpu_code  # imports cupy
    with timed_pass("back end"):
        text = format_program(host := with_calls(program))
        code: Listed
        if gpu is not None and has_stages:
            code = on_gpu = gpu_code.link(program, gpu, label, code_cache, workspace, with_calls)
            native, workspace = on_gpu.native, on_gpu.built.used
        else:
            native = linking.native_code(host, code := machine_code(host, code_cache))
    if drives_gpu:
        gpu_code.link_batch(native)
    return Build(
        native,
        text,
        code,
        serial_loops=tuple(loop for each in builds for loop in each.serial_loops),
        warnings=tuple(warning for each in builds for warning in each.warnings),
        slow_path=next((each.slow_path for each in builds if each.slow_path), ""),
        sites=tuple(_launch_sites(launches, callees, built)),
        array_lines=tuple(line for each in builds for line in each.array_lines),
        workspace=workspace,
    )


_Site = tuple[ir.Program, ir.Program | None, bool, str]


def _site_of(launch: ir.Launch) -> _Site:
    """Launches with the same are counted together."""
    return launch.program, launch.fused_in, launch.starts_run, launch.not_fused


def _launch_sites(
    launches: list[ir.Launch], callees: dict[_Site, _native.Callee], built: dict[ir.Program, Build]
) -> Iterator[LaunchSite]:
    runs = Counter(each.fused_in for each in launches)
    firsts = {each.fused_in: callees[_site_of(each)] for each in launches if each.starts_run}
    times = Counter(map(_site_of, launches))
    for key, launch in {_site_of(each): each for each in launches}.items():
        if launch.program not in runs:
            whole = launch.fused_in
            fused = (
                FusedShare(callees[whole, None, False, ""], firsts[whole], times[key], runs[whole]) if whole else None
            )
            inner = built[launch.program].sites
            yield LaunchSite(launch.program.name, launch.location.line, callees[key], inner, fused, launch.not_fused)


def _name_the_launch(location: Location, error: BaseException, number: int) -> None:
    launch = f"launch {number}" if number else "a launch"
    error.add_note(f"in {launch} of the batch {location.kernel!r}\n{location}")
