"""Seeing a value as one number, or refusing it."""

from dataclasses import replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.constants import derivation_of
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_number
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Complex, Number, Scalar, Static, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import apply, cast, const


def is_scalar(value: Value) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, Static) and is_number(value.value))


def scalar(tx: Translator, value: Value) -> Scalar:
    """A number as a run-time value. An integer literal beyond 64 bits wraps."""
    if isinstance(value, Number) and tx.rules.numbers.fixed_width and value.reference and derivation_of(value):
        # A captured numpy scalar is a Python number there, as a hidden argument no less than as a constant.
        wide = Type.F64 if value.type.is_float else Type.I64 if value.type.is_integer else value.type
        return replace(value, expr=value.expr if value.type is Type.U64 else cast(value.expr, wide), weak=True)
    if isinstance(value, Scalar):
        return value
    if isinstance(value, View) and not value.axes:
        points = [views.part(value, each).starts for each in (False, True)] if value.is_complex else [value.starts]
        loads = [ir.Load(Var("x", value.array.element), value.array, point) for point in points]
        tx.emit(*loads)
        return Complex(loads[0].target, loads[1].target) if value.is_complex else Number(loads[0].target)
    if isinstance(value, View):
        raise tx.unsupported(f"an operation on the whole of {describe(value)}")
    if not (isinstance(value, Static) and is_number(value.value)):
        raise tx.expected("a number", value)
    number = value.value
    if isinstance(number, np.generic) and tx.rules.numbers.fixed_width:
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


def all_weak(*numbers: Scalar) -> bool:
    return all(each.weak for each in numbers)


def parts(number: Scalar, type: Type) -> tuple[Expr, Expr]:
    if isinstance(number, Complex):
        return cast(number.real, type), cast(number.imag, type)
    return cast(number.expr, type), const(0, type)


def from_truth(condition: Expr, weak: bool = True) -> Value:
    return Static(condition.value) if isinstance(condition, ir.Const) else Number(condition, weak)


def conjugate(number: Scalar) -> Scalar:
    return Complex(number.real, apply("neg", number.imag), number.weak) if isinstance(number, Complex) else number


def part_of(tx: Translator, value: Value, name: str) -> Number:
    """Its "real" or its "imag" part."""
    number = scalar(tx, value)
    return Number(parts(number, number.type)[name == "imag"], number.weak)


def as_python(number: Scalar) -> Scalar:
    type = Type.F64 if number.type.is_float else number.type
    if isinstance(number, Complex):
        return Complex(*parts(number, type), weak=True)
    return Number(cast(number.expr, type), weak=True)
