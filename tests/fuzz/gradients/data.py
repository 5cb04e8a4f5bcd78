"""The arguments of a generated program."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_MARGIN = 2


class Layout(NamedTuple):
    """Where an array lies in one of the three buffers."""

    buffer: int
    step: int = 1
    shift: int = 0

    def of(self, buffers, n):
        start = _MARGIN + self.shift
        return buffers[self.buffer][start : start + n * abs(self.step)][:: self.step]


class Box:
    def __init__(self, x, seed):
        self.x, self.t, self.count, self.rng = x, 0.3, 0, np.random.default_rng(seed)


@dataclass(frozen=True)
class Data:
    seed: int
    n: int
    steps: int
    dtype: str
    layouts: tuple[Layout, Layout, Layout]

    def values(self):
        """The three buffers, the grid, the array of the box, and last `w`, as an array of one element."""
        rng = np.random.default_rng(self.seed)
        shapes = [*[2 * self.n + 2 * _MARGIN] * 3, (self.n, 3), self.n, 1]
        return [rng.uniform(-1, 1, shape).astype(self.dtype) for shape in shapes]

    def floats(self, memory):
        """The arguments that hold floats, as views of `memory`, which is like `values()`."""
        a, b, c = (layout.of(memory, self.n) for layout in self.layouts)
        return {"a": a, "b": b, "c": c, "g": memory[3], "w": memory[5]}

    def overlapped(self):
        """The first of each two arrays that overlap."""
        pairs = itertools.combinations(self.floats(self.values()).items(), 2)
        return {name for (name, first), (_, second) in pairs if np.may_share_memory(first, second)}

    def indices(self):
        return np.random.default_rng(self.seed + 1).integers(0, self.n, self.n)
