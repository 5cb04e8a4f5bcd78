"""Earlier calls never change a result: each odd call goes to a warm kernel, directly and through a warm batch."""

import json
import math
import mmap
from types import SimpleNamespace

import numpy as np
import pytest

import lightrt as lr

from ...support import LARGE, assert_names


@lr.kernel
def double(source, target):
    for i in source:
        target[i] = 2 * source[i]


@lr.batch
def double_in_a_batch(source, target):
    double(source, target)


@pytest.fixture(params=[double, double_in_a_batch], ids=["direct", "batch"])
def warm(request):
    """It meets ordinary arrays before the odd ones, and must still serve them afterwards."""

    def ordinary():
        target = np.zeros(2)
        request.param(np.array([1.0, 2.0]), target)
        assert target.tolist() == [2, 4]

    ordinary()
    yield request.param
    ordinary()


#: Each makes four zeros that can be written.
ODD_MEMORY = {
    "column": lambda: np.zeros((4, 3))[:, 1],
    "reversed": lambda: np.zeros(4)[::-1],
    "fortran-row": lambda: np.zeros((2, 4), order="F")[1],
    "unaligned": lambda: np.zeros(33, np.uint8)[1:].view(np.float64),
    "packed-record": lambda: np.zeros(4, [("tag", "u1"), ("value", "f8")])["value"],
}


@pytest.mark.parametrize("kind", ODD_MEMORY)
def test_odd_memory_is_read_and_written_in_place(warm, kind):
    source, target = ODD_MEMORY[kind](), ODD_MEMORY[kind]()
    source[:] = 1, 2, 3, 4
    warm(source, target)
    assert target.tolist() == [2, 4, 6, 8]


def test_broadcast_bool_and_empty_inputs(warm):
    target = np.zeros(2)
    for source, expected in [
        (np.broadcast_to(3.0, 2), [6, 6]),
        (np.array([True, False]), [2, 0]),
        (target[:0], [2, 0]),
    ]:
        warm(source, target)
        assert target.tolist() == expected


def test_temporary_slices_back_to_back(warm):
    source, target = np.arange(6.0), np.zeros(6)
    warm(source[:2], target[:2])
    warm(source[3:], target[3:])
    assert target.tolist() == [0, 2, 0, 6, 8, 10]


def test_read_only_memory_is_refused_only_if_written(warm):
    frozen, target = np.frombuffer(np.ones(2).tobytes()), np.zeros(2)
    warm(frozen, target)
    with pytest.raises(ValueError, match=r"'target'.*read-only"):
        warm(target, frozen)
    assert (frozen.tolist(), target.tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        (np.ones(2, ">f8"), "astype"),
        (np.ma.masked_array([1.0, 2.0]), "np.asarray"),
        (np.ones(2, object), "astype"),
        (np.array(["a", "b"]), "astype"),
        (np.zeros(2, "datetime64[s]"), "astype"),
        ([1.0, 2.0], "np.asarray"),
        (None, "None"),
    ],
    ids=["big-endian", "masked", "object", "string", "datetime", "list", "none"],
)
def test_what_is_no_usable_array_is_refused_with_the_remedy(warm, source, remedy):
    target = np.zeros(2)
    with pytest.raises((TypeError, lr.CompileError)) as caught:
        warm(source, target)
    assert_names(caught.value, "source", remedy)
    assert not target.any()


@pytest.mark.parametrize("n", [4, LARGE])
def test_a_short_output_raises_and_its_neighbours_are_untouched(warm, n):
    memory = np.zeros(n + 1)
    with pytest.raises(IndexError, match="target"):
        warm(np.ones(n), memory[1:-1])
    assert memory[0] == memory[-1] == 0


def test_arrays_on_the_cpu_and_on_a_gpu_are_refused_together(warm, cuda):
    with pytest.raises(TypeError, match="'source' is on the CPU, but 'target' is on GPU"):
        warm(np.ones(2), cuda.zeros(2))


# The direct forms of the rest are in the files of their subjects.


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_batch_sees_each_array_as_it_is_now():
    @lr.kernel
    def number(a):
        for index in lr.grouped(a):
            at = 0
            for axis in lr.static(range(a.ndim)):
                at = at * a.shape[axis] + index[axis]
            a[index] = at

    batch, a = lr.batch(lambda a: number(a)), np.zeros(6, np.int32)
    for attribute, value in [("shape", (6,)), ("shape", (2, 3)), ("dtype", np.float32)]:
        setattr(a, attribute, value)
        batch(a)
        assert a.ravel().tolist() == list(range(6))
    for other in (a.T, np.ones(())):
        batch(other)
        assert other.ravel().tolist() == list(range(other.size))


