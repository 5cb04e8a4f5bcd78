"""Operations that take more than an instruction or two, written in the kernel language and inlined.

An error raised here is reported at the user's line.
"""

import math
from typing import Any

import numpy as np


def float_mod(x: Any, y: Any) -> Any:
    remainder = np.fmod(x, y)
    if remainder == 0:
        return np.copysign(remainder, y)
    return remainder + y if (remainder < 0) != (y < 0) else remainder


def float_floordiv(x: Any, y: Any) -> Any:
    """Not floor(x / y): 1 // 0.1 is 9, because 0.1 is a little more than a tenth."""
    if y == 0:
        return x / y
    remainder = np.fmod(x, y)
    quotient = (x - remainder) / y
    if remainder != 0 and (remainder < 0) != (y < 0):
        quotient -= 1
    if quotient == 0:
        return np.copysign(quotient, x / y)
    whole = np.floor(quotient)
    return whole + 1 if quotient - whole > 0.5 else whole


def integer_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("an integer cannot be raised to a negative integer power; make the base a float")
    result = base * 0 + 1
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    if exponent < 0 or modulus <= 0:
        raise ValueError("pow() with three arguments needs an exponent >= 0 and a modulus > 0")
    result, base = 1 % modulus, base % modulus
    while exponent:
        if exponent & 1:
            result = _modular_product(result, base, modulus)
        base = _modular_product(base, base, modulus)
        exponent >>= 1
    return result


def _modular_product(x: Any, y: Any, modulus: Any) -> Any:
    if modulus <= 1 << 31:
        return x * y % modulus
    result = 0
    while y:  # by doubling, so that nothing passes the modulus
        if y & 1:
            result = result - (modulus - x) if result >= modulus - x else result + x
        x = x - (modulus - x) if x >= modulus - x else x + x
        y >>= 1
    return result


def gcd(x: Any, y: Any) -> Any:
    while y:
        x, y = y, x % y
    return abs(x)


