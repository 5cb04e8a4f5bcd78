"""The data of the overhead report. Times are in nanoseconds, with the clock's own cost taken off."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

from lightrt import _native
from lightrt._stored import Record
from lightrt.profiling.callers import CallingLoop
from lightrt.profiling.labels import STEPS
from lightrt.profiling.records import ArrayLine, Cause, SerialLoop


@dataclass(frozen=True)
class Clock(Record):
    name: str
    cost_ns: float  # of one reading
    resolution_ns: float  # a mean below this cannot be told from the error in that cost

    @classmethod
    def current(cls) -> Self:
        name, cost_ns = _native.describe_clock()
        return cls(name, cost_ns, max(cost_ns / 64, 0.5))  # see native/launch/replay.h


@dataclass(frozen=True)
class Timings(Record):
    """The five steps are means for one launch. The median and p99 are of whole launches, to within 3%."""

    launches: int
    timed_launches: int
    exact: bool  # every launch was timed, as opposed to a sample
    checks_ns: float
    lookup_ns: float
    context_ns: float
    kernel_ns: float
    output_ns: float
    unresolved: tuple[str, ...]  # the steps below the resolution of the clock
    overhead_share: float  # of every step but the kernel, from 0 to 1
    median_ns: float
    p99_ns: float
    compiles: int
    cache_hits: int  # the compiles that found their code in the disk cache
    compile_ns: int  # in all, and no part of any step
    _histogram: Mapping[float, int] = field(repr=False)  # of whole launches, since quantiles cannot be merged

    _: KW_ONLY
    idle: tuple[str, ...] = ()  # the steps that had nothing to do
    between_ns: float = 0.0  # the mean time from the end of a launch to the start of its thread's next
    _intervals: int = field(default=0, repr=False)  # the launches that another has followed
    _pause_ns: float = field(default=0.0, repr=False)  # in all, of the intervals that last milliseconds

    @property
    def steps(self) -> dict[str, float]:
        return {step: getattr(self, f"{step}_ns") for step in STEPS}

    @property
    def mean_ns(self) -> float:
        return sum(self.steps.values())


@dataclass(frozen=True)
class SpecializationReport(Timings):
    signature: str
    reason: str  # why it was needed


@dataclass(frozen=True)
class BatchedReport(Record):
    """The launches of one kernel from one line of a batch. They have no step but the kernel."""

    name: str
    line: int
    launches: int
    kernel_ns: float  # the mean of a sample
    inside: tuple["BatchedReport", ...]  # if it is a batch too
    fused_launches: int = 0  # those made in one loop with their neighbours, whose time they share equally
    not_fused: str = ""  # why any were not


@dataclass(frozen=True)
class LibraryCallReport(Record):
    """The calls that one line of a kernel had Python make. Their time is part of the kernel step."""

    line: int
    function: str
    calls: int
    total_ns: int


@dataclass(frozen=True)
class KernelReport(Timings):
    slow_launches: int
    slow_reasons: Mapping[str, int]
    recompile_reasons: tuple[str, ...]
    devices: tuple[str, ...]  # on a GPU, the kernel step is the host's time to issue work, and to wait for a result
    device_launches: int  # those whose time on a GPU a Profiler has taken
    device_ns: float  # their mean, which is no part of any step
    route: str
    route_reason: str
    serial_loops: tuple[SerialLoop, ...]
    inside: tuple[BatchedReport, ...]  # of a batch, whose kernel step includes them
    advice: tuple[str, ...]
    specializations: tuple[SpecializationReport, ...]  # if they were asked for
    library_calls: tuple[LibraryCallReport, ...] = ()
    array_lines: tuple[ArrayLine, ...] = ()
    calling_loops: tuple[CallingLoop, ...] = ()
    _causes: frozenset[Cause] = field(default=frozenset(), repr=False)
