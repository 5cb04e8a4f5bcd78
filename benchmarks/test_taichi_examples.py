"""Taichi's own examples and three solvers, unchanged and at their own sizes, on Taichi and on `lightrt.taichi`.

The table has a frame and the worst kernel of each program, a warm start, two cold compiles, and how many of all the
package's examples run under `lightrt run`.
"""

import math
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from textwrap import fill

import numpy as np
import pytest

from benchmarks.contenders import taichi_examples
from benchmarks.contenders.taichi_examples import SETTINGS, State, kernel_seconds, run_frames, start
from benchmarks.harness import machine
from benchmarks.harness.process import Process
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.rounds import Result
from benchmarks.harness.table import Row
from benchmarks.harness.targets import NO_SLOWER, at_most, faster_by
from benchmarks.harness.worker import Worker

SOLVERS = Path(__file__).with_name("taichi_solvers")

#: By file name: the solvers, and the examples that compute frames without end for a `ti.GUI`. Taichi's other window
#: needs Vulkan, so it cannot be timed off screen. eulerfluid2d reads out of bounds, and a frame of sdf_renderer takes
#: most of a minute.
PROGRAMS = [
    "lattice_boltzmann", "ray_tracer", "sph",
    "euler", "fractal", "game_of_life", "initial_value_problem", "karman_vortex_street", "laplace_equation",
    "mandelbrot_zoom", "mass_spring_game", "mpm128", "mpm3d", "mpm88", "mpm99", "nbody", "odop_solar", "pbf2d",
    "physarum", "snow_phaseField", "stable_fluid", "two_stream_instability", "vortex_rings", "waterwave",
    "fullscreen", "implicit_mass_spring", "rasterizer", "simple_uv",
    "ad_gravity", "fem99", "fem128", "mpm_lagrangian_forces",
]  # fmt: skip
DRAW_RANDOM_NUMBERS = {"laplace_equation", "physarum"}

ROUNDS, TURN_SECONDS = 7, 0.05

#: The state that is copied comes from this far into a run, by when something has happened.
LEAD_IN_FRAMES, LEAD_IN_SECONDS = 20, 0.5

#: A field may differ from Taichi's by this many times what Taichi differs from itself, or by this much in any case.
LEEWAY, NEGLIGIBLE = 10, 3e-5

#: Taichi's 2x2 svd drops a shear below 1e-5, in both its runs, and the mouse gives this example's snow many such.
ALLOWANCES = {"mpm128": 5e-4}

#: A field that Taichi reproduces no better than this holds only rounding, as a velocity's gradient does in free fall.
ALL_NOISE = 0.1

FOLDER = taichi_examples.folder()
pytestmark = pytest.mark.skipif(FOLDER is None, reason="taichi is not installed")

# Two like runs of Taichi are often equal bit for bit. The third has no fast math and starts from a state that is one
# rounding away, and so shows how much an example makes of rounding.
OURS, TAICHI, STRICT_TAICHI = Worker(), Worker(), Worker()


@pytest.fixture(scope="module")
def ratios(rows: list[Row]) -> Iterator[list[float]]:
    yield (ratios := [])
    if len(ratios) == len(PROGRAMS):
        case = f"a frame of {len(ratios)} programs, geometric mean"
        rows.append(Row.of_ratio(case, "Taichi", geometric_mean(ratios), faster_by(2)))


def distances(state: State, truth: State) -> dict[str, float]:
    """For each field, the norm of the difference over that of the truth."""
    assert state.keys() == truth.keys() and truth
    fields = {name: each.astype(float) for name, each in truth.items()}
    return {name: np.linalg.norm(state[name] - each) / (np.linalg.norm(each) or 1) for name, each in fields.items()}


def nudged(state: State) -> State:
    """Each float but zero moves by at most one unit in the last place."""
    draw = np.random.default_rng(0).integers
    floats = {name: each for name, each in state.items() if each.dtype.kind == "f"}
    steps = {name: np.spacing(each) * draw(-1, 2, each.shape) * (each != 0) for name, each in floats.items()}
    return state | {name: np.array(each + steps[name], each.dtype) for name, each in floats.items()}


def check_agreement(ours: State, truth: State, strict: State, allowance: float) -> str:
    our_distances, its_own = distances(ours, truth), distances(strict, truth)
    for name, distance in our_distances.items():
        assert distance <= max(LEEWAY * its_own[name], allowance), name
    telling = [name for name, distance in its_own.items() if distance < ALL_NOISE]
    our_worst, its_worst = (max(map(each.get, telling)) for each in (our_distances, its_own))
    return f"differs by {our_worst:.0e}; Taichi from itself, {its_worst:.0e}"


