"""What lies outside the language is a `CompileError` that points at the user's line."""

import inspect

import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names, line_of


def assert_points_at(error, function, text):
    assert (error.filename, error.lineno) == (
        inspect.unwrap(function).__code__.co_filename,
        line_of(function, text),
    )
    assert text in str(error)


@pytest.mark.parametrize(
    "statement",
    [
        "a[i] = undefined_name",
        "a[i] = a.no_such_attribute",
        "a[i] = math.no_such_function(1)",
        "a[i] = math.sqrt(1, 2)",
        "a[i] = a[0.5]",
        "a[i] = a[i, i]",
        "a[i] = a[i] << 1",
        "a[i] = 'text'",
        "a[i] = 1j",
        "a[i] = len({1, 2})",
        "a[i] = lr.static(a[i])",
        "x, y = 1, 2, 3",
        "for j, k in a: pass",
        "for j in range(a[i]): pass",
        "for j in 3: pass",
        "with a: pass",
        "import os",
        "del a",
    ],
)
def test_the_error_points_at_the_line(device, define, statement):
    kernel = define("a", f"for i in a:\n    a[i] = 1\n    {statement}")
    a = device.zeros(3)
    for _ in range(2):
        with pytest.raises(lr.CompileError) as caught:
            kernel(a)
        assert_points_at(caught.value, kernel, statement)
    assert not device.host(a).any()


def test_an_error_in_a_helper_points_into_the_helper(device, load_module):
    helper = load_module("def helper(x):\n    return x.missing\n").helper

    @lr.kernel
    def caller(a):
        for i in a:
            a[i] = helper(a[i])

    with pytest.raises(lr.CompileError) as caught:
        caller(device.zeros(3))
    assert_points_at(caught.value, helper, "x.missing")


def test_recursion_is_refused(device):
    @lr.func
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    @lr.kernel
    def caller(a):
        for i in a:
            a[i] = factorial(i)

    with pytest.raises(lr.CompileError, match=r"(?i)recurs"):
        caller(device.zeros(3))


def test_a_failed_signature_does_not_spoil_the_others(device):
    @lr.kernel
    def halve(a):
        for i in a:
            a[i] >>= 1

    a = device.array([8])
    for _ in range(2):
        with pytest.raises(lr.CompileError):
            halve(device.zeros(1, np.float32))
        halve(a)
    assert device.host(a)[0] == 2


def test_a_name_may_be_defined_after_a_failed_launch(load_module):
    module = load_module("@lr.kernel\ndef read():\n    return lr.i64(LATE)\n")
    with pytest.raises(lr.CompileError) as caught:
        module.read()
    assert_names(caught.value, "LATE")
    module.LATE = 4
    assert module.read() == 4


def test_bad_uses_of_the_decorator():
    with pytest.raises(TypeError, match="check_bound"):
        lr.kernel(check_bound=False)(assert_points_at)
    with pytest.raises(TypeError):
        lr.kernel(42)
