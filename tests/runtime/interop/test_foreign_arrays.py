"""Arrays of other libraries, through each protocol, without a copy."""

import array
import ctypes
import gc
import mmap
import sys
import weakref

import numpy as np
import pytest

import lightrt as lr

from ...producers import ArrayInterface, ArrayStruct, CudaArrayInterface, Dlpack, ExchangeTable, OldDlpack
from ...support import DTYPES, assert_names, report_of, sample

pytestmark = pytest.mark.skipif(np.__version__.startswith("2.0."), reason="the producers need numpy's DLPack 1.0")

ON_CPU = [ArrayInterface, ArrayStruct, Dlpack, ExchangeTable, memoryview]
ON_GPU = [CudaArrayInterface, Dlpack, ExchangeTable]
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "inner": lambda a: a[1:-1, 1:-1],
    "reversed": lambda a: a[::-1, ::2],
    "one row": lambda a: a[2:3],
    "empty": lambda a: a[:0],
}


@lr.kernel
def number(a):
    for i, j in a:
        a[i, j] = 10 * i + j


@lr.kernel
def copy(source, target):
    for i in source:
        target[i] = source[i]


@lr.kernel
def whole_and_tail(a):
    return a, a[1:]


def numbered(view):
    expected = np.full((5, 6), -1.0)
    rows, columns = np.indices(view(expected).shape)
    view(expected)[...] = 10 * rows + columns
    return expected


@pytest.mark.parametrize("producer", ON_CPU)
def test_any_strides_are_written_in_place(producer):
    for view in VIEWS.values():
        memory = np.full((5, 6), -1.0)
        number(producer(view(memory)))
        np.testing.assert_array_equal(memory, numbered(view))


@pytest.mark.parametrize("producer", ON_GPU)
def test_on_a_gpu(cuda, producer):
    for view in (VIEWS["whole"], VIEWS["reversed"]):
        memory = cuda.array(np.full((5, 6), -1.0))
        number(producer(view(memory)))
        np.testing.assert_array_equal(cuda.host(memory), numbered(view))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_of_dlpack(dtype):
    source, target = sample(5, dtype), np.zeros(5, dtype)
    copy(Dlpack(source), ExchangeTable(target))
    np.testing.assert_array_equal(target, source)


def test_buffers_of_the_standard_library():
    with mmap.mmap(-1, 3) as mapped:
        for target in (bytearray(3), array.array("d", [0] * 3), (ctypes.c_int16 * 3)(), mapped):
            for source in (b"abc", b"xyz"):
                copy(source, target)
                assert list(target[:]) == list(source)


def test_a_buffer_is_released_after_the_launch():
    target = bytearray(2)
    for _ in range(2):
        copy(b"ab", target)
        target += b"c"
    assert target == b"abcc"


@pytest.mark.parametrize("producer", ON_CPU)
def test_read_only_memory_is_read_and_never_written(producer):
    frozen, target = np.arange(3.0), np.zeros(3)
    copy(producer(frozen), producer(target))
    frozen.flags.writeable = False
    copy(producer(frozen), producer(target))
    with pytest.raises(ValueError, match=r"'target'.*read-only"):
        copy(producer(np.ones(3)), producer(frozen))
    assert frozen.tolist() == target.tolist() == [0, 1, 2]


def test_unversioned_dlpack_and_immutable_libraries_are_read_only():
    jax_like = type("ArrayImpl", (Dlpack,), {"__module__": "jaxlib._jax"})
    for producer in (OldDlpack, jax_like):
        target = np.zeros(3)
        copy(producer(np.ones(3)), target)
        assert target.tolist() == [1, 1, 1]
        with pytest.raises(ValueError, match="read-only"):
            copy(np.zeros(3), producer(target))


def test_jax():
    frozen, target = pytest.importorskip("jax.numpy").arange(3.0), np.zeros(3)
    copy(frozen, target)
    with pytest.raises(ValueError, match="read-only"):
        copy(np.ones(3), frozen)
    assert frozen.tolist() == target.tolist() == [0, 1, 2]


class Copying(Dlpack):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(max_version=(1, 0), copy=True)


class Broken(Dlpack):
    def __dlpack__(self, **options):
        if not self.array[0]:
            raise RuntimeError("not today")
        return super().__dlpack__(**options)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Copying(np.ones(3)), "copy"),
        (Broken(np.zeros(3)), "not today"),
        (Dlpack(np.ones(3, np.float16)), "float16"),
        (ArrayInterface(np.ones(3, ">f8")), "byte order"),
        (memoryview(np.zeros(3, [("x", "f4")])), "elements"),
    ],
)
def test_what_cannot_be_lent_is_refused_by_a_warm_kernel(bad, cause):
    copy(Broken(np.ones(3)), np.zeros(3))
    with pytest.raises(TypeError) as caught:
        copy(bad, np.zeros(3))
    assert_names(caught.value, "copy", "source", cause)


