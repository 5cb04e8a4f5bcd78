"""`make gpu-check`: build, run every CUDA test and benchmark, carry on past failures, and write one summary.

It installs nothing. A fault on a GPU spoils the rest of its process, so each file of tests has one of its own.
Mark a test `cuda`, or give it the `device` or `cuda` fixture, and it is covered; so is benchmarks/test_cuda*.py.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .gpu import is_real

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("OUT") or ROOT / "build")

#: Seconds from the start by which each part must have ended.
BUILT_BY, TESTED_BY, TIMED_BY = 60, 300, 570

SANITIZER = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path="/usr/local/cuda/bin")
SANITIZED = ("tests/cuda/test_grids.py", "tests/cuda/test_axis_reductions.py")

MOST_PROCESSES = 16
NOTHING_SELECTED = 5  # pytest's exit status
PYTEST = ("-m", "pytest", "-v", "-p", "no:cacheprovider", "--tb=short", "--disable-warnings")

_started = time.monotonic()


@dataclass(frozen=True)
class Step:
    name: str
    status: int | None  # None if it ran out of time
    output: str
    seconds: float

    @property
    def passed(self):
        return self.status in (0, NOTHING_SELECTED)

    def __str__(self):
        last_line = self.output.strip().rpartition("\n")[2].strip("= ")
        if self.status is None:  # pytest names each test before it runs it
            last_line = f"in {last_line.rpartition('/')[2]}"
        verdict = "ok" if self.passed else "TIMED OUT" if self.status is None else "FAILED"
        return f"{verdict:10}{self.name:50}{self.seconds:4.0f} s  {re.sub(r' in [0-9.]+s.*', '', last_line)[:100]}"


def run(name, deadline, *arguments, under=()):
    begun = time.monotonic()
    try:
        done = subprocess.run(
            [*under, sys.executable, "-u", *arguments],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=max(_started + deadline - begun, 0),
        )
        status, output = done.returncode, done.stdout
    except subprocess.TimeoutExpired as expired:
        status, output = None, expired.stdout or b""
    step = Step(name, status, output.decode(errors="replace"), time.monotonic() - begun)
    print(step, flush=True)
    return step


def run_tests():
    # The generated kernels take longest, so they start first.
    files = sorted(ROOT.glob("tests/**/test_*.py"), key=lambda path: ("generated" not in path.name, path))
    names = [str(path.relative_to(ROOT)) for path in files if re.search(r"device|cuda", str(path) + path.read_text())]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
        steps = [pool.submit(run_sanitized, tool) for tool in ("memcheck", "racecheck") if SANITIZER and is_real()]
        steps += (pool.submit(run, name, TESTED_BY, *PYTEST, "-m", "cuda", name) for name in names)
        return [step.result() for step in steps]


def run_sanitized(tool):
    # Libraries probe the driver with calls that are meant to fail, and the tool would count each as a finding.
    command = (SANITIZER, "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no")
    return run(f"compute-sanitizer {tool}", TESTED_BY, *PYTEST, "-m", "cuda", *SANITIZED, under=command)


def main():
    # A cache of its own, which also spares the machine from needing platformdirs.
    os.environ.setdefault("LIGHTRT_CACHE_DIR", tempfile.mkdtemp(prefix="gpu-check-"))
    build = run("build", BUILT_BY, "setup.py", "-q", "build_ext", "--inplace")
    info = run("lightrt info", BUILT_BY, "-m", "lightrt", "info")
    tests = run_tests()
    benchmarks = run("benchmarks", TIMED_BY, *PYTEST, *ROOT.glob("benchmarks/test_cuda*.py"))

    steps = [build, info, *tests, benchmarks]
    failed = [step for step in steps if not step.passed]
    where = "on a GPU" if is_real() else "against the fake driver: there is no GPU, so no time below is a GPU's"
    parts = [f"{len(steps) - len(failed)} of {len(steps)} steps passed in {time.monotonic() - _started:.0f} s, {where}"]
    parts += ["compute-sanitizer was not found, so nothing ran under it"] * (is_real() and not SANITIZER)
    parts += info.output, "\n".join(map(str, steps))
    parts += (f"==== {step.name}\n{step.output}" for step in dict.fromkeys([benchmarks, *failed]))
    FOLDER.mkdir(parents=True, exist_ok=True)
    (summary := FOLDER / "gpu-check.txt").write_text("\n\n".join(parts))
    print(benchmarks.output, parts[0], f"The summary is in {summary}", sep="\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
