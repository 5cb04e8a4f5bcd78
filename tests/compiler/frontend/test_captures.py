"""Nothing that a kernel captures goes stale."""

import types

import numpy as np
import pytest

import lightrt as lr

from ...support import report_of

MODULE = """
import types

class Settings:
    gain = 1

scale = 1
config = types.SimpleNamespace(dt=1, inner=types.SimpleNamespace(dt=1))
settings = Settings()
weights = [0, 1]
pair = (0, 1)
library = types.ModuleType("library")
library.constant = 1

def scaled():
    return scale

def constant(value):
    def helper():
        return value
    return helper

helper = constant(1)
"""


@pytest.mark.parametrize(
    ("read", "rebind"),
    [
        ("scale", "scale = {}"),
        ("scaled()", "scale = {}"),
        ("lr.static(scale)", "scale = {}"),
        ("config.dt", "config.dt = {}"),
        ("config.dt", "config = types.SimpleNamespace(dt={})"),
        ("config.inner.dt", "config.inner = types.SimpleNamespace(dt={})"),
        ("settings.gain", "Settings.gain = {}"),
        ("settings.gain", "settings.gain = {}"),
        ("library.constant", "library.constant = {}"),
        ("weights[1]", "weights[1] = {}"),
        ("weights[-1]", "weights.append({})"),
        ("pair[1]", "pair = (0, {})"),
        ("helper()", "helper = constant({})"),
    ],
)
def test_rebinding_takes_effect_at_the_next_launch(load_module, read, rebind):
    module = load_module(f"{MODULE}\n@lr.kernel\ndef read():\n    return {read}\n")
    assert module.read() == module.read() == 1
    for value in (2, 3, 2.5):
        exec(rebind.format(value), vars(module))
        assert repr(module.read()) == repr(module.read()) == repr(value)


def test_a_number_that_keeps_changing_becomes_an_argument():
    @lr.kernel
    def now():
        return time

    for step in range(200):
        time = step / 4
        assert now() == time
    assert report_of(now).compiles <= 2
    assert report_of(now).slow_launches <= 2


def test_a_captured_number_still_yields_to_float32_once_it_has_changed():
    @lr.kernel
    def scale(x):
        return x * factor

    for tenths in (1, 3, 7):
        factor = tenths / 10
        assert scale(np.float32(1.1)) == float(np.float32(1.1) * factor)


def test_a_captured_array_is_a_hidden_argument(device):
    @lr.kernel
    def bump():
        for i in table:
            table[i] += 1

    tables = [device.zeros(3), device.zeros(5), device.zeros(2, np.int8)]
    for k in (0, 1, 0, 2):
        table = tables[k]
        bump()
    assert [device.host(table).tolist() for table in tables] == [[2] * 3, [1] * 5, [1] * 2]
    assert report_of(bump).compiles == 2


def test_a_captured_array_may_overlap_an_argument(device):
    table = device.zeros(1000)

    @lr.kernel
    def follow(out):
        for i in range(len(out)):
            out[i] = table[i] + 1

    follow(device.zeros(999))
    follow(table[1:])
    np.testing.assert_array_equal(device.host(table), np.arange(1000))


def test_a_captured_list_is_unrolled_as_it_is_now():
    coefficients = [1, 2]

    @lr.kernel
    def horner(x):
        result = 0
        for coefficient in coefficients:
            result = result * x + coefficient
        return result

    assert horner(10) == 12
    coefficients.append(3)
    assert horner(10) == 123
    coefficients[0] = 9
    assert horner(10) == 923


def test_methods_read_their_own_object_at_each_launch(device):
    class Particles:
        def __init__(self, speed):
            self.position, self.speed = device.zeros(2), speed

        def distance(self, dt):
            return self.speed * dt

        @lr.kernel
        def advance(self, dt=1.0):
            for i in self.position:
                self.position[i] += self.distance(dt)

    slow, fast = Particles(1.0), Particles(10.0)
    slow.advance()
    fast.advance(dt=2.0)
    old, slow.position, slow.speed = slow.position, device.zeros(3), 5.0
    Particles.advance(slow)
    assert [device.host(a).tolist() for a in (old, slow.position, fast.position)] == [
        [1, 1],
        [5, 5, 5],
        [20, 20],
    ]


def test_kernels_from_one_factory_keep_their_own_captures():
    def make(operation, amount):
        @lr.kernel
        def apply(x):
            return operation(x, amount)

        return apply

    kernels = [make(min, 1), make(min, 2), make(max, 7)]
    assert [kernel(5) for kernel in kernels * 2] == [1, 2, 7] * 2


def test_a_global_may_come_to_shadow_a_builtin(load_module):
    module = load_module("@lr.kernel\ndef pick(x, y):\n    return min(x, y)\n")
    assert module.pick(1, 2) == 1
    module.min = max
    assert module.pick(1, 2) == 2


def test_a_deleted_attribute_is_an_error_not_its_old_value():
    config = types.SimpleNamespace(dt=1)

    @lr.kernel
    def read():
        return lr.i64(config.dt)

    assert read() == 1
    del config.dt
    with pytest.raises((lr.CompileError, AttributeError), match="dt"):
        read()
    config.dt = 2
    assert read() == 2


def test_what_static_computes_from_a_call_is_frozen():
    upcoming = iter([1, 2, 3])

    @lr.kernel
    def frozen():
        return lr.static(next(upcoming))

    assert len({frozen() for _ in range(5)}) == 1


def test_a_range_with_the_same_items_is_not_the_same_range():
    @lr.kernel
    def bounds():
        return span.start, span.stop, span.step

    for span in (range(0, 10, 3), range(0, 11, 3), range(0), range(5, 5), range(1), range(0, 1, 2)):
        assert bounds() == (span.start, span.stop, span.step)
