"""Taichi programs with one right answer, however fast math reorders them and in whatever order their loops run.

Floats are small multiples of a quarter, and no expression is deep enough to round. NaN and the infinities stand only in
`wild`, and meet one operation before they are tested. A parallel loop writes its own elements, or updates that commute.
"""

import contextlib
import random

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "i32", "u32", "i64")

_MODULE = """\
N = 37
rng = np.random.default_rng({seed})
a, b, bins = ti.field(ti.{0}, N), ti.field(ti.{1}, N), ti.field(ti.{2}, 8)
x, wild, points = ti.field(ti.{3}, N), ti.field(ti.{3}, N), ti.Vector.field(2, ti.f32)
for component in range(2):
    ti.root.dense(ti.i, N).place(points.get_scalar_field(component))
edges, TWO, YES = ti.ndarray(ti.i32, 5), ti.ndrange(2), True
edges.from_numpy(rng.integers(-99, 99, 5).astype(np.int32))
Cell = ti.types.struct(_age=ti.i16, mass=float)
wholes, reals = ti.field(ti.i64, (N, 3)), ti.field(ti.f64, (N, 3))
moved, total = ti.Vector.field(2, ti.f32, N), ti.field(ti.f32, ())
for each in (a, b):
    dtype = each.to_numpy().dtype
    each.from_numpy(rng.integers(-2**40, 2**40, N).astype(dtype) >> rng.integers(0, 7, N).astype(dtype))
x.from_numpy((rng.integers(-32, 33, N) / 4).astype(x.to_numpy().dtype))
wild.from_numpy(rng.choice([np.nan, np.inf, -np.inf, 0, 1.5, -2], N).astype(x.to_numpy().dtype))
points.from_numpy(np.float32(rng.integers(-32, 33, (N, 2)) / 4))

@ti.func
def clamped(value, low, high):
    return ti.min(ti.max(value, low), high)

@ti.func
def advance(counter: ti.template(), by):
    counter += by

@ti.func
def advanced(counter: ti.template()):
    counter += 1
    return counter

@ti.func
def truncated(value: ti.i32) -> float:
    return value

@ti.func
def replace_first(items: ti.template(), value):
    items[0] = value

@ti.kernel
def kernel(k: int, w: float, near: ti.types.ndarray(boundary="clamp")) -> ti.i64:
{body}

def run():
    results = [kernel(k, w, edges) for k, w in ((3, 0.5), (-70000, -1.25))]
    return [results, *(each.to_numpy().tolist() for each in (wholes, reals, bins, moved, total))]
"""


def generate(seed):
    """The source of a module that is given `ti` and `np`. Its `run()` returns all that its kernel has computed."""
    rng = random.Random(seed)
    types = rng.choice(INTEGERS), rng.choice(INTEGERS), rng.choice(["i32", "u32", "i64"]), rng.choice(["f32", "f64"])
    return _MODULE.format(*types, seed=seed, body=_Writer(rng).kernel())


