"""Reductions, scatter-adds and atomics lose no update, on any number of threads."""

import numpy as np
import pytest

import lightrt as lr
from tests.oracle import check
from tests.support import FLOATS, INTEGERS, LARGE, MEDIUM, sample


@lr.kernel
def total(a):
    s = 0
    for i in a:
        s += a[i]
    return s


@lr.kernel
def histogram(values, bins):
    for i in values:
        bins[values[i]] += 1


@pytest.mark.parametrize("target", ["s", "cell[1]"])
@pytest.mark.parametrize(
    "update",
    [
        "{0} += a[i]",
        "{0} -= a[i]",
        "{0} *= a[i] | 1",
        "{0} &= ~(1 << a[i] % 9)",
        "{0} |= 1 << a[i] % 40",
        "{0} ^= a[i] * i",
        "{0} = min({0}, a[i] - i)",
        "{0} = max({0}, -a[i] - 5000)",
    ],
)
def test_each_operator(device, define, update, target):
    lr.set_num_threads(4)
    kernel = define("a, cell", f"s = cell[0]\nfor i in a:\n    {update.format(target)}\nreturn s")
    for n in (0, 5, MEDIUM):
        check(device, kernel, sample(n, np.int32), np.array([-9001, -9001]), launches=3)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS, "complex64"])
def test_a_sum_from_a_literal_is_right_for_every_dtype(device, threads, dtype):
    for n in (0, 3, 5 * LARGE):
        a = sample(n, dtype, high=127)
        assert total(device.array(a)) == a.astype(np.complex128).sum()


def test_ten_million_float32_tenths(device):
    assert total(device.array(np.full(10**7, 0.1, np.float32))) == pytest.approx(1e6, rel=1e-7)


def test_several_reductions_under_branches_and_inner_loops(device, threads):
    @lr.kernel
    def statistics(a):
        count, mass, low, high = 0, 0.0, np.inf, -np.inf
        for i in range(len(a)):
            for j in range(a.shape[1]):
                if a[i, j] > 10:
                    count += 1
                    mass += a[i, j]
                    low = min(low, a[i, j])
                high = max(high, a[i, j])
        return count, mass, low, high

    a = sample((MEDIUM // 3, 3))
    a[::5, 1] = np.nan  # Python's `max` keeps its first argument against a NaN.
    check(device, statistics, a, launches=3)


def test_a_float_sum_depends_on_neither_threads_nor_timing():
    a = np.random.default_rng(0).standard_normal(LARGE) * np.logspace(-8, 8, LARGE)
    for n in (100, 5000, LARGE):
        sums = set()
        for count in (1, 2, 3, 8) * 5:
            lr.set_num_threads(count)
            sums.add(total(a[:n]))
        assert len(sums) == 1
        assert sums.pop() == pytest.approx(a[:n].sum())


def test_parallel_false_sums_from_left_to_right(device, threads):
    kernel = lr.kernel(parallel=False)(total.__wrapped__)
    a = np.random.default_rng(0).standard_normal(LARGE)
    assert kernel(device.array(a)) == np.cumsum(a)[-1]


def test_a_reduction_into_an_element_of_its_own_input(device, threads):
    @lr.kernel
    def sum_into(a, cell):
        for i in range(len(a)):
            cell[0] += a[i]

    expected = sample(LARGE, np.int64)
    a = device.array(expected)
    sum_into(a, device.zeros(1, np.int64))
    sum_into(a, a[LARGE // 2 :])
    sum_into.__wrapped__(expected, expected[LARGE // 2 :])
    np.testing.assert_array_equal(device.host(a), expected)


def test_a_reduction_that_never_runs_does_not_check_its_target(device):
    @lr.kernel
    def count_negatives(a, cell):
        for i in a:
            if a[i] < 0:
                cell[0] += 1

    check(device, count_negatives, sample(5), np.zeros(0, np.int64))


def test_a_contended_histogram_is_exact_every_time(device, threads):
    values = sample(2_000_000, np.int32, high=4)
    placed, expected = device.array(values), np.bincount(values)
    for _ in range(20):
        bins = device.zeros(4, np.int64)
        histogram(placed, bins)
        np.testing.assert_array_equal(device.host(bins), expected)


@pytest.mark.parametrize("count", [3, 100_000])
@pytest.mark.parametrize("dtype", ["uint8", "int16", *FLOATS, "complex128"])
def test_scatter_adds_of_each_width(device, threads, dtype, count):
    values = sample(LARGE, np.int32, high=count)
    bins = device.zeros(count, dtype)
    for _ in range(5):
        histogram(device.array(values), bins)
    np.testing.assert_array_equal(device.host(bins), (5 * np.bincount(values, minlength=count)).astype(dtype))


def test_updates_of_neighbours_in_a_declared_loop(device, threads):
    @lr.kernel
    def spread(a, out):
        for i in a:
            out[i] += a[i]
            out[i + 1] -= 2 * a[i]

    check(device, spread, sample(MEDIUM), np.zeros(MEDIUM + 1), launches=10)


def test_a_float_scatter_add_in_a_range_loop_keeps_its_order(threads):
    @lr.kernel
    def deposit(slots, weights, bins):
        for i in range(len(slots)):
            bins[slots[i]] += weights[i]

    slots, weights, bins = (
        sample(LARGE, np.int64, high=4),
        np.random.default_rng(0).random(LARGE),
        np.zeros(4),
    )
    deposit(slots, weights, bins)
    np.testing.assert_array_equal(bins, np.bincount(slots, weights))


ATOMICS = {
    "add": 22,
    "sub": 2,
    "mul": 120,
    "min": 10,
    "max": 12,
    "and": 8,
    "or": 14,
    "xor": 6,
}  # Of 12 and 10.


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", *FLOATS])
def test_atomics_update_and_return_the_old_value(device, define, dtype):
    names = list(ATOMICS)[: 5 if dtype in FLOATS else None]
    kernel = define("a", "return " + ", ".join(f"lr.atomic_{name}(a[{k}], 10)" for k, name in enumerate(names)))
    a = device.array([12] * len(names), dtype)
    assert kernel(a) == (12,) * len(names)
    assert device.host(a).tolist() == [ATOMICS[name] for name in names]


def test_atomic_add_hands_out_each_ticket_once(device, threads):
    @lr.kernel
    def queue(tickets, counter):
        for i in tickets:
            tickets[i] = lr.atomic_add(counter[0], 1)

    for _ in range(5):
        tickets = device.zeros(LARGE, np.int32)
        queue(tickets, device.zeros(1, np.int32))
        np.testing.assert_array_equal(np.sort(device.host(tickets)), np.arange(LARGE))


def test_only_select_evaluates_the_untaken_side(device):
    @lr.kernel
    def choose(calls, no):
        a = lr.atomic_add(calls[0], 1) if no else 5
        b = no and lr.atomic_add(calls[1], 1) > 0
        c = not no or lr.atomic_add(calls[2], 1) > 0
        return a, b, c, lr.select(no, lr.atomic_add(calls[3], 1), 7)

    calls = device.zeros(4, np.int64)
    assert choose(calls, False) == (5, False, True, 7)
    assert device.host(calls).tolist() == [0, 0, 0, 1]
