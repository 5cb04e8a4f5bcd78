"""Each loop form, and the promise that going parallel never changes a `range` loop's result."""

import itertools
import warnings

import numpy as np
import pytest

import lightrt as lr

from ...oracle import check
from ...support import INT_MAX, INT_MIN, LARGE, MEDIUM, assert_names, line_of, report_of, sample


@pytest.mark.parametrize(
    "loop",
    [
        "for i, j in a: a[i, j] += 1000 * i + j",
        "for i, j in a.T: a[j, i] += a.T[i, j] + i",
        "for i, j in lr.ndrange(len(a), (1, a.shape[1] - 1)): a[i, j] += i - j",
        "for i, j in lr.ndrange((3, 1), (2, 0)): a[i, j] = -1",
        "for i in lr.ndrange(len(x)): x[i] += i",
        "for index in lr.grouped(a): a[index] += index[0] - index[1]",
        "for index in lr.grouped(lr.ndrange((-len(a), 0), 2)): a[index] += index[0]",
        "for i, value in enumerate(x): a[i, 0] = value",
        "for i, row in enumerate(a, 5): row[1] += i",
        "for row, value in zip(a, x[1:]): row[-1] = value",
        "for i, (p, q) in enumerate(zip(x, reversed(x))): a[i, 2] = p - q",
        "for i in reversed(range(1, len(x))): x[i - 1] += x[i]",
        "for k in lr.static(range(3)):\n    for i in x: x[i] += a[i, k]",
        "for i in x:\n    for k in (0, 2, -1): x[i] = 2 * x[i] + a[i, k]",
        "for i in x:\n    for j in a[i]: x[i] = x[i] / 2 + a[i][j]",
    ],
)
def test_loop_forms(device, define, loop):
    lr.set_num_threads(4)
    kernel = define("a, x", loop)
    for rows, columns in [(0, 3), (4, 5), (211, 67)]:
        check(device, kernel, sample((rows, columns)), sample(rows, seed=1), launches=3)


def test_ranges_yield_what_python_yields(device):
    @lr.kernel
    def walk(bounds):
        start, stop, step = bounds[0], bounds[1], bounds[2]
        count, forward, backward = 0, -1, -1
        for i in range(start, stop, step):
            count += 1
            forward = i
        for i in reversed(range(start, stop, step)):
            backward = i
        return count, forward, backward

    extremes = [(INT_MAX - 5, INT_MAX, 4), (INT_MIN + 5, INT_MIN, -4), (INT_MIN, INT_MAX, 2**62)]
    for bounds in [*itertools.product([-5, 0, 7], [-5, 0, 7], [-3, -1, 1, 2, 20]), *extremes]:
        assert walk(device.array(bounds)) == walk.__wrapped__(bounds)
    with pytest.raises(ValueError):
        walk(device.array([0, 1, 0]))


