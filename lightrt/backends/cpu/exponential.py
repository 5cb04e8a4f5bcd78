"""`exp` of a float32 under fast math, written out: a call of the C library would keep its loop from vectorising.

With n the integer nearest to x / ln 2, exp(x) = 2**n * exp(r), where r = x - n ln 2 is small enough for a short
series. The result is within two units in the last place, except that one below the least normal number is zero.
"""

import math

from lightrt.backends.cpu.assembly import Function, literal
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.operations import const

#: ln 2 in two parts. The first has so few bits that its product with n is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH

#: Adding this rounds a float32 to an integer, which is then in its low bits.
_ROUNDER = 1.5 * 2**23

_LEAST, _MOST = math.log(2**-126), 89.0  # beyond the second, the result overflows all the same
_DEGREE, _FRACTION_BITS, _BIAS = 7, 23, 127


def exponential(out: Function, x: str) -> str:
    """No instruction here has fast-math flags, which would let LLVM undo the rounding and merge the two parts."""
    fused = out.module.declare("llvm.fmuladd.f32", "float", ["float"] * 3)

    def multiply_add(a: str, b: str, c: str) -> str:
        return out.value(f"call float {fused}(float {a}, float {b}, float {c})")

    def either(condition: str, if_true: str, if_false: str) -> str:
        return out.value(f"select i1 {condition}, float {if_true}, float {if_false}")

    def power_of_two(exponent: str) -> str:
        biased = out.value(f"add i32 {exponent}, {_BIAS}")
        return out.value(f"bitcast i32 {out.value(f'shl i32 {biased}, {_FRACTION_BITS}')} to float")

    vanishes = out.value(f"fcmp olt float {x}, {_number(_LEAST)}")
    x = either(vanishes, _number(0), either(out.value(f"fcmp ogt float {x}, {_number(_MOST)}"), _number(_MOST), x))
    rounded = multiply_add(x, _number(math.log2(math.e)), _number(_ROUNDER))
    n = out.value(f"fsub float {rounded}, {_number(_ROUNDER)}")
    r = multiply_add(n, _number(-_LN2_LOW), multiply_add(n, _number(-_LN2_HIGH), x))
    result = _number(1 / math.factorial(_DEGREE))
    for power in reversed(range(_DEGREE)):
        result = multiply_add(result, r, _number(1 / math.factorial(power)))

    # In two factors, since 2**128 is no float32.
    bits, offset = (out.value(f"bitcast float {each} to i32") for each in (rounded, _number(_ROUNDER)))
    exponent = out.value(f"sub i32 {bits}, {offset}")
    half = out.value(f"ashr i32 {exponent}, 1")
    for part in (half, out.value(f"sub i32 {exponent}, {half}")):
        result = out.value(f"fmul float {result}, {power_of_two(part)}")
    return either(vanishes, _number(0), result)


def _number(value: float) -> str:
    return literal(const(value, Type.F32))
