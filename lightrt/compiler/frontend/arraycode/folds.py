"""Combining the elements along some axes: in any order where that changes only rounding, and otherwise one by one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import (
    AxisOrder,
    Indices,
    Shape,
    as_dtype,
    generate,
    load,
    loop_over,
    order_of,
    store,
)
from lightrt.compiler.frontend.arraycode.operands import as_array
from lightrt.compiler.frontend.arrays.subscripts import sliced
from lightrt.compiler.frontend.core.scalars import parts, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.storage import assign_at_once, assignments, storage_for
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, Number, Scalar, Slice, Static, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import apply, cast, const, select

#: The ufuncs whose reductions may be regrouped, with the operation of the IR for integers, and for bools.
_REGROUPED: dict[np.ufunc, tuple[str, str]] = {
    np.add: ("sum", "or"), np.multiply: ("product", "and"), np.minimum: ("min", "and"), np.maximum: ("max", "or"),
    np.bitwise_and: ("and", "and"), np.bitwise_or: ("or", "or"), np.bitwise_xor: ("xor", "xor"),
    np.logical_and: ("and", "and"), np.logical_or: ("or", "or"), np.logical_xor: ("xor", "xor"),
}  # fmt: skip

Term = Callable[[Indices], Scalar]


def can_regroup(ufunc: np.ufunc, dtype: np.dtype[Any]) -> bool:
    return ufunc in _REGROUPED and (dtype.kind != "c" or ufunc is np.add)


def fold_terms(
    tx: Translator,
    ufunc: np.ufunc,
    dtype: np.dtype[Any],
    shape: Shape,
    term: Term,
    order: AxisOrder | None = None,
    accurate: bool = True,
) -> Scalar:
    """`ufunc` over term(indices), for all the indices of `shape`. Unless `accurate`, a sum is as good as BLAS's."""
    type, op = part_type(dtype), _REGROUPED[ufunc][dtype.kind == "b"]
    held = type
    if type.is_float and op in ("min", "max"):
        held = Type.I32 if type is Type.F32 else Type.I64
    elif type.is_float and op == "sum" and accurate:
        # A float32 sum is far more accurate than numpy's for being held in 64 bits.
        held, op = Type.F64, "accurate_sum" if type is Type.F64 else op
    totals = [Var("total", held, mutable=True) for _ in range(1 + (dtype.kind == "c"))]
    identity = {"product": 1, "and": -1, "min": held.most, "max": held.least}.get(op, 0)
    if type.is_float and held.is_integer:  # an infinity's key, since the ends of the range stand for NaN
        bits = int(np.array(np.inf, dtype).view(f"i{held.bytes}"))
        identity = bits if op == "min" else ~bits
    tx.emit(*(ir.Assign(total, const(identity, held)) for total in totals))

    def step(indices: Indices) -> None:
        for total, part in zip(totals, parts(as_dtype(tx, term(indices), dtype), type), strict=False):
            value = sort_key(tx, part, op) if held.is_integer else cast(part, held)
            tx.emit(ir.Assign(total, apply(op, total, value)))

    loop_over(tx, shape, step, order)
    results = [tx.let(total) for total in totals]
    if type.is_float and held.is_integer:
        extreme = tx.let(ir.Apply("bitcast", (_mirrored(results[0]),), type))
        return Number(_shared_by_ties(tx, extreme, dtype, shape, term, order) if tx.derivative_order else extreme)
    return Complex(results[0], results[1]) if dtype.kind == "c" else Number(results[0])


def _shared_by_ties(
    tx: Translator, extreme: Expr, dtype: np.dtype[Any], shape: Shape, term: Term, order: AxisOrder | None
) -> Expr:
    """The least or the greatest of the terms, with the derivative of the mean of those that equal it."""
    total, count = (Var(name, extreme.type, mutable=True) for name in ("tied", "ties"))
    zero = const(0, extreme.type)
    tx.emit(ir.Assign(total, zero), ir.Assign(count, zero))

    def step(indices: Indices) -> None:
        value = tx.let(parts(as_dtype(tx, term(indices), dtype), extreme.type)[0])
        is_tied = tx.let(apply("eq", value, extreme))
        tx.emit(ir.Assign(total, apply("sum", total, select(is_tied, value, zero))))
        tx.emit(ir.Assign(count, apply("sum", count, cast(is_tied, extreme.type))))

    with tx.setting(trail=(*tx.trail, "ties")):
        loop_over(tx, shape, step, order)
    return tx.let(apply("surrogate", extreme, apply("div", total, count)))


def sort_key(tx: Translator, value: Expr, op: str) -> Expr:
    """An integer that orders as the number does, with a NaN as the one that `op` picks. Both zeros have one key.

    Processors have vector instructions for the least of two integers. Those for floats do not keep a NaN.
    """
    if not value.type.is_float:
        return value
    value, type = tx.let(value), Type.I32 if value.type is Type.F32 else Type.I64
    bits = tx.let(ir.Apply("bitcast", (apply("add", value, 0.0),), type))
    return select(apply("ne", value, value), const(type.least if op == "min" else type.most, type), _mirrored(bits))


def _mirrored(bits: Expr) -> Expr:
    """Reverses the order of the negative ones. It is its own inverse."""
    return apply("xor", bits, apply("and", apply("shr", bits, bits.type.bits - 1), bits.type.most))


def along_axes(
    tx: Translator,
    array: View,
    axes: tuple[int, ...],
    dtype: np.dtype[Any],
    keepdims: bool,
    of_lane: Callable[[View], Value],
) -> Value:
    """The result of `of_lane` on each part of the array that spans just `axes`."""
    kept = [axis for axis in range(len(array.axes)) if axis not in axes]
    arranged = views.permuted(array, [*kept, *sorted(axes)])
    result: Value
    if kept:
        order = order_of(replace(arranged, axes=arranged.axes[: len(kept)]))
        result = generate(
            tx, arranged.shape[: len(kept)], dtype, lambda at: of_lane(views.element(arranged, at)), order
        )
    else:
        result = snapshot(tx, as_dtype(tx, scalar(tx, of_lane(arranged)), dtype))
    if not (keepdims and array.axes):
        return result
    whole = as_array(tx, result)
    remaining = iter(whole.axes)
    return replace(
        whole, axes=tuple(next(remaining) if axis in kept else views.NEW_AXIS for axis in range(len(array.axes)))
    )


def scan(
    tx: Translator, lane: View, first: Scalar, combine: Callable[[Scalar, Scalar], Scalar], out: View | None = None
) -> Scalar:
    """From `first`, combine in each element of a 1-D array in turn. `out` is given each partial result."""
    running = storage_for(tx, "running", first)
    assert isinstance(running, Scalar)
    assign_at_once(tx, assignments(tx, running, first))

    def step(at: Indices) -> None:
        assign_at_once(tx, assignments(tx, running, combine(running, load(tx, lane, at))))
        if out:
            store(tx, out, at, running)

    loop_over(tx, lane.shape, step, how=ir.Order.SERIAL)
    return scalar(tx, snapshot(tx, running))


def after_first(tx: Translator, lane: View) -> View:
    return sliced(tx, lane, 0, Slice(Static(1)))
