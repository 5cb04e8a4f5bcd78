"""A loop that holds stages runs on the host, which waits only where the device decides how it goes on."""

import warnings

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check, run_in_python
from ..support import line_of, sample
from .gpu import WAITS

SWAPPED = "for t in range(n):\n  for i in range(1, len(a)):\n    b[i] = a[i - 1] + t\n  a, b = b, a"
SETTLING = "while True:\n  top = 0\n  for i in a:\n    a[i] += 1\n    top = max(top, a[i])\n  if top >= n:\n    break"

#: Each with its launches and its waits, for arrays of 1,000 elements and n = 10.
COSTS = {
    "swapped": (SWAPPED, 10, 0),
    "with an edge": ("t = 0\nwhile t < n:\n  for i in a:\n    a[i] *= 2\n  a[0] = t\n  t += 1", 20, 0),
    "sum used on the device": (
        "for t in range(n):\n  s = 0\n  for i in a:\n    s += a[i]\n  for i in a:\n    a[i] = s % 5 + 1",
        20,
        0,
    ),
    "branch on the data": ("for t in range(n):\n  if a[0] < 3:\n    for i in a:\n      a[i] += 1", 20, 0),
    "ended by the data": (SETTLING, 10, 10),
    "short inner loop": ("for t in range(1, n):\n  for i in range(3):\n    a[i] = a[i] * 2 + t", 1, 0),
    "band": ("for t in range(n):\n  for i in range(max(t - 2, 0), min(t + 3, len(a))):\n    a[i] = a[i] * 2 + 1", 1, 0),
    "triangle": ("for t in range(n):\n  for i in range(t, len(a)):\n    a[i] = a[i] * 2 + 1", 10, 0),
    "sparse rows": ("for t in range(n):\n  for i in range(b[t], b[t + 1]):\n    a[i] = t", 1, 0),
}


def counted(driver, kernel, *arguments):
    launches, waits = driver.calls("cuLaunchKernel"), driver.calls(*WAITS)
    kernel(*arguments)
    return driver.calls("cuLaunchKernel") - launches, driver.calls(*WAITS) - waits


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize("shape", COSTS)
def test_launches_and_waits(cuda, driver, define, shape):
    body, *expected = COSTS[shape]
    kernel, zeros = define("a, b, n", body), np.zeros(1000, np.int64)
    check(cuda, kernel, zeros, zeros, 10)
    assert list(counted(driver, kernel, cuda.array(zeros), cuda.array(zeros), 10)) == expected


def test_tiny_arrays_take_one_launch_and_no_warning(cuda, driver, define):
    kernel = define("a, b, n", SWAPPED)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert counted(driver, kernel, cuda.zeros(4), cuda.zeros(4), 10_000)[0] == 1


def test_a_loop_over_rows_warns_only_when_it_takes_one_thread(cuda, define):
    kernel = define("a", "for i in range(1, len(a)):\n  for j in range(a.shape[1]):\n    a[i, j] = a[i - 1, j] + 1")
    with warnings.catch_warnings(action="error"):
        kernel(cuda.zeros((5, 500)))
    with pytest.warns(UserWarning, match="one GPU thread, because it must run in order") as caught:
        kernel(cuda.zeros((5000, 2)))
    assert [each.lineno for each in caught] == [line_of(kernel, "for i")]


def test_a_loop_that_is_always_on_one_thread_still_warns(cuda, define):
    with pytest.warns(UserWarning, match="one GPU thread"):
        define("a, b, n", COSTS["sparse rows"][0])(cuda.zeros(9), cuda.zeros(9, np.int64), 3)


def test_a_failure_on_the_device_ends_an_endless_loop(cuda, define):
    kernel = define("a", "while True:\n  for i in a:\n    a[i] += 1\n    assert a[i] < 3")
    a = cuda.zeros(300)
    with pytest.raises(AssertionError):
        kernel(a)
    assert cuda.host(a).max() == 3


def test_a_failure_on_the_host_comes_after_that_of_an_earlier_turn(cuda, define):
    kernel = define("a, n", "for t in range(5):\n  k = 6 // (n - t)\n  for i in a:\n    a[i] = a[i] * a[i + t] + k")
    with pytest.raises(IndexError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kernel(cuda.zeros(300), 2)
        cuda.sync()


def test_prints_keep_their_order(cuda, define, capsys):
    define("a", "for t in range(3):\n  print(t, a[0])\n  for i in a:\n    a[i] += 2")(cuda.zeros(300, np.int64))
    cuda.sync()
    assert capsys.readouterr().out.split() == ["0", "0", "1", "2", "2", "4"]


def test_a_batch_makes_a_graph_of_the_turns(cuda, driver, define):
    kernel = define("a, b, n", SWAPPED)

    @lr.batch
    def twice(a, b):
        kernel(a, b, 3)
        kernel(a, b, 4)

    expected = sample(300), np.zeros(300)
    arrays, graphs = [cuda.array(each) for each in expected], driver.calls("cuGraphLaunch")
    for n in (3, 4) * 3:
        run_in_python(kernel, *expected, n)
    for _ in range(3):
        twice(*arrays)
    np.testing.assert_equal([cuda.host(each) for each in arrays], list(expected))
    assert driver.calls("cuGraphLaunch") - graphs == 2


def test_capture_takes_a_counted_loop_and_refuses_one_that_the_device_ends(cuda, define):
    swapped, settling = define("a, b, n", SWAPPED), define("a, b, n", SETTLING)
    expected = sample(300), np.zeros(300)
    arrays = [cuda.array(each) for each in expected]
    with cuda.cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        swapped(*arrays, 4)
        graph = stream.end_capture()
        for _ in range(2):
            graph.launch()
            run_in_python(swapped, *expected, 4)
        stream.begin_capture()
        with pytest.raises(RuntimeError, match=r"needs a value from the GPU.*captured"):
            settling(*arrays, 4)
        stream.end_capture()
    np.testing.assert_equal([cuda.host(each) for each in arrays], list(expected))
