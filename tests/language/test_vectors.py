"""Vectors and matrices as values: in a kernel they give what the same function gives in plain Python, and numpy."""

import copy
import pickle

import numpy as np
import pytest

import lightrt as lr
from lightrt import Matrix, Vector

from ..support import LARGE, assert_names, report_of

vec2, vec3 = lr.types.vector(2, lr.f32), lr.types.vector(3, lr.f64)
RANDOM = np.random.default_rng(0)


def assert_same(actual, expected, tolerance=1e-12):
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert isinstance(actual, Matrix) == (np.ndim(expected) > 0)
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), tolerance, tolerance, strict=False)
        assert np.shape(actual) == np.shape(expected)


def in_both(function, *args):
    """The kernel's result, once it is seen to be Python's."""
    result = lr.kernel(function)(*args)
    assert_same(result, function(*copy.deepcopy(args)))
    return result


def test_construction():
    def build(x):
        v = Vector([1, x])
        return (
            Vector([k * x for k in range(3)]),
            Matrix([[1, 2], [3, x]]),
            Matrix.zero(float, 2, 3),
            Vector.one(int, 2),
            Matrix.identity(lr.f32, 2),
            Vector.unit(3, 1),
            Matrix.diag(2, x),
            Matrix.rows([v, 2 * v]),
            Matrix.cols([v, 2 * v]),
            vec3(x),
            vec3(v, 7),
            lr.math.mat2(1, 2, v),
            Vector([x, -x], lr.i32),
        )

    *_, cols, _, joined, _, whole = in_both(build, 2.5)
    assert (cols.to_list(), joined.to_list(), whole.to_list()) == ([[1, 2], [2.5, 5]], [1, 2.5, 7], [2, -2])


def test_operators_work_on_each_component():
    def compute(u, v, k):
        return (
            u + v, 2 - u, u * v, u / 4, -u, abs(-v), u**2, k // 2, k % 3, k << 1, k & 6, u < v, u - (1, 2, 3),
            np.sqrt(v), lr.math.max(u, v, 1.5), lr.select(u < v, u, 0), lr.cast(u, lr.i32), (u < v).any(),
            (u < v).all(), (k > 0).sum(),
        )  # fmt: skip

    in_both(compute, Vector([1.5, -2.0, 3.0]), Vector([2.0, 0.5, 1.0]), Vector([-7, 4, 9]))


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_linear_algebra_is_numpys(n):
    def compute(A, B, v):
        products = A @ B, A @ v, v @ A, v @ v, v.outer_product(2 * v), v.dot(2 * v)
        return *products, A.transpose(), A.trace(), A.determinant(), A.inverse(), v.norm(), v.normalized(), A.max()

    A, B, v = RANDOM.random((n, n)) + np.eye(n), RANDOM.random((n, 2)), RANDOM.random(n)
    norm = np.linalg.norm(v)
    expected = A @ B, A @ v, v @ A, v @ v, np.outer(v, 2 * v), 2 * v @ v
    expected += A.T, A.trace(), np.linalg.det(A), np.linalg.inv(A), norm, v / norm, A.max()
    assert_same(in_both(compute, Matrix(A), Matrix(B), Vector(v)), expected)


def test_components_swizzles_slices_and_computed_indices():
    def shuffle(v, A, k):
        v.x += 1
        v.zy = v.xy
        v[k] *= 10
        A[k, 0] = v[-1]
        A[0, :] = v.rg
        A[1][k] -= 0.5
        return v, v.xxz, v[1:], v[k - 2], A, A[:, k], A[k], v.cross(v.yzx), v.xy.cross(v.yz)

    v = Vector([1, 2, 3])
    for k in (0, 1):
        in_both(shuffle, v, Matrix([[1.0, 2.0], [3.0, 4.0]]), k)
    assert v.to_list() == [1, 2, 3]
    with pytest.raises(IndexError, match="index 3 is out of range"):
        lr.kernel(shuffle)(v, Matrix.zero(float, 2, 2), 3)


def test_reading_a_vector_copies_it():
    def bump(v):
        v[0] += 1
        return v

    @lr.kernel
    def copies(n):
        v = Vector([0, 0])
        w = v
        for _ in range(n):
            w[1] += 0.5
            bump(v)
        return v, w

    assert_same(copies(3), ([0, 0], [0, 1.5]))


