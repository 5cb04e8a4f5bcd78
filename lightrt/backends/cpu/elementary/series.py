"""The constants and the polynomials of the formulas, derived in exact arithmetic when they are first needed."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

#: A power series, as the coefficient of each power.
Series = Callable[[int], Fraction]

#: How many terms of a series are taken beyond those that are kept. The slowest series gains over a bit with each.
_FURTHER_TERMS = 16


def _arctangent(inverse: int, sign: int) -> Fraction:
    """atan(1 / inverse) if the sign is -1, and atanh if it is 1, to enough bits to reduce the largest angle."""
    bits = 1250
    powers = range(1, int(bits / math.log2(inverse)) + 1, 2)
    return Fraction(sum(sign ** (k // 2) * (2**bits // (k * inverse**k)) for k in powers), 2**bits)


LN2 = 2 * _arctangent(3, 1)
PI = 16 * _arctangent(5, -1) - 4 * _arctangent(239, -1)  # Machin's formula


def in_parts(value: Fraction, *bits: int) -> list[float]:
    """Floats of so many bits each, whose sum is as near to the value as they allow. Each is rounded towards zero."""
    parts = []
    for count in bits:
        unit = Fraction(2) ** (math.frexp(value)[1] - count)
        part = math.trunc(value / unit) * unit
        parts.append(float(part))
        value -= part
    return parts


@functools.cache
def economized(series: Series, low: float, high: float, terms: int) -> tuple[float, ...]:
    """The coefficients, lowest first, of a polynomial that is nearly the best of its length on an interval.

    This is Chebyshev economisation. The highest term of a long series is cancelled with a multiple of the Chebyshev
    polynomial of that degree, which changes the sum less than any other polynomial would, and so on downwards.
    """
    coefficients = [series(power) for power in range(terms + _FURTHER_TERMS)]
    for chebyshev in reversed(_chebyshev(low, high, len(coefficients))[terms:]):
        multiple = coefficients.pop() / chebyshev[-1]
        coefficients = [each - multiple * term for each, term in zip(coefficients, chebyshev[:-1], strict=True)]
    return tuple(map(float, coefficients))


def _chebyshev(low: float, high: float, count: int) -> list[list[int]]:
    """Multiples of the first Chebyshev polynomials of an interval, whose ends are taken to four decimal places."""
    begin, end = round(low * 10_000), round(high * 10_000)
    slope, offset, length = 20_000, -(begin + end), end - begin  # (slope x + offset) / length runs from -1 to 1
    polynomials = [[1], [offset, slope]]
    while len(polynomials) < count:
        before, last = polynomials[-2:]
        terms = zip([0, *last], [*last, 0], [*before, 0, 0], strict=True)
        polynomials.append([2 * (slope * raised + offset * same) - length**2 * older for raised, same, older in terms])
    return polynomials
