"""numpy's exp, log, tanh, sin, cos and power: accurate, with C's special values, and the same at every vector width."""

import cmath
import functools
import itertools
import math
import platform
import re
from fractions import Fraction

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

import lightrt as lr
from lightrt.backends.cpu.elementary.calls import count_in
from lightrt.backends.cpu.elementary.merging import merge_calls
from lightrt.backends.cpu.elementary.series import PI

from ..support import FLOATS
from .ufunc_loops import loop_over

FUNCTIONS = [np.exp, np.log, np.tanh, np.sin, np.cos, np.power]
WIDER = {"float32": np.float64, "float64": np.longdouble}
HAS_AVX2 = platform.machine() == "x86_64" and all(llvm.get_host_cpu_features()[name] for name in ("avx2", "fma"))

each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
each_dtype = pytest.mark.parametrize("dtype", FLOATS)

kernel_of = functools.cache(loop_over)


def computed(function, *args, fast_math=False):
    kernel_of(function, fast_math=fast_math)(*args, out := np.empty_like(args[0]))
    return out


def with_neighbours(values, dtype):
    centres = np.array(values, dtype).view(f"i{np.dtype(dtype).itemsize}")
    return np.add.outer(centres, np.arange(-4, 5, dtype=centres.dtype)).ravel().view(dtype)


@functools.cache
def near_multiples_of_half_pi(dtype):
    """The hardest arguments of sin and cos. For each exponent, a continued fraction finds the nearest one."""
    info = np.finfo(dtype)
    units = [Fraction(2) ** (exponent - info.nmant) for exponent in [*range(70), *range(70, info.maxexp, 19)]]
    return [float((unit / (PI / 2)).limit_denominator(2 ** (info.nmant + 1)).denominator * unit) for unit in units]


@np.errstate(all="ignore")
def arguments(function, dtype, count=10_000):
    """Random ones over every range, and those where a formula changes or a result leaves the normal numbers."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    overflow, subnormal, underflow = np.log([info.max, info.smallest_normal, info.smallest_subnormal])
    edges = [
        1,
        0.5**0.5,
        2**0.5,
        0.625,
        9,
        19,
        20,
        2**17,
        2**32,
        overflow,
        subnormal,
        underflow,
        underflow - math.log(2),
    ]
    edges += [info.smallest_normal, *np.arange(1, 40) * math.pi / 4, *np.arange(-9, 9) * math.log(2) / 2 + 1e-30]
    pieces = [
        *(rng.uniform(*ends, count) for ends in [(-1, 1), (0.6, 1.5), (-10, 10), (underflow - 2, overflow + 2)]),
        np.exp(rng.uniform(-20, 25, count)),
        1 + rng.uniform(-1, 1, count) ** 9,
        rng.uniform(0, info.smallest_normal, 200),
        np.frombuffer(rng.bytes(count * info.bits // 8), dtype),
        with_neighbours(edges + near_multiples_of_half_pi(dtype), dtype),
    ]
    x = np.concatenate(pieces, dtype=dtype)
    if function.nin == 1:
        return (x,)
    y = (rng.uniform(underflow - 2, overflow + 2, len(x)) / np.log(abs(x))).astype(dtype)  # results of every size
    return np.concatenate([abs(x), x]), np.concatenate([y, np.rint(y)])


def special_arguments(function, dtype):
    info = np.finfo(dtype)
    largest_odd = 2.0 ** (info.nmant + 1) - 1
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 2.5, 3, 1e4, largest_odd, info.max, math.inf]
    values = [*sizes, *(-float(size) for size in sizes), math.nan]
    return tuple(np.array(each, dtype) for each in zip(*itertools.product(values, repeat=function.nin), strict=True))


@np.errstate(all="ignore")
def assert_accurate(function, args, results):
    """Within two units in the last place. Zeros, infinities and NaNs must be the right ones."""
    info = np.finfo(results.dtype)
    exact = function(*(arg.astype(WIDER[results.dtype.name]) for arg in args))
    rounded = exact.astype(results.dtype)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(results[is_special], rounded[is_special])
    np.testing.assert_array_equal(np.signbit(results[~np.isnan(exact)]), np.signbit(exact[~np.isnan(exact)]))
    exponents = np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant
    errors = np.where(is_special, 0, np.ldexp(abs(results - exact), -exponents))
    allowed = 2 if np.finfo(exact.dtype).nmant > info.nmant else 3  # some platforms have no wider reference
    assert errors.max() <= allowed, f"{errors.max()} units at {[arg[errors.argmax()] for arg in args]}"


def assert_same_bits(actual, expected):
    """Apart from those of a NaN, which depend on the order of an instruction's operands."""
    first, second = (np.where(np.isnan(x), np.nan, x).view(f"u{x.itemsize}") for x in (actual, expected))
    np.testing.assert_array_equal(first, second)


def check_any_position(function, dtype):
    """Short slices move each element through the vector loops and the scalar tail, and change its neighbours."""
    everything = zip(arguments(function, dtype, 300), special_arguments(function, dtype), strict=True)
    args = [np.random.default_rng(0).permutation(np.concatenate(pair)) for pair in everything]
    whole = computed(function, *args)
    assert_accurate(function, args, whole)
    for length in (1, 5, 13, 31, 77):
        pieces = (computed(function, *(arg[at : at + length] for arg in args)) for at in range(0, len(whole), length))
        assert_same_bits(np.concatenate(list(pieces)), whole)
    return args, whole


