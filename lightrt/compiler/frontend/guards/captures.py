"""Reads Python objects for the compiler. To read a value is to record how the launcher must fetch and guard it again.

Whatever the compiled code assumes of an object has a guard, which is why nothing goes stale. lookup.py keeps the
steps that say so.
"""

import enum
import functools
import operator
import sys
import types
from collections.abc import Callable, Hashable, Iterator
from types import CellType, ModuleType
from typing import Any, cast

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.guards.guards import Capture
from lightrt.compiler.frontend.guards.inputs import Inputs
from lightrt.compiler.frontend.guards.lookup import Lookup
from lightrt.compiler.frontend.guards.objects import (
    UnusableObject,
    array_flags,
    borrow,
    describe_value,
    is_library,
    is_number,
    is_random_source,
    python_dtype,
)
from lightrt.compiler.frontend.guards.state import Identity, Variable
from lightrt.compiler.frontend.model.values import ABSENT, Number, RandomSource, Reference, Static, Value
from lightrt.compiler.ir import Type
from lightrt.language.storage import ArrayImporter, Storage, is_array, unwrapped

_ARRAY_SLOT = vars(Storage)["_array"]
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # from Python 3.15
_ABSENT = ABSENT.value
_CONTENTS = "cell_contents"

_TUPLE_FIELD: type = type(vars(Capture)["fetch"])  # what a named tuple has for each of its names


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields") and type(value).__getitem__ is tuple.__getitem__


def _contents_as_text(array: Any) -> str:
    """The launcher compares a string by its value."""
    return f"{array.shape} {array.tobytes().hex()}"


