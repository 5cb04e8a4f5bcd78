"""Local vectors and matrices with computed indices: one source on Taichi and on `lightrt.taichi`, run and compiled."""

import random
import runpy
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import lightrt.taichi as ti
from benchmarks.contenders import TAICHI, TAICHI_WORKER, taichi_family
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.rounds import Modes
from benchmarks.harness.targets import at_most
from benchmarks.harness.timing import Statement, wait_for_idle_threads

OURS, TARGET = "lightrt.taichi", at_most(1.2)

STACK = """
@ti.kernel
def kernel(out: ti.types.ndarray()):
    for ray in range(out.shape[0]):
        stack = ti.Vector.zero(ti.i32, 64)
        stack[0] = 1
        top, seen = 1, {tag}
        while top > 0:
            top -= 1
            node = stack[top]
            seen += 1
            if node < 64 + ray % 2:
                stack[top] = 2 * node
                stack[top + 1] = 2 * node + 1
                top += 2
        out[ray] = seen
"""

ELIMINATION = """
N = 24

@ti.kernel
def kernel(out: ti.types.ndarray()):
    for system in range(out.shape[0]):
        A, b = ti.Matrix.zero(ti.f32, N, N), ti.Vector.zero(ti.f32, N)
        for i in range(N):
            b[i] = i + system % 5
            for j in range(N):
                A[i, j] = 1 / (1 + abs(i - j) + system % 7)
            A[i, i] += N
        for k in range(N):
            for i in range(k + 1, N):
                factor = A[i, k] / A[k, k]
                for j in range(k, N):
                    A[i, j] -= factor * A[k, j]
                b[i] -= factor * b[k]
        for step in range(N):
            i = N - 1 - step
            for j in range(i + 1, N):
                b[i] -= A[i, j] * b[j]
            b[i] /= A[i, i]
        out[system] = ti.f64(b[system % N]) + {tag}
"""


def nodes_seen(count: int) -> np.ndarray:
    return 127.0 + 2 * (np.arange(count) % 2)


def solutions(count: int) -> np.ndarray:
    system, i = np.arange(count)[:, None], np.arange(24)
    matrices = 1 / (1 + abs(i[:, None] - i) + system[..., None] % 7) + 24 * np.eye(24)
    solved = np.linalg.solve(matrices, (i + system % 5)[..., None])
    return solved[system[:, 0], system[:, 0] % 24, 0].astype(np.float32)


#: The source, the number of iterations and the reference.
CASES = {
    "a 64-entry traversal stack": (STACK, 20_000, nodes_seen),
    "a 24x24 elimination": (ELIMINATION, 2000, solutions),
}


def load(module: str, source: str, folder: Path, tag: int = 0) -> Any:
    if module == OURS:
        ti.init(ti.cpu)
    else:
        taichi_family.start(module)
    path = folder / f"{module.replace('.', '_')}_{tag}.py"
    path.write_text(f"import {module} as ti\n{source.format(tag=tag)}")
    return runpy.run_path(str(path))["kernel"]


def running(module: str, source: str, count: int, folder: Path) -> Modes:
    out = np.zeros(count, np.float32)
    return {module: Statement("kernel(out)", {"kernel": load(module, source, folder), "out": out}, read=out.copy)}


@dataclass(frozen=True)
class FirstCall:
    module: str
    source: str
    folder: Path

    def outcome(self) -> tuple[None, np.ndarray]:
        return None, self._compile_and_run()[0]

    def turn(self) -> float:
        seconds = self._compile_and_run()[1]
        wait_for_idle_threads()
        return seconds

    def _compile_and_run(self) -> tuple[np.ndarray, float]:
        # A constant of its own keeps each function out of any cache, in memory or on disk.
        tag = random.SystemRandom().randrange(1, 2**24)
        kernel, out = load(self.module, self.source, self.folder, tag), np.zeros(4)
        start = time.perf_counter()
        kernel(out)
        seconds = time.perf_counter() - start
        return (out - tag).astype(np.float32), seconds


def compiling(module: str, source: str, folder: Path) -> Modes:
    return {module: FirstCall(module, source, folder)}


def beside_taichi(race: Race, case: str, expected: np.ndarray, rounds: int, build: Any, *arguments: Any) -> None:
    theirs = TAICHI_WORKER.host(build, "taichi", *arguments) if TAICHI.installed else {}
    ours = build(OURS, *arguments)[OURS]
    race(case, ours, {"Taichi": Entry(theirs, TARGET)}, (None, expected.astype(np.float32)), rounds=rounds)


@pytest.mark.parametrize("case", CASES)
def test_running(race: Race, tmp_path: Path, case: str) -> None:
    source, count, reference = CASES[case]
    beside_taichi(race, f"{case}, {count:,} times", reference(count), 15, running, source, count, tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_compiling(race: Race, tmp_path: Path, case: str) -> None:
    source, _, reference = CASES[case]
    beside_taichi(race, f"compiling {case}", reference(4), 7, compiling, source, tmp_path)
