"""What can be looped over."""

import enum
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arrays.subscripts import get_item, loaded, range_length, read, unraveled
from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.constants import items_of, keys_of_dict, known_value
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.scalars import integer, real
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields, views
from lightrt.compiler.frontend.model.values import (
    FieldView,
    Flat,
    Grid,
    Records,
    Sequence,
    Static,
    Tensor,
    Tuple,
    Value,
    View,
    python_int,
)
from lightrt.compiler.frontend.numbers.arithmetic import binary
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import ONE, ZERO, apply, cast, const, fold, product_of, trip_count
from lightrt.compiler.limits import MOST_ITEMS


def make_range(tx: Translator, first: Value, second: Value | None = None, third: Value | None = None, /) -> Sequence:
    start, stop = (Static(0), first) if second is None else (first, second)
    if tx.rules.numbers.truncates_floats:
        start, stop = (convert(tx, x, np.dtype(int)) if real(tx, x).type.is_float else x for x in (start, stop))
    begin, end = tx.let(integer(tx, start), "start"), tx.let(integer(tx, stop), "stop")
    step = ONE if third is None else tx.let(integer(tx, third), "step")
    if step == ONE:
        return Sequence(begin, end, python_int)
    tx.raise_if(apply("eq", step, 0), ValueError, "range() arg 3 must not be zero")
    if isinstance(begin, ir.Const) and isinstance(end, ir.Const) and isinstance(step, ir.Const):
        length: Expr = const(len(range(begin.value, end.value, step.value)))
    else:
        length = range_length(tx, begin, end, step)
    return Sequence(ZERO, length, lambda k: python_int(apply("add", begin, apply("mul", k, step))))


def make_ndrange(tx: Translator, *bounds: Value) -> Grid:
    axes = []
    for bound in bounds:
        pair = items_of(tx, bound) or (Static(0), bound)
        if len(pair) != 2:
            raise tx.expected("a stop, or a pair (start, stop)", bound)
        axes.append((tx.let(integer(tx, pair[0]), "start"), tx.let(integer(tx, pair[1]), "stop")))
    if len(axes) > 1:
        lengths = (apply("max", apply("sub", cast(end, Type.F64), cast(begin, Type.F64)), 0) for begin, end in axes)
        count = fold("mul", lengths, const(1, Type.F64))
        tx.raise_if(apply("ge", count, 2.0**62), OverflowError, "ndrange has over 2**62 iterations")
    return Grid(tuple(axes))


def as_grid(tx: Translator, value: Value) -> Value:
    """An `ndrange` that Python has made, or a node of Taichi's, as its indices. Anything else as it is."""
    if not (isinstance(value, Static) and isinstance(getattr(type(value.value), "_bounds", None), property)):
        return value
    return Grid(tuple((const(begin), const(end)) for begin, end in known_value(tx, value)._bounds))


def indices_of(tx: Translator, over: Value) -> Grid:
    if isinstance(over := as_grid(tx, over), Grid):
        return over
    if isinstance(over, Records):
        over = over.starts
    if not isinstance(over, View | FieldView):
        raise tx.expected("an array or a range", over)
    return Grid(tuple((begin, tx.let(end)) for begin, end in fields.bounds_of(over)), of=over)


def make_grouped(tx: Translator, over: Value) -> Grid:
    return replace(indices_of(tx, over), grouped=True)


def grid_item(grid: Grid, indices: tuple[Expr, ...]) -> Value:
    items = tuple(map(python_int, indices))
    if grid.grouped:
        return Tensor(items, (len(items),))
    return items[0] if len(items) == 1 else Tuple(items)


def values_of(tx: Translator, over: Value) -> Sequence | Tuple:
    """What Python's iter() yields: of an array, its elements or rows."""
    if isinstance(over := as_grid(tx, over), Sequence):
        return over
    if isinstance(over, Static) and isinstance(over.value, range):
        known = known_value(tx, over)
        return make_range(tx, *map(Static, (known.start, known.stop, known.step)))
    if isinstance(over, Flat):
        whole = snapshot(tx, over.view)
        assert isinstance(whole, View)
        size = tx.let(product_of(whole.shape), "size")
        return Sequence(ZERO, size, lambda k: read(tx, views.element(whole, unraveled(tx, k, whole.shape))))
    if isinstance(over, View) and over.axes:
        view = snapshot(tx, over)
        assert isinstance(view, View)
        return Sequence(ZERO, view.shape[0], lambda k: read(tx, views.at(view, 0, k)))
    if (
        isinstance(records := snapshot(tx, over) if isinstance(over, Records) else None, Records)
        and records.starts.axes
    ):
        starts = records.starts
        return Sequence(ZERO, starts.shape[0], lambda k: replace(records, items=(views.at(starts, 0, k),)))
    if isinstance(over, FieldView) and len(shape := fields.shape_of(over)) == 1:
        field = snapshot(tx, over)
        return Sequence(ZERO, tx.let(shape[0]), lambda k: loaded(tx, fields.element(field, (k,))))
    if isinstance(over, Grid) and len(over.bounds) == 1:
        return Sequence(*over.bounds[0], lambda k: grid_item(over, (k,)))
    items = unrolled_items(tx, over)
    if items is None:
        raise tx.expected("an array, a range or a tuple", over)
    return Tuple(items)


