"""Functions and classes with no decorator of Taichi's, which a kernel calls. Their meaning is Python's."""

import functools
import random
import statistics
from typing import ClassVar

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

pytestmark = pytest.mark.usefixtures("default_options")


def halves(n):
    total = 0
    for k in range(n):
        total += 0.5**k
    return total


def horner(x):
    result = 0
    for coefficient in (1, 2, 3):
        result = result * x + coefficient
    return result


def powers(x):
    found = [0]
    found[0] = x
    for _ in range(3):
        found.append(found[-1] * x)
    return sum(found)


def last_is_kept(x):
    for k in range(4):
        scaled = k * x
    return scaled + k


def long_loop(x):
    total = 0
    for _ in range(20_000):
        total += x
    return total


def by_condition(x):
    result = 0
    if x > 0:
        result = x
    return result


def push(items, item):
    items.append(item)


def replace_list(items):
    items = [9]
    items.append(9)


def shares_a_list(x):
    items = []
    for k in range(2):
        push(items, x + k)
    replace_list(items)
    return sum(items)


@pytest.mark.parametrize("helper", [horner, powers, last_is_kept, long_loop, by_condition, shares_a_list])
def test_a_helper_gives_what_python_gives(helper):
    @ti.kernel
    def run(x: float) -> float:
        return helper(x)

    assert run(0.75) == helper(0.75)


def test_a_decorated_helper_still_keeps_the_first_type():
    @ti.func
    def typed(x):
        total = 0
        total += x
        return total

    @ti.kernel
    def inner(x: float) -> float:
        total = 0
        total += x
        return total

    def plain(x):
        return typed(x) + x

    @ti.kernel
    def run(x: float) -> float:
        return plain(x) + inner(x)

    assert run(1.5) == 3.5


def test_loops_over_constants_give_a_constant():
    def bits(n):
        count = 0
        while n > 1:
            n //= 2
            count += 1
        return count

    @ti.kernel
    def run() -> float:
        return ti.Vector.one(float, bits(8) + int(halves(3))).sum() * halves(3)

    assert run() == 4 * 1.75


def test_a_method_sees_members_that_change():
    @ti.data_oriented
    class Body:
        def __init__(self):
            self.masses = [0.5, 0.25]

        def mass(self):
            total = 0
            for each in self.masses:
                total += each
            return total

        @ti.kernel
        def weigh(self) -> float:
            return self.mass()

    body = Body()
    assert body.weigh() == 0.75
    body.masses[1] = 2.0
    assert body.weigh() == 2.5


def test_python_runs_what_does_not_compile_once_for_each_set_of_arguments():
    calls = []

    def setting(key):
        calls.append(key)
        try:
            return {"a": 2}[key]
        except KeyError:
            return 0.5

    def odd(n):
        yield from range(1, n, 2)

    cached = functools.cache(lambda n: 1 / n)

    @ti.kernel
    def run(key: ti.template()) -> float:
        return setting(key) + cached(4) + statistics.median([1, 10, 100]) + sum(odd(6))

    assert [run("a"), run("b"), run("a")] == [21.25, 19.75, 21.25]
    assert calls == ["a", "b"]


def test_what_python_cannot_run_for_a_kernel_is_an_error():
    x = ti.field(float, 2)

    def first(default):
        try:
            return x[0]
        except IndexError:
            return default

    def sorts(items):
        items.sort()

    @ti.kernel
    def reads_a_field() -> float:
        return first(1.0)

    @ti.kernel
    def passes_a_variable(y: float) -> float:
        return first(y)

    @ti.kernel
    def changes_a_list():
        items = ti.static([2, 1])
        sorts(items)

    with pytest.raises(lr.CompileError, match=r"cannot use a field's elements.*the `try` statement"):
        reads_a_field()
    with pytest.raises(lr.CompileError, match="the `try` statement"):
        passes_a_variable(1.0)
    with pytest.raises(lr.CompileError, match="changes a list"):
        changes_a_list()


@pytest.mark.parametrize("module", [random, np.random])
def test_pythons_random_number_is_drawn_once_with_a_warning(module):
    @ti.kernel
    def draw() -> ti.f64:
        return ti.f64(module.random())

    module.seed(3)
    expected = module.random()
    module.seed(3)
    with pytest.warns(UserWarning, match=r"use ti\.random"):
        assert draw() == draw() == expected


class Line:
    SCALE: ClassVar[int] = 2

    def __init__(self, origin, direction):
        super().__init__()
        self.origin, self._direction = origin, direction

    def at(self, t):
        return self.origin + t * self._direction

    @property
    def end(self):
        return self.at(self.SCALE)

    def __add__(self, shift):
        return Line(self.origin + shift, self._direction)


@ti.data_oriented
class Ray(Line):
    def __init__(self, origin, direction, bounces=0):
        super().__init__(origin, direction)
        self.bounces = bounces

    @ti.func
    def advance(self, t):
        self.origin = self.at(t)
        self.bounces += 1


def test_a_kernel_makes_and_changes_objects(on_device):
    out = ti.Vector.field(4, float, 3)

    @ti.func
    def camera(x):
        return Ray(ti.Vector([x, 0.0]), direction=ti.Vector([1.0, 0.5]))

    @ti.func
    def step(ray):
        ray.advance(1)

    @ti.kernel
    def trace():
        for i in out:
            ray = camera(i)
            for _ in range(i):
                step(ray)
            if i == 2:
                ray.origin.y += 10
            out[i] = [*(ray + 100).end, ray.bounces, isinstance(ray, Line)]

    trace()
    assert out.to_numpy().tolist() == [[102, 101, 0, 1], [104, 101.5, 1, 1], [106, 112, 2, 1]]


def test_what_an_object_cannot_do_is_an_error():
    @ti.kernel
    def misspelt(x: float) -> float:
        return Line(x, x).start

    @ti.kernel
    def two_names(x: float) -> float:
        a = Line(x, x)
        b = a
        b.origin = 1.0
        return a.origin

    @ti.kernel
    def changed_in_the_next_turn(x: float) -> float:
        a, b = Line(x, x), Line(x, x)
        for _ in ti.static(range(2)):
            a.origin += 1.0
            x += b.origin
            b = a
        return x

    with pytest.raises(lr.CompileError, match="a Line that the kernel has made has no attribute 'start'"):
        misspelt(1.0)
    with pytest.raises(lr.CompileError, match="second name"):
        two_names(1.0)
    with pytest.raises(lr.CompileError, match="second name"):
        changed_in_the_next_turn(1.0)
