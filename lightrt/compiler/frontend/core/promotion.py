"""The type in which numbers of different types meet."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.scalars import all_weak, is_natural, is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import (
    Complex,
    Dict,
    Number,
    Scalar,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    each_once,
)
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import apply, cast


def common_type(tx: Translator, *numbers: Scalar) -> Type | None:
    """The type in which an operation on these computes, or None for a u64 with a signed value."""
    if tx.rules.numbers.fixed_width and not all_weak(*numbers):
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
    if not tx.rules.numbers.fixed_width or (keep_constants and isinstance(value, Static)):
        return value
    if isinstance(value, Tuple | Tensor | Struct | Dict):
        return replace(value, items=each_once(lambda item: with_default_type(tx, item, keep_constants), value.items))
    if not is_scalar(value) or isinstance(number := scalar(tx, value), Complex):
        return value
    if not (number.weak or (number.reference and not number.reference.is_argument)):
        return value
    type = _default_type(tx, number)
    return Number(cast(number.expr, type), wide=cast(number.expr, Type.I64) if type is Type.I32 else None)


def promoted(tx: Translator, *numbers: Scalar) -> Type:
    type = common_type(tx, *numbers)
    if type is None:
        remedy = f"cast one, with {tx.rules.module}.u64(x) or {tx.rules.module}.i64(x)"
        raise tx.error(f"no type holds both a u64 and a signed integer; {remedy}")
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
