"""The functions that make a new array from the elements of others, in new places."""

import itertools
from dataclasses import replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.functions.reshaping import at_least
from lightrt.compiler.frontend.arraycode.functions.ufuncs import call_ufunc
from lightrt.compiler.frontend.arraycode.loops import (
    Indices,
    common_order,
    generate,
    load,
    loop_over,
    new_array,
    order_named,
    order_of,
    store,
)
from lightrt.compiler.frontend.arraycode.operands import Operand, as_array, as_dense, flattened, stand_in
from lightrt.compiler.frontend.arraycode.registry import (
    Handler,
    NotFused,
    dtype_option,
    fuses,
    is_none,
    numpy_errors,
    option,
)
from lightrt.compiler.frontend.arraycode.shapes import (
    axis_given,
    require,
    require_equal,
    require_natural,
    shape_given,
    stretched,
    with_item,
    without,
)
from lightrt.compiler.frontend.arraycode.stores import into
from lightrt.compiler.frontend.arrays.subscripts import sliced
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Slice, Static, Tuple, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import ONE, ZERO, apply, cast, const, fold, from_end, select

_ZERO, _ONE = Static(0), Static(1)


def _arrays_in(tx: Translator, value: Value) -> list[View]:
    items = items_of(tx, value)
    if items is None:
        raise NotFused
    require(tx, const(bool(items), Type.BOOL), "need at least one array to join")
    return [as_array(tx, item) for item in items]


def _window(array: View, axis: int, start: Expr, length: Expr) -> View:
    moved = replace(array, starts=views.advance(array, axis, start))
    return replace(moved, axes=with_item(array.axes, axis, replace(array.axes[axis], extent=length)))


def _copy(tx: Translator, target: View, source: Operand) -> None:
    """Into part of a new array."""
    loop_over(tx, target.shape, lambda at: store(tx, target, at, load(tx, source, at)), order_of(target))


def _joined(tx: Translator, arrays: list[View], axis: Value, dtype: Value = NONE) -> View:
    if is_none(axis):
        arrays, axis = [flattened(tx, each) for each in arrays], _ZERO
    given = {"axis": option(tx, axis), "dtype": dtype_option(tx, dtype)}
    with numpy_errors(tx):
        held = np.concatenate([stand_in(each) for each in arrays], **given).dtype
    first, along = arrays[0], axis_given(tx, axis, len(arrays[0].axes))
    for each in arrays[1:]:
        problem = (
            f"all the input array dimensions except for axis {along} must match exactly, but there are {{}} and {{}}"
        )
        require_equal(tx, without(first.shape, [along]), without(each.shape, [along]), problem, first.shape, each.shape)
    ends = list(itertools.accumulate((each.shape[along] for each in arrays), lambda a, b: tx.let(apply("add", a, b))))
    made = new_array(tx, with_item(first.shape, along, ends[-1]), held, common_order(arrays))
    for each, start in zip(arrays, [ZERO, *ends], strict=False):
        _copy(tx, _window(made, along, start, each.shape[along]), each)
    return made


@fuses(np.concatenate)
def _concatenate(
    tx: Translator, arrays: Value, /, axis: Value = _ZERO, out: Value = NONE, *, dtype: Value = NONE
) -> Value:
    return into(tx, out, _joined(tx, _arrays_in(tx, arrays), axis, dtype))


@fuses(np.append)
def _append(tx: Translator, arr: Value, values: Value, axis: Value = NONE) -> Value:
    return _joined(tx, [as_array(tx, arr), as_array(tx, values)], axis)


@fuses(np.stack)
def stack(tx: Translator, arrays: Value, axis: Value = _ZERO, *, dtype: Value = NONE) -> View:
    first, *others = parts = _arrays_in(tx, arrays)
    for each in others:
        problem = "all input arrays must have the same shape, but there are {} and {}"
        require_equal(tx, first.shape, each.shape, problem, first.shape, each.shape)
    at = axis_given(tx, axis, len(first.axes) + 1)
    return _joined(
        tx, [replace(x, axes=(*x.axes[:at], views.NEW_AXIS, *x.axes[at:])) for x in parts], Static(at), dtype
    )


