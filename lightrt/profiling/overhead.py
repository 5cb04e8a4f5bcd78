"""The overhead report: how the time of each kernel's launches divides, and why."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from lightrt import _native
from lightrt._stored import Record
from lightrt.profiling import device_times
from lightrt.profiling.advice import advise
from lightrt.profiling.callers import calling_loops, summed_loops
from lightrt.profiling.drawing.page import Page
from lightrt.profiling.estimates import Estimate, estimate_all
from lightrt.profiling.figures import BatchedReport, Clock, KernelReport, LibraryCallReport, SpecializationReport
from lightrt.profiling.labels import STEPS, Namesakes
from lightrt.profiling.overhead_page import overhead_page
from lightrt.profiling.records import ArrayLine, KernelRecord, LaunchSite, Miss, SpecializationRecord, all_records
from lightrt.profiling.report import Report


@dataclass(frozen=True)
class OverheadReport(Report, Record):
    kernels: Mapping[str, KernelReport]
    clock: Clock

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda items: {key: value for key, value in items if key[0] != "_"})

    def _page(self) -> Page:
        return overhead_page(self.kernels, self.clock)


def overhead_report(*, specializations: bool = False) -> OverheadReport:
    """Where the time of each kernel's launches has gone, since the start or the last `reset_overhead()`.

    With `specializations`, each kernel also has a row for each of its specialisations.
    """
    device_times.collect()
    clock, namesakes = Clock.current(), Namesakes()
    # Copies, since another thread may be compiling.
    records = {record: list(record.specializations) for record in all_records()}
    estimates = estimate_all([each.counters for each in made] for made in records.values())
    reports = ((each.name, _summarize(each, made, estimates, clock, specializations)) for each, made in records.items())
    return OverheadReport({namesakes.distinguish(name): report for name, report in reports if report.launches}, clock)


def reset_overhead() -> None:
    """Start the overhead report and the compile report again. Compiled code stays."""
    device_times.reset()
    for record in all_records():
        record.reset()


def _summarize(
    record: KernelRecord,
    specializations: Sequence[SpecializationRecord],
    estimates: Mapping[_native.Counters, Estimate],
    clock: Clock,
    in_detail: bool,
) -> KernelReport:
    misses, slow_paths = list(record.misses), record.slow_paths.copy()
    whole, parts = Estimate(launches=slow_paths.total()), []
    for each in specializations:
        whole.add(estimate := estimates[each.counters])
        if each.slow_path:
            slow_paths[each.slow_path] += estimate.launches
        if in_detail and estimate.launches:
            timings = _timings(estimate, [miss for miss in misses if miss.specialization is each], clock)
            parts.append(SpecializationReport(**timings, signature=each.signature, reason=each.reason))

    slow = Counter(miss.specialization.reason for miss in misses) + slow_paths
    later = (miss.specialization for miss in misses if miss.specialization is not specializations[0])
    adopted = [each for each in specializations if each.route != "lightrt"]
    device_launches, device_ns = device_times.since_reset(record.label)
    report = KernelReport(
        **_timings(whole, misses, clock),
        slow_launches=min(slow.total(), whole.launches),
        slow_reasons=dict(slow),
        recompile_reasons=tuple(each.reason for each in later if each.was_compiled),
        devices=tuple(dict.fromkeys(each.device for each in specializations)),
        device_launches=device_launches,
        device_ns=device_ns / max(device_launches, 1),
        route=adopted[0].route if adopted else "numba" if record.slow_paths else "lightrt",
        route_reason=adopted[0].route_reason if adopted else "",
        serial_loops=tuple(dict.fromkeys(loop for each in specializations for loop in each.serial_loops)),
        inside=_batched([site for each in specializations for site in each.sites]),
        advice=(),
        specializations=tuple(parts),
        library_calls=summed_calls(
            LibraryCallReport(x.line, x.function, x.calls, x.ns) for each in specializations for x in each.library_calls
        ),
        array_lines=joined_lines(line for each in specializations for line in each.array_lines),
        calling_loops=summed_loops(loop for each in specializations for loop in calling_loops(each.counters)),
        _causes=frozenset(cause for each in specializations for cause in each.causes),
    )
    return replace(report, advice=tuple(advise(report, slow_paths.total())))


def summed_calls(calls: Iterable[LibraryCallReport]) -> tuple[LibraryCallReport, ...]:
    """One row for each function on each line, without those that were never called."""
    counts, times = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
    for each in calls:
        counts[each.line, each.function] += each.calls
        times[each.line, each.function] += each.total_ns
    return tuple(LibraryCallReport(*key, counts[key], times[key]) for key in sorted(+counts))


def joined_lines(lines: Iterable[ArrayLine]) -> tuple[ArrayLine, ...]:
    """One row for each line. Where specialisations differ, it is that of the one with the most arrays left."""
    ranked = sorted(lines, key=lambda each: (each.line, each.temporaries + each.allocated, each.fused))
    return tuple({(each.function, each.line): each for each in ranked}.values())


_DECLINED = "in some calls their loops differed in length, their arrays overlapped or an index was out of range"


def _batched(sites: Sequence[LaunchSite]) -> tuple[BatchedReport, ...]:
    by_line: dict[tuple[str, int], list[LaunchSite]] = {}
    for site in sites:
        by_line.setdefault((site.name, site.line), []).append(site)
    reports = []
    for (name, line), alike in by_line.items():
        single, fused = [site.callee.read() for site in alike], [site.read_fused() for site in alike]
        readings = single + fused
        if launches := sum(count for count, _ in readings):
            mean = sum(count * ns for count, ns in readings) / launches
            inside = _batched([inner for site in alike for inner in site.sites])
            declined = (_DECLINED for site, (count, _) in zip(alike, single, strict=True) if site.fused and count)
            reason = next(declined, "") or next((site.not_fused for site in alike if not site.fused), "")
            reports.append(BatchedReport(name, line, launches, mean, inside, sum(count for count, _ in fused), reason))
    return tuple(reports)


def _timings(estimate: Estimate, misses: Sequence[Miss], clock: Clock) -> dict[str, Any]:
    """The fields of `Timings`."""
    return launch_figures(estimate, clock) | {
        "compiles": sum(miss.specialization.was_compiled for miss in misses),
        "cache_hits": sum(miss.specialization.came_from_disk for miss in misses),
        "compile_ns": sum(miss.passes.ns for miss in misses),
    }


def launch_figures(estimate: Estimate, clock: Clock) -> dict[str, Any]:
    means = {step: ns / max(estimate.launches, 1) for step, ns in zip(STEPS, estimate.step_ns, strict=True)}
    total = sum(means.values())
    return {
        "launches": estimate.launches,
        "timed_launches": estimate.timed,
        "exact": estimate.timed == estimate.launches,
        **{f"{step}_ns": ns for step, ns in means.items()},
        "unresolved": tuple(step for step, ns in means.items() if ns < clock.resolution_ns),
        "overhead_share": 1 - means["kernel"] / total if total else 0.0,
        "median_ns": estimate.quantile(0.5),
        "p99_ns": estimate.quantile(0.99),
        "idle": tuple(step for step in STEPS if estimate.busy and step not in estimate.busy),
        "between_ns": estimate.between_ns / max(estimate.intervals, 1),
        "_histogram": dict(estimate.histogram),
        "_intervals": estimate.intervals,
        "_pause_ns": estimate.pause_ns,
    }
