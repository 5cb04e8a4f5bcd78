"""From a translated program to native code, on the device where its arrays are."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from lightrt import _native
from lightrt.backends.cpu.callees import LinkedLaunch
from lightrt.backends.cpu.unit import TooLarge
from lightrt.compiler import ir
from lightrt.compiler.definition import Launchable
from lightrt.compiler.errors import Location, PastLimit
from lightrt.compiler.frontend.calls.launches import Launch
from lightrt.compiler.ir.printer import format_program
from lightrt.compiler.ir.traversal import rewrite, walk
from lightrt.compiler.passes.parallelize import SerialLoop
from lightrt.compiler.pipeline import optimize
from lightrt.compiler.source import definition_site
from lightrt.profiling.labels import ProfileLabel
from lightrt.profiling.passes import timed_pass
from lightrt.profiling.records import LaunchSite
from lightrt.runtime.build import linking
from lightrt.runtime.build.cache import CodeCache
from lightrt.runtime.build.cpu_code import machine_code

_ON_ONE_THREAD = (
    "{}: this loop runs on one GPU thread, because {}. If its iterations are independent, declare it parallel with "
    "lr.loop_config(parallel=True) before it; if one thread is what you want, say so with parallel=False"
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


def build(
    program: ir.Program,
    subject: Launchable,
    gpu: int | None,
    label: ProfileLabel,
    code_cache: CodeCache,
    outermost: bool = True,
) -> Build:
    try:
        if subject.dialect.is_batch:
            return _build_batch(program, gpu, label, code_cache, outermost)
        return _build_kernel(program, subject, gpu, label, code_cache)
    except RecursionError:
        problem = "a value in it is computed in too long a chain of steps; use a run-time loop"
    except TooLarge as error:
        problem = f"{error}; use run-time loops, or split it"
    raise PastLimit(f"{subject.name} is too large to compile: {problem}", definition_site(subject.function))


def _build_kernel(
    program: ir.Program, subject: Launchable, gpu: int | None, label: ProfileLabel, code_cache: CodeCache
) -> Build:
    with timed_pass("optimize"):
        program, serial_loops = optimize(program, subject.dialect.parallel, on_gpu=gpu is not None)
    with timed_pass("back end"):
        text = format_program(program)
        if gpu is None and subject.raw:
            raise TypeError(f"{subject.name} is a RawKernel, but its arrays are on the CPU; pass cupy.asarray(...)")
        if gpu is None:
            code = machine_code(program, code_cache, subject.dialect.cache)
            return Build(linking.native_code(program, code), text, code, tuple(serial_loops))

        from lightrt.runtime.build import gpu_code  # imports cupy

        if subject.raw:
            raw = gpu_code.link_raw(program, subject.raw, gpu, label, code_cache)
            return Build(raw.native, f"on GPU {gpu}, {text}", raw, slow_path=raw.slow_path)
        linked = gpu_code.link(
            program, gpu, definition_site(subject.function), label, code_cache, subject.dialect.cache
        )
    warnings = tuple(
        (_ON_ONE_THREAD.format(subject.name, loop.reason), loop.location)
        for loop in serial_loops
        if not loop.was_asked_for and loop.location in linked.built.on_one_thread
    )
    return Build(linked.native, f"on GPU {gpu}, {text}", linked, tuple(serial_loops), warnings, linked.slow_path)


def _build_batch(
    program: ir.Program, gpu: int | None, label: ProfileLabel, code_cache: CodeCache, outermost: bool
) -> Build:
    """A batch is host code wherever its arrays are. Each kernel that it launches is built as if called directly."""
    calls = [stmt for stmt in walk(program.body) if isinstance(stmt, ir.Call)]
    given_to_helpers = (
        slot for call in calls if not isinstance(call.function, Launch) for slot in call.arguments.slots
    )
    if gpu is not None and _has_array(given_to_helpers):
        raise TypeError(f"{program.name}: an njit function cannot be given an array that is on a GPU")

    drives_gpu = outermost and gpu is not None
    linked: dict[Launch, Any] = {}
    builds: list[Build] = []
    sites: list[LaunchSite] = []
    for launch in dict.fromkeys(call.function for call in calls if isinstance(call.function, Launch)):
        subject, location = launch.callee, launch.location
        with timed_pass(f"launch of {subject.name}"):
            device = gpu if _has_array(launch.program.inputs) else None
            built = build(launch.program, subject, device, label, code_cache, outermost=False)
        builds.append(built)
        frees_scratch = launch.allocates and not launch.returns_arrays
        callee = _native.Callee(built.native, functools.partial(_name_the_launch, location), frees_scratch)
        linked[launch] = LinkedLaunch(launch.program, callee, drives_gpu)
        sites.append(LaunchSite(subject.name, location.line, callee, built.sites))

    def link(stmt: ir.Stmt) -> list[ir.Stmt] | None:
        if isinstance(stmt, ir.Call) and stmt.function in linked:
            return [replace(stmt, function=linked[stmt.function])]
        return None

    with timed_pass("optimize"):
        program, _ = optimize(replace(program, body=rewrite(program.body, link)), parallel=False)
    with timed_pass("back end"):
        text = format_program(program)
        code = machine_code(program, code_cache, use_disk=True)
    native = linking.native_code(program, code)
    if drives_gpu:
        from lightrt.runtime.build import gpu_code  # imports cupy

        gpu_code.link_batch(native)
    return Build(
        native,
        text,
        code,
        serial_loops=tuple(loop for each in builds for loop in each.serial_loops),
        warnings=tuple(warning for each in builds for warning in each.warnings),
        slow_path=next((each.slow_path for each in builds if each.slow_path), ""),
        sites=tuple(sites),
    )


def _has_array(slots: Iterable[ir.Expr]) -> bool:
    return any(slot.type is ir.Type.PTR for slot in slots)


def _name_the_launch(location: Location, error: BaseException, number: int) -> None:
    launch = f"launch {number}" if number else "a launch"
    error.add_note(f"in {launch} of the batch {location.kernel!r}\n{location}")