def _stacker(rank: int, axis: int) -> Handler:
    def handler(tx: Translator, tup: Value, *, dtype: Value = NONE) -> Value:
        arrays = [as_array(tx, at_least[rank](tx, each)) for each in _arrays_in(tx, tup)]
        return _joined(tx, arrays, Static(min(axis, len(arrays[0].axes) - 1)), dtype)

    return handler


fuses(np.hstack)(_stacker(1, 1))
fuses(np.vstack)(_stacker(2, 0))
fuses(np.dstack)(_stacker(3, 2))


@fuses(np.column_stack)
def _column_stack(tx: Translator, tup: Value) -> Value:
    padded = (replace(x, axes=x.axes + (views.NEW_AXIS,) * (2 - len(x.axes))) for x in _arrays_in(tx, tup))
    return _joined(tx, list(padded), _ONE)


def _wrapped(tx: Translator, index: Expr, extent: Expr, general: Expr) -> Expr:
    """`general` is `index` wherever that is in range, so that a loop can be split and leave it out."""
    tx.emit(modulo := ir.Modulo(Var("wrapped", Type.I64), index, extent, general))
    return modulo.target


@fuses(np.roll)
def _roll(tx: Translator, a: Value, shift: Value, axis: Value = NONE) -> Value:
    array = as_array(tx, a)
    if is_none(axis) and len(array.axes) != 1:
        return as_dense(tx, as_array(tx, _roll(tx, flattened(tx, array), shift)), array.shape)
    given = option(tx, axis) or 0
    axes = [axis_given(tx, Static(each), len(array.axes)) for each in (given if isinstance(given, tuple) else [given])]
    if isinstance(shift, View):
        raise NotFused
    amounts = shape_given(tx, shift)
    fits = len(axes) == len(amounts) or 1 in (len(axes), len(amounts))
    require(tx, const(fits, Type.BOOL), "shape mismatch: `shift` and `axis` cannot be broadcast together")
    totals: dict[int, Expr] = {}
    for at in range(max(len(axes), len(amounts)) if axes and amounts else 0):
        along = axes[at % len(axes)]
        totals[along] = apply("add", totals.get(along, ZERO), amounts[at % len(amounts)])
    shifts = {along: _least_shift(tx, total, array.shape[along]) for along, total in totals.items()}

    def element(at: Indices) -> Value:
        for along, by in shifts.items():
            index, extent = tx.let(apply("sub", at[along], by)), array.shape[along]
            general = select(apply("ge", index, extent), apply("sub", index, extent), from_end(index, extent))
            at = with_item(at, along, _wrapped(tx, index, extent, general))
        return load(tx, array, at)

    return generate(tx, array.shape, array.dtype, element, order_of(array))


def _least_shift(tx: Translator, shift: Expr, extent: Expr) -> Expr:
    """An equal shift that is no longer than the axis, so that one addition or subtraction wraps any index."""
    if isinstance(shift, ir.Const) and abs(shift.value) <= 1:
        return shift
    shift = tx.let(shift)
    tx.emit(ir.Assign(least := Var("shift", Type.I64, mutable=True), shift))
    is_long = apply("gt", cast(apply("abs", shift), Type.U64), cast(extent, Type.U64))
    tx.emit(ir.If(is_long, (ir.Assign(least, apply("rem", shift, apply("max", extent, 1))),)))
    return tx.let(least, "shift")


