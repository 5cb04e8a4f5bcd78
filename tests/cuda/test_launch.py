"""The launcher's side of a CUDA launch: arrays, streams, threads, capture and the driver's errors."""

import gc
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names, line_of, report_of, sample
from .gpu import WAITS


@lr.kernel
def saxpy(a, x, y):
    for i in x:
        y[i] += a * x[i]


@lr.kernel
def total(a):
    s = 0
    for i in a:
        s += a[i]
    return s


@lr.kernel
def center(a):
    s = 0.0
    for i in a:
        s += a[i]
    for i in a:
        a[i] -= s / len(a)


def test_a_warm_launch_runs_no_python_and_never_waits(cuda, driver):
    x, y, frames = cuda.array(np.ones(100)), cuda.zeros(100), []
    saxpy(2.0, x, y)
    waits, launches = driver.calls(*WAITS, "cuMemAlloc_v2"), driver.calls("cuLaunchKernel")
    sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
    saxpy(3.0, x, y)
    sys.setprofile(None)
    assert (frames, driver.calls(*WAITS, "cuMemAlloc_v2"), driver.calls("cuLaunchKernel")) == ([], waits, launches + 1)
    assert (cuda.host(y) == 5).all()


def test_one_kernel_alternates_between_devices(cuda):
    for _ in range(3):
        assert total(cuda.array(np.arange(5))) == total(np.arange(5)) == 10


def test_returned_arrays_are_not_copies(cuda):
    @lr.kernel
    def parts(a):
        out = np.zeros_like(a)
        for i, j in a:
            out[i, j] += a[i, j]
        return a, a[::-1, 1], a.T[1:], a[:0], out

    values = sample((4, 3))
    a = cuda.array(values)
    same, column, rows, empty, out = parts(a)
    assert same is a and column.data.mem is rows.data.mem is a.data.mem
    del a, same
    gc.collect()
    for actual, expected in ((column, values[::-1, 1]), (rows, values.T[1:]), (empty, values[:0]), (out, values)):
        np.testing.assert_array_equal(cuda.host(actual), expected, strict=True)


def test_each_constructor_gives_what_numpy_gives(cuda):
    def make(a, n):
        plain = np.zeros((n, 2), np.complex64), np.ones(n), np.full((2, n), 7, order="F"), np.zeros(())
        return *plain, np.zeros_like(a), np.ones_like(a, np.uint8), np.empty((0, n), np.bool_)

    a, kernel = np.ones((3, 5), np.float32).T, lr.kernel(make)
    for n in (0, 1, 9):
        for ours, theirs in zip(kernel(cuda.array(a), n), make(a, n), strict=True):
            np.testing.assert_array_equal(cuda.host(ours), theirs, strict=True)
            assert ours.flags.f_contiguous == theirs.flags.f_contiguous


def test_allocations_are_checked_and_freed_on_every_path(cuda, define):
    kernel = define("a, n", "scratch = np.ones(n)\nscratch[int(a[0])] = 2\nassert a[0] < n\nreturn scratch[0]")
    pool, good, bad = cuda.cupy.get_default_memory_pool(), cuda.zeros(1), cuda.array([1e6])
    gc.collect()
    before = pool.used_bytes()
    assert kernel(good, 1000) == 2
    for a, n, error in ((bad, 1000, IndexError), (good, -1, ValueError), (good, 2**61 + 1, ValueError)):
        with pytest.raises(error):
            kernel(a, n)
    assert pool.used_bytes() == before


def test_unaligned_arrays(cuda):
    raw = cuda.zeros(81, np.uint8)
    unaligned = cuda.cupy.ndarray(10, np.float64, raw.data + 1)
    saxpy(2.0, cuda.array(np.arange(10.0)), unaligned)
    assert total(unaligned) == 90


def test_more_than_four_billion_elements(cuda):
    @lr.kernel
    def mark_tail(a, start):
        for i in range(start, len(a)):
            a[i] = i - start
        return a.size, a[-1]

    n = 2**32 + 8
    a = cuda.cupy.empty(n, np.uint8)  # in the fake driver, untouched pages cost nothing
    assert mark_tail(a, n - 16) == (n, 15) and mark_tail(a[:: 2**31], 1) == (3, 1)
    assert cuda.host(a[-16:-8]).tolist() == list(range(8))


def test_an_array_reshaped_in_place_is_seen_as_it_is_now(cuda, define):
    shape_of, a = define("a", "return a.shape"), cuda.zeros(6)
    for shape in ((6,), (2, 3), (3, 2), (6,)):
        a.shape = shape
        assert shape_of(a) == shape


