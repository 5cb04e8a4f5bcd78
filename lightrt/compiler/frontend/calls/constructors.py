"""The calls that make vectors, matrices and structs, and the primitives of the library that is written with them."""

import enum
import functools
import math
from collections.abc import Callable

import numpy as np

from lightrt.compiler.frontend.arrays.annotations import as_annotated, contents_of, typed_like
from lightrt.compiler.frontend.arrays.iterables import unrolled_items
from lightrt.compiler.frontend.arrays.outputs import site_showing
from lightrt.compiler.frontend.core.constants import dtype_named_by, known_value
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.scalars import is_scalar, real
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import (
    NONE,
    Sequence,
    Static,
    Struct,
    Tuple,
    Value,
    View,
    dict_of,
    each_once,
)
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.frontend.numbers.arithmetic import chained
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import apply
from lightrt.language import matrix, primitives, structs
from lightrt.language.elements import MatrixType, StructType

_FAILED, _ZERO = Static("a static assertion failed"), Static(0)


def handler_for(function: object) -> Callable[..., Value] | None:
    if isinstance(function, MatrixType):
        return functools.partial(_of_matrix_type, function)
    if isinstance(function, StructType):
        return functools.partial(_of_struct_type, function)
    if isinstance(function, type) and issubclass(function, matrix.Matrix | structs.Struct):
        return _matrix if issubclass(function, matrix.Matrix) else _struct
    return None


def _matrix(tx: Translator, arr: Value, dt: Value = NONE) -> Value:
    if isinstance(arr, View) and tx.rules.static_lists:
        arr = contents_of(tx, arr)
    made = tensors.as_tensor(tx, Tuple(unrolled_items(tx, arr) or ()) if isinstance(arr, Sequence) else arr)
    if isinstance(dt, Static) and dt.value is None:
        return made
    dtype, weak = dtype_named_by(tx, dt)
    return tensors.tensor(tx, made.shape, each_once(lambda number: convert(tx, number, dtype, weak), made.items))


def _of_matrix_type(kind: MatrixType, tx: Translator, /, *parts: Value) -> Value:
    if len(parts) == 1 and (is_scalar(parts[0]) or isinstance(parts[0], View)):
        return as_annotated(tx, parts[0], kind)
    numbers, size = tensors.flattened(tx, parts), math.prod(kind.shape)
    if len(numbers) != size:
        raise tx.error(f"{kind} takes one number or {size}, but got {len(numbers)}")
    return tensors.tensor(tx, kind.shape, (as_annotated(tx, each, kind.dtype) for each in numbers))


def _of_struct_type(kind: StructType, tx: Translator, /, *args: Value, **named: Value) -> Value:
    try:
        given = kind._by_member(args, named)
    except TypeError as error:
        raise tx.error(str(error)) from None
    return Struct(tuple(as_annotated(tx, given.get(name, _ZERO), each) for name, each in kind.members.items()), kind)


def _struct(tx: Translator, /, **named: Value) -> Value:
    try:
        return Struct(tuple(named.values()), StructType._of(dict.fromkeys(named)))
    except ValueError as error:
        raise tx.error(str(error)) from None


def member_with_value(tx: Translator, kind: enum.EnumType, value: Value) -> Value:
    """`Action(k)`"""
    by_value = dict_of({each.value: Static(each) for each in kind.__members__.values()})  # type: ignore[var-annotated]
    if isinstance(value, Static) and isinstance(value.value, kind):
        return value
    if issubclass(kind, enum.Flag) or "_missing_" in vars(kind):
        raise tx.unsupported(f"calling {kind.__name__!r}")

    def fail(shown: object) -> None:
        raise ValueError(f"{shown!r} is not a valid {kind.__qualname__}")

    is_missing = apply("not", dicts.contains(tx, by_value, value := snapshot(tx, value)))
    tx.fail_if(is_missing, lambda: site_showing(tx, "ValueError", value, fail))
    return dicts.get_item(tx, by_value, value)


def _require(tx: Translator, condition: Value, message: Value = _FAILED) -> Value:
    if not known_value(tx, condition):
        raise tx.error(known_value(tx, message))
    return NONE


def _total(tx: Translator, terms: Value) -> Value:
    first, *others = unrolled_items(tx, terms) or (_ZERO,)
    return chained(tx, "add", first, others)


def _extreme(op: str, tx: Translator, first: Value, /, *others: Value) -> Value:
    return chained(tx, op, first, others)


HANDLERS: dict[object, Callable[..., Value]] = {
    primitives.require: _require,
    primitives.total: _total,
    primitives.epsilon: lambda tx, number: Static(float(np.finfo(dtype_of(real(tx, number).type)).eps)),
    primitives.typed_like: lambda tx, example, value: typed_like(tx, value, example),
    primitives.minimum: functools.partial(_extreme, "min"),
    primitives.maximum: functools.partial(_extreme, "max"),
}
