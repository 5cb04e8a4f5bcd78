"""Structs in plain Python."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from types import MethodType
from typing import Any

from lightrt._stored import reduced
from lightrt.language.elements import HasEntries, Shape, StructType, as_element, is_reserved


class Struct(HasEntries):
    """A value with named members: numbers, vectors, matrices or structs. From keywords, or from a dict."""

    __module__ = "lightrt"

    _type: StructType
    _entries: list[Any]

    #: Of an element of an array: stores a changed member, so that `x[i].mass = 1` reaches the array.
    _write_back: Callable[[str, Any], None] | None = None

    def __new__(cls, members: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
        given = {**(members or {}), **named}
        return assembled(StructType._of(dict.fromkeys(given)), map(copy.copy, given.values()))

    @staticmethod
    def field(members: Mapping[str, Any], shape: Shape, offset: Shape | None = None) -> Any:
        """A zeroed array of structs, from the type of each member."""
        return StructType._of(members).field(shape, offset)

    def to_dict(self) -> dict[str, Any]:
        return dict(zip(self._type.members, self._entries, strict=True))

    def __getattr__(self, name: str) -> Any:
        if name == "_entries" and self._read:
            return self._read()
        if not is_reserved(name):
            members, methods = self.to_dict(), self._type.methods
            if name in members or name in methods:
                return members[name] if name in members else MethodType(methods[name], self)
            # Taichi's structs have these. They are no properties, which would hide members of the same names.
            listings = {"entries": members, "items": members.items(), "keys": list(members), "methods": methods}
            if name in listings:
                return listings[name]
        raise AttributeError(f"this struct has no member {name!r}")

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if is_reserved(name):
            object.__setattr__(self, name, value)
            return
        if name not in self._type.members:
            raise AttributeError(f"this struct has no member {name!r}")
        value = as_element(copy.copy(value), self._type.members[name])
        self._entries[list(self._type.members).index(name)] = value
        if self._write_back:
            self._write_back(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(Struct, self._type, list(map(copy.copy, self._entries)))

    @staticmethod
    def _from_pickle(kind: StructType, entries: list[Any]) -> Struct:
        return assembled(kind, entries)

    def __repr__(self) -> str:
        return f"Struct({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"


def assembled(kind: StructType, entries: Iterable[Any]) -> Struct:
    struct = object.__new__(Struct)
    vars(struct).update(_type=kind, _entries=list(entries))
    return struct
