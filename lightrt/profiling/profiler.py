"""`Profiler`: named scopes, with the launches and compiles that ran in each."""

import functools
import inspect
import operator
import os
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from lightrt import _native
from lightrt.profiling import device_times, tree
from lightrt.profiling.drawing.page import Page, counted, duration
from lightrt.profiling.figures import Clock
from lightrt.profiling.labels import ProfileLabel
from lightrt.profiling.report import Report
from lightrt.profiling.trace import write_trace

P = ParamSpec("P")
R = TypeVar("R")


class TimedScope(_native.TimedScope):
    """A context manager and a decorator. While its profiler is not running, it does nothing."""

    __slots__ = ()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        suspends = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        if any(test(function) for test in suspends):
            raise TypeError(f"{function!r} returns before its body runs; use `with profiler.timeit(...)` inside it")

        @functools.wraps(function, updated=())
        def timed(*args: P.args, **kwargs: P.kwargs) -> R:
            with self:
                return function(*args, **kwargs)

        return timed


class Profiler(_native.Recorder, Report):
    """Times every launch and compile, on every thread, under the scope that it ran in.

        with lr.Profiler() as p:
            with p.timeit("step"):
                advance(x, v)
        print(p.table())

    Totals take no more memory however long it runs. For `save_trace`, it also keeps the first `trace_capacity`
    launches and scopes, at 56 bytes each. Entering it again adds to what it holds.
    """

    _trace_capacity: int
    _device_totals: device_times.Totals

    def __new__(cls, *, trace_capacity: int = 100_000) -> Self:
        if operator.index(trace_capacity) < 0:
            raise ValueError(f"trace_capacity cannot be negative, but is {trace_capacity}")
        self = super().__new__(cls, trace_capacity)
        self._trace_capacity = trace_capacity
        self._device_totals = {}
        return self

    if TYPE_CHECKING:

        def timeit(self, name: str, /) -> TimedScope: ...

    def __enter__(self) -> Self:
        self._start()
        device_times.start(self._device_totals)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        device_times.stop(self._device_totals)

    def get(self) -> dict[str, float]:
        """The inclusive seconds of "Total" and of each scope, kernel and compile, wherever it ran."""
        return {name: ns / 1e9 for name, ns in tree.inclusive_by_name(self._roots()).items()}

    def table(self) -> str:
        """The indented tree, as plain text."""
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        threads = [asdict(root) for root in self._roots()]
        return {
            "threads": threads,
            "device": {name: total._asdict() for name, total in self._device_times().items()},
            "clock": asdict(Clock.current()),
            "dropped_from_trace": self._dropped_by_kind(),
        }

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the timeline as JSON, for ui.perfetto.dev."""
        events = self._events()  # first, so that every node that they name exists
        with open(path, "w", encoding="ascii") as file:
            write_trace(file, self._read_nodes(), events, self._dropped_by_kind())

    def _new_scope(self, name: object) -> TimedScope:
        """`timeit` is native, and comes here for a name that it does not know."""
        if not isinstance(name, str):
            raise TypeError(f'timeit expects a name, as in timeit("step"), but got {name!r}')
        name = str.__str__(name)  # an exact string, even of a subclass
        scope: TimedScope = self._scopes.setdefault(name, TimedScope(ProfileLabel("scope", name), self))
        return scope

    def _read_nodes(self) -> list[tree.Node]:
        return [tree.Node(*each) for each in self._nodes()]

    def _roots(self) -> list[tree.Span]:
        return tree.grow(self._read_nodes())

    def _device_times(self) -> dict[str, device_times.Total]:
        device_times.collect()
        nodes = self._read_nodes()
        names = {node.label: name for node, name in zip(nodes, tree.name_nodes(nodes), strict=True)}
        totals = self._device_totals.copy()
        return {names.get(label, label.name): device_times.Total(*total) for label, total in totals.items()}

    def _dropped_by_kind(self) -> dict[str, int]:
        return dict(zip(("launches", "scopes"), self._dropped(), strict=True))

    def _page(self) -> Page:
        roots, clock = self._roots(), Clock.current()
        if not roots:
            return Page("The profiler has not run.")
        launches = sum(span.count for root in roots for _, span in root.walk() if span.kind in ("launch", "detour"))
        footnotes = [f"Exact: every launch was timed. Reading the {clock.name} costs {duration(clock.cost_ns)}."]
        if self._trace_capacity and any(dropped := self._dropped()):
            footnotes.append(
                f"The trace buffer is full, and dropped the last {counted(dropped[0], 'launch')} and "
                f"{counted(dropped[1], 'scope')}. The figures above include them."
            )
        title = f"Profile of {duration(roots[0].inclusive_ns)}, with {counted(launches, 'launch')}."
        tables = [tree.tabulate(roots)]
        if on_device := self._device_times():
            tables.append(device_times.tabulate(on_device))
            footnotes.append("The first table has the host's time, which includes recording two events for each stage.")
        return Page(title, tables, footnotes)
