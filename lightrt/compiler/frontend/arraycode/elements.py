"""What each ufunc does to single elements, which already have the dtypes of numpy's loop for it.

Most are the kernel language's own scalar functions, whose 64-bit integer results wrap to numpy's when they are cast
back. The cases here are those in which an array's rule is not a scalar's.
"""

import math

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError, PastLimit
from lightrt.compiler.frontend.arraycode.registry import NotFused
from lightrt.compiler.frontend.core.scalars import parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Complex, Number, Scalar
from lightrt.compiler.frontend.numbers import mathematics, prelude
from lightrt.compiler.frontend.numbers.arithmetic import binary, by_squaring, floor_division
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import FALSE, all_of, apply, cast, const, fold, select

_ORDERINGS = {np.less: "lt", np.less_equal: "le", np.greater: "gt", np.greater_equal: "ge"}
COMPARISONS = (*_ORDERINGS, np.equal, np.not_equal)

#: For each: the comparison by which the second operand wins, and whether a NaN does.
_EXTREMES = {np.minimum: ("lt", True), np.maximum: ("gt", True), np.fmin: ("lt", False), np.fmax: ("gt", False)}

_LARGEST_UNROLLED_POWER = 64


def apply_ufunc(tx: Translator, ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    """Raises NotFused if lightrt has no code for it."""
    numbers = [scalar(tx, snapshot(tx, each)) for each in operands]
    first, last = numbers[0], numbers[-1]
    if ufunc in _EXTREMES:
        return _extreme(tx, first, last, *_EXTREMES[ufunc])
    if ufunc in _ORDERINGS and isinstance(first, Complex):
        return Number(_ordered(_ORDERINGS[ufunc], first, last))
    if ufunc is np.reciprocal and first.type.is_float:
        return apply_ufunc(tx, np.divide, Number(const(1, first.type)), first)
    if isinstance(first, Number) and isinstance(last, Number):
        special = _of_floats if first.type.is_float else _of_integers
        if (result := special(tx, ufunc, first.expr, last.expr)) is not None:
            return Number(result)
    elif ufunc is np.sign:
        return _direction(tx, first)
    try:
        return scalar(tx, mathematics.HANDLERS[np.power if ufunc is np.float_power else ufunc](tx, *numbers))
    except PastLimit:
        raise
    except (KeyError, CompileError):
        raise NotFused from None


def chosen(tx: Translator, condition: Expr, if_true: Scalar, if_false: Scalar) -> Scalar:
    """The two are of one type."""
    if isinstance(if_true, Number) and isinstance(if_false, Number):
        return Number(select(condition, if_true.expr, if_false.expr))
    condition, pairs = tx.let(condition), zip(parts(if_true, if_true.type), parts(if_false, if_true.type), strict=True)
    real, imag = (select(condition, *pair) for pair in pairs)
    return Complex(real, imag)


def is_nan(number: Scalar) -> Expr:
    each = (number.real, number.imag) if isinstance(number, Complex) else (number.expr,)
    return fold("or", (apply("ne", part, part) for part in each if part.type.is_float), FALSE)


def _ordered(op: str, a: Scalar, b: Scalar) -> Expr:
    """numpy orders complex numbers by their real parts, and then by their imaginary ones."""
    if isinstance(a, Number) and isinstance(b, Number):
        return apply(op, a.expr, b.expr)
    (ar, ai), (br, bi) = parts(a, a.type), parts(b, a.type)
    by_real = all_of([apply(op, ar, br), apply("eq", ai, ai), apply("eq", bi, bi)])
    return select(apply("eq", ar, br), apply(op, ai, bi), by_real)


def _extreme(tx: Translator, a: Scalar, b: Scalar, op: str, nan_wins: bool) -> Scalar:
    if isinstance(a, Number) and isinstance(b, Number) and not a.type.is_float:
        names = ("and", "or") if a.type is Type.BOOL else ("min", "max")
        return Number(apply(names[op == "gt"], a.expr, b.expr))
    second_wins = apply("or", _ordered(op, b, a), is_nan(b if nan_wins else a))
    if isinstance(a, Complex):  # two of these NaNs can be told apart, and numpy keeps the first
        second_wins = apply("and", second_wins, apply("not", is_nan(a if nan_wins else b)))
    winner = chosen(tx, second_wins, b, a)
    return mathematics.shared_by_a_tie(tx, winner, a, b)


def _direction(tx: Translator, z: Scalar) -> Complex:
    """z / abs(z). If just one part is infinite, the direction is that part's, even when the other is NaN."""
    length, zero, one = real(tx, apply_ufunc(tx, np.absolute, z)).expr, const(0, z.type), const(1, z.type)
    x, y = parts(z, z.type)
    is_x_infinite, is_y_infinite = (tx.let(apply("eq", apply("abs", part), math.inf)) for part in (x, y))

    def scaled(part: Expr, is_infinite: Expr) -> Expr:
        along_axis = select(is_infinite, apply("copysign", one, part), zero)
        quotient = select(apply("eq", length, 0), zero, apply("div", part, length))
        return select(apply("xor", is_x_infinite, is_y_infinite), along_axis, quotient)

    return Complex(scaled(x, is_x_infinite), scaled(y, is_y_infinite))


def _of_floats(tx: Translator, ufunc: np.ufunc, x: Expr, y: Expr) -> Expr | None:
    if ufunc is np.sign:
        return select(apply("gt", apply("abs", x), 0), apply("copysign", const(1, x.type), x), apply("abs", x))
    if ufunc is np.heaviside:
        return select(apply("eq", x, 0), y, select(apply("ne", x, x), x, cast(apply("gt", x, 0), x.type)))
    if ufunc in (np.logaddexp, np.logaddexp2):
        base = 1.0 if ufunc is np.logaddexp else math.log(2)
        gap = select(apply("eq", x, y), const(0, x.type), apply("abs", apply("sub", x, y)))  # of equal infinities too
        rest = apply("log1p", apply("simd_exp", apply("mul", gap, -base)))
        return apply("add", apply("max", x, y), apply("div", rest, base))
    if ufunc not in (np.power, np.float_power):
        return None
    exponent = y.value if isinstance(y, ir.Const) else None
    if exponent in (0, 1, 2, 3, 4):  # within two roundings of the true power
        return by_squaring(tx, x, int(exponent))
    if exponent in (0.5, -1):
        return apply("sqrt", x) if exponent > 0 else apply("div", const(1, x.type), x)
    return apply("simd_pow", x, y)


def _of_integers(tx: Translator, ufunc: np.ufunc, x: Expr, y: Expr) -> Expr | None:
    wide = Type.U64 if x.type is Type.U64 else Type.I64
    a, b = cast(x, wide), cast(y, wide)
    if ufunc in (np.floor_divide, np.remainder):
        result = floor_division("mod" if ufunc is np.remainder else "floordiv", tx.let(a), tx.let(b))
        return select(apply("eq", b, 0), const(0, wide), result)
    if ufunc is np.fmod:
        has_no_remainder = apply("eq", b, 0) if wide is Type.U64 else apply("le", cast(apply("abs", b), Type.U64), 1)
        return apply("rem", a, select(has_no_remainder, const(1, wide), b))
    if ufunc in (np.left_shift, np.right_shift):  # a negative count is a huge one
        count = tx.let(cast(y, Type.U64))
        return real(tx, binary(tx, "shl" if ufunc is np.left_shift else "shr", Number(x), Number(count))).expr
    if ufunc is np.power:
        if isinstance(b, ir.Const) and 0 <= b.value <= _LARGEST_UNROLLED_POWER:
            return by_squaring(tx, tx.let(a), b.value)
        return real(tx, tx.inline(prelude.integer_power, Number(a), Number(b))).expr
    if ufunc in (np.isnan, np.isinf, np.isfinite):
        return const(ufunc is np.isfinite, Type.BOOL)
    if ufunc is np.bitwise_count:
        return apply("popcount", cast(a if wide is Type.U64 else apply("abs", a), Type.I64))
    return None
