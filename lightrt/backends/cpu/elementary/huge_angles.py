"""Payne and Hanek's reduction of any float64 by pi/2, in wide integers and one lane at a time.

The angle is an integer m times 2**e. Of 2**e * 2/pi, the bits above the two lowest of its whole part add only full
turns, and those far below the point add too little to matter. So 192 bits of 2/pi, chosen by e, are enough: their
product with m, modulo 2**192, is the angle in quarter turns, with 190 bits after the point.

The C library cannot be trusted with this. glibc's sin(410195257422896.8) is wrong in its last twelve bits.
"""

from lightrt.backends.cpu.elementary.lanes import Lanes, fma, where
from lightrt.backends.cpu.elementary.series import PI
from lightrt.compiler.ir import Type

_FRACTION_BITS = 190
_OFFSET = 1075  # e is a float's exponent field less this
_LARGEST_BYTE = (2047 - _OFFSET) // 8  # of e, counted in bytes
_TABLE_WORDS = 19  # so that the window of the angle 1 is still inside


def reduced(angle: Lanes) -> tuple[Lanes, Lanes]:
    """n modulo 4, and r, where angle = n pi/2 + r. The angle is a scalar, and one below 1 is taken for 1."""
    writer, out = angle.writer, angle.writer.out
    digits, table = int(2 / PI * 2 ** (_FRACTION_BITS + 8 * _LARGEST_BYTE)), f"{out.symbol}.digits"
    out.module.define_table(table, [digits >> 64 * word & 2**64 - 1 for word in range(_TABLE_WORDS)])

    # The window starts at a whole byte, and m is shifted by what that leaves of e.
    bits = where(angle < 1, 1, angle).bits()
    e = (bits >> 52) - _OFFSET
    m = out.value(f"shl {(bits & 2**52 - 1) | 2**52}, {(e & 7).name}")
    byte = out.value(f"sub i64 {_LARGEST_BYTE}, {out.value(f'ashr {e}, 3')}")
    window = out.value(f"load i192, ptr {out.value(f'getelementptr i8, ptr {table}, i64 {byte}')}, align 1")
    turns = out.value(f"mul i192 {window}, {out.value(f'zext i64 {m} to i192')}")

    rounded = out.value(f"add i192 {turns}, {2 ** (_FRACTION_BITS - 1)}")
    n = writer.value(Type.U64, f"trunc i192 {out.value(f'lshr i192 {rounded}, {_FRACTION_BITS}')} to i64")

    # Read as signed, the fraction is the distance to the nearest whole number. Its first 128 bits are multiplied by
    # pi/2 as integers, so that r is rounded only once.
    fraction = out.value(f"ashr i192 {out.value(f'shl i192 {turns}, 2')}, 64")
    product = out.value(f"mul i192 {fraction}, {round(PI / 2 * 2**63)}")
    leading = out.value(f"trunc i192 {out.value(f'ashr i192 {product}, 64')} to i128")
    r = writer.value(Type.F64, f"sitofp i128 {leading} to double")
    return n, fma(angle, 0, r * 2.0**-127)  # an infinite angle gives NaN
