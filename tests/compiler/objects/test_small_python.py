"""Dicts, enums, `match` and `functools.partial` give what Python gives."""

import enum
import functools
import textwrap

import pytest

import lightrt as lr

HEADER = """
import enum, functools
class Move(enum.Enum):
    LEFT = 0
    RIGHT = 1
    STAY = 2
class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 2
OPTIONS = {"gain": 2.0, "shift": 1}
REWARDS = {0: 1.5, 2: -1.0}
STEPS = {Move.LEFT: -1, Move.RIGHT: 1, Move.STAY: 0}
def scaled(x, gain=1.0, shift=0):
    return x * gain + shift
def passing_on(x, **options):
    return scaled(x, **options) + options.get("shift", 100)
def info_of(k):
    if k == 0:
        return k, {}
    return k, {"k": k}
doubled = functools.partial(scaled, gain=2.0)
"""

BODIES = [
    "return {}",
    "return k, {'k': k, 'half': k / 2, 'inner': {1: (k, None)}}",
    "info = dict(a=k)\nif k > 1:\n    info['b'] = 0.5\ninfo['a'] += 1\nreturn info, 'b' in info, info.get('b', 2.0)",
    "_, info = info_of(k)\ninfo.update(late=True)\nreturn info",
    "return info_of(k)[1]['k']",
    "stats = {'n': 0}\nfor i in range(k):\n    stats['n'] += i\nreturn {**stats, **{name: k for name in ('a', 'b')}}",
    "return OPTIONS.get('gain', 0.0), OPTIONS.get('other'), 'shift' in OPTIONS, len(OPTIONS)",
    "total = 0.0\nfor name, value in OPTIONS.items():\n    total += value\nreturn total",
    "return REWARDS.get(k, 0.0), k in REWARDS",
    "return REWARDS[k]",
    "return passing_on(k, **OPTIONS), passing_on(k, gain=3.0)",
    "return doubled(k), doubled(k, shift=1), functools.partial(scaled, k)(3.0)",
    "move = Move(k)\nreturn move, move.value, move is Move.LEFT, move == Move.STAY, STEPS[move]",
    "gear = Gear.HIGH if k > 1 else Gear.LOW\nreturn gear, gear + 1, gear is Gear.HIGH, gear.value, Gear.LOW.name",
    "side = 'left' if k < 1 else 'right' if k < 3 else 'far'\nreturn side, side == 'right', side in ('far', 'left')",
    "match k:\n    case 0 | 1:\n        x = 1.0\n    case n if n > 2:\n        x = n / 2\n"
    "    case _:\n        x = 0.0\nreturn x",
    "match Move(k % 3):\n    case Move.LEFT:\n        return -1\n    case Move.RIGHT:\n        return 1\nreturn 0",
    "match k, k > 1:\n    case (0, _) | None:\n        return 0\n    case (n, True):\n        return n\nreturn -1",
]


def outcome(function, k):
    try:
        return repr(function(k))
    except (KeyError, ValueError) as error:
        return type(error), error.args


@pytest.fixture
def function_of(load_module):
    return lambda body: load_module(f"{HEADER}def subject(k):\n{textwrap.indent(body, '    ')}\n").subject


@pytest.mark.parametrize("body", BODIES)
def test_as_python(function_of, body):
    function = function_of(body)
    kernel = lr.kernel(function, strict=True)
    batch = lr.batch(lambda k: kernel(k))
    for k in range(4):
        assert outcome(kernel, k) == outcome(batch, k) == outcome(function, k)


@pytest.mark.parametrize(
    "body",
    [
        "a = {'x': 1}\nb = a\nb['x'] = k\nreturn a['x']",
        "a = b = {'x': 1}\na['x'] = k\nreturn b['x']",
        "both = ({'x': 1},)\na = both[0]\na['x'] = k\nreturn both[0]['x']",
    ],
)
def test_a_dict_with_two_names_is_not_changed_as_if_it_had_one(function_of, body):
    with pytest.raises(lr.CompileError, match="another name"):
        lr.kernel(function_of(body), strict=True)(2)


def test_a_captured_dict_is_read_again_at_each_launch():
    options = {}
    run = lr.kernel(lambda: (options.get("gain", 1.0), len(options)), strict=True)
    assert run() == (1, 0)
    options["gain"] = 2.0
    assert run() == (2, 1)
    options["gain"], options["other"] = 3.0, None
    assert run() == (3, 2)


def test_a_partial_and_a_member_may_be_arguments():
    class Gear(enum.IntEnum):
        LOW = 1
        HIGH = 2

    run = lr.kernel(lambda f, gear: (f(2), gear is Gear.HIGH), strict=True)
    assert run(functools.partial(max, 3), Gear.HIGH) == (3, True)
    assert run(functools.partial(max, 1), Gear.LOW) == (2, False)
