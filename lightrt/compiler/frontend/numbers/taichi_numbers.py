"""Taichi's arithmetic: operands meet in the wider of their types, and the result is no wider.

Integers are still computed by the usual 64-bit rules, and then narrowed, which gives the same bits.
"""

from collections.abc import Callable

from lightrt.compiler.frontend.core.promotion import promoted, with_default_type
from lightrt.compiler.frontend.core.scalars import real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Complex, Number, Value
from lightrt.compiler.ir import Const, Type
from lightrt.compiler.ir.operations import apply, cast

#: The low 32 bits of their results depend on the low 32 bits of their operands alone.
_MODULAR = ("add", "sub", "mul")


def apply_to(tx: Translator, a: Number | Complex, b: Number | Complex) -> bool:
    """Arithmetic among Python's own numbers stays Python's."""
    return tx.rules.numbers.fixed_width and not (a.weak and b.weak) and isinstance(a, Number) and isinstance(b, Number)


def binary(
    tx: Translator, op: str, left: Value, right: Value, usual: Callable[[Translator, str, Value, Value], Value]
) -> Value:
    a, b = real(tx, with_default_type(tx, left)), real(tx, with_default_type(tx, right))
    if a.type is b.type is Type.BOOL and op in ("and", "or", "xor", "min", "max"):
        return usual(tx, op, a, b)
    type = promoted(tx, a) if op in ("shl", "shr") else promoted(tx, a, b)
    if op == "div" and not type.is_float:
        type = tx.float_type
    if not type.is_float:
        x, y = _widened(a, type, op), _widened(b, type, op)
        result = real(tx, usual(tx, op, x, y)).expr
        if result.type.is_float:  # a negative power
            return Number(result)
        return Number(cast(result, type), wide=result if type is Type.I32 and op in _MODULAR else None)
    x, y = Number(cast(a.expr, type)), Number(cast(b.expr, type))
    if op in ("add", "sub", "mul", "div"):  # most of a kernel, and the usual rules have nothing to add
        return Number(apply(op, x.expr, y.expr))
    if op in ("floordiv", "mod"):
        dividend, divisor = tx.let(x.expr), tx.let(y.expr)
        quotient = apply("floor", apply("div", dividend, divisor))
        return Number(quotient if op == "floordiv" else apply("sub", dividend, apply("mul", divisor, quotient)))
    keeps_exponent = op == "pow" and b.type.is_integer and isinstance(b.expr, Const)
    return usual(tx, op, x, b if keeps_exponent else y)


def _widened(number: Number, type: Type, op: str) -> Number:
    if number.wide and type is Type.I32 and op in _MODULAR:
        return Number(number.wide)
    wide = cast(cast(number.expr, type), Type.U64 if type is Type.U64 else Type.I64)
    return Number(wide, natural=type.kind == "u" or (isinstance(wide, Const) and wide.value >= 0))
