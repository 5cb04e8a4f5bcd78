"""Failures and prints on the device reach the host at the next wait."""

import gc
import threading

import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names, line_of


@lr.kernel
def scatter(where, out):
    for i in where:
        out[where[i]] = 1
    for i in out:
        out[i] += 10


@lr.kernel
def first(a):
    return a[0]


@pytest.mark.parametrize("wait", ["sync", "result"])
def test_a_failure_stops_its_launch_and_no_other(cuda, wait):
    memory, good = cuda.zeros(12), cuda.zeros(2)
    scatter(cuda.array([4, -5, 7]), memory[4:8])
    scatter(cuda.array([1]), good)
    with pytest.raises(IndexError) as caught:
        lr.sync() if wait == "sync" else first(good)
    assert_names(caught.value, "scatter", "out", 4, line_of(scatter.__wrapped__, "out[where[i]]"))
    assert not cuda.host(memory).any() and cuda.host(good).tolist() == [10, 11]


@pytest.mark.parametrize("order", "CF")
def test_the_earliest_iteration_is_the_one_reported(cuda, order):
    @lr.kernel
    def require_zeros(a):
        for i, j in a:
            assert a[i, j] == 0, (i, j)

    values = np.zeros((300, 200), order=order)
    values[200:, :] = values[17:, 150] = 1
    require_zeros(cuda.array(values))
    with pytest.raises(AssertionError, match=r"\(17, 150\)"):
        lr.sync()


def test_a_failure_on_the_device_comes_before_a_later_one_on_the_host(cuda):
    @lr.kernel
    def both(a, n):
        for i in range(n):
            a[i] = 1
        assert n < 3

    with pytest.raises(IndexError):
        both(cuda.zeros(2), 5)


def test_a_failure_outlives_its_kernel_and_its_thread(cuda, define):
    a = cuda.zeros(1)
    thread = threading.Thread(target=lambda: lr.kernel(define("a", "assert a[0], 'unset'"))(a))
    thread.start()
    thread.join()
    gc.collect()
    with pytest.raises(AssertionError, match="unset"):
        lr.sync()


def test_prints_come_in_order_and_before_the_failure(cuda, capsys):
    @lr.kernel
    def chatty(a, n):
        print("start", n)
        for i in a:
            a[i] += 1
        print(f"{a[0]:.1f}")
        assert a[0] < 2
        print("end")

    a = cuda.zeros(3)
    chatty(a, 1)
    chatty(a, 2)
    with pytest.raises(AssertionError):
        lr.sync()
    assert capsys.readouterr().out.splitlines() == ["start 1", "1.0", "end", "start 2", "2.0"]


def test_the_log_wraps_and_says_what_it_lost(cuda, capsys):
    @lr.kernel(parallel=False)
    def count(a, n):
        for i in range(n):
            print(i, a[0])

    a = cuda.zeros(1, np.int64)
    for _ in range(2):
        count(a, 20_000)
        lr.sync()
        assert capsys.readouterr().out.splitlines() == [f"{i} 0" for i in range(20_000)]
    count(a, 30_000)
    with pytest.warns(UserWarning, match="prints on the GPU were lost") as caught:
        lr.sync()
    assert_names(caught[0].message, 30_000 - len(capsys.readouterr().out.splitlines()))


def test_a_whole_array_cannot_be_printed(cuda, define):
    with pytest.raises(lr.CompileError, match="whole array"):
        define("a", "print(a)")(cuda.zeros(1))


def test_sync_reads_only_the_workspaces_that_have_been_used_since(cuda, driver, define):
    kernel, streams = define("a", "a[0] = 1"), [cuda.cupy.cuda.Stream() for _ in range(5)]
    for stream in streams:
        with stream:
            kernel(a := cuda.zeros(1))

    def reads():
        before = driver.calls("cuMemcpyDtoHAsync_v2")
        lr.sync()
        return driver.calls("cuMemcpyDtoHAsync_v2") - before

    first, idle = reads(), reads()  # the graphs of earlier tests are read for as long as they live
    kernel(a)
    assert first >= idle + 5 and reads() == idle + 1
