"""Counter-based random numbers: each is a hash of the seed, the launch, the iteration and its place in that."""

import math
from dataclasses import dataclass, field

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.emitter import Emitter
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import apply, cast, const

# The increment and the two multipliers of the SplitMix64 generator (Steele, Lea and Flood).
_STEP = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


@dataclass
class Stream:
    """The launch has one, and so has each iteration of an outermost loop."""

    counter: Var = field(default_factory=lambda: Var("stream", Type.U64, mutable=True))
    is_used: bool = False

    def start(self, emitter: Emitter, key: Expr, number: Expr) -> None:
        """Begin as the stream numbered `number` among those of `key`."""
        position = apply("add", key, apply("mul", cast(number, Type.U64), _STEP))
        emitter.emit(ir.Assign(self.counter, _scrambled(emitter, position)))

    def draw_bits(self, emitter: Emitter) -> Expr:
        self.is_used = True
        emitter.emit(ir.Assign(self.counter, apply("add", self.counter, _STEP)))
        return _scrambled(emitter, self.counter)

    def draw(self, emitter: Emitter, type: Type) -> Expr:
        bits = self.draw_bits(emitter)
        if not type.is_float:
            return cast(apply("shr", bits, 63) if type is Type.BOOL else bits, type)
        precision = 24 if type is Type.F32 else 53
        return apply("mul", cast(cast(apply("shr", bits, 64 - precision), Type.I64), type), 2.0**-precision)

    def draw_normal(self, emitter: Emitter, type: Type) -> Expr:
        """By the method of Box and Muller."""
        radius = apply(
            "sqrt", apply("mul", apply("simd_log", apply("sub", const(1, type), self.draw(emitter, type))), -2)
        )
        return emitter.let(apply("mul", radius, apply("simd_cos", apply("mul", self.draw(emitter, type), math.tau))))


def _scrambled(emitter: Emitter, bits: Expr) -> Expr:
    for shift, multiplier in _ROUNDS:
        bits = emitter.let(bits)
        bits = apply("mul", apply("xor", bits, apply("shr", bits, shift)), multiplier)
    bits = emitter.let(bits)
    return emitter.let(apply("xor", bits, apply("shr", bits, 31)), "bits")
