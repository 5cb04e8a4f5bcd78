"""The types of vectors, matrices and structs, and how arrays of them are arranged."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

import lightrt  # for `field`, which belongs to the runtime and is imported on first use
from lightrt._stored import Record, reduced
from lightrt.language.storage import holder_of

#: A numpy dtype, or one of `bool`, `int` and `float`, whose width a kernel's options give.
NumberType: TypeAlias = np.dtype[Any] | type
Shape: TypeAlias = int | Sequence[int]

#: Every operation on a vector or a matrix is unrolled.
MOST_COMPONENTS = 4096
TOO_MANY_COMPONENTS = f"a vector or a matrix has at most {MOST_COMPONENTS:,} components, not {{:,}}; use an array"


def number_type(written: Any) -> NumberType:
    if any(written is each for each in (bool, int, float)):
        return written  # type: ignore[no-any-return]
    dtype: np.dtype[Any] = np.dtype(written)
    if written is None or not dtype.isnative or not (dtype.kind in "biu" or dtype.char in "fd"):
        raise TypeError(f"a component must be a bool, an integer, a float32 or a float64, but is {written!r}")
    return dtype


def converted(number: Any, to: NumberType | None) -> Any:
    """Integers wrap, and are then Python's, since arithmetic on them is never narrower than 64 bits."""
    if not isinstance(to, np.dtype):
        return number if to is None else to(number)
    if to.kind in "iu":
        return np.uint64(int(number) % 2**64).astype(to).item()
    return bool(number) if to.kind == "b" else to.type(number)


def _call_method(owner: type, method: str, *args: Any) -> Any:
    """Only for pickles of release 0.1.0, which call a type's `_of` and a field's `_over` through this."""
    return getattr(owner, method)(*args)


class HasEntries:
    """A vector, a matrix or a struct. A view of a field's element has no `_entries`, so `__getattr__` reads them."""

    _entries: list[Any]
    _read: Callable[[], list[Any]] | None = None

    def _following(self, read: Callable[[], list[Any]]) -> Self:
        """Turns this into a view. `read` gives the entries as they are now."""
        del vars(self)["_entries"]
        vars(self)["_read"] = read
        return self


class CompoundType:
    """Calling one makes a value of it."""

    def __call__(self, *args: Any, **members: Any) -> Any:
        raise NotImplementedError

    def _assemble(self, parts: Iterable[Any]) -> Any:
        """A value from exactly its components or members, which need no conversion."""
        raise NotImplementedError

    def field(self, shape: Shape, offset: Shape | None = None) -> Any:
        """A zeroed array of these."""
        return lightrt.field(self, shape, offset)

    def ndarray(self, shape: Shape) -> Any:
        """A zeroed array of these."""
        return lightrt.field(self, shape)


@dataclass(frozen=True, eq=False)
class MatrixType(CompoundType):
    """A vector, if `shape` has one extent, or a matrix. With no dtype, components keep the type that they have."""

    shape: tuple[int, ...]
    dtype: NumberType | None

    @classmethod
    def _of(cls, shape: tuple[int, ...], dtype: Any) -> MatrixType:
        """One object for each type, so that a kernel can tell by its address that it has not changed."""
        if not all(isinstance(extent, int | np.integer) and extent >= 0 for extent in shape):
            raise ValueError(f"the size of a vector or a matrix must be in whole numbers, but is {shape}")
        if (size := math.prod(map(int, shape))) > MOST_COMPONENTS:
            raise ValueError(TOO_MANY_COMPONENTS.format(size))
        dtype = None if dtype is None else number_type(dtype)
        key = (cls, shape, repr(dtype))  # float64 equals `float`, but does not mean the same
        return _MATRIX_TYPES.get(key) or _MATRIX_TYPES.setdefault(key, cls(tuple(map(int, shape)), dtype))

    @property
    def n(self) -> int:
        return self.shape[0]

    @property
    def m(self) -> int:
        return math.prod(self.shape[1:])

    def __call__(self, *parts: Any) -> Any:
        """From one number for every component, or from numbers, vectors and lists that hold them all, in order."""
        numbers, size = flattened(parts), math.prod(self.shape)
        if len(parts) == 1 and not hasattr(parts[0], "__len__"):
            numbers *= size
        if len(numbers) != size:
            raise ValueError(f"{self} takes one number or {size}, but got {len(numbers)}")
        return self._assemble(converted(each, self.dtype) for each in numbers)

    def _assemble(self, parts: Iterable[Any]) -> Any:
        from lightrt.language.matrix import assembled

        return assembled(self.shape, parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self), self.shape, self.dtype)

    @classmethod
    def _from_pickle(cls, shape: tuple[int, ...], dtype: NumberType | None) -> MatrixType:
        return cls._of(shape, dtype)

    def __repr__(self) -> str:
        return _spelt(self.shape, self.dtype)


_MATRIX_TYPES: dict[object, MatrixType] = {}


