"""What a program means depends on its values, and never on the names or the syntax that reach them."""

import numpy as np
import pytest

import lightrt as lr
from lightrt import atomic_add as bump
from lightrt import static as now

from ..support import LARGE, report_of, sample


@pytest.mark.parametrize(
    "update",
    [
        "h[k] = h[k] + 1",
        "h[k] = 1 + h[k]",
        "h[k] = h[k] + 3 - 2",
        "h[keys[i] % 4] = h[keys[i] % 4] + 1",
        "h[k] = h[keys[i] % 4] + 1",
        "old = h[k]; h[k] = old + 1",
        "same = h; same[k] = h[k] + 1",
        "h[k] = successor(h[k])",
        "increment(h, k)",
        "add(h[k], 1)",
    ],
)
def test_no_spelling_of_an_update_loses_counts(device, load_module, update):
    module = load_module(f"""
        add = lr.atomic_add

        def successor(x):
            return x + 1

        def increment(array, index):
            array[index] = array[index] + 1

        @lr.kernel
        def count(keys, h):
            for i in keys:
                k = keys[i] % 4
                {update}
    """)
    lr.set_num_threads(4)
    keys, h = sample(LARGE, np.int64), device.zeros(4, np.int64)
    module.count(device.array(keys), h)
    assert device.host(h).tolist() == np.bincount(keys % 4).tolist()
    assert not report_of(module.count).serial_loops
    assert "store h" not in module.count.inspect_ir()


def test_a_component_that_is_read_and_stored_is_an_update():
    @lr.kernel
    def count(keys, h):
        for i in keys:
            h[keys[i]].y = 1 + h[keys[i]].y

    lr.set_num_threads(4)
    keys, h = sample(LARGE, np.int64, high=4), lr.Vector.field(2, lr.f64, 4)
    count(keys, h)
    assert h.to_numpy()[:, 1].tolist() == np.bincount(keys).tolist()


def test_an_atomic_changes_a_local_under_any_name():
    @lr.kernel
    def triangle(n):
        total, pair = 0, lr.Vector([0, 0])
        for i in range(n):
            bump(total, i)
            if i % 2:
                bump(pair[1], 1)
        return total, pair[1], total + bump(total, 5) + total

    assert triangle(10) == (45, 5, 45 + 45 + 50)


def test_a_function_that_is_only_named_like_an_atomic_is_a_helper():
    def atomic_number(protons, charge):
        return protons

    carbon = 6
    assert lr.kernel(lambda: atomic_number(carbon, 0))() == 6


def test_static_unrolls_under_any_name():
    @lr.kernel
    def total(pair):
        result = 0.0
        for j in now(range(2)):
            result += pair[j]
        return result

    assert total((1, 2.5)) == 3.5


class Solver:
    linear__tol = 1
    __tol = 2

    def tolerances(self):
        return self.linear__tol, self.__tol, self.__twice()

    def __twice(self):
        return 2 * self.__tol


class Refined(Solver):
    __tol = 3

    def tolerances(self):
        __local = self.__tol
        return *super().tolerances(), __local, self._Solver__tol


def test_a_private_name_belongs_to_the_class_that_spells_it():
    assert lr.kernel(Refined.tolerances)(Refined()) == (1, 2, 4, 3, 2)


def test_an_element_of_the_iterations_own_is_rounded_as_written(device):
    @lr.kernel
    def cancel(a, big):
        for i in a:
            a[i] = a[i] + big - big

    a = device.array([1.0, 2.0])
    cancel(a, 1e17)
    assert device.host(a).tolist() == [0, 0]


@pytest.mark.parametrize("other", ["2", "3"])
def test_a_conditional_subscript_that_is_written_twice(define, other):
    """Only where the two are the same is it an update."""
    kernel = define(
        "keys, h",
        f"""
        for i in range(len(keys)):
            h[keys[i] + 1 if keys[i] > 0 else 2] = h[1 + keys[i] if 0 < keys[i] else {other}] + 1
        """,
    )
    keys = np.arange(400_000) % 2 * 4
    kernel(keys, h := np.zeros(6, np.int64))
    assert h.tolist() == [0, 0, 200_000 if other == "2" else 1, 0, 0, 200_000]
    assert bool(report_of(kernel).serial_loops) == (other == "3")


def test_min_of_an_iterations_own_element_treats_nan_as_python_does(device):
    @lr.kernel
    def cap(a):
        for i in a:
            a[i] = min(1.0, a[i])

    cap(a := device.array([np.nan, 0.5, 2.0]))
    assert device.host(a).tolist() == [1, 0.5, 1]
