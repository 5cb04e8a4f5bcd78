"""The scalar functions of math, cmath and numpy.

math's compute in 64 bits and give Python floats. numpy's keep the type of their arguments, and those that
numpy vectorises become operations that vectorise too.
"""

import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.conversions import convert, float_to_integer, truth
from lightrt.compiler.frontend.core.promotion import inexact_type, promoted
from lightrt.compiler.frontend.core.scalars import conjugate, integer, part_of, parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import NONE, Complex, Number, Scalar, Static, Tuple, Value
from lightrt.compiler.frontend.numbers import prelude, python_numbers
from lightrt.compiler.frontend.numbers.arithmetic import binary, compare, complex_function, unary
from lightrt.compiler.ir import Apply, Expr, Type
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import LIBM_BINARY, LIBM_UNARY, SIMD_FUNCTIONS, apply, cast, const, select

Handler = Callable[..., Value]
HANDLERS: dict[object, Handler] = {}

_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = Static(1e-9), Static(0.0)

#: Functions of floats that take more than one operation of the IR.
_FORMULAS: dict[str, Callable[..., Expr]] = {
    "fabs": lambda x: apply("abs", x),
    "gamma": lambda x: apply("tgamma", x),
    "degrees": lambda x: apply("mul", x, 180 / const(math.pi, x.type).value),  # numpy rounds pi first
    "radians": lambda x: apply("mul", x, const(math.pi, x.type).value / 180),
    "isnan": lambda x: apply("ne", x, x),
    "isinf": lambda x: apply("eq", apply("abs", x), math.inf),
    "isfinite": lambda x: apply("lt", apply("abs", x), math.inf),
    "signbit": lambda x: apply("lt", apply("copysign", const(1, x.type), x), 0),
}
_UNARY = (*LIBM_UNARY, "sqrt", "rint", *_FORMULAS)
_BINARY = (*LIBM_BINARY, "copysign")
_SIMD_FORMS = {name: op for op, name in SIMD_FUNCTIONS.items()}


def _of_floats(tx: Translator, name: str, type: Type, weak: bool, values: tuple[Value, ...]) -> Number:
    args = [tx.let(real(tx, convert(tx, value, dtype_of(type))).expr) for value in values]
    result = Number(tx.let(_FORMULAS[name](*args) if name in _FORMULAS else apply(name, *args)), weak)
    if python_numbers.apply_to(tx, result):
        python_numbers.check_function(tx, name, args, result.expr)
    return result


def _of_complex(tx: Translator, name: str, z: Scalar) -> Value:
    if name in ("isnan", "isinf", "isfinite"):
        tests = [_FORMULAS[name](tx.let(part)) for part in parts(z, inexact_type(tx, z))]
        return Number(apply("and" if name == "isfinite" else "or", *tests), z.weak)
    if not hasattr(prelude, f"complex_{name}"):
        raise tx.unsupported(f"`{name}` of a complex number")
    return complex_function(tx, getattr(prelude, f"complex_{name}"), z)


def _python_function(name: str, tx: Translator, *values: Value) -> Value:
    return _of_floats(tx, name, tx.float_type, True, values)


def _numpy_function(name: str, tx: Translator, *values: Value) -> Value:
    numbers = [scalar(tx, value) for value in values]
    if isinstance(numbers[0], Complex):
        return _typed(tx, _of_complex(tx, name, numbers[0]))
    if tx.scope.source.filename != prelude.__file__:  # complex functions are built on the C library's, as Python's are
        name = _SIMD_FORMS.get(name, name)
    return _of_floats(tx, name, inexact_type(tx, *numbers), False, values)


def _cmath_function(name: str, tx: Translator, z: Value) -> Value:
    return _of_complex(tx, name, Complex(*parts(scalar(tx, z), tx.float_type), weak=True))


def _typed(tx: Translator, value: Value) -> Value:
    """numpy's functions give numpy's scalars, even of Python's."""
    number = scalar(tx, value)
    return Complex(number.real, number.imag) if isinstance(number, Complex) else Number(number.expr)


def _taking(count: int, handler: Handler) -> Handler:
    """With a signature of its own, so that a call with `out=` or another argument is recognised as such."""
    if count == 1:
        return lambda tx, x, /: handler(tx, x)
    if count == 2:
        return lambda tx, x, y, /: handler(tx, x, y)
    return lambda tx, x, y, z, /: handler(tx, x, y, z)


for _name in (*_UNARY, *_BINARY):
    for _module, _how in ((math, _python_function), (np, _numpy_function), (cmath, _cmath_function)):
        if hasattr(_module, _name):
            HANDLERS[getattr(_module, _name)] = _taking(1 + (_name in _BINARY), functools.partial(_how, _name))


