"""Finds the updates that are spelt as a load and a store, such as `h[k] = 1 + h[k]`, and makes each an Update.

Only as an Update can one be a reduction, or atomic. Two subscripts are the same place if they are computed alike from
the same values, however they are written. In Taichi's loops a store stays a store, as it does in Taichi.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.dependence import accesses_by_array, ownership
from lightrt.compiler.analysis.effects import effects_of, may_overlap
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import FALSE, cast
from lightrt.compiler.ir.traversal import assigned, is_steady, operands, reads, rewrite, with_bodies
from lightrt.compiler.passes.parallel.reductions import as_step

#: The stored value is followed back through this many variables.
_LONGEST_SPELLING = 4

_COMMUTING = ("add", "mul", "and", "or", "xor", "eq", "ne")
_MIRRORED = {"gt": "lt", "ge": "le"}


def find_updates(body: Body) -> Body:
    uses = Counter(reads(body))

    def visit(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.For):
            return None
        if stmt.order in (ir.Order.INDEPENDENT, ir.Order.TRUSTED):
            return (stmt,)
        any_order = stmt.order in (ir.Order.DECLARED, ir.Order.CONFIGURED)
        return (replace(stmt, body=_Finder(uses, stmt if any_order else None).body(stmt.body)),)

    return rewrite(body, visit)


class _Finder:
    def __init__(self, uses: Counter[Var], unordered: ir.For | None) -> None:
        self._uses = uses
        self._unordered = unordered  # the loop, if its iterations may run in any order
        self._may_meet: dict[ir.Array, bool] = {}
        self._numbers: dict[Hashable, int] = {}  # equal values have one number
        self._known: dict[Var, int] = {}
        self._held: dict[Var, int] = {}  # what each mutable variable holds at this point
        self._time = 0  # counts what may have changed memory

    def body(self, body: Body) -> Body:
        result: list[Stmt] = []
        loads: dict[Hashable, list[ir.Load]] = {}  # by place: those whose element nothing has written since
        steps: dict[Var, Expr] = {}  # the variables that are read once, as the parts of one expression are
        for stmt in body:
            if isinstance(stmt, ir.Store) and not stmt.is_local:
                stmt = self._as_update(stmt, loads.get(self._place(stmt), []), steps) or stmt
            if isinstance(stmt, ir.Load) and not stmt.target.mutable:
                loads.setdefault(self._place(stmt), []).append(stmt)
                self._known[stmt.target] = self._number((self._place(stmt), self._time))
            elif isinstance(stmt, ir.Assign | ir.Index | ir.Modulo) and not stmt.target.mutable:
                parts = (stmt.index, stmt.extent) if isinstance(stmt, ir.Index) else operands(stmt)[-1:]
                numbers = tuple(map(self._value, parts))
                self._known[stmt.target] = self._number(numbers) if isinstance(stmt, ir.Index) else numbers[0]
                if isinstance(stmt, ir.Assign) and self._uses[stmt.target] == 1 and is_steady(stmt.value):
                    steps[stmt.target] = stmt.value
            else:
                stmt = self._past(stmt, loads)
            result.append(stmt)
        return tuple(result)

    def _past(self, stmt: Stmt, loads: dict[Hashable, list[ir.Load]]) -> Stmt:
        """Forgets what the statement may change, and looks inside it."""
        written = effects_of((stmt,)).writes
        for place, [load, *_] in list(loads.items()):
            if may_overlap(written, load.array.buffers) and not _is_other_component(stmt, load):
                del loads[place]
        if isinstance(stmt, ir.Assign):
            self._held[stmt.target] = self._value(stmt.value)
            return stmt
        if isinstance(stmt, ir.If):
            return self._branch(stmt)
        self._forget(stmt, bool(written))  # for a loop's later turns
        inside = with_bodies(stmt, self.body)
        self._forget(stmt, bool(written))
        return inside

    def _branch(self, branch: ir.If) -> ir.If:
        """So that a conditional expression that is written twice has one number."""
        condition, before, arms, held = self._value(branch.condition), self._held, [], []
        for arm in (branch.then, branch.otherwise):
            self._held = dict(before)
            arms.append(self.body(arm))
            held.append(self._held)
        for var in held[0].keys() | held[1].keys():
            first, second = (each.get(var, self._number(var)) for each in held)
            self._held[var] = first if first == second else self._number(("if", condition, first, second))
        return replace(branch, then=arms[0], otherwise=arms[1])

    def _forget(self, stmt: Stmt, writes: bool) -> None:
        self._time += writes
        self._held |= {var: self._number(object()) for var in assigned((stmt,)) if var.mutable}

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _value(self, expr: Expr) -> int:
        if isinstance(expr, ir.Apply):
            op, args = _MIRRORED.get(expr.op, expr.op), list(map(self._value, expr.args))
            args = sorted(args) if op in _COMMUTING else args[::-1] if expr.op in _MIRRORED else args
            return self._number((op, expr.type, *args))
        if isinstance(expr, Var) and expr in self._known:
            return self._known[expr]
        if isinstance(expr, ir.Const):
            return self._number(repr(expr))  # since 0.0 equals -0.0
        return self._held.get(expr, self._number(expr))

    def _place(self, access: ir.Load | ir.Store) -> Hashable:
        array = access.array
        return array.element, *map(self._value, (array.data, *array.strides, *access.indices))

    def _as_update(self, store: ir.Store, loads: list[ir.Load], steps: dict[Var, Expr]) -> ir.Update | None:
        value = store.value
        for _ in range(_LONGEST_SPELLING if loads else 0):
            for load in loads:
                if self._uses[load.target] == 1 and (step := self._step(value, load.target, store.array)):
                    return ir.Update(store.array, store.indices, *step)
            value = substitute(value, steps)
        return None

    def _step(self, value: Expr, old: Var, array: ir.Array) -> tuple[str, Expr] | None:
        """Regrouping float operations changes the rounding, and swapping the operands of `min` changes what becomes of
        a NaN. So those are only for updates that come in any order."""
        whole = value.args[0] if isinstance(value, ir.Apply) and value.op == "cast" else value
        if not isinstance(whole, ir.Apply) or (whole.type.is_float and not old.type.is_float):
            return None
        is_single = cast(old, whole.type) in whole.args
        if whole.op == "div" and whole.args[0] == cast(old, whole.type):
            return whole.op, whole.args[1]
        if (is_single or not whole.type.is_float) and (step := as_step(value, old, any_order=False)):
            return step
        step = as_step(value, old, any_order=True)
        return step if step and self._iterations_may_meet(array) else None

    def _iterations_may_meet(self, array: ir.Array) -> bool:
        if (loop := self._unordered) is None:
            return False
        if array not in self._may_meet:
            indices, accesses = [axis.index for axis in loop.axes], accesses_by_array(loop.body)[array]
            writes = [each for each in accesses if not isinstance(each, ir.Load)]
            self._may_meet[array] = ownership(LoopFacts(loop.axes, loop.body), indices, writes) == FALSE
        return self._may_meet[array]


def _is_other_component(stmt: Stmt, load: ir.Load) -> bool:
    """As the second part of a complex number or a vector is, which is loaded before the first is stored."""
    if not (isinstance(stmt, ir.Store | ir.Update) and stmt.array is load.array):
        return False
    pairs = zip(stmt.indices, load.indices, strict=True)
    return any(isinstance(a, ir.Const) and isinstance(b, ir.Const) and a != b for a, b in pairs)
