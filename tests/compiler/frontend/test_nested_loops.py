"""Loops inside a serial loop are parallel where that is safe, and give the answers that they give in order."""

import itertools
import warnings

import numpy as np
import pytest

import lightrt as lr

from ...oracle import check
from ...support import MEDIUM, line_of, report_of, sample

#: Over the arrays `a` and `b`, and the number `n`.
TIME_LOOPS = {
    "two sweeps": "for t in range(n):\n  for i in range(1, len(a) - 1):\n    b[i] = (a[i - 1] + a[i + 1] + t) % 97\n"
    "  for i in a:\n    a[i] = b[i]",
    "swapped": "for t in range(n):\n  for i in range(1, len(a)):\n    b[i] = a[i - 1] + 1\n  a[0] = t\n  a, b = b, a\n"
    "return a[5]",
    "until it settles": "turns = 0\nwhile True:\n  top = 0\n  for i in a:\n    a[i] //= 3\n    top = max(top, a[i])\n"
    "  turns += 1\n  if top <= n:\n    break\nreturn turns, top",
    "tested at the head": "total = 10**9\nwhile total > n * len(a):\n  total = 0\n  for i in a:\n    a[i] //= 2\n"
    "    total += a[i]\nreturn total",
    "carried on the device": "x = 1\nfor t in range(n):\n  for i in a:\n    a[i] += x\n  x = a[t] % 5\nreturn x",
    "passed along": "x, y, z = 1, 2, 3\nfor t in range(n + 1):\n  for i in a:\n    a[i] += z\n  z = y\n  y = x\n"
    "  x = a[t] % 7\nreturn x, y, z",
    "moved in some turns": "for t in range(n + 1):\n  x = t\n  if t % 2:\n    x = a[t]\n    for i in b:\n"
    "      b[i] += x\n  for i in a:\n    a[i] += x",
    "branch on the data": "for t in range(n + 2):\n  if a[0] % 2:\n    for i in b:\n      b[i] += t\n  a[0] += 1",
    "continue": "for t in range(n + 2):\n  a[0] += 1\n  if a[0] % 3 == 0:\n    continue\n  for i in b:\n    b[i] += t",
    "return": "for t in range(n):\n  for i in a:\n    a[i] += 1\n  if a[0] % 3 == 0:\n    return t\nreturn -1",
    "else": "for t in range(n):\n  for i in a:\n    a[i] += 1\n  if a[0] % 3 == 0:\n    break\nelse:\n  b[0] = -1",
    "behind a return": "if a[n] % 2:\n  return\nfor t in range(n):\n  for i in a:\n    a[i] += t\nb[0] = 1",
    "counted by the data": "for t in range(a[n] % 4):\n  for i in a:\n    a[i] += t",
    "three deep": "for t in range(n):\n  k = 0\n  while True:\n    for i in a:\n      a[i] += k + 1\n    k += 1\n"
    "    if a[1] % 3 == 0:\n      break\n  b[t] = k",
    "shrinking": "m = len(a)\nwhile m > 1:\n  m //= 2\n  for i in range(m):\n    a[i] += b[i + m]",
    "into an element": "for t in range(n):\n  for i in a:\n    b[t] += a[i]\n  a[t] = b[t] % 5",
    "into its own array": "for t in range(n):\n  c = a if t % 2 else b\n  for i in a:\n    c[5] += a[i] % 3",
    "scatter": "for t in range(n):\n  for i in a:\n    b[a[i] % 8] += 1\n  a[t] = b[0]",
}


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize("shape", TIME_LOOPS)
def test_a_time_loop_gives_pythons_answer(device, define, shape):
    kernel = define("a, b, n", TIME_LOOPS[shape])
    for size, n in [*itertools.product((8, 300), range(4)), (MEDIUM, 2)]:
        check(device, kernel, sample(size, np.int64), sample(size, np.int64, seed=1), n)
    assert "parallel i" in kernel.inspect_ir()


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize(
    "inner",
    [
        "a[i] = a[i - 1] + 1",
        "k += 1\n    a[i] = k",
        "a[a[i] % 7] = i",
        "if a[i] == 99:\n      break\n    a[i] += 1",
    ],
)
def test_an_inner_declared_loop_keeps_its_order(device, define, inner):
    kernel = define("a", f"k = 0\nwhile a[9] != -1:\n  for i in a:\n    {inner}\n  a[9] = -1")
    check(device, kernel, sample(MEDIUM, np.int64))
    assert "parallel i" not in kernel.inspect_ir()
    assert [each.line for each in report_of(kernel).serial_loops] == [line_of(kernel, "for i")]


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
def test_arrays_that_overlap_run_in_order(device, threads):
    @lr.kernel
    def shift(source, target, steps):
        for _ in range(steps):
            for i in source:
                target[i] = source[i] + 1

    a = device.zeros(MEDIUM)
    shift(a[:-1], a[1:], 2)
    np.testing.assert_array_equal(device.host(a), np.arange(MEDIUM))


