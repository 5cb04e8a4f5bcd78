"""Writes the call of an elementary function. The text is the same for every processor."""

import re
from collections import Counter
from typing import NamedTuple

from lightrt.backends.cpu.assembly import PREFIX, Function, llvm_type
from lightrt.backends.cpu.elementary.vectors import vector_type
from lightrt.compiler.ir import Type

#: The widths that the vectorisers may choose from.
_WIDTHS = (2, 4, 8, 16)

PURE = "nounwind willreturn speculatable memory(none)"

#: Matches a call up to its arguments. The groups are for `Variant.parse`.
CALL = rf"call [^@\n]*@{PREFIX}\.(\w+)\.(f32|f64)\.x(\d+)\("


class Variant(NamedTuple):
    """A function at one type and one vector width. The scalar form has the width 1."""

    name: str
    type: Type
    width: int

    @classmethod
    def parse(cls, name: str, type: str, width: str) -> "Variant":
        return cls(name, Type[type.upper()], int(width))

    @property
    def symbol(self) -> str:
        return f"{PREFIX}.{self.name}.{self.type}.x{self.width}"

    @property
    def bits(self) -> int:
        return self.width * self.type.bits

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("%x", "%y") if self.name.startswith("pow") else ("%x",)

    @property
    def signature(self) -> str:
        type = vector_type(self.type, self.width)
        return f"{type} @{self.symbol}({', '.join(f'{type} {name}' for name in self.parameters)}) {PURE}"


def call(out: Function, name: str, args: list[str], type: Type) -> str:
    scalar_symbol, mappings = Variant(name, type, 1).symbol, []
    for width in _WIDTHS:
        symbol, vector = Variant(name, type, width).symbol, vector_type(type, width)
        out.module.keep(out.module.declare(symbol, vector, [vector] * len(args), PURE))
        mappings.append(f"_ZGV_LLVM_N{width}{'v' * len(args)}_{scalar_symbol}({symbol})")  # N is for unmasked
    scalar = llvm_type(type)
    attributes = f'{PURE} "vector-function-abi-variant"="{",".join(mappings)}"'
    callee = out.module.declare(scalar_symbol, scalar, [scalar] * len(args), attributes)
    out.prefer_wide_vectors()
    return out.value(f"call {scalar} {callee}({', '.join(f'{scalar} {arg}' for arg in args)})")


def are_declared_in(text: str) -> bool:
    return f"@{PREFIX}." in text


def count_in(text: str) -> Counter[Variant]:
    """How many calls of each variant some LLVM assembly holds."""
    return Counter(Variant.parse(*groups) for groups in re.findall(CALL, text))
