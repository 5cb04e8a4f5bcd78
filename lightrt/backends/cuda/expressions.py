"""Each operation of the IR as CUDA C++. Only numbers and generated names ever appear in it."""

import math
import struct
from collections.abc import Callable

from lightrt.compiler import ir
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.operations import OPERATIONS, SIMD_FUNCTIONS

#: These differ from the plain operations only in what they allow the CPU's vectoriser.
_PLAIN = {"sum": "add", "accurate_sum": "add", "product": "mul", **SIMD_FUNCTIONS}

#: Signed overflow is undefined in C++, and narrow types promote to int, so these are computed unsigned.
_WRAPPING = ("add", "sub", "mul", "shl")

#: prelude.cuh defines the functions. Any other operation is a symbol, or has the C library's name.
_FORMS = {
    "select": "({0} ? {1} : {2})",
    "bitcast": "bit_cast<{type}>({0})",
    "offset": "({0} + {1})",
    "fetch": "{0}",
    "min": "lesser({0}, {1})",
    "max": "greater({0}, {1})",
}
_INTEGER_FORMS = {
    "quot": "{type}({0} / {1})",
    "rem": "{type}({0} % {1})",
    "neg": "{type}(0 - u64({0}))",
    "abs": "magnitude({0})",
    "not": "{type}(~{0})",
    "popcount": "{type}(__popcll(u{bits}({0})))",
    "leading_zeros": "{type}(__clzll(u{bits}({0})) - (64 - {bits}))",
}
_FORMS_BY_KIND = {"i": _INTEGER_FORMS, "u": _INTEGER_FORMS, "b": {"not": "(!{0})"}, "f": {"neg": "(-{0})"}, "p": {}}


def literal(constant: ir.Const) -> str:
    value, type = constant.value, constant.type
    if not type.is_float:
        return f"{type}({int(value) % (1 << 64)}ull)" if not 0 <= value < 1 << 31 else f"{type}({int(value)})"
    if math.isfinite(value):
        return f"{type}({float(value).hex()})"
    return f"{type}(bit_cast<f64>(0x{struct.pack('>d', value).hex()}ull))"


def operation(op: str, args: list[str], type: Type) -> str:
    """`type` is that of the result."""
    op = _PLAIN.get(op, op)
    if op == "cast":
        return f"{type}({args[0]})"
    if form := _FORMS.get(op) or _FORMS_BY_KIND[type.kind].get(op):
        return form.format(*args, type=type, bits=type.bits)
    if symbol := OPERATIONS[op].symbol:
        if op in _WRAPPING and not type.is_float:
            args = [f"u64({arg})" for arg in args]
        return f"{type}({args[0]} {symbol} {args[1]})"
    return f"{'fabs' if op == 'abs' else op}{'f' * (type is Type.F32)}({', '.join(args)})"


def expression(expr: ir.Expr, name_of: Callable[[ir.Var], str]) -> str:
    if isinstance(expr, ir.Var):
        return name_of(expr)
    if isinstance(expr, ir.Const):
        return literal(expr)
    return operation(expr.op, [expression(arg, name_of) for arg in expr.args], expr.type)