@each_function
@each_dtype
def test_within_two_units_in_the_last_place(function, dtype):
    args = arguments(function, dtype)
    assert_accurate(function, args, computed(function, *args))


@each_function
@each_dtype
def test_special_values_are_numpys(function, dtype):
    args = special_arguments(function, dtype)
    with np.errstate(all="ignore"):
        ours, numpys = computed(function, *args), function(*args)
    is_special = ~np.isfinite(numpys) | (numpys == 0) | np.isin(args[0], [0, math.inf, -math.inf])
    assert_same_bits(ours[is_special], numpys[is_special])
    assert_accurate(function, args, ours)


@each_function
@each_dtype
def test_the_same_bits_at_any_position_and_stride(function, dtype):
    args, whole = check_any_position(function, dtype)
    assert_same_bits(computed(function, *(arg[::-3] for arg in args)), whole[::-3])


@pytest.mark.skipif(not HAS_AVX2, reason="looks for the vector code of a processor with a fused multiply-add")
@each_function
@each_dtype
def test_the_loop_is_vectorised(function, dtype):
    kernel = loop_over(function)  # with no other specialisation to show
    kernel(*np.ones((function.nin + 1, 8), dtype))
    assert re.search(r"call <\d+ x \w+> @llvm\.fma", kernel.inspect_code())


@each_dtype
def test_a_power_that_a_float_can_hold_is_exact(dtype):
    info = np.finfo(dtype)
    cases = [(x, y, x**y) for x in range(-40, 1000) for y in range(54) if abs(x**y) < 2 ** (info.nmant + 1)]
    cases += [(2, y, 2.0**y) for y in range(info.minexp - info.nmant, info.maxexp)]
    cases += [(x**4, y / 4, x**y) for x in range(1, 60) for y in range(1, 5)]
    cases += [(x * 2.0**-30, 3, x**3 * 2.0**-90) for x in range(1, 200)]
    cases += [(x, 1, x) for x in np.exp(np.linspace(-85, 85, 5000))]
    x, y, expected = (np.array(column, dtype) for column in zip(*cases, strict=True))
    np.testing.assert_array_equal(computed(np.power, x, y), expected)


def test_simple_constant_exponents_are_correctly_rounded():
    @lr.kernel
    def powers(x, out):
        for i in x:
            out[0, i], out[1, i], out[2, i] = np.power(x[i], 2.0), np.power(x[i], 0.5), np.power(x[i], -1.0)

    powers(x := np.linspace(0.1, 9, 1000), out := np.empty((3, 1000)))
    np.testing.assert_array_equal(out, [x * x, np.sqrt(x), 1 / x])


def test_pythons_own_functions_stay_the_c_librarys():
    def pythons(x):
        z = complex(x, x)
        return math.exp(x), math.log(x), math.tanh(x), math.sin(x), math.cos(x), math.pow(x, x), x**x, cmath.exp(z)

    kernel = lr.kernel(pythons)
    for x in np.linspace(0.1, 9, 500).tolist():
        assert kernel(x) == pythons(x)


@pytest.mark.parametrize("function", [np.exp, np.sin, np.power], ids=lambda function: function.__name__)
def test_fast_math_leaves_the_formulas_alone(function):
    args = [np.linspace(0.01, 99, 1001)] * function.nin
    assert_same_bits(computed(function, *args, fast_math=True), computed(function, *args))


def test_many_calls_in_one_loop_some_of_them_conditional(device):
    def mixture(x, out):
        for i in range(len(x)):
            v = x[i]
            for j in lr.static(range(4)):
                v = np.exp(np.sin(v)) + np.tanh(v) + (np.log(v) if v > 0 else 0) + np.power(abs(v) + j + 1, np.cos(v))
            out[i] = v

    x, expected, out = np.linspace(-3, 3, 101), np.empty(101), device.zeros(101)
    mixture(x, expected)
    lr.kernel(mixture)(device.array(x), out)
    np.testing.assert_allclose(device.host(out), expected, rtol=1e-10)


def test_beside_an_njit_function():
    """numba links such a kernel itself."""
    doubled = numba.njit(lambda x: 2 * x)

    @lr.kernel
    def sines(x, out):
        for i in x:
            out[i] = np.sin(x[i])
        return doubled(x[0])

    sines(x := np.geomspace(1, 1e20, 100), out := np.empty(100))
    assert_same_bits(out, computed(np.sin, x))


def test_a_call_is_not_merged_with_one_whose_result_it_takes():
    def widths(*sources):
        call = "%r{} = tail call <4 x float> @lightrt.exp.f32.x4(<4 x float> {}) #1"
        text = "\n".join(call.format(*each) for each in enumerate(sources))
        return {variant.width: count for variant, count in count_in(merge_calls(text, 512)).items()}

    assert widths("%a", "%b", "%c", "%d", "%e") == {16: 1, 4: 1}
    assert widths("%a", "%b", "%r0", "%r1") == {8: 2}
    assert widths("%a", "%r0", "%r1") == {4: 3}


@pytest.mark.parametrize("processor", ["generic", *["haswell"] * HAS_AVX2])
def test_other_processors(run_script, processor):
    """A generic x86 has no fused multiply-add."""
    source = """
        from tests.backends import test_elementary as tests
        for function in tests.FUNCTIONS:
            for dtype in tests.FLOATS:
                tests.check_any_position(function, dtype)
    """
    run_script(source, NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="")
