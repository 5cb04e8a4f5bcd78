"""LLVM assembly to machine code. numba supplies the target and the optimiser."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import AOTCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from lightrt import _host
from lightrt.backends.cpu import numba_passes
from lightrt.backends.cpu.assembly import PREFIX, TUNING
from lightrt.backends.cpu.elementary import calls, linking
from lightrt.backends.cpu.unit import KEEP_SELECTS, PACK_COMPONENTS, Unit
from lightrt.profiling.passes import timed_pass

_serial_numbers = itertools.count()


class _ObjectLibrary(AOTCodeLibrary):  # type: ignore[misc]
    """Optimised for this processor as any of numba's is, but kept out of numba's engine."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Codegen:
    """numba's code generator, with a record of the pass managers that it makes.

    llvmlite never frees one, since it inherits an empty `_dispose` ahead of its own. A kernel's take about 290 KB.
    """

    def __init__(self, packs_components: bool) -> None:
        self._defaults = {"slp_vectorize": True} if packs_components else {}
        self._numbas = cpu_target.target_context.codegen()
        self._managers: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numbas, name)

    def _function_pass_manager(self, **options: Any) -> tuple[Any, Any]:
        return self._recorded(*self._numbas._function_pass_manager(**options))

    def _module_pass_manager(self, **options: Any) -> tuple[Any, Any]:
        return self._recorded(*self._numbas._module_pass_manager(**self._defaults | options))

    def _recorded(self, manager: Any, builder: Any) -> tuple[Any, Any]:
        self._managers.append(manager)
        return manager, builder

    def close(self) -> None:
        for manager in self._managers:
            llvm.NewPassManager._dispose(manager)
            manager.detach()  # so that an llvmlite without the fault does not free it again


def object_code(text: str) -> bytes:
    with timed_pass("numba"), global_compiler_lock:
        library = _optimized(text)
        with timed_pass("LLVM code generation"), _tuned_for(text):
            return bytes(library.emit_native_object())


def link_with_njit(unit: Unit) -> tuple[int, Any]:
    """The address of the entry, and its library. Only numba's engine has the symbols that njit code refers to."""
    prefix = f"{PREFIX}{next(_serial_numbers)}"  # the engine has one name space
    with timed_pass("numba"), global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library(prefix)
        _add_text(library, unit.text.replace(f"@{PREFIX}_", f"@{prefix}_"))
        for symbol, address in unit.imports.items():
            llvm.add_symbol(symbol.replace(PREFIX, prefix, 1), address)
        for callee in unit.njit_callees:
            callee.add_shim(library, prefix)
        with _tuned_for(unit.text):
            return library.get_pointer_to_function(f"{prefix}_entry"), library


def listing(unit: Unit, loaded: Any, assembly: bool) -> str:
    """Object code keeps no text, so it is optimised again to be shown."""
    with global_compiler_lock:
        library = loaded if unit.njit_callees else _optimized(unit.text)
        return str(library.get_asm_str() if assembly else library.get_llvm_str())


def _optimized(text: str) -> Any:
    with closing(_Codegen(PACK_COMPONENTS in text)) as codegen:
        library = _ObjectLibrary(codegen, PREFIX)
        _add_text(library, text)
        library.finalize()
    return library


def _add_text(library: Any, text: str) -> None:
    numba_passes.time_library(library)
    with timed_pass("parse LLVM IR"):
        parsed = llvm.parse_assembly(f"{text}\n{_tuning(library.codegen)}")
        parsed.triple = llvm.get_process_triple()
        parsed.verify()
    library.add_llvm_module(parsed)
    if calls.are_declared_in(text):
        _link_elementary_functions(library)


def _tuning(codegen: Any) -> str:
    """A function's list of features replaces the target's, so it starts from numba's."""
    _, processor, features = codegen.magic_tuple()
    tuned = ",".join(filter(None, [features, *_host.tuning_features(processor)]))
    return f'attributes {TUNING} = {{ "target-features"="{tuned}" }}'


def _link_elementary_functions(library: Any) -> None:
    """Between numba's optimiser, which chooses their vector widths, and its code generator."""
    optimize = library._optimize_final_module

    def optimize_and_link() -> None:
        optimize()
        with timed_pass("link elementary functions"):
            library._final_module = linking.completed(library._final_module, library.codegen._tm)

    library._optimize_final_module = optimize_and_link


@contextmanager
def _tuned_for(text: str) -> Iterator[None]:
    """LLVM's switches are for the whole process, so they are turned only while this thread holds numba's lock."""
    switches = _host.code_generator_switches(llvm.get_process_triple(), llvm.get_host_cpu_name(), KEEP_SELECTS in text)
    for name, is_on in switches.items():
        llvm.set_option("lightrt", f"{name}={is_on:d}")
    try:
        yield
    finally:
        for name, is_on in switches.items():
            llvm.set_option("lightrt", f"{name}={not is_on:d}")
