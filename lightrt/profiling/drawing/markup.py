"""Draws a page as HTML. Styles are inline and text takes the page's colour, to suit any notebook and theme."""

import html
import itertools
from collections.abc import Mapping

from lightrt.profiling.drawing.page import COLOURS, Outline, Page, Row, Table, printable

_PAGE = "font: 13px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-x: auto"
_CELL = "padding: 3px 8px; border-bottom: 1px solid #8883; vertical-align: top"
_FIGURE = f"{_CELL}; text-align: right; white-space: nowrap"
_NAME = f"{_CELL}; text-align: left; overflow-wrap: anywhere; min-width: 13em"
_BAR = f"{_CELL}; vertical-align: middle; width: 220px; min-width: 60px"  # it shrinks, since half a bar would mislead
_QUIET = "opacity: .65"


def render(page: Page) -> str:
    blocks = (_outline(block) if isinstance(block, Outline) else _table(block) for block in page.blocks)
    return _tag(
        "div",
        _PAGE,
        _tag("div", "font-weight: 600; font-size: 14px", _text(page.title)),
        *(_tag("div", "margin: 10px 0", block) for block in blocks),
        *(_tag("div", _QUIET, _text(footnote)) for footnote in page.footnotes),
    )


def _text(text: str) -> str:
    # A notebook would typeset what lies between two dollar signs, unless they are in different elements.
    escaped = html.escape(printable(text)).replace("$", "<span>$</span>")
    return escaped.encode("ascii", "xmlcharrefreplace").decode()


def _tag(name: str, style: str, *content: str) -> str:
    return f'<{name} style="{style}">{"".join(content)}</{name}>'


def _outline(outline: Outline) -> str:
    return "".join(
        _tag("div", f"margin-left: {1.2 * depth:g}em" if depth else "font-weight: 600", _text(line))
        for depth, line in outline.lines
    )


def _table(table: Table) -> str:
    first, *others = table.headings
    headings = [_tag("th", f"{_CELL}; text-align: left", _text(first))]
    headings += (_tag("th", _FIGURE, _text(heading)) for heading in [*others, ""])
    legend = (
        _tag("span", f"color: {COLOURS[name]}", "&#9632; ") + _tag("span", "margin-right: 1em", name)
        for name in table.legend
    )
    rows = _tag("table", "border-collapse: collapse; font: inherit", _tag("tr", "", *headings), *map(_row, table.rows))
    return rows + _tag("div", "padding: 4px 8px", *legend)


def _row(row: Row) -> str:
    name = _tag("td", f"{_NAME}; padding-left: {8 + 16 * row.depth}px", _text(row.name))
    cells = (
        _tag("td", _FIGURE, _text(cell), _tag("div", _QUIET, _text(remark)))
        for cell, remark in itertools.zip_longest(row.cells, row.remarks, fillvalue="")
    )
    return _tag("tr", "", name, *cells, _tag("td", _BAR, _bar(row.bar)))


def _bar(fractions: Mapping[str, float]) -> str:
    segments = (
        f'<div title="{name}: {fraction:.1%}" style="width: {fraction:.2%}; background: {COLOURS[name]}"></div>'
        for name, fraction in fractions.items()
    )
    return _tag("div", "display: flex; height: 12px", *segments)
