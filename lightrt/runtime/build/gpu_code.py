"""Compiles and links a program whose arrays are on a GPU."""

import atexit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lightrt import _native
from lightrt.backends.cuda import cupy_access, nvrtc, raw
from lightrt.backends.cuda.build import Built, build
from lightrt.backends.cuda.partition import Footprint
from lightrt.compiler import ir
from lightrt.runtime.build import linking
from lightrt.runtime.build.cache import CodeCache, key_of
from lightrt.runtime.build.cpu_code import machine_code

#: A stage tells the host of a failure or a print by the addresses of its Code and of its batch's Callee, and a graph
#: that the user has captured may do so at any time.
_never_freed: list[_native.Code] = []

atexit.register(_native.sync)  # so that a print or a failure that nobody waited for is still shown


@dataclass(frozen=True)
class GpuCode:
    native: _native.Code
    built: Built
    slow_path: str  # why every launch of it is slow, if it is

    def listing(self, assembly: bool) -> str:
        built = self.built
        return (
            nvrtc.assembly_of(built.source, built.capability, built.host.options.fast_math)
            if assembly
            else built.source
        )


def link(
    program: ir.Program,
    device: int,
    label: object,
    code_cache: CodeCache,
    reserved: tuple[int, int] = (0, 0),
    link_launches: Callable[[ir.Program], ir.Program] = lambda host: host,
) -> GpuCode:
    def compile(*inputs: Any) -> bytes:
        key = key_of(*inputs, nvrtc.identity())
        return code_cache.fetch(key, lambda: nvrtc.compile_source(*inputs), bytes, program.options.cache)

    built = build(program, device, compile, Footprint(*reserved))
    host = machine_code(link_launches(built.host), code_cache)
    _never_freed.append(native := linking.native_code(built.host, host, built.module, label))
    return GpuCode(native, built, cupy_access.slow_path())


@dataclass(frozen=True)
class RawCode:
    native: _native.Code
    kernel: Any  # keeps its function loaded
    slow_path: str

    def listing(self, assembly: bool) -> str:
        return str(self.kernel.code or self.kernel.file_path)


def link_raw(program: ir.Program, kernel: Any, device: int, label: object, code_cache: CodeCache) -> RawCode:
    host, module = raw.link(program, device)
    code = machine_code(host, code_cache)
    return RawCode(linking.native_code(host, code, module, label), kernel, cupy_access.slow_path())


def link_batch(native: _native.Code) -> None:
    native.hold_back_stages()
    _never_freed.append(native)
