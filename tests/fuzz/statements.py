"""The grammar of statements that may stand anywhere in a kernel.

Nothing here depends on the order of a parallel loop's iterations, but for the rounding of the sum `mass`. Its terms
are not negative, so a relative tolerance is sound, and it is where the inexact functions are tried.
"""

import contextlib
import re

from .expressions import INTEGERS, Expression, Expressions, widened

RETURN = "return RESULTS"  # What these are is known only at the end.


class Statements(Expressions):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.lines, self.depth = [], 1
        self.looped = set()  # The numbers of the lines that are inside a loop.
        self.loops = 0  # How many enclose this line.
        self.enclosing = 0  # How many of those are time loops around the latest loop over `i`.
        self.family = "add"  # In a declared loop, the one kind of update to `bins`, so that all of them commute.
        self.scatters_floats = False  # which a GPU may do in any order

    def emit(self, line):
        if self.loops:
            self.looped.add(len(self.lines))
        self.lines.append("    " * self.depth + line)

    @contextlib.contextmanager
    def block(self, header, *bound, is_loop=False):
        self.emit(header)
        outer, arrays, self.scope = self.scope, [each.name for each in self.arrays], [*self.scope, *bound]
        self.depth, self.loops = self.depth + 1, self.loops + is_loop
        yield
        self.depth, self.loops = self.depth - 1, self.loops - is_loop
        self.scope, self.arrays = outer, [each for each in self.arrays if each.name in arrays]

    def statements(self, depth, most=2):
        for _ in range(self.rng.randint(1, most)):
            self.pick(*self.productions(depth))(depth - 1)

    def productions(self, depth):
        nested = (
            *self.given("branches", self.branch, self.branch, *[self.jump] * bool(self.loops)),
            *self.given("inner loops", self.inner_for, self.inner_while, self.jump if self.loops else self.branch),
            *self.given("sweeps", *[self.neighbours] * 4 * (self.i.text == "i" and "fields" not in self.features)),
            *self.given("static", self.unrolled, self.static_if),
        )
        return (
            *(self.store, self.store, self.bind),
            *self.given("reductions", self.reduce, self.reduce, self.reduce),
            *self.given("scatters", self.scatter, self.scatter),
            *self.given("carries", *[self.carry] * 2 * (self.owned is None)),
            *self.given("vectors", self.change_vector),
            *self.given("fields", *[self.store_in_field] * 2 * (self.owned is None or "fields" in self.owned)),
            *self.risking(AssertionError, self.check),
            *(nested if depth > 0 else ()),
        )

    # Writing

    def target(self):
        """An element that may be written, its dtype, and whether it is this iteration's alone."""
        if self.owned is not None:
            return *self.pick(*(each for places in self.owned.values() for each in places)), True
        index = self.pick(str(self.i), self.index())
        if "grid" in self.features and self.pick(False, True):
            return f"grid[{index}, {self.pick(0, 1, -1)}]", self.layouts["grid"].dtype, index == "i"
        array = self.pick(*self.arrays)
        return f"{array}[{index}]", array.dtype, index == "i"

    def store(self, _):
        target, dtype, is_own = self.target()
        depth = self.pick(1, 1, 2)
        if dtype == "bool":
            return self.emit(f"{target} = {self.pick(self.comparison(), self.real(1))}")
        if widened(dtype) in INTEGERS:
            operator = self.pick("=", "=", "=", "+=", "-=", "*=", "^=", "|=")
            return self.emit(f"{target} {operator} {self.of_type(widened(dtype), depth)}")
        value = self.number(depth) if dtype.startswith("complex") else self.real(depth)
        if is_own or not self.loops:
            return self.emit(f"{target} {self.pick('=', '=', '+=', '-=', '*=')} {value}")
        if re.search(r"\bi\b", target) and "int(" not in target and self.pick(False, True):
            self.scatters_floats = True
            return self.emit(f"{target} += {value}")
        return self.emit(f"{target} = -{value}")  # never a sum into one element, which is free to round differently

    def reduce(self, _):
        match self.pick("total", "mass", "mass", "parity", "product", "peak", "least", "wave"):
            case "total":
                self.emit(self.pick("total += {}", "total -= {}", "total = {} + total").format(self.integer(1)))
            case "mass":
                function = self.pick("", "", "np.sin", "np.tanh", "np.arctan", "np.cbrt")
                self.emit(f"mass += min(1e9, abs({function}({self.of_type('float64', 1)})))")
            case "parity":
                self.emit(f"parity ^= {self.integer(1)}")
            case "product":
                self.emit(f"product *= {self.integer(1)} | 1")
            case "peak":
                self.emit(self.pick("peak = max(peak, {})", "peak = max({}, peak)").format(self.integer(1)))
            case "least":
                self.emit(f"least = min(least, {self.of_type('float64', 1)})")
            case "wave":
                self.emit(f"wave += complex({self.of_type('int', 1)}, 1)")

    def scatter(self, _):
        dtype, is_declared = self.layouts["bins"].dtype, self.owned is not None
        if is_declared and self.layouts["bins"].buffer != "bins":
            return self.reduce(0)
        slot = self.pick("{} % 8", "{} % 8", "({} & 7) - 8", "3", "k", *self.risking(IndexError, "{} % 9"))
        target = f"bins[{slot.format(self.integer(1))}]"
        if dtype.startswith("float"):  # whole numbers, whose sums are exact
            return self.emit(
                self.pick("{} += {}", "{} -= {}", "lr.atomic_add({}, {})").format(target, f"{self.integer(0)} % 3")
            )
        family = (
            self.family if is_declared else self.pick("add", "add", "tickets", "xor", "or", "and", "mul", "min", "max")
        )
        value = self.of_type(widened(dtype), 0)
        if family == "tickets":  # each old value is drawn once, by whichever iteration
            return self.emit(f"total += lr.cast(lr.atomic_add({target}, 1), np.int64)")
        if family in ("min", "max"):
            value = f"lr.cast({value}, np.{dtype})" if is_declared else value
            spelt_out = [f"{target} = {family}({target}, {value})"] * (not is_declared)
            return self.emit(self.pick(f"lr.atomic_{family}({target}, {value})", *spelt_out))
        operator = {"add": self.pick("+", "-"), "xor": "^", "or": "|", "and": "&", "mul": "*"}[family]
        return self.emit(self.pick(f"{target} {operator}= {value}", f"lr.atomic_{family}({target}, {value})"))

    def change_vector(self, _):
        name = self.fresh("u")
        self.emit(f"{name} = lr.Vector({self.vector(1)})")
        self.emit(f"{name}{self.pick('.y', '[0]', f'[{self.i} % 2]')} {self.pick('=', '+=')} {self.component()}")
        self.scope = [*self.scope, Expression(f"{name}.x", self.field_type), Expression(f"{name}[1]", self.field_type)]
        self.store(0)

    def store_in_field(self, _):
        operator, i = self.pick("=", "+=", "*=") if self.loops == 0 or self.i.text == "i" else "=", self.i
        match self.pick("vector", "component", "matrix", "struct"):
            case "vector":
                self.emit(f"{self.pick(f'points[{i}]', f'bodies[{i}].at')} {operator} {self.vector(1)}")
            case "component":
                target = self.pick(f"points[{i}].y", f"bodies[{i}].weight", f"frames[{i}][1, 0]", f"cells[{i} - 2]")
                self.emit(f"{target} {operator} {self.component()}")
            case "matrix":
                self.emit(f"frames[{i}] {operator} {self.matrix()} @ {self.matrix()}")
            case "struct":
                self.emit(f"bodies[{i}] = lr.Struct(at={self.vector(0)}, weight={self.component()})")

    # Locals

    def bind(self, _):
        x, (first, second) = self.typed(1), (self.fresh("t"), self.fresh("t"))
        y = self.of_type(x.type, 0)
        pair = self.pick("{}, {}", *self.given("helpers", "ordered({}, {})")).format(x, y)
        self.emit(f"{first}, {second} = {pair}")
        if self.pick(False, True):
            with self.block(f"if {self.condition(0)}:"):
                self.emit(self.pick(f"{first}, {second} = {second}, {first}", f"{first} += {second}"))
        bound = [Expression(first, x.type), Expression(second, x.type)]
        outer, self.scope = self.scope, bound * 3
        self.store(0)
        self.scope = [*outer, *bound]

    def carry(self, _):
        match self.pick("state", "level", "x", "y"):
            case "state":
                self.emit(f"state = {self.integer(1)}")
            case "level":
                self.emit(f"level = level * 0.5 + {self.of_type('float64', 1)}")
            case name:
                self.emit(f"{name} = {self.of_type('int', 1)}")

    # Control flow

    def check(self, _):
        self.emit(f"assert {self.integer(1)} % {self.pick(11, 301)} != 5")

    def branch(self, depth):
        with self.block(f"if {self.condition()}:"):
            self.statements(depth)
            if self.owned is None and self.rng.random() < 0.15:
                self.emit(RETURN)
        if self.pick(False, True):
            with self.block(self.pick("else:", f"elif {self.condition()}:")):
                self.statements(depth, 1)

    def jump(self, depth):
        may_break = self.owned is None or self.loops > self.enclosing + 1
        with self.block(f"if {self.condition()}:"):
            self.emit(self.pick("continue", *["break"] * may_break))
        self.statements(depth, 1)

    def inner_for(self, depth):
        j, i = Expression(self.fresh("j"), "int"), self.i
        window, dtype = self.window()
        value = Expression(self.fresh("v"), widened(dtype))
        over = "range(2)", f"range({i} % 3)", "range(3, 0, -2)", "reversed(range(k))", "range(k, 4, 2)"
        over += ("lr.ndrange((1, 3))",) * bool(self.loops)  # outermost, it would be a declaration
        header = self.pick(
            *(f"{j} in {each}" for each in over), *[f"{j}, {value} in enumerate({window})"] * 2 * (dtype != "bool")
        )
        self.repeated(f"for {header}:", [j, *[value] * (value.text in header)], depth)

    def inner_while(self, depth):
        j = Expression(self.fresh("j"), "int")
        self.emit(f"{j} = {self.i} % 4")
        self.repeated(f"while {j} > 0:", [j], depth, f"{j} //= 2")

    def neighbours(self, _):
        """An inner loop whose own index is the subscript, so that its checks are the ones taken out."""
        outer, j = self.i, Expression(self.fresh("j"), "int")
        unsafe = self.risking(IndexError, ("i - 2", "i + 2"), ("0", "k + 20"))
        start, stop = self.pick(("max(i - 3, 0)", "min(i + 2, n)"), ("0", "min(n, 5)"), ("i", "i + 1"), *unsafe)
        self.i = j
        if self.pick(False, True):
            with self.block(
                f"for {j} in {self.pick('{}', '{}', 'reversed({})').format(f'range({start}, {stop})')}:", is_loop=True
            ):
                self.statements(0)
        else:
            self.counted(j, start, stop)
        self.i = outer

    def counted(self, index, start, stop):
        """A `while` loop that steps through the range, from either end."""
        step, rises = self.pick(1, 1, 2), self.pick(False, True, True)
        self.emit(f"{index} = {start if rises else f'{stop} - 1'}")
        with self.block(f"while {index} < {stop}:" if rises else f"while {index} >= {start}:", is_loop=True):
            self.statements(0)
            self.emit(f"{index} {'+=' if rises else '-='} {step}")

    def repeated(self, header, bound, depth, first=None):
        with self.block(header, *bound, is_loop=True):
            if first:
                self.emit(first)
            self.statements(depth)
        if self.rng.random() < 0.2:
            with self.block("else:"):
                self.store(0)

    def unrolled(self, depth):
        over, type = self.pick(
            ("lr.static(range(2))", "int"), ("TAPS", "int"), ("(0.5, w)", "float"), ("lr.static(range(mode))", "int")
        )
        item = Expression(self.fresh("s"), type)
        with self.block(f"for {item} in {over}:", item, item):
            self.statements(depth, 1)

    def static_if(self, depth):
        with self.block(f"if lr.static({self.pick('mode == 1', 'mode > 0', 'SHIFT > 2', 'len(TAPS) == 2')}):"):
            self.statements(depth, 1)
        with self.block("else:"):
            self.store(0)
