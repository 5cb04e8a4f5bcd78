"""The one table that a run ends with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import StringIO
from typing import Self

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from benchmarks.harness.rounds import Result
from benchmarks.harness.targets import Target

VERDICT_STYLES = {"met": "green", "MISSED": "bold red", "skipped": "yellow", "": ""}


@dataclass(frozen=True)
class Row:
    case: str
    ours: str = ""
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""

    @classmethod
    def of_result(cls, case: str, result: Result, target: Target | None) -> Self:
        row = cls.of_ratio(case, result.mode, result.ratio, target)
        return replace(row, ours=_time(result.our_seconds), theirs=_time(result.their_seconds))

    @classmethod
    def of_ratio(cls, case: str, peer: str, ratio: float, target: Target | None) -> Self:
        # Judged on the digits shown, so that a verdict never contradicts its row.
        factor = round(max(ratio, 1 / ratio), 2)
        ratio = factor if ratio > 1 else 1 / factor
        row = cls(case, peer=peer, ratio=f"{factor:,.2f}x {'slower' if ratio > 1 else 'faster'}")
        return row.judged(target.text, ratio <= target.highest_ratio) if target else row

    @classmethod
    def of_missing_peer(cls, case: str, peer: str, reason: str, target: Target | None) -> Self:
        return cls(case, "", peer, reason, "", target.text if target else "", "skipped")

    def judged(self, target: str, met: bool) -> Self:
        return replace(self, target=target, verdict="met" if met else "MISSED")


def render(rows: Sequence[Row], *, colour: bool) -> str:
    table = Table(
        "case",
        Column("lightrt", justify="right"),
        "peer",
        Column("its time", justify="right"),
        Column("lightrt is", justify="right"),
        Column("target", justify="right"),
        "",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    previous = None
    for row in rows:
        cells = (row.case if row.case != previous else "", row.ours, row.peer, row.theirs, row.ratio)
        table.add_row(*map(Text, (*cells, row.target)), Text(row.verdict, VERDICT_STYLES[row.verdict]))
        previous = row.case
    output = StringIO()
    # Wider than any row: in a narrow terminal or a pipe, rich would otherwise cut the figures short.
    Console(file=output, width=1000, force_terminal=colour).print(table)
    verdicts = [row.verdict for row in rows]
    met, missed = verdicts.count("met"), verdicts.count("MISSED")
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    note = "A ratio is the median of per-round ratios, so it need not equal the ratio of the median times."
    return "\n".join([*lines, "", note, f"{met} of {met + missed} targets met"])


def _time(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.2f} {unit}"
    return f"{seconds * 1e9:.1f} ns"
