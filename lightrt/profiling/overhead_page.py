"""Lays out the overhead report."""

from collections.abc import Iterator, Mapping, Sequence

from lightrt.profiling.drawing.page import Outline, Page, Row, Table, counted, duration, percent
from lightrt.profiling.figures import BatchedReport, Clock, KernelReport, Timings
from lightrt.profiling.labels import STEPS
from lightrt.profiling.records import ArrayLine

_HEADINGS = ("per launch", "launches", *STEPS, "overhead", "between", "median", "compile")


def overhead_page(kernels: Mapping[str, KernelReport], clock: Clock) -> Page:
    if not kernels:
        return Page("No kernel has been launched.")
    rows: list[Row] = []
    notes: list[tuple[int, str]] = []
    for name, kernel in sorted(kernels.items(), key=lambda item: -item[1].launches * item[1].mean_ns):
        rows.append(_row(name, kernel, depth=0))
        rows += (_row(f"({each.signature})", each, depth=1) for each in kernel.specializations)
        rows += _batched_rows(kernel.inside, kernel.launches * kernel.kernel_ns, depth=1)
        if lines := list(_notes(kernel)):
            notes += [(0, name), *((1, line) for line in lines)]
    blocks: list[Table | Outline] = [Table(_HEADINGS, rows), *[Outline(notes)] * bool(notes)]
    return Page(_title(list(kernels.values())), blocks, list(_footnotes(list(kernels.values()), clock)))


def _title(kernels: list[KernelReport]) -> str:
    in_kernels = sum(each.launches * each.kernel_ns for each in kernels)
    launching = sum(each.launches * each.mean_ns for each in kernels) - in_kernels
    between = sum(map(_total_between, kernels))
    wall = in_kernels + launching + between
    return (
        f"{counted(sum(each.launches for each in kernels), 'launch')} in {duration(wall)}: "
        f"{percent(in_kernels, wall)} kernels, {percent(launching, wall)} launching, {percent(between, wall)} Python "
        f"between them. Compiling took {duration(sum(each.compile_ns for each in kernels))}."
    )


def _total_between(timings: Timings) -> float:
    return timings._intervals * timings.between_ns


def _row(name: str, timings: Timings, depth: int) -> Row:
    """Percentages are of the time in the launches and between them."""
    totals = {step: timings.launches * ns for step, ns in timings.steps.items()} | {"between": _total_between(timings)}
    whole = sum(totals.values())
    shown = {
        "launches": (
            f"{timings.launches:,}",
            "exact" if timings.exact else "sampled" if timings.timed_launches else "untimed",
        )
    }
    if timings.mean_ns or timings.timed_launches:
        means = timings.steps | {"overhead": timings.mean_ns - timings.kernel_ns}
        shown |= {step: (duration(ns), percent(timings.launches * ns, whole)) for step, ns in means.items()}
        shown |= dict.fromkeys(timings.idle, ("idle", ""))
        shown["median"] = duration(timings.median_ns), f"p99 {duration(timings.p99_ns)}"
    if timings._intervals:
        shown["between"] = duration(timings.between_ns), percent(totals["between"], whole)
    if timings.compile_ns:
        shown["compile"] = duration(timings.compile_ns), f"x{timings.compiles}" * (timings.compiles > 1)
    cells, remarks = zip(*(shown.get(heading, ("-", "")) for heading in _HEADINGS[1:]), strict=True)
    return Row(name, cells, remarks, depth, {part: ns / whole for part, ns in totals.items()} if whole else {})


def _batched_rows(inside: Sequence[BatchedReport], whole_ns: float, depth: int) -> Iterator[Row]:
    """Each with its share of the batch's kernel step. What they leave of that is the batch's own work."""
    for each in inside:
        total = each.launches * each.kernel_ns
        cells = {"launches": f"{each.launches:,}", "kernel": duration(each.kernel_ns)}
        remarks = {
            "launches": "fused" if each.fused_launches else "batched",
            "kernel": percent(min(total, whole_ns), whole_ns),
        }
        columns = ([shown.get(heading, "") for heading in _HEADINGS[1:]] for shown in (cells, remarks))
        yield Row(f"{each.name}, line {each.line}", next(columns), next(columns), depth)
        yield from _batched_rows(each.inside, total, depth + 1)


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
    yield from _notes_on_arrays(kernel.array_lines)
    yield from _notes_on_fusion(kernel.inside)
    for line in kernel.advice:
        yield f"advice: {line}"


def _footnotes(kernels: list[KernelReport], clock: Clock) -> Iterator[str]:
    yield (
        f"Reading the {clock.name} costs {duration(clock.cost_ns)}, which is in no column. "
        "\"between\" is the Python from the end of a launch to its thread's next. Threads' times are added."
    )
    if sampled := [each for each in kernels if each.timed_launches and not each.exact]:
        timed, launches = sum(each.timed_launches for each in sampled), sum(each.launches for each in sampled)
        yield f"Sampled rows rest on {timed:,} of their {launches:,} launches. A Profiler times every launch."


def _notes_on_arrays(lines: Sequence[ArrayLine]) -> Iterator[str]:
    for each in lines:
        counts = {"fused away": each.fused, "in scratch memory": each.temporaries, "from the heap": each.allocated}
        fates = (f"{counted(count, 'array')} {fate}" for fate, count in counts.items() if count)
        yield f"line {each.line} in {each.function.rpartition('.')[2]}: {', '.join(fates)}"


def _notes_on_fusion(inside: Sequence[BatchedReport]) -> Iterator[str]:
    for each in inside:
        if each.not_fused:
            yield f"{each.name} at line {each.line} is not fused with its neighbour: {each.not_fused}"
        yield from _notes_on_fusion(each.inside)
