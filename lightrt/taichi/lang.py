"""`taichi.lang`, where Taichi defines the names of `ti`. Programs reach them as in `ti.lang.matrix.Matrix`."""

import sys as _sys
from typing import Any as _Any

import lightrt.taichi as _ti

__all__ = _ti.__all__

enums = exception = impl = kernel_impl = matrix = misc = ops = runtime_ops = snode = struct = _sys.modules[__name__]


def __getattr__(name: str) -> _Any:
    if name.startswith("__"):  # with `ti.__path__`, this would pass for a package and load ti's modules a second time
        raise AttributeError(name)
    return getattr(_ti, name)
