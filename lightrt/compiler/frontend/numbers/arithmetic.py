"""Python's operators on numbers, spelt out in the operations of the IR."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.constants import derivation_of, specialized
from lightrt.compiler.frontend.core.promotion import as_type, common_type, inexact_type, promoted, with_default_type
from lightrt.compiler.frontend.core.scalars import all_weak, from_truth, is_natural, parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Complex, Derivation, Number, Scalar, Static, Tensor, Value
from lightrt.compiler.frontend.numbers import prelude, python_numbers, taichi_numbers, tensors
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import apply, cast, const, is_below, select
from lightrt.compiler.limits import LONGEST_CHAIN, MOST_CONSTANT_BITS
from lightrt.language.matrix import Matrix

PYTHON_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv,
    "floordiv": operator.floordiv, "mod": operator.mod, "pow": operator.pow,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "shl": operator.lshift, "shr": operator.rshift,
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge,
    "min": min, "max": max, "neg": operator.neg, "pos": operator.pos, "abs": abs,
    "invert": lambda x: ~int(x) if isinstance(x, bool) else ~x,
}  # fmt: skip

_WRAPPING = ("add", "sub", "mul", "and", "or", "xor")
_LARGEST_UNROLLED_POWER = 64
_SMALL_FACTOR = 1 << 16


def _folded(op: str, *operands: Value) -> Static | None:
    """Python's own answer for Python's own numbers, unless that is an error, which is left to run time."""
    numbers = [each.value for each in operands if isinstance(each, Static)]
    if len(numbers) < len(operands) or not all(type(each) in (bool, int, float, complex) for each in numbers):
        return None
    if _is_past_limit(op, *operands):
        return None
    with contextlib.suppress(ArithmeticError, ValueError, TypeError):
        result = PYTHON_OPERATORS[op](*numbers)
        if not isinstance(result, complex) or any(isinstance(each, complex) for each in numbers):
            return Static(result)
    return None


def _is_past_limit(op: str, *operands: Value) -> bool:
    """Whether the result is an integer constant too long to compute."""
    match op, *operands:
        case "mul", Static(int(a)), Static(int(b)):
            bits = a.bit_length() + b.bit_length()
        case "pow", Static(int(a)), Static(int(b)):
            bits = (abs(a) > 1) * (a.bit_length() - 1) * b
        case "shl", Static(int(a)), Static(int(b)):
            bits = bool(a) * (a.bit_length() + b)
        case _:
            return False
    return bits > MOST_CONSTANT_BITS


def _is_huge(value: Value) -> bool:
    return isinstance(value, Static) and type(value.value) is int and not -(2**63) <= value.value < 2**64


def _operands(tx: Translator, op: str, left: Value, right: Value) -> tuple[Scalar, Scalar]:
    """An integer literal beyond 64 bits is a float beside a float, and wraps where wrapping is exact."""
    a, b = scalar(tx, left), scalar(tx, right)
    if op in _WRAPPING and not (a.type.is_float or b.type.is_float):
        return a, b
    for huge in filter(_is_huge, (left, right)):
        assert isinstance(huge, Static)
        if not (a.type.is_float or b.type.is_float or op == "div") or huge.value.bit_length() > 1023:
            raise tx.error("this integer constant does not fit in 64 bits")
        number = scalar(tx, Static(float(huge.value)))
        a, b = (number, b) if huge is left else (a, number)
    return a, b


def binary(tx: Translator, op: str, left: Value, right: Value) -> Value:
    if op == "matmul":
        return _matrix_product(tx, left, right)
    if tensors.is_among(left, right):
        return tensors.componentwise(tx, functools.partial(binary, tx, op), left, right)
    if taichi_numbers.apply_to(tx, scalar(tx, left), scalar(tx, right)):
        return taichi_numbers.binary(tx, op, left, right, _binary)
    if _may_outgrow_64_bits(op, left, right):
        left, right = specialized(tx, left), specialized(tx, right)
    if not python_numbers.apply_to(tx, scalar(tx, left), scalar(tx, right)):
        return _derived(_binary(tx, op, left, right), op, left, right)
    left, right = snapshot(tx, left), snapshot(tx, right)
    result = snapshot(tx, _binary(tx, op, left, right))
    if not isinstance(result, Static):
        if op != "mod" and scalar(tx, result).type.is_integer and (_is_huge(left) or _is_huge(right)):
            raise tx.error("this integer constant does not fit in 64 bits")
        python_numbers.check_operation(tx, op, scalar(tx, left), scalar(tx, right), scalar(tx, result))
    return _derived(result, op, left, right)


def chained(tx: Translator, op: str, first: Value, others: Iterable[Value]) -> Value:
    """`op` from left to right. A short chain stays one expression, in which a reduction can be recognised."""
    for count, each in enumerate(others, 1):
        first = binary(tx, op, first if count % LONGEST_CHAIN else snapshot(tx, first), each)
    return first


def _matrix_product(tx: Translator, left: Value, right: Value) -> Value:
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        raise tx.unsupported(f"the operator @ between {describe(left)} and {describe(right)}")
    return tx.inline(Matrix.__matmul__, left, right)


def _may_outgrow_64_bits(op: str, *operands: Value) -> bool:
    """Constants fold exactly. A captured integer that has become a hidden argument must give the same answer,
    so where wrapping could tell the two apart it stays a constant."""
    known = [each for each in map(derivation_of, operands) if each and type(each.value) is int]
    if len(known) < len(operands) or op not in ("mul", "pow", "shl"):
        return False
    return op != "mul" or not any(not each.sources and abs(each.value) <= _SMALL_FACTOR for each in known)


def _derived(result: Value, op: str, *operands: Value) -> Value:
    known = [each for each in map(derivation_of, operands) if each]
    if not isinstance(result, Number) or len(known) < len(operands):
        return result
    folded = _folded(op, *(Static(each.value) for each in known))
    sources = tuple(source for each in known for source in each.sources)
    return replace(result, derivation=Derivation(folded.value, sources)) if folded else result


def _as_folded(tx: Translator, type: Type, *operands: Value) -> Type:
    """Constants fold in 64 bits. Captured numbers that have become hidden arguments must give the same answer."""
    would_fold = type is Type.F32 and all(derivation_of(each) and scalar(tx, each).weak for each in operands)
    return Type.F64 if would_fold else type


def _binary(tx: Translator, op: str, left: Value, right: Value) -> Value:
    if op == "pow" and not scalar(tx, right).type.is_float:
        right = specialized(tx, right)  # its sign decides the type of the result, and its size the method
    if folded := _folded(op, left, right):
        return folded
    if _is_past_limit(op, left, right):
        raise tx.error(f"an integer constant has at most {MOST_CONSTANT_BITS:,} bits, and this one would have more")
    if op == "mod" and isinstance(right, Static) and isinstance(right.value, int) and right.value == 2**64:
        op, right = ("and", Static(2**64 - 1)) if not scalar(tx, left).type.is_float else (op, right)
    a, b = _operands(tx, op, left, right)
    if isinstance(a, Complex) or isinstance(b, Complex):
        return _complex(tx, op, a, b)
    if op in ("and", "or", "xor", "shl", "shr"):
        return _bitwise(tx, op, a, b)
    weak = all_weak(a, b)
    if weak and _may_turn_negative(op, a, b) and _fits_signed(a) and _fits_signed(b):
        a, b = _signed(a), _signed(b)
    if op in ("min", "max") and a.type is b.type is Type.BOOL:
        return Number(apply("and" if op == "min" else "or", a.expr, b.expr), weak)
    if op == "pow":
        return Number(_power(tx, a, b, (left, right)), weak)
    # With Python's rules, numpy's own integers divide by zero as they do in numpy.
    may_raise = weak or not tx.rules.numbers.raises_as_python
    if op == "div" and may_raise and not (a.type.is_float or b.type.is_float):
        b = real(tx, snapshot(tx, b))
        tx.raise_if(apply("eq", b.expr, 0), ZeroDivisionError, "division by zero")
    type = _as_folded(tx, inexact_type(tx, a, b) if op == "div" else promoted(tx, a, b), left, right)
    x, y = (cast(each.expr, type) if op in _WRAPPING else as_type(tx, each, type) for each in (a, b))
    if op not in ("floordiv", "mod"):
        return Number(apply(op, x, y), weak)
    if type.is_float:
        helper = prelude.float_floordiv if op == "floordiv" else prelude.float_mod
        return Number(real(tx, tx.inline(helper, Number(x), Number(y))).expr, weak)
    x, y = tx.let(x), tx.let(y)
    result = floor_division(op, x, y)
    if may_raise:
        tx.raise_if(apply("eq", y, 0), ZeroDivisionError, "integer division or modulo by zero")
    else:
        result = select(apply("eq", y, 0), const(0, type), result)
    if op == "mod" and type is Type.I64 and not isinstance(result, ir.Const):
        tx.emit(modulo := ir.Modulo(ir.Var("remainder", type), x, y, result))
        result = modulo.target
    return Number(result, weak, natural=op == "mod" and is_natural(b), fits_signed=op == "mod" and _fits_signed(b))


def _may_turn_negative(op: str, a: Number, b: Number) -> bool:
    if op == "mul":
        return any(isinstance(each.expr, ir.Const) and each.expr.value < 0 for each in (a, b))
    return op == "sub" or (op == "add" and not (is_natural(a) and is_natural(b)))


def _fits_signed(number: Number) -> bool:
    return number.type is not Type.U64 or number.fits_signed


def _signed(number: Number) -> Number:
    """A Python int is held as a u64 once it has met a large one. What is cut from it, as `hashed % n` is, may yet go
    below zero, and must not wrap there."""
    return Number(cast(number.expr, Type.I64), weak=True, natural=True) if number.type is Type.U64 else number


def floor_division(op: str, x: Expr, y: Expr) -> Expr:
    """The processor traps on 0 and on INT_MIN / -1. Neither reaches it, even if this is moved above its check."""
    if isinstance(y, ir.Const) and y.value > 0 and y.value.bit_count() == 1:
        return apply("and", x, y.value - 1) if op == "mod" else apply("shr", x, y.value.bit_length() - 1)
    if x.type is Type.U64:
        return apply("rem" if op == "mod" else "quot", x, apply("max", y, 1))
    divisor = select(is_below(apply("add", y, 1), const(2)), const(1), y)
    remainder = apply("rem", x, divisor)
    rounded_up = apply("and", apply("ne", remainder, 0), apply("lt", apply("xor", remainder, y), 0))
    if isinstance(y, ir.Const) and y.value > 0:
        rounded_up = apply("lt", remainder, 0)
    if op == "mod":
        return select(rounded_up, apply("add", remainder, y), remainder)
    quotient = apply("sub", apply("quot", x, divisor), cast(rounded_up, x.type))
    return select(apply("eq", y, -1), apply("neg", x), quotient)


def _bitwise(tx: Translator, op: str, a: Number, b: Number) -> Number:
    for operand in (a, b):
        if operand.type.is_float:
            raise tx.expected("an integer", operand)
    weak = all_weak(a, b)
    if op in ("shl", "shr"):
        halves = op == "shr" and (_fits_signed(a) or (isinstance(b.expr, ir.Const) and b.expr.value > 0))
        return Number(_shift(tx, op, a, b), weak, natural=op == "shr" and is_natural(a), fits_signed=halves)
    if a.type is b.type is Type.BOOL:
        return Number(apply(op, a.expr, b.expr), weak)
    # Masking with a u64 is exact whatever the sign of the other operand.
    type = Type.U64 if op == "and" and Type.U64 in (a.type, b.type) else promoted(tx, a, b)
    natural = (any if op == "and" else all)(map(is_natural, (a, b)))
    is_masked = op == "and" and any(is_natural(each) and _fits_signed(each) for each in (a, b))
    return Number(apply(op, cast(a.expr, type), cast(b.expr, type)), weak, natural, fits_signed=is_masked)


def _shift(tx: Translator, op: str, a: Number, b: Number) -> Expr:
    x, count = cast(a.expr, promoted(tx, a)), tx.let(cast(b.expr, promoted(tx, b)))
    if not is_natural(b):
        tx.raise_if(apply("lt", count, 0), ValueError, "negative shift count")
    shifted = apply(op, x, cast(apply("min", count, 63), x.type))
    if op == "shr" and x.type is Type.I64:
        return shifted
    return select(apply("lt", count, 64), shifted, const(0, x.type))


def _power(tx: Translator, a: Number, b: Number, as_written: tuple[Value, Value]) -> Expr:
    exponent = b.expr.value if isinstance(b.expr, ir.Const) else None
    if a.type.is_float or b.type.is_float or (exponent is not None and exponent < 0):
        type = _as_folded(tx, inexact_type(tx, a, b), *as_written)
        if not (a.type.is_float or b.type.is_float):
            a = real(tx, snapshot(tx, a))
            tx.raise_if(apply("eq", a.expr, 0), ZeroDivisionError, "zero cannot be raised to a negative power")
        x = tx.let(cast(a.expr, type))
        # Up to the fourth power, multiplying is within two roundings of pow, at a fiftieth of its cost.
        if exponent in (2, 3, 4) and not b.type.is_float and not tx.dialect.rules.numbers.raises_as_python:
            return by_squaring(tx, x, exponent)
        return apply("pow", x, cast(b.expr, type))
    x = tx.let(cast(a.expr, promoted(tx, a)))
    if exponent is not None and exponent <= _LARGEST_UNROLLED_POWER:
        return by_squaring(tx, x, int(exponent))
    count = Number(cast(b.expr, promoted(tx, b)))
    return real(tx, tx.inline(prelude.integer_power, Number(x), count)).expr


def by_squaring(tx: Translator, x: Expr, exponent: int) -> Expr:
    if exponent < 2:
        return x if exponent else const(1, x.type)
    root = tx.let(by_squaring(tx, x, exponent // 2))
    square = apply("mul", root, root)
    return apply("mul", square, x) if exponent % 2 else square


def _complex(tx: Translator, op: str, a: Scalar, b: Scalar) -> Value:
    type, weak = promoted(tx, a, b), all_weak(a, b)
    if op in ("add", "sub"):
        (ar, ai), (br, bi) = parts(a, type), parts(b, type)
        return Complex(apply(op, ar, br), apply(op, ai, bi), weak)
    if op == "mul":
        ar, ai, br, bi = map(tx.let, (*parts(a, type), *parts(b, type)))
        real_part = apply("sub", apply("mul", ar, br), apply("mul", ai, bi))
        return Complex(real_part, apply("add", apply("mul", ar, bi), apply("mul", ai, br)), weak)
    if op == "div":
        return complex_function(tx, prelude.complex_divide, a, b)
    if op != "pow":
        raise tx.error(f"complex numbers have no {PYTHON_OPERATORS[op].__name__.rstrip('_')!r}")
    if isinstance(b, Number) and isinstance(b.expr, ir.Const) and b.expr.value == 2:
        a = scalar(tx, snapshot(tx, a))
        return Complex(*parts(scalar(tx, _complex(tx, "mul", a, a)), type), weak)
    return complex_function(tx, prelude.complex_power, a, b)


def complex_function(tx: Translator, helper: Any, *numbers: Scalar) -> Complex:
    """Computed in 64 bits, and rounded to the operands' type."""
    result = tx.inline(helper, *(Complex(*parts(each, Type.F64)) for each in numbers))
    return Complex(*parts(scalar(tx, result), inexact_type(tx, *numbers)), all_weak(*numbers))


