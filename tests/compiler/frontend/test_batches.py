"""A batch gives what its plain function gives, or is refused with its line."""

import itertools
import math
import sys
import threading
import types

import numba
import numpy as np
import pytest

import lightrt as lr

from ...support import LARGE, assert_names, line_of, report_of, sample


@lr.kernel
def axpy(a, x, y):
    for i in x:
        y[i] += a * x[i]


@lr.kernel
def dot(x, y):
    total = 0.0
    for i in x:
        total += x[i] * y[i]
    return total


@lr.kernel
def smooth(source, target):
    for i in range(1, len(source) - 1):
        target[i] = (source[i - 1] + source[i] + source[i + 1]) / 3


@lr.kernel
def put(a, i, value=1.0):
    a[i] = value


@pytest.fixture
def agrees(device):
    """Calls a function directly and as a batch, on copies of the same arrays, and compares all that comes of it."""
    batches = {}

    def on_host(value):
        if isinstance(value, tuple):
            return tuple(map(on_host, value))
        return device.host(value) if hasattr(value, "shape") else value

    def outcome(function, args):
        placed = tuple(device.array(each) if isinstance(each, np.ndarray) else each for each in args)
        try:
            result = function(*placed)
            device.sync()
        except (ArithmeticError, IndexError, ValueError) as error:
            result = type(error)
        return type(result), on_host(result), on_host(placed)

    def agrees(function, *args):
        batch = batches.setdefault(function, lr.batch(function))
        expected = outcome(function, args)
        np.testing.assert_equal(outcome(batch, args), expected)
        return expected[1]

    return agrees


def test_arrays_lengths_and_scalars_may_differ_between_calls(agrees):
    def advance(steps, dt, x, v):
        t = 0.0
        for _ in range(steps):
            axpy(dt / 2, x, v)
            axpy(-math.cos(t) * dt / len(x), v, x)
            t += dt
        return t

    for steps, dt, n in [(3, 0.1, 5), (0, 0.5, 1), (7, 0.25, 100), (2, 1, 9), (2, 0.1, LARGE)]:
        agrees(advance, steps, dt, sample(n), sample(n, seed=1))


@pytest.mark.parametrize("sweeps", [0, 1, 4, 5])
def test_buffers_swap(agrees, sweeps):
    def relax(sweeps, a, b):
        for _ in range(sweeps):
            smooth(a, b)
            a, b = b, a
        return a

    agrees(relax, sweeps, sample(20), np.zeros(20))


def test_a_returned_array_is_the_argument_itself(device):
    @lr.batch
    def swapped(times, a, b):
        for _ in range(times):
            a, b = b, a
        return a, b

    a, b = device.zeros(3), device.zeros(4)
    first, second = swapped(3, a, b)
    assert first is b
    assert second is a


def test_results_feed_launches_and_end_loops(agrees):
    def shrink(x, tolerance):
        rounds = 0
        while (size := dot(x, x)) > tolerance:
            axpy(-1 / (1 + 1 / math.sqrt(size)), x, x)
            rounds += 1
        return rounds, size

    assert agrees(shrink, sample(10), 1e-3)[0] > 3


def test_each_kind_of_result_comes_through(agrees):
    @lr.kernel
    def classify(a, n):
        if n < 0:
            return False, -1, 0j
        return True, n, a[0] + 2j

    def collect(a, n):
        found, where, value = classify(a, n)
        return found, where + 1, value * 2

    for n in (-1, 4):
        agrees(collect, np.ones(2, np.float32), n)


def test_views_keywords_defaults_and_helpers(agrees):
    def twice(kernel, *args):
        for _ in range(2):
            kernel(*args)

    def step(grid):
        for row in grid[1:]:
            twice(axpy, 0.5, grid[0], row)
        axpy(y=grid[:, 0], x=grid[::-1, 1], a=2)
        put(grid.T[2], i=-1)

    agrees(step, sample((4, 3)))


def test_batches_nest(agrees):
    @lr.batch
    def inner(x, y):
        axpy(1.5, x, y)
        return dot(y, y)

    def outer(x, y):
        return sum(inner(x, y) for _ in range(3))

    agrees(outer, sample(6), sample(6, seed=2))


