"""log(x) = e ln 2 + log(1 + f), where x = 2**e * (1 + f), and 1 + f lies between sqrt(1/2) and sqrt(2)."""

import math
from fractions import Fraction
from typing import NamedTuple

from lightrt.backends.cpu.elementary.exponential import exponent_bias, ln2_in_parts
from lightrt.backends.cpu.elementary.lanes import Lanes, fma, polynomial, where, with_slow_path
from lightrt.backends.cpu.elementary.series import economized
from lightrt.compiler.ir import Type

FRACTIONS = math.sqrt(0.5) - 1, math.sqrt(2) - 1  # the range of f

#: With s = f / (1 + f/2), log(1 + f) = 2 atanh(s/2), whose series in s**2 is short. This is the largest s**2.
LARGEST_SQUARE = 0.1178


class Split(NamedTuple):
    e: Lanes
    f: Lanes


def is_not_positive_normal(x: Lanes) -> Lanes:
    return x.compare("ult", float(x.format.smallest_normal)) | x.compare("ueq", math.inf)


def split(x: Lanes) -> Split:
    """Of a positive normal number. Adding to its bits makes the exponent step up at sqrt(2) instead of at 2."""
    format = x.format
    unit = 1 << format.nmant
    root_half = int((exponent_bias(x) - 2 + math.sqrt(2)) * unit)  # about the bits of sqrt(1/2)
    moved = x.bits() + (exponent_bias(x) * unit - root_half)
    # The exponent becomes a float as the low bits of a large one, since AVX2 cannot convert a 64-bit integer.
    e = ((moved >> format.nmant) | x.like(unit).bits()).as_float() - (unit + exponent_bias(x))
    return Split(e, ((moved & unit - 1) + root_half).as_float() - 1)


def split_any(x: Lanes) -> Split:
    """Where the logarithm is infinite or NaN, so is e."""
    shift, is_tiny = x.format.nmant, x < float(x.format.smallest_normal)
    e, f = split(where(is_tiny, x * 2.0**shift, x))
    e = where(is_tiny, e - shift, e)
    e = where(x.compare("ueq", math.inf), x, e)
    return Split(where(x < 0, math.nan, where(x.compare("oeq", 0), -math.inf, e)), f)


def atanh_series(power: int) -> Fraction:
    """Of (2 atanh(s/2) - s) / s**3, in powers of s**2."""
    return Fraction(1, (2 * power + 3) * 4 ** (power + 1))


def _log1p_series(power: int) -> Fraction:
    """Of (log(1 + f) - f) / f**2."""
    return Fraction((-1) ** (power + 1), power + 2)


def _log(e: Lanes, f: Lanes) -> Lanes:
    """f is exact and is added late, so the roundings of the smaller terms hardly show."""
    high, low = ln2_in_parts(f)
    if f.type is Type.F32:  # few enough terms will do that a division would cost more than it saves
        rest = fma(f * f, polynomial(f, economized(_log1p_series, *FRACTIONS, 9)), e * low)
    else:
        s = f / fma(f, 0.5, 1)
        square = s * s
        terms = polynomial(square, economized(atanh_series, 0, LARGEST_SQUARE, 7))
        rest = fma(s, fma(square, terms, f * -0.5), e * low)  # since s = f - s f / 2
    return fma(e, high, f + rest)


def log(x: Lanes) -> Lanes:
    return with_slow_path(_log(*split(x)), is_not_positive_normal(x), "log_of_any", x)


def log_of_any(x: Lanes) -> Lanes:
    return _log(*split_any(x))
