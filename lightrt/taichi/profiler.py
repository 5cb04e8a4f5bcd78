"""`ti.profiler`: Taichi's views of the `lightrt.Profiler` that `ti.init(kernel_profiler=True)` starts.

Its counts and totals cover every launch. Single launches come from its trace, which keeps the first 100,000.
"""

import math
import resource
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

from lightrt.profiling import device_times
from lightrt.profiling.compiles import compile_report
from lightrt.profiling.drawing import terminal
from lightrt.profiling.drawing.page import Page, Row, Table, counted, duration, percent
from lightrt.profiling.figures import Clock
from lightrt.profiling.labels import STEPS
from lightrt.profiling.overhead import reset_overhead
from lightrt.profiling.profiler import Profiler
from lightrt.taichi import settings
from lightrt.taichi.missing import missing

__all__ = [
    "clear_kernel_profiler_info",
    "clear_scoped_profiler_info",
    "get_kernel_profiler_total_time",
    "print_kernel_profiler_info",
    "print_memory_profiler_info",
    "print_scoped_profiler_info",
    "query_kernel_profiler_info",
    "set_kernel_profiler_toolkit",
]

_KERNEL = STEPS.index("kernel")


@dataclass(frozen=True)
class KernelProfilerQueryResult:
    """In milliseconds. On a GPU only the sum of the launches is known, so `min` and `max` are NaN."""

    counter: int = 0
    min: float = 0.0
    max: float = 0.0
    avg: float = 0.0


def print_kernel_profiler_info(mode: str = "count") -> None:
    """A row for each kernel, the costliest first; or with "trace", a row for each launch."""
    if mode not in ("count", "trace"):
        raise ValueError(f"mode must be 'count' or 'trace', but is {mode!r}")
    if profiler := _running():
        terminal.show(_count_page(profiler) if mode == "count" else _trace_page(profiler), None)


def query_kernel_profiler_info(name: str) -> KernelProfilerQueryResult | None:
    """`name` is a kernel's `__name__` or `__qualname__`. All the kernels of that name count as one."""
    if not (profiler := _running()):
        return None
    found = [each for known, each in _by_kernel(profiler).items() if f".{known}".endswith(f".{name}")]
    if not (count := sum(each.counter for each in found)):
        return KernelProfilerQueryResult()
    least, most = min(each.min for each in found), max(each.max for each in found)
    return KernelProfilerQueryResult(count, least, most, sum(map(_total_ms, found)) / count)


def get_kernel_profiler_total_time() -> float:
    """In seconds."""
    return sum(map(_total_ms, _by_kernel(profiler).values())) / 1e3 if (profiler := _running()) else 0.0


def clear_kernel_profiler_info() -> None:
    if _running():
        settings.restart_profiler(True)


def set_kernel_profiler_toolkit(toolkit_name: str = "default") -> bool:
    """Whether that toolkit is now in use. There is only the default one."""
    return _running() is not None and toolkit_name == "default"


def print_scoped_profiler_info() -> None:
    """The host's own work, which is compiling: `lightrt.compile_report()`."""
    compile_report().show()


def clear_scoped_profiler_info() -> None:
    reset_overhead()


def print_memory_profiler_info() -> None:
    """Fields are numpy's or cupy's arrays, so their memory is that of the process, or of cupy's pool."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of this process: {peak:,} bytes")
    if (library := settings.array_library()).__name__ == "cupy":
        print(f"Arrays on the GPU: {library.get_default_memory_pool().used_bytes():,} bytes")


def _running() -> Profiler | None:
    if settings.profiler is None:
        warnings.warn("the kernel profiler is off; call ti.init(kernel_profiler=True)", stacklevel=3)
    return settings.profiler


def _total_ms(result: KernelProfilerQueryResult) -> float:
    return result.avg * result.counter


def _launches(profiler: Profiler) -> list[tuple[str, int, int]]:
    """For each launch in the trace: its kernel, and the start and the length of its kernel step, in nanoseconds."""
    events = profiler._events()  # first, so that every node that they name exists
    labels = [node.label for node in profiler._read_nodes()]
    reading = round(Clock.current().cost_ns)  # the totals have had it taken off already
    return [
        (label.name, stamps[_KERNEL], max(stamps[_KERNEL + 1] - stamps[_KERNEL] - reading, 0))
        for number, *stamps in events
        if (label := labels[number]) and label.kind == "launch"
    ]


def _by_kernel(profiler: Profiler) -> dict[str, KernelProfilerQueryResult]:
    counts, totals = Counter[str](), dict[str, float]()
    for node in profiler._read_nodes():
        if node.label and node.label.kind == "launch":
            counts[node.label.name] += node.calls
            totals[node.label.name] = totals.get(node.label.name, 0) + node.step_ns[_KERNEL]
    singles: dict[str, list[float]] = {name: [] for name in counts}
    for name, _, ns in _launches(profiler):
        singles.get(name, []).append(ns)

    device_times.collect()
    on_gpu: dict[str, float] = {}
    for label, (_, device_ns) in profiler._device_totals.copy().items():
        on_gpu[label.name] = on_gpu.get(label.name, 0) + device_ns

    def result(name: str, count: int) -> KernelProfilerQueryResult:
        mean = on_gpu.get(name, totals[name]) / count
        # The mean lies between the true extremes, also where the trace has dropped those.
        times = [math.nan] if name in on_gpu or not singles[name] else [*singles[name], mean]
        return KernelProfilerQueryResult(count, min(times) / 1e6, max(times) / 1e6, mean / 1e6)

    return {name: result(name, count) for name, count in counts.items() if count}


def _count_page(profiler: Profiler) -> Page:
    results = sorted(_by_kernel(profiler).items(), key=lambda item: -_total_ms(item[1]))
    whole = sum(_total_ms(each) for _, each in results)
    rows = []
    for name, each in results:
        times = ("" if math.isnan(ms) else duration(ms * 1e6) for ms in (_total_ms(each), each.min, each.avg, each.max))
        rows.append(Row(name, (percent(_total_ms(each), whole), f"{each.counter:,}", *times)))
    table = Table(("kernel", "of total", "count", "total", "min", "avg", "max"), rows)
    return Page(f"{counted(len(rows), 'kernel')} ran for {duration(whole * 1e6)}.", [table], _footnotes(profiler))


def _trace_page(profiler: Profiler) -> Page:
    launches = _launches(profiler)
    rows = [Row(name, (duration(start - launches[0][1]), duration(ns))) for name, start, ns in launches]
    table = Table(("kernel", "start", "time on the host"), rows)
    return Page(f"Trace of {counted(len(rows), 'launch')}.", [table], _footnotes(profiler))


def _footnotes(profiler: Profiler) -> list[str]:
    dropped = profiler._dropped_by_kind()["launches"]
    return [f"The trace, min and max leave out the last {counted(dropped, 'launch')}."] if dropped else []


def __getattr__(name: str) -> Any:
    raise missing("ti.profiler", name)
