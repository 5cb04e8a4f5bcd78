"""The partial derivatives of the IR's operations. Both modes use this one table."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

from lightrt.compiler.ir import Apply, Const, Expr, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import transform
from lightrt.compiler.ir.operations import SIMD_FUNCTIONS, apply, cast, const, select

Node = TypeVar("Node")


class _Term:
    """An expression with Python's operators, so that a rule reads as its formula."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    def like(self, other: _Factor) -> Expr:
        return other.expr if isinstance(other, _Term) else const(other, self.expr.type)

    def of(self, op: str, *others: _Factor) -> _Term:
        return _Term(apply(op, self.expr, *map(self.like, others)))

    def where(self, condition: _Term, then: _Factor, otherwise: _Factor) -> _Term:
        """The choice has the type of this term."""
        return _Term(select(condition.expr, self.like(then), self.like(otherwise)))

    def __add__(self, other: _Factor) -> _Term:
        return self.of("add", other)

    def __sub__(self, other: _Factor) -> _Term:
        return self.of("sub", other)

    def __mul__(self, other: _Factor) -> _Term:
        return self.of("mul", other)

    def __truediv__(self, other: _Factor) -> _Term:
        return self.of("div", other)

    def __rsub__(self, other: float) -> _Term:
        return _Term(self.like(other)) - self

    def __rtruediv__(self, other: float) -> _Term:
        return _Term(self.like(other)) / self

    def __neg__(self) -> _Term:
        return self.of("neg")

    __radd__, __rmul__ = __add__, __mul__


_Factor: TypeAlias = _Term | float


def _extreme(wins: str) -> Callable[..., tuple[_Factor, ...]]:
    """A tie is split evenly."""

    def rule(r: _Term, x: _Term, y: _Term) -> tuple[_Factor, ...]:
        second, tie = y.of(wins, x), y.of("eq", x)
        return r.where(second, 0, r.where(tie, 0.5, 1)), r.where(second, 1, r.where(tie, 0.5, 0))

    return rule


def _power(op: str, log: str) -> Callable[..., tuple[_Factor, ...]]:
    return lambda r, x, y: (r.where(y.of("eq", 0), 0, y * x.of(op, y - 1)), r.where(x.of("eq", 0), 0, r * x.of(log)))


def _digamma(x: _Term) -> _Term:
    """By reflection to x >= 1/2, a recurrence up to x >= 10, and there the asymptotic series."""
    is_reflected = x.of("lt", 0.5)
    z = x.where(is_reflected, 1 - x, x)
    steps = functools.reduce(_Term.__add__, (1 / (z + k) for k in range(10)))
    far = z + 10
    w = 1 / (far * far)
    series = w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w * (1 / 132 - w * (691 / 32760))))))
    return far.of("log") - 0.5 / far - series - steps - x.where(is_reflected, math.pi / (math.pi * x).of("tan"), 0)


def _sign(x: _Term) -> _Term:
    return _Term(x.like(1)).of("copysign", x)


_GAUSS = 2 / math.sqrt(math.pi)

#: From the result and the operands, the partial derivative by each operand. None is for one that has no say in it.
RULES: dict[str, Callable[..., tuple[_Factor | None, ...]]] = {
    **dict.fromkeys(("add", "sum", "accurate_sum"), lambda r, x, y: (1, 1)),
    **dict.fromkeys(("mul", "product", "scale", "scale_either"), lambda r, x, y: (y, x)),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "bitcast", "is_active"), lambda r, x: (None,)),
    **dict.fromkeys(("fmod", "remainder"), lambda r, x, y: (1, (r - x) / y)),
    "sub": lambda r, x, y: (1, -1),
    "div": lambda r, x, y: (1 / y, -r / y),
    "neg": lambda r, x: (-1,),
    "abs": lambda r, x: (r.where(x.of("gt", 0), 1, r.where(x.of("lt", 0), -1, 0)),),
    "min": _extreme("lt"),
    "max": _extreme("gt"),
    "select": lambda r, condition, x, y: (None, r.where(condition, 1, 0), r.where(condition, 0, 1)),
    **dict.fromkeys(("cast", "fetch"), lambda r, x: (1,)),
    "surrogate": lambda r, x, y: (None, 1),
    "copysign": lambda r, x, y: (_sign(x) * _sign(y), None),
    "nextafter": lambda r, x, y: (1, None),
    "sqrt": lambda r, x: (0.5 / r,),
    "cbrt": lambda r, x: (1 / (3 * r * r),),
    "hypot": lambda r, x, y: tuple(r.where(r.of("eq", 0), 0, each / r) for each in (x, y)),
    "pow": _power("pow", "log"),
    "exp": lambda r, x: (r,),
    "exp2": lambda r, x: (r * math.log(2),),
    "expm1": lambda r, x: (x.of("exp"),),
    "log": lambda r, x: (1 / x,),
    "log2": lambda r, x: (1 / math.log(2) / x,),
    "log10": lambda r, x: (1 / math.log(10) / x,),
    "log1p": lambda r, x: (1 / (1 + x),),
    "sin": lambda r, x: (x.of("cos"),),
    "cos": lambda r, x: (-x.of("sin"),),
    "tan": lambda r, x: (1 + r * r,),
    "asin": lambda r, x: (1 / ((1 - x) * (1 + x)).of("sqrt"),),
    "acos": lambda r, x: (-1 / ((1 - x) * (1 + x)).of("sqrt"),),
    "atan": lambda r, x: (1 / (1 + x * x),),
    "atan2": lambda r, y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
    "sinh": lambda r, x: (x.of("cosh"),),
    "cosh": lambda r, x: (x.of("sinh"),),
    "tanh": lambda r, x: ((1 - r) * (1 + r),),
    "asinh": lambda r, x: (1 / x.of("hypot", 1),),
    "acosh": lambda r, x: (1 / ((x - 1) * (x + 1)).of("sqrt"),),
    "atanh": lambda r, x: (1 / ((1 - x) * (1 + x)),),
    "erf": lambda r, x: (_GAUSS * (-x * x).of("exp"),),
    "erfc": lambda r, x: (-_GAUSS * (-x * x).of("exp"),),
    "lgamma": lambda r, x: (_digamma(x),),
    "tgamma": lambda r, x: (r * _digamma(x),),
    "simd_sin": lambda r, x: (x.of("simd_cos"),),
    "simd_cos": lambda r, x: (-x.of("simd_sin"),),
    "simd_pow": _power("simd_pow", "simd_log"),
}
RULES = {name: RULES[plain] for name, plain in SIMD_FUNCTIONS.items()} | RULES

