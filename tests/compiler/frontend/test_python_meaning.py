"""Places where a plausible compiler departs from Python. Each case is compared with the plain function."""

import gc
import math
import sys
import types
import weakref

import numba
import numpy as np
import pytest

import lightrt as lr

from ...support import LARGE, report_of, sample


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("x * 2**-K", [1, 2, 3, -1]),
        ("x / (K * K * K)", [10, 11, 10**7]),
        ("x / (1 << K)", [8, 9, 64]),
        ("x / ((K + 1) * 6364136223846793005 % 7 + 1)", [1, 2, 3]),
        ("2**60 + 1 if K else x / 2", [False, True, False, True]),
        ("sum(lr.static(range(K - 1)))", [2, 3, 4]),
    ],
)
def test_a_captured_number_means_the_same_after_it_has_changed(load_module, expression, values):
    module = load_module(f"K = None\n@lr.kernel\ndef subject(x):\n    return {expression}")
    for module.K in values:
        assert module.subject(1.0) == module.subject.__wrapped__(1.0)


def test_a_changing_float_keeps_its_precision(load_module):
    module = load_module("K = 0\n@lr.kernel(default_fp=lr.f32)\ndef subject(a):\n    return a[0] * K")
    for module.K in (0.5, 0.1, 0.3):
        assert module.subject(np.ones(1)) == module.K


@pytest.mark.parametrize("decorator", ["lr.kernel(default_fp=lr.f32)", "ti.kernel"])
def test_captured_numbers_compute_as_they_folded_where_floats_are_32_bits(load_module, decorator):
    module = load_module(f"""
        import lightrt.taichi as ti
        K = N = None
        def subject(a):
            for i in a:
                a[i] = K * i
            return (K - 1) * 1e9, K * K, 1 / N, K > 1, lr.f32(a[1]), np.sqrt(K), N * N > 2**31
        decorate = {decorator}
    """)
    warm = module.decorate(module.subject)
    for module.K, module.N in [(0.5, 2), (1 + 1e-9, 3), (0.1, 7), (0.3, np.int64(5)), (0.2, np.int64(70001))]:
        assert warm(np.zeros(2)) == module.decorate(module.subject)(np.zeros(2))


def test_a_negative_index_into_a_slice_is_not_taken_for_independent(threads):
    @lr.kernel
    def twice_over(a):
        n = len(a) // 2
        half = a[n:]
        for i in range(2 * n):
            half[i - n] = half[i - n] * 3 + i

    n = 1_000_000
    expected = 3 * np.arange(n) + np.arange(n, 2 * n)
    for _ in range(5):
        a = np.zeros(2 * n, np.int64)
        twice_over(a)
        np.testing.assert_array_equal(a[n:], expected)


def test_a_range_longer_than_63_bits_runs():
    @lr.kernel
    def first_square_over_50(start):
        for i in range(start, sys.maxsize):
            if i * i > 50:
                return i
        return None

    assert first_square_over_50(-1) == 8


@pytest.mark.parametrize(
    "body",
    [
        "return 1e300 if n else f[0]",
        "i = 3\nreturn sum(a[i] for i in range(i))",
        "_total = 5\nreturn sum(_total * a[k] for k in range(n))",
        "def bump(x):\n    x[0] += 10\n    return 1\nb = a if n else a[::-1]\nb[0] += bump(a)\nreturn a[0]",
        "x = n\nfor _ in range(5):\n    x ^= (x << 13) & 0xFFFFFFFFFFFFFFFF\n    x ^= x >> 7\nreturn x",
        "x = n\nfor _ in range(5):\n    x = (x * 6364136223846793005 + 1442695040888963407) % 2**64\nreturn x // n",
        "h = 14695981039346656037\nfor i in range(n):\n    h = ((h ^ int(a[i])) * 1099511628211) % 2**64\nreturn h",
        "best = None\nfor i in range(n):\n    if best is None or a[i] > best:\n        best = a[i]\nreturn best",
        "it, s = iter(a), 0\nfor x, y in zip(it, it):\n    s += x * y\nreturn s",
        "a[1:] += a[:-1]\nreturn a[-1]",
        "return sum([W for W in range(n)]) + a.sum() * W",
    ],
)
def test_python_s_answer(load_module, body):
    indented = body.replace("\n", "\n    ")
    function = load_module(f"W = 2\ndef subject(a, f, n):\n    {indented}").subject
    answers = [each(np.arange(1, 9), np.ones(1, np.float32), 4) for each in (lr.kernel(function), function)]
    assert answers[0] == answers[1]


