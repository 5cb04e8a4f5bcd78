"""`lightrt advise` on scripts that were written with no compiler in mind, against adding its decorator for real."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pytest

from benchmarks.harness.table import Row

ROOT = Path(__file__).parents[1]
ROUNDS = 3

# The function that should come first, if any.
SCRIPTS = {
    "lorenz": "rk4",
    "heat": "cool",
    "kalman": "Tracker.update",
    "cart_pole": "CartPole.step",
    "ising": "sweep",
    "mandelbrot": "render",
    "edit_distance": "distance",
    "orbits": "gravity",
    "springs": "advance",
    "running_mean": "absorb",
    "spectra": None,
    "word_counts": None,
    "long_kernel": None,
}

# Runs a script with a stopwatch around one function, and prints the mean time of a call. Compiling is left out, and so
# is a reading of the clock.
STOPWATCH = """
import atexit, time
import numba.core.event
import lightrt as lr

def stopwatch(function, total):
    clock = time.perf_counter_ns
    def timed(*args):
        before, start = clock(), clock()
        result = function(*args)
        total[0] += clock() - start - (start - before)
        total[1] += 1
        return result
    return timed

def measured(function):
    total, compiling = [0, 0], numba.core.event.TimingListener()
    numba.core.event.register("numba:compiler_lock", compiling)
    def report():
        ours = sum(each.total_ns for each in lr.compile_report().compiles)
        print((total[0] - (ours or (compiling.duration * 1e9 if compiling.done else 0))) / total[1])
    atexit.register(report)
    return stopwatch(function, total)
"""


def python(*arguments: object) -> tuple[float, str]:
    started = time.perf_counter()
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def ns_per_call(script: Path, line: int, decorators: list[str], folder: Path) -> float:
    lines = script.read_text().splitlines()
    indent = lines[line - 1].removesuffix(lines[line - 1].lstrip())
    lines[line - 1 : line - 1] = (indent + each for each in ["@measured", *decorators])
    (edited := folder / script.name).write_text(STOPWATCH + "\n".join(lines))
    return float(python(edited)[1].splitlines()[-1])


def advise(script: Path, folder: Path) -> tuple[float, list[dict]]:
    """Also gives the seconds until the script ended, with the start of Python and of lightrt."""
    python("-m", "lightrt", "advise", "--json", folder / "advice.json", script)
    advice = json.loads((folder / "advice.json").read_text())["advice"]
    (folder / "empty.py").touch()
    start_up, _ = python("-m", "lightrt", "advise", folder / "empty.py")
    return start_up + advice["run_ns"] / 1e9, advice["functions"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_advice(rows: list[Row], tmp_path: Path, name: str) -> None:
    script, expected = ROOT / "benchmarks" / "ordinary_scripts" / f"{name}.py", SCRIPTS[name]
    slowdowns, firsts, gains = [], set(), []
    for _ in range(ROUNDS):
        (plain_s, _), (watched_s, functions) = python(script), advise(script, tmp_path)
        slowdowns.append(watched_s / plain_s)
        firsts.add(functions[0]["function"] if functions else None)
        if expected and functions and (first := functions[0])["decorator"]:
            before, after = (ns_per_call(script, first["line"], x, tmp_path) for x in ([], [first["decorator"]]))
            gains.append((first["gain"], before / after))

    found = ", ".join(each or "nothing" for each in firsts)
    rows.append(Row(f"advise {name}: first", found).judged(expected or "nothing", firsts == {expected}))
    if gains:
        advised, real = map(median, zip(*gains, strict=True))
        row = Row(f"advise {name}: gain", f"{advised:,.1f}x", "the decorator", f"{real:,.1f}x", f"{advised / real:.2f}")
        rows.append(row.judged("within 30%", abs(advised / real - 1) <= 0.3))
    slowdown = median(slowdowns)
    rows.append(Row(f"advise {name}: the script's time", f"{slowdown:.2f}x").judged("at most 1.5x", slowdown <= 1.5))
