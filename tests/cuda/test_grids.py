"""How iterations are shared among threads: collapsed nests, grids of several dimensions, and the two versions."""

import warnings

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check
from ..support import sample
from . import programs
from .machine_code import machine_code

SHAPES = [(1, 1, 1), (0, 3, 4), (2, 3, 0), (3, 5, 7), (70, 2, 3), (2, 70, 1), (1, 2, 333), (9, 9, 33)]


def test_each_iteration_runs_once_whatever_the_shape(cuda, define):
    kernel = define("a", "s = 0\nfor i, j, k in a:\n  a[i, j, k] += 10000 * i + 100 * j + k\n  s += k + 1\nreturn s")
    for shape in SHAPES:
        for order in "CF":
            check(cuda, kernel, np.ones(shape, np.int64, order))


def test_axes_beyond_three_share_a_dimension(cuda, define):
    kernel = define("a", "for h, i, j, k, m in a:\n  a[h, i, j, k, m] += ((h * 9 + i) * 9 + j) * 81 + k * 9 + m")
    check(cuda, kernel, np.ones((3, 2, 4, 5, 2), np.int32))


NESTS = {
    "perfect": ("for i in range(len(a)):\n  for j in range(1, a.shape[1]):\n    a[i, j] = b[i, j - 1]", True),
    "a load between": ("for i in range(len(a)):\n  w = b[i, 0]\n  for j in range(a.shape[1]):\n    a[i, j] *= w", True),
    "declared": ("for i in lr.ndrange(len(a)):\n  for j in range(a.shape[1]):\n    a[i, j] += b[i, j]", True),
    "rows of array code": ("for i in range(len(a)):\n  a[i] = 2 * b[i] + i", True),
    "a running sum": ("for i in range(len(a)):\n  for j in range(1, a.shape[1]):\n    a[i, j] += a[i, j - 1]", False),
    "a pivot": ("for i in range(len(a)):\n  p = a[i, 0]\n  for j in range(a.shape[1]):\n    a[i, j] -= p", False),
    "a triangle": ("for i in range(len(a)):\n  for j in range(i):\n    a[i, j] = b[i, j]", False),
}


@pytest.mark.parametrize("nest", NESTS)
def test_a_nest_is_one_grid_if_all_its_iterations_are_independent(cuda, define, nest):
    body, is_collapsed = NESTS[nest]
    kernel = define("a, b", body)
    host = sample((2, 3, 100), np.int64)
    a, b = map(cuda.array, host)
    kernel(a, b)
    kernel.__wrapped__(*host)
    np.testing.assert_array_equal(cuda.host(a), host[0])
    if cuda.fake_driver:
        assert (cuda.fake_driver.take_kernels()[-1].threads > 32) == is_collapsed


def test_what_a_collapsed_nest_repeats_is_read_once_if_the_arrays_overlap(cuda, define):
    kernel, host = define("a, b", NESTS["a load between"][0]), sample((3, 50), np.int64)
    a = cuda.array(host)
    kernel(a, a)
    np.testing.assert_array_equal(cuda.host(a), host * host[:, :1])


def test_a_check_between_two_loops_is_made_though_the_inner_is_empty(cuda, define):
    with pytest.raises(IndexError, match="'b'"):
        define("a, b", NESTS["a load between"][0])(cuda.zeros((3, 0)), cuda.zeros((2, 1)))
        lr.sync()


@pytest.mark.parametrize("order", "CF")
def test_the_earliest_failure_is_raised_by_both_versions(cuda, define, order):
    kernel = define("a, b, k", "for i, j in a:\n  a[i, j] = b[i, j + k[i, j]]")
    jumps = np.zeros((40, 40), np.int64, order)
    jumps[[5, 6, 30], [37, 0, 0]] = 1000, 2000, 3000
    for rows in 40, 39:  # too few rows fail the test for the fast version
        with pytest.raises(IndexError, match="index 1037"):
            kernel(cuda.array(0.0 * jumps), cuda.array(np.zeros((rows, 40), order=order)), cuda.array(jumps))
            lr.sync()


