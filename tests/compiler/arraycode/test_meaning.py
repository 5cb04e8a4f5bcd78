"""Array code gives what numpy gives: values, dtypes, shapes, sharing and errors. The generator covers the breadth."""

import functools

import numpy as np
import pytest

import lightrt as lr
from tests.support import line_of, report_of, sample


@pytest.fixture(scope="session")
def both(load_module):
    """A function of (a, b), as it is and as a strict kernel."""

    @functools.cache
    def both(body):
        function = load_module("def subject(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n"))).subject
        return function, lr.kernel(function, strict=True)

    return both


def assert_as_numpy(device, function, kernel, *arrays):
    ours, numpys = [device.array(each) for each in arrays], [np.array(each) for each in arrays]
    got, wanted = kernel(*ours), function(*numpys)
    got, wanted = ((x,) if not isinstance(wanted, tuple) else x for x in (got, wanted))
    for actual, expected in zip([*got, *ours], [*wanted, *numpys], strict=True):
        if isinstance(expected, np.ndarray):
            np.testing.assert_allclose(device.host(actual), expected, rtol=1e-6, strict=True)
        else:
            assert actual == (expected and pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize(
    "body",
    [
        "a[1, 2:] = a[1, :-2]",
        "return (a.sum() > 0).any(), a[0, 0].astype(np.int8), np.float_power(a + 1j, 2)",
        "t = np.broadcast_to(a[0], b.shape)\nfor _ in range(len(a)):\n    t = t + b\nt[0] = 1\nreturn t",
        "a += a[::-1]\nb[:, :3] += b[:, :3].transpose()",
        "a[0], a[1] = a[1], a[0]",
        "a[0], a[1] = a[1] + 1, a[0] + 1",
        "t = a + b\na[:] = 0\nreturn t",
        "t = a * 2\nu = t\nv = t[1]\nu += 1\nreturn v",
        "t = a * 2\nu = t.reshape(-1)\nu[0] = 99\nreturn t",
        "t = a.T.reshape(-1)\nt[0] = 99\nreturn t",
        "a[a > 50] = 0\nb[b > 50] *= 2\nreturn a[b > 9]",
        "a[[0, 0, 2], [1, 1, -1]] += 1\nnp.add.at(b, ([0, 0, 2], [1, 1, -1]), 1)",
        "np.add(a, b[0], out=a)\nreturn np.multiply.outer(a[0], b[:, 0])",
        "return np.signbit(a.astype(np.int8) - 50), np.isnan(a.astype(np.uint8))",
        "a.flat[::6] = -1\nreturn a.flat[7], b.T.flat[1]",
        "return np.clip(a.astype(np.int32), 10.5, 20.5)",
        "return 0.5 * a.astype(np.float32), a.astype(np.uint8) + 200, a.astype(np.uint64) + 1",
        "return a.mean(axis=0), a.std(axis=1, keepdims=True), b.argmax(), np.cumsum(a, axis=0)",
        "return a @ b.T, np.einsum('ij,kj->ki', a, b), np.linalg.solve(a[:, :3] + 500 * np.eye(3), b)",
        "return np.roll(a, (1, -7), (0, 1)), np.pad(a, 2, 'reflect'), np.vstack([a, b[0]])",
        "x, y = np.mgrid[0:3, 0:1:5j]\nreturn a * x + y + np.linspace(0, 1, 5) + np.arange(5)",
        "for k in range(7):\n    a, b = b, a * 0.5 + b[::-1]\nreturn a",
        "for i in range(len(a)):\n    row = a[i] - a[i].min()\n    b[i] = np.concatenate((row[2:], row[:2]))",
        "t = np.zeros(0)\nfor k in range(9):\n    t = np.append(t, a[0, :k % 3])\nreturn t",
        "s = 0\nfor i in range(len(a)):\n    s = s + a[i]\nreturn s",
        "m = v = 0.0\nfor i in range(3):\n    m += a[i]\n    v = 0.5 * v + m * m\n    b[i] = v\nreturn m",
        "for k in range(3):\n    s = 0\n    for i in range(k + 1):\n        s = s + a[i]\n    b[k] = s",
        "y = a.astype(int)\nfor k in range(9):\n    y = y // 2 + 0.5\n    if y.max() < 9:\n        break\nreturn y, k",
        "y = a[0]\nwhile y.sum() < 1e5:\n    y[0] += 1\n    y = y + b\nreturn y",
        "for k in range(2):\n    a[0] += 1\n    a = a * 1j\nreturn a",
        "return np.linalg.norm(a[:, :0], np.inf, axis=1), b[:0].min(initial=7.0)",
        "t = np.reshape(a[::-1, ::-1], (1, -1))\nt -= t",
        "t = a.astype(int)\nt[0, 0] >>= np.array(-8)\nreturn t, np.log2(a + 1j)",
        "return sum(a), max(a[0]), abs(-a), 3 in a",
    ],
)
def test_as_numpy(device, both, body):
    assert_as_numpy(device, *both(body), sample((3, 5)), sample((3, 5), seed=1))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("a += b[:, :3]", ValueError),
        ("a[0] = b", ValueError),
        ("a[a[:2] > 0] = 1", IndexError),
        ("a[[0, 3]] = 1", IndexError),
        ("a[[0, 3]] = b", ValueError),
        ("a[b[0, 0] * 0.5] = 1", IndexError),
        ("return np.mgrid[0 : 1 - len(a), 0:2]", ValueError),
        ("a[:2].flat[10] = 1", IndexError),
        ("c = a.astype(int)\nc *= 1.5", TypeError),
        ("return a.astype(np.uint8) + 256", OverflowError),
        ("return a.sum(axis=2)", np.exceptions.AxisError),
        ("return a[:0].max()", ValueError),
        ("return np.linalg.inv(np.ones((3, 3)) * a[0, 0])", np.linalg.LinAlgError),
        ("np.broadcast_to(a[0], (3, 5))[0, 0] = 1", ValueError),
        ("if a > 0:\n    a[0, 0] = 1", ValueError),
        ("if a.shape[0] > 3:\n    t = a.sum()\nreturn t", UnboundLocalError),
    ],
)
def test_an_error_is_numpys_and_comes_before_any_write(device, raises, both, body, kind):
    (function, kernel), a, b = both(body), sample((3, 5), low=1), sample((3, 5), seed=1)
    with pytest.raises(kind):
        function(a.copy(), b)
    placed = device.array(a)
    with raises(kind):
        kernel(placed, device.array(b))
    np.testing.assert_array_equal(device.host(placed), a)


