"""One report from those of several processes."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from lightrt.profiling.advice import advise
from lightrt.profiling.callers import summed_loops
from lightrt.profiling.compiles import CompileReport
from lightrt.profiling.estimates import Estimate
from lightrt.profiling.figures import BatchedReport, Clock, KernelReport, SpecializationReport, Timings
from lightrt.profiling.labels import STEPS, Namesakes
from lightrt.profiling.overhead import OverheadReport, joined_lines, launch_figures, summed_calls

R = TypeVar("R", OverheadReport, CompileReport)
T = TypeVar("T")


def merge_reports(reports: Iterable[R]) -> R:
    """Combine overhead reports, or compile reports, such as those that workers have sent back.

    Between processes a kernel is known only by its `__qualname__`, so all the kernels of one name share a row.
    """
    given: list[Any] = list(reports)
    if not given:
        raise ValueError("merge_reports needs at least one report")
    if (kinds := set(map(type, given))) not in ({OverheadReport}, {CompileReport}):
        received = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(f"merge_reports expects overhead reports or compile reports, all alike, but got {received}")
    merged: Any = _overhead(given) if OverheadReport in kinds else _compiles(given)
    return merged  # type: ignore[no-any-return]


def _compiles(reports: Sequence[CompileReport]) -> CompileReport:
    return CompileReport(tuple(each for report in reports for each in report.compiles))


def _overhead(reports: Sequence[OverheadReport]) -> OverheadReport:
    clock = max((report.clock for report in reports), key=lambda each: each.resolution_ns)
    rows = (row for report in reports for row in report.kernels.items())
    by_name = _grouped(rows, key=lambda row: Namesakes.original(row[0]))
    return OverheadReport({name: _kernel([row for _, row in alike], clock) for name, alike in by_name.items()}, clock)


def _kernel(rows: Sequence[KernelReport], clock: Clock) -> KernelReport:
    def joined(field: str) -> list[Any]:
        return [each for row in rows for each in getattr(row, field)]

    device_launches = sum(row.device_launches for row in rows)
    routed = next((row for row in rows if row.route != "lightrt"), rows[0])
    by_signature = _grouped(joined("specializations"), key=lambda each: (each.signature, each.reason))
    report = KernelReport(
        **_timings(rows, clock),
        slow_launches=sum(row.slow_launches for row in rows),
        slow_reasons=dict(sum((Counter(row.slow_reasons) for row in rows), Counter())),
        recompile_reasons=tuple(dict.fromkeys(joined("recompile_reasons"))),
        devices=tuple(dict.fromkeys(joined("devices"))),
        device_launches=device_launches,
        device_ns=sum(row.device_launches * row.device_ns for row in rows) / max(device_launches, 1),
        route=routed.route,
        route_reason=routed.route_reason,
        serial_loops=tuple(dict.fromkeys(joined("serial_loops"))),
        inside=_batched(joined("inside")),
        advice=(),
        library_calls=summed_calls(joined("library_calls")),
        array_lines=joined_lines(joined("array_lines")),
        calling_loops=summed_loops(joined("calling_loops")),
        _causes=frozenset(joined("_causes")),
        specializations=tuple(
            SpecializationReport(**_timings(alike, clock), signature=signature, reason=reason)
            for (signature, reason), alike in by_signature.items()
        ),
    )
    return replace(report, advice=tuple(advise(report, max(report.slow_launches - report.compiles, 0))))


def _timings(rows: Sequence[Timings], clock: Clock) -> dict[str, Any]:
    whole = Estimate()
    for row in rows:
        step_ns = [row.launches * ns for ns in row.steps.values()]
        busy = frozenset(STEPS).difference(row.idle)
        between = row._intervals, row._intervals * row.between_ns, row._pause_ns
        whole.add(Estimate(row.launches, row.timed_launches, step_ns, Counter(row._histogram), busy, *between))
    totals = {field: sum(getattr(row, field) for row in rows) for field in ("compiles", "cache_hits", "compile_ns")}
    return launch_figures(whole, clock) | totals


def _batched(rows: Iterable[BatchedReport]) -> tuple[BatchedReport, ...]:
    merged = []
    for (name, line), alike in _grouped(rows, key=lambda row: (row.name, row.line)).items():
        launches = sum(row.launches for row in alike)
        mean = sum(row.launches * row.kernel_ns for row in alike) / launches
        inside, fused = _batched(x for row in alike for x in row.inside), sum(row.fused_launches for row in alike)
        merged.append(BatchedReport(name, line, launches, mean, inside, fused, max(row.not_fused for row in alike)))
    return tuple(merged)


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
