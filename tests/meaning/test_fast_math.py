"""Fast math may reorder, fuse and approximate. It may not assume that every number is finite."""

import math

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

SPECIAL = [math.nan, math.inf, -math.inf, 1.5]
TESTS = {
    "math.isnan(x)": [1, 0, 0, 0],
    "np.isinf(x)": [0, 1, 1, 0],
    "math.isfinite(x)": [0, 0, 0, 1],
    "x != x": [1, 0, 0, 0],
    "x == math.inf": [0, 1, 0, 0],
    "x < math.inf": [0, 0, 1, 1],
    "not abs(x) < 1e30": [1, 1, 1, 0],
    "np.isnan(x - x)": [1, 1, 1, 0],
    "np.isnan(x + 1 - x)": [1, 1, 1, 0],
    "np.isfinite(change := (x + i) - x) and change >= 0": [0, 0, 0, 1],
    "np.isnan(x * 0)": [1, 1, 1, 0],
    "np.isnan(np.sqrt(x))": [1, 0, 1, 0],
    "np.isnan(np.exp(x))": [1, 0, 0, 0],
    "np.isinf(np.exp(x))": [0, 1, 0, 0],
    "np.isnan(np.sin(x))": [1, 1, 1, 0],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values_are_seen(device, load_module, dtype):
    stores = "".join(f"        out[{row}, i] = {test}\n" for row, test in enumerate(TESTS))
    source = f"@lr.kernel(fast_math=True)\ndef classify(a, out):\n    for i in a:\n        x = a[i]\n{stores}"
    out = device.zeros((len(TESTS), 40), np.int32)  # long enough for the vector loop and its tail
    load_module(source).classify(device.array(SPECIAL * 10, dtype), out)
    assert dict(zip(TESTS, device.host(out).tolist(), strict=True)) == {test: row * 10 for test, row in TESTS.items()}


def test_array_code_sees_them(device):
    @lr.kernel(fast_math=True)
    def has_blown_up(u):
        return not np.isfinite(u).all(), np.isnan(u.sum()), np.isnan(u.max())

    assert has_blown_up(device.array([1.0] * 50)) == (False, False, False)
    assert has_blown_up(device.array([1.0] * 50 + [math.nan, 2.0])) == (True, True, True)


def test_a_function_that_goes_to_numba_sees_them():
    @lr.kernel(fast_math=True)
    def count_bad(a):
        bad = []
        for x in a.flat:
            if np.isnan(x) or x == np.inf:
                bad.append(x)
        return len(bad)

    with pytest.warns(UserWarning, match="numba"):
        assert count_bad(np.array(SPECIAL)) == 2


def test_a_guard_against_blowing_up_works_in_taichis_default_mode():
    ti.init(arch=ti.cpu)
    speed = ti.field(ti.f32, 4)
    speed.from_numpy(np.float32(SPECIAL))

    @ti.kernel
    def repair():
        for i in speed:
            if ti.math.isnan(speed[i]) or ti.math.isinf(speed[i]):
                speed[i] = 0

    repair()
    assert speed.to_numpy().tolist() == [0, 0, 0, 1.5]
    ti.reset()
