"""`overhead_report()` and `compile_report()` work with no set-up."""

import json
import math
import re
import time

import numba
import numpy as np
import pytest

import lightrt as lr

from ..support import LARGE, assert_names, line_of, report_of

STEPS = ["checks", "lookup", "context", "kernel", "output"]


def make_fill():
    @lr.kernel
    def fill(a):
        for i in a:
            a[i] = 1

    return fill


def test_counts_are_exact_and_sizes_share_a_specialisation():
    fill = make_fill()
    for n in range(2, 1002):
        fill(np.zeros(n, np.int32))
    fill(np.zeros(4, np.float32))
    fill(np.zeros(4, np.int32))
    row = report_of(fill)
    assert (row.launches, row.slow_launches, row.compiles, row.route) == (1002, 2, 2, "lightrt")
    assert sum(row.slow_reasons.values()) == 2


def test_every_step_has_a_mean_and_the_work_falls_under_kernel():
    fill, a = make_fill(), np.zeros(20 * LARGE)
    for _ in range(20):
        fill(a)
    means = {step: getattr(report_of(fill), f"{step}_ns") for step in STEPS}
    assert all(math.isfinite(mean) and mean >= 0 for mean in means.values())
    assert max(means, key=means.get) == "kernel"


def test_text_and_dictionary_forms():
    @lr.kernel
    def printed_in_the_report():
        pass

    for _ in range(123):
        printed_in_the_report()
    report = lr.overhead_report()
    assert list(report.kernels) == [printed_in_the_report.__qualname__]
    assert_names(str(report), "printed_in_the_report", 123, *STEPS)
    assert_names(json.dumps(report.to_dict()), "printed_in_the_report", 123, *(f"{step}_ns" for step in STEPS))


def test_reset_clears_the_counts_but_keeps_the_code_and_earlier_reports():
    fill, a = make_fill(), np.zeros(4)
    fill(a)
    fill(a)
    earlier = report_of(fill)
    lr.reset_overhead()
    assert not lr.overhead_report().kernels
    assert str(lr.overhead_report())
    fill(a)
    row = report_of(fill)
    assert (earlier.launches, row.launches, row.slow_launches, row.compiles) == (2, 1, 0, 0)


def test_kernels_of_one_name_get_a_row_each():
    first, second, a = make_fill(), make_fill(), np.zeros(4)
    for kernel in (first, second, second):
        kernel(a)
    rows = lr.overhead_report().kernels
    assert sorted(row.launches for row in rows.values()) == [1, 2]
    assert all(name.startswith(first.__qualname__) for name in rows)


def test_specialisations_have_rows_on_request_and_recompiles_a_cause():
    fill, few, many = make_fill(), np.zeros(4, np.int32), np.zeros(LARGE, np.float32)
    for _ in range(50):
        fill(few), fill(few), fill(many)
    assert not report_of(fill).specializations
    report = lr.overhead_report(specializations=True)
    (row,) = report.kernels.values()
    short, long = row.specializations
    assert (short.launches, long.launches) == (100, 50)
    assert short.median_ns <= row.median_ns < long.median_ns <= row.p99_ns
    assert row.compile_ns == short.compile_ns + long.compile_ns > 0
    assert_names(*row.recompile_reasons, "a", "int32", "float32")
    assert_names(str(report), "recompiled", "int32", "float32", "p99", report.clock.name)


def test_tiny_launches_are_sampled_and_advised_a_batch():
    idle = lr.kernel(lambda: None)
    idle()
    assert not report_of(idle).advice
    for _ in range(1_000_000):
        idle()
    row = report_of(idle)
    assert not row.exact and row.timed_launches < row.launches / 2
    assert "output" in row.unresolved
    assert_names(str(lr.overhead_report()), "sampled", "@lr.batch", "idle")


def test_a_serial_loop_is_explained():
    @lr.kernel
    def scan(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    scan(np.zeros(4))
    assert_names(str(lr.overhead_report()), f"line {line_of(scan.__wrapped__, 'for i')}", "serial")


def test_a_delay_shows_in_its_own_step():
    class Slow:
        @property
        def size(self):
            time.sleep(0.005)
            return 1

    read, slow = lr.kernel(lambda holder: holder.size), Slow()
    for _ in range(10):
        read(slow)
    row = report_of(read)
    assert row.lookup_ns >= 5e6 and row.lookup_ns > 0.8 * row.mean_ns


def test_rare_long_launches_among_tiny_ones_are_not_lost():
    fill, tiny, large = make_fill(), np.zeros(4), np.zeros(5 * LARGE)
    fill(large)
    lr.reset_overhead()
    in_large = 0
    for _ in range(100):
        for _ in range(300):
            fill(tiny)
        started = time.perf_counter_ns()
        fill(large)
        in_large += time.perf_counter_ns() - started
    row = report_of(fill)
    assert 0.7 * in_large < row.launches * row.mean_ns < 2 * in_large


def passes_of(node):
    assert node.self_ns >= 0 and node.total_ns == node.self_ns + sum(each.total_ns for each in node.passes)
    return {node.name}.union(*map(passes_of, node.passes))


def test_the_compile_report_holds_our_passes_and_llvms():
    lr.kernel(lambda n: n * 20252)(1)  # no other test's code can serve it
    (only,) = lr.compile_report().compiles
    assert passes_of(only) >= {"front end", "parallelize", "lower to LLVM IR"}
    assert passes_of(only) >= {"LLVM function passes", "LLVM module passes", "LLVM code generation"}
    assert re.search(r"front end: [\d.]+ \w+ \[[\d.]+ \w+\] \([\d.]+%; [\d.]+%\)", str(lr.compile_report()))
    lr.reset_overhead()
    assert not lr.compile_report().compiles


@pytest.mark.parametrize("argument", [1, numba.types.int64], ids=["direct", "by-dispatcher"])
def test_numbas_passes_count_as_compile_time(argument):
    adopted = lr.kernel(numba.njit(lambda x: 1))
    adopted(argument)
    (only,) = lr.compile_report().compiles
    assert passes_of(only) >= {"nopython_type_inference", "native_lowering"}
    assert report_of(adopted).mean_ns < only.total_ns


def test_a_kernel_shows_its_ir_and_its_code():
    fill = make_fill()
    with pytest.raises(RuntimeError, match="launch it first"):
        fill.inspect_ir()
    fill(np.zeros(4, np.int32)), fill(np.zeros(4, np.float32))
    assert_names(fill.inspect_ir(), "int32", "float32", "parallel")
    assert "define " in fill.inspect_code() and ".globl" in fill.inspect_code(assembly=True)
