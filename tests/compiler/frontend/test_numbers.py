"""Arithmetic, promotion, conversion and the scalar functions."""

import functools
import itertools
import math

import numpy as np
import pytest

import lightrt as lr

from ...oracle import assert_same_result, check
from ...support import FLOATS, INT_MAX, INT_MIN, INTEGERS, assert_names, line_of

INF, NAN = math.inf, math.nan
COMPARISONS = ["x < y", "x <= y", "x == y", "x != y", "x > y", "x >= y"]
ARITHMETIC = ["x + y", "x - y", "x * y", "x / y", "x // y", "x % y", "-x", "+x", "abs(x)"]


@pytest.fixture
def tabulate(device, define):
    """Check a kernel that evaluates each expression of `x` and `y` for each pair of values."""

    def tabulate(expressions, xs, ys, dtype, rtol=0.0):
        rows = "".join(f"    out[i, {k}] = {expression}\n" for k, expression in enumerate(expressions))
        kernel = define("xs, ys, out", f"for i in xs:\n    x, y = xs[i], ys[i]\n{rows}")
        out = np.zeros((len(xs) * len(ys), len(expressions)), dtype)
        check(device, kernel, np.repeat(xs, len(ys)), np.tile(ys, len(xs)), out, rtol=rtol)

    return tabulate


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators(tabulate, dtype):
    limits = np.iinfo(dtype)
    values = np.array([v for v in (limits.min, -7, -2, -1, 0, 1, 2, 7, limits.max) if v >= limits.min], dtype)
    expressions = ["x + y", "x - y", "x * y", "x // y", "x % y", "x & y", "x | y", "x ^ y", "~x", "abs(x)"]
    expressions += ["x << 3", "x >> 3", "x ** 2", "(x + y) // 2", "min(x, y)", "max(x, y)", *COMPARISONS]
    expressions += ["int(x >> 1).bit_length()", "int(x >> 1).bit_count()"]
    tabulate(expressions, values, values[values != 0], np.int64)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_operators(tabulate, dtype):
    values = np.array([-INF, -7.5, -2, -0.0, 0, 0.1, 1, 2.5, 1e30, INF, NAN], dtype)
    expressions = [*ARITHMETIC, *COMPARISONS, "min(x, y)", "max(x, y)", "x * y + x", "not x", "1 / -x"]
    tabulate(expressions, values, values, np.float64)


@pytest.mark.parametrize(("dtype", "rtol"), [("complex64", 1e-5), ("complex128", 1e-13)])
def test_complex_numbers(tabulate, dtype, rtol):
    values = np.array([1 + 2j, -0.5j, 3, -2 + 0.25j], dtype)
    expressions = ["x + y", "x - y", "x * y", "x / y", "-x", "x ** 2", "abs(x)", "x == y", "x != y", "2j * x"]
    expressions += [
        "x.conjugate()",
        "complex(x.imag, y.real)",
        "cmath.sqrt(x)",
        "cmath.exp(x)",
        "cmath.phase(x)",
    ]
    tabulate(expressions, values, values, np.complex128, rtol)


@pytest.mark.parametrize("dtypes", list(itertools.combinations(["uint8", "int32", *FLOATS], 2)), ids="-".join)
def test_mixed_dtypes_promote_as_in_numpy(tabulate, dtypes):
    xs, ys = (np.array([1.1, 3.3, 200.7]).astype(dtype) for dtype in dtypes)
    tabulate([*ARITHMETIC, *COMPARISONS], xs, ys, np.float64)


def test_weak_values_yield_to_float32(device):
    @lr.kernel
    def scale(a, whole, fraction, typed, out):
        for i in a:
            out[i, 0] = 0.1 * a[i]
            out[i, 1] = a[i] / 3
            out[i, 2] = a[i] / whole
            out[i, 3] = a[i] * fraction
            out[i, 4] = a[i] * i
            out[i, 5] = a[i] * math.sqrt(2)
            out[i, 6] = a[i] * typed
            out[i, 7] = a[i] == 0.1

    check(device, scale, np.linspace(0.1, 9, 50, dtype=np.float32), 7, 0.3, np.float64(0.3), np.zeros((50, 8)))


