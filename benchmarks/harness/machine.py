"""The machine and the versions that a table belongs to."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# Every contender that can use threads gets this many.
THREADS = min(CORES, int(os.environ.get("LIGHTRT_NUM_THREADS") or CORES))


def describe() -> str:
    versions = [f"Python {platform.python_version()}"]
    for package in ("lightrt", "numpy", "numba", "taichi", "quadrants", "warp-lang", "jax", "pythran"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return f"{_cpu_model()}, {CORES} cores, {THREADS} threads; {', '.join(versions)}"


def _cpu_model() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