def test_one_compile_serves_an_extent_that_turns_out_to_be_one(device, both):
    function, kernel = both("a[:] = a * b + b\nreturn a - b")
    for shape in (4, 5), (1, 5), (4, 1), (1, 1):
        assert_as_numpy(device, function, kernel, sample((4, 5)), sample(shape, seed=1))


def test_arguments_may_overlap(threads, both):
    function, kernel = both("a[:] = 2 * b + a")
    ours, numpys = np.arange(200_001.0), np.arange(200_001.0)
    for target, source in (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]), (np.s_[:], np.s_[:]):
        kernel(ours[target], ours[source])
        function(numpys[target], numpys[source])
    np.testing.assert_array_equal(ours, numpys)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3_000_000,), (1_000_000, 3), (3, 1_000_000)])
def test_a_sum_is_no_less_accurate_than_numpys(both, dtype, shape):
    a, (function, kernel) = np.full(shape, 0.1, dtype), both("return a.sum(), a.sum(axis=-1)[0] if a.ndim > 1 else 0.0")
    exact = [np.longdouble(a.flat[0]) * count for count in (a.size, shape[-1] * (a.ndim > 1))]
    for ours, numpys, true in zip(kernel(a, a), function(a, a), exact, strict=True):
        assert abs(ours - true) <= max(abs(numpys - true), 2 * np.spacing(dtype(true)))


def test_a_sum_keeps_infinities_and_an_extreme_keeps_nan(both):
    _, kernel = both("return a.sum(), b.max(), b.min(), b.argmin()")
    a, b = np.ones(1000), np.ones(1000)
    a[500], b[[300, 700]] = np.inf, np.nan
    np.testing.assert_equal(kernel(a, b), (np.inf, np.nan, np.nan, 300))


