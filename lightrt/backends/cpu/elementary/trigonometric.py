"""With |x| = n pi/2 + r, the sine and the cosine of x are those of r, exchanged and negated as n's quadrant says.

The reduction needs a fused multiply-add, so a processor without one calls the C library. A huge argument needs hundreds
of digits of pi, and takes a slow path.
"""

import math
from fractions import Fraction

from lightrt.backends.cpu.elementary import huge_angles
from lightrt.backends.cpu.elementary.exponential import nearest_integer
from lightrt.backends.cpu.elementary.lanes import (
    Lanes,
    by_lanes,
    flip_sign,
    fma,
    intrinsic,
    polynomial,
    sign_bit,
    where,
    with_slow_path,
)
from lightrt.backends.cpu.elementary.series import PI, economized, in_parts
from lightrt.compiler.ir import Type

#: Up to here, three floats' worth of pi/2 leave r accurate even for the argument that is nearest to a multiple of it.
_HUGE = {Type.F32: 2.0**17, Type.F64: 2.0**32}
_HUGE_FOR_LIBM = 2.0**26  # soon after this, glibc changes to a reduction that keeps too few bits

_QUARTER_TURNS = {"sin": 0, "cos": 1}  # cos(x) = sin(x + pi/2)

#: Of r: (pi/4)**2, and some more because n is found with a rounded 2/pi.
_LARGEST_SQUARE = {Type.F32: 0.626, Type.F64: 0.617}
_TERMS = {Type.F32: (3, 4), Type.F64: (6, 7)}  # for the sine, and for the cosine


def _sine_series(power: int) -> Fraction:
    """Of (sin(r) - r) / r**3, in powers of r**2."""
    return Fraction((-1) ** (power + 1), math.factorial(2 * power + 3))


def _cosine_series(power: int) -> Fraction:
    """Of (cos(r) - 1) / r**2, in powers of r**2."""
    return Fraction((-1) ** (power + 1), math.factorial(2 * power + 2))


def _sine_in_quadrant(n: Lanes, r: Lanes) -> Lanes:
    """sin(n pi/2 + r), from the two low bits of n."""
    square, largest = r * r, _LARGEST_SQUARE[r.type]
    sine_terms, cosine_terms = _TERMS[r.type]
    sine = fma(r * square, polynomial(square, economized(_sine_series, 0, largest, sine_terms)), r)
    cosine = fma(square, polynomial(square, economized(_cosine_series, 0, largest, cosine_terms)), 1)
    return flip_sign(where((n & 1).compare("ne", 0), cosine, sine), (n & 2) << r.type.bits - 2)


def _with_sign_of(x: Lanes, name: str, of_magnitude: Lanes) -> Lanes:
    return flip_sign(of_magnitude, sign_bit(x)) if name == "sin" else of_magnitude


def sin_or_cos(name: str, x: Lanes) -> Lanes:
    a = abs(x)
    if not x.writer.processor.has_fma:
        return with_slow_path(intrinsic(name, x), a > _HUGE_FOR_LIBM, f"{name}_of_huge", x)
    n, r = nearest_integer(a, 2 / math.pi, _QUARTER_TURNS[name]), a
    for part in in_parts(PI / 2, *[a.format.nmant + 1] * 3):
        r = fma(n.value, -part, r)
    usual = _with_sign_of(x, name, _sine_in_quadrant(n.bits, r))
    return with_slow_path(usual, a > _HUGE[x.type], f"{name}_of_huge", x)


def of_huge(name: str, x: Lanes) -> Lanes:
    if x.type is Type.F32:  # the C library has bits to spare for these
        return intrinsic(name, x)
    if x.writer.width > 1:
        return by_lanes(f"{name}_of_huge", x)
    n, r = huge_angles.reduced(abs(x))
    return _with_sign_of(x, name, _sine_in_quadrant(n + _QUARTER_TURNS[name], r))
