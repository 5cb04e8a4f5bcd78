"""numpy code as it is written, under `lr.kernel` with default options: its speed, its time to compile, its memory."""

import contextlib
import inspect
import random
import runpy
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that its threads can be limited)
from threadpoolctl import threadpool_limits

import lightrt as lr
from benchmarks.contenders import PYTHON, array_peers, lightrt_kernels, reference
from benchmarks.contenders.array_peers import EVERYONE, ArrayWork
from benchmarks.contenders.compare import Compare
from benchmarks.harness.machine import THREADS
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.rounds import Result
from benchmarks.harness.table import Row
from benchmarks.harness.targets import NO_SLOWER, Target, at_most, faster_by
from benchmarks.harness.timing import wait_for_idle_threads
from benchmarks.harness.work import Work, floats
from benchmarks.harness.worker import Worker
from kernels.arrays import PROGRAMS, Program

NAMED = {program.name: program for program in PROGRAMS}
EACH = at_most(1.1)


@pytest.fixture(scope="module", autouse=True)
def _same_threads() -> Iterator[None]:
    with threadpool_limits(THREADS, user_api="blas"):
        yield


def run_program(
    race: Race,
    case: str,
    program: Program,
    arguments: tuple[Any, ...],
    targets: Mapping[str, Target | None],
    *,
    alone: bool = False,
) -> dict[str, Result]:
    function = program.function
    job = ArrayWork(function, Work(program.name, **inspect.signature(function).bind(*arguments).arguments), alone)
    expected = job.call(function).outcome()
    entries = array_peers.entries(job, EVERYONE | targets, expected)
    return race(case, job.call(lr.kernel(function)), entries, expected, rounds=15)


def test_axpy(compare: Compare) -> None:
    work = Work("axpy", a=2.0, x=floats(16), y=floats(16, seed=1))
    compare("y[:] = a * x + y, 16 elements", work, {PYTHON: at_most(1.5)}, lr.kernel(reference.axpy))


def test_slice_stencil(race: Race) -> None:
    work = Work("stencil", u=floats(32, 32), out=floats(32, 32, seed=1))
    numpy, loops = work.call(reference.stencil), work.call(lightrt_kernels.stencil)
    entries = {"loop form": Entry({"loop form": loops}, at_most(1.15)), "numpy": Entry({"numpy": numpy})}
    race("slice stencil, 32x32", work.call(lr.kernel(reference.stencil)), entries, numpy.outcome())


def test_lorenz96(race: Race) -> None:
    x, _, _ = NAMED["lorenz96"].arguments(40)
    # The model is chaotic. Over a longer time, differences in rounding would outgrow the check of the answers.
    arguments = x, 0.002, 1000
    targets = {"njit": faster_by(6), "Pythran": NO_SLOWER, "JAX": NO_SLOWER}
    run_program(race, "lorenz96, 40 elements, 1,000 steps", NAMED["lorenz96"], arguments, targets)


def test_one_step_of_lorenz96(race: Race) -> None:
    x, _, _ = NAMED["lorenz96"].arguments(40)
    run_program(race, "lorenz96, 40 elements, 1 step", NAMED["lorenz96"], (x, 0.002, 1), {})


@pytest.mark.parametrize("states", [4, 12, 100])
def test_kalman(race: Race, states: int) -> None:
    program = NAMED["kalman_step"]
    targets = {"njit": faster_by(4)} if states == 4 else {"njit": NO_SLOWER, "numpy": NO_SLOWER}
    run_program(race, f"Kalman step, {states} states", program, program.arguments(states), targets)


@pytest.fixture(scope="module")
def ratios(rows: list[Row]) -> Iterator[dict[str, dict[str, float]]]:
    """For each peer, the ratio of each program that it ran, summed up after the last one that was selected."""
    ratios: dict[str, dict[str, float]] = {}
    yield ratios
    for peer, each in ratios.items():
        case = f"geometric mean, {len(each)} of {len(PROGRAMS)} numpy programs"
        rows.append(Row.of_ratio(case, peer, geometric_mean(each.values()), faster_by(4) if peer == "numpy" else None))
    if each := ratios.get("numpy"):
        worst = max(each, key=each.__getitem__)
        rows.append(Row.of_ratio(f"worst: {worst}", "numpy", each[worst], EACH))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(race: Race, ratios: dict[str, dict[str, float]], program: Program) -> None:
    case, arguments = f"{program.name}, size {program.large:,}", program.arguments(program.large)
    for peer, result in run_program(race, case, program, arguments, {"numpy": EACH}, alone=True).items():
        ratios.setdefault(peer, {})[program.name] = result.ratio


