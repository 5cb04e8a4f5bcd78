"""All the Python that is specific to Linux or x86; native/base/platform.h has the C. Elsewhere, each has no effect."""

import contextlib
import os
from collections.abc import Iterator

#: By LLVM's names. These run a tight loop up to half as fast if one of its jumps touches a 32-byte boundary.
_NEED_ALIGNED_JUMPS = ("skylake", "skylake-avx512", "cascadelake", "cooperlake")

#: Has the helpers that LLVM may call, such as __powidf2. On other systems they are in the C library.
COMPILER_RUNTIME = "libgcc_s.so.1"


def code_generator_switches(triple: str, processor: str, keep_selects: bool) -> dict[str, bool]:
    """Those of LLVM's that lightrt turns from their defaults."""
    switches = {}
    if keep_selects and triple.startswith("x86_64"):
        switches["--x86-cmov-converter"] = False
    if processor in _NEED_ALIGNED_JUMPS:
        switches["--x86-branches-within-32B-boundaries"] = True
    return switches


def tuning_features(processor: str) -> tuple[str, ...]:
    """Added to the processor's own. LLVM prices the gathers and scatters of AVX-512 as Intel's, but AMD's are
    microcoded and slower than single loads and stores. A loop over a field of long vectors would be full of them."""
    return ("+prefer-no-gather", "+prefer-no-scatter") if processor.startswith("znver") else ()


def usable_cores(membership: str = "/proc/self/cgroup", cgroups: str = "/sys/fs/cgroup") -> int:
    """Those that this process may run on, and no more than its CPU quota keeps busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *_quotas(membership, cgroups)]))


def _quotas(membership: str, cgroups: str) -> Iterator[int]:
    """In whole cores, of this process's control group and of those above it, in either version of the interface."""
    try:
        entries = [line.split(":", 2) for line in _read(membership).splitlines()]
    except OSError:
        return
    for _, controllers, group in entries:
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = group.strip("/").split("/")
        for depth in range(len(parts) + 1):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                texts = (_read(os.path.join(cgroups, controllers, *parts[:depth], name)) for name in names)
                quota, period = map(int, " ".join(texts).split())
                if quota > 0:
                    yield quota // period


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        return file.read()
