"""What Python evaluates at compile time is guarded, and a constant that becomes an argument gives the same answer."""

import dataclasses
import enum
import math
import types
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import lightrt as lr


@dataclasses.dataclass(order=True)
class Fluid:
    viscosity: float


def test_a_comparison_of_objects_follows_their_contents():
    fluid, water, wanted, present, table = Fluid(1), Fluid(1), {"wind"}, {"wind", "rain"}, {"a": 1}

    def compare():
        return fluid == water, fluid > water, fluid in [water], wanted < present, "wind" in present, table == {"a": 1}

    kernel = lr.kernel(compare)
    for _ in range(3):
        assert kernel() == compare()
        fluid.viscosity += 1
        present ^= {"wind"}
        table["a"] += 1


def test_state_stops_only_a_comparison_that_could_read_it():
    fluid, water, forces, table, counts = Fluid(1), Fluid(2), {"wind"}, {"a": 1}, {"steps": 0}

    @lr.kernel
    def step():
        counts["steps"] += 1
        return "wind" in forces, table == {"a": 1}

    @lr.kernel
    def thicken():
        fluid.viscosity += 1
        return fluid == water

    assert step() == (True, True)
    forces.clear()
    assert (step(), counts) == ((False, True), {"steps": 2})
    with pytest.raises(lr.CompileError, match="cannot see what the launch assigns"):
        thicken()
    assert fluid.viscosity == 1


@pytest.mark.parametrize("two", [Fraction(2), Decimal(2), np.float16(2), np.longdouble(2)], ids=repr)
def test_a_number_of_another_class_compares_as_it_does_in_python(two):
    assert lr.kernel(lambda: (two == 2, two != 2, 3 > two, two in (1, 2)))() == (True, False, True, True)  # noqa: SIM300


def test_a_list_never_equals_a_tuple():
    as_list, as_tuple = [2, 3], (2, 3)
    assert lr.kernel(lambda a: (a.shape == as_list, a.shape == as_tuple))(np.ones((2, 3))) == (False, True)


class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 2


@pytest.mark.parametrize("gear", [Gear.LOW, Gear.HIGH])
def test_an_int_enum_is_a_member_and_a_number(gear):
    def read(gear):
        return gear is Gear.HIGH, gear is not Gear.LOW, gear == 2, gear + 1

    assert lr.kernel(read)(gear) == read(gear)


EXPRESSIONS = [
    "10 ** c.n", "2.0 ** c.n", "x ** c.n", "c.w ** c.n", "c.w ** 3", "x ** c.w", "pow(c.n, 2)", "c.n ** 30 % 1000",
    "x * (c.w / 3)", "x * c.w * c.w", "x / c.w", "x + c.n / 7", "x * math.sqrt(abs(c.w))", "x * math.exp(c.w)",
    "x * np.sin(c.w)", "x * abs(-c.w)", "x * max(c.w, c.n)", "x * min(c.n, 1)", "x < c.w", "x * round(c.w, 2)",
    "c.n // 2", "c.n % 3", "7 // c.n", "c.w // 0.3", "c.w % 0.3", "1 << abs(c.n) * 11 >> 30", "x * float(c.n)",
    "x * int(c.w)", "(c.w if c.n > 0 else 1) * x", "(c.n or 0.5) * x", "u + c.n", "u > c.n", "u * c.w", "c.n == c.w",
]  # fmt: skip


@pytest.mark.parametrize("default_fp", [np.float64, np.float32])
def test_a_captured_number_gives_the_same_bits_once_it_is_an_argument(load_module, default_fp):
    results = ",\n".join(EXPRESSIONS)
    module = load_module(f"def evaluate(x, u):\n    return ({results})")
    arguments = np.float32(1.7), np.uint8(200)

    def answers(kernel, n, w):
        module.c = types.SimpleNamespace(n=n, w=w)
        return dict(zip(EXPRESSIONS, map(repr, kernel(*arguments)), strict=True))

    changing = lr.kernel(module.evaluate, default_fp=default_fp)
    answers(changing, 1, 1.0)
    for n, w in [(-2, 0.1), (3, -math.pi)]:
        assert answers(changing, n, w) == answers(lr.kernel(module.evaluate, default_fp=default_fp), n, w)


def test_a_reduction_by_a_constant_that_changes_nothing_is_still_one(device):
    factor, bonus = 1, 0

    @lr.kernel
    def tally(a):
        product, total = 3, 4
        for i in a:
            a[i] = 1
            product *= factor
            total += bonus
        return product, total

    assert tally(device.zeros(5, np.int64)) == (3, 4)


def test_an_attribute_of_a_string_does_not_go_stale():
    class Unit(str):
        pass

    metre, length = Unit("m"), lr.kernel(lambda unit: unit.size * len(unit.upper()))
    for metre.size in (1.0, 2.0):
        assert length(metre) == metre.size
