"""The derivative of each operation, at ordinary points and at the awkward ones."""

import math

import numpy as np
import pytest

import lightrt as lr
from lightrt.compiler.autodiff.rules import RULES
from lightrt.compiler.ir.operations import OPERATIONS
from tests.gradients.differences import assert_close, differences, numbers

ON_INTEGERS = "quot rem and or xor not shl shr popcount leading_zeros likely offset"


def test_every_operation_on_floats_has_a_rule():
    of_floats = {name for name, each in OPERATIONS.items() if not each.gives_bool} - set(ON_INTEGERS.split())
    assert of_floats == set(RULES)


@lr.kernel
def every_function(a):
    x, y = a[0], a[1]
    circular = math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x), math.atan2(x, y)
    hyperbolic = math.sinh(x), math.cosh(x), math.tanh(x), math.asinh(x), math.acosh(1 + x), math.atanh(x)
    growing = math.exp(x), math.exp2(x), math.expm1(x), math.log(x), math.log2(x), math.log10(x), math.log1p(x)
    powers = x**y, math.sqrt(x), math.cbrt(x), math.hypot(x, y), x / y, abs(x - y), math.copysign(x, -y)
    special = math.erf(x), math.erfc(x), math.gamma(x), math.gamma(-x), math.lgamma(30 * x)
    stepped = (9 * x) % y, math.fmod(9 * x, y), math.remainder(9 * x, y), math.floor(x) * y, min(x, y), max(x, y)
    of_numpy = np.exp(x), np.log(x), np.tanh(x), np.sin(x), np.cos(x), np.power(x, y), np.float32(x) * 0.0
    return np.array((*circular, *hyperbolic, *growing, *powers, *special, *stepped, *of_numpy))


def test_each_function_in_both_modes():
    at, weights = np.array([0.31, 0.74]), numbers(45)
    expected = differences(every_function, at)
    assert_close(lr.jacobian(every_function)(at), expected)
    assert_close(lr.grad(lambda a: every_function(a) @ weights)(at), weights @ expected)


def test_the_side_that_is_not_selected_gives_no_nan():
    def entropy(p, y):
        return np.where(p > 0, p * np.log(p), 0.0).sum() + np.where(np.isnan(y), 0.0, (p - y) ** 2).sum()

    p, y = np.array([0.0, 0.5]), np.array([np.nan, 1.5])
    for derivative in (lr.grad, lr.jacobian):
        assert_close(derivative(entropy)(p, y), [0.0, math.log(0.5) + 1 - 2])


def test_a_root_of_zero_with_no_weight_gives_no_nan():
    assert lr.grad(lambda v: np.linalg.norm(v) ** 2)(np.zeros(2)).tolist() == [0.0, 0.0]


@pytest.mark.parametrize("mode", [lr.grad, lr.jacobian])
def test_the_norm_of_zero_is_flat_and_a_root_of_zero_is_steep(mode):
    def norms(x):
        squares = np.zeros(1)
        for each in x:
            squares[0] += each * each
        by_loop = (squares[0] / len(x)) ** 0.5
        return by_loop + np.linalg.norm(x) + np.sqrt(x @ x) + np.hypot(x[0], x[1]) + lr.Vector([x[0], x[1]]).norm()

    def roots(x):
        return np.sqrt(x).sum()

    assert mode(norms)(np.zeros(2)).tolist() == [0, 0]
    assert mode(roots)(np.array([0.0, 4.0])).tolist() == [np.inf, 0.25]


def test_a_zero_adjoint_still_has_a_derivative():
    assert lr.grad(lr.grad(lambda x: math.sin(x) ** 2))(0.0) == 2.0


def test_ties_are_split_evenly():
    def extremes(a):
        return np.array(
            [a.max(), max(a[0], a[1]), np.maximum(a, 1.0)[0], np.minimum(a[1], a[2]), np.clip(a[0], 1.0, 2.0)]
        )

    expected = [[1 / 3] * 3, [0.5, 0.5, 0], [0.5, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0]]
    assert_close(lr.jacobian(extremes)(np.ones(3)), expected)
    assert_close(lr.grad(lambda a: extremes(a).sum())(np.ones(3)), np.sum(expected, axis=0))


def test_stop_gradient_keeps_the_value():
    def partly(a):
        return (a * lr.stop_gradient(a)).sum() + a[0] * lr.stop_gradient(a[1])

    value, gradient = lr.value_and_grad(partly)(a := np.array([2.0, 3.0]))
    assert (value, gradient.tolist()) == (partly(a), [5.0, 3.0])