def test_annotations_apply():
    @lr.kernel
    def first(a: lr.types.ndarray(dtype=lr.types.vector(2, lr.f64), ndim=1)):
        return a[0].y

    assert first(Dlpack(np.array([[1.0, 2.0]]))) == 2
    with pytest.raises(TypeError, match="float32 Dlpack"):
        first(Dlpack(np.ones((1, 2), np.float32)))


@pytest.mark.parametrize("producer", [Dlpack, ExchangeTable])
def test_a_returned_view_keeps_the_memory_and_nothing_else_does(device, producer):
    memory = device.array([1.0, 2.0, 3.0])
    foreign, alive = producer(memory), weakref.ref(memory)
    whole, tail = whole_and_tail(foreign)
    assert whole is foreign
    del memory, foreign, whole
    gc.collect()
    assert alive() is not None
    assert device.host(tail).tolist() == [2, 3]
    del tail
    assert alive() is None


@pytest.mark.parametrize("producer", ON_CPU)
def test_launches_leak_no_reference(producer):
    memory, short = np.ones(3), np.zeros(2)
    foreign = producer(memory)
    copy(foreign, np.zeros(3))
    gc.collect()
    before = sys.getrefcount(memory), sys.getrefcount(foreign)
    for _ in range(50):
        copy(foreign, np.zeros(3))
        with pytest.raises(IndexError):
            copy(foreign, short)
    assert (sys.getrefcount(memory), sys.getrefcount(foreign)) == before


def test_captured_in_tuples_and_in_batches():
    table = bytearray([5, 6])

    @lr.batch
    def both(pair):
        copy(table, pair[0])
        copy(pair[0][::-1], pair[1])

    first, second = np.zeros((2, 2))
    for table in (bytearray([5, 6]), b"\1\2", bytearray([7, 8])):
        both((Dlpack(first), memoryview(second)))
        assert second.tolist() == list(table)[::-1]


def test_numpy_style_code_can_return_part_of_one():
    @lr.kernel
    def doubled_tail(a):
        a[:] = 2 * a
        return a[1:]

    memory = np.arange(3.0)
    tail = doubled_tail(ExchangeTable(memory))
    assert tail.tolist() == [2, 4] and np.shares_memory(tail, memory)


def test_the_report_says_which_arrays_cost_a_python_call():
    @lr.kernel
    def subject(a, b):
        a[0] = b[0]

    for _ in range(5):
        subject(ExchangeTable(np.ones(1)), Dlpack(np.ones(1)))
    assert "memory of 'b' through Python" in str(report_of(subject).slow_reasons)


def test_cpu_and_gpu_memory_do_not_mix(cuda):
    with pytest.raises(TypeError) as caught:
        copy(ExchangeTable(cuda.zeros(3)), bytearray(3))
    assert_names(caught.value, "source", "target", "GPU 0", "CPU")


def test_a_copy_that_cupy_makes_is_refused(cuda, monkeypatch):
    foreign = CudaArrayInterface(cuda.zeros((2, 2)))
    number(foreign)
    monkeypatch.setattr(cuda.cupy, "asarray", lambda _: cuda.zeros((2, 2)))  # as it does for another GPU's memory
    with pytest.raises(TypeError, match="not on cupy's current device"):
        number(foreign)


def test_dlpack_is_told_cupys_stream(cuda):
    foreign = Dlpack(cuda.zeros((2, 2)))
    with cuda.cupy.cuda.Stream() as stream:
        number(foreign)
        cuda.sync()
    assert foreign.options["stream"] == stream.ptr


@lr.batch
def number_twice(a):
    number(a)
    number(a)


@pytest.mark.parametrize("launch", [number, number_twice])
def test_an_exchange_table_chooses_the_stream(cuda, monkeypatch, launch):
    memory, stream = cuda.zeros((2, 2)), cuda.cupy.cuda.Stream(non_blocking=True)
    launch(ExchangeTable(cuda.zeros((2, 2))))
    cuda.sync()
    monkeypatch.setattr(ExchangeTable, "stream", stream.ptr)
    stream.begin_capture()
    launch(ExchangeTable(memory))
    graph = stream.end_capture()
    assert not cuda.host(memory).any()
    graph.launch(stream)
    assert cuda.host(memory).tolist() == [[0, 1], [10, 11]]


def test_libraries_on_different_streams_are_refused(cuda, monkeypatch):
    @lr.kernel
    def allocating(a):
        return np.zeros_like(a)

    source, target, stream = ExchangeTable(cuda.array([1.0])), cuda.zeros(1), cuda.cupy.cuda.Stream()
    monkeypatch.setattr(ExchangeTable, "stream", stream.ptr)
    for launch in (lambda: copy(source, target), lambda: allocating(source)):
        with pytest.raises(ValueError, match="streams differ"):
            launch()
        with stream:
            launch()
    assert cuda.host(target).tolist() == [1]