def test_indices_that_count_from_the_end_are_still_right(cuda, define):
    kernel = define("a, b, k", "for i, j in a:\n  a[i, j] = b[i - 1, j + k]")
    for shift in 0, -3:
        check(cuda, kernel, np.zeros((5, 9)), sample((5, 9)), shift)


def test_an_offset_that_needs_64_bits_gets_them(cuda, define):
    far = 2**31 + 8
    memory = cuda.cupy.empty(far + 1, np.uint8)  # of which only the ends are touched
    define("a", "for i in a:\n  a[i] = i + 5")(memory[::far])
    assert cuda.host(memory[:1]).tolist() + cuda.host(memory[far:]).tolist() == [5, 6]


@pytest.mark.filterwarnings("error::UserWarning")
def test_updating_in_place_and_scattering_one_number_are_parallel(cuda, define):
    kernel = define("x, out, k", "for i in range(len(x)):\n  out[i] = 2 * x[i]\nout[k] = 0")
    host, places = sample(3000), np.arange(2000) // 2
    kernel(x := cuda.array(host), x, cuda.array(places))
    np.testing.assert_array_equal(cuda.host(x), 2 * host * (np.arange(3000) >= 1000))


def test_a_short_loop_around_long_ones_warns_if_its_arrays_overlap(cuda):
    matrix = cuda.zeros((2, 20_000))
    with pytest.warns(UserWarning, match="one GPU thread, because the arrays that it uses overlap"):
        lr.kernel(programs.row_sums)(matrix, matrix[:, 0])


def test_columns_of_one_matrix_are_told_apart(cuda):
    kernel, host = lr.kernel(programs.add_up), sample((2000, 3), np.int64)
    matrix = cuda.array(host)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kernel(matrix[:, 0], matrix[:, 2])
    programs.add_up(host[:, 0], host[:, 2])
    with pytest.warns(UserWarning, match="one GPU thread, because the element that it reduces into"):
        kernel(matrix[:, 0], matrix[7:, 0])
    programs.add_up(host[:, 0], host[7:, 0])
    np.testing.assert_array_equal(cuda.host(matrix), host)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (NESTS["a running sum"][0], "leaves most of the GPU idle"),
        ("i = 1\nwhile i < a.shape[1]:\n  a[0, i] += a[0, i - 1]\n  i += 1", "a `while` loop over 'a'"),
        ("b[0] = np.cumsum(a[0])", "one GPU thread, because the array code at line"),
    ],
)
def test_what_leaves_the_gpu_idle_draws_a_warning_if_it_is_long(cuda, define, body, message):
    kernel = define("a, b", body)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kernel(cuda.zeros((2, 50)), cuda.zeros((2, 50)))
    with pytest.warns(UserWarning, match=message):
        kernel(cuda.zeros((2, 50_000)), cuda.zeros((2, 50_000)))


def test_a_stencil_has_no_check_and_no_division_in_its_machine_code(cuda, driver):
    kernel = lr.kernel(programs.five_point_nest)
    kernel(*(cuda.zeros((9, 9), np.float32) for _ in range(2)))
    lr.sync()
    code = machine_code(kernel, driver.take_kernels()[-1].name.decode())
    assert (code.count("STG"), code.count("CALL", "MUFU")) == (1, 0)


@pytest.mark.parametrize("op", ["min", "max"])
def test_an_atomic_extreme_takes_an_operand_that_its_element_cannot_hold(cuda, define, op):
    kernel = define("a, k, x", f"for i in x:\n  lr.atomic_{op}(a[k[i]], x[i])")
    a, operands = cuda.array([5] * 4, np.int32), [2**40 + 1, -(2**40) + 9, 7, 3]
    kernel(a, cuda.array(np.arange(4)), cuda.array(operands))
    assert cuda.host(a).tolist() == ([5, 9, 5, 3] if op == "min" else [1, 5, 7, 5])


def test_adding_zeros_and_tiny_floats_atomically_loses_nothing(cuda):
    held, added = (np.array(each, np.float32) for each in ([-0.0, -0.0, 1e-42, 1e-42, 1], [0, -0.0, 0, 1e-42, np.nan]))
    bins = cuda.array(held)
    lr.kernel(programs.histogram)(cuda.array(np.arange(5)), cuda.array(added), bins)
    assert repr(cuda.host(bins)) == repr(held + added)
