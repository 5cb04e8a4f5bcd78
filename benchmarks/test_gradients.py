"""Gradients of the two inverse problems in kernels/, against their own forward passes and against the peers' tapes.

Every contender gives a loss and its gradient, from the inputs at each run. What a launch costs outside a tape is in
test_launch.py.
"""

import ctypes
import os
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import lightrt as lr
from benchmarks.contenders import TAICHI, taichi_gradients
from benchmarks.contenders.array_peers import XLA_FLAGS
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.rounds import Modes
from benchmarks.harness.table import Row
from benchmarks.harness.targets import NO_SLOWER, at_most, faster_by
from benchmarks.harness.timing import Contender, Statement
from benchmarks.harness.worker import Worker
from kernels import spring_chain, steering
from kernels.material_point import Fluid

MASSES, STEPS, MANY_STEPS, FLUID_STEPS = 64, 1_000, 100_000, 20

#: In bytes. The first holds every one of the many steps, with no checkpoint.
AMPLE_BUDGET, SMALL_BUDGET = 1 << 30, 2 << 20


@lr.kernel
def mean_square(x, seen):
    return ((x - seen) ** 2).mean()


@lr.batch
def mismatch(k, start, seen, steps):
    x, v = start.copy(), np.zeros_like(start)
    spring_chain.advance(k, x, v, steps)
    return mean_square(x, seen)


def under_a_tape(k: np.ndarray, start: np.ndarray, seen: np.ndarray, steps: int) -> tuple[float, np.ndarray]:
    x, v, force = start.copy(), np.zeros_like(start), np.empty_like(k)
    with lr.Tape() as tape:
        for _ in range(steps):
            spring_chain.step(x, v, k, force)
        loss = mean_square(x, seen)
    return float(loss), tape.gradient(loss, k)


def chain(steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """A guess at the stiffnesses, the first positions, the true chain's last positions, and the steps between."""
    truth, start = spring_chain.problem(MASSES)
    return np.ones_like(truth), start, spring_chain.watch(truth, start, 1, steps)[0], steps


def call(function: Callable[..., Any], *arguments: Any, alone: bool = False) -> Statement:
    return Statement("function(*arguments)", {"function": function, "arguments": arguments}, consumes_inputs=alone)


def of_chain(function: Callable[..., Any], steps: int) -> Statement:
    return call(function, *chain(steps), alone=steps > STEPS)


def check(ours: Contender, entries: dict[str, Entry], tolerance: float) -> None:
    """A gradient's elements are far below 1, so errors are measured against its norm."""
    (loss, gradient), _ = ours.outcome()
    for entry in entries.values():
        for mode, contender in entry.modes.items():
            answer, _ = contender.outcome()
            their_loss, their_gradient = answer if entry.checked else (answer, gradient)  # a forward pass has none
            assert loss == pytest.approx(float(their_loss), rel=tolerance), mode
            assert np.linalg.norm(gradient - their_gradient) < tolerance * np.linalg.norm(gradient), mode


def forward(contender: Contender) -> Entry:
    return Entry({"its forward pass": contender}, at_most(5), checked=False)


def on_jax(*problem: Any) -> Modes:
    os.environ["XLA_FLAGS"] = XLA_FLAGS
    from benchmarks.contenders import jax_gradients

    return jax_gradients.chain(*problem)


@pytest.fixture
def worker() -> Iterator[Worker]:
    """A new one for each case: XLA reads its flags once, and Taichi's tape clears every field that was ever made."""
    with closing(Worker()) as fresh:
        yield fresh


def test_chain_as_a_batch(race: Race, worker: Worker) -> None:
    entries = {
        "forward": forward(of_chain(mismatch, STEPS)),
        "JAX": Entry(worker.host(on_jax, *chain(STEPS)) if find_spec("jax") else {}, faster_by(1.5)),
        "Warp's tape": Entry({}),
        "Warp's graph": Entry({}),
    }
    if find_spec("warp"):
        from benchmarks.contenders import warp_gradients

        entries |= {peer: Entry(modes) for peer, modes in warp_gradients.chain(*chain(STEPS)).items()}
    ours = of_chain(lr.value_and_grad(mismatch), STEPS)
    check(ours, entries, 1e-10)
    race.time(f"gradient of {STEPS:,} steps of {MASSES} masses, batch", ours, entries, rounds=15)


def test_chain_under_a_tape(race: Race, worker: Worker) -> None:
    problem = chain(STEPS)
    entries = {
        "batch": Entry({"lightrt batch": of_chain(lr.value_and_grad(mismatch), STEPS)}),
        "Taichi": Entry(worker.host(taichi_gradients.chain, *problem) if TAICHI.installed else {}, faster_by(100)),
    }
    ours = call(under_a_tape, *problem)
    check(ours, entries, 1e-10)
    race.time(f"gradient of {STEPS:,} steps of {MASSES} masses, Python loop under a tape", ours, entries, rounds=15)


@pytest.mark.parametrize("size", [16, 64])
def test_fluid(race: Race, worker: Worker, size: int) -> None:
    """It is squeezed in the air. A fluid at rest sits on a kink, where the peers may take either side's slope."""
    fluid = Fluid(size)
    start = fluid.position.to_numpy() + np.float32(0.1)
    throw = start.mean(0) - start
    arguments, port = (throw, fluid, start, FLUID_STEPS), (throw, start, fluid.cells, fluid.dt, FLUID_STEPS)
    entries = {
        "forward": forward(call(steering.miss, *arguments)),
        "Taichi": Entry(worker.host(taichi_gradients.fluid, *port) if TAICHI.installed else {}, NO_SLOWER),
    }
    ours = call(lr.value_and_grad(steering.miss), *arguments)
    check(ours, entries, 1e-4)
    race.time(f"gradient of {FLUID_STEPS} steps of the fluid, {len(start):,} particles", ours, entries, rounds=15)


def status_bytes(name: str) -> int:
    return 1024 * int(re.search(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def peak_growth(budget: int) -> int:
    """How far the many steps raise this process's resident memory, over what it has once a few have run."""
    kernel = lr.value_and_grad(mismatch, memory_budget=budget)
    few, many = of_chain(kernel, 10), of_chain(kernel, MANY_STEPS)
    few.outcome()
    ctypes.CDLL(None).malloc_trim(0)  # or the tape could hide in what the compiler has freed
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = status_bytes("VmRSS")
    many.outcome()
    return status_bytes("VmHWM") - before


def test_time_with_checkpoints(race: Race) -> None:
    ours, saving_all = (
        of_chain(lr.value_and_grad(mismatch, memory_budget=budget), MANY_STEPS)
        for budget in (SMALL_BUDGET, AMPLE_BUDGET)
    )
    entries = {"saving each step": Entry({"saving each step": saving_all}, at_most(1.5))}
    check(ours, entries, 1e-10)
    race.time(f"gradient of {MANY_STEPS:,} steps with checkpoints", ours, entries, rounds=9)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads the resident size from /proc, and trims the heap")
def test_memory_with_checkpoints(rows: list[Row]) -> None:
    peaks = []
    for budget in (SMALL_BUDGET, AMPLE_BUDGET):
        with closing(Worker()) as fresh:
            peaks.append(fresh.run(peak_growth, budget))
    ours, theirs = (f"{peak / 1e6:.1f} MB" for peak in peaks)
    case, share = f"gradient of {MANY_STEPS:,} steps with checkpoints, peak memory", peaks[0] / peaks[1]
    rows.append(Row(case, ours, "saving each step", theirs, f"{share:.1%} of it").judged("< 10%", share < 0.1))
