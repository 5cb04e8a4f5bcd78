"""Everything that one seed decides."""

import ast
import contextlib
import random
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .data import SCALARS, DataSet, Signature, choose_data_sets, choose_probes, choose_signature
from .expressions import Rejected
from .operations import LIBRARY
from .reference import depends_on_data, expect, quietly, watch
from .scope import OutOfScope
from .statements import Statements, mentions
from .watching import Watcher

#: A program draws on two or three of these, so that a fault in one does not hide the others.
FAMILIES = (
    "elementwise", "views", "reductions", "products", "factorisations", "indexing", "constructors", "library",
    "stores", "aliases", "loops", "branches", "helpers",
)  # fmt: skip

#: The elements that a long data set computes: enough for vector loops and BLAS, and enough to wake the pool.
LONG, VERY_LONG = 30_000, 1_000_000


@dataclass(frozen=True)
class Program:
    seed: int
    signature: Signature
    data_sets: tuple[DataSet, ...]  # The two probes come first.
    statements: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    is_ill_typed: bool = False  # Its last statement fails on any data.

    @cached_property
    def _body(self):
        returned = [f"return {', '.join(self.results)}"] if self.results else []
        return "\n".join([*self.statements, *returned]) or "pass"

    @cached_property
    def parameters(self):
        """The first array is always among them, since a kernel runs where its arrays are."""
        names = (*(each.name for each in self.signature.arrays), *SCALARS)
        return tuple(name for name in names if name == "a" or mentions(self._body, name))

    @cached_property
    def source(self):
        """Of a module with the function `kernel`."""
        helpers = [each for each in self.helpers if mentions(self._body, each[4:].partition("(")[0])]
        kernel = f"def kernel({', '.join(self.parameters)}):\n{textwrap.indent(self._body, '    ')}"
        return ast.unparse(ast.parse("\n".join(["import numpy as np", *helpers, kernel]))) + "\n"

    @property
    def calls_a_library(self):
        return any(getattr(node, "attr", None) in LIBRARY for node in ast.walk(ast.parse(self.source)))

    @cached_property
    def long_data_sets(self):
        """The extents grow by steps, since the work may be any power of them."""
        limit, rng = VERY_LONG if self.seed % 8 == 0 else LONG, random.Random(self.seed)
        data, found, work = replace(self.data_sets[0], flavour=rng.choice(["plain", "fine"])), (), float("inf")
        for _ in range(30):
            watcher, before = Watcher(), work
            with contextlib.suppress(OutOfScope):
                if watch(self, data, watcher).error:
                    break
                found = (data,)
            work = watcher.work + sum(buffer.size for buffer in self.signature.buffers(data).values())
            if work * max(work / before, 1) > limit:
                break
            data = replace(data, extents={axis: n * 3 // 2 + rng.randint(0, 1) for axis, n in data.extents.items()})
        return found

    def is_valid(self):
        """Whether it has one meaning on each probe, and fails there only if it is meant to."""
        try:
            errors = [expect(self, data, pairs=1).outcome.error for data in self.data_sets[:2]]
        except (OutOfScope, NameError, AttributeError):
            return False
        if self.is_ill_typed:
            return all(error is not None and not depends_on_data(error) for error in errors)
        return errors == [None, None]

    def without(self, place):
        """With one statement less, and none of the results that only it defined."""
        statements = self.statements[:place] + self.statements[place + 1 :]
        results = tuple(name for name in self.results if len(name) == 1 or mentions("\n".join(statements), name))
        is_ill_typed = self.is_ill_typed and place < len(statements)
        return replace(self, statements=statements, results=results, is_ill_typed=is_ill_typed)

    def describe(self, data):
        arguments = self.signature.arguments(data, self.signature.buffers(data))
        lines = [str(data)]
        with np.printoptions(threshold=60, linewidth=110):
            for each in (each for each in self.signature.arrays if each.name in self.parameters):
                array, offset = arguments[each.name], each.placement(data)[0]
                lines.append(f"{each.name}: {array.dtype}, shape {array.shape}, strides {array.strides},")
                lines[-1] += f" from element {offset} of the memory of {each.buffer}\n{array}"
        return "\n".join(lines + [f"{name} = {arguments[name]!r}" for name in SCALARS if name in self.parameters])

    def __str__(self):
        return f"# seed {self.seed}{'' if self.calls_a_library else ', strict'}\n{self.source}"


def _results(rng, writer, statements):
    """What nothing else uses, and some of the rest. A name that is not returned may be fused away."""
    text = "\n".join(statements)
    unused = [name for name in writer.names if len(name) > 1 and not mentions(text.replace(name, "", 1), name)]
    rebound = [name for name in writer.names if len(name) == 1 and f"{name} = " in text]
    return tuple(
        name
        for name in writer.names
        if rng.random() < (0.95 if name in unused or name in rebound else 0.4 if len(name) > 1 else 0.05)
    )


def generate(seed, rng=None, families=FAMILIES, most_lines=5):
    """With `rng`, that makes every choice, and the seed only names the program."""
    rng = rng or random.Random(seed)
    chosen = rng.sample(families, min(rng.randint(2, 3), len(families)))
    signature, probes = choose_signature(rng), choose_probes(rng)
    program = Program(seed, signature, (*probes, *choose_data_sets(rng, signature)))
    writer, lines = Statements(rng, chosen, signature, probes), rng.randint(1, most_lines)

    def extended(statement):
        statements = (*program.statements, statement)
        return replace(program, statements=statements, helpers=tuple(writer.helpers), results=tuple(writer.names))

    with quietly():
        for _ in range(lines):
            if sum(len(each.splitlines()) for each in program.statements) < lines:
                with contextlib.suppress(Rejected):
                    program = extended(writer.statement(lambda statement: extended(statement).is_valid()))
        program = replace(program, results=_results(rng, writer, program.statements))
        for _ in range(4 * (rng.random() > 0.95)):
            with contextlib.suppress(Rejected):
                wrong = replace(program, statements=(*program.statements, writer.ill_typed()), is_ill_typed=True)
                if wrong.is_valid():
                    return wrong
    return program
