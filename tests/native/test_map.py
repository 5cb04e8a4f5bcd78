"""`kernel.map`: many launches in one native call."""

import _thread
import dataclasses
import itertools
import operator
import pickle
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names, report_of


@lr.kernel
def append_digit(number, digit=9):
    number[0] = number[0] * 10 + digit


def test_rows_run_in_order_with_mixed_signatures(device):
    whole, real = device.zeros(1, np.int64), device.zeros(1)
    assert append_digit.map([(whole, 1), (real, 2.5), [whole, 3], (whole,), (real, np.int8(4))]) is None
    assert (device.host(whole)[0], device.host(real)[0]) == (139, 29)


def test_results_come_back_as_a_list():
    half = lr.kernel(lambda n: None if n % 2 else n // 2)
    assert half.map(zip(range(4))) == [0, None, 1, None]
    assert half.map([]) == []


@pytest.mark.parametrize(
    ("row", "error"),
    [((np.zeros(0), 1), IndexError), (([0], 1), TypeError), ((), TypeError), (np.zeros(1), TypeError)],
    ids=["raises", "bad-argument", "too-few", "not-a-tuple"],
)
def test_a_bad_row_is_named_and_the_earlier_ones_stand(row, error):
    number = np.zeros(1)
    with pytest.raises(error) as caught:
        append_digit.map([(number, 1), (number, 2), row, (number, 4)])
    assert_names("\n".join(caught.value.__notes__), "row 2", "append_digit")
    assert number[0] == 12


def test_an_error_of_the_iterator_passes_through():
    def rows():
        yield np.zeros(1), 1
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        append_digit.map(rows())


def test_a_long_iterator_takes_bounded_memory():
    @lr.kernel
    def count_row(counter, amount):
        counter[0] += amount

    counter = np.zeros(1, np.int64)
    count_row(counter, 0)
    references = sys.getrefcount(counter)
    tracemalloc.start()
    count_row.map((counter, 1) for _ in range(200_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counter[0] == 200_000 == report_of(count_row).launches - 1
    assert peak < 50_000
    assert sys.getrefcount(counter) == references


# No Python runs between the rows below, so the interpreter cannot do these things for `map`.


def test_other_threads_run_during_a_long_map():
    count, a, stops = lr.kernel(lambda a: lr.atomic_add(a[0], 1)), np.zeros(1), []
    count(a)
    most = 20_000_000
    rows = map(operator.itemgetter(0), zip(itertools.repeat((a,), most), iter(stops.__len__, 1), strict=False))
    threading.Timer(0.02, stops.append, [True]).start()
    count.map(rows)
    assert a[0] < most


def test_ctrl_c_stops_a_map_within_a_few_rows(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    count, a = lr.kernel(lambda a: lr.atomic_add(a[0], 1)), np.zeros(1)
    count(a)
    interrupt = filter(None, map(_thread.interrupt_main, [signal.SIGINT]))  # yields no row
    with pytest.raises(KeyboardInterrupt):
        count.map(itertools.chain([(a,)], interrupt, [(a,)] * 1000))
    assert a[0] < 10


@pytest.mark.parametrize("by_value", [False, True])
def test_the_rows_of_a_method_start_with_the_object(by_value):
    @dataclasses.dataclass(slots=True)  # which makes the class a second time
    class Scale:
        borrowed = append_digit

        @lr.kernel
        def add(self, a=1, b=2):
            return 100 * a + b

    scale, number = Scale(), np.zeros(1)
    if by_value:
        scale = pickle.loads(pytest.importorskip("cloudpickle").dumps([scale]))[0]
    assert scale.add.map(iter([(scale, 3, 4), (scale,)])) == [304, 102]
    assert scale.add.map([]) == []
    for row in ((3, 4), ()):
        with pytest.raises(TypeError, match="start each row with it"):
            scale.add.map([row])
    append_digit.map([(number, 1)])
    assert number[0] == 1
