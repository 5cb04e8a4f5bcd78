"""The operations of the IR, and constructors that fold them where the answer is plain.

To add one: a row here, and a line in each back end.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from lightrt.compiler.ir import Apply, Const, Expr, Type
from lightrt.compiler.limits import LONGEST_CHAIN


class Operation(NamedTuple):
    cost: int = 1  # roughly, in additions
    fold: Callable[..., Any] | None = None  # on integers and bools
    symbol: str | None = None
    gives_bool: bool = False


def _remainder(x: int, divisor: int) -> int:
    return abs(x) % abs(divisor or 1) * (-1 if x < 0 else 1)


#: The C library's functions of floats, under their C names.
LIBM_UNARY = (
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf", "erfc", "tgamma", "lgamma",
)  # fmt: skip
LIBM_BINARY = ("pow", "atan2", "hypot", "fmod", "nextafter", "remainder")

#: numpy's forms of some of them, with the C name of each. They vectorise, and are within two units in the last place.
SIMD_FUNCTIONS = {f"simd_{name}": name for name in ("exp", "log", "tanh", "sin", "cos", "pow")}

# Operands have one type, unless noted. Integers wrap.
OPERATIONS: dict[str, Operation] = {
    "add": Operation(1, operator.add, "+"),
    "sub": Operation(1, operator.sub, "-"),
    "mul": Operation(1, operator.mul, "*"),
    "sum": Operation(),  # an add that may be reassociated
    "accurate_sum": Operation(),  # a sum whose error must not grow with the length of its loop
    "product": Operation(),  # a mul that may be reassociated
    "div": Operation(8, None, "/"),  # floats
    "quot": Operation(20),  # integers, towards zero; the divisor is neither 0 nor -1
    "rem": Operation(20, _remainder),  # of quot
    "neg": Operation(1, operator.neg),
    "abs": Operation(1, abs),
    "min": Operation(1, min),  # the second if it is less, else the first: Python's treatment of NaN
    "max": Operation(1, max),
    "and": Operation(1, operator.and_, "&"),
    "or": Operation(1, operator.or_, "|"),
    "xor": Operation(1, operator.xor, "^"),
    "not": Operation(1, lambda x: not x if isinstance(x, bool) else ~x),
    "shl": Operation(1, operator.lshift, "<<"),  # the count is below the width
    "shr": Operation(1, operator.rshift, ">>"),
    "popcount": Operation(),
    "leading_zeros": Operation(),
    "eq": Operation(1, operator.eq, "==", True),
    "ne": Operation(1, operator.ne, "!=", True),
    "lt": Operation(1, operator.lt, "<", True),
    "le": Operation(1, operator.le, "<=", True),
    "gt": Operation(1, operator.gt, ">", True),
    "ge": Operation(1, operator.ge, ">=", True),
    "likely": Operation(0),  # its operand, a bool that is nearly always true; versioning.py removes it
    "fetch": Operation(0),  # its operand, a local that the next statement steps atomically; see shared_counters.py
    # These three exist only in code that is to be differentiated. See autodiff/rules.py.
    "surrogate": Operation(0),  # the value of the first operand, with the derivative of the second
    "is_active": Operation(0),  # 1 if its operand turns out to have a derivative that a target needs, else 0
    "scale": Operation(),  # a mul that gives zero if its first operand is zero, whatever the second
    "scale_either": Operation(),  # likewise, if either is zero
    "select": Operation(),  # (bool, value, value)
    "cast": Operation(),  # to the type of the result; a float must fit an integer type if it is used
    "bitcast": Operation(),  # the same bits, as the type of the result
    "offset": Operation(),  # (pointer, bytes)
    "sqrt": Operation(8),
    "floor": Operation(),
    "ceil": Operation(),
    "trunc": Operation(),
    "rint": Operation(),
    "copysign": Operation(),
    **dict.fromkeys(LIBM_UNARY + LIBM_BINARY, Operation(60)),
    "simd_exp": Operation(16),
    "simd_log": Operation(24),
    "simd_tanh": Operation(32),
    "simd_sin": Operation(24),
    "simd_cos": Operation(24),
    "simd_pow": Operation(60),
}

_MOST_SINGLE = float(np.finfo(np.float32).max)

TRUE = Const(True, Type.BOOL)
FALSE = Const(False, Type.BOOL)


def const(value: Any, type: Type = Type.I64) -> Const:
    """`value` as the type holds it: wrapped, or rounded."""
    if type is Type.BOOL:
        return Const(bool(value), type)
    if type is Type.F32:
        return Const(_as_single(value), type)
    if type is Type.F64:
        return Const(float(value), type)
    return Const((int(value) - type.least) % (1 << type.bits) + type.least, type)


def _as_single(value: Any) -> float:
    if abs(float(value)) <= _MOST_SINGLE:  # as nearly all are; silencing the overflow takes longer than the rounding
        return float(np.float32(value))
    with np.errstate(over="ignore"):
        return float(np.float32(value))


ZERO, ONE = const(0), const(1)


def apply(op: str, first: Expr, *others: Expr | int | float) -> Expr:
    """Apply an operation. Plain numbers among the later operands take the type of the first."""
    args = (first, *[const(x, first.type) if isinstance(x, (int, float)) else x for x in others])
    operation = OPERATIONS[op]
    type = Type.BOOL if operation.gives_bool else first.type
    if not first.type.is_float:
        values = [arg.value for arg in args if isinstance(arg, Const)]
        if operation.fold and len(values) == len(args):
            return const(operation.fold(*values), type)
        if len(args) == 2 and (simpler := _without_identity(op, *args)):
            return simpler
    return Apply(op, args, type)


def _without_identity(op: str, left: Expr, right: Expr) -> Expr | None:
    if op in ("add", "mul", "and", "or") and isinstance(left, Const):
        left, right = right, left
    if not isinstance(right, Const):
        return left if op in ("min", "max") and left is right else None
    if op in ("and", "or") and right.type is Type.BOOL:
        return left if right.value == (op == "and") else right
    identity = 1 if op == "mul" else 0 if op in ("add", "sub", "offset", "shl", "shr") else None
    return left if right.value == identity else None


def cast(value: Expr, type: Type) -> Expr:
    if value.type is type:
        return value
    if isinstance(value, Const) and not (value.type.is_float and type.is_integer):
        return const(value.value, type)
    if type is Type.BOOL:
        return apply("ne", value, 0)
    return Apply("cast", (value,), type)


def select(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    if isinstance(condition, Const):
        return if_true if condition.value else if_false
    return Apply("select", (condition, if_true, if_false), if_true.type)


def fold(op: str, operands: Iterable[Expr], start: Expr) -> Expr:
    """`op` is associative, so a long chain can be regrouped to keep the expression shallow."""
    first, *others = start, *operands
    if len(others) < LONGEST_CHAIN:
        return functools.reduce(lambda a, b: apply(op, a, b), others, first)
    half = len(others) // 2
    return apply(op, fold(op, others[:half], first), fold(op, others[half + 1 :], others[half]))


def all_of(conditions: Iterable[Expr]) -> Expr:
    return fold("and", dict.fromkeys(conditions), TRUE)


def product_of(factors: Iterable[Expr], start: Expr = ONE) -> Expr:
    return fold("mul", factors, start)


def from_end(index: Expr, extent: Expr) -> Expr:
    """Python's meaning of a negative index."""
    return select(apply("lt", index, 0), apply("add", index, extent), index)


def is_below(index: Expr, extent: Expr) -> Expr:
    """0 <= index < extent, in one comparison."""
    return apply("lt", cast(index, Type.U64), cast(extent, Type.U64))


def trip_count(begin: Expr, end: Expr) -> Expr:
    """From a negative start it can pass 2**63. No loop runs that long, so it saturates."""
    count = apply("sub", apply("max", end, begin), begin)
    if apply("ge", begin, 0) == TRUE:
        return count
    return cast(apply("min", cast(count, Type.U64), Type.I64.most), Type.I64)
