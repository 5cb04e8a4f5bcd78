"""What the runtime notes down about each kernel. A record outlives its kernel, and holds nothing of it."""

import weakref
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from lightrt import _native
from lightrt._stored import Record
from lightrt.profiling.labels import ProfileLabel
from lightrt.profiling.passes import Pass


@dataclass(frozen=True)
class SerialLoop(Record):
    """A loop that runs in order, where its author might expect threads."""

    line: int
    reason: str


@dataclass(frozen=True)
class ArrayLine(Record):
    """What became of the arrays that the operations on one line of numpy code compute."""

    function: str
    line: int
    fused: int = 0  # computed where they are read, so they never exist
    temporaries: int = 0  # in scratch memory, which is reused
    allocated: int = 0  # from the heap, because Python sees them


#: What a launch may do that can make one of its steps slow.
Cause = Literal["captures", "imports arrays", "many inputs", "returns objects"]


@dataclass
class LibraryCallCounter:
    """For one place where a kernel has Python call a library. Only a thread that holds the GIL changes it."""

    line: int
    function: str
    calls: int = 0
    ns: int = 0


@dataclass(frozen=True)
class FusedShare:
    """A site's part in a run of launches that are tried as one first."""

    callee: _native.Callee  # of the whole run
    first: _native.Callee  # of the run's first launch, which is made by itself exactly when the run has declined
    launches: int  # of the site, in the run
    run_length: int


@dataclass(frozen=True)
class LaunchSite:
    """Where a batch launches a kernel, or another batch."""

    name: str
    line: int
    callee: _native.Callee
    sites: tuple["LaunchSite", ...]
    fused: FusedShare | None = None
    not_fused: str = ""  # with the launch before it, because of this

    def read_fused(self) -> tuple[int, float]:
        """How many of its launches were made as part of their run, and an equal share of that's time for each."""
        if self.fused is None:
            return 0, 0
        (tries, ns), (declined, _) = self.fused.callee.read(), self.fused.first.read()
        return max(tries - declined, 0) * self.fused.launches, ns / self.fused.run_length

    def reset(self) -> None:
        self.callee.reset()
        if self.fused:
            self.fused.callee.reset()
        for each in self.sites:
            each.reset()


@dataclass
class SpecializationRecord:
    signature: str
    counters: _native.Counters
    reason: str = ""  # why it was needed
    device: str = "CPU"
    route: str = "lightrt"
    route_reason: str = ""
    serial_loops: tuple[SerialLoop, ...] = ()
    was_compiled: bool = False  # as opposed to served by code that the kernel had already
    came_from_disk: bool = False  # so that neither LLVM nor NVRTC had to run
    slow_path: str = ""  # why every launch of it is slow, if it is
    sites: tuple[LaunchSite, ...] = ()  # of a batch
    library_calls: tuple[LibraryCallCounter, ...] = ()
    array_lines: tuple[ArrayLine, ...] = ()
    causes: frozenset[Cause] = frozenset()


@dataclass(frozen=True)
class Miss:
    """A launch that found no code."""

    specialization: SpecializationRecord  # made for it
    passes: Pass


class KernelRecord:
    def __init__(self, name: str, owner: object) -> None:
        self.name = name
        self.specializations: list[SpecializationRecord] = []
        self.misses: list[Miss] = []
        self.slow_paths: Counter[str] = Counter()  # launches that never reached a specialisation
        self.compile_scope = _native.TimedScope(ProfileLabel("compile", f"compile {name}"))
        self.label = ProfileLabel("launch", name)
        self._slow_path_scope = _native.TimedScope(ProfileLabel("detour", f"{name}, through numba's dispatcher"))
        self._owner = weakref.ref(owner)

    def new_specialization(self, signature: str) -> SpecializationRecord:
        return SpecializationRecord(signature, _native.Counters(self.label))

    def add(self, specialization: SpecializationRecord, passes: Pass) -> None:
        _records[self] = None
        self.specializations.append(specialization)
        self.misses.append(Miss(specialization, passes))

    def slow_path(self, reason: str) -> _native.TimedScope:
        """Count a launch that Python must serve, and give the scope that shows it in a profile."""
        _records[self] = None
        self.slow_paths[reason] += 1
        return self._slow_path_scope

    def reset(self) -> None:
        self.misses.clear()
        self.slow_paths.clear()
        for each in self.specializations:
            each.counters.reset()
            for site in each.sites:
                site.reset()
            for counter in each.library_calls:
                counter.calls = counter.ns = 0
        if self._owner() is None:
            _records.pop(self, None)


#: In the order of their first launches.
_records: dict[KernelRecord, None] = {}


def all_records() -> list[KernelRecord]:
    return list(_records)
