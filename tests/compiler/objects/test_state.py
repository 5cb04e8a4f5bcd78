"""A launch that assigns to attributes, globals, cells and items leaves them as Python does."""

import copy
import dataclasses
import enum
import functools
import gc
import sys
import textwrap
import tracemalloc
import types
import weakref

import numpy as np
import pytest

import lightrt as lr
from tests.support import LARGE, assert_names, line_of, report_of


class Phase(enum.Enum):
    COLD = "cold"
    HOT = "hot"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Part(types.SimpleNamespace):
    def tick(self, dt):
        self.t += dt
        return self.t


class Sim:
    default = 5

    def __init__(self):
        self.t, self.n, self.done, self.z = 0.0, 0, False, 1j
        self.single = np.float32(0.1)
        self.x, self.v = np.arange(3.0), np.ones(3)
        self.pair, self.counts, self.table = (1, 2.0), [0, 0, 0], {"a": 1}
        self.previous, self.label, self.phase, self.level = None, "new", Phase.COLD, Level.LOW
        self.inner, self.parts = types.SimpleNamespace(t=1.0), [Part(t=0.0), Part(t=5.0)]

    def tick(self, dt):
        self.t += dt
        return self.t

    def tick_if(self, wanted):
        if not wanted:
            return 0
        self.n += 1
        return self.n


def assert_alike(actual, expected, path="it"):
    assert type(actual) is type(expected), f"{path} is {actual!r}, not {expected!r}"
    if isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, strict=True, err_msg=path)
    elif isinstance(expected, Sim | types.SimpleNamespace):
        assert_alike(vars(actual), vars(expected), path)
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected:
            assert_alike(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, tuple | list):
        for at, pair in enumerate(zip(actual, expected, strict=True)):
            assert_alike(*pair, f"{path}[{at}]")
    else:
        assert actual == expected, path


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (ArithmeticError, LookupError, ValueError) as error:
        return type(error)


BODIES = [
    "s.t += 0.5\ns.n = s.n + k\ns.done = not s.done\ns.z *= 2j\nreturn s.t, s.n",
    "s.single *= 3\ns.t = s.x[1] + s.t\ns.n = np.int32(k)",
    "s.x = s.x + 0.5 * s.v\ns.v *= 2\nreturn s.x",
    "s.x, s.v = s.v, s.x\ns.x[0] = k",
    "for i in range(k):\n    s.x = s.x * 2 + s.v\n    s.t += s.x[0]",
    "while s.t < k:\n    s.tick(0.75)\nreturn s.t",
    "return s.t + s.tick(1.0) + s.t, [s.tick(1.0) for _ in range(2)][0]",
    "for i in range(4):\n    s.tick_if(i >= k)\nreturn s.n",
    "if k > 1:\n    s.n = 0.5",
    "s.default += k\ns.fresh = k",
    "s.pair = (s.pair[0] + k, s.pair[1] / 2)",
    "s.counts[k] += 1\ns.counts[-1] = s.counts[0] + 7\nreturn sum(s.counts)",
    "s.table['a'] += 1\ns.table['b'] = s.table.get('b', 0) + k\nreturn 'b' in s.table, 'c' in s.table",
    "other = s.inner\nother.t += k\nreturn s.inner.t",
    "if s.previous is not None:\n    s.t += (s.x - s.previous).sum().item()\ns.previous = s.x.copy()\ns.x += 1",
    "for i in range(k + 1):\n    if s.previous is not None:\n        s.t += s.previous\n    s.previous = i + 0.5",
    "s.label = 'odd' if k % 2 else 'even'\ns.text = f'{k} at {s.t:.1f}'",
    "for i in range(k):\n    s.phase = Phase.HOT if s.phase is Phase.COLD else Phase.COLD\nreturn s.phase",
    "s.was = s.level\ns.level = Level.HIGH if k % 2 else Level.LOW",
    "s.counts = [k, s.n]\ns.table = {'t': s.t, 'x': s.x[0]}\nreturn s.counts[0]",
    "s.table['a'] += k\nreturn s.table",
    "s.t += 1700000000.25\nif k > 5:\n    s.t += s.single\ns.t += 1",
    "for i in range(len(s.parts)):\n    s.parts[i].t += i\n    s.n += s.parts[(i + k) % 2].tick(0.5) > 2",
    "ahead = s.parts[0] if k % 2 else s.parts[1]\nahead.t -= 1\ns.chosen = ahead",
    "s.link = s.inner\ns.link.t += 1",
    "s.n += 1\ns.x = s.x + 1\ns.t = s.v[k]\ns.n += 10",
    "for i in range(5):\n    s.n += 1\n    s.x = s.x + 1\n    if i == k:\n        raise ValueError('stop')",
]


