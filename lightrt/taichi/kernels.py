"""Taichi's kernels, which have `.grad`."""

import functools
from types import MethodType
from typing import Any

from lightrt.runtime.dispatch.kernel import Kernel, P, R
from lightrt.taichi.derivatives import Differentiable


class TaichiKernel(Kernel[P, R]):
    @functools.cached_property
    def grad(self) -> Kernel[..., Any]:
        """Adds to the `.grad` of each field that the kernel reads, from the `.grad` of each that it writes."""
        from lightrt.runtime.gradients.derived import derived

        return derived(self, "adjoint")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """A plain call of a method never comes here. Python's own bound method would hide the instance from `.grad`."""
        if instance is None:
            return self
        return _BoundKernel(self, instance) if Differentiable._has_any else MethodType(self, instance)


class _BoundKernel(functools.partial[Any]):
    @property
    def __func__(self) -> Any:
        return self.func

    @property
    def __self__(self) -> object:
        return self.args[0]

    @property
    def grad(self) -> MethodType:
        return MethodType(self.__func__.grad, self.__self__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.func, name)