def unary(tx: Translator, op: str, operand: Value) -> Value:
    if isinstance(operand, Tensor):
        return tensors.componentwise(tx, functools.partial(unary, tx, op), operand)
    if isinstance(operand, Static) or not python_numbers.apply_to(tx, scalar(tx, operand)):
        return _derived(_unary(tx, op, operand), op, operand)
    operand = snapshot(tx, operand)
    result = snapshot(tx, _unary(tx, op, operand))
    python_numbers.check_unary(tx, op, scalar(tx, operand), scalar(tx, result))
    return _derived(result, op, operand)


def _unary(tx: Translator, op: str, operand: Value) -> Value:
    if folded := _folded(op, operand):
        return folded
    a = scalar(tx, operand)
    if op == "invert" and a.type.is_float:
        raise tx.expected("an integer", operand)
    if isinstance(a, Complex):
        if op == "abs":
            return Number(apply("hypot", a.real, a.imag), a.weak)
        return Complex(apply("neg", a.real), apply("neg", a.imag), a.weak) if op == "neg" else a
    if op == "invert" and a.type is Type.BOOL and not a.weak:
        return Number(apply("not", a.expr))
    if op in ("neg", "invert") and a.weak and a.fits_signed:
        a = _signed(a)
    x = cast(a.expr, promoted(tx, a)) if not a.type.is_float else a.expr
    if op == "pos" or (op == "abs" and is_natural(a)):
        return Number(x, a.weak, is_natural(a))
    return Number(apply("not" if op == "invert" else op, x), a.weak)


