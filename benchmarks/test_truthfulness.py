"""Whether the report's steps add up to the time that passed, and put a delay where it belongs.

These need a core to themselves: time that another process takes is wall time, and a sample rarely meets it.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import repeat
from statistics import median

import numpy as np
import pytest

import lightrt as lr
from benchmarks.contenders.lightrt_kernels import empty_1, empty_24
from benchmarks.harness.table import Row
from benchmarks.harness.work import floats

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


def python_work(turns: int) -> None:
    for _ in range(turns):
        pass


def reported_and_wall(kernel: Callable[..., object], args: tuple, count: int, turns: int = 0, every: int = 1) -> tuple:
    """For one launch: the steps, the steps and the time between, and the wall time. The arguments are passed as a
    tuple, so that the interpreter does nothing for each."""
    lr.reset_overhead()
    started = time.perf_counter_ns()
    if turns:
        for number in range(count):
            kernel(*args)
            if number % every == 0:
                python_work(turns)
    else:
        for _ in repeat(None, count):
            kernel(*args)
    kernel(*args)
    wall = (time.perf_counter_ns() - started) / count
    row = lr.overhead_report().kernels[kernel.__qualname__]
    return row.mean_ns * row.launches / count, row.mean_ns * row.launches / count + row.between_ns, wall


def test_steps_grow_with_the_arguments(rows: list[Row]) -> None:
    one, many = (empty_1, (floats(8),)), (empty_24, tuple(floats(8) for _ in range(24)))
    differences = [np.subtract(*(reported_and_wall(*each, 100_000) for each in (many, one))) for _ in range(41)]
    steps, _, wall = np.median(differences, axis=0)
    row = Row("the steps at 24 arrays, less those at 1", f"{steps:.1f} ns", "wall time", f"{wall:.1f} ns")
    rows.append(row.judged("within 20%", abs(steps / wall - 1) <= 0.2))


@pytest.mark.parametrize(
    ("python", "turns", "every"),
    [("no", 0, 1), ("0.2 us of", 10, 1), ("20 us of", 2000, 1), ("now and then 0.3 ms of", 30_000, 500)],
)
@pytest.mark.parametrize("us", [0.02, 0.1, 1, 20, 10_000])
def test_steps_and_between_add_up(rows: list[Row], us: float, python: str, turns: int, every: int) -> None:
    kernel, args = (empty_1, (floats(8),)) if us < 0.1 else (spin, (0.5, round(us * trips_per_us())))
    kernel(*args)
    count = max(round(ROUND_US / (us + turns / 100 / every)), 30)
    rounds = (reported_and_wall(kernel, args, count, turns, every) for _ in range(ROUNDS))
    share = median(reported / wall for _, reported, wall in rounds)
    row = Row(f"steps and between over wall, {us:,g} us, {python} Python", f"{share:.1%}")
    rows.append(row.judged("within 10%", abs(share - 1) <= 0.1))


def test_the_saving_that_is_advised(rows: list[Row]) -> None:
    def loop(count, a):
        for _ in range(count):
            fill(a)

    def advised_over_real() -> float:
        lr.reset_overhead()
        started = time.perf_counter()
        loop(1_000_000, a)
        middle = time.perf_counter()
        [advice] = lr.overhead_report().kernels["fill"].advice
        resumed = time.perf_counter()
        batched(1_000_000, a)
        real = middle - started - (time.perf_counter() - resumed)
        return float(advice.removesuffix(" ms").rpartition(" ")[2]) / 1000 / real

    a, batched = floats(64), lr.batch(loop)
    loop(1, a), batched(1, a)
    share = median(advised_over_real() for _ in range(ROUNDS))
    rows.append(Row("the saving advised, over a batch's", f"{share:.1%}").judged("within 30%", abs(share - 1) <= 0.3))


@lr.kernel
def fill(a):
    for i in a:
        a[i] = 1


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
