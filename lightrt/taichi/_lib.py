"""The few names of Taichi's native module that programs use, as in `ti._lib.core.with_vulkan()`."""

import sys
from collections.abc import Callable
from typing import Any

from lightrt.taichi.missing import missing
from lightrt.taichi.primitive_types import DataType, is_integral, is_real, is_signed
from lightrt.taichi.settings import Arch, Extension, is_arch_supported, is_extension_supported

__all__ = ["Arch", "DataType", "Extension", "is_extension_supported", "is_integral", "is_real", "is_signed"]

core = utils = ti_python_core = sys.modules[__name__]

#: A program that asks wants the 3-D scene, which is missing, and otherwise draws with `ti.GUI`.
GGUI_AVAILABLE = False


def _has(arch: Arch) -> Callable[[], bool]:
    return lambda: is_arch_supported(arch)


with_cuda, with_amdgpu, with_vulkan, with_metal = map(_has, (Arch.cuda, Arch.amdgpu, Arch.vulkan, Arch.metal))
with_opengl, with_dx11, with_dx12 = map(_has, (Arch.opengl, Arch.dx11, Arch.dx12))


def host_arch() -> Arch:
    return Arch.x64


def arch_name(arch: Arch) -> str:
    return arch.name


def arch_from_name(name: str) -> Arch:
    return Arch[name]


def __getattr__(name: str) -> Any:
    raise missing("_lib.core", name)
