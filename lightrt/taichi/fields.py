"""Taichi's fields and ndarrays, and `ti.root`, which gives a field its shape after it is declared."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt.language.elements import NumberType, Shape, StructType, element_type, flattened
from lightrt.runtime.data import fields
from lightrt.taichi import settings
from lightrt.taichi.missing import missing


class Field(fields.Field):
    """Its elements are read as Python's numbers, and any numbers may be copied into it."""

    __slots__ = ()
    __module__ = "lightrt.taichi"

    @property
    def dtype(self) -> Any:
        """The very object that `ti.f32` and its kin are, so that it can be the key of a dict."""
        return self._array.dtype.type

    def to_numpy(self, dtype: npt.DTypeLike | None = None, *, keep_dims: bool = False) -> npt.NDArray[Any]:
        """A vector is a matrix of one column, whose last axis only `keep_dims` keeps."""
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
        if not 0 < len(indices) == len(self.element_shape):
            raise IndexError(f"{indices} names no component of {self!r}")
        return Field._over(self._array[(..., *indices)], self._form._replace(element_shape=()))

    def to_torch(self, device: Any = None) -> Any:
        return importlib.import_module("torch").from_numpy(self.to_numpy()).to(device)

    def from_torch(self, tensor: Any) -> None:
        self.from_numpy(tensor.detach().cpu().numpy())

    def _position(self, index: Any) -> tuple[Any, ...]:
        """A list or an array names one element, where numpy would take it for several rows."""
        keys = () if index is None else tuple(flattened([index]))
        if len(keys) != len(self.shape):
            raise IndexError(f"a field of shape {self.shape} takes {len(self.shape)} indices, but got {len(keys)}")
        return super()._position(keys)

    def _number(self, stored: Any) -> Any:
        return stored.item()

    def __getattr__(self, name: str) -> Any:
        raise missing("field", name)


class StructField(fields.StructField):
    __slots__ = ()

    @property
    def keys(self) -> list[str]:
        return list(self._type.members)

    def get_member_field(self, key: str) -> Any:
        return self._by_name[key]


class _Unplaced:
    """Mixed into a field that has no shape yet, and holds its element type in place of its contents."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":
            return type(self)
        raise RuntimeError("this field has no shape yet; give it one, or place it with ti.root.dense(...).place(...)")


class _UnplacedField(_Unplaced, Field):
    __slots__ = ()


class _UnplacedStructField(_Unplaced, StructField):
    __slots__ = ()


def _contents(of: object) -> str:
    return "_members" if issubclass(type(of), fields.StructField) else "_array"


def _zeros(shape: tuple[int, ...], dtype: NumberType) -> Any:
    return settings.array_library().zeros(shape, settings.resolved(dtype))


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
    if needs_grad or needs_dual:
        raise missing("field", "needs_grad" if needs_grad else "needs_dual")
    element = element_type(dtype)
    if shape is not None:
        return _FIELDS.allocate(element, shape, offset)
    unplaced = object.__new__(_UnplacedStructField if isinstance(element, StructType) else _UnplacedField)
    setattr(unplaced, _contents(unplaced), element)
    return unplaced


def ndarray(dtype: Any, shape: Shape, needs_grad: bool = False) -> Any:
    if needs_grad:
        raise missing("ndarray", "needs_grad")
    return _NDARRAYS.allocate(dtype, shape)


@dataclass(frozen=True)
class SNode:
    """Only the shape of a tree of dense nodes matters here: each field is an array of its own, in row-major order."""

    _extents: tuple[tuple[int, int], ...] = ()  # by axis

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(extent for _, extent in self._extents)

    def dense(self, axes: tuple[int, ...], dimensions: Shape) -> "SNode":
        sizes, extents = fields.as_shape(dimensions), dict(self._extents)
        for axis, size in zip(axes, sizes * len(axes) if len(sizes) == 1 else sizes, strict=True):
            extents[axis] = extents.get(axis, 1) * size
        return SNode(tuple(sorted(extents.items())))

    def place(self, *placed: Any, offset: Shape | None = None) -> "SNode":
        for each in placed:
            if isinstance(each, list | tuple):
                self.place(*each, offset=offset)
                continue
            if not isinstance(each, _Unplaced):
                raise RuntimeError(f"only a field with no shape can be placed, but got {each!r}")
            slot = _contents(each)
            made = _FIELDS.allocate(object.__getattribute__(each, slot), self.shape, offset)
            setattr(each, slot, getattr(made, slot))
            each.__class__ = type(made)
            if isinstance(each, Field):
                each._enrol()
        return self

    def __getattr__(self, name: str) -> Any:
        raise missing("SNode", name)


class FieldsBuilder(SNode):
    """Another root. Memory is allocated by `place`, and freed with its field."""

    def finalize(self) -> None:
        pass
