"""The means of writing expressions: each is evaluated on both probes as soon as it is written.

A production is a method that takes a depth, and returns text or raises Rejected. They are in `operations.py`.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from .data import DTYPES
from .scope import OutOfScope
from .watching import watched

LARGEST, HIGHEST_RANK = 400, 4  # Of a value, on the probes.

#: What numpy raises for a candidate that does not fit its operands.
MISFITS = (OutOfScope, ArithmeticError, AttributeError, IndexError, TypeError, ValueError)

_FOR_KIND = {
    "b": ["bool"], "i": ["int64", "int32", "int8"], "u": ["uint8", "uint16"], "f": ["float64", "float32"],
    "c": ["complex128", "complex64"],
}  # fmt: skip


class Rejected(Exception):
    pass


def need(condition):
    if not condition:
        raise Rejected


class Expression(NamedTuple):
    text: str  # Safe to subscript, or to use as an operand.
    values: tuple  # On each probe.

    def __str__(self):
        return self.text

    @property
    def is_array(self):
        return isinstance(self.values[0], np.ndarray)

    @property
    def dtype(self):
        return np.asarray(self.values[0]).dtype

    @property
    def ndim(self):
        return np.ndim(self.values[0])

    @property
    def shapes(self):
        return tuple(map(np.shape, self.values))

    def extent(self, axis):
        """It tells the axes that are equal in every data set from those that are equal by chance."""
        return tuple(shape[axis] for shape in self.shapes)

    def broadcasts_with(self, other):
        with contextlib.suppress(ValueError):
            return bool([np.broadcast_shapes(*pair) for pair in zip(self.shapes, other.shapes, strict=True)])
        return False

    def fits_into(self, other):
        return self.broadcasts_with(other) and all(
            np.broadcast_shapes(own, shape) == shape for own, shape in zip(self.shapes, other.shapes, strict=True)
        )


def spelled(dtype):
    return f"np.{np.dtype(dtype).name}".replace("np.bool", "np.bool_")


class Expressions:
    def __init__(self, rng):
        self.rng = rng
        self.names = []  # The arrays and the numpy scalars in scope, the oldest first.
        self.counters = []  # The loop indices in scope.
        self.spaces = []  # The variables, on each probe.

    def productions(self):
        raise NotImplementedError

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def value(self, text):
        try:
            values = tuple(eval(watched(text, "eval"), space) for space in self.spaces)
        except MISFITS:
            raise Rejected from None
        need(all(isinstance(each, np.ndarray | np.generic | int | float | complex) for each in values))
        need(all(np.size(each) <= LARGEST and np.ndim(each) <= HIGHEST_RANK for each in values))
        need(len({(type(each), np.ndim(each), np.asarray(each).dtype) for each in values}) == 1)
        return Expression(text, values)

    def name(self):
        """Of an array, and most often the newest, so that statements feed each other."""
        arrays = [each for each in map(self.value, self.names) if each.is_array]
        need(arrays)
        return self.pick(arrays[-1], *arrays)

    def expression(self, depth):
        """An array or a scalar. A production gets several tries, or those that rarely fit would rarely appear."""
        for _ in range(2 * (depth > 0)):
            production = self.pick(*self.productions())
            for _ in range(3):
                with contextlib.suppress(Rejected):
                    return self.value(production(depth - 1))
        return self.name()

    def array(self, depth, ranks=range(HIGHEST_RANK + 1), kinds="biufc"):
        """An array of one of the ranks and kinds, made so by indexing or a cast if it is not."""
        found = self.expression(depth) if self.chance(0.7) else self.name()
        for _ in range(3):
            if not (found.is_array and found.ndim in ranks and found.dtype.kind in kinds):
                found = self.name()
        while found.ndim > max(ranks):
            leading = self.pick("", "..., ") if found.ndim > 1 else ""
            found = self.value(f"{found}[{leading}{self.pick('0', '-1')}]")
        while found.ndim < min(ranks):
            # With no axes, `x[None]` is the element, as in Taichi.
            leading = f"{found}[None]" if found.ndim else f"{found}[None, ...]"
            found = self.value(self.pick(leading, f"{found}[..., None]", f"({found}[..., None] + {found})"))
        if found.dtype.kind not in kinds:
            dtype = self.pick(*_FOR_KIND[self.pick(*kinds)])
            found = self.value(f"({found} > 0)" if dtype == "bool" else f"{found}.astype({spelled(dtype)})")
        return found

    def scalar(self, kinds="biufc"):
        literals = {
            "b": ["True", "flag"], "i": ["1", "2", "3", "(-2)", "0", "100", "k", "k", *self.counters], "u": ["1", "5"],
            "f": ["0.5", "(-1.5)", "2.0", "0.1", "w", "w", self.pick("0.25", "np.inf", "np.nan", "0.0")],
            "c": [self.pick("1j", "(0.5 - 2j)", "z")],
        }  # fmt: skip
        typed = ["s", f"{spelled(self.pick(*DTYPES))}(2)", *self.names]
        with contextlib.suppress(Rejected):
            array = self.name()
            typed.append(f"{array}[{', '.join(self.position() for _ in range(array.ndim)) or '()'}]")
        choices = [text for kind in kinds for text in literals[kind]]
        for text in typed if self.chance(0.4) else ():
            with contextlib.suppress(Rejected):
                if not (found := self.value(text)).is_array and found.dtype.kind in kinds:
                    choices += [text] * 5
        return self.value(self.pick(*choices))

    def partner(self, other, depth, kinds="biufc", fits=Expression.broadcasts_with):
        """An array or a scalar that broadcasts with `other`."""
        if self.chance(0.25):
            return self.scalar(kinds)
        for attempt in range(4):
            with contextlib.suppress(Rejected):
                if fits(found := self.array(depth if attempt < 2 else 0, kinds=kinds), other):
                    return found
        if other.ndim and other.dtype.kind in kinds:
            return self.value(self.pick(f"{other}[::-1]", f"{other}[..., :1]", f"{other}[-1]", other.text))
        return self.scalar(kinds)

    def mask(self, other, depth):
        """A condition on each element of `other`."""
        if other.dtype == bool and self.chance(0.5):
            return other
        bound = self.partner(other, depth, "biuf", Expression.fits_into)
        return self.value(f"({other} {self.pick('<', '>', '>=', '!=')} {bound})")

    def axis(self, array):
        need(array.ndim)
        return self.rng.randrange(-array.ndim, array.ndim)

    def position(self):
        return self.pick("0", "-1", "1", "k", "-2", *self.counters * 6)

    def section(self):
        moving = [f"{counter}:" for counter in self.counters] + [f":{counter} + 1" for counter in self.counters]
        return self.pick(
            ":", ":", "1:", ":-1", "1:-1", "::2", "::-1", "1::2", "-2::-1", ":2", "k:", ":k", "::k", *moving
        )

    def subscript(self, array):
        """A basic index, which gives a view or an element."""
        items = [self.pick(self.section, self.section, self.position)() for _ in range(array.ndim)]
        items = items[: self.rng.randint(1, array.ndim)] if items else []
        if len(items) < array.ndim and self.chance(0.4):
            items.insert(0, "...")
        if self.chance(0.15):
            items.insert(self.rng.randint(0, len(items)), "None" if items else "None, ...")
        return ", ".join(items) or "()"

    def indices(self):
        """A vector of them."""
        return self.pick(
            "index", "index", "index[::-1]", "index[1:]", "np.array([1, 0, 1])", "np.arange(2)", "(index // 2)"
        )

    def selection(self, array, depth):
        """An advanced index, which gives a copy."""
        need(array.ndim)
        ways = [self.indices(), self.indices(), str(self.mask(array, depth))]
        ways.append(ways[-1])
        if array.ndim > 1:
            column = self.value(f"{array}[:{', 0' * (array.ndim - 1)}]")
            ways += [
                f"{self.section()}, {self.indices()}",
                f"{self.indices()}, {self.position()}",
                "index, index[::-1]",
            ]
            ways += [f"..., {self.indices()}", str(self.mask(column, 0))]
        if array.ndim > 2:
            ways.append("index, :, index")
        return self.pick(*ways)