class _Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.depth, self.names = rng, [], 1, 0
        self.wholes, self.reals = [], []  # the locals in scope, and the items of those that are lists or dicts
        self.family = rng.choice(["add", "min", "max", "or", "xor"])

    def pick(self, *options):
        return self.rng.choice(options)

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def fresh(self):
        self.names += 1
        return f"t{self.names}"

    @contextlib.contextmanager
    def block(self, header):
        self.emit(header)
        outside, self.depth = (self.wholes[:], self.reals[:]), self.depth + 1
        yield
        (self.wholes, self.reals), self.depth = outside, self.depth - 1

    def index(self):
        return self.pick("i", "i", "(i + 1) % N", "N - 1 - i", "i // 2", "(i * k) % N")

    def whole(self, depth):
        if depth <= 0:
            return self.pick(f"a[{self.index()}]", f"b[{self.index()}]", "i", "k", *self.wholes * 2)
        x, y = self.whole(depth - 1), self.whole(self.pick(0, depth - 1))
        return self.pick(
            f"({x} {self.pick(*'+-*&|^')} {y})",
            f"({x} {self.pick(*'+-*&')} {self.pick(1, 3, 200, 70000)})",
            f"({x} {self.pick('//', '%')} (({y} & 7) + 1))",
            f"(ti.cast({x}, ti.{self.pick('i32', 'u32', 'i64')}) {self.pick('<<', '>>')} {self.pick(1, 5, 17)})",
            f"{self.pick('-', '~')}{x}",
            f"ti.{self.pick('min', 'max')}({x}, {y})",
            f"ti.cast({x}, ti.{self.pick(*INTEGERS)})",
            f"ti.cast({self.pick('', 'ti.floor', 'ti.ceil')}({self.real(1)}), int)",
            f"({x} if {self.condition(0)} else {y})",
            f"ti.cast({self.condition(depth - 1)}, int)",
            f"clamped({x}, 2, {y})",
            f"near[ti.cast({x}, int)]",
            f"Cell({x})._age",
        )

    def small(self):
        """A multiple of a quarter, of at most 8."""
        cut = f"(ti.cast({self.whole(0)} & 31, float) * 0.25)"
        component = self.pick("points[i].x", "points[i].y", "points.get_scalar_field(1)[i]")
        return self.pick(f"x[{self.index()}]", "w", component, cut, *self.reals * 2)

    def real(self, depth):
        if depth <= 0:
            return self.small()
        x, y = self.real(depth - 1), self.small()
        return self.pick(
            f"({x} {self.pick(*'+-*')} {y})",
            f"({x} {self.pick('* 0.5', '/ 4', '+ 1', '- 0.25', '% 2', '// 2')})",
            f"ti.{self.pick('min', 'max')}({x}, {y})",
            f"{self.pick('ti.abs', 'ti.floor', '-', 'ti.math.sign', 'ti.math.fract')}({x})",
            f"ti.select({self.condition(0)}, {x}, {y})",
            f"{self.vector()}.{self.pick('sum()', 'max()', 'dot(points[i])', 'cross(points[i])')}",
        )

    def vector(self):
        made = f"ti.Vector([{self.small()}, {self.small()}])"
        return self.pick(
            made,
            f"points[{self.index()}]",
            "points[i].yx",
            f"(points[i] {self.pick(*'+-')} {made})",
            f"({self.pick('0', 'w')} if {self.pick('YES', 'not YES', 'i % 2', 'k > 0')} else {made})",
            f"truncated({made})",
        )

    def condition(self, depth):
        order = self.pick("<", "<=", "==", "!=", ">")
        wild = self.pick("wild[i]", "wild[i]", f"(wild[i] {self.pick(*'+-*')} {self.pick('wild[N - 1 - i]', 'x[i]')})")
        simple = (
            f"({self.whole(depth)} {order} {self.whole(0)})",
            f"({self.real(depth)} {order} {self.small()})",
            f"{self.pick('any', 'all')}(ti.Matrix([[i & 1, k], [i & 2, 1]]) {order} 1)",
            f"ti.math.{self.pick('isnan', 'isinf')}({wild})",
            f"({wild} {self.pick('<', '==', '>')} {self.pick('ti.math.inf', '-ti.math.inf', '1.5')})",
        )
        if depth and self.pick(False, True):
            return f"({self.pick('', 'not ')}{self.pick(*simple)} {self.pick('and', 'or')} {self.condition(0)})"
        return self.pick(*simple)

    def statements(self, depth):
        for _ in range(self.rng.randint(1, 3)):
            simple = self.store, self.store, self.local, self.local, self.container, self.reduce
            self.pick(*simple, *[self.branch, self.loop, self.aliases] * bool(depth))(depth)

    def store(self, _):
        self.emit(
            self.pick(
                f"wholes[i, {self.pick(0, 1, 2)}] {self.pick('=', '+=', '^=')} {self.whole(2)}",
                f"reals[i, {self.pick(0, 1, 2)}] {self.pick('=', '+=')} {self.real(2)}",
                f"moved[i] {self.pick('=', '-=')} {self.vector()} * {self.small()}",
            )
        )

    def local(self, _):
        if self.wholes and self.pick(False, True):
            change = self.pick(
                "{} = {}",
                "{} += {}",
                "{} *= {}",
                "ti.atomic_add({}, {})",
                "advance({}, {})",
                "assert advanced({}) < {}",
            )
            self.emit(change.format(self.pick(*self.wholes), self.whole(1)))
        elif self.pick(False, True):
            self.emit(f"{(name := self.fresh())} = {self.whole(1)}")
            self.wholes.append(name)
        else:
            self.emit(f"{(name := self.fresh())} = {self.small()}")
            self.reals.append(name)
        self.store(0)

    def container(self, _):
        name, first, second = self.fresh(), self.whole(1), self.whole(0)
        if self.pick(False, False, True):
            self.emit(f"{name} = {{'p': {first}, 'q': {second}}}")
            self.wholes += [f"{name}['p']", f"{name}['q']"]
            return
        self.emit(f"{name} = [{first}, {second}]")
        changes = (
            f"{name}.reverse()",
            f"replace_first({name}, {self.whole(0)})",
            f"{name}.insert({self.pick(0, 1)}, {name}.pop())",
            f"{name}.append({self.whole(1)}); {name}[0] += {name}.pop()",
        )
        self.emit(self.pick(*changes))
        self.wholes += [f"{name}[0]", f"{name}[-1]"]

    def aliases(self, depth):
        """A static loop over locals, whose variable stands for each in turn."""
        if not self.wholes:
            return self.container(depth)
        name = self.fresh()
        with self.block(f"for {name} in ti.static([{self.pick(*self.wholes)}, {self.pick(*self.wholes)}]):"):
            self.wholes += [name] * 3
            self.local(0)
            self.statements(depth - 1)
        return self.store(0)

    def reduce(self, _):
        scatter = f"ti.atomic_{self.family}(bins[{self.whole(0)} & 7], {self.whole(1)})"
        self.emit(self.pick(scatter, f"count += {self.whole(1)}", f"total[None] += {self.small()}"))

    def branch(self, depth):
        with self.block(f"if {self.condition(1)}:"):
            self.statements(depth - 1)
        if self.pick(False, True):
            with self.block("else:"):
                self.statements(0)

    def loop(self, depth):
        j, over = self.fresh(), self.pick("range(i % 3)", "range(1, 3)", "ti.ndrange(2)", "ti.static(range(2))", None)
        if over == "ti.static(range(2))" and self.pick(False, True):
            over = "ti.static(ti.grouped(TWO))"
        if not over:
            self.emit(f"{j} = i % 4")
        with self.block(f"for {j} in {over}:" if over else f"while {j} > 0:"):
            self.emit(f"wholes[i, {j}] += 1" if over else f"{j} -= 1")
            if "static" not in str(over) and self.pick(False, True):
                self.emit(f"if {self.condition(0)}: {self.pick('break', 'continue')}")
            self.statements(depth - 1)

    def kernel(self):
        self.emit(f"count = {self.pick('0', 'ti.i64(0)')}")
        for _ in range(self.pick(1, 1, 2)):
            with self.block(
                f"for i in {self.pick('a', 'x', 'x.parent()', 'range(N)', 'range(1, N - 1)', 'ti.ndrange(N)')}:"
            ):
                self.statements(self.pick(1, 2))
        self.emit("return count")
        return "\n".join(self.lines)
