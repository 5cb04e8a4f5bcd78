"""Values with Python's operators, each of which writes one LLVM instruction. So a formula is written once, as
mathematics, and serves every vector width.

No instruction has fast-math flags. The formulas depend on each rounding, in the order written.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from lightrt.backends.cpu.assembly import UNLIKELY, Function, literal, llvm_type
from lightrt.backends.cpu.elementary import vectors
from lightrt.backends.cpu.elementary.calls import PURE, Variant
from lightrt.backends.cpu.elementary.vectors import vector_type
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import const

Operand: TypeAlias = "Lanes | float"

_UNSIGNED = {Type.F32: Type.U32, Type.F64: Type.U64}


class Processor(NamedTuple):
    has_fma: bool  # a multiply-add with one rounding
    has_avx512: bool

    @property
    def register_bits(self) -> int:
        """Only speed depends on this being right."""
        return 512 if self.has_avx512 else 256


class Table:
    """A function's constants, behind one register. In numba's code model, each constant that LLVM can see costs an
    instruction for its 64-bit address. The empty assembly hides the table's address, or it would do the same here."""

    def __init__(self, out: Function) -> None:
        self._out, self._symbol = out, f"{out.symbol}.constants"
        self._words: list[int] = []
        out.module.define_table(self._symbol, self._words)
        self._address = out.value(f'call ptr asm "", "=r,0"(ptr {self._symbol}) nounwind memory(none)')

    def load(self, type: Type, number: float) -> str:
        word = int.from_bytes(np.array(number, dtype_of(type)).tobytes(), "little")
        if word not in self._words:
            self._words.append(word)
            self._out.module.define_table(self._symbol, self._words)
        slot = self._out.slot(self._address, self._words.index(word))
        return self._out.value(f"load {llvm_type(type)}, ptr {slot}, !invariant.load !{{}}")


@dataclass(frozen=True)
class Writer:
    out: Function
    table: Table
    width: int
    processor: Processor

    def value(self, type: Type, instruction: str) -> "Lanes":
        return Lanes(self, type, self.out.value(instruction))

    def constant(self, type: Type, number: float) -> "Lanes":
        if number == 0 or (self.width == 1 and not type.is_float):
            return self.immediate(type, number)
        scalar, vector = self.table.load(type, number), vector_type(type, self.width)
        if self.width == 1:
            return Lanes(self, type, scalar)
        first = self.value(type, f"insertelement {vector} poison, {llvm_type(type)} {scalar}, i32 0")
        return self.value(type, f"shufflevector {first}, {vector} poison, <{self.width} x i32> zeroinitializer")

    def immediate(self, type: Type, number: float) -> "Lanes":
        """A constant that LLVM can see."""
        text = literal(const(number, type))
        return Lanes(self, type, f"splat ({llvm_type(type)} {text})" if self.width > 1 else text)


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector or a scalar of floats, unsigned integers or bools. A plain number beside one takes its type."""

    writer: Writer
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.llvm_type} {self.name}"

    @property
    def llvm_type(self) -> str:
        return vector_type(self.type, self.writer.width)

    @property
    def format(self) -> "np.finfo[np.floating]":
        return np.finfo(dtype_of(self.type))

    def like(self, operand: Operand) -> "Lanes":
        return operand if isinstance(operand, Lanes) else self.writer.constant(self.type, operand)

    def _binary(self, op: str, other: Operand) -> "Lanes":
        return self.writer.value(self.type, f"{'f' * self.type.is_float}{op} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Operand) -> "Lanes":
        """With one of LLVM's predicates. Those that start with `u` hold of a NaN, and those with `o` do not."""
        instruction = "fcmp" if self.type.is_float else "icmp"
        return self.writer.value(Type.BOOL, f"{instruction} {predicate} {self}, {self.like(other).name}")

    def __add__(self, other: Operand) -> "Lanes":
        return self._binary("add", other)

    def __sub__(self, other: Operand) -> "Lanes":
        return self._binary("sub", other)

    def __rsub__(self, other: float) -> "Lanes":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Lanes":
        return self._binary("mul", other)

    def __truediv__(self, other: Operand) -> "Lanes":
        return self._binary("div", other)

    def __rtruediv__(self, other: float) -> "Lanes":
        return self.like(other) / self

    def __and__(self, other: Operand) -> "Lanes":
        return self._binary("and", other)

    def __or__(self, other: Operand) -> "Lanes":
        return self._binary("or", other)

    def __xor__(self, other: Operand) -> "Lanes":
        return self._binary("xor", other)

    def __lshift__(self, count: int) -> "Lanes":
        return self._binary("shl", self.writer.immediate(self.type, count))

    def __rshift__(self, count: int) -> "Lanes":
        return self._binary("lshr", self.writer.immediate(self.type, count))

    def __lt__(self, other: Operand) -> "Lanes":
        return self.compare("olt", other)

    def __gt__(self, other: Operand) -> "Lanes":
        return self.compare("ogt", other)

    def __neg__(self) -> "Lanes":
        return self.writer.value(self.type, f"fneg {self}")

    def __abs__(self) -> "Lanes":
        return intrinsic("fabs", self)

    def _converted(self, how: str, type: Type) -> "Lanes":
        return self.writer.value(type, f"{how} {self} to {vector_type(type, self.writer.width)}")

    def bits(self) -> "Lanes":
        return self._converted("bitcast", _UNSIGNED[self.type])

    def as_float(self) -> "Lanes":
        return self._converted("bitcast", Type.F32 if self.type is Type.U32 else Type.F64)

    def widened(self) -> "Lanes":
        return self._converted("fpext", Type.F64)

    def narrowed(self) -> "Lanes":
        return self._converted("fptrunc", Type.F32)


