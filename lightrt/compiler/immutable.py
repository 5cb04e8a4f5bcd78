"""Declares the compiler's many immutable classes, at half of what a frozen dataclass costs to define.

Every method that `dataclass` generates is compiled at import, before a program's first kernel. So these classes share
one `__repr__`, and it is the type checker that refuses assignment to a field, which also makes them quicker to build.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(*, eq: bool = True, slots: bool = False) -> Callable[[_Class], _Class]:
    """Instances are compared and hashed by their fields, or by identity if not `eq`."""

    def declare(kind: _Class) -> _Class:
        kind.__repr__ = _repr  # type: ignore[assignment, method-assign]
        return dataclass(repr=False, eq=eq, unsafe_hash=eq, slots=slots)(kind)  # type: ignore[return-value]

    return declare


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(shown)})"
