"""Taichi's fields and ndarrays. A field that is declared with no shape gets one when it is placed: see snodes.py."""

import copy
import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt.language.elements import (
    ArrayForm,
    Element,
    MatrixType,
    NumberType,
    Shape,
    StructType,
    element_type,
    flattened,
)
from lightrt.language.primitives import require_host
from lightrt.language.storage import Storage
from lightrt.runtime.data import devices, fields
from lightrt.runtime.data.margins import padded_zeros
from lightrt.taichi import settings, snodes
from lightrt.taichi.derivatives import ADJOINT, TANGENT, Differentiable
from lightrt.taichi.missing import missing
from lightrt.taichi.primitive_types import to_taichi_type
from lightrt.taichi.snodes import FieldsBuilder, SNode  # noqa: F401 (pickles of release 0.1.0 name both here)


class _InTree:
    """What Taichi's fields of numbers and of structs have in common."""

    __slots__ = ()

    @property
    def _is_ndarray(self: Any) -> bool:
        """Kernels have a field's shape compiled in, and not an ndarray's."""
        return self._form.extents is None and not isinstance(self, _Unplaced)

    @property
    def snode(self: Any) -> SNode:
        if self._is_ndarray:
            raise TypeError("an ndarray is in no tree, so it has no snode and no parent")
        return snodes.leaves.get(self) or snodes.leaves.setdefault(self, snodes.leaf_for(self.shape, self.offset))

    def parent(self, n: int = 1) -> SNode | None:
        return self.snode.parent(n)

    def _destroy(self: Any) -> None:
        """The memory stays until the field is freed, since a launch on another thread may be using it."""
        self.__class__ = fields.with_form(_DESTROYED[type(self).__mro__[1]], self._form)

    def __str__(self: Any) -> str:
        return str(self.to_numpy())


class Field(_InTree, Differentiable, fields.Field):
    """Its elements are read as Python's numbers, and any numbers may be copied into it."""

    __slots__ = ("_adjoint", "_relatives", "_tangent")
    __module__ = "lightrt.taichi"
    _is_placed = True

    @classmethod
    def _over(cls, array: Any, form: ArrayForm) -> Any:
        made = super()._over(array, form)
        made._start_alone()
        return made

    @classmethod
    def _from_pickle(cls, array: Any, form: dict[str, Any]) -> Any:  # type: ignore[override]
        if isinstance(array, np.ndarray):
            array, loaded = padded_zeros(array.shape, array.dtype), array
            array[...] = loaded
        return super()._from_pickle(array, form)

    @property
    def dtype(self) -> Any:
        """The very object that `ti.f32` and its kin are, so that it can be the key of a dict."""
        return to_taichi_type(self._array.dtype)

    @property
    def ndim(self) -> int:
        """Of an element: 1 for a vector, and 2 for a matrix."""
        return len(self.element_shape)

    @property
    def element_type(self) -> Any:
        return MatrixType._of(self.element_shape, self.dtype) if self.element_shape else self.dtype

    def to_numpy(self, dtype: npt.DTypeLike | None = None, *, keep_dims: bool = False) -> npt.NDArray[Any]:
        """A vector is a matrix of one column, whose last axis only `keep_dims` keeps."""
        require_host()
        values = np.asarray(super().to_numpy(), dtype)
        if not self.element_shape or self.m != 1:
            return values
        return values.reshape((*self.shape, self.n, 1) if keep_dims else (*self.shape, self.n))

    def from_numpy(self, values: npt.ArrayLike) -> None:
        source = np.asarray(values).astype(self.dtype, copy=False)
        if self.element_shape and self.m == 1 and source.shape in ((*self.shape, self.n), (*self.shape, self.n, 1)):
            source = source.reshape(self._array.shape)
        super().from_numpy(source)

    def get_scalar_field(self, *indices: int) -> Any:
        """One component of every element, in the same memory."""
        index = self._component(indices)
        component = Field._over(self._array[(..., *index)], self._form._replace(element_shape=()))
        self._adopt(component, index)
        return component

    @property
    def _holds_floats(self) -> bool:
        return bool(np.dtype(self.dtype).kind == "f")

    def _declare_like(self) -> Any:
        return _declare(element_type(self.element_type))

    def _allocate_like(self) -> Any:
        library = np if self._is_on_host else devices.loaded_cupy()
        return Field._over(_zeros(self._array.shape, self._array.dtype, library), self._form)

    def _component(self, indices: tuple[int, ...]) -> tuple[int, ...]:
        """A vector's may be given with a column of 0."""
        chosen = indices[:1] if self.ndim == 1 and indices[1:] == (0,) else indices
        if not self.ndim or chosen not in np.ndindex(self.element_shape):
            raise IndexError(f"{indices} names no component of {self!r}")
        return chosen

    def to_torch(self, device: Any = None) -> Any:
        return importlib.import_module("torch").from_numpy(self.to_numpy()).to(device)

    def from_torch(self, tensor: Any) -> None:
        self.from_numpy(tensor.detach().cpu().numpy())

    def _element(self, at: tuple[Any, ...], stored: Any) -> Any:
        """As in Taichi, it follows later changes to the field."""

        def read() -> list[Any]:
            require_host()
            return self._on_host(stored).ravel().tolist()  # type: ignore[no-any-return]

        return super()._element(at, stored)._following(read)

    def _position(self, index: Any) -> tuple[Any, ...]:
        """A list or an array names one element, where numpy would take it for several rows."""
        require_host()
        keys = () if index is None else tuple(flattened([index]))
        if len(keys) != len(self.shape):
            raise IndexError(f"a field of shape {self.shape} takes {len(self.shape)} indices, but got {len(keys)}")
        return super()._position(keys)

    def _number(self, stored: Any) -> Any:
        return stored.item()

    def __getattr__(self, name: str) -> Any:
        raise missing("field", name)


