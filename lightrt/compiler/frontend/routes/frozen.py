"""Guards the contents of what numba compiles in as a constant, and that can change all the same.

These are a module that is used as a value, whose attributes numba reads as it compiles, and the records and arrays
that the launcher cannot pack. Each launch takes a digest of them, in Python, and a new digest means a new compile.
"""

import hashlib
from collections.abc import Collection, Iterator
from types import CellType, ModuleType

import numpy as np

from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library
from lightrt.compiler.frontend.model.values import Static


def can_change(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(can_change, value))
    return isinstance(value, np.ndarray | np.void) or (isinstance(value, ModuleType) and not is_library(value))


def guard_contents(tx: Translator, value: object, name: str, attributes: Collection[str]) -> None:
    """`attributes` holds every name by which the compiled code may read from a module."""
    watch = tx.captures.cell(CellType(_Watch(value, sorted(attributes))), name)
    assert isinstance(watch, Static)
    known_value(tx, tx.captures.attribute(watch, "contents"))


class _Watch:
    def __init__(self, value: object, attributes: list[str]) -> None:
        self._value, self._attributes = value, attributes

    @property
    def contents(self) -> int:
        digest = hashlib.blake2b(digest_size=7)
        for part in self._parts(self._value, set()):
            digest.update(part)
        return int.from_bytes(digest.digest())

    def _parts(self, value: object, seen: set[ModuleType]) -> Iterator[bytes]:
        if isinstance(value, np.ndarray | np.generic):
            yield from (f"{hash(value.dtype)}{value.shape}".encode(), value.tobytes())
        elif isinstance(value, tuple):
            yield f"tuple of {len(value)}".encode()
            yield from (part for item in value for part in self._parts(item, seen))
        elif isinstance(value, ModuleType) and can_change(value) and value not in seen:
            seen.add(value)
            yield from (part for name in self._attributes for part in self._parts(vars(value).get(name), seen))
        else:
            is_plain = isinstance(value, int | float | complex | str | bytes | None)
            yield f"{value!r},".encode() if is_plain else f"at {id(value)},".encode()