def test_a_negative_int_that_meets_one_beyond_63_bits_raises():
    with pytest.raises(OverflowError, match="-3"):
        lr.kernel(lambda x, y: (x & 0xFFFFFFFFFFFFFFFF) // y)(1, -3)


def test_reductions_are_recognised_however_they_are_spelt(device, threads):
    def add(x, y):
        return x + y

    @lr.kernel
    def summarise_all(a):
        total, count, again, through, most = 0, 0, 0, 0, 0
        for i in a:
            total, count = total + a[i], count + 1
            again = add(again, a[i])
            step = through + a[i]
            through = step
            most = np.maximum(most, a[i])
        return total, count, again, through, most

    a = sample(LARGE, np.int32)
    assert summarise_all(device.array(a)) == (a.sum(), LARGE, a.sum(), a.sum(), a.max())
    assert not report_of(summarise_all).serial_loops


@pytest.mark.parametrize("n", [1, 2, 3, 40])
def test_periodic_indices(device, n):
    def ring(a, out, period):
        for i in range(-2, len(a)):
            out[i] = a[(i + 1) % period] + 10 * a[(i - 1) % len(a)] + 100 * a[(3 - i) % period]

    for period in {n, -n, max(n - 1, 1)}:
        a, expected, out = sample(n + 1), np.zeros(n + 1), device.zeros(n + 1)
        ring(a, expected, period)
        lr.kernel(ring)(device.array(a), out, period)
        np.testing.assert_array_equal(device.host(out), expected)


@pytest.mark.parametrize(("start", "stop", "step"), [(0, 8, 1), (-8, 8, 3), (7, -9, -1), (7, -12, -2), (2, 12, 1)])
def test_a_while_loop_leaves_the_range_as_python_does(define, start, stop, step):
    test = "<" if step > 0 else ">"
    kernel = define("a, j, stop", f"while j {test} stop:\n    a[j] += a[j - 1] + j\n    j += {step}")
    outcomes = []
    for function in (kernel, kernel.__wrapped__):
        a = np.arange(8)
        try:
            function(a, start, stop)
            outcomes.append(a.tolist())
        except IndexError:
            outcomes.append(("raised", a.tolist()))
    assert outcomes[0] == outcomes[1]


def test_an_unchecked_conversion_is_one_that_cannot_fail():
    root = lr.kernel(lambda a: int(math.sqrt(a[0] * a[0] - a[1])))
    assert root(np.array([3, 0], np.uint8)) == 3
    with pytest.raises(ValueError, match="nan"):
        root(np.array([0, 1], np.uint8))


def test_two_closures_of_one_factory_stay_apart_on_the_numba_route():
    def times(factor):
        return lambda x: x * factor

    both = lr.kernel(lambda f, g, a: f(a.sum()) + 100 * g(a.sum()))
    double, triple, one = times(2), times(3), np.ones(1)
    assert [both(double, double, one), both(double, triple, one), both(triple, double, one)] == [202, 302, 203]


def test_the_truth_of_a_mutable_object_is_not_frozen():
    with pytest.raises(lr.CompileError, match="may change"):
        lr.kernel(lambda weights: 1 if weights else 0)(set())


def test_an_njit_function_may_ask_for_a_literal():
    assert lr.kernel(numba.njit(lambda n: numba.literally(n) + 1))(2) == 3


def test_the_arguments_of_a_compiling_call_are_freed_at_once():
    class Holder(types.SimpleNamespace):
        pass

    holder = Holder(a=np.ones(3))
    alive = weakref.ref(holder), weakref.ref(holder.a)
    gc.disable()
    try:
        assert lr.kernel(lambda holder: holder.a[0] + 0.125)(holder) == 1.125
        del holder
        assert [each() for each in alive] == [None, None]
    finally:
        gc.enable()
