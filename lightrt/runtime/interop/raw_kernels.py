"""Recognises a cupy.RawKernel, and gives it the signature of a Python function."""

import sys
from collections.abc import Callable
from typing import Any


def is_raw_kernel(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "RawKernel", ()))


def stand_in(kernel: Any) -> Callable[..., None]:
    """A function with its name and signature."""

    def launch(grid: Any, block: Any, args: Any, *, shared_mem: Any = 0) -> None:
        kernel(grid, block, args, shared_mem=shared_mem)

    launch.__name__ = launch.__qualname__ = kernel.name
    launch.__doc__, launch.__annotations__ = f"Launch the CUDA function {kernel.name}, as cupy.RawKernel does.", {}
    return launch
