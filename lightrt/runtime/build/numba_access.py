"""The parts of the CPU back end that import numba. Each waits until a kernel needs it."""

import contextlib
import functools
import importlib
from collections.abc import Iterable
from typing import Any, cast

from lightrt.compiler.foreign import ForeignCompiler
from lightrt.profiling.passes import timed_pass


@functools.cache
def cpu_module(name: str) -> Any:
    with timed_pass("import numba"):
        importlib.import_module("lightrt.backends.cpu.numba_passes")
        return importlib.import_module(f"lightrt.backends.cpu.{name}")


class _LazyNjit:
    """backends.cpu.njit, imported only when a kernel needs it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_module("njit"), name)


FOREIGN_COMPILER = cast(ForeignCompiler, _LazyNjit())


def prepare_dispatcher(dispatcher: Any, args: Iterable[object]) -> None:
    """Have numba compile now what it would compile during the launch, where that would count as the kernel's time."""
    # The launch meets any error again, and raises it as numba does.
    with timed_pass("back end"), contextlib.suppress(Exception):
        cpu_module("numba_passes")
        dispatcher.compile(tuple(map(dispatcher.typeof_pyval, args)))