class StructField(_InTree, fields.StructField):
    __slots__ = ()

    @property
    def keys(self) -> list[str]:
        return list(self._type.members)

    @property
    def field_dict(self) -> dict[str, Any]:
        return self._by_name

    @property
    def grad(self) -> Any:
        return self._derivative(ADJOINT)

    @property
    def dual(self) -> Any:
        return self._derivative(TANGENT)

    def _derivative(self, slot: str) -> Any:
        """While some member has none, it is a list of those that can be placed."""
        members = [each._derivative(slot) for each in self._by_name.values()]
        if all(
            isinstance(each, fields.Field | fields.StructField) and not isinstance(each, _Unplaced) for each in members
        ):
            return StructField._over(members, self._form)
        return [each for each in members if each is not None]

    def _provide(self, slot: str) -> None:
        for member in self._by_name.values():
            member._provide(slot)

    def __getitem__(self, index: Any) -> Any:
        at = copy.copy(index)  # a list or a vector may be changed afterwards
        return super().__getitem__(at)._following(lambda: [member[at] for member in self._members])

    def get_member_field(self, key: str) -> Any:
        return self._by_name[key]

    def to_torch(self, device: Any = None) -> dict[str, Any]:
        return {name: member.to_torch(device) for name, member in self._by_name.items()}

    def from_torch(self, tensors: Mapping[str, Any]) -> None:
        for member, source in self._paired(tensors):
            member.from_torch(source)

    def __getattr__(self, name: str) -> Any:
        if name not in self._type.members:
            raise missing("field", name)
        return super().__getattr__(name)


# Fields with no memory


@dataclass(eq=False)
class _Declaration:
    """What is known of a field that has no shape yet."""

    element: Element
    parts: dict[Any, Any]  # its members by name, or its components by index. Each may be placed by itself.
    whole: Any = None  # the field that this one is a part of
    leaf: SNode | None = None  # of a component that has been placed, and waits for the others


class _Unplaced:
    """Mixed into a field that has no shape yet. Its slot holds a _Declaration in place of its contents."""

    __slots__ = ()
    _is_placed = False
    _slot: Any  # the descriptor of that slot, whose own name is taken below by a refusal

    @property
    def _declared(self) -> _Declaration:
        declared: _Declaration = self._slot.__get__(self)
        return declared

    def _refuse(self: Any) -> Any:
        if isinstance(self, Field) and self._relatives.is_derivative:
            raise RuntimeError("this derivative has no memory; make its field with needs_grad=True or needs_dual=True")
        raise RuntimeError("this field has no shape yet; give it one, or place it with ti.root.dense(...).place(...)")

    _array = _members = snode = property(_refuse)

    def _place(self, leaf: SNode) -> None:
        """A field takes its shape once all its parts have theirs."""
        declared = self._declared
        if declared.leaf:
            raise RuntimeError("only a field with no shape can be placed, but this component has been placed already")
        if declared.parts:
            leaf._parent.place(*declared.parts.values(), offset=leaf._offsets)  # type: ignore[union-attr]
        elif isinstance(declared.whole, _UnplacedField):
            declared.leaf = leaf
            declared.whole._join_parts()
        else:
            self._become(_FIELDS.allocate(declared.element, leaf.shape, leaf._offsets), leaf)

    def _become(self: Any, made: Any, leaf: SNode) -> None:
        whole = self._declared.whole
        self._slot.__set__(self, self._slot.__get__(made))
        self.__class__ = type(made)
        snodes.leaves[self] = leaf
        if isinstance(self, Field):
            self._enrol()
            self._after_placing()
        if isinstance(whole, _UnplacedStructField):
            whole._join_parts()

    def __repr__(self) -> str:
        return f"<lightrt field of {self._declared.element}, with no shape yet>"

    __str__ = __repr__


