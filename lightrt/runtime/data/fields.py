"""`field`: an `ndarray` whose elements may be vectors, matrices or structs, and whose indices may start anywhere."""

import operator
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt

from lightrt._stored import reduced
from lightrt.language.elements import (
    ArrayForm,
    CompoundType,
    MatrixType,
    NumberType,
    Shape,
    StructType,
    as_element,
    element_type,
    flattened,
    is_reserved,
)
from lightrt.language.matrix import Matrix
from lightrt.language.structs import Struct
from lightrt.runtime.data import devices
from lightrt.runtime.data.arrays import are_integers, ndarray

_CLASSES: dict[tuple[type, ArrayForm], type] = {}


def with_form(base: type, form: ArrayForm) -> Any:
    """A class for each form, so that the launcher's check of an argument's type covers its form too."""
    members = {"__slots__": (), "__module__": base.__module__, "_form": form}
    return _CLASSES.get((base, form)) or _CLASSES.setdefault((base, form), type(base.__name__, (base,), members))


def as_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, flattened([shape])))


class _Formed:
    """What fields of numbers and of structs have in common."""

    __slots__ = ()
    _form: ClassVar[ArrayForm] = ArrayForm()

    @property
    def offset(self) -> tuple[int, ...] | None:
        return self._form.offsets

    def __iter__(self: Any) -> Iterator[Any]:
        first = self.offset[0] if self.offset else 0
        return (self[first + at] for at in range(len(self)))

    def __copy__(self) -> Any:
        """Of the elements too, as with numpy."""
        return deepcopy(self)


class Field(_Formed, ndarray):
    """An array of numbers, vectors or matrices. To numpy, cupy and DLPack, the components are its last axes."""

    __slots__ = ()

    @classmethod
    def _over(cls, array: Any, form: ArrayForm) -> Any:
        made = object.__new__(with_form(cls, form))
        made._array = array
        made._enrol()
        return made

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape[: self._array.ndim - len(self.element_shape)])

    @property
    def element_shape(self) -> tuple[int, ...]:
        return self._form.element_shape

    @property
    def n(self) -> int:
        """The rows of each element."""
        return (*self.element_shape, 1)[0]

    @property
    def m(self) -> int:
        """The columns of each element."""
        return (*self.element_shape, 1, 1)[1]

    def fill(self, value: Any) -> None:
        """With one number, or with one element."""
        self._require_element(value)
        self._fill(value)
        self._tell_tape()

    def _fill(self, value: Any) -> None:
        if not (self._is_on_host and np.ndim(value) and self._array.flags.c_contiguous):
            self._array[...] = self._stored(value)
            return
        # numpy would broadcast it a few components at a time. Doubling what is filled goes at the speed of memory.
        elements, filled = self._array.reshape(-1, *self.element_shape), 1
        elements[:1] = value
        while filled < len(elements):
            elements[filled : 2 * filled] = elements[: min(filled, len(elements) - filled)]
            filled *= 2

    def copy_from(self, other: ndarray) -> None:
        if not isinstance(other, ndarray) or other._array.shape != self._array.shape:
            raise ValueError(f"expected a field like {self!r}, but got {other!r}")
        self._array[...] = other._array if other._is_on_host == self._is_on_host else self._stored(other.to_numpy())
        self._tell_tape(other)

    def __getitem__(self, index: Any) -> Any:
        """An element is a copy, except that assigning to one of its components also reaches the field."""
        at = self._position(index)
        found = super().__getitem__(at)
        if len(at) < len(self.shape) or not are_integers(at):
            return found
        return self._element(at, found) if self.element_shape else self._number(found)

    def _element(self, at: tuple[Any, ...], stored: Any) -> Any:
        element = MatrixType._of(self.element_shape, None)._assemble(map(self._number, self._on_host(stored).flat))
        element._write_back = lambda component, number: self._put((*at, *map(int, component)), number)
        return element

    def __setitem__(self, index: Any, value: Any) -> None:
        at = self._position(index)
        if len(at) == len(self.shape) and are_integers(at):
            self._require_element(value)
        self._put(at, value)

    def _require_element(self, value: Any) -> None:
        """numpy would broadcast a vector over the rows of a matrix, or over the elements of a field of numbers."""
        if not np.isscalar(value) and np.shape(value) not in ((), self.element_shape):
            raise ValueError(f"expected a number or one element of {self!r}, but got the shape {np.shape(value)}")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a field with no axes has no length")
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self).__mro__[1], self._array, self._form._asdict())

    @classmethod
    def _from_pickle(cls, array: Any, form: dict[str, Any]) -> Any:  # type: ignore[override]
        return cls._over(array, ArrayForm(**form))

    def __repr__(self) -> str:
        dtype = self._array.dtype
        element = MatrixType._of(self.element_shape, dtype) if self.element_shape else dtype
        return f"<lightrt field of {element}, shape {self.shape}, on {'the CPU' if self._is_on_host else 'a GPU'}>"

    def _number(self, stored: Any) -> Any:
        """Integers in a vector are Python's, since arithmetic on them is never narrower than 64 bits."""
        return stored.item() if self.element_shape and self.dtype.kind != "f" else stored

    def _position(self, index: Any) -> tuple[Any, ...]:
        keys = () if index is None and not self.shape else index if isinstance(index, tuple) else (index,)
        keys = tuple(each for key in keys for each in (key if isinstance(key, Matrix) else (key,)))
        if len(keys) > len(self.shape):
            raise IndexError(f"a field of shape {self.shape} cannot take {len(keys)} indices")
        if not self.offset:
            return keys
        at = tuple(operator.index(key) - first for key, first in zip(keys, self.offset, strict=True))
        if not all(0 <= each < extent for each, extent in zip(at, self.shape, strict=True)):
            raise IndexError(f"index {keys} is out of range for shape {self.shape}, which starts at {self.offset}")
        return at


