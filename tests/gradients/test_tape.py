"""`lr.Tape`."""

import gc
import threading
import weakref

import numpy as np
import pytest

import lightrt as lr
from tests.gradients.differences import assert_close, differences, numbers


@lr.kernel
def grow(x, rate, dt):
    for i in x:
        x[i] += dt * rate[i] * x[i] * (1 - x[i])


@lr.kernel
def squares(x):
    total = 0.0
    for i in x:
        total += x[i] ** 2
    return total


@lr.kernel
def doubled(x):
    return 2 * x * x


def grown(x, rate):
    for _ in range(20):
        grow(x, rate, 0.1)
    return x


def test_overwritten_arrays_and_a_seed(device):
    start, rate, seed = numbers(4), numbers(4, seed=1), numbers(4, seed=2)
    x, on_device = device.array(start), device.array(rate)
    with lr.Tape() as tape:
        grown(x, on_device)
    for _ in range(2):  # asking changes nothing
        by_x, by_rate = tape.gradient(x, [x, on_device], seed=device.array(seed))
        assert_close(device.host(by_x), seed @ differences(grown, start, rate))
        assert_close(device.host(by_rate), seed @ differences(grown, start, rate, by=1))
    assert_close(device.host(x), grown(start, rate), 1e-12)


def test_floats_are_followed_through_python_and_into_launches():
    def loss(x, rate):
        total = 0.0
        for _ in range(3):
            grow(x, rate, 1 / (1 + squares(x)))
            total += np.int64(2) * abs(-squares(x)) ** 0.5 + np.float64(3) * np.log(squares(x))
        return total

    x, rate = numbers(4), numbers(4, seed=1)
    expected = differences(loss, x, rate, by=1)
    with lr.Tape() as tape:
        total = loss(x, rate)
    assert_close(tape.gradient(total, rate), expected)
    assert type(lr.stop_gradient(total)) is float


def test_new_arrays_and_views_of_them():
    def loss(x):
        return squares(doubled(doubled(x)[::-2]))

    with lr.Tape() as tape:
        total = loss(x := numbers(5))
    assert_close(tape.gradient(total, x), differences(loss, x), 1e-5)


def test_a_change_by_python_is_refused_only_if_the_gradient_depends_on_it():
    x, rate = numbers(4), numbers(4, seed=1)
    with lr.Tape() as tape:
        grow(x, rate, 0.1)
        rate *= 2
        grow(x, rate, 0.1)
        total = squares(x)
    assert tape.gradient(total, x).all()
    with pytest.raises(RuntimeError, match="Python changed an array before launch 2"):
        tape.gradient(total, rate)


def test_the_launch_that_passes_the_budget_is_whole():
    x, plain, rate, launches = numbers(4), numbers(4), numbers(4, seed=1), 0
    with pytest.raises(MemoryError, match="memory budget"), lr.Tape(memory_budget=5000) as tape:
        for launches in range(1, 1000):  # noqa: B007
            grow(x, rate, 0.1)
    for _ in range(launches):
        grow(plain, rate, 0.1)
    assert launches > 5 and (x == plain).all()
    with pytest.raises(RuntimeError, match="has failed"):
        tape.gradient(x, rate, seed=1.0)


def test_another_thread_is_not_recorded():
    x, rate = numbers(4), numbers(4, seed=1)
    with lr.Tape() as tape:
        other = threading.Thread(target=grown, args=(x, rate))
        other.start()
        other.join()
        total = squares(x)
    assert (tape.gradient(total, {"x": x})["x"] == 2 * x).all()
    with pytest.warns(UserWarning, match="sees only its own thread's launches"):
        assert not tape.gradient(total, rate).any()


def test_a_tape_lets_go_of_its_arrays_though_its_loss_is_kept():
    with lr.Tape() as tape:
        total = squares(x := numbers(4))
    held = weakref.ref(x)
    del x
    assert held() is not None
    del tape
    gc.collect()
    assert held() is None and total > 0


def test_mistakes():
    x = numbers(4)
    with lr.Tape() as tape:
        total = squares(x)
        with pytest.raises(RuntimeError, match="do not nest"), lr.Tape():
            pass
    with pytest.raises(TypeError, match="the target is a float that this tape has not followed"):
        tape.gradient(float(total), x)
    with pytest.raises(ValueError, match="no launch under the tape has used the target"):
        tape.gradient(np.ones(1), x)
    with pytest.raises(TypeError, match="has not followed"):
        lr.Tape().gradient(total, x)
    with pytest.raises(ValueError, match="needs a seed"):
        tape.gradient(x, x)


def test_what_numpy_would_drop_is_refused():
    with lr.Tape(), pytest.raises(TypeError, match=r"through this use of np\.multiply"):
        np.ones(2) * squares(numbers(2))


def test_a_float_is_followed_through_an_object():
    class Meter:
        reading = 1.0

        @lr.kernel
        def read(self, x):
            self.reading *= x[0]

    meter, x = Meter(), np.array([2.0])
    with lr.Tape() as tape:
        for _ in range(3):
            meter.read(x)
    assert (meter.reading, tape.gradient(meter.reading, x).tolist()) == (8.0, [12.0])


def test_a_fields_own_fill_and_copy_are_followed():
    x, y = lr.field(float, 1), lr.field(float, 1)
    x[0] = 3.0
    with lr.Tape() as tape:
        y.copy_from(x)
        total = squares(y)
        y.fill(3.0)
        total += squares(y)
    assert tape.gradient(total, x).tolist() == [6.0]
