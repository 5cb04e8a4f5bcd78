"""Adopting a cupy.RawKernel: what stands for it, and which calls only cupy can serve."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt.compiler.frontend.guards.captures import describe_value
from lightrt.compiler.ir.dtypes import is_supported
from lightrt.language.storage import is_cupy


def is_raw_kernel(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "RawKernel", ()))


def stand_in(kernel: Any) -> Callable[..., None]:
    """A function with its name and signature."""

    def launch(grid: Any, block: Any, args: Any, *, shared_mem: Any = 0) -> None:
        kernel(grid, block, args, shared_mem=shared_mem)

    launch.__name__ = launch.__qualname__ = kernel.name
    launch.__doc__, launch.__annotations__ = f"Launch the CUDA function {kernel.name}, as cupy.RawKernel does.", {}
    return launch


def through_cupy(kernel: Any) -> Callable[..., None]:
    return lambda grid, block, args, shared_mem: kernel(grid, block, args, shared_mem=shared_mem)


def reason_for_cupy(args: object) -> str:
    """Names an argument that cupy can pass and the launcher cannot, if there is one."""
    items = enumerate(args) if isinstance(args, tuple | list) else ()
    return next((f"args[{at}] is {describe_value(item)}" for at, item in items if _only_cupy_passes(item)), "")


def _only_cupy_passes(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return bool(item.size == 1)  # a struct, by value
    if isinstance(item, np.generic) or is_cupy(type(item)):
        return not is_supported(item.dtype)
    return type(item).__module__.partition(".")[0] == "cupy"  # a pointer, a texture or a surface
