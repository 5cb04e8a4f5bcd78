"""np.empty, zeros, ones, full and their _like forms, outside any loop."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arrays.subscripts import write
from lightrt.compiler.frontend.core.constants import dtype_named_by, items_of, known_value
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.scalars import integer, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Complex, Static, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import ZERO, apply, const, product_of

_C_ORDER, _KEEP_ORDER, _ZERO, _ONE = Static("C"), Static("K"), Static(0), Static(1)


def _is_none(value: Value) -> bool:
    return isinstance(value, Static) and value.value is None


def _extents(tx: Translator, shape: Value) -> tuple[Expr, ...]:
    items = items_of(tx, shape)
    return tuple(tx.let(integer(tx, each), "extent") for each in ((shape,) if items is None else items))


def _allocate(tx: Translator, extents: tuple[Expr, ...], dtype: np.dtype[Any], order: str, fill: Value | None) -> View:
    for extent in extents:
        tx.raise_if(apply("lt", extent, 0), ValueError, "negative dimensions are not allowed")
    if order not in ("C", "F") or len(extents) > 32:
        raise tx.error("a new array has order 'C' or 'F', and at most 32 axes")
    owner, data, fortran = Var("new.owner", Type.PTR), Var("new.data", Type.PTR), order == "F"
    value = None if fill is None or fill is _ZERO else snapshot(tx, convert(tx, fill, dtype))
    tx.emit(
        ir.Allocate(
            owner,
            data,
            buffer := tx.new_buffer(),
            dtype,
            extents,
            fill is _ZERO,
            fortran,
            tx.failure(MemoryError, "there is no memory for an array"),
        )
    )
    if value is not None:
        size, index = tx.let(product_of(extents), "size"), Var("k", Type.I64)
        flat = views.whole("new", dtype, owner, data, (size,), (const(dtype.itemsize),), True, frozenset([buffer]))
        with tx.nested() as body:
            write(tx, views.at(flat, 0, index), value)
        tx.emit(ir.For((ir.Axis(index, ZERO, size),), body.body, ir.Order.DECLARED, tx.location))
    strides = views.dense_strides(extents, dtype.itemsize, fortran)
    return views.whole("new", dtype, owner, data, extents, strides, True, frozenset([buffer]))


def _new(fill: Value | None, tx: Translator, shape: Value, dtype: Value = NONE, order: Value = _C_ORDER) -> View:
    element = np.dtype(np.float64) if _is_none(dtype) else dtype_named_by(tx, dtype)[0]
    return _allocate(tx, _extents(tx, shape), element, known_value(tx, order), fill)


def _new_like(
    fill: Value | None,
    tx: Translator,
    a: Value,
    dtype: Value = NONE,
    order: Value = _KEEP_ORDER,
    *,
    shape: Value = NONE,
) -> View:
    if not isinstance(a, View):
        raise tx.expected("an array", a)
    extents = tuple(map(tx.let, a.shape)) if _is_none(shape) else _extents(tx, shape)
    element = a.dtype if _is_none(dtype) else dtype_named_by(tx, dtype)[0]
    chosen = known_value(tx, order)
    if chosen in ("K", "A"):
        chosen = "F" if views.layout(a) is ir.Layout.FORTRAN else "C"
    return _allocate(tx, extents, element, chosen, fill)


def _full(tx: Translator, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = _C_ORDER) -> View:
    number = scalar(tx, fill_value)
    if _is_none(dtype):
        dtype = Static(dtype_of(number.type, isinstance(number, Complex)))
    return _new(fill_value, tx, shape, dtype, order)


def _full_like(
    tx: Translator,
    a: Value,
    fill_value: Value,
    dtype: Value = NONE,
    order: Value = _KEEP_ORDER,
    *,
    shape: Value = NONE,
) -> View:
    return _new_like(fill_value, tx, a, dtype, order, shape=shape)


HANDLERS: dict[object, Callable[..., Value]] = {
    np.empty: functools.partial(_new, None),
    np.zeros: functools.partial(_new, _ZERO),
    np.ones: functools.partial(_new, _ONE),
    np.full: _full,
    np.empty_like: functools.partial(_new_like, None),
    np.zeros_like: functools.partial(_new_like, _ZERO),
    np.ones_like: functools.partial(_new_like, _ONE),
    np.full_like: _full_like,
}
