"""Puts object code into the process. This needs llvmlite alone, so code from the disk cache never waits for numba."""

import contextlib
import functools
import importlib
import itertools
import threading
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

from lightrt import _host
from lightrt.backends.cpu.unit import ENTRY

#: LLVM keeps about 10 KB of each unloaded library until its linker goes, and a linker takes about 110 KB.
_BATCHES_PER_LINKER = 32

_serial_numbers, _batches = itertools.count(), itertools.count()

with contextlib.suppress(RuntimeError):  # for numba's engine too, which would call a null pointer
    llvm.load_library_permanently(_host.COMPILER_RUNTIME)


def _new_linker() -> Any:
    """It lasts as long as any library that it has linked."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker maps each section by itself. On ARM code cannot reach data more than 4 GB away, and the process
    # aborts if they land so (LLVM's issue 71963). JITLink puts an object's sections in one block.
    is_arm = llvm.get_process_triple().startswith(("aarch64", "arm64"))
    return llvm.create_lljit_compiler(use_jit_link=is_arm, suppress_errors=True)  # errors are raised all the same


_kernel_linker = functools.cache(_new_linker)


@functools.lru_cache(maxsize=1)
def _batch_linker(generation: int) -> Any:
    return _new_linker()


def load(image: bytes, imports: Mapping[str, int]) -> tuple[int, object]:
    """The address of the entry, and the object that keeps it valid. Raises RuntimeError if a symbol is missing."""
    builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process().export_symbol(ENTRY)
    for symbol, address in imports.items():
        builder.import_symbol(symbol, address)
    # Only a batch has imports, and only its code is ever dropped.
    linker = _batch_linker(next(_batches) // _BATCHES_PER_LINKER) if imports else _kernel_linker()
    library = builder.link(linker, f"lightrt{next(_serial_numbers)}")
    return library[ENTRY], library


def leave_to_the_process_if_exiting() -> None:
    """llvmlite stops freeing its objects at exit, when what that needs is gone. If it is first imported during the
    exit, its handler is registered too late to run."""
    if not threading.main_thread().is_alive():
        importlib.import_module("llvmlite.binding.common")._at_shutdown()
