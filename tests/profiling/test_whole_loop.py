"""The figures of the shortest steps, the time between launches, and the advice that rests on them."""

import contextlib
import dataclasses
import json
import pickle
import sys
import threading
import time

import numpy as np
import pytest
from scipy.integrate import quad

import lightrt as lr
from lightrt.profiling.advice import advise

from ..support import assert_names, line_of, report_of


@pytest.fixture
def bump():
    @lr.kernel
    def bump(a):
        a[0] += 1

    bump(np.zeros(1))
    lr.reset_overhead()
    return bump


def test_a_step_has_a_figure_or_is_idle(bump):
    scale, a = np.ones(1), np.zeros(1)
    scaled = lr.kernel(lambda x: x * scale[0])
    for _ in range(1000):
        bump(a), scaled(2.0)
    assert (report_of(bump).idle, report_of(scaled).idle) == (("lookup", "output"), ())
    assert all(ns > 0 for step, ns in report_of(scaled).steps.items() if step != "kernel")
    assert str(lr.overhead_report()).count(" idle") == 2


def test_repeating_a_step_has_no_effect():
    class Holder:
        table, reads = np.ones(2), 0

        @property
        def size(self):
            time.get_clock_info("time")
            Holder.reads += 1
            return 1

    holder, plain = Holder(), lr.kernel(lambda holder: holder.table[0])
    with_getter = lr.kernel(lambda holder: holder.size + holder.table[0])
    plain(holder), with_getter(holder)
    references, Holder.reads = sys.getrefcount(Holder.table), 0
    for _ in range(50_000):
        plain(holder), with_getter(holder=holder)
    assert (sys.getrefcount(Holder.table), Holder.reads) == (references, 50_000)


def test_the_time_between_goes_to_the_launch_that_it_follows(bump):
    other, a = lr.kernel(lambda: None), np.zeros(1)
    other()
    for _ in range(30):
        bump(a)
        time.sleep(0.003)
        other()
    assert report_of(bump).between_ns >= 3e6 > 3 * report_of(other).between_ns > 0


def test_one_pause_among_many_launches_is_not_missed(bump):
    a, started = np.zeros(1), time.perf_counter_ns()
    for turn in range(100_000):
        bump(a)
        if turn == 50_000:
            time.sleep(0.1)
    wall, row = time.perf_counter_ns() - started, report_of(bump)
    assert 0.99e8 <= row.launches * row.between_ns <= 1.01 * wall


def test_compiling_a_reset_and_other_threads_are_not_between(bump):
    a = np.zeros(1)
    bump(a)
    time.sleep(0.2)
    lr.reset_overhead()
    bump(a)
    assert report_of(bump).between_ns == 0
    (thread := threading.Thread(target=bump, args=(a,))).start()
    thread.join()
    assert report_of(bump).between_ns == 0
    other = np.zeros(1, np.uint16)
    lr.reset_overhead()
    bump(a), bump(other)
    assert 0 < report_of(bump).between_ns < report_of(bump).compile_ns


def test_every_form_has_the_time_between(bump):
    for _ in range(3):
        bump(np.zeros(1))
        time.sleep(0.01)
    report = lr.overhead_report(specializations=True)
    [(name, row)] = report.kernels.items()
    assert json.loads(report.to_json())["kernels"][name]["between_ns"] == row.specializations[0].between_ns >= 1e7
    assert_names(str(report).splitlines()[0], "kernels", "launching", "Python between them")
    assert ">between<" in report.to_html()
    merged = lr.merge_reports([report, pickle.loads(pickle.dumps(report))]).kernels[name]
    assert (merged.between_ns, merged.idle) == (pytest.approx(row.between_ns), row.idle)


def test_advice_names_the_loop_that_makes_the_launches(bump):
    def step(a):
        with contextlib.suppress(KeyError):
            bump(a)

    def simulate(a):
        for _ in range(20_000):
            step(a)

    simulate(np.zeros(1))
    report = pickle.loads(pickle.dumps(lr.overhead_report()))
    [row], [merged] = report.kernels.values(), lr.merge_reports([report]).kernels.values()
    [loop], [advice] = row.calling_loops, row.advice
    assert (loop.function, loop.file, loop.line) == (simulate.__qualname__, __file__, line_of(simulate, "step(a)"))
    assert 0.8 * row.launches < loop.launches <= row.launches and merged.advice == row.advice
    assert_names(advice, "simulate", f"line {loop.line}", "@lr.batch", "would save")


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_callback_of_a_library_is_not_offered_a_batch(is_wrapped):
    square = lr.kernel(lambda x: x * x)
    for _ in range(500):
        quad((lambda x: square(x)) if is_wrapped else square, 0, 1)
    assert report_of(square).launches > 10_000 and not report_of(square).advice


def test_only_a_kernel_that_captures_is_told_to_pass_arguments(bump):
    a = np.zeros(1)
    captures = lr.kernel(lambda: a[0])
    for _ in range(2000):
        bump(a), captures()
    for kernel in (bump, captures):
        slow_lookup = dataclasses.replace(report_of(kernel), lookup_ns=1e6)
        assert any("captured" in line for line in advise(slow_lookup, 0)) == (kernel is captures)


def test_each_line_of_numpy_code_says_what_became_of_its_arrays():
    @lr.kernel
    def relax(u, v):
        w = u * 2
        v[:] = w + 1
        running = np.cumsum(v)
        return running + running[-1]

    relax(np.ones(50), np.ones(50))
    first = line_of(relax.__wrapped__, "w = u")
    fates = {x.line - first: (x.fused > 0, x.temporaries, x.allocated) for x in report_of(relax).array_lines}
    assert [fates[line] for line in (0, 2, 3)] == [(True, 0, 0), (False, 1, 0), (False, 0, 1)]
    assert f"line {first + 2} in relax: 1 array in scratch memory" in str(lr.overhead_report())