def test_captured_lists_unroll_and_nothing_goes_stale(device):
    config = types.SimpleNamespace(gain=2.0)
    layers = [device.array([1.0]), device.array([1.0, 2.0])]

    @lr.kernel
    def amplify(a):
        for i in a:
            a[i] *= config.gain

    @lr.batch
    def amplify_all():
        for layer in layers:
            amplify(layer)

    amplify_all()
    config.gain = 3.0
    layers[0] = device.array([5.0, 5.0])
    layers.append(device.array([7.0]))
    amplify_all()
    config.gain = 0.5
    amplify_all()
    assert [device.host(each).tolist() for each in layers] == [[7.5, 7.5], [3.0, 6.0], [10.5]]


def test_several_arrays_are_passed_as_a_tuple():
    @lr.batch
    def put_each(arrays):
        for a in arrays:
            put(a, 0)

    arrays = [np.zeros(1), np.zeros(1, np.int32)]
    with pytest.raises(TypeError, match="list of arrays; pass them as a tuple"):
        put_each(arrays)
    put_each(tuple(arrays))
    assert arrays == [1, 1]


def test_a_rebound_kernel_takes_effect(device):
    chosen = put

    @lr.batch
    def run(a):
        chosen(a, 0)

    a = device.zeros(1)
    run(a)
    chosen = lr.kernel(lambda a, i: lr.atomic_add(a[i], 10))
    run(a)
    assert device.host(a)[0] == 11


def test_methods_launch_methods(device):
    class Counter:
        def __init__(self, step):
            self.value, self.step = device.zeros(1), step

        @lr.kernel
        def tick(self):
            self.value[0] += self.step

        @lr.batch
        def run(self, times):
            for _ in range(times):
                self.tick()

    counters = Counter(1.0), Counter(10.0)
    for each in counters:
        each.run(3)
    assert [device.host(each.value)[0] for each in counters] == [3, 30]
    assert report_of(Counter.run).compiles == 1


def test_templates_and_annotations_apply(agrees):
    @lr.kernel
    def poly(a, degree: lr.template(), scale: lr.f32, index: lr.i8):
        for k in lr.static(range(degree)):
            a[index] += scale**k

    def run(a, index):
        poly(a, 3, 0.1, index)
        poly(a, 2, 7, 1)

    agrees(run, np.zeros(3), 2)
    assert agrees(run, np.zeros(3), 128) is OverflowError


def test_numba_kernels_are_launched():
    @lr.kernel
    @numba.njit
    def largest(a):
        if not len(a):
            raise ValueError("empty")
        return np.max(a)

    @lr.kernel
    def shift(a, by):
        a[:] = a - by

    @lr.batch
    def normalise(a):
        shift(a, largest(a))

    a = np.array([1.0, 5.0, 2.0])
    normalise(a)
    assert a.tolist() == [-4, 0, -3]
    with pytest.raises(ValueError, match="empty"):
        normalise(a[:0])


def test_kernels_are_not_compiled_again(monkeypatch):
    from lightrt.backends.cpu import jit

    weights = np.full(3, 0.375)

    @lr.kernel
    def weigh(source, target, by):
        for i, j in source:
            target[i, j] = source[i, j] * weights[j] * by

    @lr.batch
    def weigh_often(a, b):
        for _ in range(3):
            weigh(a, b, 2.0)
            a, b = b, a

    a, b = np.ones((2, 3, 3))
    weigh(a, b, 1.0)
    compiled, original = [], jit.object_code
    monkeypatch.setattr(jit, "object_code", lambda text: compiled.append(text) or original(text))
    weigh_often(a, b)
    assert not any("fmul" in text for text in compiled)
    assert a[0, 0] == 0.75**2


