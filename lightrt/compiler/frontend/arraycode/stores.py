"""Writing a whole array. As in numpy, all of the right side is read before any of the left is written."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.elements import chosen
from lightrt.compiler.frontend.arraycode.loops import AxisOrder, Indices, Shape, load, loop_over, order_of, store
from lightrt.compiler.frontend.arraycode.operands import (
    Operand,
    as_array,
    converted,
    copied,
    dtype_of_operand,
    fitted,
    operand,
    stand_in,
)
from lightrt.compiler.frontend.arraycode.registry import NotFused, fuses, is_none, numpy_errors
from lightrt.compiler.frontend.arraycode.shapes import broadcast_to, require, require_equal
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Scalar, Value, View
from lightrt.compiler.ir.operations import ZERO, all_of, apply


def assign_array(tx: Translator, target: View, value: Value, mask: Operand | None = None) -> None:
    """target[...] = value, where `mask` holds."""
    require_writable(tx, target)
    sources = [for_assignment(tx, value, target.shape, target.dtype)]
    if isinstance(mask, View):
        mask = broadcast_to(tx, mask, target.shape, "a mask of shape {} does not fit an array of shape {}")

    def put(at: Indices, element: Scalar, *holds: Scalar) -> None:
        store(tx, target, at, chosen(tx, truth(tx, holds[0]), element, load(tx, target, at)) if holds else element)

    write_from(tx, target.shape, [*sources, mask] if mask else sources, put, order_of(target))


def require_writable(tx: Translator, target: View) -> None:
    tx.holds_array_code = True
    tx.mark_written(target)


def for_assignment(tx: Translator, value: Value, shape: Shape, dtype: np.dtype[Any]) -> Operand:
    """The right side of an assignment, with the dtype and the shape of the left."""
    if is_scalar(value):
        return fitted(tx, scalar(tx, value), dtype)
    try:
        source = as_array(tx, value, dtype)
    except NotFused:
        raise tx.expected("a number or an array", value) from None
    message = "could not broadcast input array from shape {} into shape {}"
    extra = source.shape[: max(len(source.axes) - len(shape), 0)]
    require(tx, all_of(apply("eq", extent, 1) for extent in extra), message, source.shape, shape)
    return broadcast_to(tx, converted(tx, views.element(source, (ZERO,) * len(extra)), dtype), shape, message)


def write_from(
    tx: Translator,
    shape: Shape,
    sources: list[Operand],
    put: Callable[..., object],
    order: AxisOrder | None = None,
    how: ir.Order = ir.Order.INDEPENDENT,
) -> None:
    """A loop that calls put(indices, *elements of sources), and may write anything. The sources have its shape.

    They are copied first. passes/arraycode/versioning.py removes the copies wherever nothing can overlap.
    """
    shape = tuple(map(tx.let, shape))
    copies = [copied(tx, each, order=order) if isinstance(each, View) else each for each in sources]
    staged = [each for each in copies if isinstance(each, View)]
    loop_over(tx, shape, lambda at: put(at, *[load(tx, each, at) for each in copies]), order, how, staged)


@fuses(np.copyto)
def _copyto(tx: Translator, dst: Value, src: Value, *, where: Value | None = None) -> Value:
    if not isinstance(dst, View):
        raise NotFused
    source = operand(tx, src)
    with numpy_errors(tx):
        np.copyto(stand_in(dst), np.ravel(stand_in(source))[0] if isinstance(source, View) else stand_in(source))
    assign_array(tx, dst, source, operand(tx, where) if where else None)
    return NONE


def into(tx: Translator, out: Value, result: Value) -> Value:
    """For the `out=` of a function whose result must have just that shape."""
    if is_none(out):
        return result
    if not isinstance(out, View):
        raise NotFused
    made = operand(tx, result)
    if out.dtype != dtype_of_operand(made):
        raise NotFused
    shape = made.shape if isinstance(made, View) else ()
    require_equal(tx, out.shape, shape, "the output has shape {}, but the result has shape {}", out.shape, shape)
    assign_array(tx, out, result)
    return out
