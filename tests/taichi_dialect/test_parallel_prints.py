"""A print under a condition leaves one of Taichi's loops parallel."""

import sys

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

N = 1 << 19


@pytest.fixture(autouse=True)
def _defaults():
    yield
    ti.reset()


def is_parallel(kernel):
    return "parallel " in kernel.inspect_ir()


@ti.kernel
def report_negatives(x: ti.types.ndarray(), y: ti.types.ndarray()):
    print("before")
    for i in x:
        y[i] = ti.sqrt(ti.abs(x[i]))
        if x[i] < 0:
            print(i, x[i])
        assert x[i] != 7
    print("after")


def negative_at(places, length=N):
    x = np.ones(length, np.float32)
    x[places] = -4
    return x


def lines_for(places):
    return ["before", *(f"{i} {-4.0}" for i in places)]


def shown(capsys):
    """With each number as Python writes it."""
    lines = (line.split() for line in capsys.readouterr().out.splitlines())
    return [f"{words[0]} {float(words[1])}" if len(words) == 2 else words[0] for words in lines]


def test_every_print_is_shown(device, capsys):
    places = range(3, 2000, 97)
    x, y = device.array(negative_at(places, 2000)), device.zeros(2000, np.float32)
    report_negatives(x, y)
    device.sync()
    first, *middle, last = shown(capsys)
    assert ([first, *sorted(middle, key=lambda line: int(line.split()[0]))], last) == (lines_for(places), "after")
    assert is_parallel(report_negatives) and device.host(y).sum() == 2000 + len(places)


def test_threads_print_in_the_order_of_the_loop(threads, capsys):
    places = range(5, N, 1013)
    for _ in range(3):
        report_negatives(negative_at(places), np.zeros(N, np.float32))
        assert shown(capsys) == [*lines_for(places), "after"]


def test_a_failure_comes_after_the_earlier_prints_and_instead_of_the_later(threads, capsys):
    ti.init(debug=True)
    x = negative_at(range(5, N, 1013))
    x[N // 2] = 7
    with pytest.raises(AssertionError):
        report_negatives(x, np.zeros_like(x))
    assert shown(capsys) == lines_for(range(5, N // 2, 1013))


def test_more_prints_than_can_be_held_are_all_shown(capsys):
    lr.set_num_threads(4)
    report_negatives(negative_at(slice(None, None, 3)), np.zeros(N, np.float32))
    assert sorted(shown(capsys)) == sorted([*lines_for(range(0, N, 3)), "after"])


@pytest.mark.parametrize("step", [3, 1013], ids=["while the loop runs", "after it"])
def test_an_error_in_printing_ends_the_launch(monkeypatch, step):
    class Closing:
        writes = 0

        def write(self, text):
            self.writes += 1
            if self.writes > 20:
                raise BrokenPipeError

    lr.set_num_threads(4)
    y = np.zeros(N, np.float32)
    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        patch.setattr(sys, "stdout", Closing())
        report_negatives(negative_at(slice(None, None, step)), y)
    report_negatives(np.full(N, 9, np.float32), y)
    assert (y == 3).all()


def test_a_loop_that_always_prints_runs_in_order(device, capsys):
    @ti.kernel
    def dump(x: ti.types.ndarray()):
        for i in x:
            for j in range(2):
                print(x[i] + j)

    dump(device.array([10, 20], np.int32))
    device.sync()
    assert capsys.readouterr().out.split() == ["10", "11", "20", "21"] and not is_parallel(dump)