def test_subclasses_and_refused_dtypes(cuda):
    class Tagged(cuda.cupy.ndarray):
        pass

    assert total(cuda.array(np.arange(4)).view(type=Tagged)) == 6
    with pytest.raises(TypeError) as caught:
        total(cuda.zeros(4, np.float16))
    assert_names(caught.value, "total", "a", "float16", "cupy", "astype")


def test_launches_keep_no_reference(cuda):
    x = cuda.zeros(4)
    total(x)
    before = sys.getrefcount(x), sys.getrefcount(x.data), sys.getrefcount(x.dtype)
    for _ in range(100):
        total(x)
    assert (sys.getrefcount(x), sys.getrefcount(x.data), sys.getrefcount(x.dtype)) == before


# Devices


def test_cpu_and_gpu_arrays_are_refused_together(cuda):
    table = np.ones(4)

    @lr.kernel
    def look_up(out):
        out[0] = table[0]

    saxpy(1.0, cuda.zeros(4), cuda.zeros(4))
    with pytest.raises(TypeError) as caught:
        saxpy(1.0, cuda.zeros(4), np.zeros(4))
    assert_names(caught.value, "saxpy", "x", "y", "CPU", "GPU 0", "cupy.asarray")
    with pytest.raises(TypeError, match="'table' is on the CPU"):
        look_up(cuda.zeros(4))


def test_two_gpus(cuda):
    if cuda.cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("there is one GPU")
    first = cuda.array(np.arange(4))
    with cuda.cupy.cuda.Device(1):
        second = cuda.array(np.arange(5))
        assert total(second) == 10
    assert total(first) == 6
    with pytest.raises(ValueError, match=r"GPU 1.*cupy\.cuda\.Device\(1\)"):
        total(second)
    with pytest.raises(TypeError, match="'x' is on GPU 0, but 'y' is on GPU 1"):
        saxpy(1, first, second)


# Streams and threads


def test_each_launch_takes_the_current_stream(cuda, driver):
    x, streams = cuda.zeros(4), cuda.cupy.cuda.Stream
    for stream in (streams(), streams.null, streams(non_blocking=True), streams.ptds):
        with stream:
            saxpy(1.0, x, x)
        assert driver.last_stream() == stream.ptr


@pytest.mark.parametrize("own_stream", [False, True])
def test_threads_that_have_never_used_cuda(cuda, own_stream):
    arrays, start = [cuda.array(np.full(3000, k)) for k in range(4)], threading.Barrier(4)
    total(arrays[0])

    def sums(a):
        start.wait()
        with cuda.cupy.cuda.Stream(non_blocking=True) if own_stream else threading.Lock():
            return {total(a) for _ in range(50)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sums, arrays)) == [{3000 * k} for k in range(4)]


def test_two_streams_share_no_locals(cuda):
    arrays = [cuda.array(np.full(1000, k + 1.0)) for k in range(2)]
    streams = [cuda.cupy.cuda.Stream(non_blocking=True) for _ in arrays]
    cuda.cupy.cuda.Device().synchronize()
    for a, stream in zip(arrays, streams, strict=True):
        with stream:
            center(a)
    assert not any(cuda.host(a).any() for a in arrays)


def test_a_new_stream_shares_nothing_with_the_destroyed_one_whose_handle_it_has(cuda):
    arrays = [cuda.array(np.full(64, k + 1.0)) for k in range(200)]
    center(cuda.zeros(64))
    lr.sync()
    allocations = cuda.fake_driver and cuda.fake_driver.calls("cuMemAlloc_v2")
    for a in arrays:
        with cuda.cupy.cuda.Stream(non_blocking=True):
            center(a)
    assert not cuda.fake_driver or cuda.fake_driver.calls("cuMemAlloc_v2") - allocations < 100
    assert not any(cuda.host(a).any() for a in arrays)


# Capture


def captured(cuda, launch):
    with cuda.cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            launch()
        finally:
            graph = stream.end_capture()
    return graph


def test_a_cold_kernel_can_be_captured_and_replayed(cuda):
    @lr.kernel
    def add_sum(a):
        copy = np.zeros(len(a))
        s = 0.0
        for i in a:
            copy[i] += a[i]
            s += a[i]
        for i in a:
            a[i] = copy[i] + s

    a = cuda.array([1.0, 2.0])
    graph = captured(cuda, lambda: add_sum(a))
    assert cuda.host(a).tolist() == [1, 2]
    graph.launch()
    graph.launch()
    assert cuda.host(a).tolist() == [13, 14]


def test_a_value_cannot_be_returned_during_capture(cuda):
    a = cuda.zeros(4)
    with pytest.raises(RuntimeError, match="captured"):
        captured(cuda, lambda: total(a))
    assert total(a) == 0


