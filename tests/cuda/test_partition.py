"""However host code, one-thread stages and parallel stages are interleaved, the answer is Python's."""

import itertools

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check, run_in_python
from ..support import sample
from .gpu import WAITS

#: Over `a`, the one-element array `flag`, and the number `n`. None returns a number.
SHAPES = {
    "bound on the device": "for i in range(flag[0] * 50):\n  a[i] += 1",
    "bound from a reduction": "s = 0\nfor i in a:\n  s += a[i] > n\nfor i in range(s):\n  a[i] = -1",
    "device branch": "if flag[0]:\n  for i in a:\n    a[i] += n\nelse:\n  for i in a:\n    a[i] *= 2\na[0] = 7",
    "device return": "a[1] = 5\nif flag[0] > n:\n  return\nfor i in a:\n  a[i] += 1\na[2] = n",
    "host return": "a[1] = 5\nif n:\n  a[3] = flag[0]\n  return\nfor i in a:\n  a[i] += 1",
    "moved in one arm": "x = 3\nif n:\n  x = a[5]\n  for i in a:\n    a[i] += x\nfor i in a:\n  a[i] -= x",
    "reassigned by the host": "x = n\nif n > 1:\n  x = 9\na[0] = x\nif n:\n  x = 4\nfor i in a:\n  a[i] += x",
    "defined behind a return": "if n:\n  if flag[0]:\n    return\n  a[0] = 1\n  for i in a:\n    a[i] += 1\n  return\n"
    "else:\n  x = n + 5\nfor i in a:\n  a[i] += x",
    "division behind a device return": "if flag[0] >= n:\n  return\nfor i in range(100 // n):\n  a[i] = 0",
    "loop behind a device return": "if flag[0] >= n:\n  return\nwhile n != 1:\n  n //= 2\na[0] = n",
    "view chosen on the device": "b = a[:50] if flag[0] else a[50:]\nfor i in b:\n  b[i] = i",
    "search, then fill": "k = 0\nwhile a[k] < 90:\n  k += 1\nfor i in range(k, len(a)):\n  a[i] = k",
    "break from an unrolled loop": "for k in lr.static(range(3)):\n  if flag[0] == k:\n    break\n"
    "  for i in a:\n    a[i] += 1\na[0] = n",
    "temporary": "t = np.zeros(len(a) + n)\nfor i in a:\n  t[i] += a[i]\nfor i in a:\n  a[i] = t[-1 - i]",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_control_flow_needs_no_wait(cuda, define, shape):
    kernel = define("a, flag, n", SHAPES[shape])
    for flag, n in itertools.product(range(3), repeat=2):
        check(cuda, kernel, sample(100, np.int64), np.array([flag]), n)
    if cuda.fake_driver:
        arrays, before = (cuda.array(sample(100, np.int64)), cuda.array([1])), cuda.fake_driver.calls(*WAITS)
        kernel(*arrays, 2)
        assert cuda.fake_driver.calls(*WAITS) == before


def test_the_device_chooses_among_results(cuda):
    @lr.kernel
    def choose(a, n):
        if n == 0:
            return len(a)
        if a[n] > 5:
            return a[n] / 2, n
        for i in a:
            a[i] += 1
        if a[0] == 1:
            return None
        return "neither"

    for first, n in itertools.product((0, 1), range(3)):
        check(cuda, choose, np.array([first, 2, 8]), n)


def test_the_device_sizes_an_array(cuda):
    @lr.kernel
    def positives(a):
        count = -1
        for i in a:
            count += a[i] > 0
        if count < 0:
            return a[:0]
        out = np.empty(count + 1, a.dtype)
        k = 0
        for i in range(len(a)):
            if a[i] > 0:
                out[k] = a[i]
                k += 1
        return out

    for values in (sample(1000, low=-5, high=5), np.zeros(3)):
        np.testing.assert_array_equal(cuda.host(positives(cuda.array(values))), values[values > 0])


@pytest.mark.parametrize(
    ("body", "stages"),
    [
        ("for i in range(n // 2, len(a) - 1):\n  a[i] = n", 1),
        ("a[0] = 1\na[1] = 2\na[n] = a[0] + a[1]", 1),
        ("s = 0\nfor i in a:\n  s += a[i]\nreturn s", 1),
        ("if a[0] > 0:\n  for i in a:\n    a[i] = 0", 2),
        ("for i in range(n, n):\n  a[i] = 0", 0),
        ("return len(a) * n", 0),
    ],
)
def test_no_stage_is_wasted(cuda, driver, define, body, stages):
    kernel, before = define("a, n", body), driver.calls("cuLaunchKernel")
    kernel(cuda.zeros(10), 3)
    assert driver.calls("cuLaunchKernel") - before == stages


@pytest.mark.parametrize("order", "CF")
def test_neighbouring_threads_touch_neighbouring_memory(cuda, driver, order):
    @lr.kernel
    def stamp(a, clock):
        for i, j, k in a:
            a[i, j, k] = lr.atomic_add(clock[0], 1)

    a = cuda.array(np.zeros((4, 5, 6), np.int64, order))
    stamp(a, cuda.zeros(1, np.int64))
    # The fake driver runs threads one by one, from the last.
    assert cuda.host(a).ravel(order).tolist() == list(range(a.size))[::-1]


def test_overlapping_arrays_run_in_order_and_warn_once(cuda):
    @lr.kernel
    def shift(source, target):
        for i in range(len(source)):
            target[i] = source[i] + 1

    a = cuda.zeros(5000)
    with pytest.warns(UserWarning, match="shift.*one GPU thread.*overlap") as caught:
        shift(a[:-1], a[1:])
        shift(a[:-1], a[1:])
    assert len(caught) == 1
    np.testing.assert_array_equal(cuda.host(a), np.arange(5000))


def test_float_scatter_adds_in_a_range_loop_are_parallel(cuda):
    @lr.kernel
    def deposit(slots, weights, bins):
        for i in range(len(slots)):
            bins[slots[i]] += weights[i]

    check(cuda, deposit, sample(5000, np.int64, high=4), sample(5000), np.zeros(4))
    assert not lr.overhead_report().kernels[deposit.__qualname__].serial_loops


def test_float32_atomics_keep_subnormals(cuda):
    @lr.kernel
    def gather(slots, weights, bins):
        for i in slots:
            bins[slots[i]] += weights[i]

    check(cuda, gather, np.zeros(100, np.int64), np.full(100, 1e-44, np.float32), np.zeros(1, np.float32))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64", "float32", "float64"])
def test_contended_atomics_of_every_kind(cuda, define, dtype):
    names = ["add", "sub", "mul", "min", "max", *["and", "or", "xor"] * (dtype[0] != "f")]
    updates = "".join(f"  lr.atomic_{name}(cells[{k}, where[i]], x[i])\n" for k, name in enumerate(names))
    kernel = define("cells, where, x", f"for i in x:\n{updates}")
    where, x = sample(200, np.int64, high=5), sample(200, dtype, low=1, high=3, seed=1)
    cells, expected = cuda.array(np.full((8, 5), 2, dtype)), np.full((8, 5), 2, dtype)
    kernel(cells, cuda.array(where), cuda.array(x))
    kernel(expected, where, x)
    np.testing.assert_array_equal(cuda.host(cells), expected)


def test_random_numbers_are_those_of_the_cpu(cuda):
    @lr.kernel
    def fill(a):
        a[0, 0] = lr.random()
        for i, j in a:
            a[i, j] += lr.random()

    on_gpu, on_cpu = cuda.zeros((30, 40)), np.zeros((30, 40))
    for a in (on_gpu, on_cpu):
        lr.seed(3)
        fill(a)
    np.testing.assert_array_equal(cuda.host(on_gpu), on_cpu)


def test_a_float_sum_rounds_alike_at_every_launch(cuda, define):
    kernel = define("a", "s = 0.0\nfor i in a:\n  s += a[i]\nreturn s")
    values = np.random.default_rng(0).standard_normal(100_000) * np.logspace(-8, 8, 100_000)
    a = cuda.array(values)
    (total,) = {kernel(a) for _ in range(10)}
    assert total == pytest.approx(run_in_python(kernel, values))
