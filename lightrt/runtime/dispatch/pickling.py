"""A kernel is pickled as the pickler would pickle a function in its place: by name, or by value.

`__reduce__` is not told who calls it, and for a kernel of `__main__` pickle must have the name and cloudpickle the
value. So the kernel hands over *carriers*: functions that can be found under its own name, and that close over
its value. Either way the receiver gets a function to call. It is the carrier of its own kernel of that name, or
else a copy that has brought the value along.
"""

import pkgutil
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from lightrt.compiler.definition import Definition
from lightrt.compiler.dialect import Dialect
from lightrt.runtime.dispatch.pickled_sources import PickledSources, is_named, pickled_sources_of

if TYPE_CHECKING:
    from lightrt.runtime.dispatch.kernel import Kernel

AnyKernel: TypeAlias = "Kernel[..., Any]"

#: Earlier protocols spell a dotted name by pickling its parent, which for a carrier is the kernel.
_PROTOCOL_WITH_DOTTED_NAMES = 4


class _Contents(NamedTuple):
    function: Any
    dialect: Dialect
    definition: Definition
    sources: list[PickledSources]
    is_method: bool


class _Payload:
    """What a carrier returns in the process that made it. Pickled by value, it becomes what `reduce` says."""

    def __init__(self, kernel: AnyKernel, reduce: Callable[[], tuple[Any, ...]]) -> None:
        self.kernel = kernel
        self._reduce = reduce

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce()


def reduce(kernel: AnyKernel, protocol: int) -> tuple[Any, ...]:
    """The shell comes before the contents, so that they can refer back to the kernel."""
    name = _global_name(kernel)
    if name is None:
        return _blank, (type(kernel),), _contents(kernel), None, None, _fill
    if protocol < _PROTOCOL_WITH_DOTTED_NAMES:
        return pkgutil.resolve_name, (f"{kernel.__module__}:{name}",)
    for part, carrier in vars(kernel._carriers).items():
        carrier.__module__, carrier.__qualname__ = kernel.__module__, f"{name}._carriers.{part}"
    return _unload_shell, (kernel._carriers.shell,), kernel._carriers.contents, None, None, _unload_contents


def make_carriers(kernel: AnyKernel) -> SimpleNamespace:
    shell = _Payload(kernel, lambda: (_blank, (type(kernel),)))
    contents = _Payload(kernel, lambda: (_Contents, tuple(_contents(kernel))))
    return SimpleNamespace(shell=lambda: shell, contents=lambda: contents)


def _unload_shell(carrier: Callable[[], Any]) -> Any:
    shell = carrier()
    return shell.kernel if isinstance(shell, _Payload) else shell


def _unload_contents(kernel: AnyKernel, carrier: Callable[[], Any]) -> None:
    if isinstance(contents := carrier(), _Contents):
        _fill(kernel, contents)


def _blank(kind: Any) -> Any:
    return kind.__new__(kind)


def _contents(kernel: AnyKernel) -> _Contents:
    subject = kernel._launchable
    sources = (
        [] if subject.dispatcher or subject.raw else pickled_sources_of(subject.function)
    )  # numba compiles from bytecode
    return _Contents(kernel.__wrapped__, subject.dialect.current, subject.definition, sources, kernel._is_method)


def _fill(kernel: AnyKernel, contents: _Contents) -> None:
    for each in contents.sources:
        each.unpack()
    type(kernel).__init__(kernel, contents.function, contents.dialect, contents.definition)
    kernel._is_method = contents.is_method


def _global_name(kernel: AnyKernel) -> str | None:
    """Its own, or another, as in `relax_batch = lr.batch(relax)`."""
    if is_named(kernel, kernel.__module__, kernel.__qualname__):
        return kernel.__qualname__
    names: dict[str, object] = getattr(sys.modules.get(kernel.__module__), "__dict__", {})
    return next((name for name, value in list(names.items()) if value is kernel), None)
