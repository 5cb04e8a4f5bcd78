"""Rewrites that exist only for speed change no answer, at the edges of where they apply."""

import numpy as np
import pytest

import lightrt as lr

from ...support import sample


def clamped(a, out, low, high):
    for i in range(len(out)):
        out[i] = a[max(low, min(high, i - 2))] + 100 * a[min(max(lr.i32(high - i), 0), len(a) - 1)]


def test_clamped_indices():
    kernel, a = lr.kernel(clamped), sample(70)
    for low, high in [(0, 69), (5, 40), (40, 5), (-3, 69), (-9, -4), (0, 0), (69, 2**31 - 1), (-(2**63), 30)]:
        ours, pythons = np.zeros((2, 70))
        kernel(a, ours, low, high)
        clamped(a, pythons, low, high)
        np.testing.assert_array_equal(ours, pythons)
    with pytest.raises(IndexError, match="index 70"):
        kernel(a, np.zeros(80), 0, 70)


def test_an_element_accumulated_in_an_inner_loop_may_be_read_by_another_name(device):
    @lr.kernel(fast_math=True)
    def add_rows(sums, rows):
        for i in range(len(rows)):
            for j in range(rows.shape[1]):
                if rows[i, j] > 0:
                    sums[i] += rows[i, j]

    table = sample((3, 40), low=-50)
    table[:, -1] = 1
    expected, sums = table.clip(0).sum(1), device.zeros(3)
    add_rows(sums, rows := device.array(table))
    np.testing.assert_array_equal(device.host(sums), expected)
    add_rows(rows[:, -1], rows)  # the last term is the sum so far
    np.testing.assert_array_equal(device.host(rows)[:, -1], 2 * expected)


def test_a_check_that_was_skipped_does_not_stand_for_a_later_one(device, raises):
    @lr.kernel
    def gather(a, short, keys, out):
        for i in keys:
            k = keys[i]
            if k < 4:
                out[i] += a[k + 1]
            out[i] += a[k + 1] * a[k + 1] + short[k // 2]

    a, short, out = device.array(np.arange(6.0)), device.zeros(2), device.zeros(2)
    gather(a, short, device.array([-3, 2]), out)
    assert device.host(out).tolist() == [20, 12]
    for key, name in [(5, "'a'"), (4, "'short'")]:
        with raises(IndexError, match=name):
            gather(a, short, device.array([key]), out)


def test_fast_exp_is_accurate_over_the_whole_range():
    @lr.kernel(fast_math=True)
    def exp(x, out):
        for i in x:
            out[i] = np.exp(x[i])

    x = np.concatenate([np.linspace(-87.3, 88.72, 200_001), [0, -88, -1e30, 88.8, 1e30]], dtype=np.float32)
    exp(x, out := np.empty_like(x))
    np.testing.assert_array_max_ulp(out[:-5], np.exp(x[:-5], dtype=float).astype(np.float32), 2)
    assert out[-5:].tolist() == [1, 0, 0, np.inf, np.inf]


def test_a_while_loop_keeps_its_floats_across_polls():
    @lr.kernel
    def count(until: float):
        x, y = 0.0, lr.f32(0)
        while x < until:
            x, y = x + 1, 1 - y
        return x, y

    assert count(3_000_001) == (3_000_001, 1)
