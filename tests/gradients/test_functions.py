"""`grad`, `value_and_grad` and `jacobian`: what they take and give, and what they refuse."""

import collections
import pickle

import numba
import numpy as np
import pytest

import lightrt as lr
from tests.gradients.differences import assert_close, differences, numbers


@lr.kernel
def weighted(a, scale):
    total = 0.0
    for i in a:
        total += scale * a[i] ** 2
    return total


@lr.kernel
def diffuse(u, spare, rate):
    for i in range(1, len(u) - 1):
        spare[i] = u[i] + rate * (u[i - 1] - 2 * u[i] + u[i + 1]) * u[i]
    for i in range(1, len(u) - 1):
        u[i] = spare[i]


def diffused(u, rate, steps):
    spare = np.zeros(len(u))
    for _ in range(steps):
        diffuse(u, spare, rate)
    return weighted(u, 1.0)


def test_gradients_have_the_form_of_their_arguments(device):
    value, (by_array, by_float) = lr.value_and_grad(weighted, (0, 1))(device.array(np.float32([1, 2])), 3.0)
    found = device.host(by_array)
    assert (value, found.tolist(), found.dtype, by_float) == (15.0, [6.0, 12.0], np.float32, 5.0)


def test_vectors_tuples_and_fields():
    @lr.kernel
    def mixed(v, pair, points):
        return v.dot(points[1]) * pair[0] + pair[1][0] ** 2

    points = lr.Vector.field(2, float, 2)
    points[1] = [5.0, 7.0]
    by_v, (by_number, by_array), by_points = lr.grad(mixed, (0, 1, 2))(lr.Vector([1.0, 2.0]), (3.0, np.ones(1)), points)
    assert (list(by_v), by_number, by_array.tolist()) == ([15.0, 21.0], 19.0, [2.0])
    assert by_points.tolist() == [[0.0, 0.0], [3.0, 6.0]]


def test_a_jacobian_has_the_axes_of_the_result_first():
    at, v = numbers(2, 3), lr.Vector([1.0, 2.0])
    assert_close(lr.jacobian(lambda a: np.sin(a.T @ a))(at), differences(lambda a: np.sin(a.T @ a), at))
    matrix = lr.jacobian(lr.kernel(lambda v: lr.Vector([v.x * v.y, v.x, 3.0])))(v)
    assert matrix.to_numpy().tolist() == [[2.0, 1.0], [1.0, 0.0], [0.0, 0.0]]


def test_arrays_are_left_as_one_plain_call_leaves_them():
    start, expected = numbers(9), numbers(9)
    diffused(expected, 0.2, 40)
    for derivative in (lr.grad(diffused), lr.grad(diffused, memory_budget=8000), lr.jacobian(diffused)):
        assert_close(derivative(u := start.copy(), 0.2, 40), differences(diffused, start, 0.2, 40))
        assert (u == expected).all()


def test_a_tape_that_would_pass_its_budget_leaves_the_arrays_whole():
    u, expected = numbers(9), numbers(9)
    diffused(expected, 0.2, 5000)
    with pytest.raises(MemoryError, match="memory budget"):
        lr.grad(diffused, memory_budget=1000)(u, 0.2, 5000)
    assert (u == expected).all()


def test_arrays_that_come_to_overlap_are_compiled_for_again():
    @lr.kernel
    def product(a, b):
        a[0] *= 3
        return a[0] * b[0]

    gradient, a = lr.grad(product), np.array([2.0])
    assert gradient(a.copy(), a.copy()).tolist() == [6.0]
    assert gradient(a, a[:]).tolist() == [36.0]
    assert "the arrays that overlap" in str(lr.compile_report().to_dict())


def test_a_stencil_keeps_the_adjoints_of_a_rows_columns_apart():
    @lr.kernel
    def twist(u):
        total = 0.0
        for i in range(len(u)):
            total += u[i, 0] * u[i - 1, 1] + u[i, 1] ** 2 * u[i, 0] + u[i - 1, 0] * u[i - 1, 1]
        return total

    u = numbers(14).reshape(7, 2)
    assert_close(lr.grad(twist)(u), differences(twist, u))


def test_the_adjoint_of_a_stencil_is_parallel_with_no_atomics(threads):
    @lr.kernel
    def roughness(u):
        total = 0.0
        for i in range(1, len(u)):
            total += (u[i] - u[i - 1]) ** 2
        return total

    u, gradient = numbers(300_000), lr.grad(roughness)
    steps = 2 * np.diff(u)
    assert_close(gradient(u), np.r_[0, steps] - np.r_[steps, 0])
    _, code = gradient.inspect_ir().split("\n", 1)
    assert "atomic" not in code and " for " not in code