def worst_kernel() -> tuple[str, Result]:
    """Of those that the timed frames launched, the one for which our time is the most of Taichi's."""
    pairs = defaultdict(list)
    for ours, theirs in zip(OURS.run(kernel_seconds, ROUNDS), TAICHI.run(kernel_seconds, ROUNDS), strict=True):
        for name in ours.keys() & theirs.keys():
            pairs[name].append((ours[name], theirs[name]))
    results = {
        name: Result("Taichi", *map(median, zip(*each, strict=True)), median(a / b for a, b in each))
        for name, each in pairs.items()
    }
    return max(results.items(), key=lambda item: item[1].ratio)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(race: Race, ratios: list[float], name: str) -> None:
    [path] = (each for folder in (SOLVERS, FOLDER) for each in folder.rglob(f"{name}.py"))
    hosts = {TAICHI: ("taichi",), OURS: ("lightrt.taichi",)}
    if name not in DRAW_RANDOM_NUMBERS:
        hosts[STRICT_TAICHI] = ("taichi", False)
    examples = {worker: worker.host(start, path, *how)[how[0]] for worker, how in hosts.items()}

    def run_all(frames: int, state: State | None = None) -> float:
        """They keep in step, since a program holds its time and its swapped buffers outside its fields."""
        states = {STRICT_TAICHI: state and nudged(state)}
        seconds = {worker: worker.run(run_frames, frames, states.get(worker, state)) for worker in hosts}
        return seconds[TAICHI]

    frame_seconds = run_all(1)
    agreement = "draws random numbers"
    if hosts.get(STRICT_TAICHI):
        run_all(min(math.ceil(LEAD_IN_SECONDS / frame_seconds), LEAD_IN_FRAMES))
        run_all(1, examples[TAICHI].outcome())
        truth, ours, strict = (each.outcome() for each in examples.values())
        agreement = check_agreement(ours, truth, strict, ALLOWANCES.get(name, NEGLIGIBLE))
        del hosts[STRICT_TAICHI]
    assert all(np.isfinite(each).all() for each in examples[OURS].outcome().values())

    if frame_seconds < TURN_SECONDS:
        run_all(math.ceil(TURN_SECONDS / frame_seconds))
    peer = {"Taichi": Entry({"Taichi": examples[TAICHI]}, NO_SLOWER)}
    ratios.append(race.time(f"{name}, a frame ({agreement})", examples[OURS], peer, ROUNDS)["Taichi"].ratio)
    kernel, result = worst_kernel()
    race.rows.append(Row.of_result(f"{name}, its worst kernel ({kernel})", result, at_most(1.2)))


def test_warm_start(race: Race, tmp_path: Path) -> None:
    script = SOLVERS / "start_all.py"
    ours = Process(["-m", "lightrt", "run", script], tmp_path, SETTINGS)
    theirs = Process([script], tmp_path, SETTINGS | {"TI_OFFLINE_CACHE": "1"})
    answers = (np.array(each.outcome().splitlines()[-1].split(), float) for each in (ours, theirs))
    np.testing.assert_allclose(*answers, rtol=1e-4)
    assert any((tmp_path / "taichi").rglob("*.tic")), "Taichi has cached nothing"
    race.time("a whole process with 20 kernels, caches warm", ours, {"Taichi": Entry({"Taichi": theirs}, NO_SLOWER)}, 9)


@dataclass(frozen=True)
class ColdCompile:
    path: Path
    module: str

    def turn(self) -> float:
        with closing(Worker()) as fresh:
            return fresh.run(taichi_examples.seconds_to_compile, self.path, self.module)


@pytest.mark.parametrize("name", ["mpm99", "mpm3d"])
def test_compiling(race: Race, name: str) -> None:
    """What this code computes is checked above."""
    ours, theirs = (
        ColdCompile(FOLDER / "simulation" / f"{name}.py", module) for module in ("lightrt.taichi", "taichi")
    )
    race.time(f"compiling the substep of {name}", ours, {"Taichi": Entry({"Taichi": theirs}, at_most(1.5))}, rounds=3)


#: These are not started.
LEFT_OUT = {"taichi_ngp": "downloads its weights"}

#: The errors that are expected, each with its words for the table. All but the first stop Taichi too.
EXCUSES = {
    r"does not implement Taichi's (.+)": r"needs \1",
    r"No module named '(?!taichi|lightrt)|This example depends on": "needs a package that is not installed",
    r"'matplotlib.cm' has no attribute": "needs an older matplotlib",
}

EXAMPLE_SECONDS = 240


def run_unedited(path: Path) -> str:
    """Why it fails, or nothing if it runs."""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {"TI_ARCH": "x64"}
    command = [sys.executable, "-m", "lightrt", "run", "--frames", "3", path]
    try:
        done = subprocess.run(
            command, cwd=path.parent, env=environment, capture_output=True, text=True, timeout=EXAMPLE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"takes over {EXAMPLE_SECONDS} s"
    errors = re.findall(r"^[\w.]+(?:Error|Missing|Exception): .*", done.stderr, re.MULTILINE)
    return (errors or [f"status {done.returncode}"])[-1] if done.returncode else ""


def excuse_for(problem: str) -> str | None:
    matches = ((re.search(pattern, problem), words) for pattern, words in EXCUSES.items())
    return next((found.expand(words) for found, words in matches if found), None)


def test_running_unedited(rows: list[Row], tmp_path: Path) -> None:
    """Nothing is stubbed. They run in a copy of the folder, since some write files."""
    folder = shutil.copytree(FOLDER, tmp_path / "examples")
    everything = sorted(folder.rglob("*.py"))
    paths = [each for each in everything if each.stem not in LEFT_OUT]
    with ThreadPoolExecutor(machine.THREADS) as pool:
        problems = dict(zip(paths, pool.map(run_unedited, paths), strict=True))

    excused = defaultdict(list)
    for path in everything:
        if reason := LEFT_OUT.get(path.stem) or excuse_for(problems[path]):
            excused[reason].append(path.stem)
        elif problems[path]:
            rows.append(Row(fill(f"{path.stem}: {problems[path]}", 80)).judged("runs", met=False))
    for reason, names in sorted(excused.items()):
        rows.append(Row(fill(f"{reason}: {', '.join(names)}", 80), ours=str(len(names)), verdict="skipped"))
    running, wanted = sum(not each for each in problems.values()), len(everything) - sum(map(len, excused.values()))
    case = f"of the package's {len(everything)} examples, those that run unedited for 3 frames"
    rows.append(Row(case, ours=str(running)).judged(f"all {wanted} others", running == wanted))
