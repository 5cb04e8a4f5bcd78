"""The grammar of a kernel's outermost level: its loops, and the host's work between them."""

import contextlib
import re

from .expressions import Array, Expression, widened
from .memory import OFFSET
from .statements import RETURN, Statements

#: The locals that a kernel may return, with their first values.
RESULTS = {
    "x": "k + 3", "y": "2", "state": "np.int64(k)", "level": "np.float64(w)",
    "total": "0", "parity": "0", "product": "1", "peak": "-1000", "least": "math.inf", "mass": "0.0", "wave": "0j",
}  # fmt: skip


def mentions(text, name):
    return bool(re.search(rf"(?<![\w.]){name}\b", text))


class Kernel(Statements):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.scope = [Expression("k", "int"), Expression("w", "float"), Expression("x", "int")]
        self.scope += self.given(
            "carries", Expression("y", "int"), Expression("state", "int64"), Expression("level", "float64")
        )
        self.returned_arrays = []

    def productions(self, depth):
        if self.loops:
            return super().productions(depth)
        return (
            *super().productions(depth),
            *self.given("host", *[self.loop] * 3 * (depth > 0)),
            *self.given(
                "host", self.show, self.check, self.carry, self.carry, self.unsafe, *[self.branch] * 4 * (depth > 0)
            ),
            *self.given("allocation", self.allocate),
            *self.given("views", self.name_a_view, self.swap),
        )

    def show(self, _):
        self.emit(
            self.pick("print({}, {})", 'print(f"{{{}}} and", {}, sep="")').format(
                self.integer(0), self.of_type("int", 0)
            )
        )

    def unsafe(self, _):
        """Outside the loops errors come in order, so they may be of any kind."""
        x = self.of_type("int", 0)
        self.emit(self.pick(f"y = 7 // ({x} - 1)", f"y = 9 % ({x} - y + 2)", f"if {x} % 5 == 1: raise KeyError(y)"))

    def allocate(self, _):
        like, dtype = self.pick(*self.arrays), self.pick("int64", "uint8", "int16", "float32", "float64", "complex64")
        name, length = self.fresh("new"), self.pick("n", f"len({like})", "max(n, x - 200)")
        made, dtype = self.pick(
            (f"np.zeros({length}, np.{dtype})", dtype),
            (f"np.full({length}, {self.of_type('int', 0)}, np.{dtype})", dtype),
            (f"np.ones_like({like})", like.dtype),
        )
        self.emit(f"{name} = {made}")
        self.arrays = [*self.arrays, Array(name, dtype, frozenset([name]))]
        if self.depth == 1 and RETURN not in "".join(self.lines):
            self.returned_arrays.append(self.pick(name, name, f"{name}[k:]", f"{name}[::-2]"))

    def name_a_view(self, _):
        array, name = self.pick(*self.arrays), self.fresh("view")
        views = [(f"{array}[::-1]", array.dtype, array.buffers), (array.name, array.dtype, array.buffers)]
        views += self.given("grid", ("grid[:, k % 3]", self.layouts["grid"].dtype, frozenset(["grid"])))
        if array.dtype.startswith("complex"):
            views += [(f"{array}.imag", "float32" if array.dtype == "complex64" else "float64", array.buffers)] * 3
        text, dtype, buffers = self.pick(*views)
        self.emit(f"{name} = {text}")
        self.arrays = [*self.arrays, Array(name, dtype, buffers)]

    def swap(self, _):
        first = self.pick(*self.arrays)
        second = self.pick(*(each for each in self.arrays if each.dtype == first.dtype))
        with self.block(f"if {self.condition(0)}:"):
            self.emit(f"{first}, {second} = {second}, {first}")
        either = first.buffers | second.buffers
        self.arrays = [each._replace(buffers=either) if each in (first, second) else each for each in self.arrays]

    def loop(self, _):
        outside = self.i
        match self.pick("for", *self.given("sweeps", "for", "while", "in time"), *self.given("time", *["in time"] * 9)):
            case "while":
                self.i = Expression("i", "int")
                self.counted(self.i, "0", "n")
            case "in time":
                self.time_loop(outside, depth=1)
            case "for":
                self.for_loop()
        self.i, self.owned = outside, None
        if mentions("\n".join(self.lines), "total") and self.pick(False, True):
            self.emit("x = int(total % 40)")

    def time_loop(self, outside, depth):
        """A serial loop around whole loops. Between them is what its turns decide and carry."""
        turn, turns = self.fresh("turn"), self.pick(2, 3, "k % 3", f"{self.integer(0)} % 3" if depth else 2)
        is_while = self.pick(False, False, True)
        self.emit(f"{turn} = 0" if is_while else "lr.loop_config(parallel=False)")
        header = f"while {turn} < {turns}:" if is_while else f"for {turn} in range({turns}):"
        with self.block(header, Expression(turn, "int"), is_loop=True):
            if is_while:
                self.emit(f"{turn} += 1")
            for _ in range(self.pick(1, 1, 2)):
                self.between_loops(outside)
                with self.block(f"if {self.condition(0)}:") if self.rng.random() < 0.2 else contextlib.nullcontext():
                    if depth and self.rng.random() < 0.15:
                        self.time_loop(outside, depth - 1)
                    else:
                        self.for_loop()
            self.between_loops(outside)

    def between_loops(self, outside):
        self.i, self.owned = outside, None
        for _ in range(self.pick(0, 0, 1, 2) * ("time" in self.features)):
            self.pick(self.carry, self.carry, self.store, self.jump, self.branch, self.show)(0)

    def for_loop(self):
        self.i, self.enclosing = Expression("i", "int"), self.loops
        header, bound = self.pick(self.declaration, self.in_order, self.in_order)() or self.in_order()
        with self.block(f"for {header}:", *bound, is_loop=True):
            if header.startswith("at "):
                self.emit("i = at[0]")
            elif header.startswith("shifted "):
                self.emit(f"i = shifted - {OFFSET}")
            self.statements(depth=self.pick(1, 1, 2), most=self.pick(1, 1, 2, 3))

    def in_order(self):
        array = self.pick(*self.arrays)
        value = Expression(self.fresh("v"), widened(array.dtype))
        forwards = "n", "n", "n", f"len({array})", "1, n - 1", "min(x, n)"
        bounds = *forwards, "0, n, 3", "n - 1, -1, -1", "k % 2, n, k % 3 + 1"
        with_values = f"i, {value} in enumerate({array})", f"i, {value} in zip(range(n), reversed({array}))"
        header = self.pick(
            *(f"i in range({each})" for each in bounds),
            "i in reversed(range(n))",
            *with_values * (array.dtype != "bool"),
        )
        if self.hazard is IndexError and self.rng.random() < 0.2:
            self.scatters_floats, header = True, f"i in range({self.pick('-n, n', '-min(n, 2), n - 2', '-n, 0')})"
        if self.rng.random() < 0.05:
            self.emit("lr.loop_config(parallel=False)")
        return header, [value] * (value.text in header)

    def declaration(self):
        """None if the arrays overlap too much for one."""
        self.family = self.pick("add", "add", "tickets", "xor", "or", "and", "mul", "min", "max")
        if "grid" in self.features and self.pick(False, True):
            self.owned = {"grid": [("grid[i, c]", self.layouts["grid"].dtype)]}
            header = self.pick(
                "i, c in grid", "c, i in grid.T", "i, c in lr.ndrange(n, (1, 3))", "i, c in lr.grouped(grid)"
            )
            return header, [Expression("c", "int")]
        written = self.pick(*self.arrays)
        repeats = any(each.step == 0 and each.buffer in written.buffers for each in self.layouts.values())
        if repeats or all(each.buffers & written.buffers for each in self.arrays):
            return None
        self.owned = {buffer: [(f"{written}[i]", written.dtype)] for buffer in written.buffers} | {"fields": []}
        over = self.pick(*self.arrays)
        headers = (
            f"i in {over}",
            f"i in {written}",
            "i in lr.ndrange((1, n))",
            f"at in lr.grouped({over})",
            "i in range(n)",
        )
        header = self.pick(*headers, *self.given("fields", "i in points", "shifted in cells"))
        if "range(n)" in header:
            self.emit("lr.loop_config(parallel=True)")
        return header, []

    def body(self):
        """The lines, the numbers of those inside loops, and the names of the results."""
        if "allocation" in self.features:
            self.allocate(0)
        if self.features & {"host", "views"}:
            self.statements(depth=2, most=3 if "host" in self.features else 1)
        for _ in range(self.pick(0, 1) if "host" in self.features else self.pick(*[1] * 7, 2)):
            self.loop(0)
        text = "\n".join(self.lines)
        used = [name for name in RESULTS if mentions(text, name)]
        first = [f"    {name} = {RESULTS[name]}" for name in used]
        results = [*used, *self.returned_arrays]
        returned = f"return {', '.join(results)}," if results else "return"
        lines = [*first, *(line.replace(RETURN, returned) for line in [*self.lines, f"    {RETURN}"])]
        return lines, {len(first) + number for number in self.looped}, results
