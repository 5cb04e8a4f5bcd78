"""The trial of one call: what it compares, and what it puts back between runs."""

import pickle

import numpy as np
import pytest

from lightrt.advisor import snapshots
from lightrt.advisor.state import State, first_difference
from lightrt.advisor.trial import judge

SOURCE = """
import random
TOTAL, TABLE = 0, {"calls": 0}

class Ball:
    __slots__ = ("x", "path")
    bounces = 0

def make():
    count = 0
    def kick(ball, rng):
        global TOTAL
        nonlocal count
        {change}
        return 1.0
    return kick
"""


def copied(module, function, *args):
    call = pickle.loads(snapshots.take(function, args, {}))
    return call._replace(modules=call.modules | {module.__name__})


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ("TOTAL += 1", "TOTAL"),
        ("count += 1", "count"),
        ("TABLE['calls'] += 1", "TABLE['calls']"),
        ("ball.x[1] += 1e-6", "ball.x"),
        ("ball.x = ball.x.astype(np.float32)", "ball.x"),
        ("ball.path.append(1)", "ball.path[0]"),
        ("Ball.bounces += 1", "Ball.bounces"),
        ("rng.random()", "rng.state"),
        ("np.random.rand()", "np.random.state"),
    ],
)
def test_a_change_is_seen_and_undone(load_module, change, path):
    module = load_module(SOURCE.replace("{change}", change))
    ball = module.Ball()
    ball.x, ball.path = np.ones(2), []
    call = copied(module, module.make(), ball, np.random.default_rng(0))
    state = State(call)
    before = state.values(1.0)
    assert first_difference(before, state.values(call.function(*call.args))).startswith(path)
    state.restore()
    assert first_difference(before, state.values(1.0)) is None


def test_rounding_is_no_difference():
    expected = {"x": np.array([1.0, 1e-20, np.nan, np.inf]), "n": np.int64(3)}
    assert first_difference(expected, {"x": np.array([1 + 1e-12, 0, np.nan, np.inf]), "n": 3}) is None
    assert first_difference(expected, {"x": np.array([1.0, 0, 0, np.inf]), "n": 3}) == "x"


def test_a_chaotic_function_is_advised_with_a_caveat(load_module):
    module = load_module(
        """
        def scramble(x):
            for _ in range(300):
                x = np.sin(40 * x + x.sum())
            return x
        """
    )
    verdict = judge(copied(module, module.scramble, np.linspace(0.1, 1, 50)))
    assert (verdict.decorator, verdict.is_checked) == ("@lr.batch", False)
