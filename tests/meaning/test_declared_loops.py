"""A dependence that a condition cannot be shown to remove keeps a declared loop in order, with a warning."""

import warnings

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check
from ..support import MEDIUM, report_of, sample


@pytest.fixture(autouse=True)
def _four_threads():
    lr.set_num_threads(4)


@pytest.mark.parametrize(
    "body",
    [
        "if a[i] == 0: a[i] = a[i - 1]",
        "if i > 0: a[i] = a[i - 1] + (a[i] if a[i] > 0 else 0)",
        "if i % 2 == 0: a[i] += a[i - 2]",
        "if i % 3 != 0: a[i] = a[i - 1] + 1",
        "if i % 2 == 0 or a[i] > 1: a[i] = a[i - 1] + 1",
        "if a[i] > 1: continue\n    a[i] = a[i - 1] + 1",
        "if a[i] > 1: a[i] = a[(i - 1) % len(a)] + 1",
        "if a[i] > 1: a[i] = a[max(i - 1, 0)] + 1",
        "if a[i] > 1: a[i] = a[i - 1 if i > 0 else 0] + 1",
        "a[i] = a[(i - 1) % len(a)] + 1",
        "a[i] = a[i // 2] + 1",
        "a[i] += a[0] + 1",
        "a[i] = a[len(a) - 1 - i] + 1",
        "a[i] = a[max(i - 1, 0) : i].sum() + 1",
    ],
)
def test_a_hidden_dependence_runs_in_order(device, define, body):
    kernel = define("a", f"for i in a:\n    {body}")
    with pytest.warns(UserWarning, match="may read an element of 'a'.*loop_config"):
        check(device, kernel, sample(MEDIUM, high=3))


@pytest.mark.parametrize(
    "condition",
    [
        "(i + j) % 2 == colour",
        "(i + j + colour) % 2 == 0",
        "(i + j) & 1 != colour",
        "(i + j) % 2",
        "i % 2 == j % 2",
        "(i ^ j) & 1 == colour",
        "not (i == 1 or j == 1 or (i + j + colour) & 1)",
    ],
)
def test_a_red_black_sweep_stays_parallel(device, define, condition):
    kernel = define(
        "u, colour",
        f"""
        for i, j in lr.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            if {condition}:
                u[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        """,
    )
    with warnings.catch_warnings(action="error"):
        check(device, kernel, sample((60, 61)), 1)
    assert not report_of(kernel).serial_loops


def test_a_periodic_red_black_sweep_stays_parallel(device):
    @lr.kernel
    def sweep(s, colour):
        n, m = s.shape
        for i, j in s:
            if (i + j) % 2 == colour:
                s[i, j] = s[(i + 1) % n, j] + s[i - 1, j] + s[i, (j + 1) % m] + s[i, (j - 1) % m]

    with warnings.catch_warnings(action="error"):
        check(device, sweep, sample((60, 62)), 1)
    assert not report_of(sweep).serial_loops


@pytest.mark.parametrize("lag", [0, 1, 7])
def test_a_distance_that_is_an_argument_is_tested_at_the_launch(lag):
    @lr.kernel
    def echo(a, lag):
        for i in a:
            if i >= lag:
                a[i] = a[i - lag] + 1

    a = np.zeros(400_000, np.int64)
    echo(a, lag)
    assert np.array_equal(a, np.arange(len(a)) // lag if lag else np.ones_like(a))


def test_a_boundary_rule_stays_parallel(device):
    @lr.kernel
    def reflect(a):
        for i in a:
            if i == 0:
                a[i] = a[i + 1]
            elif i == len(a) - 1:
                a[i] = a[i - 1]

    with warnings.catch_warnings(action="error"):
        check(device, reflect, sample(100))
        check(device, reflect, sample(2))  # where the two ends meet, and so it runs in order
    assert not report_of(reflect).serial_loops


def test_loop_config_vouches_for_what_cannot_be_shown():
    @lr.kernel
    def fill_holes(a):
        lr.loop_config(parallel=True)
        for i in a:
            if np.isnan(a[i]):
                a[i] = a[i - 1]

    a = np.array([1, np.nan, 2, np.nan])
    with warnings.catch_warnings(action="error"):
        fill_holes(a)
    assert a.tolist() == [1, 1, 2, 2] and not report_of(fill_holes).serial_loops
