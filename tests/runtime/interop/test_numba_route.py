"""Plain functions that hold what the kernel language lacks, and that numba therefore compiles whole."""

import inspect
import re
import types
import warnings

import numpy as np
import pytest

import lightrt as lr

from ...support import assert_names, line_of, report_of

pytestmark = pytest.mark.filterwarnings("ignore:.*its meaning is numba's")

LIST = "items = [1]\nitems.append(2)\n"


def arguments():
    return {
        "a": np.arange(6.0),
        "b": np.arange(10.0)[:3],
        "empty": np.zeros(0),
        "A": np.arange(12.0).reshape(3, 4),
        "S": np.arange(9.0).reshape(3, 3),
        "mask": np.ones(9, bool),
        "far": np.array([0, 7]),
        "order": np.array([1, 2, 0]),
        "i": 7,
    }


@pytest.fixture
def with_a_list(define):
    """A kernel that holds a list and then these statements. It takes the `arguments` that they name."""
    return lambda body: define(", ".join(name for name in arguments() if re.search(rf"\b{name}\b", body)), LIST + body)


def outcome(function):
    """The result or the kind of exception, and what is left in the arguments."""
    given = [arguments()[name] for name in inspect.signature(function).parameters]
    try:
        result = np.asarray(function(*given)).tolist()
    except (IndexError, ValueError, UnboundLocalError) as error:
        result = type(error)
    return result, [np.asarray(each).tolist() for each in given]


def test_it_warns_once_at_the_line_that_chose_it_and_the_report_names_that():
    @lr.kernel
    def distinct(a):
        a[0] = 5
        return len(set(a))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [distinct(np.ones(3, dtype)) for dtype in ("f8", "f8", "i4")] == [2, 2, 2]
    [warning] = caught
    assert (warning.category, warning.filename, warning.lineno) == (UserWarning, __file__, line_of(distinct, "set("))
    assert_names(warning.message, "distinct", "meaning", "numba.njit", "lr.kernel")
    assert report_of(distinct).route == "numba"
    assert_names(report_of(distinct).route_reason, warning.lineno)


@pytest.mark.parametrize(
    "body",
    [
        "a[i] = 1",
        "A.flat[i + 20] = 1",
        "return A.flat[-1], A.flat[i]",
        "a += b",
        "b += S",
        "np.add(a, a, b)",
        "np.divmod(a, 2.0, a, b)",
        "return a[mask]",
        "a[mask] = 1",
        "A[:, mask] = 1",
        "return A[..., mask[:4]]",
        "a[far] = 1",
        "return np.take(A, far, axis=1)",
        "return np.take_along_axis(a, far, 0)",
        "np.outer(a, a, S)",
        "return np.polynomial.polynomial.polyval(a, empty)",
        "return sorted([a, a], key=lambda row: row[9])[0]",
    ],
)
def test_nothing_is_reached_out_of_range(with_a_list, body):
    kernel = with_a_list(body)
    assert outcome(kernel) == outcome(kernel.__wrapped__)
    assert report_of(kernel).route == "numba"


@pytest.mark.parametrize(
    "body",
    [
        "A[1, 1:] = A[1, :3]",
        "a[1:] += a[:-1]",
        "S += S.transpose()\na += np.flip(a)",
        "np.negative(a[::-1], a)",
        "order[order] = order",
        "a[::-1].clip(1, 4, out=a)",
    ],
)
def test_the_right_side_is_read_before_the_left_is_written(with_a_list, body):
    kernel = with_a_list(body)
    assert outcome(kernel) == outcome(kernel.__wrapped__)


@pytest.mark.parametrize("count", ["i", "i - 7"])
@pytest.mark.parametrize("value", ["a.sum()", "a * k"])
def test_a_local_with_no_value_raises(with_a_list, count, value):
    kernel = with_a_list(f"for k in range({count}):\n    result = {value}\nreturn result")
    assert outcome(kernel) == outcome(kernel.__wrapped__)


def test_captures_do_not_go_stale(load_module):
    module = load_module("""
        import types

        gain, table, config = 1.0, np.ones(2), types.SimpleNamespace(offset=0.0)

        def helper(x):
            return x

        def negate(x):
            return -x

        @lr.kernel
        def weigh(x):
            terms = [config.offset]
            terms.append(helper(gain * np.sum(x * table)))
            return sum(terms)
    """)
    x = np.ones(2)
    for change in [
        "",
        "gain = 2.0",
        "table[0] = 5",
        "table = np.full(2, 7.0)",
        "config.offset = 0.5",
        "helper = negate",
    ]:
        exec(change, vars(module))
        assert module.weigh(x) == module.weigh.__wrapped__(x), change


def test_nor_does_what_numba_compiles_in():
    settings, record = types.ModuleType("settings"), np.zeros(1, [("dt", "f8")])[0]
    settings.DT, settings.W = 1.0, np.ones(3)

    def scaled(config, x):
        return x * config.DT

    @lr.kernel
    def total(x):
        config, alias = settings, record
        terms = [scaled(settings, x), (x * config.W).sum()]
        terms.append(record["dt"] + alias["dt"])
        return sum(terms)

    for change in ["", "settings.DT += 1", "settings.W[1] = 5", "record['dt'] = 2"]:
        exec(change)
        assert total(1.0) == total.__wrapped__(1.0), change
    lr.reset_overhead()
    settings.unread = 1
    total(1.0)
    assert not report_of(total).specializations  # that were compiled since the reset


@pytest.mark.parametrize("kernel_only", ["for i in x: x[i] = 0", "x[0] = lr.random()"])
def test_mixing_it_with_kernel_forms_names_both_lines(define, kernel_only):
    kernel = define("x", "\n" + "x[0] = 1\n" * 20 + f"{kernel_only}\nreturn len({{1, 2}})")
    with pytest.raises(lr.CompileError) as caught:
        kernel(np.ones(3))
    assert_names(caught.value, line_of(kernel, kernel_only), line_of(kernel, "{1, 2}"))


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("np.einsum('i->', a)", "einsum"),
        ("A[A > 2] = 0", "AssertionError"),
        ("order *= 1.5", "AttributeError"),
        ("np.add(a, a, out=a)", "keyword"),
    ],
)
def test_every_failure_of_numbas_is_cut_down_to_the_line_and_the_cause(with_a_list, statement, cause):
    kernel = with_a_list(f"{statement}\nreturn items")
    with pytest.raises(lr.CompileError) as caught:
        outcome(kernel)
    assert caught.value.lineno == line_of(kernel, statement)
    assert_names(caught.value, cause)
    assert len(str(caught.value).splitlines()) < 15


def test_a_failure_in_a_helper_names_the_helpers_line():
    def cap(matrix):
        matrix[matrix > 2] = 0

    @lr.kernel
    def outer(matrix):
        seen = {len(matrix): 2}
        cap(matrix)
        return seen[1]

    with pytest.raises(lr.CompileError) as caught:
        outer(np.ones((2, 2)))
    assert (caught.value.filename, caught.value.lineno) == (__file__, line_of(cap, "> 2"))
