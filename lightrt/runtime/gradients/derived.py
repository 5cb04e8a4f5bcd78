"""`grad`, `value_and_grad` and `jacobian`, and the kernels that they make."""

import inspect
import operator
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import replace
from types import MethodType
from typing import Any

from lightrt.compiler.definition import Derivative, DerivativeKind, Launchable
from lightrt.language.primitives import at_compile_time
from lightrt.runtime.dispatch import decorators
from lightrt.runtime.dispatch.kernel import Kernel

DEFAULT_BUDGET = 1 << 30

_Argnums = int | tuple[int, ...]


class Derived(Kernel[..., Any]):
    """It has the parameters of the kernel that it is derived from."""

    def __init__(self, of: Kernel[..., Any], derivative: Derivative) -> None:
        subject = of._launchable
        self._of, self._derivative, self._is_vectorized = of, derivative, subject.is_vectorized
        dialect = subject.dialect
        if dialect.is_batch:  # its launches will have been inlined
            dialect = replace(dialect, build=replace(dialect.build, is_batch=False))
        super().__init__(subject.function, dialect, subject.definition)
        del self.__wrapped__  # whoever unwrapped it would get the function, and not the derivative
        self.__signature__, self.__qualname__ = self._signature, self._launchable.name

    def _as_launchable(self, subject: Launchable) -> Launchable:
        return replace(subject, derivative=self._derivative)

    @property
    def _returns_a_value(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        derivative = self._derivative
        if getattr(sys.modules.get(self.__module__), self.__name__, None) is self:  # it was made by a decorator
            return pkgutil.resolve_name, (f"{self.__module__}:{self.__name__}",)
        return derived, (self._of, derivative.kind, derivative.argnums, derivative.memory_budget)


def derived(of: Kernel[..., Any], kind: DerivativeKind, argnums: _Argnums = (), memory_budget: int = 0) -> Derived:
    """The same object each time, so that asking again compiles nothing."""
    of = of._successor or of
    made: dict[object, Derived] = vars(of).setdefault("_derived", {})
    if (key := (kind, argnums, memory_budget)) not in made:
        made.setdefault(key, Derived(of, Derivative(kind, of._launchable, argnums, memory_budget)))
    return made[key]


def as_kernel(function: Callable[..., Any]) -> Kernel[..., Any]:
    """A plain function has Python's rules, so it becomes a batch."""
    if isinstance(function, Kernel):
        return function
    if not inspect.isfunction(function):
        raise TypeError(f"expected a kernel, a batch or a plain function, but got {function!r}")
    made: Kernel[..., Any] | None = vars(function).get("_lightrt_batch")
    if made is None or made.__wrapped__ is not function:  # functools.wraps copies attributes
        made = vars(function)["_lightrt_batch"] = decorators.batch(function)
    return made


def checked_budget(memory_budget: int) -> int:
    if isinstance(memory_budget, bool) or not hasattr(memory_budget, "__index__") or not 0 < memory_budget < 1 << 62:
        raise ValueError(f"memory_budget must be a positive whole number of bytes, but is {memory_budget!r}")
    return operator.index(memory_budget)


def _derivative(kind: DerivativeKind, f: Any, argnums: _Argnums, memory_budget: int) -> Any:
    is_bound = hasattr(f, "__func__")
    kernel = as_kernel(getattr(f, "__func__", f))
    positions = range(len(kernel._signature.parameters))[is_bound:]

    def position(number: int) -> int:
        if type(number) is not int or not -len(positions) <= number < len(positions):
            count = f"{len(positions)} parameter{'s' * (len(positions) != 1)}"
            raise TypeError(f"{kernel.__qualname__} has {count}, so argnums cannot hold {number!r}")
        return positions[number]

    chosen = tuple(map(position, argnums)) if isinstance(argnums, tuple | list) else position(argnums)
    made = derived(kernel, kind, chosen, memory_budget)
    return MethodType(made, f.__self__) if is_bound else made


@at_compile_time
def grad(f: Callable[..., Any], argnums: _Argnums = 0, *, memory_budget: int = DEFAULT_BUDGET) -> Kernel[..., Any]:
    """A kernel that calls `f`, and returns the gradient of the float that `f` returns.

    The gradient is by the arguments at `argnums`, as they were before the call, and has their form. `f` may overwrite
    its arrays, and they are left as a plain call leaves them. `memory_budget` bounds the bytes of the tape.
    """
    made: Kernel[..., Any] = _derivative("grad", f, argnums, checked_budget(memory_budget))
    return made


@at_compile_time
def value_and_grad(
    f: Callable[..., Any], argnums: _Argnums = 0, *, memory_budget: int = DEFAULT_BUDGET
) -> Kernel[..., tuple[Any, Any]]:
    """As `grad`, but the kernel returns what `f` does, and then the gradient."""
    made: Kernel[..., tuple[Any, Any]] = _derivative("value_and_grad", f, argnums, checked_budget(memory_budget))
    return made


@at_compile_time
def jacobian(f: Callable[..., Any], argnums: _Argnums = 0) -> Kernel[..., Any]:
    """A kernel that returns the derivative of each number that `f` returns by each number of the chosen arguments.

    It has the axes of the result, and then those of the argument. It costs one run of `f` for each of the latter.
    """
    made: Kernel[..., Any] = _derivative("jacobian", f, argnums, 0)
    return made
