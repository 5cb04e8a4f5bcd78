"""Properties, `__getitem__` and `super()` follow what the launch writes."""

import functools
import time

import numpy as np
import pytest

import lightrt as lr
from tests.support import line_of


class Body:
    def __init__(self):
        self.v, self._mass = np.ones(3), 2.0

    @property
    def speed(self):
        return float(self.v.max())

    @property
    def total(self):
        total = 0.0
        for each in self.v:
            total += each
        return total

    @property
    def mass(self):
        return self._mass

    @mass.setter
    def mass(self, value):
        if value <= 0:
            raise ValueError("a mass is positive")
        self._mass = value

    @property
    def rank(self):
        return self.v.shape[0]

    @property
    def clock(self):
        return time.time() * 0 + self.v[0]

    def __getitem__(self, i):
        return self.v[i]

    def __setitem__(self, i, value):
        self.v[i] = 2 * value

    def step(self, by):
        self.v += by
        return by


class Heavy(Body):
    @property
    def speed(self):
        return super().speed / 2

    def step(self, by):
        return super().step(by * 2) + super(Heavy, self).step(1)  # noqa: UP008


@pytest.mark.parametrize("decorate", [lr.kernel, lr.batch])
@pytest.mark.parametrize("kind", [Body, Heavy])
def test_members_see_the_launchs_writes(decorate, kind):
    def run(body, i):
        before = body.speed
        body[i] += 1
        body.mass *= body.step(3)
        return before, body.speed, body.total, body[i], body.mass

    ours, pythons = kind(), kind()
    assert decorate(run, strict=True)(ours, 1) == run(pythons, 1)
    assert ours._mass == pythons._mass


def test_a_setter_and_a_getter_raise_as_in_python():
    class Inverse(Body):
        inverse = property(lambda self: 1.0 / (self._mass - 1))

    @lr.kernel
    def run(body, mass):
        body.mass = mass
        return body.inverse

    with pytest.raises(ValueError, match="positive"):
        run(body := Inverse(), -1.0)
    with pytest.raises(ZeroDivisionError):
        run(body, 1.0)
    assert body.mass == 1


def test_a_replaced_property_or_method_is_noticed():
    class Changing(Body):
        pass

    run, body = lr.kernel(lambda body: (body.speed, body.step(0))), Changing()
    assert run(body) == (1, 0)
    Changing.speed, Changing.step = property(lambda self: 7.0), lambda self, by: 8
    assert run(body) == (7, 8)
    body.step = lambda by: 9
    assert run(body) == (7, 9)


def test_a_getter_that_does_not_compile_runs_first_and_warns_after_a_write():
    @lr.kernel
    def early(body):
        x = body.clock
        body.v[0] = 5
        return x

    @lr.kernel
    def late(body):
        for i in range(2):
            body.v[i] = body.clock + 1

    assert early(Body()) == 1
    with pytest.warns(UserWarning, match="body.clock.*before the launch") as caught:
        late(Body())
    assert caught[0].lineno == line_of(late, "body.clock")


def test_a_getters_value_may_be_needed_at_compile_time():
    body = Body()
    assert lr.kernel(lambda: lr.Vector.zero(float, body.rank).n)() == 3


def test_getattr_and_hasattr_follow_the_object():
    run, body = lr.kernel(lambda body: (hasattr(body, "drag"), getattr(body, "drag", 0.5)), strict=True), Body()
    assert run(body) == (False, 0.5)
    body.drag = 2.0
    assert run(body) == (True, 2.0)


class Doubled:
    def __get__(self, instance, owner=None):
        return 2 * instance.body._mass

    def __set__(self, instance, value):
        instance.body._mass = value / 2


class Wrapper:
    doubled = Doubled()

    def __init__(self):
        self.body = Body()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.body, name)

    def __len__(self):
        return int(self.body._mass)

    @functools.cached_property
    def first(self):
        return self._mass + 100


def test_wrappers_descriptors_and_cached_properties_see_the_launchs_writes():
    def run(wrapper):
        wrapper.doubled += 2
        while wrapper.mass < 6:
            wrapper.body.mass += 1
        return wrapper.doubled, wrapper.first, len(wrapper), wrapper.step(1), wrapper.speed

    ours, pythons, batch = Wrapper(), Wrapper(), lr.batch(run)
    assert [batch(ours), batch(ours), ours.first] == [run(pythons), run(pythons), pythons.first]
