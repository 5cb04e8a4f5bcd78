"""The grammar of expressions, by family. None of them writes to an array."""

from .data import DTYPES
from .expressions import Expressions, need, spelled

#: Operators and ufuncs, by the kinds of dtype that they are given.
OPERATORS = {
    "biufc": "+ + - * * / **", "biuf": "// % < <= > >= == !=", "biu": "& | ^ << >>",
}  # fmt: skip
UNARY = {
    "biufc": "abs absolute negative positive square sign conjugate isnan isinf isfinite logical_not sqrt exp log sin"
    " cos tanh",
    "biuf": "floor ceil trunc rint fabs signbit cbrt exp2 expm1 log2 log10 log1p tan arcsin arccos arctan sinh cosh"
    " arcsinh arccosh arctanh deg2rad rad2deg",
    "fc": "reciprocal sqrt exp",
    "biu": "invert bitwise_count",
}
BINARY = {
    "biufc": "add subtract multiply divide power equal not_equal logical_and logical_or logical_xor maximum minimum",
    "biuf": "maximum minimum fmax fmin floor_divide remainder fmod less less_equal greater greater_equal arctan2 hypot"
    " copysign logaddexp heaviside float_power nextafter",
    "biu": "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm",
}
FOLDS = {"biufc": "add add multiply subtract logical_and logical_or", "biuf": "maximum minimum", "biu": "bitwise_xor"}

#: What is not fused. A program with one of these cannot be strict.
LIBRARY = {
    "sort", "argsort", "fft", "interp", "convolve", "cov", "median", "searchsorted", "tile", "repeat", "tril",
    "flatnonzero", "cumprod", "r_", "c_",
}  # fmt: skip

_METHODS = {
    "sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all", "cumsum", "trace", "dot",
    "clip", "copy", "reshape", "ravel", "transpose", "squeeze", "diagonal",
}  # fmt: skip
_CONTRACTIONS = (
    "i,i", "i,j->ij", "i,i->i", "ij,j", "ij,jk->ik", "ij,kj", "ij,ij->i", "ij,ij->", "ij->ji", "ij->j", "ii", "ii->i",
    "i,ij,j", "bij,bjk->bik", "ijk,k->ji", "...j,...j->...",
)  # fmt: skip
_RANKS = range(1, 5)


