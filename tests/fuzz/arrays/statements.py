"""The grammar of statements. A production returns text, of one line or of several, or raises Rejected.

The body of a loop, a branch or a helper is written as if it ran once, straight after what comes before it.
"""

import contextlib
import itertools
import re
import textwrap

from .data import DTYPES
from .expressions import MISFITS, Expression, Rejected, need, spelled
from .operations import BINARY, FOLDS, OPERATORS, UNARY, Operations
from .watching import Watcher, watched

_RANKS = range(1, 5)


def mentions(text, name):
    return bool(re.search(rf"(?<![\w.']){name}\b(?!=)", text))


def _indented(statements):
    return textwrap.indent("\n".join(statements), "    ")


class Statements(Operations):
    def __init__(self, rng, families, signature, probes):
        super().__init__(rng, families)
        self.signature, self.probes = signature, probes
        self.names = [each.name for each in reversed(signature.arrays) if each.name != "index"]
        self.trace = []  # The statements that lead to this point.
        self.helpers = []
        self.nesting = 0
        self._numbers = itertools.count()
        self.replay()

    def replay(self):
        """Compute the variables afresh, since a rejected statement may have written to them."""
        self.spaces = []
        for data in self.probes:
            space = self.signature.arguments(data, self.signature.buffers(data)) | {"_watcher": Watcher()}
            try:
                for statement in ("import numpy as np", *self.helpers, *self.trace):
                    exec(watched(statement), space)
            except MISFITS:
                raise Rejected from None
            self.spaces.append(space)

    @contextlib.contextmanager
    def tentatively(self, keep):
        """Undo what is written inside: always, or with `keep` only if it is rejected."""
        saved = list(self.trace), list(self.names), list(self.counters), self.nesting
        try:
            yield
        except Rejected:
            keep = False
            raise
        finally:
            if not keep:
                is_stale = self.trace != saved[0]
                self.trace, self.names, self.counters, self.nesting = saved
                if is_stale:
                    self.replay()

    def run(self, statement):
        self.trace.append(statement)
        self.replay()
        return statement

    def statement(self, accept=lambda statement: True):
        """Write one and run it. Its production may have added a name, which goes if the statement does."""
        for _ in range(4):
            production = self.pick(*self.statement_productions())
            for _ in range(3):
                with contextlib.suppress(Rejected), self.tentatively(keep=True):
                    statement = self.run(production(self.pick(1, 1, 2) if self.nesting else self.pick(1, 2, 2, 3)))
                    need(accept(statement))
                    return statement
        raise Rejected

    def statement_productions(self):
        by_family = {
            "stores": (self.store, self.update, self.shift, self.with_out, self.fill, self.unpack),
            "aliases": (self.alias, self.alias, self.store, self.update),
            "views": (self.alias, self.define),
            "indexing": (self.scatter, self.scatter, self.at),
            "loops": (*[self.time_loop, self.row_loop] * 2, self.sum_of_rows) if self.nesting < 2 else (self.rebind,),
            "branches": (self.branch, self.branch, self.either) if self.nesting < 2 else (self.rebind,),
            "helpers": (self.helper,) if self.nesting < 2 else (self.define,),
        }
        chosen = [self.pick(*by_family.get(family, [self.define])) for family in self.families]
        usual = (self.rebind, self.update, self.store) if self.nesting else (self.define,)
        return (self.define, *usual, self.pick(self.store, self.update, self.rebind), *chosen, *chosen)

    def fresh(self, prefix="t"):
        return f"{prefix}{next(self._numbers)}"

    def named(self):
        self.names.append(self.fresh())
        return self.names[-1]

    def define(self, depth):
        value = self.expression(depth)
        need(value.text not in self.names)
        return f"{self.named()} = {value}"

    def alias(self, _):
        """A second name or a view, and often a write that it must see."""
        array = self.name()
        value = self.pick(array, self.value(self.view(0, array)), self.value(self.view(0, array)))
        write = self.pick("", f"\n{array} += {array}", f"\n{array}[...] = {self.scalar('biu')}")
        return f"{self.named()} = {value}{write}"

    def of_type(self, value, model):
        """The value, cast so that a name keeps its dtype and rank where paths meet."""
        need(value.is_array and value.ndim == model.ndim > 0)
        return value if value.dtype == model.dtype else self.value(f"{value}.astype({spelled(model.dtype)})")

    def rebind(self, depth):
        array = self.name()
        value = self.pick(
            self.expression(depth), self.value(f"({array} {self.pick(*'+-*')} {self.partner(array, depth)})")
        )
        return f"{array} = {self.of_type(value, array) if self.nesting else value}"

    def unpack(self, depth):
        first, second = self.name(), self.name()
        if first.text != second.text and (first.dtype, first.ndim) == (second.dtype, second.ndim):
            return f"{first}, {second} = {second}, {first}"
        values = f"{self.expression(depth)}, {self.expression(depth)}"
        if self.chance(0.3):
            values = "np.divmod({}, {})".format(*self.pair(0, "iu"))
        return f"{self.named()}, {self.named()} = {values}"

    def source_for(self, target, depth, kinds=None):
        """A value that can be stored in the target, mostly without leaving its kind."""
        if kinds is None:
            kinds = {"b": "b", "u": "bu", "i": "biu", "f": "biuf", "c": "biufc"}[target.dtype.kind]
        return self.partner(target, depth, kinds, Expression.fits_into)

    def target(self):
        array = self.name()
        array = self.value(self.view(0, array)) if self.chance(0.15) else array
        need(array.is_array)
        return self.value(f"{array}[{self.pick(':', '...', *[self.subscript(array)] * 3)}]")

    def store(self, depth):
        target = self.target()
        if target.ndim and len(set(target.extent(-1))) == 1 and 0 < target.extent(-1)[0] <= 3:
            return f"{target} = ({''.join(f'{self.scalar()}, ' for _ in range(target.extent(-1)[0]))})"
        return f"{target} = {self.source_for(target, depth, self.pick(None, None, 'biufc'))}"

    def in_place(self, target, depth):
        symbol, _ = self.entry(OPERATORS) if self.chance(0.4) else (self.pick(*"++-*"), "")
        need(symbol not in ("<", "<=", ">", ">=", "==", "!="))
        return f"{target} {symbol}= {self.source_for(target, depth)}"

    def update(self, depth):
        return self.in_place(self.name() if self.chance(0.5) else self.target(), depth)

    def shift(self, depth):
        """A store whose two sides overlap."""
        array = self.name()
        need(array.ndim)
        pairs = [("1:", ":-1"), (":-1", "1:"), (":", "::-1"), ("1:-1", "2:"), (":", "0"), (":", ":1"), (":2", "1:4:2")]
        before = self.pick("", "..., ")
        left, right = (f"{array}[{before}{side}]" for side in self.pick(*pairs))
        left, right = (f"{array}[...]", f"{array}.T") if self.chance(0.15) else (left, right)
        other = self.source_for(self.value(left), depth - 1)
        return f"{left} {self.pick('=', '=', '+=', '*=')} {self.pick(right, f'{right} + {other}', f'{left} - {right}')}"

    def with_out(self, depth):
        target, is_unary = self.name() if self.chance(0.6) else self.target(), self.chance(0.3)
        need(target.is_array)
        name, _ = self.entry(UNARY if is_unary else BINARY) if self.chance(0.6) else ("add", "")
        operands = [self.source_for(target, depth - 1) for _ in range(1 if is_unary and name != "add" else 2)]
        need(any(each.is_array for each in operands))
        call = f"np.{name}({', '.join(map(str, operands))}, out={target})"
        return f"{self.named()} = {call}" if self.chance(0.3) else call

    def fill(self, depth):
        """An array that starts with no values."""
        value = self.array(depth, _RANKS)
        dtype = self.pick("", f", {spelled(value.dtype)}", f", dtype={spelled(self.pick(*DTYPES))}")
        made = self.pick(
            f"np.empty({value}.shape{dtype})", f"np.ndarray({value}.shape{dtype})", f"np.empty_like({value})"
        )
        name = self.named()
        return f"{name} = {made}\n{name}[{self.pick(':', '...')}] = {value}"

    def scatter(self, depth):
        array = self.name()
        target = self.value(f"{array}[{self.selection(array, 0)}]")
        if self.chance(0.1):
            return f"{array}.flat[{self.pick(self.position, self.section, self.indices)()}] = {self.pick('0', '1')}"
        if self.chance(0.4):
            return self.in_place(target, depth)
        return f"{target} = {self.source_for(target, depth)}"

    def at(self, depth):
        (name, _), array, indices = self.entry(FOLDS), self.name(), self.indices()
        if array.ndim > 1 and self.chance(0.4):
            indices = "(index, index[::-1])"
        value = self.source_for(self.value(f"{array}[{indices}]"), depth)
        need(array.dtype.kind in "fc" or value.dtype.kind in "biu")
        need(array.dtype != "uint64" or value.dtype.kind != "i")  # numpy would add these as floats.
        return f"np.{name}.at({array}, {indices}, {value})"

    def block(self, *first, counter=None):
        """Statements whose new names go out of scope at their end."""
        outer = list(self.names)
        with self.tentatively(keep=False):
            self.nesting += 1
            if counter:
                self.counters.append(counter)
                self.run(f"{counter} = 1")
            body = [self.run(production()) for production in first]
            body += [self.statement() for _ in range(self.pick(1, 1, 2) - bool(first))]
            if self.names[-1] not in outer:
                body.append(self.run(self.carry_out(self.value(self.names[-1]), outer)))
            return _indented(body)

    def carry_out(self, value, outer):
        """A statement through which a block's own value outlives it."""
        array = self.value(self.pick(*outer))
        need(array.is_array)
        if value.is_array and value.ndim == array.ndim > 0 and self.chance(0.5):
            return f"{array} = {self.of_type(value, array)}"
        targets = [f"{array}[{counter}]" for counter in self.counters if array.ndim] + [f"{array}[...]"]
        for target in map(self.value, targets):
            if value.fits_into(target):
                return f"{target} {self.pick('=', '+=')} {value}"
        return f"{targets[0]} = {value}.sum()"

    def time_loop(self, _):
        return f"for _ in range({self.pick('2', '3', 'min(k, 3)')}):\n{self.block()}"

    def sum_of_rows(self, depth):
        """A number, which the first turn makes an array."""
        array, counter, name = self.array(depth, (2, 3)), self.fresh("i"), self.named()
        term = f"{array}[{counter}]"
        step = self.pick(f"{name} = {name} + {term}", f"{name} += {term}", f"{name} = {term} * 2 - {name}")
        return f"{name} = {self.pick('0', '1.5')}\nfor {counter} in range({self.pick(1, 2)}):\n    {step}"

    def row_loop(self, depth):
        array, counter = self.name(), self.fresh("i")
        need(array.ndim)

        def row():
            if self.chance(0.5):
                value = self.value(f"{array}[{counter}] {self.pick(*'+*')} {self.scalar('iuf')}")
                return f"{self.named()} = {value}"
            target = self.value(f"{array}[{counter}]")
            return self.pick(self.in_place(target, depth), f"{target} = {self.source_for(target, depth)}")

        bounds = self.pick(f"len({array})", f"{array}.shape[0]", f"1, len({array})", f"len({array}) - 1, -1, -1")
        return f"for {counter} in range({bounds}):\n{self.block(row, counter=counter)}"

    def condition(self):
        array = self.name()
        ways = ["flag", "not flag", "w > 0", f"{array}.size > 4", f"{self.mask(array, 0)}.{self.pick('any', 'all')}()"]
        return self.pick(*ways, f"{array}.max() > 3")

    def branch(self, _):
        return f"if {self.condition()}:\n{self.block()}" + (f"\nelse:\n{self.block()}" if self.chance(0.5) else "")

    def either(self, depth):
        """One name for either of two arrays."""
        first = self.array(depth, _RANKS)
        second = self.of_type(self.array(depth, (first.ndim,)), first)
        condition, name = self.condition(), self.named()
        if self.chance(0.4):
            return f"{name} = {first} if {condition} else {second}"
        return f"if {condition}:\n    {name} = {first}\nelse:\n    {name} = {second}"

    def helper(self, depth):
        """A function of two arrays, which may write to them while its caller is in the middle of an expression."""
        name, arguments = self.fresh("helper"), [self.array(depth - 1), self.array(0)]
        with self.tentatively(keep=False):
            self.names, self.counters, self.nesting = [self.fresh("x"), self.fresh("x")], [], 2
            parameters = ", ".join(self.names)
            self.run(f"{parameters} = {arguments[0]}, {arguments[1]}")
            body = [self.statement() for _ in range(self.pick(0, 0, 1))]
            body.append(f"return {self.expression(2)}")
        shared = "".join(
            f", {each}" for each in ("index", "k", "w", "flag", "z", "s") if mentions("\n".join(body), each)
        )
        self.helpers.append(f"def {name}({parameters}{shared}):\n{_indented(body)}")
        call, other = f"{name}({arguments[0]}, {arguments[1]}{shared})", self.name()
        return f"{self.named()} = {self.pick(call, call, f'{other} + {call}', f'{other} * 2 - {call}')}"

    def ill_typed(self):
        """A statement that is wrong for these dtypes and ranks, if they are right for it."""
        first, second = self.name(), self.name()
        return self.pick(
            f"{first} += {self.pick('0.5', '1j', 'w')}",
            f"{first} /= 2",
            f"{first} *= {first}.astype({spelled(self.pick(*DTYPES))})",
            f"np.multiply({first}, {self.pick('0.5', '1j')}, out={first})",
            f"wrong = {self.pick('~', '-')}{first}",
            f"wrong = {first} {self.pick('&', '<<', '//', '-')} {first}",
            f"wrong = {first} + {self.pick(300, -1, 2**40)}",
            f"wrong = {first}.sum(axis={first.ndim + 1})",
            f"wrong = {first}[{'0, ' * first.ndim}0]",
            f"wrong = {first}[{second} * 0.5]",
        )
