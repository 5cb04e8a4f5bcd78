"""Temporaries cost no heap when they are small, stay flat over a time loop, and are given back on every path."""

import os
import tracemalloc

import numpy as np
import pytest

import lightrt as lr
from kernels.arrays.lorenz import lorenz96
from tests.support import report_of, sample

_GROWTH = """
    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * 4096

    def attempt(steps):
        try:
            loop(np.ones(50_000), steps)
        except ValueError:
            pass

    attempt(3)
    before = resident()
    attempt(300)
    for _ in range(100):
        attempt(3)
    print(resident() - before)
"""


@pytest.mark.parametrize("ending", ["return x.sum()", "return x", "raise ValueError('diverged')"])
def test_a_time_loop_keeps_its_memory_flat(run_script, ending):
    loop = f"""
    @lr.kernel
    def loop(x, steps):
        older = x
        for k in range(steps):
            older, x = x, np.roll(np.cumsum(x) * 1e-9, 1) + np.flipud(np.sort(older))
        {ending}
    """
    frees_at_once = f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=0"
    assert (
        int(run_script(loop + _GROWTH, ASAN_OPTIONS=frees_at_once)) < 8_000_000
    )  # each step makes over a million bytes of arrays


def test_lorenz96_is_fused_and_takes_no_temporary_from_the_heap():
    kernel, x = lr.kernel(lorenz96, strict=True), np.sin(np.arange(40.0))
    np.testing.assert_array_equal(kernel(x, 0.01, 50), lorenz96(x, 0.01, 50))
    assert kernel.inspect_ir().count("parallel ") == 7  # of the 49 operations in a step
    tracemalloc.start()
    kernel(x, 0.01, 1000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * (x.nbytes + 500)  # the result, and the state before it
    assert kernel(x, 0.01, 0) is x


def test_each_iteration_of_a_parallel_loop_has_its_own_temporaries(threads):
    @lr.kernel
    def normalize(a):
        for i in range(len(a)):
            running = np.cumsum(a[i])
            a[i] = running[::-1] / running[-1]

    for shape in (5000, 7), (40, 3000):
        a = sample(shape, low=1)
        running = np.cumsum(a, axis=1)
        normalize(a)
        np.testing.assert_array_equal(a, running[:, ::-1] / running[:, -1:])
    assert not report_of(normalize).serial_loops


@pytest.mark.parametrize(("n", "kind"), [(2**24, MemoryError), (2**32, ValueError)])
def test_a_temporary_that_cannot_exist_is_an_error(n, kind):
    @lr.kernel
    def corner(n, k):
        t = np.zeros((n, n))
        t[0, k] = 1
        return t[k, 0]

    assert corner(3, 0) == 1
    with pytest.raises(kind):
        corner(n, 0)


def test_array_code_comes_from_the_disk_cache(run_script):
    script = """
        import sys

        @lr.kernel
        def f(a):
            t = np.exp(a @ a) + np.sort(a)
            return np.linalg.inv(t).sum(axis=0)

        print(f(np.eye(2) + 1).round(9).tolist(), "numba" in sys.modules)
    """
    cold, warm = run_script(script), run_script(script)
    assert cold.endswith("True") and warm == cold.replace("True", "False")