def test_loop_config_vouches_for_an_inner_loop(device):
    @lr.kernel
    def permute(a, order, steps):
        for t in range(steps):
            lr.loop_config(parallel=True)
            for i in range(len(order)):
                a[order[i]] = a[order[i]] * 2 + t

    check(device, permute, sample(MEDIUM), np.random.default_rng(0).permutation(MEDIUM), 2)
    assert "parallel i" in permute.inspect_ir()
    assert not report_of(permute).serial_loops


@pytest.mark.parametrize("into", ["total", "out[t]"])
def test_an_inner_float_sum_over_a_range_rounds_as_pythons(define, into):
    body = f"for t in range(2):\n  total = a[t]\n  for i in range(len(a)):\n    {into} += a[i]\n  a[t + 1] = total"
    kernel = define("a, out", body)
    values = np.random.default_rng(0).standard_normal(MEDIUM)
    actual, expected = (values.copy(), np.zeros(2)), (values.copy(), np.zeros(2))
    kernel(*actual)
    kernel.__wrapped__(*expected)
    np.testing.assert_equal(actual, expected)


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize(("draw", "is_parallel"), [("lr.random()", True), ("(lr.random() if j else 0.0)", False)])
def test_random_numbers_are_those_drawn_in_order(device, define, draw, is_parallel):
    inner = f"for i, j in lr.ndrange((1, len(a)), a.shape[1]):\n    a[i, j] += {draw} - lr.random()"
    kernel = define("a, n", f"for t in range(n):\n  {inner}\n  a[0, 0] += a[1, 1] * lr.random()")
    actual, expected = device.zeros((100, 50)), np.zeros((100, 50))
    for each, a in ((kernel, actual), (lr.kernel(kernel.__wrapped__, parallel=False), expected)):
        lr.seed(5)
        each(a, 3)
    np.testing.assert_array_equal(device.host(actual), expected)
    assert ("parallel i" in kernel.inspect_ir()) == is_parallel


def test_the_first_error_stops_the_time_loop(device, raises):
    @lr.kernel
    def gather(a, where, log):
        t = 0
        while True:
            for i in a:
                a[i] = where[i + t]
            log[0] = t
            t += 1

    log = device.zeros(1)
    with raises(IndexError, match=f"{MEDIUM + 2}"):
        gather(device.zeros(MEDIUM), device.zeros(MEDIUM + 2), log)
    assert device.host(log) == [2]


def test_only_the_loops_that_matter_are_reported(device):
    @lr.kernel
    def step(a, b, steps):
        for _ in range(steps):
            for i in a:
                a[i] += 1
            for k in range(3):
                b[k + 1] = b[k]
            for i in b:
                b[i] = b[i - 1]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        step(device.zeros(100), device.zeros(100), 2)
    line = line_of(step, "for i in b")
    assert [each.line for each in report_of(step).serial_loops] == [line]
    assert [each.lineno for each in caught] == [line] * hasattr(device, "cupy")
