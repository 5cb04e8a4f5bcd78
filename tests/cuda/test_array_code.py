"""What array code costs on a GPU, and how its library calls keep their place in the stream."""

import numpy as np
import pytest

import lightrt as lr
from kernels.arrays.lorenz import lorenz96

from ..support import sample
from .gpu import WAITS
from .programs import five_statements


@pytest.fixture
def calls(cuda, monkeypatch):
    """The arguments of each call of cupy.sort. The fake driver cannot run cupy's kernel, so numpy stands in for it."""
    seen = []

    def sort(array, *others):
        seen.append((array.get(), *others))
        return cuda.array(np.sort(*seen[-1]))

    monkeypatch.setattr(cuda.cupy, "sort", sort)
    return seen


def test_a_time_loop_of_array_code_never_waits(cuda, driver):
    kernel, x = lr.kernel(lorenz96), sample(1000, high=9)
    on_gpu = cuda.array(x)
    kernel(on_gpu, 0.01, 1)
    waits = driver.calls(*WAITS)
    result = kernel(on_gpu, 0.01, 10)
    assert driver.calls(*WAITS) == waits
    np.testing.assert_allclose(cuda.host(result), lorenz96(x, 0.01, 10), rtol=1e-9)


@pytest.mark.parametrize("in_batch", [False, True])
def test_a_library_call_comes_between_the_stages_around_it(cuda, calls, in_batch):
    @lr.kernel
    def shuffle(a, turns):
        for _ in range(turns):
            a[0] = 200
            a[:] = np.sort(a * 7 % 101, -1) + a

    def twice(a):
        shuffle(a, 2)
        shuffle(a, 1)

    expected = sample(500)
    a = cuda.array(expected)
    (lr.batch(twice) if in_batch else twice)(a)
    shuffle.__wrapped__(expected, 3)
    np.testing.assert_array_equal(cuda.host(a), expected)


def test_a_library_call_takes_a_number_from_the_device(cuda, define, calls):
    kernel, a = define("a, which", "return np.sort(a, which[0] - 1) + 1"), sample((3, 4))
    for which in (1, 2):
        result = kernel(cuda.array(a), cuda.array([which]))
        np.testing.assert_array_equal(cuda.host(result), np.sort(a, which - 1) + 1)


def test_a_library_call_is_not_made_after_a_failure_or_in_a_branch_not_taken(cuda, define, calls):
    kernel = define("a, n", "for i in a:\n  a[i] = a[i + n] * 0\nif a[0]:\n  a[:] = np.sort(a)")
    kernel(cuda.zeros(9), 0)
    with pytest.raises(IndexError):
        define("a, n", "for i in a:\n  a[i] = a[i + n]\nreturn np.sort(a)")(cuda.zeros(9), 9)
    assert not calls


def test_a_library_call_cannot_be_captured(cuda, define, calls):
    kernel, a = define("a", "a[:] = np.sort(a)"), cuda.zeros(9)
    with cuda.cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="library call, which cannot be captured"):
            kernel(a)
        stream.end_capture()


def test_a_long_sum_on_one_thread_is_as_accurate_as_numpys(cuda, define):
    a = np.full((2, 100_000), 0.1)
    result = define("a", "return a.sum(axis=1)")(cuda.array(a))
    np.testing.assert_allclose(cuda.host(result), a.sum(axis=1), rtol=1e-14)


def test_a_batch_carries_the_result_of_a_parallel_loop_of_array_code(cuda):
    @lr.kernel
    def normalized(a):
        out = np.empty_like(a)
        for i in range(len(a)):
            row = np.cumsum(a[i] + 1)
            out[i] = row / row[-1]
        return out

    def repeat(a, step):
        for _ in range(5):
            a = step(a)
        return a

    @lr.batch
    def as_batch(a):
        return repeat(a, normalized)

    a = sample((300, 400))
    np.testing.assert_allclose(cuda.host(as_batch(cuda.array(a))), repeat(a, normalized.__wrapped__))


def leapfrog(x, v, steps):
    for _ in range(steps):
        v = v - x / 4
        x = x + v / 2
    return x, v


def test_neighbouring_statements_are_one_launch(cuda):
    host = list(sample((2, 50)))
    kernel, placed = lr.kernel(leapfrog), list(map(cuda.array, host))
    before = cuda.fake_driver and cuda.fake_driver.calls("cuLaunchKernel")
    for got, wanted in zip(kernel(*placed, 6), leapfrog(*host, 6), strict=True):
        np.testing.assert_array_equal(cuda.host(got), wanted)
    assert not cuda.fake_driver or cuda.fake_driver.calls("cuLaunchKernel") - before == 6


def test_statements_that_cannot_be_one_loop_run_as_written(cuda):
    kernel, host = lr.kernel(five_statements), sample(90)
    memory = cuda.array(host)
    for parts in np.s_[:30, 30:60, 60:], np.s_[:30, :30, 60:], np.s_[:30, 10:40, 5:35]:
        kernel(*(memory[part] for part in parts))
        five_statements(*(host[part] for part in parts))
        np.testing.assert_array_equal(cuda.host(memory), host)
    with pytest.raises(ValueError, match="shape"):
        kernel(memory[:30], memory[30:60], memory[70:])
    host[:30] += host[30:60]
    host[30:60] *= 2
    np.testing.assert_array_equal(cuda.host(memory), host)