def _shared_leaf(leaves: list[SNode]) -> SNode:
    """That of the first part of a field, which the others must agree with."""
    if len(boxes := dict.fromkeys(leaf._bounds for leaf in leaves)) > 1:
        spelt = " and ".join(str([range(*axis) for axis in box]) for box in boxes)
        raise RuntimeError(f"the parts of a field must be placed with one shape and one offset, but have {spelt}")
    return leaves[0]


class _UnplacedField(_Unplaced, Field):
    __slots__ = ()
    _slot = staticmethod(vars(Storage)["_array"])

    @property
    def dtype(self) -> Any:
        element = self._declared.element
        return to_taichi_type(settings.resolved(element.dtype or float if isinstance(element, MatrixType) else element))

    def get_scalar_field(self, *indices: int) -> Any:
        return self._declared.parts[self._component(indices)]

    def _join_parts(self) -> None:
        """However its components were placed, they lie together in memory."""
        declared = self._declared
        leaves = [part._declared.leaf for part in declared.parts.values()]
        if all(leaves):
            leaf = _shared_leaf(leaves)
            made = _FIELDS.allocate(declared.element, leaf.shape, leaf._offsets)
            for index, part in declared.parts.items():
                part._become(made.get_scalar_field(*index), part._declared.leaf)
            self._become(made, leaf)
            for index, part in declared.parts.items():
                self._adopt(part, index)


class _UnplacedStructField(_Unplaced, StructField):
    __slots__ = ()
    _slot = staticmethod(vars(fields.StructField)["_members"])

    @property
    def _by_name(self) -> dict[str, Any]:
        return self._declared.parts

    def _join_parts(self) -> None:
        members = list(self._by_name.values())
        if not any(isinstance(member, _Unplaced) for member in members):
            leaf = _shared_leaf([member.snode for member in members])
            form = self._form._replace(offsets=leaf._offsets, extents=leaf.shape)
            self._become(StructField._over(members, form), leaf)


def _declare(element: Element, whole: Any = None) -> Any:
    parts: Mapping[Any, Any] = {}
    kind, form = _UnplacedField, ArrayForm()
    if isinstance(element, StructType):
        kind, form, parts = _UnplacedStructField, ArrayForm(struct=element), element.members  # type: ignore[assignment]
    elif isinstance(element, MatrixType):
        form, parts = ArrayForm(element.shape), dict.fromkeys(np.ndindex(element.shape), element.dtype or float)
    made = object.__new__(fields.with_form(kind, form))
    if isinstance(made, Field):
        made._start_alone()
    declared = {key: _declare(element_type(each), made) for key, each in parts.items()}
    made._slot.__set__(made, _Declaration(element, declared, whole))
    return made


class _Destroyed:
    __slots__ = ()

    def _refuse(self) -> Any:
        raise RuntimeError("this field's tree has been destroyed")

    _array = _members = property(_refuse)

    def __repr__(self) -> str:
        return "<lightrt field, destroyed>"

    __str__ = __repr__


_DESTROYED: dict[type, type] = {
    base: type(base.__name__, (_Destroyed, base), {"__slots__": ()}) for base in (Field, StructField)
}


# Allocation


def _zeros(shape: tuple[int, ...], dtype: NumberType, library: Any = None) -> Any:
    library = library or settings.array_library()
    return (padded_zeros if library is np else library.zeros)(shape, settings.resolved(dtype))


_NDARRAYS = fields.Allocator(_zeros, Field, StructField)
_FIELDS = _NDARRAYS._replace(fixes_shape=True)  # as in Taichi


def field(
    dtype: Any,
    shape: Shape | None = None,
    order: str | None = None,
    name: str = "",
    offset: Shape | None = None,
    needs_grad: bool = False,
    needs_dual: bool = False,
    layout: object = None,
) -> Any:
    """With no shape, it must be placed under `ti.root`. `order` and `layout` change no result, and are ignored."""
    made = _declare(element_type(dtype)) if shape is None else _FIELDS.allocate(dtype, shape, offset)
    if shape is not None:
        snodes.leaves[made] = snodes.leaf_for(made.shape, made.offset)
    return _with_derivatives(made, needs_grad, needs_dual)


def ndarray(dtype: Any, shape: Shape, needs_grad: bool = False) -> Any:
    return _with_derivatives(_NDARRAYS.allocate(dtype, shape), needs_grad)


def _with_derivatives(made: Any, needs_grad: bool, needs_dual: bool = False) -> Any:
    for slot in [ADJOINT] * bool(needs_grad) + [TANGENT] * bool(needs_dual):
        if isinstance(made, Field) and not made._holds_floats:
            raise RuntimeError(f"only floats have derivatives, but this holds {made.dtype}")
        made._provide(slot)
    return made
