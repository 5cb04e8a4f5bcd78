"""The functions that make an array from nothing, from lists, or as a copy."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.functions.reshaping import contiguous, diagonal
from lightrt.compiler.frontend.arraycode.loops import (
    AxisOrder,
    Indices,
    Shape,
    as_dtype,
    generate,
    load,
    loop_over,
    new_array,
    order_named,
    store,
)
from lightrt.compiler.frontend.arraycode.operands import (
    as_array,
    common_dtype,
    converted,
    copied,
    dtype_of_operand,
    fitted,
    flattened,
    stand_in,
)
from lightrt.compiler.frontend.arraycode.registry import Handler, NotFused, dtype_option, fuses, is_none, option
from lightrt.compiler.frontend.arraycode.shapes import (
    broadcast_shape,
    require,
    require_natural,
    shape_given,
    stretched,
    with_item,
)
from lightrt.compiler.frontend.arraycode.stores import for_assignment
from lightrt.compiler.frontend.arrays.subscripts import range_length
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.conversions import convert, float_to_integer
from lightrt.compiler.frontend.core.scalars import integer, is_scalar, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import (
    NONE,
    Complex,
    Flat,
    Number,
    Slice,
    Static,
    Tuple,
    Value,
    View,
    is_array_like,
)
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import all_of, apply, cast, const, select

_C_ORDER, _KEEP_ORDER, _ZERO, _ONE, _TRUE = Static("C"), Static("K"), Static(0), Static(1), Static(True)
_FLOAT = np.dtype(float)


def _filled(tx: Translator, shape: Shape, dtype: np.dtype[Any], order: AxisOrder, fill: Value | None) -> View:
    if fill is None or fill is _ZERO:
        return new_array(tx, shape, dtype, order, zeroed=fill is _ZERO)
    source = (
        scalar(tx, snapshot(tx, convert(tx, fill, dtype)))
        if is_scalar(fill)
        else for_assignment(tx, fill, shape, dtype)
    )
    return generate(tx, shape, dtype, lambda at: load(tx, source, at), order)


def _order(tx: Translator, order: Value, rank: int, like: View | None = None) -> AxisOrder:
    name = known_value(tx, order)
    if name not in ("CFAK" if like else "CF"):
        raise tx.error("a new array has order 'C' or 'F'")
    return order_named(name, rank, like)


def _new(fill: Value | None, tx: Translator, shape: Value, dtype: Value = NONE, order: Value = _C_ORDER) -> View:
    extents = require_natural(tx, shape_given(tx, shape))
    return _filled(tx, extents, dtype_option(tx, dtype) or _FLOAT, _order(tx, order, len(extents)), fill)


def _new_like(
    fill: Value | None,
    tx: Translator,
    a: Value,
    dtype: Value = NONE,
    order: Value = _KEEP_ORDER,
    *,
    shape: Value = NONE,
) -> View:
    if not (is_array_like(a) or is_scalar(a)) or (isinstance(a, Static) and a.reference and a.reference.is_argument):
        raise tx.expected("an array", a)
    like = as_array(tx, a)
    extents = like.shape if is_none(shape) else require_natural(tx, shape_given(tx, shape))
    if len(extents) != len(like.axes) and known_value(tx, order) == "K":
        order = Static("A")
    return _filled(tx, extents, dtype_option(tx, dtype) or like.dtype, _order(tx, order, len(extents), like), fill)


def _full(tx: Translator, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = _C_ORDER) -> View:
    if is_none(dtype):
        fill = scalar(tx, fill_value) if is_scalar(fill_value) else as_array(tx, fill_value)
        dtype = Static(fill.dtype if isinstance(fill, View) else dtype_of(fill.type, isinstance(fill, Complex)))
    return _new(fill_value, tx, shape, dtype, order)


def _full_like(
    tx: Translator, a: Value, fill_value: Value, dtype: Value = NONE, order: Value = _KEEP_ORDER, *, shape: Value = NONE
) -> View:
    return _new_like(fill_value, tx, a, dtype, order, shape=shape)


ALLOCATORS: dict[object, Handler] = {
    np.empty: functools.partial(_new, None),
    np.ndarray: lambda tx, shape, dtype=NONE, *, order=_C_ORDER: _new(None, tx, shape, dtype, order),
    np.zeros: functools.partial(_new, _ZERO),
    np.ones: functools.partial(_new, _ONE),
    np.full: _full,
    np.empty_like: functools.partial(_new_like, None),
    np.zeros_like: functools.partial(_new_like, _ZERO),
    np.ones_like: functools.partial(_new_like, _ONE),
    np.full_like: _full_like,
}


@fuses(np.array)
def _array(
    tx: Translator,
    object: Value,
    dtype: Value = NONE,
    *,
    copy: Value = _TRUE,
    order: Value = _KEEP_ORDER,
    ndmin: Value = _ZERO,
) -> View:
    wanted, name, copies = dtype_option(tx, dtype), option(tx, order) or "K", option(tx, copy)
    array = as_array(tx, object, wanted)
    wanted = wanted or array.dtype
    if copies is False:
        raise NotFused
    if array.dtype != wanted or (copies and isinstance(object, View | Flat)):
        array = copied(tx, array, wanted, order_named(name, len(array.axes), array))
    elif name == "C":
        array = contiguous(tx, array, array.shape)
    elif name == "F":
        array = views.transposed(contiguous(tx, views.transposed(array), array.shape[::-1]))
    return replace(array, axes=(views.NEW_AXIS,) * (option(tx, ndmin) - len(array.axes)) + array.axes)


@fuses(np.asarray, np.asanyarray)
def _asarray(tx: Translator, a: Value, dtype: Value = NONE, order: Value = _KEEP_ORDER) -> View:
    return _array(tx, a, dtype, copy=NONE, order=order)


for _function, _name in ((np.ascontiguousarray, _C_ORDER), (np.asfortranarray, Static("F"))):
    fuses(_function)(lambda tx, a, dtype=NONE, *, _name=_name: _array(tx, a, dtype, copy=NONE, order=_name, ndmin=_ONE))
fuses(np.copy)(lambda tx, a, order=_KEEP_ORDER: _array(tx, a, order=order))
fuses("copy")(lambda tx, a, order=_C_ORDER: _array(tx, a, order=order))


@fuses(np.arange)
def _arange(tx: Translator, start: Value, stop: Value = NONE, step: Value = _ONE, dtype: Value = NONE) -> View:
    first, last, stride = (
        real(tx, snapshot(tx, x)) for x in ((_ZERO, start, step) if is_none(stop) else (start, stop, step))
    )
    own = np.result_type(np.intp, *map(dtype_of_operand, (first, last, stride)))
    held = dtype_option(tx, dtype) or own
    if held.kind not in "iuf":
        raise NotFused
    tx.raise_if(apply("eq", stride.expr, 0), ZeroDivisionError, "division by zero")
    a, b, by = (tx.let(cast(each.expr, part_type(own))) for each in (first, last, stride))
    if own.kind == "f":
        count = tx.let(apply("ceil", apply("div", apply("sub", b, a), by)))
        require(tx, apply("lt", count, 2.0**62), "arange: cannot compute length")
        length = cast(apply("max", count, 0), Type.I64)
    else:
        length = range_length(tx, a, b, by)
    # As numpy does, it takes the step from the first two elements, once they have the result's dtype.
    origin = real(tx, fitted(tx, first, held)).expr
    second = real(tx, as_dtype(tx, Number(apply("add", a, by)), held)).expr
    delta = tx.let(apply("sub", second, origin))
    return generate(
        tx, (length,), held, lambda at: Number(apply("add", origin, apply("mul", cast(at[0], delta.type), delta)))
    )


@fuses(np.linspace)
def _linspace(
    tx: Translator,
    start: Value,
    stop: Value,
    num: Value = Static(50),
    endpoint: Value = _TRUE,
    retstep: Value = NONE,
    dtype: Value = NONE,
) -> Value:
    if not (is_scalar(start) and is_scalar(stop)) or any(
        isinstance(scalar(tx, each), Complex) for each in (start, stop)
    ):
        raise NotFused
    ends = [real(tx, each) for each in (start, stop)]
    own = np.result_type(*map(stand_in, ends), 1.0)
    held, type, has_end = dtype_option(tx, dtype) or own, part_type(own), option(tx, endpoint)
    [count] = require_natural(tx, shape_given(tx, num), "the number of samples must not be negative")
    first, last = (tx.let(cast(each.expr, type)) for each in ends)
    gaps, span = tx.let(apply("sub", count, int(has_end))), apply("sub", last, first)
    step = tx.let(apply("div", span, cast(apply("max", gaps, 1), type)))

    def element(at: Indices) -> Value:
        value = apply("add", apply("mul", cast(at[0], type), step), first)
        value = select(all_of([apply("eq", at[0], gaps), apply("gt", gaps, 0)]), last, value) if has_end else value
        return Number(apply("floor", value) if held.kind in "iu" else value)

    made = generate(tx, (count,), held, element)
    return (
        Tuple((made, Number(select(apply("gt", gaps, 0), step, const(math.nan, type)))))
        if option(tx, retstep)
        else made
    )


@fuses(np.eye)
def eye(
    tx: Translator, N: Value, M: Value = NONE, k: Value = _ZERO, dtype: Value = NONE, order: Value = _C_ORDER
) -> View:
    shape = require_natural(tx, shape_given(tx, Tuple((N, N if is_none(M) else M))))
    shift, held = tx.let(integer(tx, k)), dtype_option(tx, dtype) or _FLOAT
    return generate(
        tx, shape, held, lambda at: Number(apply("eq", apply("sub", at[1], at[0]), shift)), _order(tx, order, 2)
    )


fuses(np.identity)(lambda tx, n, dtype=NONE: eye(tx, n, dtype=dtype))


@fuses(np.diag)
def _diag(tx: Translator, v: Value, k: Value = _ZERO) -> View:
    array, shift = as_array(tx, v), tx.let(integer(tx, k))
    require(tx, const(len(array.axes) in (1, 2), Type.BOOL), "Input must be 1- or 2-d.")
    if len(array.axes) == 2:
        return diagonal(tx, array, k)
    side = require_natural(tx, (tx.let(apply("add", array.shape[0], apply("abs", shift))),), "array is too big")
    made = new_array(tx, side * 2, array.dtype, zeroed=True)
    target = diagonal(tx, made, k)
    loop_over(tx, array.shape, lambda at: store(tx, target, at, load(tx, array, at)))
    return made


def _spread(tx: Translator, vectors: list[View], positions: Iterable[int], sparse: bool) -> list[View]:
    """Each vector along an axis of its own, and unless `sparse`, repeated along the others."""
    blank = (views.NEW_AXIS,) * len(vectors)
    open_ = [
        replace(each, axes=with_item(blank, at, each.axes[0])) for each, at in zip(vectors, positions, strict=True)
    ]
    shape = broadcast_shape(tx, *(each.shape for each in open_))
    return open_ if sparse else [stretched(tx, each, shape) for each in open_]


@fuses(np.meshgrid)
def _meshgrid(tx: Translator, *xi: Value, indexing: Value = Static("xy"), sparse: Value = NONE) -> Value:
    positions = list(range(len(xi)))
    if option(tx, indexing) not in ("xy", "ij"):
        raise NotFused
    if option(tx, indexing) == "xy":
        positions[:2] = positions[1::-1]
    vectors = [flattened(tx, as_array(tx, each)) for each in xi]
    return Tuple(tuple(copied(tx, each) for each in _spread(tx, vectors, positions, bool(option(tx, sparse)))))


def grid(tx: Translator, key: Value, sparse: bool) -> Value:
    """np.mgrid[key], or np.ogrid[key]. An imaginary step is a number of points, which include the stop."""
    slices = key.items if isinstance(key, Tuple) else (key,)
    vectors = []
    for each in slices:
        if not isinstance(each, Slice):
            raise tx.expected("a slice", each)
        start, step = _ZERO if is_none(each.start) else each.start, _ONE if is_none(each.step) else each.step
        if isinstance(number := scalar(tx, step), Complex):
            points = Number(float_to_integer(tx, apply("hypot", number.real, number.imag)))
            vectors.append(as_array(tx, _linspace(tx, start, each.stop, points)))
        else:
            vectors.append(_arange(tx, start, each.stop, step))
            if isinstance(key, Tuple) and not sparse:  # only here does numpy refuse a range that runs backwards
                first, last, by = (cast(real(tx, x).expr, Type.F64) for x in (start, each.stop, step))
                count = apply("div", apply("sub", last, first), by)
                require(tx, apply("gt", count, -1), "negative dimensions are not allowed")
    if not isinstance(key, Tuple):
        return vectors[0]
    dtype = common_dtype(*vectors)
    spread = tuple(_spread(tx, [converted(tx, each, dtype) for each in vectors], range(len(vectors)), sparse))
    return Tuple(spread) if sparse else as_array(tx, Tuple(spread))
