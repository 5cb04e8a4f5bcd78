"""Everything that one seed decides."""

import linecache
import random
import re
from dataclasses import dataclass, replace

from .data import Data, Layout
from .grammar import Writer
from .statements import ARRAYS, HELPERS, indented

FEATURES = (
    "aliasing", "aliasing", "arrays", "arrays", "carries", "generator", "grid", "helpers", "indices", "inner_loops",
    "jumps", "jumps", "library", "random", "rebinding", "rebinding", "scatters", "scratch", "state", "vectors", "views",
)  # fmt: skip

#: The kinds of program, with their weights at size 1, where the quickest to compile is favoured, and at larger sizes.
FORMS = {"kernel": (24, 6), "time loop": (7, 6), "launches": (4, 5), "second derivative": (1, 2)}

#: Long enough for a loop to be shared among threads.
LONG = 20_011

_PARAMETERS = ("a", "b", "c", "g", "w", "k", "box", "steps")


@dataclass(frozen=True)
class Program:
    seed: int
    form: str
    source: str  # Of a module with the function `loss`.
    parameters: tuple[str, ...]
    by: tuple[str, ...]  # The parameters that the gradient is taken by.
    data: tuple[Data, ...]
    long: Data | None  # For several threads.
    budget: int | None  # One that calls for checkpoints.
    uses_a_tape: bool  # One would refuse a float that is assigned to an object.

    def __str__(self):
        return f"# seed {self.seed}: the gradient of loss by {', '.join(self.by)}\n{self.source}"

    @property
    def suits_a_gpu(self):
        """numpy's generators are the host's, and the fake driver cannot run cupy's sort."""
        return not re.search(r"box\.rng|np\.sort", self.source)

    def loss(self):
        filename = f"<gradients {self.seed}>"
        linecache.cache[filename] = (0, None, self.source.splitlines(keepends=True), filename)
        exec(compile(self.source, filename, "exec"), module := {"__name__": "generated"})
        return module["loss"]


def _function(name, decorator, lines):
    return "\n".join([*[f"@lr.{decorator}"] * bool(decorator), f"def {name}(...):", *indented(lines), ""])


def _body(writer, most, in_time=False):
    rng = writer.rng
    lines = [line for _ in range(rng.randint(1, most)) for line in writer.outer()]
    if in_time:
        lines = writer.in_time(lines)
        for _ in range(rng.randint(0, most)):
            more = writer.in_time(writer.outer()) if rng.random() < 0.25 else writer.outer()
            around = rng.choice(["for _ in range(2):", f"if {writer.condition(None)}:"])
            lines = rng.choice([more + lines, lines + more, more + lines, lines + more, [around, *indented(lines)]])
    return ["n, s = len(a), 0.5", *lines]


def _launches(writer):
    """A plain function, which is a batch to `grad` and a Python loop to a tape."""
    rng, names = writer.rng, ["first", "second"][: writer.rng.randint(1, min(writer.size, 2))]
    functions, lines = [], []
    for name in names:
        writer.is_kernel, array = rng.random() < 0.8, writer.array()
        returns_array = "arrays" in writer.features and "jumps" not in writer.features and rng.random() < 0.5
        result = f"s * np.sin({writer.row(1)})" if returns_array else "s"
        body = [*_body(writer, max(writer.size - 1, 1)), f"return {result}"]
        functions.append(_function(name, "kernel" if writer.is_kernel else "batch", body))
        arrays = rng.choices(ARRAYS, k=3) if "aliasing" in writer.features else rng.sample(ARRAYS, 3)
        call = f"{name}({', '.join(arrays)}, ....)"
        lines.append(
            f"{array} = {call}" if returns_array else rng.choice([call, f"s = 0.5 * s + {call}", f"w = 0.5 * {call}"])
        )
    lines += ["a, b = b, a"] * ("rebinding" in writer.features)
    functions.append(_function("weigh", "kernel", ["n, s = len(a), 0.0", *writer.result()]))
    return [*functions, _function("loss", None, ["s = 0.5", *writer.in_time(lines), "return s + weigh(...)"])]


