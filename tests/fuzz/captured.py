"""The globals that a generated kernel may capture, and the ways in which they change between its launches."""

import copy
import enum
from dataclasses import dataclass

import numpy as np


class Phase(enum.Enum):
    SOLID, LIQUID = 1, 2


@dataclass
class Config:
    gain: float = 2.25
    phase: Phase = Phase.SOLID


def _step(x):
    return x + 1


def _other_step(x):
    return 2 - x


class Captured:
    def __init__(self):
        self.GAIN, self.SHIFT, self.TAPS, self.TABLE = 0.75, 3, [2, -1], np.arange(5, dtype=np.int16) * 3
        self.config, self.USUAL, self.Phase = Config(), Config(), Phase
        self.FLAGS, self.LIMITS, self.step = {"wrap"}, {"most": 4}, type(_step)(_step.__code__, globals())

    def change(self, name, rng):
        """In place, or by binding the name to another object. A later change may undo an earlier one."""
        if name not in ("Phase", "step") and rng.random() < 0.4:
            setattr(self, name, copy.copy(getattr(self, name)))
        number = rng.choice([3, -2, 0])
        match name:
            case "GAIN":
                self.GAIN = rng.choice([0.75, -0.1, -0.0])
            case "SHIFT":
                self.SHIFT = number
            case "TAPS":
                self.TAPS[1:] = [number, 5][: rng.randint(1, 2)]
            case "TABLE":
                self.TABLE += number
            case "config" | "USUAL" | "Phase":
                self.config.gain, self.config.phase = rng.choice([2.25, -0.3]), rng.choice(list(Phase))
            case "FLAGS":
                self.FLAGS ^= {"wrap"}
            case "LIMITS":
                self.LIMITS[rng.choice(["most", "least"])] = number
            case "step":
                self.step.__code__ = rng.choice([_step, _other_step]).__code__