def _decomposed(n):
    @lr.kernel
    def invariants(a):
        A = lr.Matrix([[a[i, j] for j in range(n)] for i in range(n)])
        U, S, V = lr.svd(A)
        R, P = lr.polar_decompose(A)
        values, W = lr.sym_eig(A + A.transpose())
        rebuilt, turn = U @ S @ V.transpose(), U @ V.transpose()
        strain = U @ lr.Matrix([[np.log(S[i, i]) if i == j else 0 for j in range(n)] for i in range(n)]) @ U.transpose()
        square = W @ lr.Matrix([[values[i] ** 2 if i == j else 0 for j in range(n)] for i in range(n)]) @ W.transpose()
        return np.array([rebuilt[0, 1], turn[1, 0], (S @ S).trace(), R[0, 1], P[0, 1], strain[0, 1], square[0, 1]])

    return invariants


@pytest.mark.parametrize("n", [2, 3])
def test_decompositions_at_distinct_and_at_repeated_values(n):
    invariants = _decomposed(n)
    for at in (np.eye(n) + numbers(n, n) / 2, np.eye(n), np.diag([2.0, 2.0, 1.0][:n])):
        assert_close(lr.jacobian(invariants)(at), differences(invariants, at, step=1e-5), 1e-5)


def test_repeated_values_stay_equal_unless_their_vectors_have_a_derivative():
    value, gradient = lr.value_and_grad(lambda a: lr.svd(lr.Matrix.diag(2, a))[1].trace())(1.0)
    assert (value, gradient) == (2.0, 2.0)


def test_the_second_derivative_of_a_decomposition():
    @lr.kernel
    def energy(a):
        F = lr.Matrix([[a[0], a[1]], [a[2], a[3]]])
        return (F - lr.polar_decompose(F)[0]).norm_sqr() + lr.svd(F)[1][0, 0] ** 3

    at = np.array([1.5, 0.2, -0.1, 0.9])
    assert_close(lr.jacobian(lr.grad(energy))(at), differences(lr.grad(energy), at))


@lr.kernel
def energy_by_values(a):
    S = lr.svd(lr.Matrix([[a[0], a[1]], [a[2], a[3]]]))[1]
    return (S[0, 0] - 1) ** 2 + (S[1, 1] - 1) ** 2 + S[0, 0] ** 2 + S[1, 1] ** 2


@lr.kernel
def energy_by_vectors(a):
    F = lr.Matrix([[a[0], a[1]], [a[2], a[3]]])
    U, _, V = lr.svd(F)
    values, W = lr.sym_eig(F.transpose() @ F)
    square = W @ lr.Matrix([[values[0], 0], [0, values[1]]]) @ W.transpose()
    return (F - U @ V.transpose()).norm_sqr() + square.trace()


@pytest.mark.parametrize("stretch", [0.0, 1e-8, 1e-5], ids=["at rest", "within rounding", "near rest"])
def test_the_second_derivative_at_repeated_values(stretch):
    at = np.array([1 + stretch, 0, 0, 1])
    expected = [[4, 0, 0, 0], [0, 3, 1, 0], [0, 1, 3, 0], [0, 0, 0, 4]]
    for energy in (energy_by_values, energy_by_vectors):
        assert_close(lr.jacobian(lr.grad(energy))(at), expected, 1e-3)


def test_functions_that_only_rearrange():
    def shuffled(x):
        least = np.take_along_axis(x, np.argsort(x, 1), 1)[:, 0]
        copies = np.tile(x.T, (2, 1))[1:].sum(0) * np.repeat(x, 2, axis=1)[:, 3]
        return least @ copies + (np.delete(x, 1, axis=0) ** 2).sum()

    assert_close(lr.grad(shuffled)(at := numbers(2, 3)), differences(shuffled, at))


@pytest.mark.parametrize("n", [3, 20], ids=["in loops", "through BLAS and LAPACK"])
def test_linear_algebra(n):
    def solved(a, b):
        m = a + n * np.eye(n)
        for _ in range(2):
            b = np.tanh(m @ b) / n
            m[0] += b
        return np.linalg.solve(m, b * b) @ np.sort(b) + (np.linalg.inv(m) @ a)[0, 1] + np.linalg.slogdet(m).logabsdet

    a, b = numbers(n, n), numbers(n, seed=1) / n
    for by, found in enumerate(lr.grad(solved, (0, 1))(a, b)):
        assert_close(found, differences(solved, a, b, by=by))
    assert_close(lr.jacobian(solved, 1)(a, b), differences(solved, a, b, by=1))


def test_the_second_derivative_of_a_determinant():
    def volume(a):
        return np.linalg.det(a)

    at = numbers(2, 2)
    assert_close(lr.jacobian(lr.grad(volume))(at), differences(lr.grad(volume), at))


def test_a_local_that_two_loops_use_starts_each_with_no_adjoint():
    """Each complex division here leaves its result in the same variables."""

    def inverted(x):
        return np.linalg.inv(np.eye(2) * (1 + 1j) + np.outer(x, x) * 1j).real.sum()

    assert_close(lr.grad(inverted)(at := numbers(2)), differences(inverted, at))


def test_a_saturated_sigmoid_is_flat_in_both_modes():
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    assert lr.grad(sigmoid)(-800.0) == lr.jacobian(sigmoid)(-800.0) == 0.0