def test_shader_functions():
    m = lr.math

    def shade(v, z):
        n = m.normalize(m.vec3(0, 0, 1))
        return (
            m.mix(v, 1, 0.25), m.clamp(v, 0, 0.7), m.step(0.5, v), m.smoothstep(0, 1, v), m.fract(v * 3), m.mod(v, 0.5),
            m.sign(v), m.distance(v, n), m.reflect(v, n), m.refract(v, n, 1.0), m.refract(v, n, 2.0),
            m.rotation2d(0.3) @ z, m.cmul(z, z), m.cdiv(z.yx, z), m.cexp(z), m.clog(z), m.cpow(z, 1.5), m.csqrt(z),
        )  # fmt: skip

    z, v = complex(-1, 2), Vector([0.6, 0.0, -0.8])
    *_, mirrored, straight, reflected, turned, a, b, c, d, e, f = in_both(shade, v, Vector([z.real, z.imag]))
    assert_same((mirrored, straight, reflected), ([0.6, 0, 0.8], v, [0, 0, 0]))
    expected = z * np.exp(0.3j), z * z, complex(2, -1) / z, np.exp(z), np.log(z), z**1.5, np.sqrt(z)
    np.testing.assert_allclose([complex(*each) for each in (turned, a, b, c, d, e, f)], expected)


def awkward_matrices(n):
    """Random ones, and those that are singular, nearly the identity, huge or tiny."""
    u, general = RANDOM.random(n), RANDOM.standard_normal((200, n, n))
    special = [np.zeros((n, n)), np.eye(n), -np.eye(n), np.eye(n)[::-1], np.outer(u, u), np.diag(np.arange(n))]
    return np.concatenate([general, special, np.eye(n) + 1e-6 * general, 1e25 * general, 1e-25 * general])


@pytest.mark.parametrize(("n", "dtype"), [(2, np.float32), (2, np.float64), (3, np.float32), (3, np.float64)])
def test_decompositions(device, n, dtype):
    matrices = lr.types.ndarray(lr.types.matrix(n, n, dtype))

    @lr.kernel
    def decompose(A: matrices, out: matrices):
        for i in A:
            out[0, i], out[1, i], out[2, i] = lr.svd(A[i])
            out[3, i], out[4, i] = lr.polar_decompose(A[i])
            out[5, i][0], out[6, i] = lr.sym_eig(A[i] + A[i].transpose())

    A = awkward_matrices(n).astype(dtype)
    out = device.zeros((7, *A.shape), dtype)
    decompose(device.array(A), out)
    U, S, V, R, P, values, vectors = device.host(out).astype(float)
    scale, tolerance = np.abs(A).max((1, 2), keepdims=True).clip(1e-30).astype(float), 100 * np.finfo(dtype).eps
    symmetric, values = (A + A.mT) / scale, values[:, :1] / scale
    errors = [Q @ Q.mT - np.eye(n) for Q in (U, V, R, vectors)]
    errors += [(U @ S @ V.mT - A) / scale, (R @ P - A) / scale, (P - P.mT) / scale, np.linalg.det(V) - 1]
    errors += [(abs(S.diagonal(0, 1, 2)) - np.linalg.svdvals(A.astype(float))) / scale[:, 0]]
    errors += [symmetric @ vectors - vectors * values, values[:, 0] - np.linalg.eigvalsh(symmetric)]
    assert [abs(each).max() < tolerance for each in errors] == [True] * len(errors)

    U, S, V = lr.svd(Matrix(A[0]))
    assert_same(U @ S @ V.transpose(), A[0], tolerance)


@pytest.mark.parametrize("n", [2, 3])
def test_solve_pivots(n):
    A, b = np.eye(n)[::-1] + np.tril(RANDOM.random((n, n)), -1), RANDOM.random(n)
    assert_same(in_both(lambda A, b: lr.solve(A, b), Matrix(A), Vector(b)), np.linalg.solve(A, b))


def test_an_annotation_converts_an_argument_and_a_result():
    @lr.kernel
    def halve(v: vec2) -> lr.types.vector(2, lr.i32):
        return v / 2

    for given in (Vector([5, -9]), [5, -9], (5.0, -9.0), np.array([5, -9])):
        assert halve(given).to_list() == [2, -4]
    for wrong in (Vector([1, 2, 3]), [1], np.zeros(3), "xy"):
        with pytest.raises(TypeError):
            halve(wrong)


