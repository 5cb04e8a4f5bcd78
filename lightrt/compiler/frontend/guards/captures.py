"""Reads Python objects for the compiler, and records how the launcher must read and verify them again.

Whatever the compiled code assumes of an object has a guard here, which is why nothing goes stale.
The launcher's side of this is native/captures.h and native/context.h.
"""

import enum
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lightrt import _native
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, Number, Reference, Static, Value, describe_object
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported, part_type
from lightrt.compiler.ir.operations import cast
from lightrt.language.storage import ArrayImporter, Storage, gpu_of, is_array, is_cupy, unwrapped

#: Their members are taken to be constant.
_LIBRARIES = ("builtins", "math", "cmath", "operator", "numpy", "lightrt")

_ARRAY_SLOT = vars(Storage)["_array"]


class Capture(NamedTuple):
    fetch: int
    parent: int
    holder: object
    key: object
    guard: int
    expected: object
    word: int


class Leaf(NamedTuple):
    packing: int
    position: int
    ndim: int = 0
    least: int = 0
    most: int = 0


_TUPLE_FIELD: type = type(vars(Leaf)["packing"])


@dataclass(frozen=True)
class Assumption:
    """One guard in words, to say why a kernel was compiled again."""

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


class UnusableObject(Exception):
    """No kernel can take this object. The message says why, and what to do."""


def is_number(value: object) -> bool:
    if isinstance(value, np.generic):
        return type(value) is value.dtype.type and is_supported(value.dtype)
    return isinstance(value, int | float | complex)


def _is_literal_tuple(value: object) -> bool:
    """Nothing in it can change, so one guard covers all of it."""
    return type(value) is tuple and all(is_number(item) or _is_literal_tuple(item) for item in value)


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields") and type(value).__getitem__ is tuple.__getitem__


