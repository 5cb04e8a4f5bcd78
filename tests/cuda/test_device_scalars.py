"""A batch leaves on the device the numbers that its launches return, and waits only for those that the host needs."""

import numpy as np
import pytest

import lightrt as lr

from ..support import sample
from .gpu import WAITS

KERNELS = """
@lr.kernel
def total(a):
    s = 0
    for i in a:
        s += a[i]
    return s

@lr.kernel
def add(a, x):
    for i in a:
        a[i] = (a[i] + x) % 101

@lr.kernel
def find(a, x):
    for i in range(len(a)):
        if a[i] == x:
            return i, True
    return -1, False

@lr.kernel
def advance(a, t):
    a[0] += t
    return t + 1

@lr.kernel
def scaled(a, x):
    return a * x, a[1]

@lr.kernel
def head(a, n):
    return a[:n]

@lr.batch
def twice(a, x):
    add(a, x)
    return total(a) + x
"""

#: Each with how often it waits.
BATCHES = {
    "dropped": ("for _ in range(5):\n  total(a)\n  add(a, 1)", 0),
    "passed on": ("for _ in range(5):\n  add(a, total(a))", 0),
    "computed with": ("s = 1\nfor t in range(5):\n  s = (s * total(a) + t) % 7\n  add(a, -s)", 0),
    "stored": ("for t in range(5):\n  a[t] = total(a) // (a[9] + 1)", 0),
    "loaded": ("add(a, a[3] + a[4])", 0),
    "one of several returns": ("at, is_found = find(a, a[7])\nadd(a, at + is_found)", 0),
    "known to the host": ("t = 0\nwhile t < 5:\n  t = advance(a, t)", 0),
    "beside an array": ("b, x = scaled(a, total(a))\nadd(a, x + total(b))", 0),
    "through a batch": ("add(a, twice(a, total(a)))", 0),
    "returned": ("add(a, total(a))\nreturn total(a) * 2", 1),
    "branched on": ("for _ in range(3):\n  if total(a) % 2:\n    add(a, 1)\n  add(a, 3)", 3),
    "ending it": ("if total(a) < 0:\n  return\nfor t in range(3):\n  add(a, t)", 1),
    "sizing an array": ("add(head(a, total(a) % 5 + 1), 7)", 1),
}


@pytest.mark.parametrize("use", BATCHES)
def test_a_batch_gives_what_its_launches_do(cuda, load_module, use):
    body, waits = BATCHES[use]
    plain = load_module(f"{KERNELS}\ndef steps(a):\n  " + body.replace("\n", "\n  ")).steps
    batch, host = lr.batch(plain), sample(40, np.int64)
    a = cuda.array(host)
    for _ in range(3):  # the later calls are graphs
        before = cuda.fake_driver and cuda.fake_driver.calls(*WAITS)
        result = batch(a)
        waited = cuda.fake_driver and cuda.fake_driver.calls(*WAITS) - before
        assert result == plain(host)
        np.testing.assert_array_equal(cuda.host(a), host)
    assert waited in (None, waits)


def test_arithmetic_that_fails_on_the_device_stops_the_later_launches(cuda, load_module):
    steps = load_module(f"{KERNELS}\n@lr.batch\ndef steps(a):\n  add(a, 5 // total(a) + 1)\n  add(a, 1)").steps
    with pytest.raises(ZeroDivisionError):
        steps(a := cuda.zeros(4, np.int64))
        lr.sync()
    assert not cuda.host(a).any()


def test_what_follows_a_failed_reduction_does_not_run(cuda, define):
    kernel = define("a, k", "s = 1\nfor i in k:\n  s += a[k[i]]\na[0] = s")
    with pytest.raises(IndexError):
        kernel(a := cuda.zeros(4, np.int64), cuda.array([0, 1, 9, 2]))
        lr.sync()
    assert not cuda.host(a).any()


def test_a_stage_of_the_batchs_own_may_fail_before_its_first_launch(cuda, load_module):
    steps = load_module(f"{KERNELS}\n@lr.batch\ndef steps(a):\n  add(a, 1 // int(a[0]))").steps
    steps(cuda.array([1]))
    with pytest.raises(ZeroDivisionError) as caught:
        steps(cuda.array([0]))
        lr.sync()
    assert not hasattr(caught.value, "__notes__")  # it is in no launch
