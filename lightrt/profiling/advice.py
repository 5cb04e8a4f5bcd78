"""What to do about a kernel's figures. A rule speaks only when the numbers support it."""

from collections.abc import Iterator
from pathlib import Path

from lightrt import _native
from lightrt.profiling.callers import CallingLoop
from lightrt.profiling.drawing.page import duration, percent
from lightrt.profiling.figures import KernelReport
from lightrt.profiling.records import Cause

#: With fewer, the means are those of cold caches, and the total is too small to matter.
_MANY_LAUNCHES = 1000

#: The interpreter's own work for one call, which no step includes, is of this order.
_PYTHON_CALL_NS = 100

_WORTH_THREADS_NS = 100_000
_MANY_RECOMPILES = 3

#: A batch is advised if it could save this share of the time from one launch to the next.
_WORTH_A_BATCH = 0.1

_REMEDIES: dict[Cause, tuple[str, str]] = {
    "captures": ("lookup", "pass captured values and properties as arguments, since each is read at every launch"),
    "imports arrays": ("lookup", "another library's arrays are imported at every launch, so convert them once"),
    "many inputs": ("context", "pass fewer arrays, such as one 2-D array in place of its rows"),
    "returns objects": ("output", "write into an argument in place of returning new objects"),
}


def advise(kernel: KernelReport, detoured_launches: int) -> Iterator[str]:
    if kernel.launches - detoured_launches >= _MANY_LAUNCHES:
        yield from _on_overhead(kernel)
    if detoured_launches >= _MANY_LAUNCHES and kernel.route == "numba":
        yield "pass only arrays, numbers and tuples of them, so that launches can skip numba's dispatcher"
    if len(kernel.recompile_reasons) >= _MANY_RECOMPILES and kernel.compile_ns > kernel.launches * kernel.mean_ns:
        yield "compiling took longer than running; keep the types, layouts and templates of its calls the same"
    if kernel.serial_loops and kernel.kernel_ns >= _WORTH_THREADS_NS and _native.get_threads() > 1:
        yield (
            f"at {duration(kernel.kernel_ns)} a launch, threads would pay; if the iterations of a serial loop are "
            "independent, put lr.loop_config(parallel=True) before it"
        )


def _on_overhead(kernel: KernelReport) -> Iterator[str]:
    usual_between_ns = max(kernel.between_ns - kernel._pause_ns / max(kernel._intervals, 1), 0)
    period_ns = kernel.mean_ns + usual_between_ns
    for loop in kernel.calling_loops:
        if loop.launches >= _MANY_LAUNCHES and period_ns - kernel.kernel_ns >= _WORTH_A_BATCH * period_ns:
            yield _on_batching(kernel, loop, usual_between_ns)
    # Against the whole period, since much Python between launches also makes their steps slow, through cold caches.
    for cause, (step, remedy) in _REMEDIES.items():
        if cause in kernel._causes and kernel.steps[step] >= max(_PYTHON_CALL_NS, period_ns / 4):
            yield f"{step} takes {percent(kernel.steps[step], kernel.mean_ns)} of a launch; {remedy}"


def _on_batching(kernel: KernelReport, loop: CallingLoop, between_ns: float) -> str:
    """A batch surely removes the launch and the call. Whatever else lies between launches may be real work."""
    overhead_ns = kernel.mean_ns - kernel.kernel_ns
    surely, at_most = (loop.launches * (overhead_ns + ns) for ns in (min(between_ns, _PYTHON_CALL_NS), between_ns))
    place, change = f"at {Path(loop.file).name}, line {loop.line}", "moving that loop into a function under @lr.batch"
    if loop.function != "<module>":
        place, change = f"in {loop.function} {place}", "@lr.batch on that function"
    if at_most <= 1.5 * surely:
        return f"launch-bound {place}; if it compiles, {change} would save about {duration(at_most)}"
    return (
        f"the Python between launches takes {duration(loop.launches * between_ns)} {place}; if that is numeric code "
        f"which compiles, {change} would save {duration(surely)} in calls, and up to {duration(at_most)} in all"
    )
