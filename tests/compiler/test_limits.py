"""Past each limit of docs/limits.md comes a quick, clear refusal, and up to it the right answer."""

import textwrap

import numpy as np
import pytest

import lightrt as lr
from lightrt.compiler import limits

from ..oracle import check
from ..support import MEDIUM, report_of, sample

#: Each of the refused kernels would otherwise take hours or gigabytes. The system ends a process that passes a cap.
CAPPED = """
import resource

def refusal(launch):
    mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    try:
        launch(np.ones(8))
    except lr.CompileError as error:
        print(error)
"""


def nest(depth, call, decorator=""):
    """The helpers f0 to f`depth`, each of which calls the one before."""
    levels = (f"{decorator}\ndef f{level + 1}(x):\n    {call.format(f=f'f{level}')}\n" for level in range(depth))
    return f"{decorator}\ndef f0(x):\n    return x\n" + "".join(levels)


def repeated(first, step):
    return f"x = {first}\nfor _ in lr.static(range(99)):\n    x = {step}\nprint(x)"


STEPS, BITS = f"over {limits.MOST_STEPS:,} operations", "at most 65,536 bits"
REFUSED = {
    "a long static loop": ("for i in lr.static(range(10**9)):\n    a[0] += i", "at most 10,000 iterations"),
    "nested static loops": ("for i in lr.static(range(9999)):\n    for j in lr.static(range(9999)): pass", STEPS),
    "helpers that branch": ("return f30(1)", STEPS, nest(30, "return {f}(x) + {f}(x)")),
    "deep helpers": ("return f40(a[0])", "at most 32 deep", nest(40, "return {f}(x)")),
    "recursion": ("return f(lr.random())", "recursive", "@lr.func\ndef f(x):\n    return f(x) + f(lr.random())\n"),
    "a power": ("return 2**10**9", BITS),
    "a shift": ("return 1 << 10**12", BITS),
    "squaring": (repeated(3, "x * x"), BITS),
    "a doubling tuple": (repeated((1,), "x + x"), STEPS),
    "a doubling tree": (repeated((1,), "x, x"), STEPS),
    "a doubling string": (repeated("'ab'", "x + x"), STEPS),
    "a vector": ("return lr.types.vector(10**9, float)(a[0]).sum()", "at most 4,096 components"),
    "an outer product": ("v = lr.Vector.one(int, 99)\nreturn v.outer_product(v).sum()", "at most 4,096 components"),
    "results": ("return (a[0],) * 257", "at most 256 numbers"),
    "captured values": ("return sum(L)", "over 8,192 words", "L = [0.5] * 9000\n"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_kernel_past_a_limit_is_refused(run_script, case):
    body, message, *helpers = REFUSED[case]
    kernel = f"@lr.kernel\ndef subject(a):\n{textwrap.indent(body, '    ')}\n"
    printed = run_script("".join([CAPPED, *helpers, kernel, "refusal(subject)"]))
    assert message in printed
    assert "script.py" in printed


def test_a_batch_with_too_many_different_launches_is_refused(run_script):
    batches = nest(20, "{f}(x)\n    {f}(x)", "@lr.batch")
    assert "at most 1,024 different launches" in run_script(f"{CAPPED}{batches}refusal(f20)")


def test_a_batch_that_would_overrun_the_stack_is_refused(run_script):
    source = """
        @lr.kernel
        def subject(arrays):
            pass

        @lr.batch
        def step(a):
            for _ in lr.static(range(100)):
                subject((a,) * 100)

        refusal(step)
    """
    assert "over 16,384 words of stack" in run_script(CAPPED + textwrap.dedent(source))


def test_a_vector_type_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="at most 4,096 components, not 10,000"):
        lr.types.matrix(100, 100, float)


def test_a_chain_too_long_for_the_passes_is_refused(define):
    kernel = define("a", "for i in range(len(a)):\n  j = i\n  for _ in lr.static(range(2000)): j = j + 1\n  a[j] = 0")
    with pytest.raises(lr.CompileError, match="too long a chain"):
        kernel(np.ones(0))


def test_two_arrays_of_a_dozen_kinds_and_a_scalar_are_within_the_limit():
    @lr.kernel
    def nothing(a, b, x):
        pass

    arrays = [np.ones(1, code) for code in "?bhilBHILfdD"]
    nothing.map((a, b, x) for a in arrays for b in arrays for x in (1, 1.0))
    assert report_of(nothing).launches == 288


@pytest.mark.parametrize(
    "body",
    [
        "return sum((a[0], a[1]) * 600), max((a[0], a[2]) * 600), a[3] in (a[4],) * 1200",
        "for i in range(len(a) - 400):\n    a[i] = sum(tuple(a[i + j] for j in range(400)))",
    ],
    ids=["long chains", "a wide stencil"],
)
def test_a_large_kernel_within_the_limits(device, define, body):
    check(device, define("a", body), sample(403))


def test_an_empty_box_is_unrolled_whatever_its_other_sides(define):
    assert define("", "for i, j in lr.static(lr.ndrange(10**12, 0)):\n    return 1\nreturn 2")() == 2


def test_a_loop_over_too_many_arrays_to_test_runs_in_order(define):
    kernel = define("arrays", "for i in range(len(arrays[0])):\n    for a in arrays:\n        a[i] += i")
    table = np.zeros((50, 9))
    kernel(tuple(table))
    np.testing.assert_array_equal(table, np.tile(np.arange(9), (50, 1)))
    assert "1,024 pairs" in str(lr.overhead_report())


def test_a_loop_with_many_reductions(define, threads):
    body = "m = lr.Vector.zero(int, 40)\nfor i in a:\n    m += a[i] * lr.Vector(range(40))\nreturn m"
    a = sample(10 * MEDIUM, np.int64)
    assert define("a", body)(a).to_list() == [a.sum() * k for k in range(40)]


def test_the_most_axes(define):
    a = np.zeros((2, *[1] * 30, 3))
    define("a", "for index in lr.grouped(a):\n    a[index] = index.sum()")(a)
    assert a.squeeze().tolist() == [[0, 1, 2], [1, 2, 3]]


def test_the_largest_launch_fits_a_small_stack(run_script):
    """The most parameters, and as many words as a launch may take."""
    names = ", ".join(f"a{number}" for number in range(1024))
    source = f"""
        import threading

        @lr.kernel
        def subject({names}):
            return a0[1, 1, 1] + a1023[0, 1, 0]

        @lr.kernel
        def one_more({names}):
            return a0[1, 1, 1] * GAIN

        GAIN, cube = 2, np.arange(27.0).reshape(3, 3, 3)[::2, ::2, ::2]
        arguments = dict.fromkeys("{names}".split(", "), cube)
        try:
            one_more(**arguments)
        except lr.CompileError as error:
            print(error)
        subject(**arguments)
        threading.stack_size(128 * 1024)
        threading.Thread(target=lambda: print(subject(**arguments))).start()
    """
    printed = run_script(source)
    assert "over 8,192 words" in printed
    assert printed.endswith("32.0")
