"""Promotion, and conversion between kinds of value."""

import enum
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.frontend.core.emitter import located, numbers_output
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.captures import is_number
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import (
    Complex,
    Composite,
    Derivation,
    Number,
    Sequence,
    Static,
    Struct,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    describe,
)
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported, part_type
from lightrt.compiler.ir.operations import apply, cast, const, select
from lightrt.compiler.ir.traversal import variables
from lightrt.compiler.limits import MOST_ITEMS
from lightrt.language.elements import MatrixType

Scalar = Number | Complex

_IMMUTABLE = (str, bytes, range, frozenset, np.dtype, enum.Enum, type(None))


def is_scalar(value: Value) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, Static) and is_number(value.value))


def scalar(tx: Translator, value: Value) -> Scalar:
    """A number as a run-time value. An integer literal beyond 64 bits wraps."""
    if isinstance(value, Number) and tx.dialect.is_taichi and value.reference and derivation_of(value):
        # A captured numpy scalar is a Python number there, as a hidden argument no less than as a constant.
        wide = Type.F64 if value.type.is_float else Type.I64 if value.type.is_integer else value.type
        return replace(value, expr=value.expr if value.type is Type.U64 else cast(value.expr, wide), weak=True)
    if isinstance(value, Scalar):
        return value
    if isinstance(value, View):
        raise tx.unsupported(f"an operation on the whole of {describe(value)}")
    if not (isinstance(value, Static) and is_number(value.value)):
        raise tx.expected("a number", value)
    number = value.value
    if isinstance(number, np.generic) and tx.dialect.is_taichi:
        number = number.item()
    if isinstance(number, np.generic):
        type, weak = part_type(number.dtype), False
    elif isinstance(number, int):
        is_unsigned = Type.I64.most < number <= Type.U64.most
        type, weak = Type.BOOL if isinstance(number, bool) else Type.U64 if is_unsigned else Type.I64, True
    else:
        type, weak = Type.F64, True
    if isinstance(number, complex | np.complexfloating):
        return Complex(const(number.real, type), const(number.imag, type), weak)
    literal = const(number, type)
    return Number(literal, weak, natural=weak and type.is_integer and literal.value >= 0)


def real(tx: Translator, value: Value) -> Number:
    number = scalar(tx, value)
    if isinstance(number, Complex):
        raise tx.expected("a real number", number)
    return number


def integer(tx: Translator, value: Value) -> Expr:
    """An index, a length or a bound. One beyond the signed range becomes its nearest end, and so stays wrong."""
    if isinstance(value, Static) and isinstance(value.value, int):
        return const(min(max(value.value, Type.I64.least), Type.I64.most))
    number = scalar(tx, value)
    if isinstance(number, Complex) or number.type.is_float:
        raise tx.expected("an integer", value)
    if number.wide:
        return number.wide
    if number.type is Type.U64:
        return cast(apply("min", number.expr, Type.I64.most), Type.I64)
    return cast(number.expr, Type.I64)


def is_natural(number: Number) -> bool:
    return number.natural or number.type.kind in "ub"


def common_type(tx: Translator, *numbers: Scalar) -> Type | None:
    """The type in which an operation on these computes, or None for a u64 with a signed value."""
    if tx.dialect.is_taichi and not all_weak(*numbers):
        types = (_default_type(tx, each) if each.weak else each.type for each in numbers)
        widest = max(types, key=lambda type: (type.is_float, type.is_integer, type.bits, type.kind == "u"))
        return part_type(tx.dialect.default_ip) if widest is Type.BOOL else widest
    if not any(each.type.is_float for each in numbers):
        if all(each.type is not Type.U64 for each in numbers):
            return Type.I64
        # Python's ints reach the u64 range through masks and large literals, without anyone's asking for the type.
        is_unsigned = all(isinstance(each, Number) and is_natural(each) for each in numbers) or all_weak(*numbers)
        return Type.U64 if is_unsigned else None
    typed = {each.type for each in numbers if not each.weak}
    if not any(type.is_float for type in typed):
        return tx.float_type
    return Type.F32 if typed <= {Type.F32, Type.BOOL} else Type.F64