@pytest.fixture(scope="session")
def module_of(load_module):
    @functools.cache
    def module_of(body):
        header = f"from {__name__} import Level, Phase\ndef subject(s, k):\n"
        driver = (
            "def twice(s, k):\n    s.t += 1\n    for _ in range(2):\n        step(s, k)\n    s.n += 1\nstep = subject"
        )
        return load_module(f"{header}{textwrap.indent(body, '    ')}\n{driver}\n")

    return module_of


@pytest.mark.parametrize("body", BODIES)
def test_objects_end_as_python_leaves_them(module_of, body):
    module = module_of(body)
    ours, pythons, kernel = Sim(), Sim(), lr.kernel(module.subject, strict=True)
    for k in (0, 1, 2, 3):
        assert_alike(outcome(kernel, ours, k), outcome(module.subject, pythons, k))
        assert_alike(ours, pythons)


@pytest.mark.parametrize("body", [each for each in BODIES if "s.n = " not in each and "s.t = " not in each])
def test_a_batch_and_its_launches_share_their_state(module_of, body, monkeypatch):
    module, ours, pythons = module_of(body), Sim(), Sim()
    wanted = [(outcome(module.twice, pythons, k), copy.deepcopy(pythons)) for k in (1, 2, 3)]
    monkeypatch.setattr(module, "step", lr.kernel(module.subject))
    batch = lr.batch(module.twice)
    for k, (result, sim) in zip((1, 2, 3), wanted, strict=True):
        assert outcome(batch, ours, k) == result
        assert_alike(ours, sim)


def test_changing_state_compiles_once():
    tick, sim = lr.kernel(Sim.tick), Sim()
    assert [tick(sim, 1.0) for _ in range(20)] == [*range(1, 21)]
    assert report_of(tick).compiles == 1


def test_globals_and_cells(load_module):
    module = load_module("""
        count, total = 0, np.zeros(2)
        def bump():
            global count
            count += 1
        def read():
            return count
        @lr.kernel
        def run(n):
            global total, made
            for _ in range(n):
                bump()
                total = total + read()
            made = count
        def counter():
            seen = 0
            def note(by):
                nonlocal seen
                seen += by
            @lr.batch
            def step(by):
                nonlocal seen
                note(by)
                seen *= 2
                return seen
            return step, lambda: seen
    """)
    module.run(2), module.run(1)
    assert (module.count, module.made, module.total.tolist()) == (3, 3, [6, 6])
    (step, seen), (other, _) = module.counter(), module.counter()
    assert (step(1), other(5), step(1), seen()) == (2, 10, 6, 6)

    @lr.kernel
    def reset():
        module.count = -1
        return module.read()

    assert reset() == module.count == -1


def test_an_inner_function_assigns_to_a_local():
    def tally(a, count):
        def note(x):
            nonlocal count
            if x > 0:
                count += x

        for i in range(len(a)):
            note(a[i])
        return count

    assert lr.kernel(tally, strict=True)(np.array([1, -2, 3]), 10) == 14


def test_two_names_may_be_one_object_or_two():
    @lr.kernel
    def step(a, b):
        a.t += 1
        return b.t

    one, two = Sim(), Sim()
    assert [step(one, two), step(one, one), step(two, one), step(two, two)] == [0, 2, 2, 2]


def test_objects_in_a_list():
    @lr.kernel
    def step(holder):
        for each in holder.sims:
            each.tick(1.0)

    one, two = Sim(), Sim()
    for sims in ([one, two], [one, one], [two, one]):
        step(types.SimpleNamespace(sims=sims))
    assert (one.t, two.t) == (4, 2)


def test_slots_and_class_attributes():
    class Slotted:
        __slots__ = ("later", "t")
        made = 0

    @lr.kernel
    def step(s):
        s.t += 1
        s.later = s.t
        Slotted.made += 2

    (s := Slotted()).t = 0
    step(s), step(s)
    assert (s.t, s.later, Slotted.made) == (2, 2, 4)


