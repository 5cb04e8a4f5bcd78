"""The grammar of a batch: Python's arithmetic, control flow and state, around the generated kernel and others."""

import textwrap

import numpy as np

import lightrt as lr


@lr.kernel
def axpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


@lr.kernel
def summed(x):
    s = 0.0
    for i in x:
        s += x[i]
    return s


@lr.kernel
def poke(x, i: lr.i32, value=1):
    x[i] = value


@lr.batch
def nested(x, y, times):
    for _ in range(times):
        axpy(0.5, x, y)
    return summed(y)


@lr.vectorize
def ramp(x, knee):
    return x - knee if x > knee else 0.0


class State:
    def __init__(self, x):
        self.t, self.count, self.x, self.counts, self.side = 0.5, 0, x, [0, 0, 0], "left"
        self.rng, self.records = np.random.default_rng(3), np.zeros(3, [("id", "i1"), ("x", "f8")])

    @property
    def pace(self):
        return self.t / 2 + self.count

    def count_if(self, is_wanted):
        if not is_wanted:
            return self.count
        self.count += 1
        return -self.count

    @lr.kernel
    def advance(self, dt):
        self.t += dt
        if self.count_if(self.t > 1) % 2:
            self.x = self.x * 0.5 + dt
        return {"pace": self.pace}

    @lr.kernel
    def shake(self, x):
        for i in range(len(x)):
            x[i] += self.rng.normal()

    def contents(self, fetch):
        numbers = (self.t, self.count, *self.counts, self.side, self.rng.random())
        return (*numbers, fetch(self.x), self.records["x"].copy())


#: A batch that names one of these cannot run on a GPU.
ON_THE_CPU = ("rng", "shake", "records")


class Batch:
    """Beside the kernel's parameters it has the float arrays p, q and r, and the global State s."""

    def __init__(self, rng, launch):
        self.rng, self.launch = rng, launch

    def pick(self, *options):
        return self.rng.choice(options)

    def array(self):
        return self.pick("p", "q", "r", "p[::-1]", "q[1:]", "r[n % 3 :]", "s.x")

    def integer(self, depth=1):
        if depth and self.pick(False, True):
            return f"({self.integer(depth - 1)} {self.pick('+', '-', '//', '%')} {self.integer(0)})"
        return self.pick("n", "k", "m", "1", "2", "len(p)", "s.count", "s.counts[1]", "s.count_if(k > m)")

    def real(self, depth=1):
        match self.pick("leaf", *["operator", "operator", "function"] * bool(depth)):
            case "operator":
                return f"({self.real(depth - 1)} {self.pick(*'+-*/')} {self.real(0)})"
            case "function":
                return f"math.{self.pick('cos', 'sqrt')}({self.real(depth - 1)})"
        return self.pick("t", "w", "0.25", f"summed({self.array()})", "s.t", "s.pace", "float(q[m % 6])")

    def condition(self):
        return self.pick(f"{self.real()} < {self.real(0)}", f"{self.integer()} % 2 == 0")

    def statement(self, depth):
        match self.pick("simple", "state", *["simple", "if", "for", "while", "match"] * bool(depth)):
            case "state":
                return self.of_state()
            case "match":
                cases = (f"case {each}:\n{self.block(0)}" for each in self.pick(('"left"', "_"), ('"right" | "up"',)))
                return "match s.side:\n" + textwrap.indent("\n".join(cases), "    ")
            case "if":
                return f"if {self.condition()}:\n{self.block(depth - 1)}\nelse:\n{self.block(0)}"
            case "for":
                return f"for m in range({self.integer()} % 4):\n{self.block(depth - 1)}"
            case "while":
                ending = f"if {self.condition()}: {self.pick('break', 'continue')}"
                return f"while turns < 3:\n    turns += 1\n{self.block(depth - 1)}\n    {ending}"
        return self.pick(
            self.launch,
            f"axpy({self.real()}, {self.array()}, {self.array()})",
            "\n".join(f"axpy({self.pick('t', '0.5')}, {self.array()}, {self.array()})" for _ in range(3)),
            f"poke({self.array()}, {self.integer()}, {self.real(0)})",
            f"t = nested({self.array()}, {self.array()}, {self.integer(0)} % 3)",
            f"t += {self.real()}",
            f"m = {self.integer(2)}",
            f"k = {self.integer()} % 5",
            self.pick("p, q = q, p", "p, q, r = r, p, q"),
        )

    def of_state(self):
        return self.pick(
            f"s.t {self.pick('=', '+=')} {self.real()}",
            f"s.count = {self.integer()} % 7",
            f"s.counts[{self.integer()} % 4] += 1",
            f"s.side = 'right' if {self.condition()} else 'left'",
            f"t = s.advance({self.real(0)})['pace']",
            self.pick("s.x = s.x + p", "s.x, q = q, s.x", f"s.x = ramp(r, {self.real(0)})"),
            f"{self.array()}[{self.integer()} % 6] = {self.real()}",
            f"{self.pick('p', 's.x')}[1:] = {self.pick('q', 's.x')}[:-1] * {self.real(0)}",
            self.pick(f"s.shake({self.array()})", "t = s.rng.uniform(-1, 1)", "s.records[m % 3]['x'] += t"),
        )

    def block(self, depth):
        statements = (self.statement(depth) for _ in range(self.rng.randint(1, 2)))
        return textwrap.indent("\n".join(statements), "    ")

    def body(self, is_plain):
        if is_plain:
            return f"    return {self.launch}"
        return f"    t, m, turns = 0.0, 0, 0\n{self.block(2)}\n    return t, m, p, {self.launch}"
