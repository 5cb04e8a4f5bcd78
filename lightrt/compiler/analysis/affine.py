"""Indices as sums: a multiple of each loop index, plus something that the loop does not change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from lightrt.compiler import ir
from lightrt.compiler.ir import Apply, Const, Expr, Type, Var
from lightrt.compiler.ir.operations import ZERO, all_of, apply, const, fold, from_end, is_below, product_of, select
from lightrt.compiler.ir.traversal import assigned, variables, walk

#: A product of atoms, each given by its number in a LoopFacts. The empty product is 1.
Monomial = tuple[int, ...]


@dataclass(frozen=True)
class Polynomial:
    """With integer coefficients, in a canonical order, so that equal ones compare equal."""

    terms: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def of(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            sums[monomial] = const(sums.get(monomial, 0) + coefficient).value
        return Polynomial(tuple(sorted(term for term in sums.items() if term[1])))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of(self.terms + other.terms)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other * number(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in other.terms)

    @property
    def constant(self) -> int | None:
        return sum(coefficient for _, coefficient in self.terms) if not any(m for m, _ in self.terms) else None


def number(value: int) -> Polynomial:
    return Polynomial.of([((), value)])


@dataclass(frozen=True)
class Affine:
    """offset + the sum of slope * index. No slope is zero, and the loop changes none of these polynomials."""

    slopes: dict[Var, Polynomial]
    offset: Polynomial

    def __sub__(self, other: Affine) -> Affine:
        zero = Polynomial()
        slopes = {var: self.slopes.get(var, zero) - other.slopes.get(var, zero) for var in self.slopes | other.slopes}
        return Affine({var: slope for var, slope in slopes.items() if slope.terms}, self.offset - other.offset)

    def without(self, indices: Iterable[Var]) -> Affine:
        dropped = set(indices)
        return Affine({var: slope for var, slope in self.slopes.items() if var not in dropped}, self.offset)


@dataclass(frozen=True)
class Span:
    """The least and the most that an index can be. They hold if `is_exact` does, which rules out overflow."""

    least: Expr
    most: Expr
    is_exact: Expr


#: Products below 2**60 cannot overflow, even when a few are added.
_SAFE_FACTOR, _SAFE_PRODUCT = 1 << 30, 1 << 60
_MOST_TERMS = 32


class LoopFacts:
    """What can be said, before a loop starts, about the expressions inside it."""

    def __init__(self, axes: tuple[ir.Axis, ...], body: ir.Body) -> None:
        self._changing = assigned(body) | {axis.index for axis in axes}
        self._definitions: dict[Var, ir.Assign | ir.Index] = {}
        self._atoms: dict[Expr, int] = {}
        self._invariants: dict[Var, Expr | None] = {}
        self._polynomials: dict[Var, Polynomial | None] = {}
        self.ranges: dict[Var, tuple[Expr, Expr]] = {axis.index: (axis.begin, axis.end) for axis in axes}
        for stmt in walk(body):
            if isinstance(stmt, ir.Assign | ir.Index) and not stmt.target.mutable:
                self._definitions[stmt.target] = stmt
            elif isinstance(stmt, ir.Modulo):
                self._definitions[stmt.target] = ir.Assign(stmt.target, stmt.general)
            elif isinstance(stmt, ir.For):
                for axis in stmt.axes:
                    begin, end = self.invariant(axis.begin), self.invariant(axis.end)
                    if begin and end:
                        self.ranges[axis.index] = (begin, end)

    def assume(self, assignment: ir.Assign) -> None:
        """For the iterations of interest, a variable that has not been asked about yet is defined this way."""
        self._definitions[assignment.target] = assignment

    def definition(self, var: Var) -> ir.Assign | ir.Index | None:
        return self._definitions.get(var)

    def invariant(self, expr: Expr) -> Expr | None:
        """The same value in terms that exist before the loop and cannot trap, if it has one value throughout."""
        if isinstance(expr, Const) or (isinstance(expr, Var) and expr not in self._changing):
            return expr
        if isinstance(expr, Var):
            if expr not in self._invariants:
                self._invariants[expr] = self._invariant_definition(self._definitions.get(expr))
            return self._invariants[expr]
        is_guarded = expr.op == "cast" and expr.args[0].type.is_float and not expr.type.is_float
        args = [] if is_guarded else [arg for arg in map(self.invariant, expr.args) if arg]
        if len(args) < len(expr.args):
            return None
        hoisted = Apply(expr.op, tuple(args), expr.type)
        return hoisted if _is_small(hoisted) else None

    def _invariant_definition(self, definition: ir.Assign | ir.Index | None) -> Expr | None:
        if isinstance(definition, ir.Index):
            index, extent = self.invariant(definition.index), self.invariant(definition.extent)
            return from_end(index, extent) if index and extent else None
        return self.invariant(definition.value) if definition else None

    def affine(self, expr: Expr) -> Affine | None:
        """A checked index is read as the index written, which it equals unless that is negative."""
        polynomial = self._polynomial(expr)
        if polynomial is None:
            return None
        indices = {self._atoms[var]: var for var in self.ranges if var in self._atoms}
        slopes: dict[Var, Polynomial] = {}
        offset = []
        for monomial, coefficient in polynomial.terms:
            match [atom for atom in monomial if atom in indices]:
                case []:
                    offset.append((monomial, coefficient))
                case [index]:
                    term = Polynomial.of([(tuple(atom for atom in monomial if atom != index), coefficient)])
                    slopes[indices[index]] = slopes.get(indices[index], number(0)) + term
                case _:
                    return None
        return Affine(slopes, Polynomial.of(offset))

    def as_written(self, index: Expr) -> list[Affine]:
        """The subscripts within the index of a view. Each counts from the end if it is negative by itself."""
        checks = (self._definitions.get(var) for var in variables(index) if not self.invariant(var))
        return [form for check in checks if isinstance(check, ir.Index) and (form := self.affine(check.index))]

    def _polynomial(self, expr: Expr) -> Polynomial | None:
        if isinstance(expr, Const):
            return number(expr.value)
        if isinstance(expr, Var) and expr in self.ranges:
            return self._atom(expr)
        if isinstance(expr, Var) and (definition := self._definitions.get(expr)):
            if expr not in self._polynomials:
                if isinstance(definition, ir.Assign):
                    self._polynomials[expr] = self._polynomial(definition.value)
                else:
                    fixed = self.invariant(expr)
                    self._polynomials[expr] = self._polynomial(fixed or definition.index)
            return self._polynomials[expr]
        if isinstance(expr, Apply) and expr.op in ("add", "sub", "mul", "neg") and expr.type is Type.I64:
            args = [self._polynomial(arg) for arg in ((ZERO, *expr.args) if expr.op == "neg" else expr.args)]
            a, b = args
            if a is None or b is None or len(a.terms) * len(b.terms) > _MOST_TERMS:
                return None
            return a + b if expr.op == "add" else a * b if expr.op == "mul" else a - b
        fixed = self.invariant(expr)
        return self._atom(fixed) if fixed else None

    def _atom(self, expr: Expr) -> Polynomial:
        return Polynomial((((self._atoms.setdefault(expr, len(self._atoms)),), 1),))

    def expr(self, polynomial: Polynomial) -> Expr:
        atoms = list(self._atoms)
        terms = (product_of((atoms[atom] for atom in m), const(coefficient)) for m, coefficient in polynomial.terms)
        return fold("add", terms, ZERO)

    def span(self, form: Affine) -> Span:
        """Over the whole range of each index in it. Where one of those is empty, the index is never used."""
        least = most = self.expr(form.offset)
        exact = []
        for index, polynomial in form.slopes.items():
            (begin, end), slope = self.ranges[index], self.expr(polynomial)
            first, last = apply("mul", slope, begin), apply("mul", slope, apply("sub", end, 1))
            falls = apply("lt", slope, 0)
            least = apply("add", least, select(falls, last, first))
            most = apply("add", most, select(falls, first, last))
            trips = apply("sub", end, begin)
            if isinstance(slope, Const):
                exact.append(is_below(trips, const(_SAFE_PRODUCT // abs(slope.value))))
            else:
                exact += (is_below(each, const(_SAFE_FACTOR)) for each in (trips, apply("abs", slope)))
        return Span(least, most, all_of(exact))


def _is_small(expr: Expr, budget: int = 200) -> bool:
    """Substituting shared temporaries can double an expression at each step."""
    pending = [expr]
    while pending and budget:
        budget -= 1
        pending += getattr(pending.pop(), "args", ())
    return not pending
