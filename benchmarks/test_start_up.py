"""What a short script pays: importing lightrt, and a whole process with a warm disk cache."""

from pathlib import Path

import pytest

from benchmarks.harness.process import Process
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import Target

ROUNDS = 15

LAUNCH = """
import sys
import numpy as np
import {package}

@{decorator}
def saxpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]

x, y = np.ones((2, 8))
saxpy(2.0, x, y)
print(y.sum() == 24 and ("numba" in sys.modules) == {needs_numba})
"""

TIMED = """
import time
{before}
start = time.perf_counter()
{timed}
print(time.perf_counter() - start)
"""


class PartOfProcess(Process):
    """The script times itself."""

    def outcome(self) -> str:
        return str(self.turn() > 0)

    def turn(self) -> float:
        return float(self.run())


def written(path: Path, text: str, kind: type[Process] = Process) -> Process:
    path.write_text(text)
    return kind([path], path.parent)


def test_warm_process(race: Race, tmp_path: Path) -> None:
    ours = LAUNCH.format(package="lightrt", decorator="lightrt.kernel", needs_numba=False)
    theirs = LAUNCH.format(package="numba", decorator="numba.njit(cache=True)", needs_numba=True)
    njit = Entry({"njit(cache=True)": written(tmp_path / "theirs.py", theirs)}, Target("<= 0.5x", 0.5))
    race("a whole process, cache warm", written(tmp_path / "ours.py", ours), {"njit": njit}, "True", ROUNDS)


@pytest.mark.parametrize(
    ("statement", "target"),
    [("import lightrt", Target("<= 0.3x", 0.3)), ("from lightrt import kernel", None)],
    ids=["package", "decorator"],
)
def test_import(race: Race, tmp_path: Path, statement: str, target: Target | None) -> None:
    ours = written(tmp_path / "ours.py", TIMED.format(before="import numpy", timed=statement), PartOfProcess)
    numpy = written(tmp_path / "theirs.py", TIMED.format(before="", timed="import numpy"), PartOfProcess)
    race(f"{statement}, after numpy", ours, {"numpy": Entry({"import numpy": numpy}, target)}, "True", ROUNDS)
