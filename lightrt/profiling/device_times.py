"""The time that kernels take on a GPU, which is known only later. See native/cuda/timing.h."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from lightrt import _native
from lightrt.profiling.drawing.page import Row, Table, duration
from lightrt.profiling.labels import ProfileLabel

#: Launches and nanoseconds, which the launcher adds to.
Totals: TypeAlias = dict[ProfileLabel, tuple[int, float]]


class Total(NamedTuple):
    launches: int
    ns: float


_for_report: Totals = {}
_for_profilers: list[Totals] = []  # of those that are running


def start(totals: Totals) -> None:
    _for_profilers.append(totals)
    _announce()


def stop(totals: Totals) -> None:
    _for_profilers[:] = (each for each in _for_profilers if each is not totals)
    _announce()


def reset() -> None:
    """With a new dict, so that launches still in flight count towards the old one."""
    global _for_report
    _for_report = {}
    _announce()


def _announce() -> None:
    _native.time_devices_for(*_for_profilers, *[_for_report] * bool(_for_profilers))


def collect() -> None:
    """Wait for the launches that have been timed, and add them to their totals."""
    _native.read_device_times()


def since_reset(label: ProfileLabel) -> Total:
    return Total(*_for_report.get(label, (0, 0.0)))


def tabulate(totals: Mapping[str, Total]) -> Table:
    rows = [
        Row(name, (f"{launches:,}", duration(ns), duration(ns / max(launches, 1))))
        for name, (launches, ns) in sorted(totals.items(), key=lambda item: -item[1].ns)
    ]
    return Table(("on the GPU", "count", "total", "each"), rows)