def unrolled_items(tx: Translator, over: Value) -> tuple[Value, ...] | None:
    """Every item, if their number is known at compile time."""
    if (keys := keys_of_dict(tx, over)) is not None:
        return tuple(map(Static, keys))
    if isinstance(over, Static) and isinstance(over.value, enum.EnumType):
        return tuple(map(Static, over.value))
    if tx.rules.static_lists and isinstance(over, Static) and isinstance(over.value, Iterator) and not over.reference:
        over = Static(tuple(itertools.islice(over.value, MOST_ITEMS + 1)))  # Python has just made it, for this use
    if constant_arrays.is_constant(tx, over) and isinstance(over, View) and over.axes:
        return items_of(tx, Static(known_value(tx, over).tolist()))
    if not isinstance(over := as_grid(tx, over), Sequence | Grid):
        return items_of(tx, over)
    bounds = over.bounds if isinstance(over, Grid) else ((over.begin, over.end),)
    ranges = [range(a.value, b.value) for a, b in bounds if isinstance(a, ir.Const) and isinstance(b, ir.Const)]
    if len(ranges) < len(bounds):
        return None
    count = math.prod(max(each.stop - each.start, 0) for each in ranges)
    if not count:
        return ()  # `product` would first list every range, however long
    if count > MOST_ITEMS:
        raise tx.error(f"at most {MOST_ITEMS:,} iterations can be unrolled; use a run-time loop")
    tx.count_effort(count)
    points = (tuple(map(const, point)) for point in itertools.product(*ranges))
    return tuple(grid_item(over, point) if isinstance(over, Grid) else over.item(point[0]) for point in points)


def _from_zero(tx: Translator, over: Sequence | Tuple) -> Sequence:
    if isinstance(over, Tuple):
        return Sequence(ZERO, const(len(over.items)), lambda k: get_item(tx, over, python_int(k), "a tuple"))
    length = tx.let(trip_count(over.begin, over.end), "length") if over.begin != ZERO else over.end
    return Sequence(ZERO, length, lambda k: over.item(apply("add", over.begin, k)))


def make_enumerate(tx: Translator, iterable: Value, start: Value = Static(0)) -> Value:
    over, first = values_of(tx, iterable), snapshot(tx, start)
    if isinstance(over, Tuple):
        return Tuple(tuple(Tuple((binary(tx, "add", first, Static(k)), x)) for k, x in enumerate(over.items)))
    each = _from_zero(tx, over)
    return replace(each, item=lambda k: Tuple((binary(tx, "add", first, python_int(k)), each.item(k))))


def make_zip(tx: Translator, first: Value, /, *others: Value, strict: Value = Static(False)) -> Value:
    overs = [values_of(tx, each) for each in (first, *others)]
    sequences = [_from_zero(tx, each) for each in overs]
    lengths = [apply("max", each.end, 0) for each in sequences]
    if known_value(tx, strict):
        for length in lengths[1:]:
            tx.raise_if(apply("ne", length, lengths[0]), ValueError, "zip() arguments differ in length")
    if all(isinstance(each, Tuple) for each in overs):
        return Tuple(tuple(map(Tuple, zip(*(items_of(tx, each) or () for each in overs), strict=False))))
    shortest = tx.let(functools.reduce(lambda a, b: apply("min", a, b), lengths), "length")
    return Sequence(ZERO, shortest, lambda k: Tuple(tuple(each.item(k) for each in sequences)))


def make_reversed(tx: Translator, iterable: Value, /) -> Value:
    over = values_of(tx, iterable)
    if isinstance(over, Tuple):
        return Tuple(over.items[::-1])
    each = _from_zero(tx, over)
    return replace(each, item=lambda k: each.item(apply("sub", apply("sub", each.end, 1), k)))


def length_of(tx: Translator, sized: Value, /) -> Value:
    if isinstance(sized, Records) and sized.starts.axes:
        sized = sized.starts
    if (keys := keys_of_dict(tx, sized)) is not None:
        return Static(len(keys))
    if isinstance(sized, View | FieldView) and (shape := fields.shape_of(sized)):
        return python_int(shape[0])
    if isinstance(sized, Flat):
        return python_int(product_of(sized.view.shape))
    if isinstance(sized, Tensor):
        return Static(sized.shape[0])
    if isinstance(sized, Sequence):
        return python_int(trip_count(sized.begin, sized.end))
    if isinstance(sized, Tuple):
        return Static(len(sized.items))
    if isinstance(sized, Static) and isinstance(sized.value, list | tuple | range | str):
        return Static(len(sized.value))
    raise tx.expected("an array with at least one axis, or a tuple", sized)
