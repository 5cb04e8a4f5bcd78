"""Whether the conditions in a loop keep two iterations apart, as those of a red-black sweep or a boundary rule do.

The condition under which a statement runs is kept as alternatives, each a list of facts about the loop's indices.
Anything else in it, such as a test of the data, is left out, so it may hold more often than the true condition does.
"""

import itertools
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts, Polynomial
from lightrt.compiler.analysis.visible import Dependence
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import FALSE, ZERO, all_of, apply, const, fold, is_below, select
from lightrt.compiler.ir.traversal import assigned, bodies, walk

#: A condition with more alternatives than this is taken always to hold.
_MOST_ALTERNATIVES = 16


class _Fact(NamedTuple):
    """`form`, or its remainder if there is a `modulus`, is or is not `value`, which the loop does not change."""

    form: Affine
    modulus: int | None
    value: Expr
    is_equal: bool


_Condition = list[tuple[_Fact, ...]]
_ALWAYS: _Condition = [()]


class Conditions:
    def __init__(self, facts: LoopFacts, body: Body) -> None:
        self._facts = facts
        self._remainders = {stmt.target: stmt for stmt in walk(body) if isinstance(stmt, ir.Modulo)}
        self._of: dict[int, _Condition] = {}  # by the id of a statement
        self._flags: dict[Var, Expr] = {}  # what the `and` or the `or` that assigns each has come to
        self._values: dict[Var, Expr] = {}  # of the immutable bools, with the flags as they were then
        self._survey(body, _ALWAYS)

    def keep_apart(self, dependence: Dependence) -> Expr:
        """A test, for before the loop, that the iteration which reads and the one which writes never both do."""
        writing, reading = ([x for each in group for x in self._of[id(each)]] for group in dependence[:2])

        def contradict(some: tuple[_Fact, ...], others: tuple[_Fact, ...]) -> Expr:
            tests = (self._contradict(*pair, dependence.distances) for pair in itertools.product(some, others))
            return fold("or", dict.fromkeys(tests), FALSE)

        tests = dict.fromkeys(itertools.starmap(contradict, itertools.product(writing, reading)))
        return apply("or", dependence.unless, all_of(tests))

    def _survey(self, body: Body, holds: _Condition) -> None:
        for stmt in body:
            self._of[id(stmt)] = holds
            if isinstance(stmt, ir.If):
                holds = self._survey_branch(stmt, holds)
            elif isinstance(stmt, ir.Assign) and stmt.target.mutable and stmt.target.type is Type.BOOL:
                self._flags[stmt.target] = substitute(stmt.value, self._flags)
            elif isinstance(stmt, ir.Assign) and stmt.target.type is Type.BOOL:
                self._values[stmt.target] = substitute(stmt.value, self._flags)
            elif bodies(stmt):
                self._forget(stmt)
                self._survey(bodies(stmt)[0], holds)
                self._forget(stmt)

    def _forget(self, stmt: Stmt) -> None:
        changed = assigned((stmt,))
        self._flags = {var: value for var, value in self._flags.items() if var not in changed}

    def _survey_branch(self, branch: ir.If, holds: _Condition) -> _Condition:
        """Returns what holds after it."""
        test, before, flags = substitute(branch.condition, self._flags), self._flags, []
        inside = [_both(holds, self._parsed(test, is_true)) for is_true in (True, False)]
        for arm, condition in zip(bodies(branch), inside, strict=True):
            self._flags = dict(before)
            self._survey(arm, condition)
            flags.append(self._flags)
        self._flags = {var: select(test, value, flags[1][var]) for var, value in flags[0].items() if var in flags[1]}
        leaves = [bool(arm) and isinstance(arm[-1], ir.Exit) for arm in bodies(branch)]
        return inside[leaves[0]] if leaves[0] != leaves[1] else holds

    def _parsed(self, test: Expr, is_true: bool) -> _Condition:
        match test:
            case ir.Const(value):
                return _ALWAYS if bool(value) == is_true else []
            case Var() if isinstance(definition := self._facts.definition(test), ir.Assign):
                return self._parsed(self._values.get(test, definition.value), is_true)
            case ir.Apply("not", (inner,), Type.BOOL):
                return self._parsed(inner, not is_true)
            case ir.Apply("and" | "or" as op, (a, b), Type.BOOL):
                first, second = self._parsed(a, is_true), self._parsed(b, is_true)
                return _both(first, second) if (op == "and") == is_true else _either(first, second)
            case ir.Apply("select", (choice, a, b), Type.BOOL):
                cases = (
                    _both(self._parsed(choice, way), self._parsed(x, is_true)) for way, x in ((True, a), (False, b))
                )
                return _either(*cases)
            case ir.Apply("cast", (inner,), Type.BOOL) if inner.type is Type.I64:
                return self._parsed(ir.Apply("ne", (inner, ZERO), Type.BOOL), is_true)
            case ir.Apply("eq" | "ne" as op, (a, b)) if a.type is Type.I64:
                fact = self._fact(a, b, (op == "eq") == is_true) or self._fact(b, a, (op == "eq") == is_true)
                return [(fact,)] if fact else _ALWAYS
        return _ALWAYS

    def _fact(self, varying: Expr, fixed: Expr, is_equal: bool) -> _Fact | None:
        (form, modulus), value = self._as_remainder(varying), self._facts.invariant(fixed)
        other, other_modulus = self._as_remainder(fixed)
        if form and other and not value and modulus == other_modulus:
            form, value = form - other, ZERO  # as in i % 2 == j % 2, or i == j
        return _Fact(form, modulus, value, is_equal) if form and form.slopes and value else None

    def _as_remainder(self, value: Expr) -> tuple[Affine | None, int | None]:
        """What is divided, and by what; or the value itself, and None."""
        while value not in self._remainders and isinstance(value, Var):
            if not isinstance(definition := self._facts.definition(value), ir.Assign):
                break
            value = definition.value
        match self._remainders.get(value) if isinstance(value, Var) else value:
            case ir.Modulo(value=inner, divisor=ir.Const(divisor)) if divisor > 0:
                return self._facts.affine(inner), divisor
            case ir.Apply("and", (ir.Apply("xor", (a, b)), ir.Const(1))):
                return self._facts.affine(apply("add", a, b)), 2
            case ir.Apply("and", (inner, ir.Const(mask))) if mask > 0 and not mask & (mask + 1):
                return self._facts.affine(inner), mask + 1
        return self._facts.affine(value), None

    def _contradict(self, a: _Fact, b: _Fact, distances: dict[Var, Polynomial]) -> Expr:
        """A test that `a` in one iteration rules out `b` in the one that is `distances` on."""
        if (a.form.slopes, a.modulus) != (b.form.slopes, b.modulus) or not a.form.slopes.keys() <= distances.keys():
            return FALSE
        gap = sum((slope * distances[index] for index, slope in a.form.slopes.items()), b.form.offset - a.form.offset)
        apart = self._facts.expr(gap)
        if a.value != b.value:
            apart = apply("add", apart, apply("sub", a.value, b.value))
        are_equal = apply("eq", apply("rem", apart, a.modulus) if a.modulus else apart, 0)
        if a.modulus == 2:  # whatever is not one of two remainders is the other
            are_remainders = all_of(is_below(x.value, const(2)) for x in (a, b) if not x.is_equal)
            return all_of([are_remainders, apply("not", are_equal) if a.is_equal == b.is_equal else are_equal])
        if a.is_equal and b.is_equal:
            return apply("not", are_equal)
        return are_equal if a.is_equal != b.is_equal and not a.modulus else FALSE


def _both(a: _Condition, b: _Condition) -> _Condition:
    if len(a) * len(b) > _MOST_ALTERNATIVES:
        return a
    return [x + y for x in a for y in b if not any(fact._replace(is_equal=not fact.is_equal) in x for fact in y)]


def _either(a: _Condition, b: _Condition) -> _Condition:
    return a + b if len(a) + len(b) <= _MOST_ALTERNATIVES and () not in a + b else _ALWAYS
