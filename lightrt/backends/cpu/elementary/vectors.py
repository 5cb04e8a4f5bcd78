"""LLVM's vector types, and the instructions that join and cut vectors. Those cost nothing at a register's edge."""

from collections.abc import Callable, Sequence

from lightrt.backends.cpu.assembly import llvm_type
from lightrt.compiler.ir import Type


def vector_type(type: Type, width: int) -> str:
    return llvm_type(type) if width == 1 else f"<{width} x {llvm_type(type)}>"


def _shuffle(type: str, first: str, second: str, lanes: range) -> str:
    mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
    return f"shufflevector {type} {first}, {type} {second}, {mask}"


def piece(type: Type, width: int, vector: str, piece_width: int, index: int) -> str:
    """The instruction that gives one of a vector's equal pieces."""
    return _shuffle(vector_type(type, width), vector, "poison", range(index * piece_width, (index + 1) * piece_width))


def join(value: Callable[[str], str], type: Type, width: int, pieces: Sequence[str]) -> str:
    """Of pieces of that width, whose number is a power of two. `value` writes an instruction and names its result."""
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [value(_shuffle(vector_type(type, width), *pair, range(2 * width))) for pair in pairs]
        width *= 2
    return pieces[0]