def _default_type(tx: Translator, number: Scalar) -> Type:
    if not number.type.is_integer:
        return tx.float_type if number.type.is_float else number.type
    type = part_type(tx.dialect.default_ip)
    if isinstance(number, Number) and isinstance(number.expr, ir.Const):
        return next(each for each in (type, Type.U32, number.type) if each.least <= number.expr.value <= each.most)
    return type


def with_default_type(tx: Translator, value: Value, keep_constants: bool = False) -> Value:
    """In Taichi's dialect, a Python number takes the default type when it is stored or meets a typed number."""
    if not tx.dialect.is_taichi or (keep_constants and isinstance(value, Static)):
        return value
    if isinstance(value, Tuple | Tensor | Struct):
        return replace(value, items=tuple(with_default_type(tx, item, keep_constants) for item in value.items))
    if not is_scalar(value) or isinstance(number := scalar(tx, value), Complex):
        return value
    if not (number.weak or (number.reference and not number.reference.is_argument)):
        return value
    type = _default_type(tx, number)
    return Number(cast(number.expr, type), wide=cast(number.expr, Type.I64) if type is Type.I32 else None)


def promoted(tx: Translator, *numbers: Scalar) -> Type:
    type = common_type(tx, *numbers)
    if type is None:
        raise tx.error("no type holds both a u64 and a signed integer; cast one, with lr.u64(x) or lr.i64(x)")
    return type


def as_type(tx: Translator, number: Number, type: Type) -> Expr:
    """A promotion that keeps the value: a negative Python int cannot join one that needs all 64 bits."""
    if type is not Type.U64 or is_natural(number):
        return cast(number.expr, type)
    value = tx.let(number.expr)
    tx.raise_if(apply("lt", value, 0), OverflowError, "no 64-bit type holds both {} and integers from 2**63 up", value)
    return cast(value, type)


def inexact_type(tx: Translator, *numbers: Scalar) -> Type:
    """The type in which a function of floats computes on these."""
    return promoted(tx, *numbers) if any(each.type.is_float for each in numbers) else tx.float_type


def all_weak(*numbers: Scalar) -> bool:
    return all(each.weak for each in numbers)


def parts(number: Scalar, type: Type) -> tuple[Expr, Expr]:
    if isinstance(number, Complex):
        return cast(number.real, type), cast(number.imag, type)
    return cast(number.expr, type), const(0, type)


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
    if number.type.is_float and type.is_integer and tx.dialect.is_taichi:
        return Number(cast(number.expr if type.bits >= 32 else cast(number.expr, Type.I32), type), weak)
    if number.type.is_float and type.is_integer:
        return Number(float_to_integer(tx, number.expr, type), weak)
    return Number(cast(number.expr, type), weak, wide=number.wide if type is number.type else None)


def truth(tx: Translator, value: Value) -> Expr:
    if isinstance(value, Static):
        known = value.value
        if isinstance(known, list | tuple):
            return const(bool(known), Type.BOOL)
        can_change = hasattr(type(known), "__bool__") or hasattr(type(known), "__len__")
        if can_change and value.reference and not (is_scalar(value) or isinstance(known, _IMMUTABLE)):
            raise tx.error(f"whether {describe(value)} is true may change unseen; test a number or a bool instead")
        return const(bool(known_value(tx, value) if can_change else True), Type.BOOL)
    if isinstance(value, Tuple):
        return const(bool(value.items), Type.BOOL)
    if isinstance(value, Tensor):
        raise tx.error(f"{describe(value)} is neither true nor false; use .any() or .all()")
    number = scalar(tx, value)
    if isinstance(number, Complex):
        return apply("or", cast(number.real, Type.BOOL), cast(number.imag, Type.BOOL))
    return cast(number.expr, Type.BOOL)


def from_truth(condition: Expr, weak: bool = True) -> Value:
    return Static(condition.value) if isinstance(condition, ir.Const) else Number(condition, weak)