@pytest.mark.parametrize("n", [2, 5, 7, 16, 17, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_linear_algebra_agrees_on_both_sides_of_its_thresholds(both, n, dtype):
    body = "s = a @ a.conj().T + len(a) * np.eye(len(a), dtype=a.dtype)\n"
    body += "return np.linalg.cholesky(s), np.linalg.inv(s) @ b[0]"
    function, kernel = both(body)
    a, b = (sample((n, n), dtype, seed=seed) / 100 for seed in (0, 1))
    for actual, expected in zip(kernel(a, b), function(a, b), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5, strict=True)
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        both("return np.linalg.inv(a)")[1](0 * a, b)


def test_array_code_leaves_the_scalar_code_beside_it_alone(device):
    @lr.kernel
    def distances(x, y, out):
        out[:] = 0
        for i in range(len(x)):
            out[i] = abs(int(x[i]) - int(y[i])) + (x[i] + y[i])

    distances(device.array([3, 200], np.uint8), device.array([9, 100], np.uint8), out := device.zeros(2, int))
    assert device.host(out).tolist() == [6 + 12, 100 + 300]
    assert report_of(distances).route == "lightrt"


def test_a_loop_that_was_meant_to_give_values_is_refused_beside_array_code():
    @lr.kernel
    def total(a):
        s = a.sum()
        for v in a:
            s += v
        return s

    with pytest.raises(lr.CompileError, match=r"For the values write `a\[v\]`") as caught:
        total(np.ones(3))
    assert caught.value.lineno == line_of(total, "for v in a")


def test_a_returned_broadcast_is_read_only(both):
    assert not both("return np.broadcast_to(a, (2, 3))")[1](np.ones(3), None).flags.writeable


def test_a_batch_carries_arrays_from_launch_to_launch(device):
    @lr.kernel
    def step(y):
        return y[::-1] * 0.5 + 1

    @lr.batch(strict=True)
    def run(y, steps):
        for _ in range(steps):
            y = step(y)
        return y

    y = expected = sample(5)
    for _ in range(9):
        expected = step.__wrapped__(expected)
    np.testing.assert_array_equal(device.host(run(device.array(y), 9)), expected)


def test_a_batch_stores_the_arrays_that_it_carries(device):
    @lr.kernel
    def step(y):
        return y + 1

    @lr.batch(strict=True)
    def run(y, out):
        for k in range(len(out)):
            y = step(y) * 2
            out[k] = y
            out[k, 0] = y.sum()

    run(device.zeros(2), out := device.zeros((3, 2)))
    assert device.host(out).tolist() == [[4, 2], [12, 6], [28, 14]]


def test_a_name_that_its_loop_never_made_an_array_is_an_error_only_if_it_is_read():
    @lr.kernel
    def total(rows, is_wanted):
        s = 0
        for i in range(len(rows)):
            s = s + rows[i]
        return s if is_wanted else rows.sum(axis=0)

    assert total(np.ones((2, 3)), True).tolist() == [2, 2, 2]
    assert total(np.ones((0, 3)), False).tolist() == [0, 0, 0]
    with pytest.raises(TypeError, match=r"'s' is compiled as the array .* no turn of the loop has assigned it"):
        total(np.ones((0, 3)), True)


def test_the_sign_of_a_complex_number_follows_an_infinite_part(both):
    function, kernel = both("return np.sign(a)")
    edges = [np.nan, np.inf, -np.inf, 2, 0]
    z = np.array([complex(x, y) for x in edges for y in edges])
    np.testing.assert_allclose(kernel(z, 0).view(float), function(z, 0).view(float), rtol=1e-15)


@pytest.mark.parametrize("stack", [(0, 9, 9), (3, 2, 2), (3, 9, 9), (2, 3, 12, 9)], ids=str)
def test_a_stack_of_matrices_is_multiplied_by_one_matrix(both, stack):
    function, kernel = both("return a @ b, a[::-1, ..., 1:, :] @ b.T[:, 1:], np.broadcast_to(b, (4, *b.shape)) @ b")
    a, b = sample(stack, np.float64), sample((stack[-1], stack[-1]), np.float64, seed=1)
    for actual, expected in zip(kernel(a, b), function(a, b), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
