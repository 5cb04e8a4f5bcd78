"""Compiles and loads a program for the CPU."""

from dataclasses import dataclass

from lightrt.backends.cpu import loader, toolchain
from lightrt.backends.cpu.unit import Unit, lower
from lightrt.compiler import ir
from lightrt.profiling.passes import timed_pass
from lightrt.runtime.build.cache import CodeCache, key_of
from lightrt.runtime.build.numba_access import cpu_module


@dataclass(frozen=True)
class MachineCode:
    unit: Unit
    entry: int
    library: object  # keeps the entry valid

    def listing(self, assembly: bool) -> str:
        return str(cpu_module("jit").listing(self.unit, self.library, assembly))


#: By the text of the unit, so that kernels that differ only in name share their code.
_loaded: dict[str, MachineCode] = {}


def machine_code(program: ir.Program, code_cache: CodeCache) -> MachineCode:
    unit = lower(program)
    if unit.text in _loaded:
        return _loaded[unit.text]

    @timed_pass("load")
    def load(image: bytes) -> MachineCode:
        return MachineCode(unit, *loader.load(image, unit.imports))

    if unit.njit_callees:
        code = MachineCode(unit, *cpu_module("jit").link_with_njit(unit))
        code_cache.compiled = True
    else:
        key = key_of(unit.text, toolchain.identity())
        code = code_cache.fetch(key, lambda: cpu_module("jit").object_code(unit.text), load, program.options.cache)
    loader.leave_to_the_process_if_exiting()
    if not unit.imports:  # a batch's code is bound to its own callees
        _loaded[unit.text] = code
    return code
