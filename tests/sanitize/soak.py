"""Eight threads launch, compile, profile and fork at once, and check every result: `python -m tests.sanitize.soak 60`.

Faults are injected in the children, since they would strike every thread of the parent.
"""

import collections
import concurrent.futures
import faulthandler
import gc
import os
import random
import signal
import sys
import threading
import time
import traceback
import warnings

import numpy as np

import lightrt as lr

from ..producers import ArrayInterface
from . import faults

THREADS = 8
MOST_WORKERS = 2 * os.cpu_count() + 8
PATIENCE = 90  # seconds, after which a process is taken to have hung
LENGTHS = (1, 1000, 40_003, 400_003)  # from inline to far past releasing the GIL

table = np.ones(64)

#: os.fork warns of threads, and free-threaded CPython 3.14 leaves its lock for warnings held in another thread's child.
forking = threading.Lock()


@lr.kernel
def count_up(a, first):
    total = 0
    for i in a:
        a[i] = first + i
        total += a[i]
    return total


@lr.kernel
def tally(keys, bins):
    for i in keys:
        bins[keys[i]] += 1


@lr.kernel
def doubled(a):
    made = np.empty(len(a), np.int64)
    for i in a:
        made[i] = 2 * a[i]
    return made, a[1:], 0.5 * len(a)


@lr.kernel
def step(a):
    scratch = np.zeros(2, np.int64)
    scratch[1] = 1
    a[0] += scratch[1]


@lr.batch
def recycle(times, a):
    for _ in range(times):
        a = doubled(a)[0]
    return a


@lr.kernel
def bump(a):
    a[0] += 1


@lr.batch
def repeat(times, a):
    for _ in range(times):
        bump(a)
    step(a)


class Reader:
    @property
    def fresh(self):
        time.sleep(0)  # lets other threads run in mid-launch
        return np.ones(3)

    @lr.kernel
    def spread(self, rounds):
        difference = 0.0
        for i in range(rounds):
            difference += abs(table[i % 64] - table[0]) + self.fresh[i % 3]
        return difference


def reduce(rng):
    length, first = rng.choice(LENGTHS), rng.randrange(1000)
    a = np.zeros(length, np.int64)
    total = count_up(rng.choice([np.asarray, memoryview, ArrayInterface])(a), first)
    assert np.array_equal(a, np.arange(first, first + length)) and total == a.sum()


def scatter(rng):
    keys, bins = np.arange(rng.choice(LENGTHS)) % 4, np.zeros(4, np.int64)
    tally(keys, bins)
    assert np.array_equal(bins, np.bincount(keys, minlength=4))


def fail(rng):
    keys, wild = np.zeros(rng.choice(LENGTHS), np.int64), rng.randrange(10**6, 10**7)
    keys[rng.randrange(len(keys))] = wild
    try:
        tally(keys, np.zeros(4, np.int64))
    except IndexError as error:
        assert str(wild) in str(error)
    else:
        raise AssertionError("no IndexError")


def allocate(rng):
    a = np.arange(rng.choice(LENGTHS))
    made, tail, _ = doubled(a)
    assert np.array_equal(made, 2 * a) and tail.base is a


def launch_many(rng):
    a, times = np.zeros(1, np.int64), rng.choice(LENGTHS)
    repeat(times, a)
    bump.map([(a,), [a]] * 100)
    assert a[0] == times + 201


def rebind(rng):
    global table
    table = np.full(64, float(rng.randrange(1000)))
    rounds = rng.choice(LENGTHS)
    assert Reader().spread(rounds) == rounds


def compile_and_drop(rng):
    amount = rng.randrange(4)

    @lr.kernel
    def add(a):
        a[0] += amount

    @lr.batch
    def twice(a):
        add(a)
        add(a)

    a = np.zeros(1, np.int64)
    add(a)
    twice(a)
    assert a[0] == 3 * amount


def profile(rng):
    with lr.Profiler(trace_capacity=rng.choice([0, 10, 1000])) as profiler, profiler.timeit("scope"):
        launch_many(rng)
    assert profiler.get()["scope"] > 0 and profiler.to_dict()