@fuses(np.diff)
def _diff(
    tx: Translator,
    a: Value,
    n: Value = _ONE,
    axis: Value = Static(-1),
    prepend: Value | None = None,
    append: Value | None = None,
) -> Value:
    array, times = as_array(tx, a), option(tx, n)
    if times == 0:
        return array
    require(tx, const(times > 0 and bool(array.axes), Type.BOOL), "diff needs an order of 0 or more, and an axis")
    along = axis_given(tx, axis, len(array.axes))
    if prepend or append:
        parts = (as_array(tx, each) for each in (prepend, array, append) if each)
        edge = with_item(array.shape, along, ONE)
        array = _joined(tx, [each if each.axes else stretched(tx, each, edge) for each in parts], axis)
    for _ in range(times):
        later, earlier = (sliced(tx, array, along, each) for each in (Slice(_ONE), Slice(stop=Static(-1))))
        array = as_array(tx, call_ufunc(np.not_equal if array.dtype.kind == "b" else np.subtract, tx, later, earlier))
    return array


def _pairs(tx: Translator, value: Value, rank: int) -> list[tuple[Value, Value]]:
    """np.pad's arguments: one value, or a pair, for all the axes or for each."""
    items = items_of(tx, value) or (value,)
    rows = [items_of(tx, item) for item in items]
    lists = [row or () for row in rows] if any(rows) else [items]
    if len(lists) not in (1, rank) or not all(len(row) in (1, 2) and all(map(is_scalar, row)) for row in lists):
        raise NotFused
    return [(row[0], row[-1]) for row in lists] * (rank // len(lists))


@fuses(np.pad)
def _pad(
    tx: Translator,
    array: Value,
    pad_width: Value,
    mode: Value = Static("constant"),
    *,
    constant_values: Value | None = None,
) -> Value:
    source, how = as_array(tx, array), option(tx, mode)
    if how not in ("constant", "edge", "wrap", "reflect", "symmetric") or (constant_values and how != "constant"):
        raise NotFused
    pairs = _pairs(tx, pad_width, len(source.axes))
    widths = [
        require_natural(tx, shape_given(tx, Tuple(pair)), "index can't contain negative values") for pair in pairs
    ]
    shape = tuple(tx.let(fold("add", pair, extent)) for pair, extent in zip(widths, source.shape, strict=True))
    require_natural(tx, shape, "array is too big")
    order = order_named("A", len(shape), source)
    if how == "constant":
        fills = _pairs(tx, constant_values or _ZERO, len(shape))
        inside = made = new_array(tx, shape, source.dtype, order)
        for axis in reversed(range(len(shape))):  # a corner has the value of its last axis
            (before, after), extent = widths[axis], source.shape[axis]
            for start, length, fill in zip(
                (ZERO, apply("add", before, extent)), (before, after), fills[axis], strict=True
            ):
                _copy(tx, _window(inside, axis, start, length), scalar(tx, snapshot(tx, fill)))
            inside = _window(inside, axis, before, extent)
        _copy(tx, inside, source)
        return made
    for extent, padded in zip(source.shape, shape, strict=True):
        problem = "can't extend an empty axis using modes other than 'constant' or 'empty'"
        require(tx, apply("or", apply("gt", extent, 0), apply("eq", padded, 0)), problem)

    def element(at: Indices) -> Value:
        shifted = (tx.let(apply("sub", index, before)) for index, (before, _) in zip(at, widths, strict=True))
        pairs = zip(shifted, source.shape, strict=True)
        return load(tx, source, tuple(_wrapped(tx, i, n, _folded_back(how, i, n)) for i, n in pairs))

    return generate(tx, shape, source.dtype, element, order)


def _folded_back(mode: str, index: Expr, extent: Expr) -> Expr:
    """The element that a padded array repeats at an index outside its middle."""
    last = apply("sub", extent, 1)
    if mode == "edge":
        return apply("min", apply("max", index, 0), last)
    period = extent if mode == "wrap" else apply("mul", last if mode == "reflect" else extent, 2)
    phase = from_end(apply("rem", index, apply("max", period, 1)), period)
    mirrored = apply("sub", apply("sub", period, phase), int(mode == "symmetric"))
    return phase if mode == "wrap" else select(apply("le", phase, last), phase, mirrored)
