"""Binding a call: scalars, keywords, defaults, compound arguments and results."""

import collections
import dataclasses
import json

import numpy as np
import pytest

import lightrt as lr

from ...oracle import assert_same_result
from ...support import INT_MAX, INT_MIN, INTEGERS, assert_names, report_of


def identity(annotation, **options):
    @lr.kernel(**options)
    def identity(amount: annotation):
        return amount

    return identity


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_accepted_exactly_when_they_fit(dtype):
    limits = np.iinfo(dtype)
    kernel = identity(getattr(lr, f"{dtype[0]}{limits.bits}"))
    for misfit in (limits.max + 1, limits.min - 1, 2**limits.bits + 5, 2**70, -(2**70)):
        with pytest.raises(OverflowError) as caught:
            kernel(misfit)
        assert_names(caught.value, "identity", "amount", misfit)
        for value in (
            limits.min,
            limits.max,
            True,
            np.int8(5),
            np.uint64(5),
            np.dtype(dtype).type(limits.max),
        ):
            assert_same_result(kernel(value), int(value))


@pytest.mark.parametrize(
    ("annotation", "accepted", "refused", "error"),
    [
        (int, [INT_MIN, np.int16(-3)], [1.5, 1.0, np.float32(1), "1", None, 1j, np.ones(2, int)], TypeError),
        (np.int32, [np.int64(7)], [np.int64(2**32 + 5), np.uint32(2**31), np.uint64(2**63)], OverflowError),
        (lr.u64, [2**63], [np.int8(-1), -1], OverflowError),
        (float, [0.1, 3, True, 2**70, np.float32(0.1), np.int8(-2), np.inf], ["1.0", None, 1j], TypeError),
        (lr.f32, [0.1, 2**24 + 1, np.float64(0.1), np.nan], [np.complex64(1), [1.0]], TypeError),
        (complex, [1 + 2j, 0.5, 3, np.complex64(1j)], ["1j", None], TypeError),
        (bool, [True, False, np.True_], [1, 0.0, None], TypeError),
    ],
    ids=["int", "int32", "u64", "float", "f32", "complex", "bool"],
)
def test_scalar_annotations(annotation, accepted, refused, error):
    kernel = identity(annotation)
    convert = {lr.u64: int, lr.f32: np.float32}.get(annotation, annotation)
    for bad in refused:
        with pytest.raises(error) as caught:
            kernel(bad)
        assert_names(caught.value, "identity", "amount")
        for value in accepted:
            assert_same_result(kernel(value), convert(value))


def test_a_wrong_scalar_says_what_was_expected_and_received():
    with pytest.raises(TypeError) as caught:
        identity(lr.i32)(1.5)
    assert_names(caught.value, ("i32", "int32"), ("float", "1.5"))


def test_unannotated_scalars_keep_their_kind():
    @lr.kernel
    def echo(amount):
        return amount

    values = [1, 1.0, True, 1j, INT_MIN, INT_MAX, np.float32(0.1), np.uint64(2**63), np.int8(-1), np.True_]
    for value in values * 2:
        assert_same_result(echo(value), value)
    with pytest.raises(OverflowError) as caught:
        echo(2**70)
    assert_names(caught.value, "echo", "amount")


def test_default_types_give_int_and_float_their_meaning(device):
    @lr.kernel(default_fp=lr.f32, default_ip=lr.i32)
    def convert(a):
        return float(a[0]), int(a[1])

    assert convert(device.array([0.1, 2**32 + 5])) == (float(np.float32(0.1)), 5)
    assert identity(float, default_fp=lr.f32)(0.1) == float(np.float32(0.1))
    with pytest.raises(OverflowError):
        identity(int, default_ip=lr.i32)(2**31)


@lr.kernel
def digits(first, /, second, third=3, *, fourth=4, fifth):
    return (((first * 10 + second) * 10 + third) * 10 + fourth) * 10 + fifth


def test_every_way_of_passing_arguments_stays_native():
    digits(1, 2, 3, fourth=4, fifth=5)
    lr.reset_overhead()
    assert digits(1, 2, fifth=5) == 12345
    assert digits(1, fifth=9, third=7, second=6) == 16749
    assert digits(1, fourth=8, second=6, fifth=9) == 16389
    assert digits(*[5, 4, 3], **json.loads('{"fifth": 1, "fourth": 2}')) == 54321  # Names not interned.
    assert (report_of(digits).launches, report_of(digits).slow_launches) == (4, 0)


