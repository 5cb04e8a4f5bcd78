"""Broadcasting, and the other rules that shapes must keep. An extent is a run-time value, and may turn out to be 1."""

import functools
import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import Shape
from lightrt.compiler.frontend.arraycode.registry import numpy_errors, option
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import integer
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Scalar, Value, View, ViewAxis
from lightrt.compiler.ir import Expr, Var
from lightrt.compiler.ir.operations import FALSE, ONE, TRUE, ZERO, all_of, apply, select

_T = TypeVar("_T")


def require(tx: Translator, holds: Expr, message: str, *shapes: Shape, kind: type[Exception] = ValueError) -> None:
    """`message` has a {} for each of `shapes`."""
    spelt = ("(" + ",".join(["{}"] * len(shape)) + "," * (len(shape) == 1) + ")" for shape in shapes)
    tx.raise_if(apply("not", holds), kind, message.format(*spelt), *itertools.chain(*shapes))


def equal(tx: Translator, a: Expr, b: Expr) -> Expr:
    return TRUE if tx.extents.are_equal(a, b) else apply("eq", a, b)


def require_equal(tx: Translator, a: Shape, b: Shape, message: str, *shapes: Shape) -> None:
    holds = all_of(equal(tx, *pair) for pair in zip(a, b, strict=True)) if len(a) == len(b) else FALSE
    require(tx, holds, message, *shapes)


def _fits(tx: Translator, extent: Expr, target: Expr) -> Expr:
    if tx.extents.members(extent) <= tx.extents.members(target):
        return TRUE
    return apply("or", apply("eq", extent, target), apply("eq", extent, 1))


def broadcast_shape(tx: Translator, *shapes: Shape, kind: type[Exception] = ValueError) -> Shape:
    result: list[Expr] = []
    checks: list[Expr] = []
    for aligned in itertools.zip_longest(*map(reversed, shapes), fillvalue=ONE):
        extents = [each for each in aligned if each != ONE] or [ONE]
        members = frozenset().union(*map(tx.extents.members, extents))
        whole = (each for each in extents if isinstance(each, ir.Const) or tx.extents.members(each) == members)
        extent = next(whole, None)
        if is_new := extent is None:
            extent = tx.let(functools.reduce(lambda a, b: select(apply("eq", b, 1), a, b), extents), "extent")
        assert extent
        checks += (_fits(tx, each, extent) for each in extents)
        if is_new and isinstance(extent, Var):
            tx.extents.note_broadcast(extent, extents)
        result.append(extent)
    message = "operands could not be broadcast together with shapes" + " {}" * len(shapes)
    require(tx, all_of(checks), message, *shapes, kind=kind)
    return tuple(reversed(result))


def stretched(tx: Translator, array: View, shape: Shape) -> View:
    """The array as one of `shape`, which its own is known to broadcast to."""
    padding = len(shape) - len(array.axes)
    axes = [ViewAxis((), extent) for extent in shape[:padding]]
    for axis, extent in zip(array.axes, shape[padding:], strict=True):
        if tx.extents.are_equal(axis.extent, extent):
            axes.append(replace(axis, extent=extent))
        elif axis.extent == ONE:
            axes.append(ViewAxis((), extent))
        else:
            is_full = apply("eq", axis.extent, extent)
            # Loops are compiled for the extents being equal, unless this very call shows that they need not be.
            is_full = tx.let(is_full if tx.extents.example(is_full) is False else apply("likely", is_full), "is_full")
            axes.append(axis.scaled(select(is_full, ONE, ZERO), extent))
    return replace(array, axes=tuple(axes))


def broadcast(
    tx: Translator, *operands: View | Scalar, kind: type[Exception] = ValueError
) -> tuple[Shape, list[View | Scalar]]:
    shape = broadcast_shape(tx, *(each.shape for each in operands if isinstance(each, View)), kind=kind)
    return shape, [stretched(tx, each, shape) if isinstance(each, View) else each for each in operands]


def broadcast_to(tx: Translator, array: View, shape: Shape, message: str) -> View:
    """`message` has a {} for the array's shape, and one for `shape`."""
    pairs = zip(reversed(array.shape), reversed(shape), strict=False)
    fits = all_of(_fits(tx, *pair) for pair in pairs) if len(array.axes) <= len(shape) else FALSE
    require(tx, fits, message, array.shape, shape)
    return stretched(tx, array, shape)


def shape_given(tx: Translator, value: Value) -> Shape:
    """An integer, or a tuple of them."""
    items = items_of(tx, value)
    return tuple(tx.let(integer(tx, each), "extent") for each in ((value,) if items is None else items))


def require_natural(tx: Translator, shape: Shape, message: str = "negative dimensions are not allowed") -> Shape:
    require(tx, all_of(apply("ge", extent, 0) for extent in shape), message)
    return shape


def axes_given(tx: Translator, value: Value, rank: int) -> tuple[int, ...]:
    """`axis=`: one, a tuple, or None for all."""
    given = option(tx, value)
    with numpy_errors(tx):
        return tuple(range(rank)) if given is None else tuple(np.lib.array_utils.normalize_axis_tuple(given, rank))


def axis_given(tx: Translator, value: Value, rank: int) -> int:
    given = option(tx, value)
    with numpy_errors(tx):
        return int(np.lib.array_utils.normalize_axis_index(given, rank))


def without(items: tuple[_T, ...], positions: Collection[int]) -> tuple[_T, ...]:
    return tuple(item for position, item in enumerate(items) if position not in positions)


def with_item(items: tuple[_T, ...], position: int, item: _T) -> tuple[_T, ...]:
    return (*items[:position], item, *items[position + 1 :])
