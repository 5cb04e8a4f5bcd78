"""In a batch, Python's own numbers raise where Python raises. A kernel would wrap, or give inf or NaN."""

import math

from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Number, Scalar
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import all_of, apply, cast

#: Wrapping moves a result by at least 2**64, and rounding moves an estimate of one that fits by far less than this.
_WRAPPED = 2.0**62


def apply_to(tx: Translator, *numbers: Scalar) -> bool:
    return tx.rules.numbers.raises_as_python and not tx.scope.is_internal and all(each.weak for each in numbers)


def check_operation(tx: Translator, op: str, a: Scalar, b: Scalar, result: Scalar) -> None:
    """The operands and the result must be snapshot."""
    if op in ("div", "floordiv", "mod") and result.type.is_float:
        tx.raise_if(apply("not", truth(tx, b)), ZeroDivisionError, "division by zero")
    if not (isinstance(a, Number) and isinstance(b, Number) and isinstance(result, Number)):
        return
    x, y = cast(a.expr, Type.F64), cast(b.expr, Type.F64)
    if op == "pow" and result.type.is_float:
        is_pole = apply("and", apply("eq", x, 0), apply("lt", y, 0))
        tx.raise_if(is_pole, ZeroDivisionError, "zero cannot be raised to a negative power")
        check_function(tx, "pow", [x, y], result.expr)
    elif op == "shl":
        _check_integer(tx, result, apply("mul", x, apply("exp2", apply("min", y, 1000))))
    elif op in ("add", "sub", "mul", "pow", "floordiv"):
        _check_integer(tx, result, apply("div" if op == "floordiv" else op, x, y))


def check_unary(tx: Translator, op: str, a: Scalar, result: Scalar) -> None:
    """The operand and the result must be snapshot."""
    if op in ("neg", "abs") and isinstance(a, Number) and isinstance(result, Number):
        _check_integer(tx, result, apply(op, cast(a.expr, Type.F64)))


def _check_integer(tx: Translator, result: Number, estimate: Expr) -> None:
    if result.type.is_integer:
        has_wrapped = apply("gt", apply("abs", apply("sub", estimate, cast(result.expr, Type.F64))), _WRAPPED)
        tx.raise_if(has_wrapped, OverflowError, "a batch holds integers in 64 bits, and this one needs more")


def check_function(tx: Translator, name: str, args: list[Expr], result: Expr) -> None:
    """For the functions of `math`."""
    if not result.type.is_float:
        return
    were_numbers = all_of(apply("eq", arg, arg) for arg in args)
    tx.raise_if(apply("and", were_numbers, apply("ne", result, result)), ValueError, "math domain error")
    were_finite = all_of(apply("lt", apply("abs", arg), math.inf) for arg in args)
    is_infinite = apply("and", were_finite, apply("eq", apply("abs", result), math.inf))
    if name.startswith(("log", "atanh")):
        tx.raise_if(is_infinite, ValueError, "math domain error")
    else:
        tx.raise_if(is_infinite, OverflowError, "math range error")
