"""Array arguments: every dtype, rank and layout is used in place, and the rest is refused."""

import mmap

import numpy as np
import pytest
from numpy.typing import NDArray

import lightrt as lr

from ...oracle import check
from ...support import DTYPES, LARGE, assert_names, sample

LAYOUTS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed-rows": lambda a: a[::-1],
    "reversed-columns": lambda a: a[:, ::-1],
    "every-other": lambda a: a[::2, 1::3],
    "inner-block": lambda a: a[1:-1, 2:-2],
    "one-row": lambda a: a[3:4],
    "one-column": lambda a: a[:, 3:4],
    "no-rows": lambda a: a[:0],
    "no-columns": lambda a: a[:, :0],
}


@lr.kernel
def copy(source, target):
    for index in lr.grouped(source):
        target[index] = source[index]


@lr.kernel
def number(a):
    for i, j in a:
        a[i, j] += 1000 * i + j


@pytest.fixture(params=["cold", "warm"])
def double(request):
    """A new kernel, or one that has already met ordinary arrays: earlier calls must not change a result."""

    @lr.kernel
    def double(source, target):
        for i in source:
            target[i] = 2 * source[i]

    for _ in range(3 if request.param == "warm" else 0):
        double(np.ones(4), np.ones(4))
    return double


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(device, dtype):
    check(device, copy, sample(37, dtype, low=-3, high=3), np.zeros(37, dtype))


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 0, 3), (2, 3, 4), (2, 1, 3, 2, 2), (1,) * 7 + (2,)], ids=str)
def test_every_rank(device, shape):
    check(device, copy, np.asarray(sample(shape, low=1)), np.zeros(shape))