def test_swapped_fields_and_arrays_stay_the_same_objects(allocating):
    @lr.kernel
    def swap(s):
        s.a, s.b = s.b, s.a
        s.c, s.d = s.d, s.c

    before = {"a": lr.field(float, 2), "b": lr.field(float, 2), "c": allocating.zeros(2), "d": allocating.zeros(2)}
    swap(s := types.SimpleNamespace(**before))
    assert s.a is before["b"] and s.b is before["a"] and s.c is before["d"] and s.d is before["c"]


def test_state_beside_arrays_on_a_device(device):
    @lr.kernel
    def step(s, dt):
        s.x = s.x + dt * s.v
        s.t += dt
        s.most = s.x.max()

    @lr.batch
    def run(s, out):
        for k in range(len(out)):
            step(s, 0.5)
            out[k] = s.x.sum() + s.t

    s, out = types.SimpleNamespace(x=device.array([0.0, 1.0]), v=device.array([2.0, 2.0]), t=0.0), device.zeros(2)
    step(s, 0.5)
    run(s, out)
    assert (device.host(s.x).tolist(), s.t, s.most, device.host(out).tolist()) == ([3, 4], 1.5, 4, [6, 8.5])


def test_a_parallel_loop_may_add_to_an_attribute(threads):
    @lr.kernel
    def count(s, a):
        for i in a:
            if a[i] > 0:
                s.n += 1

    count(sim := Sim(), np.ones(LARGE))
    assert sim.n == LARGE
    assert "parallel" in count.inspect_ir()


def test_a_time_loop_that_replaces_an_array_takes_flat_memory():
    @lr.kernel
    def run(s, steps):
        s.first = s.x + 1
        for _ in range(steps):
            s.x = s.x + 1

    run(s := types.SimpleNamespace(x=np.zeros(1000), first=np.zeros(1000)), 1)
    tracemalloc.start()
    run(s, 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000
    assert (s.first[0], s.x[0]) == (2, 5001)


def test_nothing_is_kept_alive():
    step, sim = lr.kernel(Sim.tick), Sim()
    step(sim, 1.0)
    before = sys.getrefcount(sim)
    step(sim, 1.0)
    assert sys.getrefcount(sim) == before
    watch = weakref.ref(sim)
    del sim
    gc.collect()
    assert watch() is None


@dataclasses.dataclass(frozen=True)
class Frozen:
    t: float = 0.0


class ReadOnly:
    t = property(lambda self: 0.0)


class Logged:
    t = 0.0

    def __setattr__(self, name, value):
        print(name)


@pytest.mark.parametrize(
    ("holder", "cause"),
    [
        (Frozen(), "frozen"),
        (ReadOnly(), "no setter"),
        (Logged(), "__setattr__"),
        (Phase, "__setattr__"),
        (object(), "object"),
    ],
)
def test_a_bad_assignment_is_refused_before_anything_runs(holder, cause):
    @lr.kernel
    def step(s, a):
        a[0] = 1
        s.t = 1.0

    with pytest.raises(lr.CompileError) as caught:
        step(holder, a := np.zeros(1))
    assert_names(caught.value, "s.t", cause)
    assert (caught.value.lineno, a[0]) == (line_of(step, "s.t ="), 0)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("both = [k]\ns.t = both", ["s.t", "list"]),
        ("s.t = lambda: k", ["s.t", "function"]),
        ("s.t = s.n = {'k': k}", ["s.t", "dict"]),
        ("if k:\n    s.t = s.x\nreturn s.t", ["s.t", "array"]),
        ("if k:\n    s.fresh = 1\nreturn s.fresh", ["s.fresh", "missing"]),
        ("s.t = 1\nreturn s.__dict__['t']", ["s.t", "__dict__"]),
        ("s.__class__.default = 1\nreturn s.default", ["class"]),
        ("s.table['b'] = 1\nreturn len(s.table)", ["keys"]),
    ],
)
def test_what_cannot_be_held_is_refused(module_of, body, names):
    with pytest.raises(lr.CompileError) as caught:
        lr.kernel(module_of(body).subject)(sim := Sim(), 1)
    assert_names(caught.value, *names)
    assert_alike(sim, Sim())


def test_a_narrow_integer_that_stops_wrapping_warns():
    @lr.kernel
    def shift(s):
        s.bits <<= 20

    with pytest.warns(UserWarning, match=r"np.uint32\(...\)"):
        shift(types.SimpleNamespace(bits=np.uint32(1 << 20)))
