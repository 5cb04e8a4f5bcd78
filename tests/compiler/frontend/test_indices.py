"""Checked indices, negative indices and views."""

import itertools

import numpy as np
import pytest

import lightrt as lr

from ...oracle import check
from ...support import INT_MAX, INT_MIN, LARGE, assert_names, line_of, sample


@lr.kernel
def peek(table, row, column):
    return table[row, column]


def test_each_axis_is_checked_and_counts_from_the_end(device):
    table = sample((3, 4))
    placed = device.array(table)
    for row, column in itertools.product([INT_MIN, *range(-6, 6), 2**32, INT_MAX], repeat=2):
        if -3 <= row < 3 and -4 <= column < 4:
            assert peek(placed, row, column) == table[row, column]
        else:
            with pytest.raises(IndexError):
                peek(placed, row, column)


def test_the_error_names_kernel_line_array_index_and_shape(device):
    for index in (977, -977):
        with pytest.raises(IndexError) as caught:
            peek(device.zeros((311, 523)), 0, index)
        assert_names(caught.value, "peek", line_of(peek, "return"), "table", index, 311, 523)


def test_a_huge_unsigned_index_is_not_negative(device):
    with pytest.raises(IndexError):
        peek(device.zeros((3, 4)), 0, np.uint64(2**64 - 1))


@pytest.mark.parametrize("loop", ["x", "range(len(x))"])
def test_a_short_output_raises_and_nothing_beyond_it_is_touched(device, define, raises, threads, loop):
    kernel = define("x, y", f"for i in {loop}:\n    y[i] = x[i]")
    for n in (9, LARGE):
        x, buffer = device.array(np.ones(n)), device.zeros(n + 8)
        kernel(x, device.zeros(n))
        with raises(IndexError) as caught:
            kernel(x, buffer[4:n])
        assert_names(caught.value, "y", n - 4)
        assert device.host(buffer).tolist() == [0] * 4 + [1] * (n - 4) + [0] * 8


def test_affine_indices_agree_with_python_at_every_boundary(device, raises):
    @lr.kernel
    def gather(a, out, start, stop, scale, offset):
        for i in range(start, stop):
            out[i - start] = a[scale * i + offset]

    a = np.arange(1.0, 9)
    for start, length, scale, offset in itertools.product([-9, -3, 0, 2], [0, 1, 4, 9], [-2, 0, 1, 3], [-8, 0, 5]):
        arguments = start, start + length, scale, offset
        if all(-8 <= scale * i + offset < 8 for i in range(start, start + length)):
            check(device, gather, a, np.zeros(9), *arguments)
        else:
            with raises(IndexError):
                gather(device.array(a), device.zeros(9), *arguments)
    for scale in (2**62, INT_MIN, INT_MAX):  # The first and last index alone may wrap back into range.
        with raises(IndexError):
            gather(device.array(a), device.zeros(9), 0, 5, scale, 0)


@pytest.mark.parametrize(
    "statement",
    [
        "if i > 0: out[i] = a[i - 1]",
        "if i + 1 < len(a): out[i] = a[i + 1]",
        "out[i] = i + 2 < len(a) and a[i + 2] > 50",
        "out[i] = i + 2 >= len(a) or a[i + 2] > 50",
        "out[i] = a[2 * i] if 2 * i < len(a) else -1",
        "if i < 0: out[i] = a[1000000]",
        "for j in range(len(a) - i - 1): out[i] += a[i + j + 1]",
        "out[i] = a[i - 1] + a[-1 - i]",
    ],
)
def test_no_false_errors(device, define, statement):
    kernel = define("a, out", f"for i in out:\n    {statement}")
    for n in (0, 1, 2, 67):
        check(device, kernel, sample(n), np.zeros(n))


def test_a_search_may_stop_before_it_runs_out_of_range(device):
    @lr.kernel
    def find(a, value):
        for i in range(1000):
            if a[i] == value:
                return i
        return -1

    assert find(device.array([4, 5, 6]), 6) == 2
    with pytest.raises(IndexError):
        find(device.array([4, 5, 6]), 7)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_indices_read_from_an_array(device, raises, dtype):
    @lr.kernel
    def take(a, picks, out):
        for i in picks:
            out[i] = a[picks[i]]

    check(device, take, sample(256), np.array([0, 127, -128, -1]).astype(dtype), np.zeros(4))
    with raises(IndexError):
        take(device.zeros(100), device.array([0, 100], dtype), device.zeros(2))


def test_without_checks_negative_indices_still_count_from_the_end(device):
    @lr.kernel(check_bounds=False)
    def rotate(a, out, by):
        for i in a:
            out[i] = a[i - by]

    check(device, rotate, sample(9), np.zeros(9), 4)


@pytest.mark.parametrize("view", ["a[1]", "a[-1]", "a[:, 2]", "a[1, 1:-1:2]", "a.T[3]", "a[::-1, 0]", "a[1:][0][2:]"])
def test_views_share_memory_and_have_their_own_bounds(device, define, view):
    kernel = define("a, at", f"v = {view}\nfor i in v:\n    v[i] += 100 * i\nreturn len(v), v[at]")
    check(device, kernel, sample((4, 7)), -1)
    length = len(eval(view, {"a": np.zeros((4, 7))}))
    with pytest.raises(IndexError):
        kernel(device.zeros((4, 7)), length)


def test_slice_bounds_are_clamped_as_in_python(device):
    @lr.kernel
    def spell(a, start, stop, step):
        part, digits = a[start:stop:step], 0
        for i in range(len(part)):
            digits = 10 * digits + part[i]
        return digits, len(a[start:]), len(a[:stop]), len(a[::step])

    for bounds in itertools.product([-9, -5, -1, 0, 2, 5, 9], [-9, -5, -1, 0, 2, 5, 9], [-7, -2, -1, 1, 3]):
        check(device, spell, np.arange(1, 6), *bounds)
    with pytest.raises(ValueError):
        spell(device.array(np.arange(1, 6)), 0, 5, 0)


def test_real_and_imaginary_views(device):
    @lr.kernel
    def mirror(z):
        for i in z:
            z.imag[i] = -z.real[i]

    check(device, mirror, sample(5, np.complex64))


def test_array_attributes(device):
    @lr.kernel
    def describe(a):
        rows, columns = a.shape
        return rows, columns, a.shape[-1], a.T.shape, a.ndim, a.size, len(a), lr.cast(300, a.dtype)

    assert describe(device.zeros((2, 3), np.uint8)) == (2, 3, 3, (3, 2), 2, 6, 2, 44)


def test_zero_dimensional_arrays(device):
    @lr.kernel
    def bump(cell):
        cell[()] += 1

    check(device, bump, np.array(4))


def test_locals_hold_and_swap_arrays(device):
    @lr.kernel
    def diffuse(old, new, steps):
        for _ in range(steps):
            for i in range(1, len(old) - 1):
                new[i] = old[i - 1] + old[i + 1]
            old, new = new, old
        return old[1]

    for steps in (0, 3, 4):
        check(device, diffuse, sample(9), np.zeros(9), steps)
