"""Everything that one seed decides."""

import random
from dataclasses import dataclass

import numpy as np

from ..support import DTYPES, FLOATS, INTEGERS
from .batch import Batch
from .expressions import HELPERS
from .kernel import Kernel, mentions
from .memory import Layout
from .respelling import respell

FEATURES = (
    "integers", "floats", "casts", "complex", "helpers", "views", "grid", "captures", "static", "vectors", "fields",
    "reductions", "scatters", "carries", "branches", "inner loops", "sweeps", "gathers", "host", "allocation", "time",
)  # fmt: skip
HAZARDS = (*[None] * 9, IndexError, IndexError, IndexError, ZeroDivisionError, AssertionError, ValueError)
FIELDS = ("cells", "points", "frames", "bodies")
_PARAMETERS = ("a", "b", "out", "grid", "bins", *FIELDS, "pair", "mode", "small", "single")

_PRELUDE = """\
import math
import numpy as np
import lightrt as lr
from tests.fuzz.batch import axpy, nested, poke, ramp, summed
"""


@dataclass(frozen=True)
class Program:
    seed: int
    source: str  # Of a module with the functions `kernel` and `batch`.
    respelt: str  # The same, in other words. This is what is compiled, and Python runs the other.
    length: int  # Of the kernel's body, which its time to compile follows.
    parameters: tuple[str, ...]
    results: tuple[str, ...]
    options: dict[str, bool]
    layouts: dict[str, Layout]
    field_type: str
    flavour: str
    scalars: dict[str, object]
    sizes: tuple[int, ...]  # Those that Python can afford.
    looped: frozenset[int]  # The lines inside the kernel's loops.
    suits_a_gpu: bool  # It takes an array, and no float sum depends on the order of a scatter.

    def __str__(self):
        layouts = (f"{name}: {layout}" for name, layout in self.layouts.items())
        notes = [
            f"seed {self.seed}",
            self.options,
            self.scalars,
            f"{self.flavour} data, fields of {self.field_type}",
            *layouts,
        ]
        return "".join(f"# {note}\n" for note in notes) + self.respelt


def _layouts(rng, features):
    dtypes = [each for each in DTYPES if "complex" in features or "complex" not in each] + FLOATS * 2
    layouts = {
        name: Layout(
            dtype=rng.choice([*INTEGERS, "int64", "float64"] if name == "bins" else dtypes),
            buffer=name,
            step=rng.choice([1, 1, 1, 1, 2, -1, -3, *[0] * (name in ("b", "out"))]),
            is_aligned=rng.random() < 0.95,
            by_columns=name == "grid" and rng.random() < 0.5,
        )
        for name in ("a", "b", "out", "grid", "bins")
    }
    a = layouts["a"]
    for name in ("b", "out", *["bins"] * (a.dtype in INTEGERS)):
        if rng.random() < 0.2:
            layouts[name] = a._replace(step=a.step * rng.choice([1, 1, 1, -1]), shift=rng.choice([0, 0, 1, -1]))
    return layouts


def generate(seed, rng=None):
    """With `rng`, that makes every choice, and the seed only names the program."""
    rng = rng or random.Random(seed)
    features = set(rng.sample(FEATURES, rng.randint(2, 3))) | set(rng.choice([["captures"], [], []]))
    hazard, field_type, layouts = rng.choice(HAZARDS), rng.choice(FLOATS), _layouts(rng, features)
    writer = Kernel(rng, features, hazard, layouts, field_type)
    lines, looped, results = writer.body()
    body = "\n".join(lines)
    parameters = (*(name for name in _PARAMETERS if mentions(body, name)), "n", "k", "w")
    annotations = {"mode": "lr.template()", "k": "int", "small": "lr.i8", "single": "lr.f32"}
    signature = ", ".join(f"{name}: {annotations[name]}" if name in annotations else name for name in parameters)
    helpers = [each for each in HELPERS.strip().split("\n\n") if mentions(body, each[4:].partition("(")[0])]
    head = "\n\n".join([_PRELUDE, *helpers, f"def kernel({signature}):\n"])

    passed = ", ".join(parameters)
    is_plain = rng.random() < 0.5 or bool(writer.returned_arrays) or "allocation" in features
    batch = Batch(rng, f"kernel({passed})").body(is_plain)
    template = passed.replace("mode", "mode: lr.template()")
    source = f"{head}{body}\n\ndef batch({template}, p, q, r):\n{batch}\n"
    return Program(
        seed=seed,
        source=source,
        respelt=respell(source, random.Random(seed)),
        length=len(body),
        parameters=parameters,
        results=tuple(results),
        options={"check_bounds": hazard is IndexError or rng.random() < 0.9, "parallel": rng.random() < 0.97},
        layouts={name: layout for name, layout in layouts.items() if name in parameters},
        field_type=field_type,
        flavour=rng.choice(["plain", "plain", "extreme"]),
        scalars={
            "k": rng.randint(-3, 5),
            "w": rng.choice([0.25, -1.5, 0.3]),
            "mode": rng.randint(0, 2),
            "small": np.int8(-77),
            "single": np.float32(0.7),
        },
        sizes=(rng.randint(0, 2), rng.randint(3, 70), *[1201] * (rng.random() < 0.1)),
        looped=frozenset(head.count("\n") + 1 + number for number in looped),
        suits_a_gpu=not writer.scatters_floats and any(name in (*layouts, *FIELDS) for name in parameters),
    )