def _int_with_float(tx: Translator, op: str, a: Number, b: Number) -> Expr | None:
    """Python compares the two exactly. None if rounding the int to a float can make no difference."""
    whole, other = (b, a) if a.type.is_float else (a, b)
    bounds = (tx.intervals.of(each.expr) or (-math.inf, math.inf) for each in (whole, other))
    if whole.type.bits < 64 or any(least > -(2**53) and most < 2**53 for least, most in bounds):
        return None
    # A float holds each part exactly. Where the larger part is near the other number, their difference is exact too.
    value = tx.let(whole.expr)
    low = tx.let(apply("rem", value, 1 << 11))
    gap = apply("sub", cast(other.expr, Type.F64), cast(apply("sub", value, low), Type.F64))
    return apply(op, *((gap, cast(low, Type.F64)) if other is a else (cast(low, Type.F64), gap)))


def compare(tx: Translator, op: str, left: Value, right: Value) -> Value:
    if tensors.is_among(left, right):
        return tensors.componentwise(tx, functools.partial(compare, tx, op), left, right)
    if folded := _folded(op, left, right):
        return folded
    if taichi_numbers.apply_to(tx, scalar(tx, left), scalar(tx, right)):
        left, right = with_default_type(tx, left), with_default_type(tx, right)
    a, b = scalar(tx, left), scalar(tx, right)
    if (_is_huge(left) or _is_huge(right)) and not (a.type.is_float or b.type.is_float):
        signs = (each.value if isinstance(each, Static) and _is_huge(each) else 0 for each in (left, right))
        return Static(PYTHON_OPERATORS[op](*signs))
    a, b = _operands(tx, op, left, right)
    type, weak = common_type(tx, a, b), all_weak(a, b)
    type = type and _as_folded(tx, type, left, right)
    if isinstance(a, Complex) or isinstance(b, Complex):
        if op not in ("eq", "ne"):
            raise tx.error("complex numbers have no order")
        (ar, ai), (br, bi) = parts(a, type or Type.F64), parts(b, type or Type.F64)
        return from_truth(apply("and" if op == "eq" else "or", apply(op, ar, br), apply(op, ai, bi)), weak)
    if weak and a.type.is_float != b.type.is_float and not tx.rules.numbers.fixed_width and type is Type.F64:
        if (exact := _int_with_float(tx, op, a, b)) is not None:
            return from_truth(exact, weak)
    if type is not None and (type is not Type.U64 or (is_natural(a) and is_natural(b))):
        return from_truth(apply(op, cast(a.expr, type), cast(b.expr, type)), weak)
    # A u64 and a signed value: a negative one is the less, and otherwise both are unsigned.
    x, y = tx.let(a.expr), tx.let(b.expr)
    signed, if_negative = (y, (0, -1)) if a.type is Type.U64 else (x, (-1, 0))
    unsigned = apply(op, cast(x, Type.U64), cast(y, Type.U64))
    answer = const(PYTHON_OPERATORS[op](*if_negative), Type.BOOL)
    return from_truth(select(apply("lt", signed, 0), answer, unsigned), weak)
