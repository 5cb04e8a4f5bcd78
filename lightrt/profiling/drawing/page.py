"""What a report looks like, whatever draws it. Every string here is text, never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

#: What the segments of a bar stand for. Overheads are warm and the kernel is cool, so the split shows at a glance.
COLOURS = {
    "checks": "#d55e00",
    "lookup": "#e69f00",
    "context": "#d4c720",
    "kernel": "#0072b2",
    "output": "#cc79a7",
    "compile": "#009e73",
    "between": "#999999",
    "other": "#999999",
}


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[str]
    remarks: Sequence[str] = ()  # a quieter line beneath the cells
    depth: int = 0
    bar: Mapping[str, float] = field(default_factory=dict)  # fractions of the full width, by colour


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]  # the first is that of the names
    rows: Sequence[Row]

    @property
    def legend(self) -> list[str]:
        return [colour for colour in COLOURS if any(colour in row.bar for row in self.rows)]


@dataclass(frozen=True)
class Outline:
    """Lines, each with its depth. Those at depth 0 are headings."""

    lines: Sequence[tuple[int, str]]


@dataclass(frozen=True)
class Page:
    title: str
    blocks: Sequence[Table | Outline] = ()
    footnotes: Sequence[str] = ()


def printable(text: str) -> str:
    """With escapes for control characters, which would break a table or command a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def duration(ns: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if ns >= 0.9995 * scale:
            value = ns / scale
            return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"
    return f"{ns:.{int(0 < ns < 99.95)}f} ns"


def percent(part: float, whole: float = 1) -> str:
    return f"{part / whole if whole else 0:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")
