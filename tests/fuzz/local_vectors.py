"""Kernels whose local vectors and matrices take computed indices, in both dialects.

Plain Python cannot be the specification, since a vector is an object there and a value in a kernel. The same kernel
with every local kept in registers is: it must give the same results, types, errors and parallel loops.
"""

import random
import runpy
import tempfile
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import lightrt as lr
from lightrt.compiler.frontend.arrays import large_locals

from ..support import report_of

ROWS = 7

_HEAD = """\
import numpy as np
import {module} as lr
{init}
N, M = {n}, {m}
TABLE = lr.Vector([3 * k - 7 for k in range(N)])

@lr.func
def peek(v, k):
    return v[k % N]

@lr.func
def changed_copy(v, k):
    for j in range(k % 3):
        v[(k + j) % N] += 5
    return v
"""
_KERNEL_HEAD = """
Stack = lr.types.struct(top=lr.i32, data=lr.types.vector(N, lr.i32), other=lr.types.vector(N, lr.f32))

@lr.kernel(check_bounds={checked})
def kernel(a, x, out, k: int):
"""
_TAICHI_HEAD = """
@lr.dataclass
class Stack:
    top: lr.i32
    data: lr.types.vector(N, lr.i32)
    other: lr.types.vector(N, lr.f32)

    @lr.func
    def push(self, value):
        self.data[self.top % N] = value
        self.top += 1

@lr.func
def poke(v: lr.template(), k, value):
    v[k % N] = value

@lr.func
def exchange(v: lr.template(), w: lr.template(), k):
    for j in range(k % 3):
        v[(k + j) % N], w[j] = w[j], v[(k + j) % N] + 1

@lr.func
def reset(v: lr.template(), w, k):
    v[k % N] = 9
    v = v + w

@lr.kernel
def kernel(a: lr.types.ndarray(), x: lr.types.ndarray(), out: lr.types.ndarray(), k: int):
"""


class _Writer:
    def __init__(self, rng, is_taichi):
        self.rng, self.is_taichi = rng, is_taichi
        self.n, self.m = rng.choice([5, 6, 10]), rng.choice([2, 5])
        self.counters = ["k"]
        self.row = "0"  # of `out`: each iteration of an outermost loop has its own
        self.hazard = 0.1 * (rng.random() < 0.15)

    def one_of(self, *choices):
        return self.rng.choice(choices)()

    def integer(self):
        counter = self.rng.choice(self.counters)
        return self.rng.choice([counter, f"({counter} + {self.rng.randint(1, 9)})", f"a[{counter} % {ROWS}]"])

    def index(self, extent="N"):
        if self.rng.random() < 0.25:
            return str(self.rng.randrange(self.n if extent == "N" else self.m))
        if self.rng.random() < self.hazard:
            return self.integer()
        return f"{self.integer()} % {extent}" + f" - {extent}" * (not self.is_taichi and self.rng.random() < 0.2)

    def name(self):
        return self.rng.choice(["u", "u", "v", "s.data", "s.other"])

    def component(self):
        return self.one_of(
            *[lambda: f"{self.name()}[{self.index()}]"] * 3,
            lambda: f"A[{self.index('M')}, {self.index()}]",
            lambda: f"A[{self.integer()} % M][{self.integer()} % N]",
        )

    def number(self):
        return self.one_of(
            self.integer,
            self.component,
            lambda: self.rng.choice(["1", "-2", "0.5", "-0.0", "s.top", f"x[{self.integer()} % {ROWS}]"]),
            lambda: f"TABLE[{self.index()}]",
            lambda: f"peek({self.vector()}, {self.integer()})",
            lambda: f"{self.name()}.sum()",
        )

    def fresh(self):
        return self.one_of(
            lambda: f"lr.Vector.zero({self.rng.choice(['lr.i32', 'lr.f32', 'int', 'float'])}, N)",
            lambda: f"lr.Vector([{self.rng.choice(['0', '1.5', 'q', self.integer() + ' + q'])} for q in range(N)])",
        )

    def vector(self):
        return self.one_of(
            self.name,
            self.name,
            self.fresh,
            lambda: f"({self.name()} + 1)",
            lambda: f"A[{self.index('M')}, :]",
            lambda: f"A[{self.index('M')}]",
            lambda: f"changed_copy({self.name()}, {self.integer()})",
        )

    def simple(self):
        choices = [
            *[lambda: f"{self.component()} {self.rng.choice(['=', '=', '+=', '-='])} {self.number()}"] * 5,
            *[lambda: f"out[{self.row}, {self.index()}] += {self.number()}"] * 2,
            lambda: f"{self.name()} {self.rng.choice(['=', '=', '+='])} {self.vector()}",
            lambda: f"A[{self.index('M')}{self.rng.choice(['', ', :'])}] = {self.vector()}",
            lambda: f"A[:, {self.index()}] = {self.number()}",
            lambda: f"{self.name()}[1:3] = {self.name()}[:2]",
            lambda: "{0}, {1} = {1}, {0}".format(self.component(), self.component()),
            lambda: f"{self.name()}.fill({self.number()})",
            lambda: f"out[{self.row}, 0] += lr.atomic_add({self.component()}, 2)",
            lambda: "s.top += 1",
            lambda: f"t = s\ns.data[{self.index()}] = 4\nout[{self.row}, 1] += t.data[{self.index()}]",
            lambda: f"for q in lr.static(range(N)):\n    {self.name()}[q] = q",
        ]
        if self.is_taichi:
            choices += [
                lambda: f"poke({self.name()}, {self.integer()}, {self.number()})",
                lambda: f"poke(A[{self.index('M')}], {self.integer()}, {self.number()})",
                lambda: f"exchange({self.name()}, {self.name()}, {self.integer()})",
                lambda: f"reset({self.name()}, {self.name()}, {self.integer()})",
                lambda: f"s.push({self.number()})",
            ]
        return self.one_of(*choices)

    def block(self, depth, first=""):
        statements = [self.statement(depth) for _ in range(self.rng.randint(1, 3))]
        return textwrap.indent("\n".join(filter(None, [first, *statements])), "    ")

    def statement(self, depth):
        kind = self.rng.choice(["if", "for", "while", *[None] * 4]) if depth < 3 else None
        if kind is None:
            return self.simple()
        if kind == "if":
            return f"if {self.integer()} % 2:\n{self.block(depth + 1)}\nelse:\n{self.block(depth + 1)}"
        counter, count = f"j{depth}", f"{self.integer()} % 4"
        self.counters.append(counter)
        leave = f"if {self.integer()} % 3 == 0:\n    {self.rng.choice(['break', 'continue'])}"
        body = self.block(depth + 1) + f"\n{textwrap.indent(leave, '    ')}\n{self.block(3)}" * (kind == "while")
        self.counters.pop()
        if kind == "for":
            return f"lr.loop_config({self.serial})\nfor {counter} in range({count}):\n{body}"
        return f"{counter} = 0\nwhile {counter} < {count}:\n    {counter} += 1\n{body}"

    @property
    def serial(self):
        return "serialize=True" if self.is_taichi else "parallel=False"

    def start(self):
        declared = ": Declared" * (not self.is_taichi and self.rng.random() < 0.3)
        matrix = f"lr.Matrix.zero({self.rng.choice(['lr.i32', 'float'])}, M, N)"
        return f"u = {self.fresh()}\nv{declared} = {self.fresh()}\nA = {matrix}\ns = Stack()"

    def finish(self):
        """Reads every component. In registers a loop that changes only unread ones would be removed, not reported."""
        whole = "u[q] + 3 * v[q] + 5 * s.data[q] + 7 * s.other[q] + A[:, q].sum() + 2 * A[M - 1, q]"
        return f"for q in lr.static(range(N)):\n    out[{self.row}, q] += {whole}"

    def outermost_loop(self):
        """It has locals of its own, or reduces into those from before it, or does whatever it likes with them."""
        self.counters.append("i")
        self.row, kind = "i", self.rng.choice(["private", "private", "reduction", "shared"])
        if kind == "reduction":
            name = self.rng.choice(["u", "v"])
            body = f"    {self.rng.choice([name, name + '[1]'])} += a[i]\n    out[i, 0] += s.data[{self.index()}]"
        elif kind == "private":
            body = f"{self.block(1, self.start())}\n{textwrap.indent(self.finish(), '    ')}"
        else:
            body = self.block(2)
        self.counters.pop()
        self.row = "0"
        return f"for i in range({ROWS}):\n{body}" + f"\n{self.start()}" * (kind == "private")

    def body(self):
        parts = [self.one_of(self.outermost_loop, lambda: self.statement(1)) for _ in range(self.rng.randint(1, 3))]
        return "\n".join([self.start(), *parts, self.finish(), *["return u[0], v[1], A[0, 0]"] * (not self.is_taichi)])


