"""Programs with state and random numbers under one decorator, and launches that a batch fuses."""

import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import lightrt as lr
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import at_most, faster_by
from benchmarks.harness.timing import Statement
from benchmarks.harness.work import Work, floats
from kernels import metropolis
from kernels.pendulums import Pendulums


def test_environment(race: Race) -> None:
    def stepping(step: Callable[..., Any]) -> Statement:
        names = {"step": step, "world": (world := Pendulums(16)), "actions": floats(16)}
        return Statement("step(world, actions)[:3]", names, restore=lambda: world.__init__(16))

    numpy = stepping(Pendulums.step.__wrapped__)
    entries = {"numpy": Entry({"numpy": numpy}, faster_by(10))}
    race("a step of 16 pendulums", stepping(Pendulums.step), entries, numpy.outcome())


def test_sampler(race: Race) -> None:
    def sampling(sample: Callable[..., Any]) -> Statement:
        rng, precision = np.random.default_rng(0), np.linalg.inv(metropolis.covariance(5))
        start = rng.bit_generator.state
        names = {"sample": sample, "rng": rng, "x": np.zeros(5), "precision": precision}
        source = "sample(rng, x, precision, 0.8, 2000)"
        return Statement(source, names, restore=lambda: setattr(rng.bit_generator, "state", start))

    plain = metropolis.sample.__wrapped__
    jitted = numba.njit(
        types.FunctionType(plain.__code__, {"np": np, "log_density": numba.njit(metropolis.log_density)})
    )
    numpy = sampling(plain)
    entries = {"numpy": Entry({"numpy": numpy}, faster_by(25)), "njit": Entry({"njit": sampling(jitted)}, faster_by(3))}
    race("Metropolis, 5 dimensions, 2,000 steps", sampling(metropolis.sample), entries, numpy.outcome())


class Clock:
    def __init__(self) -> None:
        self.t, self.x = 0.0, np.zeros(1)

    @lr.kernel
    def read(self, dt):
        self.x[0] = self.t + dt

    @lr.kernel
    def advance(self, dt):
        self.t += dt
        self.x[0] = self.t

    def empty(self, dt):
        pass


def test_assigning_an_attribute(race: Race) -> None:
    def calling(source: str) -> Statement:
        return Statement(source, {"clock": (clock := Clock())}, restore=clock.__init__, read=lambda: clock.x)

    limit = calling("clock.read(0.5)\nclock.empty(0.5)")
    entries = {"the launch without it, and an empty call": Entry({"read and empty call": limit}, at_most(1))}
    race("self.t += dt", calling("clock.advance(0.5)"), entries, limit.outcome())


@lr.kernel
def kick(v, f, dt):
    for i in range(len(v)):
        v[i] += dt * f[i]


@lr.kernel
def drift(x, v, dt):
    x += dt * v


@lr.kernel
def pull(f, x):
    f[:] = -x


def leapfrog(x, v, f, dt):
    kick(v, f, dt / 2)
    drift(x, v, dt)
    pull(f, x)
    kick(v, f, dt / 2)


def test_fused_launches(race: Race) -> None:
    work = Work("leapfrog", **{name: floats(8_000_000, seed=seed) for seed, name in enumerate("xvf")}, dt=0.01)
    direct = work.call(leapfrog)
    entries = {"called directly": Entry({"called directly": direct}, faster_by(2))}
    race("four element-wise launches, 8 million elements", work.call(lr.batch(leapfrog)), entries, direct.outcome())
