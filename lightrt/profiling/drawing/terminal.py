"""Draws a page as text, with rich."""

import io
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from lightrt.profiling.drawing.page import COLOURS, Outline, Page, Table, printable

_BLOCK = "\N{BLACK SQUARE}"
_BAR_WIDTH = 20
_NARROWEST_NAMES = 20
_GAP = _INDENT = 2
_UNLIMITED = 100_000


def plain_text(page: Page, destination: TextIO | None) -> str:
    """It fits `destination`, if that is a terminal."""
    console = Console(file=io.StringIO(), width=_room_in(destination), force_jupyter=False)
    return "\n".join(line.plain.rstrip() for line in _lines(page, console, may_draw_bars=False))


def show(page: Page, file: TextIO | None) -> None:
    file = file or sys.stdout
    if not file.isatty():
        print(plain_text(page, file), file=file)
        return
    console = Console(file=file, force_jupyter=False)
    for line in _lines(page, console, may_draw_bars=not console.options.ascii_only):
        console.print(line, soft_wrap=True)


def _room_in(file: TextIO | None) -> int:
    is_terminal = getattr(file, "isatty", bool)()  # sys.stdout may be None, or have only `write`
    return Console(file=file, force_jupyter=False).width if is_terminal else _UNLIMITED


def _lines(page: Page, console: Console, may_draw_bars: bool) -> Iterator[Text]:
    yield from _fold(console, console.width, page.title, style="bold")
    for block in page.blocks:
        if isinstance(block, Outline):
            yield Text()
            for depth, line in block.lines:
                yield from _fold(console, console.width, line, depth, "" if depth else "bold")
        else:
            for columns in _parts(block, console.width):
                yield Text()
                yield from _table(block, columns, console, may_draw_bars)
    if page.footnotes:
        yield Text()
    for footnote in page.footnotes:
        yield from _fold(console, console.width, footnote, style="dim")


def _fold(console: Console, width: int, text: str, depth: int = 0, style: str = "") -> list[Text]:
    """Further lines hang beneath the first. Indentation takes at most half of the width."""
    indent, whole = min(_INDENT * depth, width // 2), Text(printable(text), style)
    if indent + whole.cell_len <= width:
        return [Text.assemble(" " * indent, whole)]
    lines = whole.wrap(console, max(width - indent - 1, 1), overflow="fold")
    for line in lines:
        line.rstrip()
    return [Text.assemble(" " * (indent + bool(number)), line) for number, line in enumerate(lines)]


class _Column(NamedTuple):
    number: int  # among the cells of a row
    width: int  # with the gap before it


def _parts(table: Table, room: int) -> list[list[_Column]]:
    """The columns of figures, which are never cut. To fit, they close up, and then go on in a second table."""
    lines = [table.headings[1:], *(line for row in table.rows for line in (row.cells, row.remarks))]
    widths = [max(map(cell_len, cells)) for cells in itertools.zip_longest(*lines, fillvalue="")]
    gap = 1 if sum(widths) + len(widths) <= room < sum(widths) + _GAP * len(widths) else _GAP
    parts: list[list[_Column]] = []
    for number, width in enumerate(widths):
        if not parts or sum(column.width for column in parts[-1]) + gap + width > room:
            parts.append([])
        parts[-1].append(_Column(number, gap + width))
    return parts


def _table(table: Table, columns: Sequence[_Column], console: Console, may_draw_bars: bool) -> Iterator[Text]:
    """To fit, it gives up its bars first, then folds its names, and then puts each name above its figures."""
    figures_width = sum(column.width for column in columns)
    longest = max([cell_len(table.headings[0]), *(_INDENT * r.depth + cell_len(printable(r.name)) for r in table.rows)])
    spare = console.width - figures_width
    with_bars = may_draw_bars and bool(table.legend) and spare - longest >= _GAP + _BAR_WIDTH
    beside = min(longest, spare) if spare >= min(longest, _NARROWEST_NAMES) else 0

    def figures(cells: Sequence[str], style: str = "") -> list[Text]:
        line = "".join(cells[number].rjust(width) for number, width in columns if number < len(cells))
        return [Text(line, style)] if line.strip() else []

    def entry(name: str, depth: int, lines: list[Text], style: str = "") -> Iterator[Text]:
        names = _fold(console, beside or console.width, name, depth, style)
        if not beside:
            yield from names + lines
            return
        for left, right in itertools.zip_longest(names, lines, fillvalue=Text()):
            yield Text.assemble(left, " " * (beside - left.cell_len), right)

    yield from entry(table.headings[0], 0, figures(table.headings[1:], "bold"), "bold")
    yield Text("-" * (beside + figures_width))
    for row in table.rows:
        lines = figures(row.cells) + figures(row.remarks, "dim")
        if with_bars and lines:
            lines[0] = Text.assemble(lines[0], " " * _GAP, _bar(row.bar))
        yield from entry(row.name, row.depth, lines)
    if with_bars:
        yield Text("  ").join(Text.assemble((_BLOCK, COLOURS[name]), " ", name) for name in table.legend)


def _bar(fractions: Mapping[str, float]) -> Text:
    """Rounds the edges of the segments rather than their lengths, so that a full bar is always full."""
    bar = Text()
    for name, edge in zip(fractions, itertools.accumulate(fractions.values()), strict=True):
        bar.append(_BLOCK * (round(edge * _BAR_WIDTH) - len(bar)), COLOURS[name])
    return bar
