"""A long reduction inside a parallel loop is shared among lanes, and gives what one thread would."""

import numpy as np
import pytest

import lightrt as lr

from ..oracle import check
from ..support import sample
from . import programs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("axis", [0, 1])
def test_array_code_on_both_sides_of_the_threshold(cuda, axis):
    def summary(a):
        return a.sum(axis), a.var(axis), a.argmax(axis), (a > 98).any(axis)

    kernel = lr.kernel(summary)
    for shape in (3, 127), (3, 128), (2, 20_011), (0, 500):
        a = sample(shape if axis else shape[::-1], np.float32)
        for got, wanted in zip(kernel(cuda.array(a)), summary(a.astype(np.float64)), strict=True):
            np.testing.assert_allclose(cuda.host(got), wanted, rtol=1e-6)


def test_several_axes_each_get_lanes(cuda):
    a = sample((3, 41, 23), np.int64)
    kernel = lr.kernel(lambda a: (a.sum(axis=(1, 2)), a.max(axis=(0, 1))))
    assert [cuda.host(each).tolist() for each in kernel(cuda.array(a))] == [
        a.sum(axis=(1, 2)).tolist(),
        a.max(axis=(0, 1)).tolist(),
    ]


def test_loops_that_add_into_an_element_use_many_threads(cuda):
    check(cuda, lr.kernel(programs.row_sums), sample((2, 999), np.int64), np.ones(2, np.int64))
    if cuda.fake_driver:
        assert max(each.threads for each in cuda.fake_driver.take_kernels()[-4:]) > 400


def test_an_element_that_is_among_its_own_terms_is_added_in_order(cuda):
    host = sample((2, 200), np.int64)
    matrix = cuda.array(host)
    lr.kernel(programs.row_sums)(matrix, matrix[:, 100])
    programs.row_sums(host, host[:, 100])
    np.testing.assert_array_equal(cuda.host(matrix), host)


GATHER = """
for i in range(len(out)):
    total = 0
    for j in range(k.shape[1]):
        total += 60 // x[k[i, j]]
    out[i] = total
"""


def test_a_failure_is_the_one_that_python_meets_first(cuda, define):
    kernel, k, x = define("k, x, out", GATHER), np.ones((3, 500), np.int64), np.arange(5)
    check(cuda, kernel, k, x, np.zeros(3, np.int64))
    k[1, [251, 375]], k[2, 0] = (77, 0), 0
    with pytest.raises(IndexError, match="index 77"):
        kernel(cuda.array(k), cuda.array(x), cuda.zeros(3, np.int64))
        lr.sync()


def test_a_float_product_is_not_regrouped(cuda):
    a = np.tile([1e200, 1e-200], (2, 200))
    np.testing.assert_allclose(cuda.host(lr.kernel(lambda a: a.prod(axis=1))(cuda.array(a))), [1, 1])