def test_a_kernels_scratch_is_freed_after_each_launch():
    import tracemalloc

    @lr.kernel
    def with_scratch(a):
        scratch = np.ones(100_000)
        a[0] += scratch[-1]

    @lr.batch
    def repeat(a, times):
        for _ in range(times):
            with_scratch(a)

    a = np.zeros(1)
    repeat(a, 1)
    tracemalloc.start()
    repeat(a, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert a[0] == 201
    assert peak < 2_000_000


def test_a_new_array_passes_from_one_launch_to_the_next(agrees):
    @lr.kernel
    def doubled(a):
        result = np.empty_like(a)
        for i in a:
            result[i] = 2 * a[i]
        return result

    agrees(lambda a: doubled(doubled(a)), sample(5))


@pytest.mark.parametrize(
    "expression",
    ["x / y", "x // y", "x % y", "x ** -y", "math.sqrt(y - 1)", "math.log(y)", "math.exp(x * 1e4)", "x ** 3"],
)
def test_python_floats_raise_as_in_python(agrees, load_module, expression):
    function = load_module(f"def function(x, y):\n    return {expression}").function
    for x, y in [(0.1, 0.0), (0.0, 2.0), (-1.7, 3.0)]:
        agrees(function, x, y)


@pytest.mark.parametrize("expression", ["n * m", "n - m", "n // m", "-n", "abs(n)", "n << abs(m)", "n ** abs(m)"])
def test_an_integer_raises_exactly_when_it_outgrows_64_bits(load_module, expression):
    function = load_module(f"def function(n, m):\n    return {expression}").function
    batch = lr.batch(function)
    for n, m in itertools.product([-(2**63), 1 - 2**63, -2, 0, 3, 2**32, 2**63 - 1], [-1, 1, 2, 62, 63, 64]):
        if -(2**63) <= function(n, m) < 2**63:
            assert batch(n, m) == function(n, m)
        else:
            with pytest.raises(OverflowError, match="64 bits"):
                batch(n, m)


def test_a_constant_beyond_64_bits_does_not_wrap():
    with pytest.raises(lr.CompileError, match="64 bits"):
        lr.batch(lambda n: n + 2**70)(1)


def test_the_error_says_which_launch_and_the_earlier_ones_stand():
    @lr.batch
    def fill(a):
        for i in range(20):
            put(a, i)

    a = np.zeros(6)
    with pytest.raises(IndexError) as caught:
        fill(a)
    assert_names(caught.value, "put", 6)
    assert_names("\n".join(caught.value.__notes__), "launch 7", "fill", line_of(fill, "put(a, i)"))
    assert a.tolist() == [1] * 6
    fill(np.zeros(20))


@pytest.mark.parametrize(
    "statement",
    [
        "log.append(1)",
        "put(x)",
        "put(x, 0, lambda: 1)",
        "subject(x)",
    ],
)
def test_what_a_batch_cannot_hold_is_refused_with_its_line(load_module, statement):
    module = load_module(
        f"""
        log = []

        @lr.kernel
        def put(a, i, value=1.0):
            a[i] = value

        @lr.batch
        def subject(x):
            put(x, 1)
            {statement}
        """
    )
    x = np.zeros(2)
    with pytest.raises(lr.CompileError) as caught:
        module.subject(x)
    assert caught.value.lineno == line_of(module.subject, statement) or statement == "subject(x)"
    assert statement in str(caught.value)
    assert not x.any()


def test_a_read_only_array_is_refused_before_anything_runs():
    @lr.batch
    def both(a, b):
        put(a, 0)
        put(b, 0)

    a, b = np.zeros(1), np.frombuffer(bytes(8))
    with pytest.raises(ValueError, match="'b'"):
        both(a, b)
    assert not a.any()


def test_printing_happens_at_every_call(capsys):
    report = lr.batch(lambda x: print(f"size {dot(x, x):.1f}"))
    report(np.ones(2))
    report(np.ones(3))
    assert capsys.readouterr().out == "size 2.0\nsize 3.0\n"


def test_a_warm_batch_runs_no_python():
    @lr.batch
    def many(x, y):
        for _ in range(100):
            axpy(1.0, x, y)

    x, y = np.ones((2, 4))
    many(x, y)
    events = []
    sys.setprofile(lambda frame, event, arg: events.append(event) if event == "call" else None)
    many(x, y)
    sys.setprofile(None)
    assert not events


def test_a_long_batch_lets_other_threads_run():
    @lr.kernel
    def peek(flag):
        flag[1] = 1
        return flag[0]

    @lr.batch
    def wait_for(flag):
        while not peek(flag):
            pass

    flag = np.array([1, 0])
    wait_for(flag)
    flag[:] = 0
    waiter = threading.Thread(target=wait_for, args=(flag,))
    waiter.start()
    while not flag[1]:
        pass
    flag[0] = 1  # only reached if the batch has released the GIL
    waiter.join()
    assert report_of(wait_for).launches == 2


@pytest.mark.parametrize("length", [1, 30_000])
def test_ctrl_c_stops_a_batch(run_script, length):
    output = run_script(
        f"""
        import os, signal, threading

        @lr.kernel
        def tick(a):
            for i in a:
                a[i] += 1

        @lr.batch
        def spin(a, steps):
            for _ in range(steps):
                tick(a)

        a = np.zeros({length})
        spin(a, 1)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            spin(a, 2**62)
        except KeyboardInterrupt:
            print("stopped", a[0] > 1)
        """
    )
    assert output == "stopped True"


def test_the_report_shows_the_kernels_inside():
    @lr.batch
    def inner_step(x, y):
        axpy(1.0, x, y)

    @lr.batch
    def outer_step(x, y):
        for _ in range(500):
            inner_step(x, y)
        return dot(x, y)

    x, y = np.ones((2, 100))
    for _ in range(3):
        outer_step(x, y)
    row = report_of(outer_step)
    nested, last = row.inside
    assert (row.launches, nested.launches, nested.inside[0].launches, last.launches) == (3, 1500, 1500, 3)
    assert (last.name, last.line) == ("dot", line_of(outer_step, "dot(x, y)"))
    assert nested.inside[0].kernel_ns > 0
    assert_names(lr.overhead_report(), "axpy", "dot", "1,500")
    lr.reset_overhead()
    outer_step(x, y)
    assert report_of(outer_step).inside[0].launches == 500


def test_a_failure_can_show_an_array_that_an_earlier_launch_made():
    @lr.kernel
    def sevens(n):
        made = np.zeros(n)
        for i in made:
            made[i] = 7
        return made

    @lr.kernel
    def refuse(a):
        scratch = np.zeros(2)
        scratch[1] = a[0]
        assert scratch[1] == 0, f"got {a}"

    @lr.batch
    def both(n):
        refuse(sevens(n))

    with pytest.raises(AssertionError, match=r"got \[7\. 7\. 7\. \.\.\. 7\. 7\. 7\.\]"):
        both(5_000_000)  # so large that freeing it unmaps it


def test_a_batch_holds_what_a_kernel_can_with_pythons_rules(device):
    @lr.kernel
    def indices(a):
        total = 0
        for i in a:
            total += i + 0 * int(a[i])
        return total

    @lr.batch
    def values(a):
        total, spare = 0.0, np.zeros(3)
        for value in a:
            total += value
        spare[1:] = a[:2]
        a[0] += spare.sum() + lr.random() * 0
        return total, indices(a), 1.0 / (len(a) - 2)

    a = device.array([5.0, 6.0, 7.0])
    assert values(a) == (18, 3, 1)
    assert lr.kernel(lambda a: values(a))(a) == (29, 3, 1)
    with pytest.raises(ZeroDivisionError):
        values(a[:2])


def test_numpys_integers_divide_by_zero_as_in_numpy():
    ratios = lr.batch(lambda a: (a.sum() / a[0], a[1] // a[0], a[1] % a[0]))
    assert ratios(np.array([0, 5])) == (np.inf, 0, 0)


def test_numbers_become_arrays_in_nested_loops():
    def momentum(g, epochs):
        m = v = 0
        for _ in range(epochs):
            for k in range(0, len(g), 2):
                m, v = 0.9 * m + g[k], v + g[k] * g[k]
        return m / v

    g = sample((4, 3), low=1)
    np.testing.assert_allclose(lr.batch(momentum)(g, 2), momentum(g, 2))