@dataclass(frozen=True)
class Program:
    seed: int
    source: str
    n: int

    def __str__(self):
        return f"# local vectors, seed {self.seed}\n{self.source}"


def generate(seed):
    rng = random.Random(seed)
    writer = _Writer(rng, is_taichi=seed % 2 == 1)
    checked = rng.random() < 0.5 or bool(writer.hazard)  # unchecked, an index out of range has no one right answer
    if writer.is_taichi:
        module, init, rest = "lightrt.taichi", f"lr.init(lr.cpu, debug={checked}, fast_math=False)", _TAICHI_HEAD
    else:
        module, init, rest = "lightrt", "", _KERNEL_HEAD.format(checked=checked)
    head = _HEAD.format(module=module, init=init, n=writer.n, m=writer.m) + "\nDeclared = lr.types.vector(N, lr.i32)\n"
    return Program(seed, head + rest + textwrap.indent(writer.body(), "    ") + "\n", writer.n)


def _outcome(program, path, place):
    kernel = runpy.run_path(str(path))["kernel"]
    lr.reset_overhead()
    outcomes = []
    for k in (0, 3, 8):
        rng = np.random.default_rng(k)
        a, x = rng.integers(0, 12, ROWS, np.int32), rng.integers(-9, 9, ROWS).astype(np.float32) / 4
        out = place.array(np.zeros((ROWS, program.n)))
        try:
            result = kernel(place.array(a), place.array(x), out, k)
            place.sync()
        except lr.CompileError as error:
            return [str(error)]
        except IndexError:
            outcomes.append(IndexError)
        else:
            outcomes.append(repr((result, place.host(out).tolist())))
    return [*outcomes, [each.line for each in report_of(kernel).serial_loops]]


class _Cpu:
    array = host = staticmethod(np.array)

    def sync(self):
        pass


def check(program, gpu=None):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (path := Path(folder) / "local_vectors.py").write_text(program.source)
        in_memory = _outcome(program, path, gpu or _Cpu())
        with mock.patch.object(large_locals, "takes", return_value=False):
            in_registers = _outcome(program, path, gpu or _Cpu())
    assert in_memory == in_registers, f"\n{in_memory}\n{in_registers}"
    return in_memory