SLICES = """
    {0}[1:-1, 1:-1] = 0.25 * ({1}[:-2, 1:-1] + {1}[2:, 1:-1] + {1}[1:-1, :-2] + {1}[1:-1, 2:]) - {1}[1:-1, 1:-1]
"""
LOOPS = """
    for i in range(1, {1}.shape[0] - 1):
        for j in range(1, {1}.shape[1] - 1):
            {0}[i, j] = 0.25 * ({1}[i - 1, j] + {1}[i + 1, j] + {1}[i, j - 1] + {1}[i, j + 1]) - {1}[i, j]
"""


@dataclass(frozen=True)
class FirstCall:
    """From a new function of some stencils, each reading what the last wrote, to its first result."""

    stencil: str
    count: int
    directory: Path

    def outcome(self) -> None:
        """The contenders differ in their number of stencils, so each checks its own answer."""
        self.turn()

    def turn(self) -> float:
        # A constant of its own keeps each function out of any cache, in memory or on disk.
        tag = random.SystemRandom().randrange(2**40)
        body = "".join(self.stencil.format(*("ab" if turn % 2 else "ba")) for turn in range(self.count))
        path = self.directory / f"stencil_{tag}.py"
        path.write_text(f"def {path.stem}(a, b):{body}    return {tag}\n")
        function = runpy.run_path(str(path))[path.stem]
        actual, expected = floats(2, 8, 8).astype(np.float64), floats(2, 8, 8).astype(np.float64)
        start = time.perf_counter()
        lr.kernel(function)(*actual)
        seconds = time.perf_counter() - start
        function(*expected)
        np.testing.assert_allclose(actual, expected, atol=1e-10)
        wait_for_idle_threads()
        return seconds


def test_compiling_the_stencil(race: Race, tmp_path: Path) -> None:
    loops = Entry({"loop form": FirstCall(LOOPS, 1, tmp_path)}, at_most(3))
    race("compiling the slice stencil", FirstCall(SLICES, 1, tmp_path), {"loop form": loops}, None, rounds=9)


def test_compiling_ten_times_the_statements(race: Race, tmp_path: Path) -> None:
    # Enough statements that the fixed cost of a compile cannot hide a growth that is worse than linear.
    few = Entry({"4 of them": FirstCall(SLICES, 4, tmp_path)}, at_most(11))
    race("compiling 40 slice stencils", FirstCall(SLICES, 40, tmp_path), {"4 of them": few}, None, rounds=3)


def diffuse(x: np.ndarray, steps: int, probe: int) -> float:
    for _ in range(steps):
        flux = np.roll(x, 1) - x
        x = x + 0.25 * (flux - np.roll(flux, -1))
    return x[probe]


# Each temporary is 80 kB, so that one kept at each step, or at each launch, is many times the allowance.
LENGTH, FEW_STEPS, MANY_STEPS, LAUNCHES = 10_000, 10, 1000, 100
FLAT_BYTES = 1024 * 1024


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def growth_of_the_peak(raises: bool) -> int:
    """What a long launch and many short ones add to the peak of a few short ones, in a process that does no more."""
    lr.set_num_threads(THREADS)
    kernel, x = lr.kernel(diffuse), np.ones(LENGTH)

    def launch(steps: int) -> None:
        with pytest.raises(IndexError) if raises else contextlib.nullcontext():
            assert kernel(x, steps, LENGTH if raises else 0) == 1

    for _ in range(5):
        launch(FEW_STEPS)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the compiler's peak.
    before = peak_bytes()
    for steps in [MANY_STEPS, *[FEW_STEPS] * LAUNCHES]:
        launch(steps)
    return peak_bytes() - before


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size from /proc")
@pytest.mark.parametrize("raises", [False, True], ids=["returns", "raises"])
def test_memory_of_a_time_loop(rows: list[Row], raises: bool) -> None:
    with contextlib.closing(Worker()) as worker:
        growth = worker.run(growth_of_the_peak, raises)
    case = f"peak memory, {FEW_STEPS} to {MANY_STEPS:,} steps with temporaries{', raising' * raises}"
    rows.append(Row(case, f"{growth:+,} B").judged("flat", growth < FLAT_BYTES))
