"""The grammar of expressions. Each carries the type that numpy gives it, so a kernel must match Python to the bit."""

from typing import NamedTuple

import numpy as np

from .memory import OFFSET

PYTHONS = {"int": 0, "float": 0.0, "complex": 0j}  # These yield to numpy's types.
INTEGERS = ("int", "int64", "uint64")
NARROW = ("int8", "int16", "int32", "uint8", "uint16", "uint32")

HELPERS = """
def clamp(x, low, high):
    if x < low:
        return low
    return high if x > high else x

def ordered(x, y):
    return (x, y) if x <= y else (y, x)

def element(array, index=0):
    return array[index]

def first_above(x, *limits):
    for place, limit in enumerate(limits):
        if limit > x:
            return place
    return -1

def twice(function, x):
    return function(function(x))
"""


class Expression(NamedTuple):
    text: str
    type: str  # One of PYTHONS, or a numpy type that has no narrow integers.

    def __str__(self):
        return self.text


class Array(NamedTuple):
    """Of length n."""

    name: str
    dtype: str
    buffers: frozenset[str]  # Where it may lie.

    def __str__(self):
        return self.name


def promote(*operands):
    types = [operand.type for operand in operands]
    if set(types) <= set(PYTHONS):
        return max(types, key=list(PYTHONS).index)
    return np.result_type(*(PYTHONS.get(each, each) for each in types)).name


def widened(dtype):
    return "int64" if dtype in NARROW or dtype == "bool" else dtype


def converted(x, type):
    """A real number as a float, or an integer as another."""
    if x.type == type:
        return x
    return Expression(f"lr.cast({x}, np.{type})" if type in INTEGERS else f"np.{type}({x})", type)


