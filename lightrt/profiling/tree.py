"""A profile as a tree of spans for each thread, whose exclusive times add up exactly to its total."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lightrt.profiling.drawing.page import Row, Table, duration, percent
from lightrt.profiling.labels import STEPS, Namesakes, ProfileLabel

TOTAL, OUTSIDE, CLOCK = "Total", "(outside any launch)", "(reading the clock)"


class Node(NamedTuple):
    """As the recorder keeps it. See native/profile/recorder.h."""

    label: ProfileLabel | None
    parent: int
    calls: int
    ns: int
    step_ns: tuple[int, ...]


@dataclass
class Span:
    """Everything of one name at one place in the tree."""

    name: str
    kind: str  # a label's, or "thread", "step", "clock" or "outside"
    count: int
    inclusive_ns: int
    exclusive_ns: int
    children: list["Span"] = field(default_factory=list)

    def adopt(self, child: "Span") -> None:
        self.children.append(child)
        self.exclusive_ns -= child.inclusive_ns

    def adopt_leaf(self, name: str, kind: str, ns: int) -> None:
        self.adopt(Span(name, kind, 0, ns, ns))

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Span"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)


def name_nodes(nodes: Sequence[Node]) -> list[str]:
    namesakes = {kind: Namesakes() for kind in ("launch", "detour", "compile")}
    names: dict[ProfileLabel, str] = {}
    for label in dict.fromkeys(node.label for node in nodes if node.label):
        names[label] = namesakes[label.kind].distinguish(label.name) if label.kind in namesakes else label.name
    threads = (f"thread {number}" for number in range(1, len(nodes) + 1))
    return [names[node.label] if node.label else next(threads) for node in nodes]


def grow(nodes: Sequence[Node]) -> list[Span]:
    """The root of each thread. The first is that of the thread that started the profiler."""
    spans: list[Span] = []
    for node, name in zip(nodes, name_nodes(nodes), strict=True):
        span = Span(name if spans else TOTAL, node.label.kind if node.label else "thread", node.calls, node.ns, node.ns)
        if node.label:
            spans[node.parent].adopt(span)
        if span.kind == "launch":
            for step, ns in zip(STEPS, node.step_ns, strict=True):
                span.adopt_leaf(step, "step", ns)
        spans.append(span)
    for span in spans:
        if span.kind == "launch":
            span.adopt_leaf(CLOCK, "clock", span.exclusive_ns)
        elif span.kind == "thread":
            span.adopt_leaf(OUTSIDE, "outside", span.exclusive_ns)
    return [span for span in spans if span.kind == "thread"]


def inclusive_by_name(roots: Sequence[Span]) -> Counter[str]:
    """A name within itself, as in recursion, counts once. A namesake of the total gets its kind added."""
    totals = Counter({root.name: root.inclusive_ns for root in roots[:1]})
    pending = [(child, frozenset[str]()) for root in roots for child in root.children]
    for span, enclosing in pending:
        if span.kind in ("scope", "launch", "detour", "compile") and span.name not in enclosing:
            totals[f"{TOTAL} ({span.kind})" if span.name == TOTAL else span.name] += span.inclusive_ns
        pending += ((child, enclosing | {span.name}) for child in span.children)
    return totals


def tabulate(roots: Sequence[Span]) -> Table:
    rows = [row for root in roots for row in _rows(root, root, 0)]
    return Table(("name", "count", "inclusive", "exclusive", "of total", "each"), rows)


def _rows(span: Span, root: Span, depth: int, launches: int = 0) -> Iterator[Row]:
    count = span.count or launches
    each = span.inclusive_ns / count if count else None
    cells = (
        f"{span.count:,}" if span.count else "",
        duration(span.inclusive_ns),
        duration(span.exclusive_ns) if span.exclusive_ns or not span.children else "",
        percent(span.inclusive_ns, root.inclusive_ns),
        ""
        if each is None
        else "idle"
        if span.kind == "step" and span.name != "kernel" and not each
        else duration(each),
    )
    bar: defaultdict[str, float] = defaultdict(float)
    for _, part in span.walk():
        bar[_colour(part)] += part.exclusive_ns / max(root.inclusive_ns, 1)
    yield Row(span.name, cells, depth=depth, bar={colour: share for colour, share in bar.items() if share})
    for child in span.children:
        yield from _rows(child, root, depth + 1, span.count)


def _colour(span: Span) -> str:
    return span.name if span.kind == "step" else "compile" if span.kind in ("compile", "pass") else "other"
