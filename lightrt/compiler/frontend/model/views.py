"""The geometry of arrays: how a view is laid out, and how one is made from another. Nothing here emits code."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.model.values import Reference, View, ViewAxis
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import ONE, ZERO, apply, const, fold, product_of

NEW_AXIS = ViewAxis((), ONE)


def whole(
    name: str,
    dtype: np.dtype[Any],
    owner: Expr,
    data: Expr,
    extents: tuple[Expr, ...],
    strides: tuple[Expr, ...],
    aligned: bool,
    buffers: frozenset[ir.Buffer],
) -> View:
    element, is_complex = part_type(dtype), dtype.kind == "c"
    axes = tuple(ViewAxis(((axis, ONE),), extent) for axis, extent in enumerate(extents))
    if is_complex:
        extents, strides = (*extents, const(2)), (*strides, const(element.bytes))
    array = ir.Array(name, element, data, extents, strides, aligned, buffers)
    return View(array, owner, (ZERO,) * len(extents), axes, is_complex)


def dense_strides(extents: tuple[Expr, ...], itemsize: int, fortran: bool) -> tuple[Expr, ...]:
    return tuple(
        product_of(extents[:axis] if fortran else extents[axis + 1 :], const(itemsize)) for axis in range(len(extents))
    )


def _layout_of_flags(flags: int) -> ir.Layout:
    if flags & _native.FLAG_C_CONTIGUOUS:
        return ir.Layout.C
    if flags & _native.FLAG_F_CONTIGUOUS:
        return ir.Layout.FORTRAN
    return ir.Layout.DENSE_ROWS if flags & _native.FLAG_DENSE_ROWS else ir.Layout.STRIDED


def layout_name(flags: int) -> str:
    return _layout_of_flags(flags).value


def known_strides(
    layout: ir.Layout, extents: tuple[Expr, ...], given: tuple[Expr, ...], dtype: np.dtype[Any]
) -> tuple[Expr, ...]:
    """The strides `given`, with those that follow from the layout in their plainest form."""
    if layout.is_dense:
        return dense_strides(extents, dtype.itemsize, fortran=layout is ir.Layout.FORTRAN)
    return (*given[:-1], const(dtype.itemsize)) if layout is ir.Layout.DENSE_ROWS else given


def parameter(
    name: str,
    dtype: np.dtype[Any],
    ndim: int,
    layout: ir.Layout,
    aligned: bool,
    buffers: frozenset[ir.Buffer],
    mutable: bool = False,
) -> tuple[View, tuple[Var, ...]]:
    """An array made of new variables, which are its slots in a context."""
    owner, data = Var(f"{name}.owner", Type.PTR, mutable), Var(f"{name}.data", Type.PTR, mutable)
    extents = tuple(Var(f"{name}.shape{axis}", Type.I64, mutable) for axis in range(ndim))
    passed = () if layout.is_dense else tuple(Var(f"{name}.stride{axis}", Type.I64, mutable) for axis in range(ndim))
    strides = known_strides(layout, extents, passed, dtype)
    return whole(name, dtype, owner, data, extents, strides, aligned, buffers), (owner, data, *extents, *passed)


def from_context(reference: Reference, flags: int) -> tuple[View, tuple[Var, ...], bool]:
    """The view of an array that the launcher packs, its slots, and whether it is dense."""
    array, layout, aligned = reference.value, _layout_of_flags(flags), bool(flags & _native.FLAG_ALIGNED)
    buffers = frozenset([ir.Buffer(reference.position)])
    return *parameter(reference.path, array.dtype, array.ndim, layout, aligned, buffers), layout.is_dense


def strides_of(view: View) -> tuple[Expr, ...]:
    strides = view.array.strides
    return tuple(fold("add", (apply("mul", strides[at], step) for at, step in axis.steps), ZERO) for axis in view.axes)


def address_of(view: View) -> Expr:
    address = view.array.data
    for start, stride in zip(view.starts, view.array.strides, strict=True):
        if start != ZERO:
            address = apply("offset", address, apply("mul", start, stride))
    return address


def slots_of(view: View) -> tuple[Expr, ...]:
    """Owner, data, extents and strides: all that the view is at run time."""
    return (view.owner, address_of(view), *view.shape, *strides_of(view))


def like(view: View, owner: Expr, data: Expr, extents: tuple[Expr, ...], strides: tuple[Expr, ...]) -> View:
    """Another way to address the same memory."""
    made = whole(view.array.name, view.dtype, owner, data, extents, strides, view.array.aligned, view.buffers)
    return replace(made, read_only=view.read_only)


def from_slots(view: View, slots: tuple[Expr, ...]) -> View:
    owner, data, *geometry = slots
    extents, strides = tuple(geometry[: len(view.axes)]), tuple(geometry[len(view.axes) :])
    return like(view, owner, data, extents, known_strides(layout(view), extents, strides, view.dtype))


def advance(view: View, position: int, by: Expr) -> tuple[Expr, ...]:
    """The view's starts, moved `by` items along its axis at `position`."""
    starts = list(view.starts)
    for axis, step in view.axes[position].steps:
        starts[axis] = apply("add", starts[axis], apply("mul", by, step))
    return tuple(starts)


def at(view: View, position: int, index: Expr) -> View:
    """Fix one axis at an index that is in range."""
    axes = view.axes[:position] + view.axes[position + 1 :]
    return replace(view, starts=advance(view, position, index), axes=axes)


def element(view: View, indices: Iterable[Expr]) -> View:
    """Fix its first axes."""
    return functools.reduce(lambda part, index: at(part, 0, index), indices, view)


def permuted(view: View, axes: Iterable[int]) -> View:
    return replace(view, axes=tuple(view.axes[axis] for axis in axes))


def transposed(view: View) -> View:
    return replace(view, axes=view.axes[::-1])


def part(view: View, imaginary: bool) -> View:
    return replace(view, starts=(*view.starts[:-1], ONE if imaginary else ZERO), is_complex=False)


def layout(view: View) -> ir.Layout:
    """The most that is known of it at compile time. An axis of length 1 may have any stride."""
    strides = strides_of(view)

    def fits(each: ir.Layout) -> bool:
        wanted = known_strides(each, view.shape, strides, view.dtype)
        return all(a == b or extent == ONE for a, b, extent in zip(strides, wanted, view.shape, strict=True))

    return next(filter(fits, ir.Layout))


def as_output(view: View, writable: bool = True) -> ir.Output:
    return ir.Output(
        "array",
        slots_of(view),
        detail=view.dtype,
        ndim=len(view.axes),
        layout=layout(view),
        buffers=view.buffers,
        writable=writable,
        aligned=view.array.aligned,
    )
