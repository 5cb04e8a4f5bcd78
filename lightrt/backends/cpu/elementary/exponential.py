"""exp(x) = 2**n * exp(r), where n is the integer nearest to x / ln 2, and r = x - n ln 2 is small."""

import math
from fractions import Fraction
from typing import NamedTuple

from lightrt.backends.cpu.elementary.lanes import Lanes, at_most, by_registers, clamp, fma, polynomial, where
from lightrt.backends.cpu.elementary.series import LN2, economized, in_parts
from lightrt.compiler.ir import Type

_LARGEST_REMAINDER = 0.3467  # ln 2 / 2, and a little for rounding
_TERMS = {Type.F32: 5, Type.F64: 10}


class Rounded(NamedTuple):
    """An integer, as a float and in the low bits of an unsigned integer."""

    value: Lanes
    bits: Lanes


def nearest_integer(x: Lanes, factor: float, offset: int = 0) -> Rounded:
    """To x * factor. Adding a number so large that floats there have no fraction rounds it. The offset is added to
    the bits alone."""
    rounder = 1.5 * 2**x.format.nmant + offset
    shifted = fma(x, factor, rounder)
    return Rounded(shifted - rounder, shifted.bits())


def exponent_bias(x: Lanes) -> int:
    return x.format.maxexp - 1


def ln2_in_parts(x: Lanes) -> list[float]:
    """The first has so few bits that its product with any exponent is exact."""
    precision = x.format.nmant + 1
    return in_parts(LN2, precision - x.format.nexp, precision)


def power_of_two(biased: Lanes, like: Lanes) -> Lanes:
    return (biased << like.format.nmant).as_float()


def _series(power: int) -> Fraction:
    return Fraction(1, math.factorial(power + 2))


def higher_terms(r: Lanes, terms: int) -> Lanes:
    """(exp(r) - 1 - r) / r**2."""
    return polynomial(r, economized(_series, -_LARGEST_REMAINDER, _LARGEST_REMAINDER, terms))


def within_range(x: Lanes) -> Lanes:
    """Beyond these bounds the result is zero or infinite all the same."""
    format = x.format
    return clamp(x, (format.minexp - format.nmant - 2) * math.log(2), (format.maxexp + 1) * math.log(2))


def multiple_of_ln2(x: Lanes) -> Rounded:
    """n, with the bits that `scaled` needs: they hold the biases of two exponents."""
    return nearest_integer(x, 1 / math.log(2), 2 * exponent_bias(x))


def _scalef(x: Lanes, n: Lanes) -> Lanes:
    """AVX-512's instruction for x * 2**n. Its last arguments ask for every lane, and for the usual rounding."""
    name, mask = f"llvm.x86.avx512.mask.scalef.p{'s' if x.type is Type.F32 else 'd'}.512", f"i{x.writer.width}"
    callee = x.writer.out.module.declare(name, x.llvm_type, [*[x.llvm_type] * 3, mask, "i32"])
    return x.writer.value(x.type, f"call {x.llvm_type} {callee}({x}, {n}, {x}, {mask} -1, i32 4)")


def scaled(x: Lanes, n: Rounded) -> Lanes:
    """x * 2**n, rounded once. 2**n may be out of a float's range, so it is applied in halves, the first exactly."""
    if x.writer.processor.has_avx512 and x.writer.width * x.type.bits >= 512:
        return by_registers(_scalef, x, n.value)
    half = n.bits >> 1
    return x * power_of_two(half, x) * power_of_two(n.bits - half, x)


def _exp_within_range(x: Lanes) -> Lanes:
    n = multiple_of_ln2(x)
    high, low = ln2_in_parts(x)
    r = fma(n.value, -low, fma(n.value, -high, x))
    return scaled(fma(r * r, higher_terms(r, _TERMS[x.type]), r) + 1, n)


def exp(x: Lanes) -> Lanes:
    return _exp_within_range(within_range(x))


def exp_without_subnormals(x: Lanes) -> Lanes:
    """For fast math. Many processors take a hundred cycles to produce a subnormal number, so this gives zero."""
    least, most = x.format.minexp * math.log(2), (x.format.maxexp + 1) * math.log(2)
    vanishes = x < least
    return where(vanishes, 0, _exp_within_range(where(vanishes, 0, at_most(x, most))))
