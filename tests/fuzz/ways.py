"""Runs a program in each way, and compares what it returns, raises, prints and leaves in memory."""

import ast
import contextlib
import inspect
import io
import linecache
import random
import time
import traceback
import warnings
from dataclasses import dataclass

import numpy as np

import lightrt as lr

from ..oracle import Widened, run_in_python
from . import memory
from .batch import ON_THE_CPU, State
from .captured import Captured
from .kernel import mentions
from .program import FIELDS

#: Enough work to wake the pool; and for the launcher to try atomics, which it does only past a millisecond.
LARGE, HUGE = 100_003, 400_009

_ERRORS = (ArithmeticError, AssertionError, LookupError, ValueError)


@dataclass
class Outcome:
    result: object
    error: Exception | None
    printed: str
    memory: dict[str, np.ndarray]
    state: tuple | None


class _ForPython(ast.NodeTransformer):
    """Rewrites what no stand-in can give its meaning."""

    def visit_For(self, node):
        """A field yields its indices."""
        if (name := getattr(node.iter, "id", None)) in FIELDS:
            first = memory.OFFSET if name == "cells" else 0
            node.iter = ast.parse(f"range({first}, {first} + n)", mode="eval").body
        return self.generic_visit(node)

    def visit_Call(self, node):
        """Python cannot pass an element, so `lr.atomic_add(a[i], x)` becomes `lr.atomic_add(a, i, x)`."""
        self.generic_visit(node)
        if getattr(node.func, "attr", "").startswith("atomic_"):
            node.args[:1] = node.args[0].value, node.args[0].slice
        return node


class Trial:
    """One program, loaded. Each method but `run` is a way, and raises AssertionError at a difference."""

    def __init__(self, program):
        self.program, self.filename = program, f"<program {program.seed}>"
        self.module, self.captured = {"__name__": "generated"}, Captured()
        respelt = f"<program {program.seed}, respelt>"
        linecache.cache[respelt] = (0, None, program.respelt.splitlines(keepends=True), respelt)
        exec(compile(program.respelt, respelt, "exec"), self.module)
        self.kernel = self.module["kernel"] = lr.kernel(self.module["kernel"], **program.options)
        tree = _ForPython().visit(ast.parse(program.source))
        self.reference = {}
        exec(compile(tree, self.filename, "exec"), self.reference)
        self.sizes = [n for n in program.sizes if n or program.options["check_bounds"]]
        self.expected = {}

    def run(self, function, n, gpu=None, extra=()):
        program, place, fetch = self.program, gpu.array if gpu else np.asarray, gpu.host if gpu else np.asarray
        buffers = {name: place(each) for name, each in memory.buffers(program.layouts, n, program.flavour).items()}
        arguments = {name: memory.view(buffers[each.buffer], name, each, n) for name, each in program.layouts.items()}
        lr.init(lr.cuda if gpu else lr.cpu)
        fields = {name: memory.field(name, program.field_type, n) for name in FIELDS if name in program.parameters}
        lr.init(lr.cpu)
        arguments |= fields | program.scalars | {"n": n, "pair": (n, 0.125)}
        scratch = {name: place(memory.values("float64", 6, "whole", ord(name))) for name in extra}
        self.module |= vars(self.captured) | {"TABLE": place(self.captured.TABLE)}
        self.reference |= vars(self.captured) | {"TABLE": self.captured.TABLE.astype(np.int64)}

        state = self.module["s"] = State(place(np.arange(6.0))) if extra else None
        result, error = None, None
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of serial loops, and of indices that subscript nothing
            try:
                result = function(*(arguments[name] for name in program.parameters), *scratch.values())
                lr.sync()
            except _ERRORS as caught:
                error = caught
        left = {each.buffer: memory.elements(fetch(buffers[each.buffer]), each) for each in program.layouts.values()}
        for name, field in fields.items():
            held = field.to_numpy()
            left |= {f"{name}.{member}": held[member] for member in held} if name == "bodies" else {name: held}
        left |= {name: fetch(each) for name, each in scratch.items()}
        held = state.contents(fetch) if state else None
        return Outcome(None if error else _on_host(result, fetch), error, printed.getvalue(), left, held)

    def python(self, n):
        if n not in self.expected:
            self.expected[n] = self.run(lambda *arguments: run_in_python(self.reference["kernel"], *arguments), n)
        return self.expected[n]

    def failed_in_a_loop(self, outcome):
        frames = traceback.walk_tb(outcome.error.__traceback__)
        return any(frame.f_code.co_filename == self.filename and line in self.program.looped for frame, line in frames)

    def against_python(self, function, sizes, gpu=None):
        for n in sizes:
            expected = self.python(n)
            is_partial = expected.error is not None and self.failed_in_a_loop(expected)
            self.compare(self.run(function, n, gpu), expected, n, is_partial)

    def compare(self, actual, expected, n, is_partial):
        """When a loop fails its later iterations may have run, so only the margins of memory are known."""
        assert type(actual.error) is type(expected.error), f"{n=}: raised {actual.error!r}, not {expected.error!r}"
        assert actual.printed == expected.printed, f"{n=}: printed {actual.printed!r}, not {expected.printed!r}"
        _require_same(actual.result, expected.result, f"{n=}: the result", "mass" in self.program.results)
        for name, wanted in expected.memory.items():
            if not is_partial or name in "pqr":
                _require_same(actual.memory[name], wanted, f"{n=}: {name}")
            elif name.partition(".")[0] not in FIELDS:
                margins = np.r_[: memory.MARGIN, -memory.MARGIN : 0]
                _require_same(actual.memory[name][margins], wanted[margins], f"{n=}: the margin of {name}")

    def inline(self):
        lr.set_num_threads(1)
        self.against_python(self.kernel, self.sizes)

    def recaptured(self):
        """After changes to what the kernel captures. Returns whether it captures anything."""
        used = [name for name in vars(self.captured) if mentions(self.program.source, name)]
        rng = random.Random(self.program.seed)
        for _ in range(3 * bool(used)):
            self.captured.change(rng.choice(used), rng)
            self.expected = {}
            self.against_python(self.kernel, self.program.sizes[1:2])
        return bool(used)

    def parallel(self):
        """Against one thread, at a size beyond Python's means. Returns whether the pool's workers ran."""
        n = HUGE if "bins" in self.program.parameters and self.program.seed % 4 == 0 else LARGE
        lr.set_num_threads(1)
        alone = self.run(self.kernel, n)
        lr.set_num_threads(4)
        elsewhere = _time_of_other_threads()
        shared = self.run(self.kernel, n)
        self.compare(shared, alone, n, is_partial=alone.error is not None)
        assert str(shared.error) == str(alone.error), f"{n=}: {shared.error!r} is not the earliest, {alone.error!r}"
        assert repr(_numbers(shared.result)) == repr(_numbers(alone.result)), f"{n=}: the threads change a result"
        return _time_of_other_threads() - elsewhere > 50e-6

    def batch(self, gpu=None):
        """Against the same function, launching each kernel by itself."""
        plain = self.module["batch"]
        batch = lr.batch(plain)
        if any(mentions(inspect.getsource(plain), f"s.{name}") for name in ON_THE_CPU):
            gpu = None
        for n in self.sizes[:2]:
            expected = self.run(plain, n, extra="pqr")
            self.compare(actual := self.run(batch, n, gpu, "pqr"), expected, n, is_partial=expected.error is not None)
            if not (gpu and expected.error):  # there the host may be ahead of the stage that fails
                _require_same(actual.state, expected.state, f"{n=}: the state")

    def cuda(self, gpu):
        self.against_python(self.kernel, self.sizes, gpu)


