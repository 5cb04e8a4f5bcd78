"""The parts of the CPU back end that import numba. Each waits until a kernel needs it."""

import contextlib
import functools
import importlib
import sys
import threading
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, cast

from lightrt.compiler.foreign import ForeignCompiler
from lightrt.profiling.passes import timed_pass

#: The oldest and the newest that lightrt has been tested with.
_TESTED_NUMBAS = "0.62", "0.68"


@functools.cache
def cpu_module(name: str) -> Any:
    with timed_pass("import numba"):
        if not threading.main_thread().is_alive():
            # numba imports scipy, which imports a module that registers an exit handler. By now Python refuses that.
            threading._register_atexit = lambda *_: None  # type: ignore[attr-defined]
        importlib.import_module("numba")
        with using_numbas_internals():
            importlib.import_module("lightrt.backends.cpu.numba_passes")
            return importlib.import_module(f"lightrt.backends.cpu.{name}")


@contextlib.contextmanager
def using_numbas_internals() -> Iterator[None]:
    """numba and llvmlite may drop any of the names that the CPU back end uses. Say so, and what to install."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        if not _is_numbas(error):
            raise
        oldest, newest = _TESTED_NUMBAS
        raise ImportError(
            f"lightrt needs something that numba {sys.modules['numba'].__version__} or its llvmlite lacks ({error}). "
            f"It works with numba {oldest} to {newest}: pip install 'numba=={newest}.*'"
        ) from error


def _is_numbas(error: ImportError | AttributeError) -> bool:
    if isinstance(error, ImportError):
        modules = [error.name or ""]
    elif isinstance(error.obj, ModuleType):
        modules = [error.obj.__name__]
    else:
        modules = [each.__module__ for each in (error.obj if isinstance(error.obj, type) else type(error.obj)).__mro__]
    return any(each.partition(".")[0] in ("numba", "llvmlite") for each in modules)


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