def _call(symbol: str, *args: Lanes, attributes: str = "") -> Lanes:
    """The result has the type of the first argument."""
    first = args[0]
    callee = first.writer.out.module.declare(symbol, first.llvm_type, [arg.llvm_type for arg in args], attributes)
    return first.writer.value(first.type, f"call {first.llvm_type} {callee}({', '.join(map(str, args))})")


def _call_variant(function: str, *args: Lanes) -> Lanes:
    return _call(Variant(function, args[0].type, args[0].writer.width).symbol, *args, attributes=PURE)


def intrinsic(name: str, *args: Lanes) -> Lanes:
    """LLVM computes `sin`, `cos` and `pow` by calling the C library for each lane."""
    width = args[0].writer.width
    return _call(f"llvm.{name}.{f'v{width}' * (width > 1)}{args[0].type}", *args)


def by_registers(function: Callable[..., Lanes], *args: Lanes) -> Lanes:
    """Apply a function to each register's worth of lanes."""
    whole, type = args[0].writer, args[0].type
    width = whole.processor.register_bits // type.bits
    if whole.width <= width:
        return function(*args)
    part = replace(whole, width=width)
    results = [
        function(*(part.value(type, vectors.piece(type, whole.width, arg.name, width, index)) for arg in args)).name
        for index in range(whole.width // width)
    ]
    return Lanes(whole, type, vectors.join(whole.out.value, type, width, results))


def by_lanes(function: str, x: Lanes) -> Lanes:
    """Call the scalar variant of a function for each lane."""
    scalar, result = replace(x.writer, width=1), x
    for lane in range(x.writer.width):
        element = _call_variant(function, scalar.value(x.type, f"extractelement {x}, i32 {lane}"))
        result = x.writer.value(x.type, f"insertelement {result}, {element}, i32 {lane}")
    return result


def fma(a: Lanes, b: Operand, c: Operand) -> Lanes:
    """a * b + c, rounded once if the processor can. `llvm.fmuladd` would be free to decide that anew at each width."""
    return intrinsic("fma", a, a.like(b), a.like(c)) if a.writer.processor.has_fma else a * b + c


def where(condition: Lanes, if_true: Operand, if_false: Lanes) -> Lanes:
    return if_false.writer.value(if_false.type, f"select {condition}, {if_false.like(if_true)}, {if_false}")


def at_most(x: Lanes, most: float) -> Lanes:
    """A NaN stays one."""
    bound = x.like(most)
    return where(x > bound, bound, x)


def clamp(x: Lanes, least: float, most: float) -> Lanes:
    bound = x.like(least)
    return at_most(where(x < bound, bound, x), most)


def sign_bit(x: Lanes) -> Lanes:
    return x.bits() & 1 << x.type.bits - 1


def flip_sign(x: Lanes, sign: Lanes) -> Lanes:
    return (x.bits() ^ sign).as_float()


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Horner's rule, lowest coefficient first. A long polynomial is split into its even and its odd terms, because
    the processor works on two short chains at once but would have to wait on one long chain."""
    if len(coefficients) > 6:
        square = x * x
        return fma(_horner(square, coefficients[1::2]), x, _horner(square, coefficients[::2]))
    return _horner(x, coefficients)


def _horner(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def with_slow_path(usual: Lanes, is_unusual: Lanes, slow_function: str, *args: Lanes) -> Lanes:
    """The usual result, with the named function's in the unusual lanes. It is called only if there are any."""
    writer, out = usual.writer, usual.writer.out
    mask = out.value(f"bitcast {is_unusual} to i{writer.width}")
    test, slow, after = out.label(), out.label(), out.label()
    out.place(test)
    out.do(f"br i1 {out.value(f'icmp ne i{writer.width} {mask}, 0')}, label %{slow}, label %{after}, {UNLIKELY}")
    out.do(f"{slow}:")
    mended = where(is_unusual, by_registers(functools.partial(_call_variant, slow_function), *args), usual)
    out.place(after)
    return writer.value(usual.type, f"phi {usual.llvm_type} [{usual.name}, %{test}], [{mended.name}, %{slow}]")
