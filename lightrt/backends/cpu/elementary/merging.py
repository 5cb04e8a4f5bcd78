"""Turns neighbouring calls of one vector variant into one call of a wider variant.

A formula is a long chain in which each instruction waits for the one before, and the processor cannot look far enough
ahead to start on the next call. The vectoriser unrolls a loop and puts the copies of a call side by side. Once they are
merged, their instructions alternate, so the chains advance together.
"""

import itertools
import re
from typing import NamedTuple

from lightrt.backends.cpu.elementary import calls, vectors
from lightrt.backends.cpu.elementary.calls import Variant

#: A call of vectors, none of which is a constant.
_LINE = re.compile(rf"\s*(%[\w.]+) = (?:tail )?{calls.CALL}((?:<\d+ x \w+> %[\w.]+(?:, )?)+)\)")


class _Call(NamedTuple):
    line: str
    variant: Variant | None = None  # None for any other line
    result: str = ""
    args: tuple[str, ...] = ()


def merge_calls(text: str, most_bits: int) -> str:
    """`text` is a module as LLVM prints it. No merged vector has more bits than are given."""
    lines: list[str] = []
    for variant, run in itertools.groupby(map(_parse, text.split("\n")), lambda call: call.variant):
        pending = list(run)
        if variant is None:
            lines += (call.line for call in pending)
            continue
        while pending:
            count = _mergeable(pending[: most_bits // variant.bits])
            lines += _merged(variant, pending[:count], f"%merged.{len(lines)}") if count > 1 else [pending[0].line]
            del pending[:count]
    merged = "\n".join(lines)
    undeclared = (each for each in calls.count_in(merged) if f"@{each.symbol}(" not in text)
    return "\n".join([merged, *(f"declare {each.signature}" for each in undeclared)])


def _parse(line: str) -> _Call:
    if not (match := _LINE.match(line)):
        return _Call(line)
    result, *variant, args = match.groups()
    return _Call(line, Variant.parse(*variant), result, tuple(re.findall(r"%[\w.]+", args)))


def _mergeable(run: list[_Call]) -> int:
    """How many of the first calls to merge: a power of two, of which none takes the result of another."""
    results: set[str] = set()
    for call in run:
        if results.intersection(call.args):
            break
        results.add(call.result)
    return 1 << max(len(results), 1).bit_length() - 1


def _merged(variant: Variant, group: list[_Call], name: str) -> list[str]:
    wide = variant._replace(width=variant.width * len(group))
    type = vectors.vector_type(wide.type, wide.width)
    lines: list[str] = []

    def value(instruction: str) -> str:
        lines.append(f"{name}.{len(lines)} = {instruction}")
        return lines[-1].partition(" ")[0]

    columns = zip(*(call.args for call in group), strict=True)
    args = [f"{type} {vectors.join(value, variant.type, variant.width, column)}" for column in columns]
    result = value(f"call {type} @{wide.symbol}({', '.join(args)})")
    for index, call in enumerate(group):
        lines.append(f"{call.result} = {vectors.piece(wide.type, wide.width, result, variant.width, index)}")
    return lines