@pytest.mark.parametrize(
    ("arguments", "keywords", "names"),
    [
        ((1,), {"fifth": 5}, ["second"]),
        ((1, 2), {}, ["fifth"]),
        ((1, 2, 3, 4), {"fifth": 5}, [3, 4]),
        ((1, 2), {"second": 2, "fifth": 5}, ["second"]),
        ((1, 2), {"fifth": 5, "sixth": 6}, ["sixth"]),
        ((), {"first": 1, "second": 2, "fifth": 5}, ["first"]),
    ],
    ids=["missing", "missing-keyword", "extra", "doubled", "unknown", "positional-only"],
)
def test_a_bad_call_names_the_fault_and_leaves_the_kernel_usable(arguments, keywords, names):
    for _ in range(2):
        with pytest.raises(TypeError) as caught:
            digits(*arguments, **keywords)
        assert_names(caught.value, "digits", *names)
        assert digits(1, 2, fifth=5) == 12345


def test_a_bad_last_argument_stops_the_launch_before_it_starts(device):
    @lr.kernel
    def fill(a, value: lr.u8):
        a[0] += 1
        a[1] = value

    a = device.zeros(2)
    fill(a, 7)
    with pytest.raises(OverflowError):
        fill(a, 256)
    assert device.host(a).tolist() == [1, 7]


def test_narrow_scalars_between_wide_ones(device):
    @lr.kernel
    def echo(a: lr.i8, b: lr.f64, c: lr.i16, array, d: bool, e: lr.u16, f: lr.f32, g: complex, h: lr.u8):
        return a, b, c, array[0], d, e, f, g, h

    result = echo(-1, 0.1, -300, device.array([7]), True, 65535, 0.5, 1 - 2j, 255)
    assert_same_result(result, (-1, 0.1, -300, 7, True, 65535, 0.5, 1 - 2j, 255))


@pytest.mark.parametrize("count", [0, 64, 256])
def test_many_arguments(device, define, count):
    names = [f"p{i}" for i in range(count)]
    terms = "".join(f"total = total * 3 % 1000003 + p{i}{'' if i % 4 else '[0]'}\n" for i in range(count))
    kernel = define(", ".join(names), f"total = 0\n{terms}return total")
    arguments = [i if i % 4 else device.array([i]) for i in range(count)]
    expected = kernel.__wrapped__(*(i if i % 4 else [i] for i in range(count)))
    assert kernel(*arguments) == expected
    assert kernel(**dict(reversed(list(zip(names, arguments, strict=True))))) == expected


def test_tuples_are_read_at_each_launch(device):
    @lr.kernel
    def combine(arrays, weights):
        scale, (shift, index) = weights
        return scale * arrays[0][index] + arrays[-1][index] + shift + len(arrays)

    x, y = device.array([1.0, 2.0]), device.array([10.0, 20.0])
    assert combine((x, y), (2, (100, 0))) == 114
    assert combine((y, x), (3, (200, 1))) == 264
    assert combine((x, x, y), (2, (100, 0))) == 115


@pytest.mark.parametrize(
    "body_type",
    [
        collections.namedtuple("Body", "position speed"),
        dataclasses.make_dataclass("Body", ["position", "speed"]),
        dataclasses.make_dataclass("Body", ["position", "speed"], slots=True),
    ],
    ids=["namedtuple", "dataclass", "slots"],
)
def test_attributes_of_arguments_are_read_at_each_launch(device, body_type):
    @lr.kernel
    def move(body):
        body.position[0] += body.speed

    x, y = device.zeros(1), device.zeros(1)
    for position, speed in [(x, 1.0), (y, 2.0), (x, 4.0), (y, 8)]:
        move(body_type(position, speed))
    assert (device.host(x)[0], device.host(y)[0]) == (5, 10)


def test_an_optional_array(device):
    @lr.kernel
    def weighted(a, weights=None):
        return a[0] if weights is None else a[0] * weights[0]

    a = device.array([3.0])
    assert [weighted(a), weighted(a, a), weighted(a, None)] == [3, 9, 3]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("pass", None),
        ("return", None),
        ("return a[0] > 0", True),
        ("return (a[0],)", (1.5,)),
        ("return len(a), (a[0] * 1j, a[0] < 0)", (1, (1.5j, False))),
    ],
)
def test_results_are_plain_python_values(device, define, body, expected):
    assert_same_result(define("a", body)(device.array([1.5], np.float32)), expected)
