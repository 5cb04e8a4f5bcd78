"""Control flow, tuples, helpers, `print`, `assert` and `raise`."""

import numpy as np
import pytest

import lightrt as lr

from ...oracle import check
from ...support import LARGE, assert_names, sample

PROGRAMS = {
    "elif": """
        if n < 0: r = -1
        elif n == 0: r = 0
        elif n % 2: r = a[n]
        else: r = 2
        return r
    """,
    "while": """
        steps = 0
        while n > 1:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += 1
        return steps
    """,
    "while-true": """
        while True:
            n += 1
            if n % 2: continue
            if n > 5: break
            a[n] = -1
        return n
    """,
    "while-else": """
        while n > 0:
            n -= 2
            if n == 1: break
        else:
            return -100
        return n
    """,
    "for-else-breaks-the-outer-loop": """
        found = -1
        for i in range(2, 9):
            for j in range(2, i):
                if (i + n) % j == 0: break
            else:
                if i < 4: continue
                found = i
                break
        return found
    """,
    "return-from-nested-loops": """
        for i in range(8):
            for j in range(i):
                if i * j == 2 * n: return i, j
                a[j] += 1
        return -1, -1
    """,
    "jumps-in-an-unrolled-loop": """
        for k in lr.static(range(6)):
            if k == n: break
            if a[k] % 2: continue
            a[k] = -k
    """,
    "index-outlives-its-loop": """
        i = -5
        for i in range(n): a[i] = 0
        return i
    """,
    "bounds-are-read-once": """
        count = 0
        for i in range(n):
            n += 1
            count += 1
        return count, n
    """,
    "unpacking": """
        pair = n, (a[0], a[1])
        x, (y, z) = pair
        x, y, z = y, z, x + y
        first = second = pair[1][-1]
        return x, y, z, first + second, len(pair)
    """,
    "targets-are-assigned-left-to-right": """
        a[0], a[n] = a[n], a[0]
        n, a[n] = 1, -1
    """,
    "tuple-carried-by-a-loop": """
        pair = 0, 1
        for _ in range(n): pair = pair[1], pair[0] + pair[1]
        return pair
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_control_flow(device, define, name):
    kernel = define("a, n", PROGRAMS[name])
    for n in range(-1, 8):
        check(device, kernel, sample(8, np.int64), n)


def test_a_local_that_was_never_assigned_is_an_error(device, define):
    with pytest.raises((lr.CompileError, UnboundLocalError)) as caught:
        define("a", "if a[0] > 0:\n    maybe = 1\nreturn lr.i64(maybe)")(device.zeros(1))
    assert_names(caught.value, "maybe")


def clamp(x, low=10, *, high=90):
    if x < low:
        return low
    return min(x, high)


def position(row, value):
    for j in range(len(row)):
        if row[j] >= value:
            return j, True
    return -1, False


def take_next(counter):
    counter[0] += 1
    return counter[0]


def test_plain_helpers_with_defaults_keywords_views_and_early_returns(device, threads):
    @lr.kernel
    def search(a, out):
        for i in out:
            j, found = position(a[i], clamp(i, high=95))
            out[i] = clamp(a[i, j], low=50) if found else -1

    check(device, search, sample((3001, 5), np.int32), np.zeros(3001, np.int32), launches=3)


def test_side_effects_happen_once_and_in_pythons_order(device):
    @lr.kernel
    def evaluate(a, counter):
        a[take_next(counter)] += 10
        a[take_next(counter)] = take_next(counter)
        between = 0 < take_next(counter) < 9
        return (
            counter[0] - take_next(counter),
            between,
            clamp(high=take_next(counter), x=take_next(counter), low=0),
        )

    check(device, evaluate, np.zeros(8, np.int64), np.zeros(1, np.int64))


def test_a_func_is_inlined_for_each_type_and_has_its_own_locals():
    @lr.func
    def twice(x):
        x += x
        return x

    @lr.kernel
    def both(x, y):
        return twice(twice(x)), twice(y), x

    assert repr(both(3, 0.25)) == "(12, 0.5, 3)"


def test_print(device, capfd):
    @lr.kernel
    def show(a, n):
        print("values:", n, a[0], n > 0, (n, 0.5))
        print(f"{n} and {a[0]:.3f}|{n:>4}", n, sep="; ", end="!\n")
        print()
        for i in range(n):
            print(i, end="")

    show(device.array([0.1]), 3)
    device.sync()
    assert capfd.readouterr().out == "values: 3 0.1 True (3, 0.5)\n3 and 0.100|   3; 3!\n\n012"


def test_awkward_text_stays_text(device, define, raises, capfd):
    text = "\"double\" 'single' 100% %s %n */ {braces} \\n é"
    with raises(AssertionError) as caught:
        define("a", f"print({text!r})\nassert a[0] > 0, {text!r}")(device.zeros(1))
    assert capfd.readouterr().out == text + "\n"
    assert text in str(caught.value)


def test_assert(device, raises, threads):
    @lr.kernel
    def validate(a):
        for i in a:
            assert a[i] >= 0, f"negative at {i}"

    a = np.zeros(LARGE)
    validate(device.array(a))
    a[-7] = -1
    with raises(AssertionError, match=f"negative at {LARGE - 7}"):
        validate(device.array(a))


class Diverged(Exception):
    pass


def test_raise_keeps_its_type_its_message_and_earlier_writes(device, raises):
    @lr.kernel
    def step(a, n):
        a[0] = n
        if n == 1:
            raise Diverged(f"after {n} steps")
        if n == 2:
            raise KeyError
        a[0] = -1

    a = device.zeros(1)
    for n, error, message in [(1, Diverged, "after 1 steps"), (2, KeyError, None)]:
        with raises(error, match=message):
            step(a, n)
        assert device.host(a)[0] == n
    step(a, 3)
    assert device.host(a)[0] == -1