class Operations(Expressions):
    def __init__(self, rng, families):
        super().__init__(rng)
        self.families = families

    def productions(self):
        by_family = {
            "elementwise": (self.operator, self.unary, self.binary, self.where, self.clip, self.cast),
            "views": (self.view, self.view, self.rearrangement),
            "reductions": (self.reduction, self.reduction, self.reduction, self.norm, self.running, self.fold),
            "products": (self.product, self.product, self.outer, self.cross, self.einsum),
            "factorisations": (self.factorisation,),
            "indexing": (self.gather,),
            "constructors": (self.constructor, self.constructor, self.join, self.join, self.pad),
            "library": (self.library_call,),
        }
        chosen = [self.pick(*by_family[family]) for family in self.families if family in by_family]
        return (self.operator, self.pick(self.unary, self.sliced, self.reduction), *chosen, *chosen)

    def entry(self, table):
        """A name from one of the tables above, and the kinds that it takes."""
        return self.pick(*((name, kinds) for kinds, names in table.items() for name in names.split()))

    def call(self, name, array, *arguments):
        """As a function, or as a method if there is one."""
        arguments = [str(each) for each in arguments if each != ""]
        if name in _METHODS and self.chance(0.5):
            return f"{array}.{name}({', '.join(arguments)})"
        return f"np.{name}({', '.join([str(array), *arguments])})"

    def pair(self, depth, kinds):
        """Two operands, of which at least one is an array."""
        first = self.array(depth, kinds=kinds)
        second = self.partner(first, depth, kinds)
        return (first, second) if self.chance(0.6) else (second, first)

    def operator(self, depth):
        symbol, kinds = self.entry(OPERATORS) if self.chance(0.6) else (self.pick(*"+-*"), "biufc")
        if self.chance(0.1):
            return f"({self.pick('-', '-', '~', '+')}{self.array(depth)})"
        if self.chance(0.15):  # Either may be a scalar.
            return f"({self.expression(depth)} {symbol} {self.pick(self.scalar(kinds), self.name())})"
        if symbol == "**" and self.chance(0.7):
            return f"({self.array(depth)} ** {self.pick('2', '2', '3', '0.5', '-1', '0', 'k', '1.5')})"
        first, second = self.pair(depth, kinds)
        return f"({first} {symbol} {second})"

    def unary(self, depth):
        name, kinds = self.entry(UNARY)
        operand = self.array(depth, kinds=kinds)
        return f"abs({operand})" if name == "abs" else f"np.{name}({operand})"

    def binary(self, depth):
        name, kinds = self.entry(BINARY)
        first, second = self.pair(depth, kinds)
        return f"np.{name}({first}, {second})"

    def where(self, depth):
        first, second = self.pair(depth, "biufc")
        array = first if first.is_array else second
        return f"np.where({self.pick(*[self.mask(array, 0)] * 4, array)}, {first}, {second})"

    def clip(self, depth):
        array = self.array(depth, kinds="iuf")
        low, high = (self.partner(array, 0, "iuf") for _ in range(2))
        return self.call("clip", array, *self.pick((low, high), (low, high), ("None", high), (low, "None")))

    def cast(self, depth):
        array = self.array(depth)
        dtype = self.pick(spelled(self.pick(*DTYPES)), f"{self.name()}.dtype", self.pick("float", "int", "bool"))
        ways = [f"{array}.astype({dtype})", f"np.asarray({array}, dtype={dtype})", f"np.array({array}, {dtype})"]
        return self.pick(*ways, ways[0], self.call("copy", array), f"np.asarray({array})", f"np.array({array})")

    def sliced(self, depth):
        array = self.array(depth)
        return f"{array}[{self.subscript(array)}]"

    def view(self, depth, array=None):
        array = array or self.array(depth)
        order = tuple(self.rng.sample(range(array.ndim), array.ndim))
        shapes = ["-1", "(-1, 1)", "(1, -1)", f"({self.name()}.shape[0], -1)", f"{self.name()}.shape", "(-1, 2)"]
        ways = [
            *[f"{array}[{self.subscript(array)}]"] * 3,
            *[self.call("reshape", array, self.pick(*shapes))] * 2,
            self.call("ravel", array),
            f"{array}.T",
            self.call("transpose", array, self.pick("", order)),
            f"{array}.{self.pick('real', 'imag')}",
        ]
        if array.ndim:
            ways.append(self.call("flip", array, self.pick("", self.axis(array))))
            ways.append(self.call("squeeze", f"{array}[..., :1]", "axis=-1"))
        if array.ndim > 1:
            ways += [self.call("diagonal", array, self.pick("", "", 1, -1, "k", "0, -1, 0"))] * 2
        return self.pick(*ways)

    def rearrangement(self, depth):
        array, shift = self.array(depth, _RANKS), self.pick(1, -1, 2, -7, "k")
        return self.pick(
            f"np.roll({array}, {shift})",
            f"np.roll({array}, {shift}, axis={self.axis(array)})",
            f"np.roll({array}, ({shift}, 1), axis=(0, -1))",
            f"np.broadcast_to({array}, {self.name()}.shape)",
            f"np.broadcast_to({array}[..., None, :], {self.pick('(2,) + ', '')}{array}[..., None, :].shape)",
            f"{array}.flat[{self.pick(self.position, self.section, self.indices)()}]",
            f"np.diag({array}{self.pick('', '', ', 1', ', -1')})",
        )

    def axes(self, array, several=True):
        """The options of a reduction."""
        options = []
        if array.ndim and self.chance(0.7):
            some = tuple(self.rng.sample(range(array.ndim), self.rng.randint(1, array.ndim)))
            options.append(f"axis={some if several and self.chance(0.25) else self.axis(array)}")
        return options + ["keepdims=True"] * self.chance(0.3)

    def reduction(self, depth):
        names = ("sum", "sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all")
        name, array = self.pick(*names, "count_nonzero"), self.array(depth)
        options = self.axes(array, several=not name.startswith("arg"))
        if name in ("var", "std") and self.chance(0.3):
            options.append("ddof=1")
        if name in ("sum", "prod", "mean") and self.chance(0.15):
            options.append(f"dtype={spelled({'c': 'complex128', 'f': 'float64'}.get(array.dtype.kind, 'float32'))}")
        return self.call(name, array, *options)

    def norm(self, depth):
        if self.chance(0.4):
            return self.call("trace", self.array(depth, (2, 3)), self.pick("", "", 1, "axis1=-2, axis2=-1"))
        array = self.array(depth, _RANKS)
        order = self.pick("", "", "", "1", "np.inf") if array.ndim == 1 else ""
        return self.call("linalg.norm", array, order, *self.axes(array, several=False))

    def running(self, depth):
        array = self.array(depth, _RANKS)
        axis = self.pick("", f"axis={self.axis(array)}")
        return self.pick(self.call("cumsum", array, axis), self.call("diff", array, self.pick("", "", 2), axis))

    def fold(self, depth):
        name, kinds = self.entry(FOLDS)
        array, method = self.array(depth, _RANKS, kinds), self.pick("reduce", "accumulate")
        options = self.axes(array, several=False) if method == "reduce" else [self.pick("", f"axis={self.axis(array)}")]
        return self.call(f"{name}.{method}", array, *options)

    def along(self, extent, depth, ranks=(1, 2)):
        """An array whose rows number `extent`, or a vector of that length."""
        for _ in range(4):
            found = self.array(depth, ranks)
            if found.extent(-min(found.ndim, 2)) == extent:
                return found
            if found.ndim == 2 and found.extent(1) == extent:
                return self.value(f"{found}.T")
        return need(False)

    def product(self, depth):
        first = self.array(depth, (1, 2, 3))
        second = self.along(first.extent(-1), depth, (1, 2, 3))
        return self.pick(
            *[f"({first} @ {second})"] * 2, self.call("dot", first, second), f"np.matmul({first}, {second})"
        )

    def outer(self, depth):
        name, kinds = self.entry(FOLDS)
        first, second = (self.array(depth, (1, 1, 2), kinds) for _ in range(2))
        return f"np.{self.pick('outer', f'{name}.outer')}({first}, {second})"

    def cross(self, depth):
        """Vectors of two are deprecated, so these have three whatever the extents."""
        first, second = (self.array(depth, (1, 2), "ifc") for _ in range(2))
        first, second = (
            each if each.extent(-1) == (3, 3) and each.text in self.names else f"{each}[..., np.array([0, 1, -1])]"
            for each in (first, second)
        )
        return f"np.cross({first}, {second})"

    def einsum(self, depth):
        contraction = self.pick(*_CONTRACTIONS)
        ranks = [(1, 2, 3) if "." in term else (len(term),) for term in contraction.partition("->")[0].split(",")]
        return f"np.einsum({contraction!r}, {', '.join(str(self.array(depth, rank)) for rank in ranks)})"

    def factorisation(self, depth):
        name, matrix = self.pick("solve", "solve", "inv", "cholesky"), self.array(0, (2, 3), "iufc")
        if matrix.extent(-1) != matrix.extent(-2) or (name == "cholesky" and self.chance(0.9)):
            turned = f"np.transpose({matrix}, (0, 2, 1))" if matrix.ndim == 3 else f"{matrix}.T"
            turned = f"np.conjugate({turned})" if matrix.dtype.kind == "c" else turned
            identity = f"np.eye({matrix}.shape[-2]{self.pick('', f', dtype={matrix}.dtype')})"
            matrix = self.value(f"({matrix} @ {turned} + {self.pick('9', '9', 'k', 'w')} * {identity})")
        return self.call(f"linalg.{name}", matrix, self.along(matrix.extent(-1), depth) if name == "solve" else "")

    def gather(self, depth):
        array = self.array(depth, _RANKS)
        grid = self.pick("index[:, None]", "index[:, None], index", "index[None, :]")
        return f"{array}[{grid if self.chance(0.15) else self.selection(array, 0)}]"

    def shape(self):
        array = self.name()
        return self.pick(f"{array}.shape", f"{array}.shape", f"len({array})", f"(2, {array}.shape[-1])", "3", "(k, 2)")

    def constructor(self, depth):
        array, length = self.name(), self.pick(f"len({self.name()})", f"{self.name()}.shape[-1]", "3", "k")
        dtype = self.pick("", f", dtype={spelled(self.pick(*DTYPES))}", f", dtype={array}.dtype")
        x, y, z = (self.scalar("iuf") for _ in range(3))
        bounds = self.pick(length, f"1, {length}", f"{length}, 0, -1", f"-2, {length}, 2", f"0, {length}, 0.5")
        return self.pick(
            f"np.{self.pick('zeros', 'ones')}({self.shape()}{dtype})",
            f"np.{self.pick('zeros', 'ones')}_like({self.array(depth)}{dtype})",
            f"np.full({self.shape()}, {self.scalar()}{dtype})",
            f"np.full_like({array}, {x})",
            f"np.array([{x}, {y}, {z}]{dtype})",
            f"np.array([[{x}, {y}], [{z}, 1]])",
            f"np.array([{array}, {self.partner(array, depth)}])",
            f"np.arange({bounds})",
            f"np.linspace({self.pick('0', '-1.5', 'k')}, {self.pick('1', '2.5', 'k')}, {length}"
            f"{self.pick('', ', endpoint=False')})",
            f"np.eye({length}{self.pick('', '', ', 3', ', k=1')}{dtype})",
            f"np.mgrid[0:{length}, {self.pick('0:2', '1:k + 2', '0:5:2')}]{self.pick('', '[0]', '[1]')}",
        )

    def join(self, depth):
        first = self.array(depth, (1, 2, 3))
        parts = [first, *(self.partner(first, depth) for _ in range(self.pick(1, 1, 2)))]
        parts = ", ".join(str(each) if each.ndim == first.ndim else f"{first}[::-1]" for each in parts)
        name = self.pick("concatenate", "concatenate", "stack", "vstack", "hstack", "column_stack", "dstack")
        axis = self.pick("", f"axis={self.axis(first)}") if name in ("concatenate", "stack") else ""
        return self.call(name, self.pick(f"({parts})", f"[{parts}]"), axis)

    def pad(self, depth):
        array = self.array(depth, (1, 2, 3))
        each_axis = tuple((self.pick(0, 1, 2), self.pick(0, 1)) for _ in range(array.ndim))
        mode = self.pick("", "", "constant_values=2", "mode='edge'", "mode='wrap'", "mode='reflect'")
        return self.call("pad", array, self.pick(1, (1, 2), "k", each_axis), mode)

    def library_call(self, depth):
        array, vector = self.array(depth, _RANKS), self.array(depth, (1,), "iuf")
        return self.pick(
            *[f"np.sort({array}, axis={self.axis(array)})"] * 2,
            f"np.argsort({vector}, kind='stable')",
            *[f"np.fft.{self.pick('fft', 'ifft', 'rfft')}({array})"] * 2,
            *[f"np.interp({array}, np.arange(len({vector})), {vector})"] * 2,
            f"np.convolve({vector}, ({self.array(0, (1,))})[:9])",
            f"np.searchsorted(np.sort({vector}), {array})",
            f"np.{self.pick('median', 'flatnonzero', 'cumprod')}({array})",
            f"np.{self.pick('tile', 'repeat', 'tril')}({array}, 2)",
            f"np.{self.pick('r_', 'c_')}[{array}, {array}]",
        )
