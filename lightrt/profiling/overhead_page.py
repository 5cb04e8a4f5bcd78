"""Lays out the overhead report."""

from collections.abc import Iterator, Mapping, Sequence

from lightrt.profiling.figures import BatchedReport, Clock, KernelReport, Timings
from lightrt.profiling.labels import STEPS
from lightrt.profiling.page import Outline, Page, Row, Table, counted, duration, percent

_HEADINGS = ("per launch", "launches", *STEPS, "overhead", "median", "compile")


def overhead_page(kernels: Mapping[str, KernelReport], clock: Clock) -> Page:
    if not kernels:
        return Page("No kernel has been launched.")
    rows: list[Row] = []
    notes: list[tuple[int, str]] = []
    for name, kernel in sorted(kernels.items(), key=lambda item: -item[1].launches * item[1].mean_ns):
        rows.append(_row(name, kernel, clock, depth=0))
        rows += (_row(f"({each.signature})", each, clock, depth=1) for each in kernel.specializations)
        rows += _batched_rows(kernel.inside, kernel.launches * kernel.kernel_ns, clock, depth=1)
        if lines := list(_notes(kernel)):
            notes += [(0, name), *((1, line) for line in lines)]
    blocks: list[Table | Outline] = [Table(_HEADINGS, rows), *[Outline(notes)] * bool(notes)]
    return Page(_title(list(kernels.values())), blocks, list(_footnotes(list(kernels.values()), clock)))


def _title(kernels: list[KernelReport]) -> str:
    total = sum(each.launches * each.mean_ns for each in kernels)
    overhead = sum(each.launches * each.mean_ns * each.overhead_share for each in kernels)
    return (
        f"{counted(sum(each.launches for each in kernels), 'launch')} took {duration(total)}, of which "
        f"{percent(overhead, total)} was overhead. Compiling took {duration(sum(each.compile_ns for each in kernels))}."
    )


def _row(name: str, timings: Timings, clock: Clock, depth: int) -> Row:
    def length(ns: float) -> str:
        return _length(ns, clock)

    def share(ns: float) -> str:
        return percent(ns, timings.mean_ns) if ns >= clock.resolution_ns else ""

    parts = [*timings.steps.values(), timings.mean_ns - timings.kernel_ns]
    if timings.mean_ns or timings.timed_launches:
        times = [
            *((length(ns), share(ns)) for ns in parts),
            (length(timings.median_ns), f"p99 {length(timings.p99_ns)}"),
        ]
    else:
        times = [("-", "")] * (len(parts) + 1)
    cells, remarks = zip(
        (f"{timings.launches:,}", "exact" if timings.exact else "sampled" if timings.timed_launches else "untimed"),
        *times,
        (duration(timings.compile_ns) if timings.compile_ns else "-", f"x{timings.compiles}" * (timings.compiles > 1)),
        strict=True,
    )
    bar = {step: ns / timings.mean_ns for step, ns in timings.steps.items()} if timings.mean_ns else {}
    return Row(name, cells, remarks, depth, bar)


def _batched_rows(inside: Sequence[BatchedReport], whole_ns: float, clock: Clock, depth: int) -> Iterator[Row]:
    """Each with its share of the batch's kernel step. What they leave of that is the batch's own work."""
    for each in inside:
        total = each.launches * each.kernel_ns
        cells = {"launches": f"{each.launches:,}", "kernel": _length(each.kernel_ns, clock)}
        remarks = {
            "launches": "fused" if each.fused_launches else "batched",
            "kernel": percent(min(total, whole_ns), whole_ns),
        }
        columns = ([shown.get(heading, "") for heading in _HEADINGS[1:]] for shown in (cells, remarks))
        yield Row(f"{each.name}, line {each.line}", next(columns), next(columns), depth)
        yield from _batched_rows(each.inside, total, clock, depth + 1)


def _length(ns: float, clock: Clock) -> str:
    return duration(ns) if ns >= clock.resolution_ns else f"<{duration(clock.resolution_ns)}"


def _notes(kernel: KernelReport) -> Iterator[str]:
    for reason, count in kernel.slow_reasons.items():
        recompiled = "recompiled: " * (reason in kernel.recompile_reasons)
        yield f"{counted(count, 'slow launch')}: {recompiled}{reason}"
    if kernel.cache_hits:
        yield f"code came from the disk cache in {kernel.cache_hits:,} of {counted(kernel.compiles, 'compile')}"
    if kernel.device_launches:
        timed = counted(kernel.device_launches, "profiled launch")
        yield f"{duration(kernel.device_ns)} a launch on the GPU, over {timed}; the row has the host's time"
    elif any(device != "CPU" for device in kernel.devices):
        yield "the row has the host's time; a Profiler takes the time on the GPU"
    if kernel.route_reason:
        yield f"compiled by {kernel.route}: {kernel.route_reason}"
    for loop in kernel.serial_loops:
        yield f"the loop at line {loop.line} is serial: {loop.reason}"
    for call in kernel.library_calls:
        cost = f"{counted(call.calls, 'call')}, {duration(call.total_ns)} in all"
        yield f"line {call.line} calls {call.function} through Python: {cost}"
    yield from _notes_on_fusion(kernel.inside)
    for line in kernel.advice:
        yield f"advice: {line}"


def _footnotes(kernels: list[KernelReport], clock: Clock) -> Iterator[str]:
    yield (
        f"Reading the {clock.name} costs {duration(clock.cost_ns)}, which is subtracted from each step. "
        f'"<{duration(clock.resolution_ns)}" is too short to resolve.'
    )
    if sampled := [each for each in kernels if each.timed_launches and not each.exact]:
        timed, launches = sum(each.timed_launches for each in sampled), sum(each.launches for each in sampled)
        yield f"Sampled rows rest on {timed:,} of their {launches:,} launches. A Profiler times every launch."


def _notes_on_fusion(inside: Sequence[BatchedReport]) -> Iterator[str]:
    for each in inside:
        if each.not_fused:
            yield f"{each.name} at line {each.line} is not fused with its neighbour: {each.not_fused}"
        yield from _notes_on_fusion(each.inside)