def _handles(*functions: object) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


@_handles(math.log)
def _log(tx: Translator, x: Value, base: Value | None = None, /) -> Value:
    logarithm = _python_function("log", tx, x)
    return logarithm if base is None else binary(tx, "div", logarithm, _python_function("log", tx, base))


@_handles(math.hypot)
def _hypot(tx: Translator, x: Value, /, *others: Value) -> Value:
    first = _python_function("fabs", tx, x)
    return functools.reduce(lambda a, b: _python_function("hypot", tx, a, b), others, first)


def _to_whole(op: str, tx: Translator, x: Value, /) -> Value:
    number = real(tx, x)
    if not number.type.is_float:
        return Number(cast(number.expr, promoted(tx, number)), weak=True)
    return Number(float_to_integer(tx, apply(op, number.expr)), weak=True)


def _to_whole_float(op: str, tx: Translator, x: Value, /) -> Value:
    number = real(tx, x)
    return Number(apply(op, number.expr) if number.type.is_float else number.expr)


for _name in ("floor", "ceil", "trunc"):
    HANDLERS[getattr(math, _name)] = functools.partial(_to_whole, _name)
    HANDLERS[getattr(np, _name)] = functools.partial(_to_whole_float, _name)


@_handles(round)
def _round(tx: Translator, number: Value, ndigits: Value = NONE) -> Value:
    if not (isinstance(ndigits, Static) and ndigits.value is None):
        integer(tx, ndigits)
    if isinstance(number, Static) and isinstance(ndigits, Static) and math.isfinite(known_value(tx, number)):
        return Static(round(number.value, known_value(tx, ndigits)))
    if isinstance(ndigits, Static) and ndigits.value is None:
        return _to_whole("rint", tx, number)
    x = real(tx, number)
    helper = prelude.round_integer if not x.type.is_float else prelude.round_exactly if x.weak else prelude.round_scaled
    return Number(real(tx, tx.inline(helper, x, ndigits)).expr, x.weak)


@_handles(np.round, np.around)
def _numpy_round(tx: Translator, a: Value, decimals: Value | None = None) -> Value:
    if decimals is None:
        return _to_whole_float("rint", tx, a)
    return _round(tx, _typed(tx, a), decimals)


@_handles(pow)
def _pow(tx: Translator, base: Value, exp: Value, mod: Value | None = None) -> Value:
    return binary(tx, "pow", base, exp) if mod is None else tx.inline(prelude.modular_power, base, exp, mod)


@_handles(math.isclose)
def _isclose(
    tx: Translator,
    a: Value,
    b: Value,
    *,
    rel_tol: Value = _RELATIVE_TOLERANCE,
    abs_tol: Value = _ABSOLUTE_TOLERANCE,
) -> Value:
    return tx.inline(prelude.isclose, *(convert(tx, x, dtype_of(Type.F64), True) for x in (a, b, rel_tol, abs_tol)))


def _of_integers(helper: Any, tx: Translator, *values: Value) -> Value:
    for value in values:
        if scalar(tx, value).type.is_float:
            raise tx.expected("an integer", value)
    return Number(real(tx, tx.inline(helper, *values)).expr, weak=True)


_ON_INTEGERS = {prelude.minimum: "min", prelude.fmin: "min", prelude.maximum: "max", prelude.fmax: "max"}


def _numpy_helper(helper: Any, tx: Translator, *values: Value) -> Value:
    numbers = [real(tx, value) for value in values]
    type = promoted(tx, *numbers)
    if type.is_integer and helper in _ON_INTEGERS:  # in a form that is recognised as a reduction
        return _typed(tx, binary(tx, _ON_INTEGERS[helper], *numbers))
    if helper is prelude.clip and tx.derivative_order:
        return _numpy_helper(prelude.minimum, tx, _numpy_helper(prelude.maximum, tx, *values[:2]), values[2])
    operands = [Number(cast(each.expr, type)) for each in numbers]
    result = _typed(tx, tx.inline(helper, *operands))
    return shared_by_a_tie(tx, scalar(tx, result), *operands) if helper in _ON_INTEGERS else result


def shared_by_a_tie(tx: Translator, winner: Scalar, a: Scalar, b: Scalar) -> Scalar:
    """The lesser or the greater of two numbers of one type. If they are equal, each gives half of its derivative."""
    if not (tx.derivative_order and isinstance(winner, Number) and winner.type.is_float):
        return winner
    value, x, y = (tx.let(real(tx, each).expr) for each in (winner, a, b))
    return Number(apply("surrogate", value, select(apply("eq", x, y), apply("mul", apply("add", x, y), 0.5), value)))