def items_of(tx: Translator, value: Value) -> tuple[Value, ...] | None:
    """The items of something whose length is known at compile time, or None."""
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Tensor):
        return value.rows
    if not (isinstance(value, Static) and isinstance(value.value, list | tuple | range)):
        return None
    if value.value[MOST_ITEMS : MOST_ITEMS + 1]:
        raise tx.error(f"at most {MOST_ITEMS:,} items can be unrolled; use an array or a run-time loop")
    tx.count_effort(len(value.value))
    return tuple(tx.captures.item(value, position) for position in range(len(value.value)))


def derivation_of(value: Value) -> Derivation | None:
    """Of a constant, or of a number that is computed at each launch only to save compiling."""
    if isinstance(value, Static):
        return Derivation(value.value, ())
    reference = value.reference if isinstance(value, Scalar) else None
    if reference is not None and (reference.is_template or not reference.is_argument):
        return Derivation(reference.value, (reference,))
    return value.derivation if isinstance(value, Number) else None


def specialized(tx: Translator, value: Value) -> Value:
    if isinstance(value, Tensor):
        return replace(value, items=tuple(specialized(tx, item) for item in value.items))
    derivation = derivation_of(value)
    if derivation is None or isinstance(value, Static):
        return value
    for source in derivation.sources:
        tx.captures.specialize(source)
    return Static(derivation.value)


def known_value(tx: Translator, value: Value) -> Any:
    """The Python object that a value is, which must be known at compile time."""
    value = specialized(tx, value)
    if isinstance(value, Static) and (value.reference is None or not isinstance(value.value, list | tuple)):
        return tx.captures.specialize(value.reference) if value.reference else value.value
    if isinstance(value, Number) and isinstance(value.expr, ir.Const):
        return value.expr.value
    if isinstance(value, Tensor):
        return MatrixType._of(value.shape, None)._assemble([known_value(tx, item) for item in value.items])
    if (items := items_of(tx, value)) is not None:
        kind: Any = (
            type(value.value) if isinstance(value, Static) else list if getattr(value, "is_list", False) else tuple
        )
        return getattr(kind, "_make", kind)(known_value(tx, item) for item in items)
    reference = getattr(value, "reference", None)
    remedy = f"; annotate parameter {reference.path!r} with lr.template()" if reference else ""
    raise tx.error(f"a compile-time value is needed here, but {describe(value)} is known only at run time{remedy}")


def snapshot(tx: Translator, value: Value, name: str = "t") -> Value:
    """The value as it is now: cheap to use twice, and unaffected by later assignments."""
    match value:
        case Number(wide=wide) if wide:
            wide = tx.let(wide, name)
            return replace(value, expr=cast(wide, value.type), wide=wide)
        case Number():
            return replace(value, expr=tx.let(value.expr, name))
        case Complex():
            return replace(value, real=tx.let(value.real, name), imag=tx.let(value.imag, name))
        case Tuple() | Composite():
            tx.count_effort(len(value.items))
            return replace(value, items=tuple(snapshot(tx, item, name) for item in value.items))
        case Text():
            tx.count_effort(len(value.fields))
            return replace(value, fields=tuple(snapshot(tx, field) for field in value.fields))
        case View() if _any_mutable(variables(*views.slots_of(value))):
            return views.from_slots(value, tuple(tx.let(slot, name) for slot in views.slots_of(value)))
        case Sequence():
            return replace(value, begin=tx.let(value.begin), end=tx.let(value.end))
    return value


def _any_mutable(found: list[Var]) -> bool:
    return any(var.mutable for var in found)


def dtype_named_by(tx: Translator, value: Value) -> tuple[np.dtype[Any], bool]:
    """The dtype that an argument such as lr.f32 or `float` names, and whether its values are Python scalars."""
    named = known_value(tx, value)
    if any(named is kind for kind in (bool, int, float, complex)):
        return tx.dialect.dtype_meant_by(named)
    try:
        dtype = np.dtype(named)
    except TypeError:
        raise tx.expected("a dtype", value) from None
    if not is_supported(dtype):
        raise tx.error(f"{dtype} is not supported; use {SUPPORTED}")
    return dtype, False
