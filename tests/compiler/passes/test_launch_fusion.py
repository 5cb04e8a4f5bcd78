"""Fused launches give the results, errors and random numbers of the direct calls."""

import numpy as np
import pytest

import lightrt as lr
from tests.support import LARGE, report_of, sample


@lr.kernel
def axpy(a, x, y):
    for i in range(len(y)):
        y[i] += a * x[i]


@lr.kernel
def square(x, y):
    y[:] = x * x % 7


@lr.kernel
def jitter(x):
    for i in x:
        x[i] += lr.random()


@lr.kernel
def shift(x, y):
    for i in range(1, len(y)):
        y[i] = x[i - 1]


@lr.kernel
def total(x):
    return x.sum()


def elementwise(x, y, z):
    axpy(2.0, x, y)
    square(y, z)
    x, z = z, x
    jitter(x)
    axpy(0.5, x, z)


def rows(batch):
    return [(each.name, each.launches, each.fused_launches, each.not_fused) for each in report_of(batch).inside]


def outcome(device, function, views, length):
    lr.seed(1)
    memory = device.array(sample(3 * length))
    try:
        function(*views(memory, length))
        device.sync()
    except (IndexError, ValueError) as error:
        return type(error), device.host(memory).tolist()
    jitter(memory[:1])  # so that a seed too many or too few shows
    return None, device.host(memory).tolist()


VIEWS = {
    "apart": lambda m, n: (m[:n], m[n : 2 * n], m[2 * n :]),
    "the same": lambda m, n: (m[:n], m[:n], m[n : 2 * n]),
    "shifted": lambda m, n: (m[:n], m[1 : n + 1], m[2 * n :]),
    "of other lengths": lambda m, n: (m[:n], m[n : 2 * n - 1], m[2 * n : -1]),
    "too short": lambda m, n: (m[:n], m[n : 2 * n], m[2 * n : -1]),
    "empty": lambda m, n: (m[:0], m[:0], m[:0]),
}


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize("name", VIEWS)
def test_as_the_direct_calls(device, name):
    ours, direct = (outcome(device, each, VIEWS[name], 9) for each in (BATCH, elementwise))
    assert ours == direct
    is_fused = name in ("apart", "the same")
    assert {fused for _, _, fused, _ in rows(BATCH)} == {is_fused} or name == "empty"


BATCH = lr.batch(elementwise)


def test_on_threads(threads):
    x, y = ([sample(LARGE, seed=k) for k in range(3)] for _ in range(2))
    lr.seed(1), BATCH(*x)
    lr.seed(1), elementwise(*y)
    np.testing.assert_array_equal(x, y)
    assert rows(BATCH) == [("axpy", 1, 1, ""), ("square", 1, 1, ""), ("jitter", 1, 1, ""), ("axpy", 1, 1, "")]


def test_the_report_says_why_a_launch_stands_apart():
    @lr.batch
    def run(x, y):
        for _ in range(3):
            axpy(1.0, x, y)
            square(y, x)
            shift(x, y)
            total(y)
            x[0] = 1
            jitter(x)

    run(np.ones(5), np.ones(5))
    assert [row[:3] for row in rows(run)[:3]] == [("axpy", 3, 3), ("square", 3, 3), ("shift", 3, 0)]
    reasons = [row[3] for row in rows(run)]
    assert "differ in length" in reasons[2] or "written by one iteration" in reasons[2]
    assert "total returns a value" in reasons[3]
    assert "between" in reasons[4]
    assert "is not fused" in " ".join(str(lr.overhead_report()).split())


def test_a_gather_is_not_fused_with_what_writes_its_source():
    @lr.kernel
    def mirror(x, y):
        for i in range(len(y)):
            y[i] = x[len(x) - 1 - i]

    def run(x, y):
        axpy(1.0, y, x)
        mirror(x, y)

    (batch := lr.batch(run))(*(ours := sample((2, 9))))
    run(*(direct := sample((2, 9))))
    np.testing.assert_array_equal(ours, direct)
    assert "written by one iteration" in rows(batch)[1][3]