def _time_of_other_threads():
    return time.process_time() - time.thread_time()


def _numbers(result):
    return [each for each in result or () if not isinstance(each, np.ndarray)]


def _on_host(result, fetch):
    if isinstance(result, tuple):
        return tuple(_on_host(each, fetch) for each in result)
    if isinstance(result, Widened):
        return result.data
    if isinstance(result, np.generic):
        return result.item()
    return fetch(result) if hasattr(result, "strides") else result


def _require_same(actual, expected, what, may_round=False):
    """To the bit, zeros' signs included, but for the payload of a NaN."""
    assert type(actual) is type(expected), f"{what} is {actual!r}, not {expected!r}"
    if isinstance(expected, tuple):
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            _require_same(*pair, f"{what}[{place}]", may_round)
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            f"{what} is {actual!r}, not {expected!r}"
        )
        if actual.tobytes() != expected.tobytes():
            for place in np.flatnonzero(_bits(actual) != _bits(expected))[:1]:
                place //= 1 + (actual.dtype.kind == "c")
                raise AssertionError(f"{what} has {actual.flat[place]!r} at {place}, not {expected.flat[place]!r}")
    elif not (may_round and isinstance(expected, float) and expected > 0 and abs(actual / expected - 1) < 1e-11):
        assert repr(actual) == repr(expected), f"{what} is {actual!r}, not {expected!r}"


def _bits(array):
    if array.dtype.kind in "fc":
        parts = array.flatten().view(array.real.dtype)
        array = np.where(np.isnan(parts), np.nan, parts)
    return array.ravel().view(f"u{array.itemsize}")