DEPENDENT = {
    "prefix-sum": "for i in range(1, n): a[i] += a[i - 1]",
    "read-ahead": "for i in range(n - 1): a[i] = a[i + 1]",
    "distance-from-argument": "for i in range(n - k): a[i + k] = a[i] + 1",
    "reversal": "for i in range(n): a[i] = a[n - 1 - i] + 1",
    "last-write-wins": "for i in range(n): a[b[i] % n] = i",
    "pairs-collide": "for i in range(n): a[i // 2] = i",
    "scale-may-be-zero": "for i in range(n): a[i * (k - 3)] = i",
    "index-crosses-zero": "for i in range(-n, n): a[i] = 3 * a[i] + i",
    "reads-a-fixed-element": "for i in range(n): a[i] += a[n // 2]",
    "reduction-is-read": "s = 0\nfor i in range(n):\n    s += b[i]\n    a[i] = s",
    "scatter-is-read": "for i in range(n):\n    a[b[i] % n] += 1\n    b[i] = a[0]",
    "mixed-operators": "s = 0\nfor i in range(n):\n    s += b[i]\n    s ^= i\nreturn s",
    "compaction": "m = 0\nfor i in range(n):\n    if b[i] > 50:\n        a[m] = b[i]\n        m += 1",
    "argmax": "at = 0\nfor i in range(n):\n    if a[i] > a[at]: at = i\nreturn at",
    "sometimes-assigned": "t = 0\nfor i in range(n):\n    if b[i] > 97: t = i\n    a[i] = t",
    "read-after-the-loop": "t = -1\nfor i in range(n):\n    t = a[i] + i\nreturn t",
    "break": "for i in range(n):\n    if i == n // 3: break\n    a[i] = -1",
    "return": "for i in range(n):\n    if a[i] > 97: return i\n    a[i] = -1\nreturn -1",
    "through-a-view": "v = a[1:]\nfor i in range(n - 1): v[i] = a[i] + 1",
    "values-change-underfoot": "for i, v in enumerate(a[:-1]): a[i + 1] += v",
    "index-is-reassigned": "for i in range(n):\n    i = i // 4\n    a[i] = 2 * a[i] + 1",
    "windows-overlap": "for i in range(n // 2 - 1):\n    for j in range(3): a[2 * i + j] = i",
    "time-loop": "for _ in range(3):\n    for i in range(1, n - 1): a[i] = (a[i - 1] + a[i + 1]) // 2",
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_range_loops_keep_pythons_result(device, define, name):
    lr.set_num_threads(4)
    kernel = define("a, b, n, k", DEPENDENT[name])
    for n in (7, MEDIUM):
        check(device, kernel, sample(n, np.int64), sample(n, np.int64, seed=1), n, 3, launches=5)


def test_floyd_warshall(device, threads):
    @lr.kernel
    def shortest_paths(d):
        for k in range(len(d)):
            for i in range(len(d)):
                for j in range(len(d)):
                    d[i, j] = min(d[i, j], d[i, k] + d[k, j])

    for n in (4, 150):
        expected = sample((n, n), low=1, high=1000)
        d = device.array(expected)
        shortest_paths(d)
        for k in range(n):
            expected = np.minimum(expected, expected[:, [k]] + expected[k])
        np.testing.assert_array_equal(device.host(d), expected)


@lr.kernel
def copy_plus_one(source, target):
    for i in range(len(source)):
        target[i] = source[i] + 1


@pytest.mark.parametrize("n", [40, LARGE])
@pytest.mark.parametrize(
    "target",
    [np.s_[:-2], np.s_[1:-1], np.s_[2:], np.s_[-2:0:-1]],
    ids=["behind", "same", "ahead", "reversed"],
)
def test_overlapping_arguments_keep_pythons_result(device, threads, target, n):
    expected = sample(n)
    buffer = device.array(expected)
    for _ in range(3):
        copy_plus_one(buffer[1:-1], device.zeros(n)[target])
    copy_plus_one(buffer[1:-1], buffer[target])
    copy_plus_one.__wrapped__(expected[1:-1], expected[target])
    np.testing.assert_array_equal(device.host(buffer), expected)


def test_an_output_that_overlaps_itself_is_written_in_order(threads):
    source, cell = np.arange(LARGE, dtype=np.float64), np.zeros(1)
    for _ in range(10):
        copy_plus_one(source, np.lib.stride_tricks.as_strided(cell, (LARGE,), (0,)))
        assert cell[0] == LARGE


def test_a_later_loop_sees_all_of_an_earlier_one(device, threads):
    @lr.kernel
    def stages(a, b, count):
        for i in a:
            a[i] = i
            count[0] += 1
        for i in range(1, count[0] - 1):
            b[i] = a[i - 1] + a[i + 1]

    for _ in range(10):
        b = device.zeros(LARGE, np.int64)
        stages(device.zeros(LARGE, np.int64), b, device.zeros(1, np.int64))
        np.testing.assert_array_equal(device.host(b)[1:-1], 2 * np.arange(1, LARGE - 1))


def test_the_earliest_failing_iteration_raises_and_the_next_launch_works(device, raises, threads):
    @lr.kernel
    def gather(a, picks, out):
        for i in picks:
            out[i] = a[picks[i]]

    a, out = device.array([5.0]), device.zeros(LARGE)
    for first in (0, LARGE // 2 - 1, LARGE - 1) * 5:
        picks = np.zeros(LARGE, np.int64)
        gather(a, device.array(picks), out)
        assert (device.host(out) == 5).all()
        picks[first:] = 888
        picks[first] = 777
        with raises(IndexError) as caught:
            gather(a, device.array(picks), out)
        assert_names(caught.value, 777)


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(n): a[i] = 2 * b[i] + a[i]",
        "for i in range(1, n - 1): a[i] = b[i - 1] + b[i + 1]",
        "for i in range(n // 2):\n    a[2 * i] = b[i]\n    a[2 * i + 1] = -b[i]",
        "for i in range(n):\n    t = 0\n    for j in range(3): t += b[i - j]\n    a[i] = t",
        "s = 0\nfor i in range(n): s += b[i]\nreturn s",
        "for i in range(n): a[b[i] % n] += 1",
        "for i, value in enumerate(b): a[i] = value",
        "lr.loop_config(parallel=True)\nfor i in range(n): a[i * 3 % n] = b[i]",
    ],
)
def test_independent_range_loops_are_not_left_serial(device, define, loop):
    lr.set_num_threads(4)
    kernel = define("a, b, n", loop)
    for n in (7, MEDIUM):
        check(device, kernel, sample(n, np.int64), sample(n, np.int64, seed=1), n, launches=3)
    assert not report_of(kernel).serial_loops