def is_library(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in _LIBRARIES


def borrow(importer: ArrayImporter, array: object) -> _native.BorrowedArray:
    try:
        return importer(array)
    except BufferError as error:
        raise UnusableObject(str(error)) from None
    except Exception as error:  # another library's code may raise anything
        raise UnusableObject(f"it does not lend its memory ({type(error).__name__}: {error})") from error


def array_flags(value: Any) -> int | None:
    """The launcher's flags for an array that it can use, or None for something that is no array."""
    flags = _native.array_flags(value)
    if not is_array(value):
        return None
    if flags is None:
        raise UnusableObject("its class changes what its elements mean; pass its .data or np.asarray(...) of it")
    if not value.dtype.isnative:
        raise UnusableObject("its byte order is not native; convert it with .astype(dtype.newbyteorder('='))")
    if not is_supported(value.dtype):
        raise UnusableObject(f"its elements must be {SUPPORTED}; convert it with .astype(...)")
    return flags


class Captures:
    def __init__(
        self,
        arguments: int,
        is_changing: Callable[[Reference], bool],
        importer_of: Callable[[object], ArrayImporter | None],
    ) -> None:
        self.steps: list[Capture] = []
        self.leaves: list[Leaf] = []
        self.inputs: list[Var] = []
        self.assumptions: list[Assumption] = []
        self.references: dict[int, Reference] = {}  # of the leaves, by position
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
            self.steps.append(Capture(_native.FETCH_GLOBAL, -1, namespace, name, _native.GUARD_ABSENT, None, 0))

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
            step = Capture(fetch, parent.position if parent else -1, holder, key, 0, None, 0)
            self.steps.append(self._guarded(step, reference, self._guard_for(reference)))
            self._read[memo] = self.value_of(reference)
        return self._read[memo]

    # Guards

    def argument(self, reference: Reference) -> Value:
        """An argument, whose word the launcher has compared already."""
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
            step = Capture(_native.FETCH_SELF, reference.position, None, None, 0, None, 0)
            self.steps.append(self._guarded(step, reference, guard))

    def _guard_for(self, reference: Reference) -> int:
        value = reference.value
        if is_number(value):
            return _native.GUARD_TYPE_KEY if self._is_changing(reference) else _native.GUARD_CONSTANT
        if isinstance(value, np.dtype) or type(value) in (str, range):
            return _native.GUARD_CONSTANT
        if _is_literal_tuple(value) and not self._is_changing(reference):
            return _native.GUARD_CONSTANT
        if isinstance(value, list | tuple):
            return _native.GUARD_LENGTH
        if isinstance(value, FunctionType):
            return _native.GUARD_FUNCTION
        if isinstance(value, type | ModuleType | enum.Enum | np.finfo | np.iinfo):
            return _native.GUARD_IDENTITY
        return _native.GUARD_TYPE_KEY

    def _guarded(self, step: Capture, reference: Reference, guard: int) -> Capture:
        value, word = reference.value, 0
        expected: object = value
        identity: Any = id(value)
        description = describe_object(value)
        if guard == _native.GUARD_TYPE_KEY:
            expected, word = type(value), _native.type_key_of(value)
            identity, description = _native.type_key_of(unwrapped(value)), describe_kind(value)
        elif guard == _native.GUARD_LENGTH:
            expected, word = type(value), len(value)
            identity = description = f"a {type(value).__name__} of {word}"
        elif guard == _native.GUARD_FUNCTION:
            expected, identity = (value.__code__, value.__globals__), id(value.__code__)
        elif guard == _native.GUARD_CONSTANT:
            identity = (type(value), hex(value) if type(value) is int else repr(value))
        is_constant_number = guard == _native.GUARD_CONSTANT and (is_number(value) or type(value) is tuple)
        self.assumptions.append(
            Assumption(reference.path, guard, description, identity, is_constant_number, reference.is_template)
        )
        return step._replace(guard=guard, expected=expected, word=word)

    # Leaves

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
            return self._array(reference, flags)
        if is_number(value) and self._is_changing(reference):
            if isinstance(value, np.generic):
                return self.number(reference, value.dtype, weak=False)
            kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
            return self.number(reference, python_dtype(kind, Type.F64), weak=True)
        return Static(value, reference)

    def is_writable(self, position: int) -> bool:
        return bool((_native.array_flags(self.references[position].value) or 0) & _native.FLAG_WRITEABLE)

    def _add_leaf(self, reference: Reference, leaf: Leaf, *slots: Var) -> None:
        self.references[reference.position] = reference
        self.leaves.append(leaf)
        self.inputs += slots

    def _array(self, reference: Reference, flags: int) -> Value:
        view, slots, is_dense = views.from_context(reference, flags)
        if flags & _native.FLAG_BORROWED:
            packing = _native.PACK_BORROWED_DENSE if is_dense else _native.PACK_BORROWED_STRIDED
        elif flags & _native.FLAG_CUDA:
            packing = _native.PACK_CUPY_DENSE if is_dense else _native.PACK_CUPY_STRIDED
        else:
            packing = _native.PACK_DENSE if is_dense else _native.PACK_STRIDED
        self._add_leaf(reference, Leaf(packing, reference.position, reference.value.ndim), *slots)
        return view

    def number(self, reference: Reference, dtype: np.dtype[Any], weak: bool) -> Number | Complex:
        """A number that is passed at each launch, as a `dtype`."""
        value, position, name, type = reference.value, reference.position, reference.path, part_type(dtype)
        if dtype.kind == "c":
            real, imag = Var(f"{name}.real", Type.F64), Var(f"{name}.imag", Type.F64)
            self._add_leaf(reference, Leaf(_native.PACK_COMPLEX, position), real, imag)
            return Complex(cast(real, type), cast(imag, type), weak, reference)
        if type.is_float:
            slot = Var(name, Type.F64)
            leaf = Leaf(_native.PACK_PY_FLOAT if isinstance(value, float) else _native.PACK_REAL, position)
        else:
            slot = Var(name, Type.U64 if type is Type.U64 else Type.I64)
            is_plain = isinstance(value, int) and type is not Type.U64
            packing = _native.PACK_PY_INT if is_plain else _native.PACK_INTEGER
            leaf = Leaf(packing, position, 0, type.least, type.most)
        self._add_leaf(reference, leaf, slot)
        return Number(cast(slot, type), weak, reference=reference)


def python_dtype(kind: type, float_type: Type) -> np.dtype[Any]:
    """How a Python bool, int, float or complex is held at run time."""
    sizes = {bool: "b1", int: "i8", float: f"f{float_type.bytes}", complex: f"c{2 * float_type.bytes}"}
    return np.dtype(sizes[kind])


def describe_value(value: Any) -> str:
    if isinstance(value, _native.BorrowedArray):
        return f"a {value.ndim}-D {value.dtype} {type(value.original).__name__}"
    return f"a {value.ndim}-D {value.dtype} cupy array" if is_cupy(type(value)) else describe_object(value)


def describe_kind(value: Any) -> str:
    """What the word of a value says."""
    value = unwrapped(value)
    flags = _native.array_flags(value)
    if flags is None:
        return "None" if value is None else type(value).__name__
    traits = [views.layout_name(flags)]
    traits += ["unaligned"] * (not flags & _native.FLAG_ALIGNED)
    traits += ["read-only"] * (not flags & _native.FLAG_WRITEABLE)
    traits += [f"on GPU {gpu_of(value)}"] if flags & _native.FLAG_CUDA else []
    return f"{describe_value(value)} ({', '.join(traits)})"