def report(rng):
    assert "kernels" in lr.overhead_report().to_dict()
    lr.reset_overhead()


def resize_pool(rng):
    lr.set_num_threads(rng.randint(2, MOST_WORKERS))


def collect(rng):
    gc.collect(1)


LAUNCHES = (reduce, scatter, fail, allocate, launch_many, rebind)


def run_short_of_threads(rng):
    """The pool starts a few workers or none, and is then refused the rest."""
    lr.set_num_threads(rng.randint(1, 3))
    for _ in range(3):
        count_up(np.zeros(LENGTHS[-1], np.int64), 0)
    before = os.listdir("/proc/self/task")
    lr.set_num_threads(MOST_WORKERS)
    with faults.no_new_threads():
        for activity in LAUNCHES:
            activity(rng)
    assert os.listdir("/proc/self/task") == before


def run_short_of_memory(rng):
    """Each allocation of a warm launch fails in turn. The launch is right or raises MemoryError, and leaks nothing."""
    a = np.arange(rng.choice(LENGTHS[:-1]))
    borrowed, counter = memoryview(a), np.zeros(1, np.int64)
    rows = [(a,), [a]]  # made here, since free-threaded CPython 3.14 crashes if it cannot allocate a list's items

    def launch_within(scope):
        with scope:
            return launch()

    def attempt(allocation):
        """The profiler's own Python is spared: CPython 3.13 crashes if it cannot allocate a function."""
        if not is_profiled:
            return faults.with_one_failure(allocation, launch)
        with lr.Profiler(trace_capacity=10) as profiler:
            return faults.with_one_failure(allocation, launch_within, profiler.timeit("scope"))

    is_profiled = rng.random() < 0.5
    launch, expected = rng.choice(
        [
            (lambda: doubled(a)[2], len(a) / 2),
            (lambda: doubled(borrowed)[2], len(a) / 2),
            (lambda: doubled.map(rows)[1][2], len(a) / 2),
            (lambda: recycle(times=3, a=counter)[0], 0),
        ]
    )
    assert launch() == expected
    references = [sys.getrefcount(each) for each in (a, borrowed, counter)]
    outcomes = list(map(attempt, range(100)))
    assert expected in outcomes and any(isinstance(each, MemoryError) for each in outcomes), outcomes
    assert all(each == expected or isinstance(each, MemoryError) for each in outcomes), outcomes
    del outcomes
    gc.collect(1)
    assert references == [sys.getrefcount(each) for each in (a, borrowed, counter)]


def fork(rng):
    troubles = [run_short_of_threads, run_short_of_memory] if faults.CAN_INJECT else []
    plan = [rng.choice([compile_and_drop, profile, *troubles]), *LAUNCHES]
    with forking:
        child = os.fork()
    if child:
        _, status = os.waitpid(child, 0)
        assert status == 0, f"a child that began with {plan[0].__name__} ended with status {status}"
        return
    try:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(PATIENCE)
        for activity in plan:
            activity(rng)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


ACTIVITIES = (*LAUNCHES, *LAUNCHES, compile_and_drop, profile, report, resize_pool, collect, fork)


def soak(seconds):
    """Each thread does everything at least once. Returns how often each activity ran."""

    def keep_busy(seed):
        rng, done = random.Random(seed), collections.Counter()
        while not done or time.monotonic() < deadline:
            for activity in rng.sample(ACTIVITIES, len(ACTIVITIES)):
                activity(rng)
                done[activity.__name__] += 1
        return done

    deadline = time.monotonic() + seconds
    lr.set_num_threads(MOST_WORKERS)
    with concurrent.futures.ThreadPoolExecutor(THREADS) as threads:
        return sum(threads.map(keep_busy, range(THREADS)), collections.Counter())


if __name__ == "__main__":
    duration = float(sys.argv[1])
    faulthandler.enable()
    faulthandler.dump_traceback_later(duration + 2 * PATIENCE, exit=True)
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    sys.setswitchinterval(1e-4)
    print("soaked:", ", ".join(f"{count} {name}" for name, count in sorted(soak(duration).items())))
