"""The thread pool, and kernels among Python's threads, processes and signals."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lightrt as lr

from ..support import LARGE

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets the affinity")

SCRIPT = """
import os, signal, threading, time
import numpy as np
import lightrt as lr

@lr.kernel
def total(a):
    s = 0.0
    for i in a:
        s += a[i]
    return s

def work(n=1_000_000):
    a = np.ones(n)
    return all(total(a) == n for _ in range(10))
"""


@lr.kernel
def visit(a):
    for i in a:
        a[i] += 1


@pytest.mark.parametrize("count", [1, 2, 3, 7, 32])
def test_each_item_is_visited_once(count):
    lr.set_num_threads(count)
    assert lr.get_num_threads() == count
    for n in (0, 1, 2, 63, 64, 65, 4095, 4097, 65_537, LARGE, 2**20):
        padded = np.zeros(n + 2, np.int32)
        for _ in range(20):
            visit(padded[1:-1])
        assert padded[0] == padded[-1] == 0 and (padded[1:-1] == 20).all()


def test_thousands_of_jobs_while_the_pool_is_resized():
    a = np.zeros(LARGE, np.int32)
    for launch in range(3000):
        if launch % 100 == 0:
            lr.set_num_threads(1 + launch // 100 % 5)
        visit(a)
    assert (a == 3000).all()


def test_callers_contend_for_the_pool_and_each_gets_its_own_errors(threads):
    @lr.kernel
    def add(a, b):
        for i in a:
            b[i] += a[i]

    def caller(k):
        a, b = np.full(LARGE, k), np.zeros(LARGE, np.int64)
        for _ in range(40):
            add(a, b)
            with pytest.raises(IndexError, match=str(LARGE - 1 - k)):
                add(a, np.zeros(LARGE - 1 - k, np.int64))
        return (b == 40 * k).all()

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(caller, range(6)))


def test_threads_compile_and_launch_while_another_rebinds_a_captured_array(threads):
    table, finished = np.full(50_000, 1.0), threading.Event()

    @lr.kernel
    def total(scale):
        s = 0.0
        for i in table:
            s += scale[0] * table[i]
        return s

    def rebind():
        nonlocal table
        while not finished.wait(0.0001):
            table = np.full(25_000, 2.0) if len(table) == 50_000 else np.full(50_000, 1.0)

    def launch(dtype):
        return {total(np.ones(1, dtype)) for _ in range(300)}

    with ThreadPoolExecutor(5) as pool:
        rebinding = pool.submit(rebind)
        try:
            assert list(pool.map(launch, ["f4", "f4", "f8", "i4"])) == [{50_000}] * 4
        finally:
            finished.set()
        rebinding.result()


def test_a_long_kernel_releases_the_gil(threads):
    @lr.kernel
    def churn(progress, rounds):
        state = 1
        for _ in range(rounds):
            state = state * 6364136223846793005 + (state >> 7)
            progress[state & 1] += 1
        return state

    progress, rounds = np.zeros(2, np.int64), 100_000_000
    for _ in range(100):  # A history of short launches must not hide that this one is long.
        churn(np.zeros(2, np.int64), 1)
    with ThreadPoolExecutor(1) as pool:
        launch = pool.submit(churn, progress, rounds)
        seen_midway = False
        while not (launch.done() or seen_midway):
            seen_midway = 0 < progress.sum() < rounds
    assert seen_midway


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (-1, ValueError), (1.5, TypeError), ("2", TypeError)])
def test_a_bad_thread_count_changes_nothing(count, error):
    lr.set_num_threads(3)
    with pytest.raises(error):
        lr.set_num_threads(count)
    assert lr.get_num_threads() == 3


@linux_only
def test_the_environment_sizes_a_pool_that_starts_lazily_and_sleeps_when_idle(run_script):
    output = run_script(
        """
        def thread_count():
            return len(os.listdir("/proc/self/task"))

        before = thread_count()
        assert work(4)
        lazily = thread_count() - before
        assert work()
        time.sleep(0.2)
        start = time.process_time()
        time.sleep(0.5)
        print(lr.get_num_threads(), lazily, thread_count() - before, time.process_time() - start)
        """,
        prelude=SCRIPT,
        LIGHTRT_NUM_THREADS="3",
        OPENBLAS_NUM_THREADS="1",
    )
    count, lazily, workers, busy_seconds = map(float, output.split())
    assert (count, lazily, workers) == (3, 0, 2)
    assert busy_seconds < 0.1  # One spinning worker would use 0.5.


@pytest.mark.parametrize("value", ["0", "-2", "many", "1.5"])
def test_a_bad_value_in_the_environment_is_named(run_script, value):
    output = run_script(
        """
        import warnings
        warnings.simplefilter("error")
        try:
            import lightrt
            lightrt.get_num_threads()
        except (ValueError, Warning) as complaint:
            print(complaint)
        """,
        prelude="",
        LIGHTRT_NUM_THREADS=value,
    )
    assert "LIGHTRT_NUM_THREADS" in output and value in output


@linux_only
def test_the_default_thread_count_follows_the_affinity(run_script):
    prelude = f"import os\nos.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    assert run_script("import lightrt\nprint(lightrt.get_num_threads())", prelude=prelude) == "1"


def test_children_work_after_a_parallel_launch(run_script):
    output = run_script(
        """
        import multiprocessing

        def keep_launching():
            while not finished.is_set():
                work()

        if __name__ == "__main__":
            assert work()
            finished = threading.Event()
            background = threading.Thread(target=keep_launching, daemon=True)  # Forks land in mid-job.
            background.start()
            for method in ["fork"] * 5 + ["spawn"]:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply_async(work).get(60), pool.apply_async(total, [np.ones(3, "f4")]).get(60))
                if method == "fork":
                    assert work()
            finished.set()
            background.join()
        """,
        prelude=SCRIPT,
        LIGHTRT_NUM_THREADS="4",
    )
    assert output.splitlines() == ["True 3.0"] * 6


def test_ctrl_c_interrupts_each_kind_of_outermost_loop(run_script):
    output = run_script(
        """
        @lr.kernel
        def parallel(n):
            s = 0.0
            for i in range(n):
                s += np.sqrt(i)
            return s

        @lr.kernel
        def serial(n):
            x = 0.3
            for _ in range(n):
                x = 3.9 * x * (1 - x)
            return x

        @lr.kernel
        def conditional(n):
            x = 0.3
            while n > 0:
                x, n = 3.9 * x * (1 - x), n - 1
            return x

        cells = np.zeros(10_000, np.int8)

        @lr.kernel
        def in_time(n):
            for t in range(n):
                for i in cells:
                    cells[i] = t
            return cells[0]

        signal.signal(signal.SIGINT, signal.default_int_handler)
        for kernel in (parallel, serial, conditional, in_time):
            expected = kernel(10)
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                kernel(10**13)  # Hours of work.
            except KeyboardInterrupt:
                print(kernel.__name__, kernel(10) == expected)
        """,
        prelude=SCRIPT,
        LIGHTRT_NUM_THREADS="4",
    )
    assert output.splitlines() == ["parallel True", "serial True", "conditional True", "in_time True"]