def test_a_method_with_state_runs_once():
    class Body:
        def __init__(self):
            self.x, self.calls, self.rng = np.ones(2), 0, np.random.default_rng(5)

        def fly(self, push):
            self.x = self.x * push + self.rng.normal()
            self.calls += 1
            return (self.x**2).sum()

    plain = Body()
    plain.fly(push := numbers(2))
    for derivative in (lr.grad, lr.jacobian):
        assert_close(derivative((body := Body()).fly)(push), 2 * plain.x)
        assert (body.calls, body.x.tolist()) == (1, plain.x.tolist())
        assert body.rng.bit_generator.state == plain.rng.bit_generator.state


def test_a_whole_optimisation_is_one_call():
    def distance(x, goal):
        return ((x - goal) ** 2).sum()

    @lr.batch
    def descend(x, goal):
        for _ in range(100):
            x -= 0.1 * lr.grad(distance)(x, goal)

    descend(x := np.zeros(3), goal := numbers(3))
    assert_close(x, goal)
    assert "grad(" in str(lr.overhead_report().to_dict())


def test_a_kernel_can_take_a_gradient_at_each_particle():
    @lr.kernel
    def potential(p):
        return 1 / p.norm()

    slope = lr.grad(potential)

    @lr.kernel
    def forces(places, out):
        for i in range(len(places)):
            out[i, 0], out[i, 1] = -slope(lr.Vector([places[i, 0], places[i, 1]]))

    forces(places := numbers(5, 2), out := np.zeros((5, 2)))
    assert_close(out, places / np.linalg.norm(places, axis=1, keepdims=True) ** 3)
    assert "parallel" in forces.inspect_ir()


def test_a_derivative_is_made_once_and_can_be_pickled():
    assert lr.grad(weighted) is lr.grad(weighted) is pickle.loads(pickle.dumps(lr.grad(weighted)))
    assert lr.grad(diffused) is lr.grad(diffused)


def test_a_derivative_comes_from_the_disk_cache(run_script, tmp_path):
    script = """
        def f(a, n):
            for _ in range(n):
                a = a * np.roll(a, 1)
            return a.sum()

        lr.grad(f)(np.ones(3), 2)
        print("from the disk cache" in str(lr.compile_report()))
    """
    assert [run_script(script, LIGHTRT_CACHE_DIR=str(tmp_path)).strip() for _ in range(2)] == ["False", "True"]


@numba.njit
def foreign(x):
    return x * x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a.fill(a[0]) or np.median(a), "`numpy.median` has no derivative"),
        (lambda a: a.fill(a[0]) or foreign(a[0]), "njit function has no derivative"),
    ],
)
def test_what_has_no_derivative_is_refused_with_its_line_before_anything_runs(function, message):
    with pytest.raises(lr.CompileError, match=message) as caught:
        lr.grad(function)(a := np.array([1.0, 2.0]))
    assert "a.fill(a[0])" in str(caught.value) and a.tolist() == [1.0, 2.0]


def test_a_library_call_off_the_path_is_allowed():
    def largest(a):
        return a[np.argsort(a)[-1]] * np.median(lr.stop_gradient(a))

    assert lr.grad(largest)(np.array([1.0, 5.0, 2.0])).tolist() == [0.0, 2.0, 0.0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lr.grad(weighted, 2), "has 2 parameters, so argnums cannot hold 2"),
        (lambda: lr.grad(weighted, 1)(np.ones(1), 2), "by 'scale', it must be made of real floats"),
        (lambda: lr.grad(weighted)(np.ones(1, int), 2.0), "int64 array"),
        (lambda: lr.grad(lambda a: 2 * a)(np.ones(2)), "returns one float, not a 1-D float64 array"),
        (lambda: lr.grad(diffuse)(np.ones(2), np.ones(2), 0.1), "returns one float, not None"),
        (lambda: lr.grad(len), "expected a kernel, a batch or a plain function"),
        (lambda: lr.kernel(lr.grad(weighted)), "expects a function"),
    ],
)
def test_a_bad_call_says_why(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_arrays_that_nothing_writes_are_separate_arguments_as_in_jax():
    w = np.array([1.0, 2.0])
    dot = lr.grad(lambda x, v: x @ v, (0, 1))
    assert [each.tolist() for each in (*dot(w, w), lr.batch(lambda a: dot(a, a)[0])(w))] == [[1.0, 2.0]] * 3


def test_parameters_in_a_dict_or_a_named_tuple():
    found = lr.grad(lambda p: p["w"].sum() * p["b"])({"w": np.ones(2), "b": 3.0})
    assert (found["w"].tolist(), found["b"]) == ([3.0, 3.0], 2.0)
    assert lr.grad(lambda p: p.a * p.b)(collections.namedtuple("Pair", "a b")(1.0, 2.0)) == (2.0, 1.0)
