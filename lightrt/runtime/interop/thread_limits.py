"""Lets threadpoolctl see and limit the pool.

A library must register with threadpoolctl, which has no entry points, and importing it would take longer than
importing lightrt. So if it is not there yet, lightrt watches for its import.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import lightrt
from lightrt import _native

_NAME = "threadpoolctl"


def offer_to_threadpoolctl() -> None:
    if module := sys.modules.get(_NAME):
        _register(module)
    else:
        sys.meta_path.insert(0, _Finder())


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2 it knows only BLAS and OpenMP
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "lightrt"
        filename_prefixes = ("_native",)
        check_symbols = ("lightrt_pool_threads",)  # other packages have a _native too

        def get_num_threads(self) -> int:
            return _native.get_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _native.set_threads(num_threads)  # which clamps it, as the other libraries do

        def get_version(self) -> str:
            return lightrt.__version__

    threadpoolctl.register(Controller)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """The real one in all else."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._real.exec_module(module)
        _register(module)
