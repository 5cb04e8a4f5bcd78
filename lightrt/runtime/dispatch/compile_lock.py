"""One compile at a time. A fork waits for it, so that no child inherits a compiler in mid-step."""

import os
import sys
import threading
from typing import Any

compiling = threading.RLock()

_held_across_fork: list[Any] = []  # guarded by `compiling`


def _wait_for_the_compiler() -> None:
    compiling.acquire()
    # Outside any compile, a finalizer in any thread may be unloading code, with llvmlite's lock and without the GIL.
    llvm = getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None)
    if lock := getattr(llvm, "_lock", None):
        lock.__enter__()
        _held_across_fork.append(lock)


def _carry_on() -> None:
    while _held_across_fork:
        _held_across_fork.pop().__exit__(None, None, None)
    compiling.release()


os.register_at_fork(before=_wait_for_the_compiler, after_in_parent=_carry_on, after_in_child=_carry_on)
