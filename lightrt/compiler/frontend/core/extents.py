"""What is known of the integers that describe arrays: which of them are equal, and what they are in this call.

Array code compares extents all the time. Where two are certainly equal it needs no test and no loop for broadcasting.
"""

import bisect
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import OPERATIONS


class Extents:
    def __init__(self, definitions: Mapping[Var, Expr], examples: Mapping[Var, Any]) -> None:
        self._definitions, self._examples = definitions, examples
        self._clock = 0  # counts the changes to mutable integers
        self._defined_at: dict[Var, int] = {}
        self._changes: defaultdict[Var, list[int]] = defaultdict(list)
        self._loop_heads: list[int] = []  # at each of these, any mutable variable may have changed
        self._first_values: dict[Var, Expr] = {}
        self._guesses: dict[Var, Any] = {}
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[Var, frozenset[int]] = {}

    def note(self, assignment: ir.Assign) -> None:
        if not (var := assignment.target).mutable:
            self._defined_at[var] = self._clock
        elif var.type is Type.I64:
            self._clock += 1
            self._changes[var].append(self._clock)
            self._first_values.setdefault(var, assignment.value)

    def note_loop_head(self) -> None:
        self._clock += 1
        self._loop_heads.append(self._clock)

    def note_broadcast(self, result: Var, operands: Iterable[Expr]) -> None:
        self._known[result] = frozenset().union(*map(self.members, operands))

    def members(self, expr: Expr, time: int | None = None) -> frozenset[int]:
        """The value numbers of the extents that this is the broadcast of. For most that is one number."""
        now = self._clock if time is None else time
        key: Hashable = expr
        if isinstance(expr, ir.Apply):
            key = (expr.op, expr.type, *(self.members(arg, now) for arg in expr.args))
        elif isinstance(expr, Var) and expr.mutable:
            key = (expr, bisect.bisect(self._changes[expr], now), bisect.bisect(self._loop_heads, now))
        elif isinstance(expr, Var) and expr in self._definitions:
            if expr not in self._known:
                self._known[expr] = self.members(self._definitions[expr], self._defined_at[expr])
            return self._known[expr]
        return frozenset([self._numbers.setdefault(key, len(self._numbers))])

    def are_equal(self, a: Expr, b: Expr) -> bool:
        return self.members(a) == self.members(b)

    def example(self, expr: Expr, depth: int = 40) -> Any:
        """A guess at its value in the call that is being compiled, or None. No result may depend on it being right."""
        if isinstance(expr, ir.Const):
            return expr.value
        if isinstance(expr, Var):
            value = self._definitions.get(expr) or self._first_values.get(expr)
            if expr not in self._guesses and value and depth:
                self._guesses[expr] = self.example(value, depth - 1)
            return self._examples.get(expr, self._guesses.get(expr))
        args = [self.example(arg, depth) for arg in expr.args]
        if None in args:
            return None
        if expr.op == "select":
            return args[1] if args[0] else args[2]
        if expr.op in ("cast", "likely"):
            return args[0] if expr.type.is_float or not expr.args[0].type.is_float else None
        fold = operator.floordiv if expr.op == "quot" and args[1] else OPERATIONS[expr.op].fold
        return fold(*args) if fold and not (expr.op in ("shl", "shr") and not 0 <= args[1] < 64) else None
