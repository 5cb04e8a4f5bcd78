"""Reads Python objects for the compiler. To read a value is to record how the launcher must fetch and guard it again.

Whatever the compiled code assumes of an object has a guard, which is why nothing goes stale. The launcher's side of
this is in native/launch/.
"""

from collections.abc import Callable, Hashable
from types import CellType, ModuleType
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler.frontend.guards.guards import Assumption, Capture, guard_for, guarded
from lightrt.compiler.frontend.guards.inputs import Inputs
from lightrt.compiler.frontend.guards.objects import (
    UnusableObject,
    array_flags,
    borrow,
    describe_value,
    is_library,
    is_number,
    python_dtype,
)
from lightrt.compiler.frontend.model.values import Reference, Static, Value
from lightrt.compiler.ir import Type
from lightrt.language.storage import ArrayImporter, Storage, is_array, unwrapped

_ARRAY_SLOT = vars(Storage)["_array"]


_TUPLE_FIELD: type = type(vars(Capture)["fetch"])  # what a named tuple has for each of its names


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields") and type(value).__getitem__ is tuple.__getitem__


class Captures:
    def __init__(
        self,
        arguments: int,
        is_changing: Callable[[Reference], bool],
        importer_of: Callable[[object], ArrayImporter | None],
    ) -> None:
        self.steps: list[Capture] = []
        self.inputs = Inputs()
        self.assumptions: list[Assumption] = []
        self.importers: dict[int, ArrayImporter] = {}  # of the leaves that are foreign arrays, by position
        self._arguments = arguments
        self._importer_of = importer_of
        self._is_changing = is_changing
        self._read: dict[Hashable, Value] = {}

    # Reading

    def global_(self, namespace: dict[str, Any], name: str, path: str | None = None) -> Value:
        return self._fetch(_native.FETCH_GLOBAL, None, namespace, name, path or name, lambda: namespace[name])

    def require_absent(self, namespace: dict[str, Any], name: str) -> None:
        key = (_native.GUARD_ABSENT, id(namespace), name)
        if key not in self._read:
            self._read[key] = Static(None)
            self.steps.append(Capture(_native.FETCH_GLOBAL, -1, namespace, name, _native.GUARD_ABSENT))

    def cell(self, cell: CellType, name: str) -> Value:
        return self._fetch(_native.FETCH_CELL, None, cell, None, name, lambda: cell.cell_contents)

    def closure(self, function: Reference, index: int, name: str) -> Value:
        cell = function.value.__closure__[index]
        return self._fetch(_native.FETCH_CLOSURE, function, None, index, name, lambda: cell.cell_contents)

    def attribute(self, parent: Static, name: str) -> Value:
        owner, reference = parent.value, parent.reference
        if reference is None or isinstance(owner, np.dtype | range | str | np.finfo | np.iinfo):
            return self.constant(getattr(owner, name))
        path = f"{reference.path}.{name}"
        if isinstance(owner, ModuleType):
            if is_library(owner):
                return Static(getattr(owner, name))
            if name in vars(owner):
                return self.global_(vars(owner), name, path)
        if _is_named_tuple(owner) and isinstance(getattr(type(owner), name, None), _TUPLE_FIELD):
            index = owner._fields.index(name)
            return self._fetch(_native.FETCH_TUPLE_ITEM, reference, None, index, path, lambda: owner[index])
        return self._fetch(_native.FETCH_ATTRIBUTE, reference, None, name, path, lambda: getattr(owner, name))

    def item(self, parent: Static, key: Any) -> Value:
        container, reference = parent.value, parent.reference
        if reference is None or self._guard_for(reference) == _native.GUARD_CONSTANT:
            return self.constant(container[key])
        fetch = _native.FETCH_ITEM
        if type(container) in (list, tuple) or _is_named_tuple(container):
            fetch = _native.FETCH_LIST_ITEM if type(container) is list else _native.FETCH_TUPLE_ITEM
            key = range(len(container))[key]
        return self._fetch(fetch, reference, None, key, f"{reference.path}[{key!r}]", lambda: container[key])

    def constant(self, value: object) -> Value:
        """An object that nothing can rebind, such as the result of a call in static(...)."""
        if is_array(unwrapped(value)) or self._importer_of(value):
            return self.cell(CellType(value), "a static array")
        return Static(value)

    def _fetch(
        self,
        fetch: int,
        parent: Reference | None,
        holder: object,
        key: Any,
        path: str,
        get: Callable[[], Any],
    ) -> Value:
        memo = (fetch, parent.position if parent else id(holder), key)
        if memo not in self._read:
            position = self._arguments + len(self.steps)
            inherited = (parent.parameter, parent.is_template) if parent else ()
            reference = Reference(position, path, get(), *inherited)
            step = Capture(fetch, parent.position if parent else -1, holder, key)
            self._record(step, reference, self._guard_for(reference))
            self._read[memo] = self.value_of(reference)
        return self._read[memo]

    # Guards

    def argument(self, reference: Reference) -> Value:
        """An argument, whose type key the launcher has compared already."""
        guard = self._guard_for(reference)
        if guard != _native.GUARD_TYPE_KEY and reference.value is not None:
            self._guard_again(reference, guard)
        return self.value_of(reference)

    def specialize(self, reference: Reference) -> Any:
        """The object itself, for code that depends on more than its kind."""
        value = reference.value
        if self._guard_for(reference) in (_native.GUARD_TYPE_KEY, _native.GUARD_FUNCTION) and value is not None:
            self._guard_again(reference, _native.GUARD_CONSTANT if is_number(value) else _native.GUARD_IDENTITY)
        return value

    def _guard_again(self, reference: Reference, guard: int) -> None:
        key = (_native.FETCH_SELF, reference.position, guard)
        if key not in self._read:
            self._read[key] = Static(None)
            step = Capture(_native.FETCH_SELF, reference.position, None, None)
            self._record(step, reference, guard)

    def _guard_for(self, reference: Reference) -> int:
        return guard_for(reference.value, lambda: self._is_changing(reference))

    def _record(self, step: Capture, reference: Reference, guard: int) -> None:
        step, assumption = guarded(step, reference, guard)
        self.steps.append(step)
        self.assumptions.append(assumption)

    # From objects to values

    def value_of(self, reference: Reference) -> Value:
        value = reference.value
        if isinstance(value, Storage):
            return self._fetch(_native.FETCH_STORED, reference, _ARRAY_SLOT, None, reference.path, lambda: value._array)
        try:
            importer = self._importer_of(value)
            borrowed = importer and borrow(importer, value)
            flags = array_flags(borrowed or value)
        except UnusableObject as error:
            raise UnusableObject(f"{reference.path!r} is {describe_value(value)}, and {error}") from None
        if importer:
            self.importers[self._arguments + len(self.steps)] = importer
            return self._fetch(_native.FETCH_BORROWED, reference, importer, None, reference.path, lambda: borrowed)
        if flags is not None:
            return self.inputs.array(reference, flags)
        if is_number(value) and self._is_changing(reference):
            if isinstance(value, np.generic):
                return self.inputs.number(reference, value.dtype, weak=False)
            kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
            return self.inputs.number(reference, python_dtype(kind, Type.F64), weak=True)
        return Static(value, reference)