def test_a_replayed_failure_is_raised_and_the_graph_runs_on(cuda):
    @lr.kernel
    def mark(where, a):
        k = where[0]
        a[k] += 1
        for i in a:
            a[i] += 10

    where, a = cuda.array([5]), cuda.zeros(2)
    graph = captured(cuda, lambda: mark(where, a))
    graph.launch()
    with pytest.raises(IndexError):
        cuda.sync()
    where.set(np.array([1]))
    graph.launch()
    assert cuda.host(a).tolist() == [10, 11]


def test_graphs_give_their_memory_back(cuda, driver):
    a = cuda.zeros(4)
    captured(cuda, lambda: center(a))
    before = driver.calls("cuMemAlloc_v2")
    for _ in range(10):
        captured(cuda, lambda: center(a))
    assert driver.calls("cuMemAlloc_v2") == before


# Refusals, warnings and the driver's errors


@pytest.mark.parametrize(
    ("function", "result", "name"),
    [
        ("cuLaunchKernel", 701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
        ("cuStreamSynchronize", 700, "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("cuCtxSynchronize", 700, "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ],
)
def test_driver_errors_are_raised_by_name(cuda, driver, function, result, name):
    a = cuda.array(np.arange(4))
    total(a)
    driver.fail_next(function, result)
    with pytest.raises(RuntimeError, match=name):
        total(a)
        lr.sync()
    assert total(a) == 6


def test_a_module_that_fails_to_load_is_tried_again(cuda, driver, define):
    kernel, a = define("a", "return a[0] + 271828"), cuda.zeros(1, np.int64)
    driver.fail_next("cuModuleLoadData", 2)
    with pytest.raises(RuntimeError, match=r"cuModuleLoadData.*CUDA_ERROR_OUT_OF_MEMORY"):
        kernel(a)
    assert kernel(a) == 271828


def test_numba_is_refused(cuda):
    helper = numba.njit(lambda x: x + 1)

    @lr.kernel
    def calls_njit(a):
        a[0] = helper(a[0])

    @lr.kernel
    def with_a_dict(a):
        seen = {len(a): a.sum()}
        return seen[len(a)]

    for kernel, error in (
        (calls_njit, lr.CompileError),
        (with_a_dict, lr.CompileError),
        (lr.kernel(helper), TypeError),
    ):
        with pytest.raises(error, match=r"(njit|numba).*GPU"):
            kernel(cuda.zeros(3))


def test_a_serial_loop_warns_unless_it_was_asked_for(cuda):
    def running_sum(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    def deliberate(a):
        for k in range(3):
            a[k + 1] += a[k]
        lr.loop_config(parallel=False)
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    with pytest.warns(UserWarning, match=r"one GPU thread.*loop_config\(parallel=True\)") as caught:
        lr.kernel(running_sum)(cuda.zeros(5))
    assert [each.lineno for each in caught] == [line_of(running_sum, "for i")]
    with warnings.catch_warnings(action="error"):
        lr.kernel(deliberate)(cuda.zeros(5))
        lr.kernel(parallel=False)(running_sum)(cuda.zeros(5))


def test_a_serial_loop_inside_a_while_loop_warns(cuda, define):
    with pytest.warns(UserWarning, match="one GPU thread, because two iterations may touch"):
        define("a", "while a[0] < 3:\n  for i in a:\n    a[i] = a[i - 1] + 1")(cuda.zeros(5))


# Reports


def test_device_time_is_taken_by_a_profiler_and_read_later(cuda):
    a = cuda.zeros(100_000)
    center(a)
    assert (report_of(center).devices, report_of(center).device_launches) == (("GPU 0",), 0)
    waits = cuda.fake_driver and cuda.fake_driver.calls(*WAITS)
    with lr.Profiler() as profiler:
        for _ in range(3):
            center(a)
    assert waits == (cuda.fake_driver and cuda.fake_driver.calls(*WAITS))
    center(a)
    row, device = report_of(center), profiler.to_dict()["device"]["center"]
    assert (row.launches, row.device_launches, device["launches"]) == (5, 3, 3)
    assert 0 < row.device_ns == pytest.approx(device["ns"] / 3)
    assert "on the GPU" in str(lr.overhead_report()) and "on the GPU" in profiler.table()


def test_a_long_profile_reuses_its_events(cuda, driver):
    x, before = cuda.zeros(1), driver.calls("cuEventCreate")
    with lr.Profiler():
        for _ in range(20_000):
            saxpy(1.0, x, x)
    assert driver.calls("cuEventCreate") - before < 10_000
    assert report_of(saxpy).device_launches == 20_000


def test_the_code_can_be_read_and_holds_no_text_of_the_users(cuda, define):
    kernel = define("template", 'assert template[0] == 0, "*/ #error"')
    kernel(cuda.zeros(1))
    source = kernel.inspect_code().partition("\n")[2]
    assert "__global__" in source and "#error" not in source and "subject" not in source
    assert ".entry stage0" in kernel.inspect_code(assembly=True)
