"""Arrays that a kernel makes on a GPU: in time loops, in stages, in batches and under capture."""

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check, run_in_python
from ..support import sample
from .gpu import WAITS

_STEP = "  y = np.zeros({})\n  for i in range(1, len(x)):\n    y[i] = (x[i - 1] + x[i] + t) % 101\n  x = y\n"
_KEEP = "for i in a:\n  a[i] = x[i]"
CARRIED = f"x = a\nfor t in range(n):\n{_STEP.format('len(x)')}{_KEEP}"
RETURNED = f"x = a\nfor t in range(n):\n{_STEP.format('len(x)')}return x"

_ROW = (
    "for i in a:\n  t = np.zeros({})\n  for j in range(len(t)):\n    t[j] += i + j\n"
    "  for j in range(len(t)):\n    a[i] += t[-1 - j] * j"
)

#: Over the array `a` and the number `n`.
SHAPES = {
    "carried": CARRIED,
    "growing": f"x = a\nfor t in range(n):\n{_STEP.format('len(x) + 300')}{_KEEP}",
    "replaced on the device's word": "x = a\nfor t in range(n):\n  if x[1] % 2 == t % 2:\n    continue\n"
    f"{_STEP.format('len(x)')}{_KEEP}",
    "swapped on the device's word": f"x = z = a\nfor t in range(n):\n{_STEP.format('len(x)')}"
    f"  if x[2] % 2:\n    x, z = z, x\n{_KEEP}",
    "sized by the device": "for t in range(n):\n  y = np.ones(int(a[t]) * 9 + 1)\n  for i in a:\n    a[i] += y[-1]",
    "last read by one thread": "for t in range(1, n + 1):\n  y = np.full(len(a) * t, t)\n  a[0] += y[-1]\n"
    "  z = np.full(len(a) * t * 2, 7)\n  a[1] += z[0]",
    "small, in a serial loop": "for t in range(1, len(a)):\n  y = np.zeros(3)\n  y[t % 3] = a[t - 1]\n  a[t] += y[1]",
    "a thread's, constant": _ROW.format(5),
    "a thread's, from an argument": _ROW.format("n * 20"),
    "a thread's, from its index": _ROW.format("i"),
    "a thread's, from the data": _ROW.format("3000 if a[i] == 7 else int(a[i])"),
    "a thread's, carried": "for i in a:\n  x = np.ones(n + 1)\n  for t in range(3):\n    y = np.zeros(len(x) + 1)\n"
    "    y[0] = x[0] + i\n    y[-1] = x[-1] + y[0]\n    x = y\n  a[i] = x[-1]",
}


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
@pytest.mark.parametrize("shape", SHAPES)
def test_new_arrays_give_pythons_answer(cuda, define, shape):
    kernel = define("a, n", SHAPES[shape])
    for size, n in [(6, 0), (6, 5), (700, 1), (700, 6)]:
        check(cuda, kernel, sample(size), n)


@pytest.fixture
def allocations(cuda):
    """The sizes that cupy's pool has been asked for."""
    sizes = []

    class Counting(cuda.cupy.cuda.MemoryHook):
        def malloc_preprocess(self, size, **_):
            sizes.append(size)

    with Counting():
        yield sizes


@pytest.mark.parametrize("body", [CARRIED, RETURNED])
def test_a_time_loop_allocates_in_its_first_turns_and_never_waits(cuda, driver, define, allocations, body):
    kernel, a = define("a, n", body), cuda.array(sample(1000))
    kernel(a, 1)
    waits, allocations[:] = driver.calls(*WAITS), []
    kernel(a, 100)
    assert len(allocations) == 2 and driver.calls(*WAITS) == waits


def test_small_temporaries_are_not_allocated(cuda, define, allocations):
    kernel, a = define("a, n", CARRIED), cuda.array(sample(40))
    allocations.clear()
    kernel(a, 10)
    assert not allocations


def test_a_stage_whose_threads_need_much_memory_has_fewer(cuda, driver, define, allocations):
    kernel = define("a, n", "for i in a:\n  t = np.empty(n)\n  t[i] = i\n  t[-1] = 1\n  a[i] = t[i] + t[-1]")
    check(cuda, kernel, np.zeros(2000), 50_000)
    assert max(allocations) <= 256 << 20
    assert driver.take_kernels()[-1].threads == 512


def test_a_thread_that_finds_no_memory_says_so(cuda, define):
    kernel = define("a", "for i in a:\n  t = np.empty(a[i])\n  t[i] = i\n  a[i] = t[i]")
    with pytest.raises(MemoryError):
        kernel(cuda.array([5, 1 << 50]))
        cuda.sync()


def test_a_check_on_the_device_comes_before_the_allocation_that_it_forbids(cuda, define):
    kernel = define("a, n", "assert a[0] == 1\nreturn np.zeros(n)")
    with pytest.raises(AssertionError):
        kernel(cuda.zeros(1), -1)


def test_a_batch_reuses_its_kernels_temporaries_in_one_graph(cuda, driver, define, allocations):
    kernel = define("a, n", CARRIED)

    @lr.batch
    def many(a):
        for _ in range(20):
            kernel(a, 2)

    expected = sample(1000)
    a = cuda.array(expected)
    many(a)
    graphs, allocations[:] = driver.calls("cuGraphLaunch"), []
    many(a)
    assert len(allocations) == 2 and driver.calls("cuGraphLaunch") == graphs + 1
    for _ in range(40):
        run_in_python(kernel, expected, 2)
    np.testing.assert_array_equal(cuda.host(a), expected)


@pytest.mark.parametrize("size", [40, 1000])
def test_a_captured_time_loop_keeps_its_temporaries(cuda, define, size):
    kernel, expected = define("a, n", CARRIED), sample(size)
    a = cuda.array(expected)
    with cuda.cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        kernel(a, 9)
        graph = stream.end_capture()
        others = [cuda.zeros(size) for _ in range(4)]
        for _ in range(2):
            graph.launch()
            run_in_python(kernel, expected, 9)
    np.testing.assert_array_equal(cuda.host(a), expected)
    assert not any(cuda.host(each).any() for each in others)
