"""Which guard each kind of object gets, as the launcher runs it and as a report explains it."""

import enum
import functools
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lightrt import _native
from lightrt.compiler.frontend.guards.objects import describe_kind, is_number
from lightrt.compiler.frontend.model.descriptions import describe_object
from lightrt.compiler.frontend.model.values import Reference
from lightrt.language.storage import unwrapped


class Capture(NamedTuple):
    """One step of a lookup: fetch a value, and guard it. The launcher reads these members in this order."""

    fetch: int  # a FETCH_ constant
    parent: int  # the position of the value that it is fetched from, or -1
    holder: object  # or else the dict or the cell that it is fetched from
    key: object
    guard: int = 0  # a GUARD_ constant
    expected: object = None
    detail: int = 0  # the type key or the length that the guard expects


@dataclass(frozen=True)
class Assumption:
    """One guard in English, to say why a kernel was compiled again."""

    path: str
    guard: int
    description: str
    identity: Hashable  # equal for two values exactly when the guard cannot tell them apart
    is_number: bool = False  # a constant that could be passed at each launch instead
    is_template: bool = False

    @property
    def subject(self) -> tuple[str, int]:
        return self.path, self.guard

    @property
    def is_value(self) -> bool:
        return self.guard != _native.GUARD_TYPE_KEY


def assume_kind(path: str, value: object) -> Assumption:
    return Assumption(path, _native.GUARD_TYPE_KEY, describe_kind(value), _native.type_key_of(unwrapped(value)))


#: What a kernel may assume of these depends on which one it is, and they last about as long as the process.
_LASTING = (type, ModuleType, property, functools.cached_property, enum.Enum, np.finfo, np.iinfo)


def _is_literal_tuple(value: object) -> bool:
    """Nothing in it can change, so one guard covers all of it."""
    return type(value) is tuple and all(is_number(item) or _is_literal_tuple(item) for item in value)


def guard_for(value: object, is_changing: Callable[[], bool]) -> int:
    """The weakest guard under which code that has read `value` stays right. A changing number is passed, not folded."""
    if is_number(value):
        return _native.GUARD_TYPE_KEY if is_changing() else _native.GUARD_CONSTANT
    if isinstance(value, np.dtype) or type(value) in (str, range):
        return _native.GUARD_CONSTANT
    if _is_literal_tuple(value) and not is_changing():
        return _native.GUARD_CONSTANT
    if isinstance(value, list | tuple):
        return _native.GUARD_LENGTH
    if isinstance(value, FunctionType):
        return _native.GUARD_FUNCTION
    if isinstance(value, _LASTING):
        return _native.GUARD_IDENTITY
    return _native.GUARD_TYPE_KEY


def guarded(step: Capture, reference: Reference, guard: int) -> tuple[Capture, Assumption]:
    value, detail = reference.value, 0
    expected: object = value
    identity: Any = id(value)
    description = describe_object(value)
    if guard == _native.GUARD_TYPE_KEY:
        expected, detail = type(value), _native.type_key_of(value)
        identity, description = _native.type_key_of(unwrapped(value)), describe_kind(value)
    elif guard == _native.GUARD_LENGTH:
        expected, detail = type(value), len(value)
        identity = description = f"a {type(value).__name__} of {detail}"
    elif guard == _native.GUARD_FUNCTION:
        expected, identity = (value.__code__, value.__globals__), id(value.__code__)
    elif guard == _native.GUARD_IDENTITY and type(value).__weakrefoffset__ and not isinstance(value, _LASTING):
        # The code for one instance must not keep that instance, and its arrays, alive.
        step, expected = step._replace(guard=_native.GUARD_REFERENT), weakref.ref(value)
    elif guard == _native.GUARD_CONSTANT:
        identity = (type(value), hex(value) if type(value) is int else repr(value))
    is_constant_number = guard == _native.GUARD_CONSTANT and (is_number(value) or type(value) is tuple)
    assumption = Assumption(reference.path, guard, description, identity, is_constant_number, reference.is_template)
    return step._replace(guard=step.guard or guard, expected=expected, detail=detail), assumption