class Expressions:
    """A method for each production. Only those of the chosen `features` are used, which keeps a kernel small."""

    def __init__(self, rng, features, hazard, layouts, field_type):
        self.rng, self.features, self.layouts, self.field_type = rng, features, layouts, field_type
        self.hazard = hazard  # The one error that a loop may raise, since its iterations may fail in any order.
        vectors = {name: each for name, each in layouts.items() if name in ("a", "b", "out")}
        self.arrays = [Array(name, each.dtype, frozenset([each.buffer])) for name, each in vectors.items()]
        self.i = Expression("(x % n)", "int")  # Below n. In a loop it is the index.
        self.scope = []  # The numbers that are certainly bound here.
        self.owned = None  # In a declared loop: for each buffer that it writes, the elements of this iteration.
        self.names = 0

    def pick(self, *options):
        return self.rng.choice(options)

    def given(self, feature, *options):
        return options if feature in self.features else ()

    def risking(self, error, *options):
        return options if self.hazard is error else ()

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    # Memory

    def index(self):
        safe = "{0}", "{0}", "{0} - 1", "n - 1 - {0}", "-1 - {0}", "{0} - n", "{0} // 2", "({0} * 7 + k) % n", "0", "-1"
        bounded = "min({0} + 1, n - 1)", "max({0} - 2, 0)", "({0} + 1) % n", "({0} - k) % n", "x % n"
        unsafe = self.risking(IndexError, "{0} + 1", "{0} + k", "2 * {0}", "-2 - {0}", "{0} - 3", "k * {0}", "n - {0}")
        if "gathers" in self.features and self.rng.random() < 0.4:
            return self.gathered()
        return self.pick(*safe, *bounded, *unsafe).format(self.i)

    def gathered(self):
        """An index that data decides."""
        array = self.readable()
        number = f"int({array}[{self.i}] != 0)" if widened(array.dtype) not in INTEGERS else f"int({array}[{self.i}])"
        return self.pick("{} % n", "-1 - {} % n", *self.risking(IndexError, "{} % 64")).format(number)

    def is_shared(self, *buffers):
        """Whether any element may be read here."""
        return self.owned is None or self.owned.keys().isdisjoint(buffers)

    def readable(self):
        return self.pick(*(each for each in self.arrays if self.is_shared(*each.buffers)))

    def place(self):
        """An element that may be read, with its dtype."""
        owned = [each for places in (self.owned or {}).values() for each in places]
        if owned and self.rng.random() < 0.3:
            return self.pick(*owned)
        if "grid" in self.features and self.is_shared("grid") and self.rng.random() < 0.4:
            form = self.pick("grid[{}, {}]", "grid[{}][{}]", "grid.T[{1}, {0}]", "grid[:, {1}][{0}]")
            return form.format(self.index(), self.pick(0, 2, -1, f"{self.i} % 3")), self.layouts["grid"].dtype
        array = self.readable()
        views = self.given("views", "{}[::-1][{}]", "{}[:n][{}]", "{}[-n:][::-1][{}]")
        form = self.pick("{}[{}]", "{}[{}]", *views, *self.given("helpers", "element({}, index={})"))
        return form.format(array, self.index()), array.dtype

    def load(self):
        text, dtype = self.place()
        return Expression(f"({text} + 0)" if dtype == "bool" else text, widened(dtype))

    def window(self):
        """A short slice, whose bounds may be anywhere."""
        array, i = self.readable(), self.i
        bounds = f"{i}:{i} + 3", f"{i} - 2:{i} + 1", f"{i}:max({i} - 4, 0):-2", "k:5", "-3:", ":-k - 5:-1", "k:7:k | 1"
        window = f"{array}[{self.pick(*bounds)}][:4]"
        return window, array.dtype

    # Numbers

    def leaf(self):
        match self.pick("load", "load", "load", "local", "local", "literal", *self.given("captures", "captured") * 3):
            case "load":
                return self.load()
            case "local":
                return self.pick(*self.scope, self.i)
            case "literal":
                text = self.pick("1", "3", "(-7)", "255", "0", "0.5", "0.1", "(-1.75)", "0.0")
                return Expression(text, "float" if "." in text else "int")
        captured = ("GAIN", "float"), ("SHIFT", "int"), ("config.gain", "float"), ("TAPS[1]", "int")
        captured += ("LIMITS.get('least', 1)", "int"), (f"step({self.i})", "int"), ("float(2 ** SHIFT)", "float")
        passed = ("mode", "int"), ("pair[1]", "float"), ("small", "int64"), ("single", "float32")
        return Expression(*self.pick(*captured, *passed, (f"TABLE[{self.i} % 5]", "int64")))

    def number(self, depth=2):
        """Of any type."""
        if depth <= 0:
            return self.leaf()
        production = self.pick(
            *(self.arithmetic, self.arithmetic, self.unary, self.choice, lambda _: self.leaf()),
            *self.given("integers", self.bits, self.by_constant, self.divide, self.hashed),
            *self.given("floats", self.divide, self.rounded),
            *self.given("casts", self.cast, self.cast),
            *self.given("complex", self.complex, self.complex),
            *self.given("helpers", self.call, self.call),
            *self.given("views", self.over_window),
            *self.given("vectors", self.of_vector, self.of_vector),
            *self.risking(ZeroDivisionError, self.divide),
        )
        return production(depth - 1)

    def real(self, depth):
        x = self.number(depth)
        if not x.type.startswith("complex"):
            return x
        part = "float" if x.type == "complex" else np.finfo(x.type).dtype.name
        return Expression(f"{x}.{self.pick('real', 'imag')}", part)

    def typed(self, depth):
        """A real number of one of numpy's types."""
        x = self.real(depth)
        return Expression(f"np.{x.type}64({x})", f"{x.type}64") if x.type in PYTHONS else x

    def integer(self, depth):
        """An int64."""
        x = self.typed(depth)
        if x.type in INTEGERS:
            return converted(x, "int64")
        # A NaN fails the test, and so is not converted.
        guarded = f"np.int64({self.pick('int', 'round', 'math.floor')}({x} if abs({x}) < 1024 else np.{x.type}(1)))"
        return Expression(self.pick(guarded, *self.risking(ValueError, f"np.int64(int({x} % 1000))")), "int64")

    def of_type(self, type, depth):
        if type == "int":
            return Expression(f"int({self.integer(depth)} % {self.pick(7, 40, 97)})", "int")
        if type in INTEGERS:
            return converted(self.integer(depth), type)
        return converted(self.number(depth) if type.startswith("complex") else self.real(depth), type)

    def compatible(self, x, y):
        """A u64 meets no signed integer."""
        if "uint64" in (x.type, y.type) and x.type in INTEGERS and y.type in INTEGERS:
            return converted(x, "uint64"), converted(y, "uint64")
        return x, y

    def arithmetic(self, depth):
        x, y = self.compatible(self.number(depth), self.number(depth))
        operator = self.pick("+", "-", *([] if promote(x, y) == "int" else ["*"]))  # Python's ints would not wrap
        if x.type in ("float", "complex") and y.type == "float64":  # which is a Python float too, and so never asked
            x, y = y, x
        return Expression(f"({x} {operator} {y})", promote(x, y))

    def divide(self, depth):
        x, y = self.compatible(self.typed(depth), self.real(0))
        operator = self.pick("//", "%", "/")
        if promote(x, y) not in INTEGERS:
            return Expression(f"({x} {operator} {y})", promote(x, y))
        if self.hazard is ZeroDivisionError:  # numpy would give 0
            return Expression(f"np.int64(int({x} % 99) {self.pick('//', '%')} int({y} % 23))", "int64")
        return Expression(f"({x} {operator} ({y} | 1))", "float64" if operator == "/" else promote(x, y))

    def bits(self, depth):
        type = self.pick("int64", "int64", "uint64")
        x, y = self.of_type(type, depth), self.of_type(type, 0)
        return Expression(
            self.pick("({} ^ {})", "({} & {})", "(~{} | {})", "({} << {} % 70)", "({} >> {} % 70)").format(x, y), type
        )

    def by_constant(self, depth):
        x = self.of_type(self.pick("int64", "int64", "uint64"), depth)
        signed = ("// -3", "% -8", "// -1") if x.type == "int64" else ()
        operation = self.pick(">> 3", "<< 5", "% 5", "// 4", "// 7", "% 16", "** 2", "** 5", "* 2654435761", *signed)
        return Expression(f"({x} {operation})", x.type)

    def hashed(self, depth):
        """Python's int, cut from one that may need all 64 bits."""
        cut = self.pick("% 97", "% (n + 1)", "& 255", ">> 57", "* 31 % 2**64 >> 60")
        return Expression(f"((int({self.of_type('uint64', depth)}) {cut}) {self.pick('- 50', '+ k', '* -3')})", "int")

    def unary(self, depth):
        x = self.real(depth)
        return Expression(self.pick("(-{})", "abs({})", "(+{})").format(x), x.type)

    def rounded(self, depth):
        x = self.of_type(self.pick("float32", "float64"), depth)
        form = self.pick("np.sqrt({})", "np.floor({})", "np.ceil({})", "np.trunc({})", "np.rint({})", "np.sign({})")
        return Expression(form.format(x), x.type)

    def cast(self, depth):
        dtype = self.pick(*NARROW, "uint64", "float32", "float64", "bool")
        if dtype == "bool":
            return Expression(f"(np.int64(0) + ({self.condition(depth)}))", "int64")
        x = self.real(depth) if dtype.startswith("float") else self.integer(depth)
        return Expression(f"lr.cast({x}, np.{dtype})", widened(dtype))

    def complex(self, depth):
        x = self.of_type(self.pick("complex64", "complex128"), depth)
        match self.pick("parts", "literal", "conjugate"):
            case "parts":
                return Expression(f"complex({self.real(depth)}, {self.real(0)})", "complex")
            case "literal":
                return Expression(f"({x} * (0.5 - 2j))", x.type)
        return Expression(self.pick("{}.conjugate()", "(-{})").format(x), x.type)

    def choice(self, depth):
        x = self.typed(depth)
        y = self.of_type(x.type, 0)
        match self.pick("if", "select", "min", "max", "item"):
            case "if":
                return Expression(f"({x} if {self.condition(0)} else {y})", x.type)
            case "select":
                return Expression(f"lr.select({self.condition(0)}, {x}, {y})", x.type)
            case "item":
                return Expression(f"({x}, {y})[{self.pick('0', '-1', f'{self.i} % 2')}]", x.type)
            case function:
                return Expression(f"{function}({x}, {y})", x.type)

    def call(self, depth):
        x = self.typed(depth)
        y, z = self.of_type(x.type, 0), self.of_type(x.type, 0)
        if self.pick(False, False, True):
            return Expression(f"first_above({x}, {y}, {z})", "int")
        forms = "clamp({}, {}, {})", "clamp({}, *ordered({}, {}))", "twice(lambda z: z * {1} - {2}, {0})"
        return Expression(self.pick(*forms).format(x, y, z), x.type)

    def over_window(self, _):
        window, dtype = self.window()
        if dtype in (*NARROW, "int64") and self.pick(False, True):
            return Expression(f"np.int64(sum(z * at for at, z in enumerate({window}, 1) if z != 3))", "int64")
        return Expression(self.pick("len({})", "int(any(z != 1 for _, z in enumerate({})))").format(window), "int")

    def condition(self, depth=1):
        i = self.i
        kinds = "compare", "compare", "index", "guard", *["compound"] * bool(depth), *self.given("captures", "objects")
        match self.pick(*kinds):
            case "objects":
                return self.pick("config == USUAL", "'wrap' in FLAGS", "config.phase is Phase.SOLID", "SHIFT in TAPS")
            case "index":
                return self.pick(
                    "{} % 3 == 0",
                    "{} > 0",
                    "{} < n // 2",
                    "1 <= {} < n - 1",
                    "{} == n - 2",
                    "{} in (1, 4)",
                    "x % 2",
                    "k > 0",
                ).format(i)
            case "guard":
                return self.pick("({1} + 1 < n and {0}[{1} + 1] != 0)", "({1} + 2 >= n or not {0}[{1} + 2])").format(
                    self.readable(), i
                )
            case "compound":
                return f"({self.pick('not ', '')}{self.comparison()} {self.pick('and', 'or')} {self.comparison()})"
        return self.comparison()

    def comparison(self):
        return f"{self.typed(0)} {self.pick('<', '>=', '!=', '>', '==', '<=')} {self.real(0)}"

    # Vectors, of two components of `field_type`

    def field_element(self, name):
        index = self.i if self.owned is not None else self.pick(self.i, f"({self.i} + 1) % n", f"{self.i} // 2")
        return f"{name}[{index} + {OFFSET}]" if name == "cells" else f"{name}[{index}]"

    def component(self):
        return self.of_type(self.field_type, 0)

    def vector(self, depth):
        stored = self.given("fields", self.field_element("points"), f"{self.field_element('bodies')}.at")
        if depth <= 0:
            return (
                self.pick(*stored)
                if stored and self.rng.random() < 0.7
                else f"lr.Vector([{self.component()}, {self.component()}])"
            )
        v = self.vector(depth - 1)
        match self.pick("both", "scaled", "unary", "product"):
            case "both":
                return f"({v} {self.pick(*'+-*/')} {self.vector(0)})"
            case "scaled":
                return f"({self.pick('0.5', '3', self.component())} * {v})" if self.pick(0, 1) else f"({v} - 0.1)"
            case "unary":
                return self.pick("(-{})", "abs({})", "{}.yx", "{}.normalized()", "{}[::-1]").format(v)
        return self.pick("({0} @ {1})", "({1} @ {0})").format(self.matrix(), v)

    def matrix(self):
        if "fields" in self.features:
            return self.field_element("frames") + self.pick("", ".transpose()")
        return self.pick("lr.Matrix.cols([{}, {}])", "{}.outer_product({})").format(self.vector(0), self.vector(0))

    def of_vector(self, depth):
        match self.pick("vector", "vector", "pair", "matrix", *self.given("fields", "field")):
            case "vector":
                text = self.vector(depth) + self.pick(".x", ".sum()", ".max()", ".norm()", f"[{self.i} % 2]", "[-1]")
            case "pair":
                text = f"{self.vector(depth)}.{self.pick('dot', 'cross')}({self.vector(0)})"
            case "matrix":
                text = self.matrix() + self.pick(".trace()", ".determinant()", f"[{self.i} % 2, k % 2]")
            case _:
                text = self.pick(self.field_element("cells"), f"{self.field_element('bodies')}.weight")
        return Expression(text, self.field_type)
