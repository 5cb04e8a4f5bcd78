"""`taichi.lang`, where Taichi defines the names of `ti`. Programs reach them as in `ti.lang.matrix.Matrix`."""

import sys as _sys
from typing import Any as _Any

import numpy as _np

import lightrt.taichi as _ti
from lightrt.language.primitives import at_compile_time as _at_compile_time
from lightrt.taichi import settings as _settings
from lightrt.taichi.primitive_types import to_taichi_type
from lightrt.taichi.settings import is_arch_supported, is_extension_supported

__all__ = [*_ti.__all__, "is_arch_supported", "is_extension_supported", "to_taichi_type"]

enums = exception = impl = kernel_impl = matrix = misc = ops = runtime_ops = snode = struct = _sys.modules[__name__]
util = _sys.modules[__name__]


@_at_compile_time
def current_cfg() -> _settings.Config:
    return _ti.cfg


default_cfg = current_cfg


class _Runtime:
    """What programs ask of `get_runtime()` and of its `prog`."""

    default_fp = property(lambda self: _ti.cfg.default_fp)
    default_ip = property(lambda self: _ti.cfg.default_ip)
    prog = property(lambda self: self)
    config = staticmethod(current_cfg)
    sync = synchronize = staticmethod(_ti.sync)


@_at_compile_time
def get_runtime() -> _Runtime:
    return _Runtime()


@_at_compile_time
def cook_dtype(dtype: _Any) -> _Any:
    """What `int`, `float` or a type means now."""
    return to_taichi_type(_settings.resolved(dtype))


def to_numpy_type(dt: _Any) -> _Any:
    return _np.dtype(dt).type


def __getattr__(name: str) -> _Any:
    if name.startswith("__"):  # with `ti.__path__`, this would pass for a package and load ti's modules a second time
        raise AttributeError(name)
    return getattr(_ti, name)
