"""Seeing a value as an array, and the dtypes of operands, by numpy 2's rule that a Python number has none."""

from typing import Any, TypeAlias

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import (
    AxisOrder,
    Shape,
    as_dtype,
    generate,
    load,
    loop_over,
    new_array,
    order_of,
    store,
)
from lightrt.compiler.frontend.arraycode.registry import NotFused
from lightrt.compiler.frontend.arraycode.shapes import require_equal
from lightrt.compiler.frontend.arrays.iterables import values_of
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.conversions import float_to_integer
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import (
    Complex,
    Flat,
    Number,
    Scalar,
    Sequence,
    Static,
    Tuple,
    Value,
    View,
    is_array_like,
)
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import FALSE, apply, cast, const, product_of, trip_count

Operand: TypeAlias = View | Scalar

_PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def operand(tx: Translator, value: Value) -> Operand:
    """A number stays a number, and is computed here, once."""
    if isinstance(value, Static) and type(value.value) is int and not Type.I64.least <= value.value <= Type.U64.most:
        raise NotFused
    if is_scalar(value):
        return scalar(tx, snapshot(tx, value))
    return as_array(tx, value)


def as_array(tx: Translator, value: Value, dtype: np.dtype[Any] | None = None) -> View:
    """np.asarray. With a `dtype`, only what is not an array yet is converted to it."""
    if isinstance(value, View):
        return value
    if isinstance(value, Flat):
        return flattened(tx, value.view)
    if isinstance(value, Sequence) or (isinstance(value, Static) and isinstance(value.value, range)):
        return _from_sequence(tx, values_of(tx, value), dtype)
    leaves: dict[tuple[int, ...], Operand] = {}
    shape = _gather(tx, value, (), leaves)
    own = np.result_type(*map(dtype_of_operand, leaves.values())) if leaves else np.dtype(float)
    made = new_array(tx, shape, dtype or own)
    for position, leaf in leaves.items():
        _copy_into(tx, views.element(made, tuple(map(const, position))), leaf)
    return made


def _gather(tx: Translator, value: Value, position: tuple[int, ...], leaves: dict[tuple[int, ...], Operand]) -> Shape:
    """The numbers and arrays in nested lists, and the shape of the whole."""
    items = items_of(tx, value)
    if items is None:
        if not (is_scalar(value) or is_array_like(value)):
            raise NotFused
        leaf = leaves[position] = operand(tx, value)
        return leaf.shape if isinstance(leaf, View) else ()
    first, *others = [_gather(tx, item, (*position, at), leaves) for at, item in enumerate(items)] or [()]
    for other in others:
        require_equal(
            tx, first, other, "setting an array element with a sequence: the shapes {} and {} differ", first, other
        )
    return const(len(items)), *first


def _copy_into(tx: Translator, part: View, leaf: Operand) -> None:
    source = leaf if isinstance(leaf, View) else fitted(tx, leaf, part.dtype)
    loop_over(tx, part.shape, lambda at: store(tx, part, at, load(tx, source, at)))


def _from_sequence(tx: Translator, sequence: Sequence | Tuple, dtype: np.dtype[Any] | None) -> View:
    if isinstance(sequence, Tuple) or sequence.is_iterator:
        raise NotFused
    length = tx.let(trip_count(sequence.begin, sequence.end), "length")
    element = dtype or np.dtype(np.int64)
    return generate(tx, (length,), element, lambda at: sequence.item(apply("add", sequence.begin, at[0])))


def dtype_of_operand(value: Operand) -> np.dtype[Any]:
    """What it would have as an array."""
    if isinstance(value, View):
        return value.dtype
    if value.weak and (value.type.is_float or value.type.kind == "i"):
        return np.dtype(complex if isinstance(value, Complex) else float if value.type.is_float else int)
    return dtype_of(value.type, isinstance(value, Complex))


def is_weak(value: Operand) -> bool:
    return not isinstance(value, View) and value.weak and value.type is not Type.BOOL


def stand_in(value: Operand) -> Any:
    """Something that numpy treats as it would treat `value`, as far as dtypes and ranks go."""
    dtype = dtype_of_operand(value)
    if isinstance(value, View):
        return np.ones((1,) * len(value.axes), dtype)
    return _PYTHON_TYPES[dtype.kind](1) if is_weak(value) else dtype.type(1)


def common_dtype(*values: Operand) -> np.dtype[Any]:
    return np.result_type(*map(stand_in, values))


def fitted(tx: Translator, number: Scalar, dtype: np.dtype[Any]) -> Scalar:
    """A number as an element. A Python number that the dtype cannot hold is an error, where a typed one is cast."""
    type = part_type(dtype)
    if number.weak and isinstance(number, Complex) and dtype.kind not in "cb":
        tx.leave(ir.Fail(tx.failure(TypeError, f"cannot convert a complex number to {dtype}")))
    if number.weak and type.is_integer and isinstance(number, Number):
        value = (
            float_to_integer(tx, number.expr, Type.U64 if type is Type.U64 else Type.I64)
            if number.type.is_float
            else number.expr
        )
        value = tx.let(value if value.type is Type.U64 else cast(value, Type.I64))
        too_low = apply("lt", value, type.least) if value.type.least < type.least else FALSE
        too_high = apply("gt", value, type.most) if value.type.most > type.most else FALSE
        tx.raise_if(
            apply("or", too_low, too_high), OverflowError, f"Python integer {{}} out of bounds for {dtype}", value
        )
        number = Number(value)
    return scalar(tx, snapshot(tx, as_dtype(tx, number, dtype)))


def copied(tx: Translator, array: View, dtype: np.dtype[Any] | None = None, order: AxisOrder | None = None) -> View:
    return generate(tx, array.shape, dtype or array.dtype, lambda at: load(tx, array, at), order)


def converted(tx: Translator, array: View, dtype: np.dtype[Any]) -> View:
    """The array itself, if it has that dtype."""
    return array if array.dtype == dtype else copied(tx, array, dtype, order_of(array))


def as_dense(tx: Translator, array: View, shape: Shape) -> View:
    """The memory of an array in C order, as another shape of the same size."""
    extents, data = tuple(map(tx.let, shape)), tx.let(views.address_of(array))
    strides = views.dense_strides(extents, array.dtype.itemsize, fortran=False)
    return views.like(array, tx.let(array.owner), data, extents, strides)


def flattened(tx: Translator, array: View) -> View:
    """Its elements in C order, for reading: this may be a view or a copy."""
    if len(array.axes) == 1:
        return array
    return as_dense(tx, array if views.layout(array) is ir.Layout.C else copied(tx, array), (product_of(array.shape),))