for _name, _count in (("gcd", 2), ("lcm", 2), ("isqrt", 1), ("factorial", 1)):
    HANDLERS[getattr(math, _name)] = _taking(_count, functools.partial(_of_integers, getattr(prelude, _name)))
for _name, _count in (
    ("minimum", 2),
    ("maximum", 2),
    ("fmin", 2),
    ("fmax", 2),
    ("clip", 3),
    ("gcd", 2),
    ("lcm", 2),
):
    HANDLERS[getattr(np, _name)] = _taking(_count, functools.partial(_numpy_helper, getattr(prelude, _name)))


def _numpy_operator(how: Callable[..., Value], op: str, tx: Translator, *values: Value) -> Value:
    return _typed(tx, how(tx, op, *values))


for _how2, _count, _functions in (
    (unary, 1, {np.absolute: "abs", np.negative: "neg", np.positive: "pos", np.invert: "invert"}),
    (binary, 2, {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "div"}),
    (
        binary,
        2,
        {np.floor_divide: "floordiv", np.remainder: "mod", np.left_shift: "shl", np.right_shift: "shr"},
    ),
    (binary, 2, {np.bitwise_and: "and", np.bitwise_or: "or", np.bitwise_xor: "xor"}),
    (compare, 2, {np.equal: "eq", np.not_equal: "ne", np.less: "lt", np.less_equal: "le"}),
    (compare, 2, {np.greater: "gt", np.greater_equal: "ge"}),
):
    for _function, _op in _functions.items():
        HANDLERS[_function] = _taking(_count, functools.partial(_numpy_operator, _how2, _op))


@_handles(np.power)
def _power(tx: Translator, x: Value, y: Value, /) -> Value:
    """The operator settles the types and the cases that need no `pow`."""
    result = _numpy_operator(binary, "pow", tx, x, y)
    if isinstance(result, Number) and isinstance(result.expr, Apply) and result.expr.op == "pow":
        return Number(apply("simd_pow", *result.expr.args))
    return result


@_handles(np.sign)
def _sign(tx: Translator, x: Value, /) -> Value:
    number = real(tx, snapshot(tx, x))
    if number.type.is_float:
        return _typed(tx, tx.inline(prelude.sign, _typed(tx, number)))
    return _typed(tx, binary(tx, "sub", compare(tx, "gt", number, Static(0)), compare(tx, "lt", number, Static(0))))


@_handles(np.fmod)
def _fmod(tx: Translator, x: Value, y: Value, /) -> Value:
    if real(tx, x).type.is_float or real(tx, y).type.is_float:
        return _numpy_function("fmod", tx, x, y)
    return _numpy_helper(prelude.truncated_mod, tx, x, y)


@_handles(np.square)
def _square(tx: Translator, x: Value, /) -> Value:
    return _typed(tx, binary(tx, "pow", x, Static(2)))


@_handles(np.where)
def _where(tx: Translator, condition: Value, x: Value, y: Value, /) -> Value:
    return _typed(tx, branch(tx, truth(tx, condition), lambda: scalar(tx, x), lambda: scalar(tx, y)))


def _logical(op: str, tx: Translator, *values: Value) -> Value:
    first, *others = (truth(tx, scalar(tx, value)) for value in values)
    return Number(apply(op, first, *others))


@_handles(cmath.phase)
def _phase(tx: Translator, z: Value, /) -> Value:
    return _python_function("atan2", tx, part_of(tx, z, "imag"), part_of(tx, z, "real"))


HANDLERS.update(
    {
        **{getattr(np, f"logical_{op}"): _taking(2, functools.partial(_logical, op)) for op in ("and", "or", "xor")},
        np.logical_not: _taking(1, functools.partial(_logical, "not")),
        np.deg2rad: HANDLERS[np.radians],
        np.rad2deg: HANDLERS[np.degrees],
        np.real: lambda tx, z, /: part_of(tx, z, "real"),
        np.imag: lambda tx, z, /: part_of(tx, z, "imag"),
        np.conjugate: lambda tx, z, /: _typed(tx, conjugate(scalar(tx, z))),
        np.angle: lambda tx, z, /: _numpy_function("atan2", tx, *(part_of(tx, z, x) for x in ("imag", "real"))),
        cmath.rect: lambda tx, r, phi, /: tx.inline(prelude.rect, r, phi),
        cmath.polar: lambda tx, z, /: Tuple((unary(tx, "abs", z), _phase(tx, z))),
    }
)