def test_a_batch_passes_one_array_twice_and_more_than_two_billion_elements():
    @lr.kernel
    def write_both(a, b):
        a[-1] = 1
        b[-1] = 2
        return a[-1], len(a)

    batch, small = lr.batch(lambda a, b: write_both(a, b)), np.zeros(1, np.uint8)
    huge = np.frombuffer(mmap.mmap(-1, 2**32 + 8, flags=mmap.MAP_PRIVATE), np.uint8)  # untouched pages cost nothing
    assert [batch(small, small.copy()), batch(small, small), batch(huge, huge)] == [(1, 1), (2, 1), (2, 2**32 + 8)]


@lr.kernel
def echo(signed: lr.i32, unsigned: lr.u32, wide: lr.f64, short: lr.i16, pair: lr.types.vector(2, lr.i8), whole: int):
    return signed, unsigned, wide, short, pair[0], pair[1], whole


@lr.batch
def echo_in_a_batch(signed, unsigned=2, wide=0.5, *, short=-300, pair=(-1, 7), whole=6):
    return echo(signed, unsigned, wide, whole=whole, pair=pair, short=short)


def test_narrow_scalars_and_small_vectors_between_wide_ones():
    pair = lr.Vector([-1, 7])
    assert echo(1, 2, 0.5, -300, pair, 6) == echo_in_a_batch(1, pair=pair) == (1, 2, 0.5, -300, -1, 7, 6)
    assert echo_in_a_batch(True, np.uint8(9), 3, **json.loads('{"whole": 4, "short": 5}')) == (1, 9, 3.0, 5, -1, 7, 4)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("signed", 2**32 + 5, OverflowError),
        ("unsigned", -1, OverflowError),
        ("whole", 2**70, OverflowError),
        ("whole", 1.5, TypeError),
        ("unknown", 1, TypeError),
    ],
)
def test_a_batch_refuses_what_its_kernel_would(name, value, error):
    assert echo_in_a_batch(1)[0] == 1
    with pytest.raises(error) as caught:
        echo_in_a_batch(**{"signed": 1, name: value})
    assert_names(caught.value, name)


def test_a_batch_passes_on_the_upper_half_of_u64():
    @lr.kernel
    def halve(x: lr.u64):
        return x >> 1

    @lr.batch
    def annotated(x: lr.u64):
        return halve(x)

    assert [annotated(2), annotated(2**63), lr.batch(lambda: halve(2**63))()] == [1, 2**62, 2**62]


def test_a_batch_checks_its_kernels_annotation():
    @lr.kernel
    def head(values: lr.types.ndarray(dtype=lr.f32, ndim=1)):
        return values[0]

    batch = lr.batch(lambda values: head(values))
    assert batch(np.ones(1, np.float32)) == 1
    for wrong, received in [(np.ones(1), "float64"), (np.ones((1, 1), np.float32), "2-D")]:
        with pytest.raises(TypeError) as caught:
            batch(wrong)
        assert_names(caught.value, "values", "1-D float32", received)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_batch_keeps_lookalike_templates_apart():
    @lr.kernel
    def first(value: lr.template()):
        return value[0]

    @lr.batch
    def relay(value: lr.template()):
        return first((value,))

    values = [1, 1.0, True, 0.0, -0.0, math.nan, -1, -2, None] * 2
    assert [repr(relay(value)) for value in values] == list(map(repr, values))


def test_a_batch_passes_on_256_arguments(load_module):
    names = ", ".join(f"p{i}" for i in range(256))
    module = load_module(f"""
        ends = lr.kernel(lambda {names}: (p0, p63, p64, p255))
        relay = lr.batch(lambda {names}: ends({names}))
    """)
    assert module.relay(*range(256)) == (0, 63, 64, 255)


def test_nothing_that_a_batchs_kernel_captures_goes_stale():
    config, scale, helper = SimpleNamespace(dt=1, table=np.ones(1)), 1, lambda: 1
    read = lr.kernel(lambda: (scale, config.dt, config.table[0], helper()))
    batch = lr.batch(lambda: read())
    assert batch() == (1, 1, 1, 1)
    scale, config.dt, config.table, helper = 2, 3, np.full(2, 4.0), lambda: 5
    assert batch() == (2, 3, 4, 5)


def test_the_mean_of_two_pixels_does_not_wrap(device):
    @lr.kernel
    def blend(a, b):
        for i in a:
            a[i] = (a[i] + b[i]) // 2

    a = device.array([200, 255], np.uint8)
    blend(a, device.array([100, 255], np.uint8))
    assert device.host(a).tolist() == [150, 255]