class StructField(_Formed):
    """An array of structs, held as one field for each member: `particles.mass` is a field too."""

    __slots__ = ("__weakref__", "_members")
    _members: list[Any]

    @classmethod
    def _over(cls, members: list[Any], form: ArrayForm) -> Any:
        made = object.__new__(with_form(cls, form))
        made._members = members
        return made

    @property
    def _type(self) -> StructType:
        assert self._form.struct
        return self._form.struct

    @property
    def _by_name(self) -> dict[str, Any]:
        return dict(zip(self._type.members, self._members, strict=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._members[0].shape)

    def __getattr__(self, name: str) -> Any:
        if is_reserved(name) or name not in self._type.members:
            raise AttributeError(f"this field has no member {name!r}")
        return self._by_name[name]

    def __len__(self) -> int:
        return len(self._members[0])

    def __getitem__(self, index: Any) -> Struct:
        """A copy, except that assigning to one of its members also reaches the field."""
        element: Struct = self._type._assemble(member[index] for member in self._members)
        element._write_back = lambda name, value: self._by_name[name].__setitem__(index, value)
        return element

    def __setitem__(self, index: Any, value: Any) -> None:
        for member, each in zip(self._members, as_element(value, self._type)._entries, strict=True):
            member[index] = each

    def fill(self, value: Any) -> None:
        """With one number, or with one struct."""
        for member, each in zip(self._members, as_element(value, self._type)._entries, strict=True):
            member.fill(each)

    def copy_from(self, other: "StructField") -> None:
        if not isinstance(other, StructField):
            raise ValueError(f"expected a field like {self!r}, but got {other!r}")
        for member, source in self._paired(other._by_name):
            member.copy_from(source)

    def to_numpy(self) -> dict[str, Any]:
        """A copy of each member, by name."""
        return {name: member.to_numpy() for name, member in self._by_name.items()}

    def from_numpy(self, values: Mapping[str, Any]) -> None:
        for member, source in self._paired(values):
            member.from_numpy(source)

    def _paired(self, sources: Mapping[str, Any]) -> list[tuple[Any, Any]]:
        if sources.keys() != self._type.members.keys():
            raise ValueError(f"expected the members {', '.join(self._type.members)}, but got {', '.join(sources)}")
        return [(member, sources[name]) for name, member in self._by_name.items()]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self).__mro__[1], self._members, self._form._asdict())

    @classmethod
    def _from_pickle(cls, members: list[Any], form: dict[str, Any]) -> Any:
        return cls._over(members, ArrayForm(**form))

    def __repr__(self) -> str:
        return f"<lightrt field of {self._type}, shape {self.shape}>"


class Allocator(NamedTuple):
    """How a dialect makes its fields."""

    zeros: Callable[[tuple[int, ...], NumberType], Any]
    of_numbers: type[Field] = Field
    of_structs: type[StructField] = StructField
    fixes_shape: bool = False  # kernels have it compiled in

    def allocate(self, dtype: Any, shape: Shape, offset: Shape | None = None) -> Any:
        element, extents = element_type(dtype), as_shape(shape)
        offsets = None if offset is None else as_shape(offset)
        if offsets is not None and len(offsets) != len(extents):
            raise ValueError(f"a field of shape {extents} needs {len(extents)} offsets, but got {offset}")
        form = ArrayForm(offsets=offsets, extents=extents if self.fixes_shape else None)
        if isinstance(element, StructType):
            members = [self.allocate(each, extents, offsets) for each in element.members.values()]
            return self.of_structs._over(members, form._replace(struct=element))
        components, number = (element.shape, element.dtype) if isinstance(element, MatrixType) else ((), element)
        array = self.zeros((*extents, *components), float if number is None else number)
        return self.of_numbers._over(array, form._replace(element_shape=components))


def field(dtype: npt.DTypeLike | CompoundType | None, shape: Shape, offset: Shape | None = None) -> Any:
    """A zeroed array of numbers, vectors, matrices or structs, allocated where `init` chose.

    With `offset`, indices start there, and a negative one does not count from the end.
    """
    return Allocator(devices.array_library().zeros).allocate(dtype, shape, offset)
