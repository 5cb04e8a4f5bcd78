"""Whether threads launch side by side, in a Python without a GIL."""

import sys
import threading
import time
from itertools import repeat
from statistics import median

import numpy as np
import pytest

import lightrt as lr
from benchmarks.harness.table import Row

LAUNCHES, ROUNDS = 1_000_000, 21


@lr.kernel
def over_indices(a):
    for i in a:
        a[i] += 1


@lr.kernel
def over_a_range(a):
    """Each launch also checks that `range` and `len` are still the builtins."""
    for i in range(len(a)):
        a[i] += 1


def launches_per_second(kernel, threads: int) -> float:
    start = threading.Barrier(threads + 1)

    def work() -> None:
        a = np.zeros(8)
        start.wait()
        for _ in repeat(None, LAUNCHES):
            kernel(a)
        assert a[0] == LAUNCHES

    workers = [threading.Thread(target=work) for _ in range(threads)]
    for each in workers:
        each.start()
    start.wait()
    started = time.perf_counter()
    for each in workers:
        each.join()
    return threads * LAUNCHES / (time.perf_counter() - started)


@pytest.mark.skipif(getattr(sys, "_is_gil_enabled", lambda: True)(), reason="this Python has a GIL")
@pytest.mark.parametrize("kernel", [over_indices, over_a_range], ids=lambda each: each.__name__)
def test_two_threads(rows: list[Row], kernel) -> None:
    kernel(np.zeros(8))
    gain = median(launches_per_second(kernel, 2) / launches_per_second(kernel, 1) for _ in range(ROUNDS))
    rows.append(Row(f"two threads against one, {kernel.__name__}", f"{gain:.2f}x").judged("1.7x", gain >= 1.7))