POLYNOMIAL = frozenset(("add", "sub", "neg", "mul"))

#: These are finite at a point where their slope is not.
ROOTS = frozenset(("sqrt", "cbrt", "pow", "simd_pow"))


@functools.cache
def _positions(op: str) -> tuple[int, ...]:
    count = len(inspect.signature(RULES[op]).parameters)
    partials = RULES[op](*[_Term(Var("", Type.F64))] * count)
    return tuple(at for at, each in enumerate(partials) if each is not None)


def differentiable_operands(expr: Apply) -> list[int]:
    """The positions of the operands through which a derivative flows."""
    return [at for at in _positions(expr.op) if expr.args[at].type.is_float] if expr.type.is_float else []


def differentiable_parts(expr: Expr, stops_at: Callable[[Apply], bool] | None = None) -> Iterator[Expr]:
    """It, and all that a derivative flows into it from."""
    pending = [expr]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Apply) and not (stops_at and stops_at(part)):
            pending += (part.args[at] for at in differentiable_operands(part))


def partials(expr: Apply, value: Callable[[Expr], Expr]) -> dict[int, Expr]:
    """By position. `value` gives what stands for `expr`, and for each of its operands, in the formulas."""
    result = _Term(value(expr))
    found = RULES[expr.op](result, *(_Term(value(arg)) for arg in expr.args))
    return {at: result.like(each) for at, each in enumerate(found) if each is not None}


def polynomial_partials(root: Apply, value: Callable[[Expr], Expr], out: Builder) -> dict[Expr, Expr]:
    """The partial derivative of a polynomial by each of its terms: the variables and other operations in it.

    These need no guard against zero times infinity, for a polynomial with an infinite term is not finite itself.
    """
    found: dict[Expr, Expr] = {}
    pending: list[tuple[Expr, Expr]] = [(root, const(1, root.type))]
    while pending:
        expr, outer = pending.pop()
        if isinstance(expr, Apply) and expr.op in POLYNOMIAL:
            pending += ((expr.args[at], out.let(_times(outer, x))) for at, x in partials(expr, value).items())
        else:
            found[expr] = out.let(apply("add", found[expr], outer)) if expr in found else outer
    return found


def _times(x: Expr, y: Expr) -> Expr:
    return y if x == const(1, x.type) else x if y == const(1, y.type) else apply("mul", x, y)


def chained(seed: Expr, partial: Expr, may_be_infinite: bool) -> Expr:
    """seed * partial, in the partial's type. A seed of zero gives zero, even if the partial is infinite or NaN.

    If the seed `may_be_infinite`, a partial of zero gives zero too, at the price of a second test.
    """
    seed = cast(seed, partial.type)
    match partial:
        case Const(0):
            return partial
        case Const(1):
            return seed
        case Const(-1):
            return apply("neg", seed)
        case Const(factor) if math.isfinite(factor):
            return apply("mul", seed, partial)
        case Apply("select", (condition, then, otherwise)):
            return select(condition, chained(seed, then, may_be_infinite), chained(seed, otherwise, may_be_infinite))
    return (
        partial if seed == const(1, seed.type) else apply("scale_either" if may_be_infinite else "scale", seed, partial)
    )


def lowered(node: Node) -> Node:
    """Without the operations that only differentiation needs, for code that will not be differentiated again."""

    def lower(expr: Apply) -> Expr:
        if expr.op in ("scale", "scale_either"):
            first, second = (apply("eq", each, 0) for each in expr.args)
            is_zero = first if expr.op == "scale" else apply("or", first, second)
            return select(is_zero, const(0, expr.type), apply("mul", *expr.args))
        return expr.args[0] if expr.op == "surrogate" else expr

    return transform(node, lower)
