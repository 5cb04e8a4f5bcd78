"""Whether the report's steps add up to the time that passed, and put a delay where it belongs.

These need a core to themselves: time that another process takes is wall time, and a sample rarely meets it.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from statistics import median

import numpy as np
import pytest

import lightrt as lr
from benchmarks.harness.table import Row

ROUNDS = 7
ROUND_US = 100_000

# The lengths of the launches in one cycle of calls, in microseconds.
PATTERNS = {
    "2 us": [2],
    "20 us": [20],
    "300 us": [300],
    "10 ms": [10_000],
    "2 and 6 us in turn": [2, 6],
    "2 us and 1 ms in turn": [2, 1000],
    "one 100 us in 100 of 2 us": [100] + [2] * 99,
    "one 500 us in 300 of 0.1 us": [500] + [0.1] * 299,
    "one 10 ms in 1,000 of 0.1 us": [10_000] + [0.1] * 999,
}


@lr.kernel
def spin(x, trips):
    for _ in range(trips):
        x = x * x * 0.25 + 0.5
    return x


def trips_per_us() -> float:
    def once() -> float:
        started = time.perf_counter()
        spin(0.5, 100_000)
        return 0.1 / (time.perf_counter() - started)

    return max(once() for _ in range(10))


def reported_over_wall(calls: Sequence[int]) -> float:
    lr.reset_overhead()
    started = time.perf_counter_ns()
    for trips in calls:
        spin(0.5, trips)
    wall = time.perf_counter_ns() - started
    row = lr.overhead_report().kernels["spin"]
    return row.launches * row.mean_ns / wall


@pytest.mark.parametrize("mode", ["sampled", "exact"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_steps_add_up(rows: list[Row], pattern: str, mode: str) -> None:
    rate, lengths = trips_per_us(), PATTERNS[pattern]
    calls = [round(us * rate) for us in lengths] * round(ROUND_US / sum(lengths))
    with lr.Profiler() if mode == "exact" else nullcontext():
        share = median(reported_over_wall(calls) for _ in range(ROUNDS))
    rows.append(Row(f"steps over wall, {pattern}, {mode}", f"{share:.1%}").judged("within 10%", abs(share - 1) <= 0.1))


class SlowProperty:
    """Its getter does not compile, so Python runs it before each launch."""

    @property
    def value(self) -> float:
        time.sleep(0)
        return spin(0.5, 100_000)


@lr.kernel
def read_property(holder):
    return holder.value


class SlowToFree:
    """Gives each launch the only reference to an array, which the launch lets go of as it ends."""

    class Memory(bytearray):
        def __del__(self) -> None:
            spin(0.5, 100_000)

    @property
    def value(self) -> np.ndarray:
        return np.frombuffer(self.Memory(8))


@lr.kernel
def read_item(holder):
    return holder.value[0]


@pytest.mark.parametrize(
    ("step", "kernel", "args"),
    [
        ("lookup", read_property, [SlowProperty()]),
        ("kernel", spin, [0.5, 100_000]),
        ("output", read_item, [SlowToFree()]),
    ],
    ids=["lookup", "kernel", "output"],
)
def test_planted_delay(rows: list[Row], step: str, kernel: Callable[..., object], args: list[object]) -> None:
    """The other two steps run no code of the user's, so there is nowhere in them to plant one."""
    kernel(*args)
    lr.reset_overhead()
    for _ in range(200):
        kernel(*args)
    row = lr.overhead_report().kernels[kernel.__qualname__]
    share = row.steps[step] / row.mean_ns
    rows.append(Row(f"a delay planted in {step}", f"{share:.1%}").judged("in that step", share >= 0.98))
