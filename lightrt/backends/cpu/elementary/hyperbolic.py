"""tanh(x) = 1 - 2 / (exp(2x) + 1). Near zero that subtraction would cancel, so a polynomial serves there."""

import functools
import math
from fractions import Fraction

from lightrt.backends.cpu.elementary.exponential import exponent_bias, nearest_integer, power_of_two
from lightrt.backends.cpu.elementary.lanes import Lanes, at_most, flip_sign, fma, polynomial, sign_bit, where
from lightrt.backends.cpu.elementary.series import economized
from lightrt.compiler.ir import Type

_NEAR_ZERO = 0.625
_SATURATED = 20  # from here on, tanh rounds to 1
_LARGEST_REMAINDER = 0.1734  # ln 2 / 4, and a little for rounding
_TERMS = {Type.F32: (5, 6), Type.F64: (11, 11)}  # near zero, and for the exponential


@functools.cache
def _series(power: int) -> Fraction:
    """Of (tanh(x) - x) / x**3, in powers of x**2. The recurrence comes from tanh' = 1 - tanh**2."""
    known = [Fraction(1), *map(_series, range(power))]
    return -sum((a * b for a, b in zip(known, reversed(known), strict=True)), Fraction(0)) / (2 * power + 3)


def _exp_series(power: int) -> Fraction:
    """Of (exp(2r) - 1) / r."""
    return Fraction(2 ** (power + 1), math.factorial(power + 1))


def tanh(x: Lanes) -> Lanes:
    near_terms, exp_terms = _TERMS[x.type]
    a = at_most(abs(x), _SATURATED)
    square = a * a
    near = fma(a * square, polynomial(square, economized(_series, 0, _NEAR_ZERO**2, near_terms)), a)

    # exp(2a) = 2**n * exp(2r). One float of ln 2 is enough, since the larger n is, the less the exponential matters.
    n = nearest_integer(a, 2 / math.log(2), exponent_bias(x))
    r = fma(n.value, -math.log(2) / 2, a)
    exp = fma(r, polynomial(r, economized(_exp_series, -_LARGEST_REMAINDER, _LARGEST_REMAINDER, exp_terms)), 1)
    far = 1 - 2 / fma(exp, power_of_two(n.bits, x), 1)
    return flip_sign(where(a > _NEAR_ZERO, far, near), sign_bit(x))
