"""`lr.ndarray` is allocated where `lr.init` says, and a kernel takes it for the array that it holds."""

import sys

import numba
import numpy as np
import pytest

import lightrt as lr

from ...support import assert_names, report_of


@pytest.fixture
def arch(device):
    chosen = lr.cuda if hasattr(device, "cupy") else lr.cpu
    lr.init(arch=chosen)
    yield chosen
    lr.init()


@lr.kernel
def number(a: lr.types.ndarray(ndim=2)):
    for i, j in a:
        a[i, j] += 10 * i + j


def test_it_starts_at_zero_and_makes_round_trips(arch):
    a = lr.ndarray(lr.i32, (2, 3))
    assert (a.shape, a.dtype, len(a)) == ((2, 3), np.int32, 2)
    number(a)
    copy = a.to_numpy()
    a.from_numpy(np.asfortranarray(copy * 2, np.int64))
    number(a)
    assert copy.tolist() == [[0, 1, 2], [10, 11, 12]] and (a.to_numpy() == 3 * copy).all()
    assert a[1, 2] == 36 and a[1].shape == (3,)
    a.fill(0)
    assert not a.to_numpy().any()


def test_warm_launches_run_no_python_and_see_each_array_as_it_is(arch):
    arrays, frames = [lr.ndarray(lr.f32, (2, 2)), lr.ndarray(lr.i64, (1, 3)), lr.ndarray(lr.f32, (3, 2))], []
    number(arrays[0])
    number(arrays[1])
    sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
    for a in arrays:
        number(a)
    sys.setprofile(None)
    assert not frames
    assert [a.to_numpy().sum() for a in arrays] == [44, 6, 63]


def test_captured_and_beside_plain_arrays(arch, device):
    table = lr.ndarray(lr.f64, 3)

    @lr.kernel
    def add_table(out):
        for i in out:
            out[i] += table[i]

    out = device.zeros(3)
    for dtype in (lr.f64, lr.f64, lr.u8):
        table = lr.ndarray(dtype, 3)
        table.from_numpy(np.arange(3, dtype=dtype))
        add_table(out)
    assert device.host(out).tolist() == [0, 3, 6] and report_of(add_table).compiles == 2


def test_errors_name_the_parameter_and_reading_raises_them(arch):
    @lr.kernel
    def overrun(values):
        for i in values:
            values[i + 1] = 1

    with pytest.raises(TypeError) as caught:
        number(lr.ndarray(lr.f32, 4))
    assert_names(caught.value, "number", "a", "2-D", "1-D")
    a = lr.ndarray(lr.f32, 4)
    with pytest.raises(IndexError, match="'values'"):
        overrun(a)
        a.to_numpy()


def test_bad_requests(arch):
    with pytest.raises(TypeError, match="float16"):
        lr.ndarray(np.float16, 1)
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        lr.ndarray(lr.f32, 2).from_numpy(np.zeros(3))
    with pytest.raises(TypeError):
        lr.ndarray(lr.i32, 2).from_numpy(np.full(2, 0.5))
    with pytest.raises(TypeError, match=r"lightrt\.cuda"):
        lr.init(arch="cuda")


def test_numpy_and_numba_see_its_memory():
    a = lr.ndarray(lr.f64, 3)
    np.asarray(a)[0], a[2] = 1, 4
    assert np.shares_memory(np.from_dlpack(a), a)
    assert lr.kernel(numba.njit(lambda x: x.sum()))(a) == 5


def test_cupy_sees_its_memory_and_numpy_is_refused(cuda):
    lr.init(arch=lr.gpu)
    a = lr.ndarray(lr.f64, 3)
    lr.init()
    assert a.__cuda_array_interface__["shape"] == (3,)
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(a)


def test_parts_are_assigned_from_lists_and_numpy_arrays(arch):
    a = lr.ndarray(lr.f32, (2, 3))
    a[:] = np.ones((2, 3))
    a[0] = [1, 2, 3]
    a[1, 1] = 7
    assert a.to_numpy().tolist() == [[1, 2, 3], [1, 7, 1]]