def test_the_report_names_each_loop_left_serial(device):
    @lr.kernel
    def three_loops(running, b):
        for i in range(1, len(running)):
            running[i] += running[i - 1]
        for j in range(len(b)):
            b[j] = running[j]
        lr.loop_config(parallel=False)
        for k in range(len(b)):
            b[k] += 1

    check(device, three_loops, sample(5), np.zeros(5))
    carried, configured = report_of(three_loops).serial_loops
    assert (carried.line, configured.line) == (line_of(three_loops, "for i"), line_of(three_loops, "for k"))
    assert_names(carried.reason, "running")
    assert_names(configured.reason, ("loop_config", "parallel"))


@pytest.mark.parametrize(
    "loop",
    [
        "m = 0\nfor i in a:\n    b[m] = a[i]\n    m += 1",
        "at = 0\nfor i in a:\n    if a[i] > a[at]: at = i\nreturn at",
        "for i in a: a[i] = a[i - 1]",
        "for i in lr.ndrange((1, len(a))): a[i] += a[i - 1]",
        "t = 0.0\nfor i in a: t = a[i]\nreturn t",
        "for i in a:\n    if a[i] > 0: break",
        "for i in a:\n    if a[i] > 0: return i\nreturn -1",
    ],
    ids=["counter", "argmax", "neighbour", "ndrange", "read-after", "break", "return"],
)
def test_a_dependence_in_a_declared_loop_is_an_error_that_offers_range(device, define, loop):
    with pytest.raises(lr.CompileError) as caught:
        define("a, b", loop)(device.zeros(4), device.zeros(4))
    assert_names(caught.value, "range")


def test_an_index_that_never_subscripts_its_array_draws_a_warning(device, define):
    a = device.array([10, 20, 30])
    with pytest.warns(UserWarning, match="prices"):
        assert define("prices", "s = 0\nfor p in prices: s += p\nreturn s")(a) == 3
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert define("prices", "s = 0\nfor p in prices: s += prices[p]\nreturn s")(a) == 60


def test_element_wise_loops_over_several_axes_whatever_their_rows(device, raises):
    @lr.kernel
    def accumulate(x, y):
        total = 0
        for i, j, k in x:
            y[i, j, k] += x[i, j, k]
            total += y[i, j, k]
        return total

    for shape in [(2, 3, 4), (1, 1, 5), (3, 0, 2), (700, 2, 3)]:
        for margin in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]:
            x, y = sample(shape, np.int64), sample(np.add(shape, margin), np.int64, seed=1)
            placed, part = device.array(y), tuple(map(slice, shape))
            y[part] += x
            assert accumulate(device.array(x), placed) == y[part].sum()
            np.testing.assert_array_equal(device.host(placed), y)
    for too_small in [(1, 3, 4), (2, 4, 3), (4, 2, 4)]:
        with raises(IndexError):
            accumulate(device.zeros((2, 3, 4), np.int64), device.zeros(too_small, np.int64))