@dataclass(frozen=True)
class OpenMatrixType(Record):
    """The elements of an array parameter, with the sizes that are None left to each argument."""

    shape: tuple[int | None, ...]
    dtype: NumberType | None

    def __call__(self, *parts: Any) -> NoReturn:
        raise self._refusal()

    def _refusal(self) -> TypeError:
        return TypeError(f"{self} needs its size, except as the dtype of an array parameter")

    def __repr__(self) -> str:
        return _spelt(self.shape, self.dtype)


def _spelt(shape: tuple[int | None, ...], dtype: NumberType | None) -> str:
    arguments = (*shape, getattr(dtype, "__name__", dtype))
    return f"{'vector' if len(shape) == 1 else 'matrix'}({', '.join(map(str, arguments))})"


def flattened(parts: Iterable[Any]) -> list[Any]:
    return [number for part in parts for number in (flattened(part) if hasattr(part, "__len__") else [part])]


def is_reserved(name: str) -> bool:
    """Whether a struct, or a field of structs, has such an attribute of its own beside its members."""
    own = ("_by_name", "_entries", "_following", "_form", "_members", "_read", "_type", "_write_back")
    return name.startswith("__") or name in own


@dataclass(frozen=True, eq=False)
class StructType(CompoundType):
    """Named members. One with no type keeps the type of whatever it is given."""

    members: Mapping[str, Element | None]
    methods: Mapping[str, Callable[..., Any]]

    @classmethod
    def _of(cls, members: Mapping[str, Any], methods: Mapping[str, Callable[..., Any]] | None = None) -> StructType:
        """One object for each type, as with MatrixType."""
        if not members:
            raise ValueError("a struct needs at least one member")
        if reserved := [name for name in members if is_reserved(name)]:
            raise ValueError(f"a struct cannot have a member named {reserved[0]!r}, which lightrt uses")
        types = {name: None if each is None else element_type(each) for name, each in members.items()}
        methods = dict(methods or {})
        key = (cls, *((name, each, type(each)) for name, each in types.items()), *methods.items())
        return _STRUCT_TYPES.setdefault(key, cls(types, methods))

    def __getattr__(self, name: str) -> Any:
        """A method, as on the class that this was made from. That is where pickle looks for it."""
        if name not in vars(self).get("methods", ()):
            raise AttributeError(f"this struct type has no attribute {name!r}")
        return self.methods[name]

    def _by_member(self, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a call. Raises TypeError unless each belongs to a member of its own."""
        given = dict(zip(self.members, args, strict=False))
        if len(args) > len(given) or not named.keys() <= self.members.keys() - given.keys():
            received = ", ".join([f"{len(args)} by position", *named])
            raise TypeError(f"expected the members {', '.join(self.members)}, but got {received}")
        return {**given, **named}

    def __call__(self, *args: Any, **members: Any) -> Any:
        """Members that are left out are zero."""
        given = self._by_member(args, members)
        return self._assemble(as_element(given.get(name, 0), each) for name, each in self.members.items())

    def _assemble(self, parts: Iterable[Any]) -> Any:
        from lightrt.language.structs import assembled

        return assembled(self, parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self), self.members, self.methods)

    @classmethod
    def _from_pickle(cls, members: Mapping[str, Any], methods: Mapping[str, Callable[..., Any]]) -> StructType:
        return cls._of(members, methods)

    def __repr__(self) -> str:
        members = (f"{name}={getattr(each, '__name__', each)}" for name, each in self.members.items())
        return f"struct({', '.join(members)})"


_STRUCT_TYPES: dict[object, StructType] = {}

Element: TypeAlias = NumberType | MatrixType | StructType


def element_type(written: Any) -> Element:
    if isinstance(written, OpenMatrixType):
        raise written._refusal()
    return written if isinstance(written, MatrixType | StructType) else number_type(written)


def as_element(value: Any, element: Element | None) -> Any:
    """A copy of `value`, as an `element`. One number stands for every component and member."""
    if isinstance(element, MatrixType):
        return element(value)
    if not isinstance(element, StructType):
        return converted(value, element)
    if isinstance(value, int | float | np.number):
        return element(*[value] * len(element.members))
    members = value if isinstance(value, Mapping) else value.to_dict()
    if members.keys() != element.members.keys():
        raise TypeError(f"expected the members {', '.join(element.members)}, but got {', '.join(members)}")
    return element(**members)


class ArrayForm(NamedTuple):
    """What compiled code knows of an array beyond its memory. The class of the array holds it, as `_form`, so the
    launcher's check of the type is a check of all this."""

    element_shape: tuple[int, ...] = ()  # the last axes in memory
    struct: StructType | None = None  # then each member is an array of its own
    offsets: tuple[int, ...] | None = None  # the first index on each axis
    extents: tuple[int, ...] | None = None  # if they are compiled in

    def _assemble(self, parts: Iterable[Any]) -> Any:
        """The result of a kernel that returns such an array."""
        return holder_of(*parts)


#: The names of a vector's first components.
SWIZZLES = ("xyzw", "rgba", "stpq")


def swizzle(name: str, length: int) -> list[int] | None:
    """The components that an attribute such as `x` or `zyx` names."""
    for letters in SWIZZLES:
        if 0 < len(name) <= 4 and all(letter in letters[:length] for letter in name):
            return [letters.index(letter) for letter in name]
    return None