# An expression, and rows of (x, y, result). A result may be an exception.
EDGES = {
    "x + y": [(INT_MAX, 1, INT_MIN)],
    "x * y": [(2**62, 4, 0)],
    "x // y": [(-7, 2, -4), (INT_MIN, -1, INT_MIN), (1, 0, ZeroDivisionError), (1.0, 0.0, INF)],
    "x % y": [(-7, 2, 1), (7, -2, -1), (INT_MIN, -1, 0), (1, 0, ZeroDivisionError), (1.0, 0.0, NAN)],
    "x / y": [(7, 2, 3.5), (1, 0, ZeroDivisionError), (-1.0, 0.0, -INF), (0.0, 0.0, NAN)],
    "divmod(x, y)": [(-7, 2, (-4, 1)), (1, 0, ZeroDivisionError), (7.5, -2.0, (-4.0, -0.5))],
    "x ** y": [
        (3, 39, 3**39),
        (0, 0, 1),
        (2, 64, 0),
        (2, -1, ValueError),
        (4.0, -0.5, 0.5),
        (-8.0, 0.5, NAN),
    ],
    "x ** -2, pow(x, y)": [(2, 3, (0.25, 8))],
    "x << y": [(1, 63, INT_MIN), (1, 64, 0), (-1, 1000, 0), (1, -1, ValueError)],
    "x >> y": [(-8, 1, -4), (8, 64, 0), (-8, 64, -1), (8, 2**40, 0), (1, -1, ValueError)],
    "-7 // 2, -7 % 2, x << 64, x >> 70": [(-1, 0, (-4, 1, 0, -1))],
    "(x > 0) + (y > 0), -(x > 0)": [(1, 1, (2, -1))],
    "x & y, x | y, x ^ y, x + y, x * 3": [(True, True, (True, True, False, 2, 3))],
    "x < y, x == y, x > y": [
        (-1, np.uint64(2**64 - 1), (True, False, False)),
        (np.uint64(2**63), INT_MAX, (False, False, True)),
    ],
    "x + 1, x >> 1, x + lr.u64(y)": [(np.uint64(2**64 - 1), 2, (0, INT_MAX, 1))],
    "int(x)": [(-2.9, 0, -2), (-(2.0**63), 0, INT_MIN), (NAN, 0, ValueError), (INF, 0, OverflowError)],
    "round(x)": [(0.5, 0, 0), (1.5, 0, 2), (-2.5, 0, -2), (NAN, 0, ValueError), (1e30, 0, OverflowError)],
    "math.floor(x), math.ceil(x), math.trunc(x)": [(-2.5, 0, (-3, -2, -2)), (NAN, 0, ValueError)],
    "lr.u8(x), np.int8(x), lr.cast(x, lr.i16)": [(65736, 0, (200, -56, 200)), (-1.5, 0, (255, -1, -1))],
    "lr.i32(x)": [(2.0**32 + 5, 0, 5), (NAN, 0, ValueError), (-1e30, 0, OverflowError)],
    "lr.u8(x) + lr.u8(y)": [(200, 100, 300)],
    "float(x), bool(x), complex(x, y), lr.f32(x)": [(2**24 + 1, 2, (2.0**24 + 1, True, 2**24 + 1 + 2j, 2.0**24))],
    "x and y, x or y, not x": [(0, 5, (0, 5, True)), (3, 5, (5, 3, False))],
    "0 <= x < y": [(1, 2, True), (2, 2, False), (-1, 2, False)],
    "min(x, y, 3), max(x, y, 3)": [(5, 4, (3, 5))],
    "math.sqrt(x), math.log(x), math.exp(y)": [(-1.0, 1e9, (NAN, NAN, INF)), (0.0, 0.0, (0.0, -INF, 1.0))],
    "math.isnan(x), math.isinf(y), np.isfinite(y)": [(NAN, INF, (True, True, False))],
    "math.pi, np.e, math.inf": [(0, 0, (math.pi, math.e, INF))],
}


@pytest.mark.parametrize("expression", EDGES)
def test_edge_cases(device, define, expression):
    # The branch on an element has the expression computed where the array is.
    kernel = functools.partial(define("on, x, y", f"if on[0]:\n    return {expression}"), device.array([True]))
    for x, y, expected in EDGES[expression]:
        if isinstance(expected, type):
            with pytest.raises(expected):
                kernel(x, y)
        else:
            assert_same_result(kernel(x, y), expected)