class Captures(Lookup):
    def __init__(
        self,
        arguments: int,
        is_changing: Callable[[Reference], bool],
        importer_of: Callable[[object], ArrayImporter | None],
        learnt: dict[Identity, Variable],
    ) -> None:
        super().__init__(arguments, is_changing, learnt)
        self.inputs = Inputs()
        self.importers: dict[int, ArrayImporter] = {}  # of the leaves that are foreign arrays, by position
        self.has_inlined_getters = False
        self.compiled_in: set[int] = set()  # the positions of the arrays whose contents are guarded
        self._importer_of = importer_of
        self._read: dict[Reference, Value] = {}
        for each in self.state.variables.values():
            self.inputs.object(each.holder)

    # Reading

    def global_(self, namespace: dict[str, Any], name: str, path: str | None = None) -> Value:
        """ABSENT if there is none."""
        if type(namespace.get(name)) is _LAZY_IMPORT:  # Python's own first use does the same
            namespace[name] = namespace[name].resolve()
        if assigned := self._assigned(namespace, None, True, name):
            return assigned
        return self._fetch(
            _native.FETCH_GLOBAL, None, namespace, name, path or name, lambda: namespace.get(name, _ABSENT)
        )

    def cell(self, cell: CellType, name: str) -> Value:
        assigned = self._assigned(cell, None, False, _CONTENTS)
        return assigned or self._fetch(_native.FETCH_CELL, None, cell, None, name, lambda: cell.cell_contents)

    def closure(self, function: Reference, index: int, name: str) -> Value:
        cell = function.value.__closure__[index]
        if (CellType, False, _CONTENTS) in self.state.holders:
            return self.attribute(Static(cell, self.cell_of(function, index)), _CONTENTS)
        return self._fetch(_native.FETCH_CLOSURE, function, None, index, name, lambda: cell.cell_contents)

    def cell_of(self, function: Reference, index: int) -> Reference:
        cells = function.value.__closure__
        whole = self._reference(_native.FETCH_ATTRIBUTE, function, None, "__closure__", function.path, lambda: cells)
        return self._reference(_native.FETCH_TUPLE_ITEM, whole, None, index, function.path, lambda: cells[index])

    def attribute(self, parent: Static, name: str, may_be_absent: bool = False) -> Value:
        owner, reference = parent.value, parent.reference

        def get() -> Any:
            return getattr(owner, name, _ABSENT) if may_be_absent else getattr(owner, name)

        is_of_text = isinstance(owner, str) and (type(owner) is str or hasattr(str, name))  # a subclass may have more
        if reference is None or is_of_text or isinstance(owner, np.dtype | range | np.finfo | np.iinfo):
            return self.constant(get())
        if isinstance(owner, enum.EnumType) and name in owner.__members__:
            return Static(get())
        path = f"{reference.path}.{name}"
        if isinstance(owner, ModuleType):
            if is_library(owner):
                return self.constant(get()) if may_be_absent else Static(get())
            if name in vars(owner) or self.state.find(vars(owner), True, name):
                return self.global_(vars(owner), name, path)
        if _is_named_tuple(owner) and isinstance(getattr(type(owner), name, None), _TUPLE_FIELD):
            index = owner._fields.index(name)
            return self._fetch(_native.FETCH_TUPLE_ITEM, reference, None, index, path, lambda: owner[index])
        assigned = self._assigned(owner, reference, False, name)
        return assigned or self._fetch(_native.FETCH_ATTRIBUTE, reference, None, name, path, get)

    def inherited(self, instance: Reference, name: str) -> Value:
        """What its class has, unbound, or ABSENT. No attribute of its own may hide that."""
        found = next((vars(each)[name] for each in type(instance.value).__mro__ if name in vars(each)), _ABSENT)
        return self._fetch(_native.FETCH_INHERITED, instance, None, name, f"{instance.path}.{name}", lambda: found)

    def own(self, instance: Reference, name: str) -> Value:
        """Its own attribute, whatever its class has; or ABSENT."""
        path, get = f"{instance.path}.{name}", functools.partial(_native.own_attribute, instance.value, name, _ABSENT)
        return self._assigned(instance.value, instance, False, name) or self._fetch(
            _native.FETCH_OWN, instance, None, name, path, get
        )

    def item(self, parent: Static, key: Any, may_be_absent: bool = False) -> Value:
        """Only a dict's item `may_be_absent`."""
        container, reference = parent.value, parent.reference

        def get() -> Any:
            return dict.get(container, key, _ABSENT) if may_be_absent else container[key]

        if reference is None or self._guard_for(reference) == _native.GUARD_CONSTANT:
            return self.constant(get())
        fetch = _native.FETCH_DICT_ITEM if may_be_absent or type(container) is dict else _native.FETCH_ITEM
        if type(container) in (list, tuple) or _is_named_tuple(container):
            fetch = _native.FETCH_LIST_ITEM if type(container) is list else _native.FETCH_TUPLE_ITEM
            key = range(len(container))[key]
        if isinstance(container, list | dict) and (assigned := self._assigned(container, reference, True, key)):
            return assigned
        return self._fetch(fetch, reference, None, key, f"{reference.path}[{key!r}]", get)

    def computed(self, compute: Callable[[], object], path: str) -> Value:
        """What Python gives for `compute()` at each launch."""
        return self._fetch(_native.FETCH_BORROWED, self.reference_to(compute, path), operator.call, None, path, compute)

    def computed_from(self, parent: Reference, compute: Callable[[Any], object], name: str) -> Value:
        """What Python gives for `compute(parent)` at each launch."""
        path = f"{parent.path}.{name}"
        return self._fetch(_native.FETCH_BORROWED, parent, compute, name, path, lambda: compute(parent.value))

    def keys(self, parent: Static) -> Value:
        """Of a dict, as a tuple."""
        if (reference := parent.reference) is None:
            return Static(tuple(parent.value))
        return self._fetch(
            _native.FETCH_BORROWED, reference, tuple, None, f"the keys of {reference.path}", lambda: tuple(parent.value)
        )

    def guard_contents(self, array: Reference) -> None:
        """For code that has the elements of a numpy array compiled in."""
        path, get = f"the contents of {array.path}", functools.partial(_contents_as_text, array.value)
        self._reference(_native.FETCH_BORROWED, array, _contents_as_text, "contents", path, get)
        self.compiled_in.add(array.position)

    def constant(self, value: object) -> Value:
        """An object that nothing can rebind, such as the result of a call in static(...)."""
        if value is _ABSENT:
            return ABSENT
        if is_array(unwrapped(value)) or is_random_source(value) or self._importer_of(value):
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
        is_state: bool = False,
    ) -> Value:
        reference = self._reference(fetch, parent, holder, key, path, get, is_state)
        if reference not in self._read:
            self._read[reference] = ABSENT if reference.value is _ABSENT else self.value_of(reference)
        return self._read[reference]

    # State

    def _assigned(self, holder: object, reference: Reference | None, is_item: bool, key: Hashable) -> Value | None:
        """What the variable holds by now, if the launch assigns to it."""
        if (type(holder), is_item, key) not in self.state.holders:
            return None
        name = self.state.find(holder, is_item, key)
        if reference or name:
            self.note_holder(reference or self.reference_to(holder, name or ""), is_item, key)
        return self.state.current(name) if name else None

    def initial_value(self, name: str) -> Value:
        """What a variable holds when the launch begins."""
        variable = self.state.variables[name]
        holder, key = variable.holder, variable.key
        owner = holder.value

        def read(fetch: int, get: Callable[[], Any]) -> Value:
            return self._fetch(fetch, holder, None, key, name, get, is_state=True)

        if isinstance(owner, CellType) and holder.parent is None:
            return self._fetch(_native.FETCH_CELL, None, owner, None, name, lambda: owner.cell_contents, is_state=True)
        if not variable.is_item and isinstance(getattr(type(owner), str(key), None), functools.cached_property):
            return read(_native.FETCH_OWN, lambda: _native.own_attribute(owner, str(key), _ABSENT))
        if not variable.is_item:
            return read(_native.FETCH_ATTRIBUTE, lambda: getattr(owner, str(key), _ABSENT))
        if isinstance(owner, list):
            return read(_native.FETCH_LIST_ITEM, lambda: owner[cast(int, key)])
        if hasattr(owner, "__missing__"):
            return read(_native.FETCH_ITEM, lambda: owner[key])
        return read(_native.FETCH_DICT_ITEM, lambda: dict.get(owner, key, _ABSENT))

    def describe_state(self) -> Iterator[tuple[int, bool, object]]:
        """For each variable: the slot of the context that has its holder, whether it is an item, and its key."""
        slots: list[ir.Expr] = list(self.inputs.wholes)
        for each in self.state.variables.values():
            key = sys.intern(each.key) if type(each.key) is str else each.key
            yield slots.index(self.inputs.object(each.holder).slots[0]), each.is_item, key

    def argument(self, reference: Reference) -> Value:
        """An argument, whose type key the launcher has compared already."""
        guard = self._guard_for(reference)
        if guard != _native.GUARD_TYPE_KEY and reference.value is not None:
            self._guard_again(reference, guard)
        return self.value_of(reference)

    # From objects to values

    def replace_importer(self, borrowed: Reference, importer: ArrayImporter) -> None:
        number, self.importers[borrowed.position] = borrowed.position - self._arguments, importer
        self.steps[number] = self.steps[number]._replace(holder=importer)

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
            step = (_native.FETCH_BORROWED, reference, importer, None, reference.path, lambda: borrowed)
            self.importers[self._reference(*step).position] = importer
            return self._fetch(*step)
        if flags is not None and value.dtype.names:  # the type key says no more than that it is structured
            self._reference(
                _native.FETCH_ATTRIBUTE, reference, None, "dtype", f"{reference.path}.dtype", lambda: value.dtype
            )
            return self.inputs.records(reference, flags)
        if flags is not None:
            return self.inputs.array(reference, flags)
        if is_random_source(value):
            return RandomSource((Number(self.inputs.object(reference).slots[0]),), type(value))
        if is_number(value) and self._is_changing(reference):
            if isinstance(value, np.generic):
                return self.inputs.number(reference, value.dtype, weak=False)
            kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
            return self.inputs.number(reference, python_dtype(kind, Type.F64), weak=True)
        return Static(value, reference)
