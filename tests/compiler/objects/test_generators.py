"""numpy's generators give the numbers that they give in Python, and end in the same state."""

import textwrap
import threading
import types

import numpy as np
import pytest

import lightrt as lr
from tests.support import LARGE, assert_names, report_of

NATIVE = [
    "return rng.random(), rng.standard_normal(), rng.normal(1, 2.5), rng.uniform(-1, k), rng.exponential(2)",
    "return rng.random(k), rng.standard_normal((2, k)), rng.normal(size=3), rng.exponential(size=(k, 1))",
    "return rng.normal(x, 0.5), rng.uniform(x, 9.0, (2, 3)), rng.exponential(x[:, None]), rng.normal([0, 1], x[:2])",
    "for i in range(len(x)):\n    x[i] += rng.normal() if rng.random() < 0.5 else rng.uniform()",
    "rng.random()\nrng.random(5)\nreturn rng.normal(0, k - 1.5)",
    "return rng.uniform(0, np.inf if k else 1.0)",
    "return rng.normal(x, 1.0, k)",
    "return rng.random(k - 1)",
]
OF_GENERATOR = [
    "return rng.integers(k + 1), rng.integers(-5, 2**40, 4), rng.integers(0, k, size=(2, 2), endpoint=True)",
    "return rng.integers(0, 200, 5, np.uint8), rng.integers(-9, 9, dtype=np.int16), rng.integers(0, 2, 9, bool)",
    "return rng.integers(0, 2**31, 3, np.int32), rng.random(3, np.float32), rng.standard_normal(dtype=np.float32)",
    "return rng.integers(1, k), rng.integers(0, 300, k - 2, np.int8)",
    "return rng.uniform(2, k)",
]
OF_RANDOM_STATE = [
    "return rng.rand(), rng.randn(), rng.rand(2, k), rng.randn(k), rng.random_sample(), rng.standard_exponential(2)",
    "return rng.randint(k + 1), rng.randint(-3, 1000, 5), rng.randint(0, 9, dtype=np.uint8), rng.uniform(2, k)",
]
LIBRARY_CALLS = [
    "rng.shuffle(x)\nreturn rng.random(), rng.poisson(3.0), rng.choice(5, 2), rng.normal(), rng.gamma(x), rng.random()",
    "return rng.triangular(x[0], x[1], x[2])",
    "return rng.choice(len(x), p=x / x.sum()), rng.permutation(k), rng.multivariate_normal(x, np.eye(3))",
]


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (ValueError, OverflowError) as error:
        return type(error)
    each = result if isinstance(result, tuple) else (result,)
    return [(x.dtype, x.shape, x.tolist()) if isinstance(x, np.ndarray) else x for x in each]


def state_of(rng):
    return repr(rng.bit_generator.state if isinstance(rng, np.random.Generator) else rng.get_state(legacy=False))


def philox(seed):
    return np.random.Generator(np.random.Philox(seed))


@pytest.mark.parametrize(
    ("makers", "body"),
    [((np.random.default_rng, philox), body) for body in NATIVE + OF_GENERATOR + LIBRARY_CALLS]
    + [((np.random.RandomState,), body) for body in NATIVE + OF_RANDOM_STATE + LIBRARY_CALLS],
)
def test_as_in_python(load_module, makers, body):
    function = load_module(f"def subject(rng, x, k):\n{textwrap.indent(body, '    ')}\n").subject
    kernel = lr.kernel(function, strict=body not in LIBRARY_CALLS)
    for make in makers:
        ours, numpys, x, y = make(7), make(7), np.arange(1.0, 4), np.arange(1.0, 4)
        for k in range(4):
            assert outcome(kernel, ours, x, k) == outcome(function, numpys, y, k)
            assert (state_of(ours), x.tolist()) == (state_of(numpys), y.tolist())


@pytest.mark.parametrize("decorate", [lr.kernel, lr.batch])
def test_np_random_obeys_its_seed(decorate):
    def noise(seed):
        first = np.random.rand(), np.random.randn(), np.random.randint(9), np.random.poisson(4.0)
        np.random.seed(seed)
        return first, np.random.normal(), np.random.sample()

    def outcomes(function):
        np.random.seed(3)
        return function(1), np.random.randn(), function(2)

    assert outcomes(decorate(noise)) == outcomes(noise)


def test_a_generator_may_be_made_kept_and_passed_on():
    def draw(rng):
        return rng.normal()

    def run(s, seed, step=draw):
        first = step(s.rng)
        total = 0.0
        for k in range(50):
            s.rng = np.random.default_rng(seed + k)
            total += step(s.rng) + s.other.random()
        return first, total

    def outcomes(function):
        s = types.SimpleNamespace(rng=np.random.default_rng(0), other=np.random.default_rng(1))
        return function(s, 5), state_of(s.rng), state_of(s.other)

    launched = lr.kernel(draw)
    assert outcomes(lr.kernel(run)) == outcomes(lr.batch(lambda s, seed: run(s, seed, launched))) == outcomes(run)


def test_a_loop_that_draws_stays_in_order(threads):
    @lr.kernel
    def noise(rng, x):
        for i in x:
            x[i] = rng.random()

    noise(np.random.default_rng(1), x := np.zeros(LARGE))
    np.testing.assert_array_equal(x, np.random.default_rng(1).random(LARGE))
    assert "generator" in report_of(noise).serial_loops[0].reason


def test_threads_that_share_generators_lose_no_numbers():
    @lr.kernel
    def draw(a, b):
        for _ in range(LARGE):
            a.random(), b.random()

    def state(rng):
        return rng.bit_generator.state["state"]

    a, b, whole = (np.random.default_rng(2) for _ in range(3))
    draw(a, b)
    workers = [threading.Thread(target=draw, args=pair) for pair in [(a, b), (b, a)] * 2]
    for each in workers:
        each.start()
    for each in workers:
        each.join(60)
    whole.random(5 * LARGE)
    assert state(a) == state(b) == state(whole)


@pytest.mark.parametrize("draw", [lambda rng: rng.normal(), lambda rng: np.random.rand()])
def test_a_gpu_refuses_and_offers_its_own(cuda, draw):
    @lr.kernel
    def noise(rng, x):
        for i in x:
            x[i] = draw(rng)

    with pytest.raises(lr.CompileError) as caught:
        noise(np.random.default_rng(0), cuda.zeros(3))
    assert_names(caught.value, "lr.random", "lr.randn")


def test_randn_is_normal_and_follows_the_seed(device):
    @lr.kernel
    def noise(x):
        for i in x:
            x[i] = lr.randn()

    def drawn():
        lr.seed(4)
        noise(x := device.zeros(20_000))
        return device.host(x)

    x = drawn()
    assert abs(x.mean()) < 0.04
    assert abs(x.std() - 1) < 0.03
    assert abs((x**4).mean() - 3) < 0.3
    np.testing.assert_array_equal(x, drawn())


@pytest.mark.filterwarnings("ignore:.*numba compiles the whole function")
def test_numba_is_given_a_generator_too():
    def history(rng):
        steps = [rng.normal()]
        while len(steps) < 3:
            steps.append(steps[-1] + rng.normal())
        return np.array(steps)

    kernel, expected = lr.kernel(history), history(np.random.default_rng(0))
    for function in kernel, lr.batch(lambda rng: kernel(rng)):
        np.testing.assert_array_equal(function(np.random.default_rng(0)), expected)
