"""Where `ndarray` allocates, and waiting for a GPU. A kernel itself runs wherever its arrays are."""

import enum
import importlib
import sys
import warnings
from types import ModuleType
from typing import Any, Self

import numpy as np

from lightrt import _native
from lightrt._stored import reduced


class Arch(enum.Enum):
    cpu = "cpu"
    cuda = "cuda"
    gpu = "gpu"  # CUDA if there is any, else the CPU

    def __repr__(self) -> str:
        return f"lightrt.{self.name}"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return reduced(Arch, self.value)

    @classmethod
    def _from_pickle(cls, value: str) -> Self:
        return cls(value)


cpu, cuda, gpu = Arch.cpu, Arch.cuda, Arch.gpu

_library: ModuleType = np


def array_library() -> ModuleType:
    return _library


def init(arch: Arch = cpu) -> None:
    """Choose where `lightrt.ndarray` allocates from now on. Existing arrays and kernels are left as they are.

    `lightrt.cuda` raises RuntimeError if no GPU can be used. `lightrt.gpu` warns instead, and takes the CPU.
    """
    global _library
    if not isinstance(arch, Arch):
        raise TypeError(f"arch must be lightrt.cpu, lightrt.cuda or lightrt.gpu, but is {arch!r}")
    try:
        _library = np if arch is cpu else working_cupy()
    except RuntimeError as error:
        if arch is cuda:
            raise
        _library = np
        warnings.warn(f"lightrt.gpu falls back to the CPU: {error}", stacklevel=2)


def loaded_cupy() -> ModuleType:
    """Another library's GPU array may come before anyone has imported cupy."""
    return sys.modules.get("cupy") or working_cupy()


def working_cupy() -> ModuleType:
    """Raises RuntimeError, with what to do, unless kernels can be compiled for a GPU and run on it."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        remedy = "install it with `pip install lightrt[cuda13]`, or `lightrt[cuda12]` for a CUDA 12 driver"
        raise RuntimeError(f"CUDA needs cupy, which cannot be imported ({error}); {remedy}") from None
    from lightrt.backends.cuda import nvrtc

    _native.describe_gpu(0)
    nvrtc.targets()
    return cupy


def sync() -> None:
    """Wait for every GPU that lightrt has used, show what kernels printed there, and raise their first error.

    Launches on the CPU are complete when they return, so this costs next to nothing without a GPU.
    """
    _native.sync()
