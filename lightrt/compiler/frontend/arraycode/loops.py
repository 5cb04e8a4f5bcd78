"""The two loops that all array code is made of: one that makes a new array, and one that has an effect."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.frontend.arrays.subscripts import read, write
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.emitter import located
from lightrt.compiler.frontend.core.scalars import parts, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, Number, Scalar, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import is_supported, part_type
from lightrt.compiler.ir.operations import ZERO, apply, cast, select
from lightrt.compiler.ir.outputs import numbers_output

Shape = tuple[Expr, ...]
Indices = tuple[Expr, ...]
#: The axes of an array, from the one with the longest step in memory to the one with the shortest.
AxisOrder = tuple[int, ...]

_MOST_AXES = 32


def new_array(
    tx: Translator, shape: Shape, dtype: np.dtype[Any], order: AxisOrder | None = None, zeroed: bool = False
) -> View:
    """No extent may be negative."""
    if len(shape) > _MOST_AXES:
        raise tx.error(f"a new array has at most {_MOST_AXES} axes")
    if not is_supported(dtype):
        raise tx.unsupported(f"an array of {dtype}")
    order = order or tuple(range(len(shape)))
    fortran = len(shape) > 1 and order == tuple(reversed(range(len(shape))))
    placed = tuple(range(len(shape))) if fortran else order
    extents = tuple(tx.let(shape[axis], "extent") for axis in placed)
    owner, data, buffer = Var("new.owner", Type.PTR), Var("new.data", Type.PTR), tx.new_buffer()
    site = _no_memory(tx, extents, dtype)
    tx.emit(ir.Allocate(owner, data, buffer, dtype, extents, zeroed, fortran, site, tx.location))
    strides = views.dense_strides(extents, dtype.itemsize, fortran)
    whole = views.whole("new", dtype, owner, data, extents, strides, True, frozenset([buffer]))
    return views.permuted(whole, [placed.index(axis) for axis in range(len(shape))])


def _no_memory(tx: Translator, extents: Shape, dtype: np.dtype[Any]) -> ir.Site:
    location = tx.location

    def handler(shape: tuple[int, ...]) -> None:
        if math.prod(shape) * dtype.itemsize > sys.maxsize:
            raise located(ValueError, "array is too big", location)
        raise located(MemoryError, f"there is no memory for a {dtype} array of shape {shape}", location)

    return tx.site("MemoryError", numbers_output(*extents), handler)


_IN_ORDER = "the array code at line {} takes its elements in order, as a running sum or a selection by a mask does"


def loop_over(
    tx: Translator,
    shape: Shape,
    body: Callable[[Indices], object],
    order: AxisOrder | None = None,
    how: ir.Order = ir.Order.INDEPENDENT,
    staged: Iterable[View] = (),
    defines: View | None = None,
) -> None:
    """Run `body` for each index of `shape`. See ir.For for `staged` and `defines`."""
    if not shape:
        body(())
        return
    indices = tuple(Var("ijkl"[axis % 4], Type.I64) for axis in range(len(shape)))
    with tx.nested() as arm, tx.setting(loop_depth=tx.loop_depth + 1):
        body(indices)
    effects = effects_of(arm.body)
    # Iterations that allocate take turns with one piece of scratch memory.
    is_independent = how is ir.Order.INDEPENDENT and not effects.allocates
    axes = tuple(ir.Axis(indices[at], ZERO, shape[at], None, is_independent) for at in order or range(len(shape)))
    defined = defines.array if defines and not effects.may_fail else None
    location, why = (None, _IN_ORDER.format(tx.location.line)) if how is ir.Order.SERIAL else (tx.location, "")
    copies = tuple(each.array for each in staged)
    tx.emit(ir.For(axes, arm.body, how, location, why_serial=why, defines=defined, staged=copies))


def generate(
    tx: Translator,
    shape: Shape,
    dtype: np.dtype[Any],
    element: Callable[[Indices], Value],
    order: AxisOrder | None = None,
) -> View:
    """A new array, given the element at each index. That is cast to `dtype`, and must have no effect but to fail."""
    made = new_array(tx, shape, dtype, order)
    loop_over(tx, made.shape, lambda at: store(tx, made, at, element(at)), order, defines=made)
    return made


def load(tx: Translator, array: View | Scalar, indices: Indices) -> Scalar:
    """A number stands for every element."""
    return scalar(tx, read(tx, views.element(array, indices))) if isinstance(array, View) else array


def store(tx: Translator, array: View, indices: Indices, value: Value) -> None:
    write(tx, views.element(array, indices), as_dtype(tx, scalar(tx, value), array.dtype))


def as_dtype(tx: Translator, number: Scalar, dtype: np.dtype[Any]) -> Scalar:
    """As `astype` converts: with no check, and keeping only the real part of a complex number."""
    type = part_type(dtype)
    if type is Type.BOOL:
        return Number(truth(tx, number))
    if dtype.kind == "c":
        return Complex(*parts(number, type))
    value = number.real if isinstance(number, Complex) else number.expr
    if value.type.is_float and type is Type.U64:
        value = tx.let(value)
        return Number(select(apply("lt", value, 0), cast(cast(value, Type.I64), type), cast(value, type)))
    if value.type.is_float and type.is_integer:  # through a signed type, so that a negative one wraps as in numpy
        value = cast(value, Type.I32 if type.most <= Type.I32.most else Type.I64)
    return Number(cast(value, type))


def order_of(array: View) -> AxisOrder:
    """As far as its strides are known at compile time. Otherwise it is taken to be in C order."""
    strides = array.array.strides[: len(array.array.strides) - array.is_complex]
    first, last = (getattr(each, "value", math.inf) for each in (strides[:1] + strides[-1:] or (ZERO, ZERO)))
    sign = -1 if first < last else 1
    moving = [axis for axis, each in enumerate(array.axes) if each.steps]
    by_step = iter(sorted(moving, key=lambda axis: sign * array.axes[axis].steps[0][0]))
    return tuple(next(by_step) if axis in moving else axis for axis in range(len(array.axes)))


def common_order(arrays: Iterable[View | Scalar]) -> AxisOrder | None:
    """That of a result, which follows its operands where they agree. All of them have its rank."""
    spanning = (each for each in arrays if isinstance(each, View) and sum(bool(x.steps) for x in each.axes) > 1)
    orders = set(map(order_of, spanning))
    return orders.pop() if len(orders) == 1 else None


def order_named(name: object, rank: int, like: View | None = None) -> AxisOrder:
    """The meaning of numpy's `order=`."""
    if name == "K" and like:
        return order_of(like)
    is_fortran = name == "F" or (name == "A" and like is not None and views.layout(like) is ir.Layout.FORTRAN)
    return tuple(range(rank))[:: -1 if is_fortran else 1]
