"""The functions that give another view of the same memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import Shape, generate, load, order_of
from lightrt.compiler.frontend.arraycode.operands import as_array, as_dense, copied, flattened, stand_in
from lightrt.compiler.frontend.arraycode.registry import Handler, NotFused, fuses, is_none, numpy_errors, option
from lightrt.compiler.frontend.arraycode.shapes import (
    axes_given,
    broadcast_to,
    equal,
    require,
    require_natural,
    shape_given,
    without,
)
from lightrt.compiler.frontend.arraycode.stores import assign_array
from lightrt.compiler.frontend.arrays.attributes import get_attribute
from lightrt.compiler.frontend.arrays.subscripts import sliced, unraveled
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.scalars import as_python, integer, is_scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Slice, Static, Tuple, Value, View, ViewAxis, python_int
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, all_of, apply, cast, const, fold, product_of, select

_ZERO, _ONE, _C_ORDER = Static(0), Static(1), Static("C")


def _rearranged(function: Callable[..., Any]) -> Handler:
    """For a function that only moves axes and adds new ones. numpy shows where, on an array whose extents name them."""

    def handler(tx: Translator, a: Value, *args: Value, **keywords: Value) -> View:
        array = as_array(tx, a)
        model = np.broadcast_to(False, tuple(range(2, len(array.axes) + 2)))
        given, named = [option(tx, each) for each in args], {key: option(tx, each) for key, each in keywords.items()}
        with numpy_errors(tx):
            shape = function(model, *given, **named).shape
        return replace(array, axes=tuple(array.axes[name - 2] if name > 1 else views.NEW_AXIS for name in shape))

    return handler


for _function in (
    np.transpose,
    np.swapaxes,
    np.moveaxis,
    np.expand_dims,
    np.matrix_transpose,
    np.linalg.matrix_transpose,
):
    fuses(_function)(_rearranged(_function))
for _name in ("transpose", "swapaxes"):
    fuses(_name)(_rearranged(getattr(np.ndarray, _name)))


def _of_one(function: Callable[..., Any]) -> Handler:
    return lambda tx, array, /: _rearranged(function)(tx, array)


at_least = {
    rank: fuses(each)(_of_one(each)) for rank, each in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1)
}


@fuses(np.flip)
def _flip(tx: Translator, m: Value, axis: Value = NONE) -> View:
    array = as_array(tx, m)
    for each in axes_given(tx, axis, len(array.axes)):
        array = sliced(tx, array, each, Slice(step=Static(-1)))
    return array


fuses(np.flipud)(lambda tx, m: _flip(tx, m, _ZERO))
fuses(np.fliplr)(lambda tx, m: _flip(tx, m, _ONE))


@fuses(np.squeeze, "squeeze")
def _squeeze(tx: Translator, a: Value, axis: Value = NONE) -> View:
    array = as_array(tx, a)
    if is_none(axis):  # the rank is compiled in, as it is in this call
        dropped = tuple(at for at, extent in enumerate(array.shape) if tx.extents.example(extent) == 1)
        problem = "squeeze() was compiled for other axes of length 1 than those of {}; name them with axis="
        require(tx, all_of(apply("ne", extent, 1) for extent in without(array.shape, dropped)), problem, array.shape)
    else:
        dropped = axes_given(tx, axis, len(array.axes))
        problem = "cannot select an axis to squeeze out which has size not equal to one, in the shape {}"
    require(tx, all_of(apply("eq", array.shape[each], 1) for each in dropped), problem, array.shape)
    return replace(array, axes=without(array.axes, dropped))


@fuses(np.broadcast_to)
def _broadcast_to(tx: Translator, array: Value, shape: Value) -> View:
    target = require_natural(tx, shape_given(tx, shape))
    result = broadcast_to(tx, as_array(tx, array), target, "cannot broadcast an array of shape {} to the shape {}")
    return replace(result, read_only=TRUE)


@fuses(np.diagonal, "diagonal")
def diagonal(tx: Translator, a: Value, offset: Value = _ZERO, axis1: Value = _ZERO, axis2: Value = _ONE) -> View:
    array, given = as_array(tx, a), (option(tx, axis1), option(tx, axis2))
    with numpy_errors(tx):
        np.diagonal(stand_in(array), 0, *given)
    rows, columns = (each % len(array.axes) for each in given)
    shift = tx.let(apply("max", integer(tx, offset), -Type.I64.most))
    for position, start in ((rows, apply("neg", shift)), (columns, shift)):
        array = sliced(tx, array, position, Slice(python_int(apply("max", start, 0))))
    down, across = array.axes[rows], array.axes[columns]
    along = ViewAxis(down.steps + across.steps, tx.let(apply("min", down.extent, across.extent), "length"))
    return replace(array, axes=(*without(array.axes, (rows, columns)), along), read_only=TRUE)


@fuses(np.fill_diagonal)
def _fill_diagonal(tx: Translator, a: Value, val: Value) -> Value:
    if not (isinstance(a, View) and len(a.axes) == 2 and is_scalar(val)):
        raise NotFused
    assign_array(tx, replace(diagonal(tx, a), read_only=a.read_only), val)
    return NONE


@fuses(np.real)
def _real(tx: Translator, val: Value) -> View:
    array = as_array(tx, val)
    return views.part(array, imaginary=False) if array.is_complex else array


@fuses(np.imag)
def _imag(tx: Translator, val: Value) -> View:
    array = as_array(tx, val)
    if array.is_complex:
        return views.part(array, imaginary=True)
    return replace(generate(tx, array.shape, array.dtype, lambda at: _ZERO, order_of(array)), read_only=TRUE)


for _name in ("shape", "ndim", "size"):
    fuses(getattr(np, _name))(lambda tx, a, /, *, _name=_name: get_attribute(tx, as_array(tx, a), _name))


@fuses(np.reshape)
def _reshape(tx: Translator, a: Value, /, shape: Value, order: Value = _C_ORDER) -> Value:
    array, wanted = as_array(tx, a), shape_given(tx, shape)
    if option(tx, order) not in ("C", "F"):
        raise NotFused
    wanted = _with_unknown_extent(tx, array, wanted)
    if option(tx, order) == "C":
        return reshaped(tx, array, wanted)
    return views.transposed(reshaped(tx, views.transposed(array), wanted[::-1]))


@fuses("reshape")
def _reshape_method(tx: Translator, a: View, first: Value, /, *others: Value, order: Value = _C_ORDER) -> Value:
    return _reshape(tx, a, Tuple((first, *others)) if others else first, order)


def _with_unknown_extent(tx: Translator, array: View, wanted: Shape) -> Shape:
    """A negative extent stands for whatever the others leave."""
    size, is_unknown = tx.let(product_of(array.shape), "size"), [apply("lt", extent, 0) for extent in wanted]
    count = fold("add", (cast(each, Type.I64) for each in is_unknown), ZERO)
    require(tx, apply("le", count, 1), "can only specify one unknown dimension")
    known = [select(each, ONE, extent) for each, extent in zip(is_unknown, wanted, strict=True)]
    product = tx.let(product_of(known))
    rest = size if product == ONE else apply("quot", size, apply("max", product, 1))
    shape = tuple(tx.let(select(each, rest, extent), "extent") for each, extent in zip(is_unknown, wanted, strict=True))
    # In floats too, since a product that has wrapped could equal the size.
    is_small = apply("lt", product_of((cast(each, Type.F64) for each in known), const(1, Type.F64)), 2.0**62)
    fits = [equal(tx, product_of(shape), size), is_small, apply("or", apply("eq", count, 0), apply("gt", product, 0))]
    require(tx, all_of(fits), "cannot reshape an array of shape {} into the shape {}", array.shape, wanted)
    return shape


def reshaped(tx: Translator, array: View, shape: Shape) -> View:
    """In C order. It is a view if its strides allow one, and otherwise a copy, just as in numpy."""
    if views.layout(array) is ir.Layout.C:
        return as_dense(tx, array, shape)
    strides = views.strides_of(array)
    sizes = [tx.let(product_of(shape[axis + 1 :])) for axis in range(len(shape))]  # of one step along each new axis
    # Wherever the elements do not go on evenly from one old axis to the next, a new axis must begin.
    conditions: list[Expr] = []
    inner: Expr = ONE
    reach: Expr = ZERO
    for extent, stride in zip(array.shape[::-1], strides[::-1], strict=True):
        excuses = [apply("eq", inner, each) for each in (ONE, *sizes)]
        conditions.append(fold("or", [*excuses, apply("eq", extent, 1)], apply("eq", stride, reach)))
        inner = tx.let(apply("mul", inner, extent))
        reach = tx.let(select(apply("eq", extent, 1), reach, apply("mul", extent, stride)))

    def view() -> View:
        def offset(position: Expr) -> Expr:
            steps = zip(unraveled(tx, position, array.shape), strides, strict=True)
            return tx.let(fold("add", (apply("mul", *each) for each in steps), ZERO), "stride")

        return views.like(array, array.owner, views.address_of(array), shape, tuple(map(offset, sizes)))

    return _view_or_copy(tx, all_of(conditions), view, array, shape)


def _view_or_copy(tx: Translator, is_view: Expr, view: Callable[[], View], array: View, shape: Shape) -> View:
    either = snapshot(tx, branch(tx, is_view, view, lambda: as_dense(tx, copied(tx, array), shape)))
    assert isinstance(either, View)
    return replace(
        either, axes=tuple(replace(axis, extent=extent) for axis, extent in zip(either.axes, shape, strict=True))
    )


def is_contiguous(array: View) -> Expr:
    """In C order, at run time."""
    if views.layout(array) is ir.Layout.C:
        return TRUE
    dense = views.dense_strides(array.shape, array.dtype.itemsize, fortran=False)
    axes = zip(array.shape, views.strides_of(array), dense, strict=True)
    is_even = all_of(apply("or", apply("eq", extent, 1), apply("eq", *strides)) for extent, *strides in axes)
    return apply("or", is_even, apply("eq", product_of(array.shape), 0))


def contiguous(tx: Translator, array: View, shape: Shape) -> View:
    """Its elements in C order as `shape`: the same memory if that is dense already, and otherwise a copy."""
    return _view_or_copy(tx, is_contiguous(array), lambda: as_dense(tx, array, shape), array, shape)


def _in_order(tx: Translator, a: Value, order: Value) -> View:
    array = as_array(tx, a)
    if option(tx, order) not in ("C", "F"):
        raise NotFused
    return array if option(tx, order) == "C" else views.transposed(array)


@fuses(np.ravel, "ravel")
def ravel(tx: Translator, a: Value, order: Value = _C_ORDER) -> View:
    array = _in_order(tx, a, order)
    if len(array.axes) == 1 and views.layout(array) is ir.Layout.C:
        return array
    return contiguous(tx, array, (tx.let(product_of(array.shape), "size"),))


@fuses("flatten")
def _flatten(tx: Translator, a: View, order: Value = _C_ORDER) -> View:
    return flattened(tx, copied(tx, _in_order(tx, a, order)))


@fuses("item")
def _item(tx: Translator, a: View) -> Value:
    require(tx, apply("eq", product_of(a.shape), 1), "can only convert an array of size 1 to a Python scalar")
    return as_python(load(tx, a, (ZERO,) * len(a.axes)))
