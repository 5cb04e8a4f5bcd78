"""Casts, the conversion that a store makes, and the truth of a value."""

import enum
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import keys_of_dict, known_value
from lightrt.compiler.frontend.core.emitter import located
from lightrt.compiler.frontend.core.scalars import from_truth, is_scalar, parts, real, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    Choice,
    Complex,
    Dict,
    Number,
    Scalar,
    Static,
    Tensor,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import ZERO, apply, cast, const, product_of, select
from lightrt.compiler.ir.outputs import numbers_output

_IMMUTABLE = (str, bytes, range, frozenset, np.dtype, enum.Enum, type(None))


def float_to_integer(tx: Translator, value: Expr, type: Type = Type.I64) -> Expr:
    value = tx.let(value)
    limit = 2.0**64 if type is Type.U64 else 2.0**63
    least, most = tx.intervals.of(value) or (-limit, limit)
    if least < -(2.0**63) or most >= limit:
        fits = apply("and", apply("ge", value, -(2.0**63)), apply("lt", value, limit))
        tx.fail_if(apply("not", fits), lambda: _conversion_failure(tx, cast(value, Type.F64), tx.location))
    signed = cast(cast(value, Type.I64), type)
    return select(apply("lt", value, 0), signed, cast(value, type)) if type is Type.U64 else signed


def _conversion_failure(tx: Translator, value: Expr, location: Location) -> ir.Site:
    def handler(values: tuple[float]) -> None:
        kind = ValueError if np.isnan(values[0]) else OverflowError
        raise located(kind, f"cannot convert float {values[0]} to a 64-bit integer", location)

    return tx.site("conversion", numbers_output(value), handler)


def convert(tx: Translator, value: Value, dtype: np.dtype[Any], weak: bool = False) -> Scalar:
    """A cast, or the conversion of a store."""
    type = part_type(dtype)
    if type is Type.BOOL:
        return Number(truth(tx, value), weak)
    if isinstance(value, Static) and type.is_float and isinstance(value.value, int):
        value = Static(float(value.value))
    if dtype.kind == "c":
        return Complex(*parts(scalar(tx, value), type), weak)
    number = real(tx, value)
    if number.type.is_float and type.is_integer and tx.rules.numbers.truncates_floats:
        return Number(cast(number.expr if type.bits >= 32 else cast(number.expr, Type.I32), type), weak)
    if number.type.is_float and type.is_integer:
        return Number(float_to_integer(tx, number.expr, type), weak)
    return Number(cast(number.expr, type), weak, wide=number.wide if type is number.type else None)


def truth(tx: Translator, value: Value) -> Expr:
    if isinstance(value, Static):
        known = value.value
        if isinstance(known, dict):
            return const(bool(keys_of_dict(tx, value)), Type.BOOL)
        if isinstance(known, list | tuple):
            return const(bool(known), Type.BOOL)
        can_change = hasattr(type(known), "__bool__") or hasattr(type(known), "__len__")
        if can_change and value.reference and not (is_scalar(value) or isinstance(known, _IMMUTABLE)):
            raise tx.error(f"whether {describe(value)} is true may change unseen; test a number or a bool instead")
        return const(bool(known_value(tx, value) if can_change else True), Type.BOOL)
    if isinstance(value, Choice) or (isinstance(value, Dict) and value.optional):
        return real(tx, in_each_case(tx, value, lambda case: from_truth(truth(tx, case)))).expr
    if isinstance(value, Tuple | Dict):
        return const(bool(value.items), Type.BOOL)
    if isinstance(value, View) and tx.rules.whole_arrays:
        problem = "the truth value of an array with {} elements is ambiguous; use a.any() or a.all()"
        tx.raise_if(apply("ne", size := product_of(value.shape), 1), ValueError, problem, size)
        value = views.element(value, (ZERO,) * len(value.axes))
    if isinstance(value, Tensor):
        raise tx.error(f"{describe(value)} is neither true nor false; use .any() or .all()")
    number = scalar(tx, value)
    if isinstance(number, Complex):
        return apply("or", cast(number.real, Type.BOOL), cast(number.imag, Type.BOOL))
    return cast(number.expr, Type.BOOL)