def test_an_arithmetic_error_names_its_kernel_and_line(device, raises):
    @lr.kernel
    def invert(a):
        for i in a:
            a[i] = 100 // a[i]

    with raises(ZeroDivisionError) as caught:
        invert(device.array([1, 0]))
    assert_names(caught.value, "invert", line_of(invert, "//"))


def test_u64_with_a_signed_value_needs_a_cast(device, define):
    kernel = define("a, b", "for i in a:\n    a[i] = a[i] + b[i]")
    with pytest.raises(lr.CompileError, match="cast"):
        kernel(device.zeros(1, np.uint64), device.zeros(1, np.int64))


def test_stores_convert_and_wrap(device, raises):
    @lr.kernel
    def store(a, value):
        a[0] = value

    for dtype, value, expected in [("u1", 300, 44), ("i1", 200, -56), ("u1", 257.9, 1), ("?", 256, True)]:
        a = device.zeros(1, dtype)
        store(a, value)
        assert device.host(a)[0] == expected
    for value, error in [(NAN, ValueError), (1e30, OverflowError)]:
        with raises(error):
            store(device.zeros(1, "u1"), value)


def test_elements_of_bool_arrays(device):
    @lr.kernel
    def combine(a):
        return ~a[0], ~a[1], a[0] & a[1], a[0] + a[0], a[1] - a[0]

    assert_same_result(combine(device.array([True, False])), (False, True, False, 2, -1))


UNARY = ["sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
BINARY = ["hypot", "copysign", "fmod"]
FUNCTIONS = {
    "math": (
        [
            *UNARY,
            "asin",
            "acos",
            "atan",
            "asinh",
            "atanh",
            "erf",
            "erfc",
            "gamma",
            "lgamma",
            "fabs",
            "degrees",
        ],
        [*BINARY, "atan2", "pow"],
    ),
    "np": (
        [*UNARY, "arcsin", "arccos", "arctan", "abs", "floor", "ceil", "rint", "trunc", "sign", "square"],
        [*BINARY, "arctan2", "power", "minimum", "maximum"],
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("module", FUNCTIONS)
def test_scalar_functions(tabulate, module, dtype):
    unary, binary = FUNCTIONS[module]
    calls = [f"{module}.{name}(x)" for name in unary] + [f"{module}.{name}(x, y)" for name in binary]
    rtol = 1e-6 if (module, dtype) == ("np", "float32") else 1e-13
    tabulate(calls, np.array([0.1, 0.5, 0.9], dtype), np.array([-2.5, 0.3], dtype), np.float64, rtol)


def test_math_computes_in_64_bits_and_the_others_keep_the_type():
    @lr.kernel
    def roots(x):
        return math.sqrt(x), np.sqrt(x), lr.math.sqrt(x)

    narrow = float(np.sqrt(np.float32(2)))
    assert roots(np.float32(2)) == (math.sqrt(2), narrow, narrow)


def test_a_local_takes_the_widest_type_unless_annotated():
    @lr.kernel
    def choose(flag, x):
        widest = 1
        narrow: lr.f32 = 0
        byte: lr.u8 = 250
        if flag:
            widest = narrow = x
            byte += 10
        return widest, narrow, byte

    assert_same_result(choose(True, 0.1), (0.1, np.float32(0.1), 4))
    assert_same_result(choose(False, 0.1), (1.0, 0.0, 250))


def test_fast_math_keeps_exact_results(device):
    @lr.kernel(fast_math=True)
    def dot(x, y):
        total = 0.0
        for i in x:
            total += x[i] * y[i]
        return total

    check(device, dot, np.arange(1000.0), np.arange(1000.0))


@pytest.mark.parametrize("cut", ["h % n", "h % 7", "(h & 3)", "(h >> 62)"])
def test_what_is_cut_from_a_large_python_int_may_go_below_zero(device, define, cut):
    results = "r - 9, -1 - r, r + k, r * -3, -r, ~r, a[-1 - r % 2], (h & 0xFFFFFFFF) ** 2 >> 32"
    body = f"h = int(a[0])\nr = {cut}\nreturn {results}"
    check(device, define("a, n, k", body), np.array([2**64 - 1, 5], np.uint64), 11, -20)
