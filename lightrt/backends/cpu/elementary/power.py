"""pow(x, y) = exp(y log x).

An error in the logarithm is multiplied by up to 745, so it is computed to more than the result's precision: a float32's
in float64, and a float64's in pairs of floats, which needs a fused multiply-add. The error before the last rounding is
then so small that a power that a float can hold, such as 10**15 or 9**0.5, comes out exactly.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from lightrt.backends.cpu.elementary import exponential, logarithm
from lightrt.backends.cpu.elementary.lanes import (
    Lanes,
    clamp,
    flip_sign,
    fma,
    intrinsic,
    polynomial,
    sign_bit,
    where,
    with_slow_path,
)
from lightrt.backends.cpu.elementary.logarithm import Split
from lightrt.backends.cpu.elementary.series import LN2, economized, in_parts
from lightrt.compiler.ir import Type

_BEYOND_FLOAT32 = 200  # 2 to this power overflows, and its reciprocal underflows


class Pair(NamedTuple):
    """A number held as the sum of two floats. The second is about the rounding error of the first."""

    high: Lanes
    low: Lanes


def _sum(larger: Lanes, smaller: Lanes) -> Pair:
    high = larger + smaller
    return Pair(high, (larger - high) + smaller)


def _product(a: Lanes, b: Lanes) -> Pair:
    high = a * b
    return Pair(high, fma(a, b, -high))


def _plus_product(larger: Lanes, a: Lanes, b: Lanes) -> Pair:
    high = fma(a, b, larger)
    return Pair(high, fma(a, b, larger - high))


def _atanh_series(power: int) -> Fraction:
    return logarithm.atanh_series(power + 1)


def _log1p(f: Lanes) -> Pair:
    """s + s**3 / 12 + s**5 / 80 + ..., where s = f / (1 + f/2). From the third term on, one float is enough."""
    half = f * 0.5
    inverse = 1 / (half + 1)
    s = f * inverse
    s_error = fma(-s, half, f - s) * inverse
    square = _product(s, s)

    twelfth, twelfth_low = in_parts(logarithm.atanh_series(0), 53, 53)
    terms = polynomial(square.high, economized(_atanh_series, 0, logarithm.LARGEST_SQUARE, 8))
    factor = _plus_product(f.like(twelfth), square.high, terms)
    excess = _product(square.high, factor.high)  # log(1 + f) / s - 1
    excess_low = fma(square.high, factor.low + twelfth_low, fma(square.low, factor.high, excess.low))

    total = _plus_product(s, s, excess.high)
    slope = polynomial(square.high, (1, 1 / 4, 1 / 16))  # the derivative of the series
    return Pair(total.high, fma(s, excess_low, fma(s_error, slope, total.low)))


def _exp(z: Pair) -> Lanes:
    high = exponential.within_range(z.high)
    low = where(high.compare("une", z.high), 0, z.low)  # out of range, it may be large or NaN
    n = exponential.multiple_of_ln2(high)
    ln2, ln2_low = exponential.ln2_in_parts(high)
    r = _sum(fma(n.value, -ln2, high), fma(n.value, -ln2_low, low))
    linear = _sum(high.like(1), r.high)
    rest = fma(r.high * r.high, exponential.higher_terms(r.high, 11), fma(r.low, linear.high, linear.low))
    return exponential.scaled(linear.high + rest, n)


def _of_float64(x: Split, y: Lanes) -> Lanes:
    ln2, ln2_low = exponential.ln2_in_parts(y)
    fraction = _log1p(x.f)
    log = _sum(x.e * ln2, fraction.high)
    z = _product(y, log.high)
    return _exp(Pair(z.high, fma(y, log.low + fma(x.e, ln2_low, fraction.low), z.low)))


def _log2_series(power: int) -> Fraction:
    """Of log2(1 + f) / f."""
    return Fraction((-1) ** power / (power + 1) / float(LN2))


def _exp2_series(power: int) -> Fraction:
    """Of (2**r - 1) / r."""
    return Fraction(float(LN2) ** (power + 1) / math.factorial(power + 1))


def _of_float32(x: Split, y: Lanes) -> Lanes:
    f = x.f.widened()
    log2 = fma(f, polynomial(f, economized(_log2_series, *logarithm.FRACTIONS, 13)), x.e.widened())
    z = clamp(y.widened() * log2, -_BEYOND_FLOAT32, _BEYOND_FLOAT32)
    n = exponential.nearest_integer(z, 1, exponential.exponent_bias(z))
    r = z - n.value
    exp2 = fma(r, polynomial(r, economized(_exp2_series, -0.5, 0.5, 6)), 1)
    return (exp2 * exponential.power_of_two(n.bits, z)).narrowed()


def _magnitude(x: Split, y: Lanes) -> Lanes:
    return _of_float32(x, y) if y.type is Type.F32 else _of_float64(x, y)


def pow(x: Lanes, y: Lanes) -> Lanes:
    if not x.writer.processor.has_fma:
        return intrinsic("pow", x, y)
    is_unusual = logarithm.is_not_positive_normal(x) | abs(y).compare("ueq", math.inf)
    return with_slow_path(_magnitude(logarithm.split(x), y), is_unusual, "pow_of_any", x, y)


def pow_of_any(x: Lanes, y: Lanes) -> Lanes:
    """Zeros and infinities mostly come right by themselves, through an infinite logarithm."""
    a, half = abs(x), y * 0.5
    result = _magnitude(logarithm.split_any(a), y)
    whole = intrinsic("trunc", y)
    is_odd = whole.compare("oeq", y) & intrinsic("trunc", half).compare("one", half)
    result = where(is_odd, flip_sign(result, sign_bit(x)), result)
    result = where((x < 0) & (x > -math.inf) & whole.compare("one", y), math.nan, result)
    is_one = x.compare("oeq", 1) | y.compare("oeq", 0) | (a.compare("oeq", 1) & abs(y).compare("oeq", math.inf))
    return where(is_one, 1, result)
