"""The table of `lightrt advise`."""

import linecache
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lightrt.advisor.findings import Finding
from lightrt.profiling.drawing.page import Outline, Page, Row, Table, counted, duration, percent
from lightrt.profiling.report import Report

_ON_DECORATORS = (
    "Import lightrt as lr. Each gain is of one call, and leaves out loading lightrt and compiling.",
    "Only that call was checked. Under a decorator, ints have 64 bits and a list is no longer taken for an array.",
)


class AdviceReport(Report):
    def __init__(self, findings: Sequence[Finding], seconds: float, untried: int) -> None:
        self._findings, self._seconds, self._untried = findings, seconds, untried

    def to_dict(self) -> dict[str, Any]:
        return {"run_ns": round(self._seconds * 1e9), "functions": list(map(_as_dict, self._findings))}

    def _page(self) -> Page:
        run = duration(self._seconds * 1e9)
        footnotes = [f"Interrupted, with {counted(self._untried, 'function')} still to try."] * bool(self._untried)
        if not self._findings:
            footnotes.append("Only the main thread of the main process is watched.")
            return Page(f"No advice: no launch-bound function was found in this run of {run}.", footnotes=footnotes)
        title = f"This run of {run} has launch-bound code, but something stands in the way of compiling it."
        if advised := [each for each in self._findings if each.verdict.decorator]:
            saving = percent(min(sum(each.saving for each in advised), 1))
            title = f"{counted(len(advised), 'decorator')} would save about {saving} of this profiled run of {run}."
            footnotes += _ON_DECORATORS
        table = Table(("function", "calls", "of the run", "add", "gain"), list(map(_row, self._findings)))
        notes = [line for each in self._findings for line in _notes(each)]
        return Page(title, [table, *[Outline(notes)] * bool(notes)], footnotes)


def _line_of_def(finding: Finding) -> int:
    """A decorated function's code begins at its first decorator, which is just where the new one goes."""
    code = finding.observed.code
    return finding.verdict.line if code.co_name == "<module>" else code.co_firstlineno


def _as_dict(finding: Finding) -> dict[str, Any]:
    code, verdict = finding.observed.code, finding.verdict
    obstacle = {"reason": verdict.obstacle, "file": verdict.file or None, "line": verdict.line or None}
    return {
        "function": code.co_qualname,
        "file": code.co_filename,
        "line": _line_of_def(finding),
        "calls": finding.observed.calls,
        "share": finding.share,
        "decorator": verdict.decorator or None,
        "gain": finding.gain if verdict.decorator else None,
        "checked": verdict.is_checked,
        "caveat": verdict.caveat or None,
        "obstacle": obstacle if verdict.obstacle else None,
    }


def _row(finding: Finding) -> Row:
    code, verdict = finding.observed.code, finding.verdict
    name = f"{code.co_qualname} ({Path(code.co_filename).name}:{_line_of_def(finding)})"
    cells = f"{finding.observed.calls:,}", percent(finding.share)
    if not verdict.decorator:
        return Row(name, (*cells, f"see line {verdict.line}" if verdict.line else "see below", "-"))
    remarks = (
        "",
        "",
        "above @njit" * finding.observed.is_njit,
        f"{duration(verdict.plain_ns)} to {duration(verdict.compiled_ns)}",
    )
    return Row(name, (*cells, verdict.decorator, f"{finding.gain:,.{int(finding.gain < 10)}f}x"), remarks)


def _notes(finding: Finding) -> Iterator[tuple[int, str]]:
    verdict = finding.verdict
    unchecked = "its answer could not be checked, since rounding alone changes Python's own"
    if notes := list(filter(None, [verdict.obstacle or unchecked * (not verdict.is_checked), verdict.caveat])):
        yield 0, finding.observed.code.co_qualname
        yield from ((1, each) for each in notes)
    if verdict.line:
        yield 1, f"{Path(verdict.file).name}:{verdict.line}: {linecache.getline(verdict.file, verdict.line).strip()}"