def test_a_captured_vector_never_goes_stale():
    gravity = Vector([0.0, -9.8])

    @lr.kernel
    def pull():
        return gravity * 2

    assert pull().to_list() == [0, -19.6]
    gravity.y = 1
    assert pull().to_list() == [0, 2]
    gravity = Matrix([[1], [2]])
    assert pull().to_list() == [[2], [4]]
    gravity = Matrix([[1, 2]])
    assert pull().to_list() == [[2, 4]]


def test_reductions_of_vectors_and_of_components_are_parallel(device):
    @lr.kernel
    def moments(x: lr.types.ndarray(vec2), out: lr.types.ndarray(vec2)):
        total, counts, top = Vector([0.0, 0.0]), Vector([0, 0]), vec2(0)
        for i in range(len(x)):
            total += x[i]
            counts.y += 1
            top = lr.math.max(top, x[i])
            out[0] += x[i]
        return total, counts, top

    x, out = np.full((LARGE, 2), [0.1, 3], np.float32), device.zeros((1, 2), np.float32)
    sums = x.sum(0, float)
    assert_same(moments(device.array(x), out), (sums, [0, LARGE], x[0]), 1e-9)
    np.testing.assert_allclose(device.host(out)[0], sums, 1e-6)
    assert not report_of(moments).serial_loops


def test_grouped_yields_vectors_in_python_too():
    def shift(a, b):
        for index in lr.grouped(b):
            b[index] = a[index * 2 + 1] + index.sum()

    a, ours, pythons = RANDOM.random((6, 8)), np.zeros((3, 4)), np.zeros((3, 4))
    lr.kernel(shift)(a, ours)
    shift(a, pythons)
    np.testing.assert_array_equal(ours, pythons)
    np.testing.assert_array_equal(ours, a[1::2, 1::2] + np.indices((3, 4)).sum(0))


def test_printing(capsys):
    lr.kernel(lambda x: print(vec2(x, 2), f"{Matrix.diag(2, 1)}", "{} {y:.2f}".format(vec2(1), y=x)))(0.1)  # noqa: UP032
    assert capsys.readouterr().out == "[0.1, 2.0] [[1, 0], [0, 1]] [1.0, 1.0] 0.10\n"


def test_copies_and_pickles_are_independent():
    v = Vector([1.0, 2.0])
    for twin in (copy.copy(v), pickle.loads(pickle.dumps(v))):
        twin[0] = 5
        assert (v.x, twin.x, type(twin)) == (1, 5, Vector)


def assigns_to_a_captured_vector(v):
    FIXED[0] = 1


FIXED = Vector([1, 2])


@pytest.mark.parametrize(
    ("function", "word"),
    [
        (lambda v: v + Vector([1, 2, 3]), "vector"),
        (lambda v: Matrix.identity(float, 3) @ v, "sizes"),
        (lambda v: 1 if v > 0 else 0, "any"),
        (lambda v: v.z, "z"),
        (lambda v: v.inverse(), "square"),
        (lambda v: Matrix([[1, 2], [3]]), "rows"),
        (lambda v: vec3(v), "3"),
        (lambda v: lr.svd(v), "2x2"),
        (lambda v: sorted(v), "sorted"),
        (assigns_to_a_captured_vector, "FIXED"),
    ],
)
def test_mistakes_are_compile_errors_at_the_users_line(function, word):
    with pytest.raises(lr.CompileError) as caught:
        lr.kernel(function)(Vector([1.0, 2.0]))
    assert caught.value.filename == __file__
    assert_names(caught.value, word)


def test_svd_keeps_a_small_shear_and_makes_no_rotation_out_of_rounding():
    svd = lr.kernel(lambda A: lr.svd(A))
    U, S, V = svd(Matrix([[1, 5e-6], [5e-6, 1]], lr.f32))
    assert (U @ S @ V.transpose())[0, 1] == pytest.approx(5e-6, abs=3e-7)
    assert_same(svd(Matrix([[1, 1e-9], [1e-9, 1]], lr.f32)), (np.eye(2),) * 3, 0)