def lcm(x: Any, y: Any) -> Any:
    return abs(x // gcd(x, y) * y) if x and y else x * 0


def isqrt(x: Any) -> Any:
    if x < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root: Any = min(np.uint64(math.sqrt(x)), 0xFFFFFFFF)  # rounding leaves this at most one too high
    return int(root) - (root * root > x)


def factorial(n: Any) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    if n > 20:
        raise OverflowError("factorial() above 20 does not fit in 64 bits")
    result = 1
    while n > 1:
        result, n = result * n, n - 1
    return result


def isclose(a: Any, b: Any, rel_tol: Any, abs_tol: Any) -> Any:
    if math.isinf(a) or math.isinf(b):
        return a == b
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


def sign(x: Any) -> Any:
    return np.copysign(1, x) if abs(x) > 0 else abs(x)


def minimum(x: Any, y: Any) -> Any:
    return y if y < x or y != y else x


def maximum(x: Any, y: Any) -> Any:
    return y if y > x or y != y else x


def fmin(x: Any, y: Any) -> Any:
    return y if y < x or x != x else x


def fmax(x: Any, y: Any) -> Any:
    return y if y > x or x != x else x


def clip(x: Any, least: Any, most: Any) -> Any:
    return minimum(maximum(x, least), most)


def complex_divide(a: Any, b: Any) -> Any:
    """Scaled by the divisor's larger part, so that nothing overflows on the way."""
    if b == 0:
        return complex(a.real / abs(b.real), a.imag / abs(b.real))
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real
        scale = b.real + b.imag * ratio
        return complex((a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale)
    ratio = b.real / b.imag
    scale = b.real * ratio + b.imag
    return complex((a.real * ratio + a.imag) / scale, (a.imag * ratio - a.real) / scale)


def complex_power(a: Any, b: Any) -> Any:
    if b.imag == 0 and b.real == np.floor(b.real) and abs(b.real) <= 100:
        result, exponent = 1 + 0j, int(abs(b.real))
        while exponent:
            if exponent & 1:
                result *= a
            a *= a
            exponent >>= 1
        return 1 / result if b.real < 0 else result
    if a == 0:
        return 0j if b.real > 0 else complex(math.nan, math.nan)
    return complex_exp(b * complex_log(a))


def complex_exp(z: Any) -> Any:
    length = np.exp(z.real)
    return complex(length * np.cos(z.imag), z.imag if z.imag == 0 else length * np.sin(z.imag))


def complex_log(z: Any) -> Any:
    return complex(np.log(abs(z)), np.arctan2(z.imag, z.real))


def complex_log2(z: Any) -> Any:
    return complex_log(z) / math.log(2)


def complex_log10(z: Any) -> Any:
    return complex_log(z) / math.log(10)


def complex_sqrt(z: Any) -> Any:
    if z == 0:
        return complex(0.0, z.imag)
    if math.isinf(z.imag):
        return complex(math.inf, z.imag)
    larger = np.sqrt(abs(z.real) / 2 + abs(z) / 2)
    smaller = abs(z.imag) / (2 * larger)
    if z.real >= 0:
        return complex(larger, np.copysign(smaller, z.imag))
    return complex(smaller, np.copysign(larger, z.imag))


def complex_sin(z: Any) -> Any:
    return complex(np.sin(z.real) * np.cosh(z.imag), np.cos(z.real) * np.sinh(z.imag))


def complex_cos(z: Any) -> Any:
    return complex(np.cos(z.real) * np.cosh(z.imag), -np.sin(z.real) * np.sinh(z.imag))


def complex_sinh(z: Any) -> Any:
    return complex(np.sinh(z.real) * np.cos(z.imag), np.cosh(z.real) * np.sin(z.imag))


def complex_cosh(z: Any) -> Any:
    return complex(np.cosh(z.real) * np.cos(z.imag), np.sinh(z.real) * np.sin(z.imag))


def complex_tanh(z: Any) -> Any:
    """From the real tangents, which stay finite where sinh and cosh overflow."""
    x, y, secant = np.tanh(z.real), np.tan(z.imag), 1 / np.cosh(z.real)
    scale = 1 + (x * y) ** 2
    return complex(x * (1 + y * y) / scale, y / scale * secant * secant)


def complex_tan(z: Any) -> Any:
    turned = complex_tanh(complex(-z.imag, z.real))
    return complex(turned.imag, -turned.real)


def rect(length: Any, angle: Any) -> Any:
    return complex(length * math.cos(angle), length * math.sin(angle))


def truncated_mod(x: Any, y: Any) -> Any:
    remainder = abs(x) % abs(y)
    return -remainder if x < 0 else remainder


def round_integer(x: Any, digits: Any) -> Any:
    if digits >= 0:
        return x
    if digits < -18:
        return x * 0
    unit = 10 ** abs(digits)
    quotient, remainder = divmod(x, unit)
    return (quotient + (2 * remainder > unit or (2 * remainder == unit and quotient % 2 == 1))) * unit


def round_scaled(x: Any, digits: Any) -> Any:
    """numpy's rounding to a number of digits."""
    scale = 10.0 ** abs(digits)
    rounded = np.rint(x * scale) / scale if digits >= 0 else np.rint(x / scale) * scale
    return rounded if math.isfinite(rounded) else x


def round_exactly(x: Any, digits: Any) -> Any:
    """Python's: 2.675 is a little less than it looks, so it gives 2.67, though 2.675 * 100 is exactly 267.5."""
    scale = 10.0 ** abs(digits)
    scaled = x * scale if digits >= 0 else x / scale
    if not abs(scaled) < 2.0**52:
        return x
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:
        error = _product_error(x, scale) if digits >= 0 else x - scaled * scale - _product_error(scaled, scale)
        if error != 0:
            whole = scaled + np.copysign(0.5, error)
    return whole / scale if digits >= 0 else whole * scale


def _product_error(x: Any, y: Any) -> Any:
    """What rounding x * y dropped, by Dekker's splitting of each factor into two halves."""
    x_high, y_high = x * 134217729.0 - (x * 134217729.0 - x), y * 134217729.0 - (y * 134217729.0 - y)
    x_low, y_low = x - x_high, y - y_high
    return x_high * y_high - x * y + x_high * y_low + x_low * y_high + x_low * y_low
