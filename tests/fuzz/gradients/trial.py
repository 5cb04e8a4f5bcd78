"""Takes a program's gradient in each way, and compares."""

import collections
import contextlib
import warnings
from typing import NamedTuple

import numpy as np

import lightrt as lr

from ...conftest import Cpu
from .data import Box
from .differences import TOLERANCE, slopes

#: How far two ways may differ, as a share of the largest of 1 and any of the numbers compared.
ROUNDING = {"float64": 1e-9, "float32": 1e-3}

#: A program that amplifies its inputs more than this amplifies its rounding too, and has no one right answer.
STEEPEST = {"float64": 1e5, "float32": 1e2}


class Fault(AssertionError):
    pass


class Outcome(NamedTuple):
    result: object
    left: dict  # all that the call could have changed


@lr.kernel
def _next_random():
    return lr.random()


@lr.kernel
def _only_element(array):
    return array[0]


class Trial:
    """One program on one set of data. The plain function always runs on the CPU."""

    def __init__(self, program, loss, data, device, counts):
        self.program, self.loss, self.data, self.device, self.counts = program, loss, data, device, counts
        self.values, self.indices = data.values(), data.indices()
        self.argnums = tuple(map(program.parameters.index, program.by))
        self.plain = self.run(lambda given, _: loss(*given.values()), Cpu())

    def arguments(self, device):
        memory, data = [device.array(each) for each in self.values], self.data
        box = Box(memory[4], data.seed) if "box" in self.program.parameters else None
        given = data.floats(memory) | {"w": float(self.values[5][0]), "k": device.array(self.indices)}
        given |= {"box": box, "steps": data.steps}
        lr.seed(data.seed)
        return {name: given[name] for name in self.program.parameters}, memory

    def run(self, call, device):
        given, memory = self.arguments(device)
        result = call(given, memory)
        left = {f"array {at}": device.host(each) for at, each in enumerate(memory)} | {"lr.random": _next_random()}
        if "k" in given:
            left["k"] = device.host(given["k"])
        if box := given.get("box"):
            left |= {"box.x": device.host(box.x), "box.t": box.t, "box.count": box.count, "box.rng": box.rng.random()}
        return Outcome(result, left)

    def compare(self, what, found, expected, tolerance=None, scale=1.0):
        found, expected = np.asarray(found), np.asarray(expected)
        limit = (tolerance or ROUNDING[self.data.dtype]) * np.nanmax(np.abs(expected), initial=scale)
        if found.shape != expected.shape or not (np.isnan(expected) | (np.abs(found - expected) <= limit)).all():
            raise Fault(f"{what}\non {self.data}\nfound    {found}\nexpected {expected}")

    def gradient(self, way, call):
        """`call` gives the value, if it knows it, and the gradients. They come back as one row of numbers."""
        (value, gradients), left = self.run(call, self.device)
        if value is not None:
            self.compare(f"{way} gives another value than a plain call", float(value), self.plain.result)
        for name, expected in self.plain.left.items():
            self.compare(f"{way} leaves {name} otherwise than a plain call", left[name], expected)
        self.counts[way] += 1
        if gradients is None:
            return None
        return np.concatenate([np.ravel(x if np.isscalar(x) else self.device.host(x)) for x in gradients])

    # The ways

    def reverse(self, given, _):
        return lr.value_and_grad(self.loss, self.argnums)(*given.values())

    def forward(self, given, _):
        return None, lr.jacobian(self.loss, self.argnums)(*given.values())

    def checkpoints(self, given, _):
        try:
            return None, lr.grad(self.loss, self.argnums, memory_budget=self.program.budget)(*given.values())
        except MemoryError as error:
            if "memory budget" not in str(error):
                raise
            self.counts["of which pass the budget"] += 1
            return None, None

    def tape(self, given, memory):
        with lr.Tape() as tape:
            if "w" in self.program.by:
                given = given | {"w": _only_element(memory[5])}
            value = self.loss(*given.values())
        if type(value) is float:  # which a tape refuses as a target, since nothing under it has a say in that
            return value, [0.0 if name == "w" else self.device.zeros(given[name].shape) for name in self.program.by]
        return value, tape.gradient(value, [given[name] for name in self.program.by])

    def differences(self):
        def plain():
            return self.loss(*self.arguments(Cpu())[0].values())

        floats = self.data.floats(self.values)
        return np.concatenate([slopes(plain, self.plain.result, floats[name]).ravel() for name in self.program.by])

    # The checks

    def is_tame(self, numbers):
        if not (is_tame := (np.abs(numbers) <= STEEPEST[self.data.dtype]).all()):
            self.counts["data sets left out, as too steep"] += 1
        return is_tame

    def check_all_ways(self):
        if not self.is_tame([np.abs(each).max() for each in (self.plain.result, *self.plain.left.values())]):
            return False
        reverse = self.gradient("reverse mode", self.reverse)
        if self.data.dtype == "float64":
            expected, scale = self.differences(), max(1, abs(self.plain.result))
            self.compare("reverse mode differs from finite differences", reverse, expected, TOLERANCE, scale)
            self.counts["derivatives that agree with differences"] += int(np.isfinite(expected).sum())
            self.counts["of which are far from zero"] += int((np.abs(expected) > 100 * TOLERANCE * scale).sum())
            self.counts["derivatives left out, at a kink"] += int(np.isnan(expected).sum())
        forward = self.gradient("forward mode", self.forward)
        if not self.is_tame(np.nan_to_num(np.fmin(abs(forward), abs(reverse)))):
            return False
        if np.isnan(reverse).any():
            raise Fault(f"reverse mode gives NaN\non {self.data}")
        self.compare("forward mode differs from reverse mode", forward, reverse)
        if self.program.uses_a_tape:
            self.compare("a tape differs from reverse mode", self.gradient("a tape", self.tape), reverse)
        if self.program.budget and (found := self.gradient("checkpoints", self.checkpoints)) is not None:
            self.compare("checkpoints differ from reverse mode", found, reverse)
        return True

    def check_threads(self):
        if not self.is_tame([np.abs(each).max() for each in (self.plain.result, *self.plain.left.values())]):
            return
        alone = self.gradient("one thread", self.reverse)
        if not self.is_tame(alone):
            return
        scale = np.abs(alone).max() + 1 / self.data.n  # the result is a mean
        with _threads(4):
            shared = self.gradient("four threads", self.reverse)
            self.compare("four threads differ from one", shared, alone, scale=scale)
            if self.program.uses_a_tape:
                shared = self.gradient("a tape on four threads", self.tape)
                self.compare("a tape on four threads differs from one thread", shared, alone, scale=scale)


@contextlib.contextmanager
def _threads(count):
    before = lr.get_num_threads()
    lr.set_num_threads(count)
    try:
        yield
    finally:
        lr.set_num_threads(before)


def check(program, device=None):
    """Raises at a fault. Gives counts of what was compared, and of what was left out."""
    loss, counts = program.loss(), collections.Counter()
    with _threads(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning)  # they are about speed
        warnings.filterwarnings("error", ".*numba")
        checked = [Trial(program, loss, data, device or Cpu(), counts).check_all_ways() for data in program.data]
        if program.long and not device:
            Trial(program, loss, program.long, Cpu(), counts).check_threads()
    counts["of which are checked"] += any(checked)
    return counts