def _second_derivative(writer):
    rng = writer.rng
    inner = _function("inner", "kernel", [*_body(writer, 1, rng.random() < 0.3), *writer.result()])
    slope = f"slope = lr.{rng.choice(['grad', 'grad', 'jacobian'])}(inner, {rng.randrange(3)})(...)"
    return [inner, _function("loss", "batch", [slope, f"return (slope * {writer.array()}).sum()"])]


def _layouts(rng, may_overlap):
    steps = [1] * (3 if may_overlap else 20) + [-1, 2, -2]
    buffers = rng.choice([(0, 0, 2), (0, 1, 0), (0, 1, 1), (0, 0, 0)]) if may_overlap else range(3)
    return tuple(Layout(buffer, rng.choice(steps), rng.choice([0, 0, 0, 1, -1, 2])) for buffer in buffers)


def _with_writes(source, arrays, is_launch):
    """Arrays that overlap have one gradient, that of their memory, only if the function writes to one of them."""
    if not arrays:
        return source
    passed = ", ".join(arrays)
    lines = [f"{each}[0] *= 0.9" for each in arrays]
    helper = _function("touch", "kernel" if is_launch else "func", lines).replace("...", passed)
    start = re.search(r"^(@.*\n)?def (inner|loss)\(.*\n", source, re.MULTILINE)
    return f"{source[: start.start()]}{helper}\n{start[0]}    touch({passed})\n{source[start.end() :]}"


def generate(seed, size=2):
    rng = random.Random(seed)
    [form] = rng.choices(list(FORMS), [weights[size > 1] for weights in FORMS.values()])
    features = frozenset(rng.sample(FEATURES, rng.randint(2, 3)))
    writer = Writer(rng, features, is_kernel=form != "time loop" or rng.random() < 0.6, size=size)
    if form == "launches":
        functions = _launches(writer)
    elif form == "second derivative":
        functions = _second_derivative(writer)
    else:
        lines = [*_body(writer, size, form == "time loop"), *writer.result()]
        options = rng.choice([*[""] * 8, "(fast_math=True)", "(parallel=False)"])
        functions = [_function("loss", f"kernel{options}" if writer.is_kernel else "batch", lines)]

    names = set(re.findall(r"\w+", "".join(functions))) | {*ARRAYS, "w"}
    helpers = [f"{each.strip()}\n" for each in HELPERS.split("\n\n") if each[4:].partition("(")[0] in names]
    parameters = tuple(name for name in _PARAMETERS if name in names)
    source = "\n".join(["import math\nimport numpy as np\nimport lightrt as lr\n", *helpers, *functions])
    source = source.replace("....", ", ".join(parameters[3:])).replace("...", ", ".join(parameters))

    floats = parameters[: parameters.index("w") + 1]
    chosen = rng.sample(floats, rng.choice([1, 2, len(floats)]))
    budget = rng.choice([1500, 3000, 6000]) if "steps" in names and rng.random() < 0.5 else None
    steps = rng.randint(6, 14) if budget else rng.choice([0, 1, 2, 2, 3, 3, 4, 5])
    dtype = "float32" if rng.random() < 0.08 else "float64"
    data = [Data(seed, rng.choice([1, 2, 3, 4, 5, 5, 6, 9]), steps, dtype, _layouts(rng, "aliasing" in features))]
    if "aliasing" in features and rng.random() < 0.5:  # the same types of arrays, which overlap in another way
        buffers = rng.choice([(0, 1, 2), (0, 0, 1), (1, 0, 0), (2, 2, 2)])
        moved = (Layout(at, old.step, rng.randint(-1, 1)) for at, old in zip(buffers, data[0].layouts, strict=True))
        data.insert(rng.randrange(2), replace(data[0], layouts=tuple(moved)))
    is_long = dtype == "float64" and not writer.is_quadratic and form != "second derivative" and rng.random() < 0.2
    long = replace(data[-1], n=LONG, steps=min(steps, 2)) if is_long else None
    overlapped = {name for each in (*data, long) if each for name in each.overlapped()}
    return Program(
        seed=seed,
        form=form,
        source=_with_writes(source, sorted(overlapped), is_launch=form == "launches"),
        parameters=parameters,
        by=tuple(name for name in floats if name in chosen),
        data=tuple(data),
        long=long,
        budget=budget,
        uses_a_tape=not writer.keeps_a_float and (size > 1 or form == "launches" or rng.random() < 0.2),
    )