@pytest.mark.parametrize("shape", [(7, 9), (301, 403)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_are_updated_in_place(device, threads, layout, shape):
    expected = sample(shape)
    base = device.array(expected)
    number(LAYOUTS[layout](base))
    view = LAYOUTS[layout](expected)
    view += np.fromfunction(lambda i, j: 1000 * i + j, view.shape)
    np.testing.assert_array_equal(device.host(base), expected)


def test_fortran_order_and_broadcast_inputs(device):
    values = sample((5, 7))
    for source in (np.asfortranarray(values), values[:1], values[:, :1], values[:1, :1]):
        target = device.zeros((5, 7))
        copy(device.broadcast(device.array(source), (5, 7)), target)
        np.testing.assert_array_equal(device.host(target), np.broadcast_to(source, (5, 7)))


def test_columns_and_reversed_vectors(device, double):
    a = device.array([[1.0, 0], [2, 0], [3, 0]])
    double(a[:, 0], a[::-1, 1])
    assert device.host(a).tolist() == [[1, 6], [2, 4], [3, 2]]


def test_temporary_slices_back_to_back(device):
    source, target = device.array(np.arange(12.0)), device.zeros(12)
    for start, stop in [(0, 2), (2, 7), (9, 12)]:
        copy(source[start:stop], target[start:stop])
    assert device.host(target).tolist() == [0, 1, 2, 3, 4, 5, 6, 0, 0, 9, 10, 11]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_array_changed_in_place_is_seen_as_it_is_now():
    @lr.kernel
    def fill(a):
        for index in lr.grouped(a):
            a[index] = len(a)

    a = np.zeros(6, np.int32)
    for attribute, value in [("shape", (6,)), ("shape", (2, 3)), ("shape", (3, 2)), ("dtype", np.float32)]:
        setattr(a, attribute, value)
        fill(a)
        assert (a == len(a)).all()
    a.flags.writeable = False
    with pytest.raises(ValueError):
        fill(a)


@pytest.mark.parametrize("origin", ["flag", "bytes", "memmap"])
def test_read_only_arrays_may_be_read_but_not_written(double, origin, tmp_path):
    frozen = np.arange(4.0)
    frozen.flags.writeable = False
    if origin == "bytes":
        frozen = np.frombuffer(frozen.tobytes())
    elif origin == "memmap":
        frozen.tofile(tmp_path / "data")
        frozen = np.memmap(tmp_path / "data", np.float64, mode="r")
    target = np.zeros(4)
    double(frozen, target)
    with pytest.raises(ValueError) as caught:
        double(target, frozen)
    assert_names(caught.value, "double", "target")
    assert (frozen.tolist(), target.tolist()) == ([0, 1, 2, 3], [0, 2, 4, 6])


@pytest.mark.parametrize(
    "write", ["b[0] = 1", "b[0] += 1", "b[1:][0] = 1", "c = b; c[0] = 1", "lr.atomic_add(b[0], 1)"]
)
def test_any_write_to_a_read_only_array_is_refused_before_anything_runs(define, write):
    kernel = define("a, b", f"a[0] = 1\n{write}")
    a, b = np.zeros(2), np.frombuffer(bytes(16))
    with pytest.raises(ValueError):
        kernel(a, b)
    assert not a.any() and not b.any()


@pytest.mark.parametrize("n", [5, LARGE])
def test_unaligned_arrays_and_packed_records(n):
    unaligned = np.zeros(8 * n + 1, np.uint8)[1:].view(np.float64)
    records = np.zeros(n, [("tag", "u1"), ("value", "f8"), ("count", "i2")])
    values, back = sample(n), np.zeros(n)
    copy(values, back[::-1])  # Warm on aligned arrays first.
    copy(values, unaligned)
    copy(unaligned, records["value"])
    copy(records["value"], back)
    np.testing.assert_array_equal(back, values)
    assert not records["tag"].any() and not records["count"].any()


def test_scatter_add_into_a_packed_record(threads):
    @lr.kernel
    def histogram(values, bins):
        for i in values:
            bins[values[i]] += 1

    values, records = sample(LARGE, np.int64, high=16), np.zeros(16, [("tag", "u1"), ("count", "i8")])
    histogram(values, records["count"])
    np.testing.assert_array_equal(records["count"], np.bincount(values))


def test_subclasses_of_ndarray(double):
    class Tagged(np.ndarray):
        pass

    target = np.zeros(3).view(Tagged)
    double(np.arange(3.0).view(Tagged), target)
    assert target.tolist() == [0, 2, 4]


REFUSED = {
    "big-endian": np.ones(4, ">f8"),
    "masked": np.ma.masked_array(np.ones(4), [0, 1, 0, 0]),
    "object": np.ones(4, object),
    "string": np.array(list("abcd")),
    "datetime": np.zeros(4, "datetime64[s]"),
    "timedelta": np.zeros(4, "timedelta64[s]"),
    "float16": np.ones(4, np.float16),
    "longdouble": np.ones(4, np.longdouble),
    "list": [1.0, 2.0, 3.0, 4.0],
}


@pytest.mark.parametrize("state", ["cold", "warm"])
@pytest.mark.parametrize("kind", REFUSED)
def test_unsupported_arrays_are_refused(kind, state):
    kernel = copy if state == "warm" else lr.kernel(copy.__wrapped__)
    target = np.zeros(4)
    copy(np.zeros(4), target)
    with pytest.raises(TypeError) as caught:
        kernel(REFUSED[kind], target)
    assert_names(caught.value, "copy", "source")
    assert not target.any()
    copy(np.ones(4), target)
    assert target.all()


def test_none_for_an_array_is_refused(double):
    with pytest.raises((TypeError, lr.CompileError)) as caught:
        double(np.ones(4), None)
    assert_names(caught.value, "target", ("None", "NoneType"))


@pytest.mark.parametrize(
    ("annotation", "bad", "names"),
    [
        (np.ndarray, None, [("None", "NoneType")]),
        (lr.types.ndarray(), 1.5, ["float"]),
        (NDArray[np.float32], np.ones(3), [("float32", "f32"), ("float64", "f64")]),
        (lr.types.ndarray(dtype=lr.f32), np.ones(3, np.int32), [("float32", "f32"), ("int32", "i32")]),
        (lr.types.ndarray(dtype=np.float32, ndim=1), np.ones((3, 3), np.float32), [("1", "1d"), ("2", "2d")]),
    ],
)
def test_annotations_say_what_was_expected_and_received(annotation, bad, names):
    @lr.kernel
    def head(values: annotation):
        return values[0]

    for _ in range(2):
        with pytest.raises(TypeError) as caught:
            head(bad)
        assert_names(caught.value, "head", "values", *names)
        assert head(np.full(3, 7, np.float32)) == 7


def test_more_than_two_billion_elements():
    @lr.kernel
    def mark_tail(a, start):
        for i in range(start, len(a)):
            a[i] = 1
        return a.size, a[-1]

    n = 2**32 + 8
    a = np.frombuffer(mmap.mmap(-1, n, flags=mmap.MAP_PRIVATE), np.uint8)  # Untouched pages cost nothing.
    assert mark_tail(a, n - 16) == (n, 1)
    assert a[-17:].tolist() == [0] + [1] * 16
    assert mark_tail(a[:: 2**31], 1) == (3, 1)
    assert a[2**31] == 1 and not a[:16].any()


def test_one_array_under_two_names(device):
    @lr.kernel
    def write_both(a, b):
        a[0] = 1
        b[0] = 2
        return a[0]

    a, b = device.zeros(1), device.zeros(1)
    assert [write_both(a, b), write_both(a, a), write_both(a, b)] == [1, 2, 1]


def test_one_buffer_under_two_dtypes(device):
    @lr.kernel
    def pun(floats, ints):
        floats[0] = 1
        ints[0] = 0x40000000
        return floats[0]

    a = device.zeros(1, np.float32)
    assert pun(a, a.view(np.int32)) == 2
