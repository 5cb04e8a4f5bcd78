"""The compile report: the nested passes of each compile."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from lightrt._stored import Record
from lightrt.profiling.drawing.page import Outline, Page, counted, duration, percent
from lightrt.profiling.passes import Pass
from lightrt.profiling.records import all_records
from lightrt.profiling.report import Report


@dataclass(frozen=True)
class PassReport(Record):
    name: str
    total_ns: int
    self_ns: int
    passes: tuple["PassReport", ...]


@dataclass(frozen=True)
class Compile(PassReport):
    """One launch that found no code. Its name is the kernel's."""

    signature: str
    reason: str
    cache_hit: bool  # its code came from the disk cache

    @property
    def _heading(self) -> str:
        return f"{self.name}({self.signature}): {self.reason}{'; from the disk cache' * self.cache_hit}"


@dataclass(frozen=True)
class CompileReport(Report, Record):
    compiles: tuple[Compile, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _page(self) -> Page:
        if not self.compiles:
            return Page("No kernel has been compiled.")
        total = sum(each.total_ns for each in self.compiles)
        return Page(
            f"{counted(len(self.compiles), 'compile')} took {duration(total)}.",
            [Outline([(0, each._heading), *_lines(each, 1, total, total)]) for each in self.compiles],
            ["name: total [self] (% of all; % of parent)"],
        )


def compile_report() -> CompileReport:
    """Where the time of each compile has gone, since the start or the last `reset_overhead()`."""
    compiles = []
    for record in all_records():
        for miss in list(record.misses):
            root, made = _report(record.name, miss.passes), miss.specialization
            compiles.append(
                Compile(**vars(root), signature=made.signature, reason=made.reason, cache_hit=made.came_from_disk)
            )
    return CompileReport(tuple(compiles))


def _report(name: str, timed: Pass) -> PassReport:
    children = tuple(_report(*child) for child in timed.children.items())
    return PassReport(name, timed.ns, timed.ns - sum(child.total_ns for child in children), children)


def _lines(node: PassReport, depth: int, all_ns: int, parent_ns: int) -> Iterator[tuple[int, str]]:
    shares = f"{percent(node.total_ns, all_ns)}; {percent(node.total_ns, parent_ns)}"
    yield depth, f"{node.name}: {duration(node.total_ns)} [{duration(node.self_ns)}] ({shares})"
    for child in node.passes:
        yield from _lines(child, depth + 1, all_ns, node.total_ns)
