"""Finds the reductions of a loop, and gives each a private accumulator."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import total_trips
from lightrt.compiler.ir import Apply, Body, Const, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import TRUE, ZERO, apply, cast, const
from lightrt.compiler.ir.traversal import assigned, reads, rewrite, variables, walk, with_bodies

#: The operations that may be regrouped, each with the one that it is a case of.
FAMILIES = {
    "sum": "add",
    "accurate_sum": "accurate_sum",
    "product": "mul",
    "add": "add",
    "sub": "add",
    "mul": "mul",
    "min": "min",
    "max": "max",
    "and": "and",
    "or": "or",
    "xor": "xor",
}


_NOTHING = ir.If(TRUE, ())


@dataclass
class Privatized:
    """A loop body with its reductions made private, and the statements that then fold each total in."""

    body: Body
    reductions: list[ir.Reduction] = field(default_factory=list)
    before: list[Stmt] = field(default_factory=list)
    after: list[Stmt] = field(default_factory=list)

    def add(self, name: str, family: str, type: Type) -> ir.Reduction:
        op = {"add": "sum", "mul": "product"}.get(family, family)
        reduction = ir.Reduction(Var(f"{name}.total", type), Var(name, type, True), op, _identity(family, type))
        self.reductions.append(reduction)
        return reduction


def _identity(family: str, type: Type) -> Const:
    if family in ("min", "max"):
        most, least = (math.inf, -math.inf) if type.is_float else (type.most, type.least)
        return const(most if family == "min" else least, type)
    return const({"add": -0.0, "accurate_sum": -0.0, "mul": 1, "and": -1}.get(family, 0), type)


def _accumulate(reduction: ir.Reduction, operand: Expr) -> Stmt:
    return ir.Assign(reduction.private, apply(reduction.op, reduction.private, cast(operand, reduction.private.type)))


def survives_narrowing(family: str, computed: Type, held: Type) -> bool:
    """Whether converting once, at the end, is as good as converting after every step."""
    if computed is held or (computed.is_float and held.is_float):
        return True
    return computed.is_integer and held.is_integer and family not in ("min", "max")


# Locals


def privatize_local(loop: Privatized, var: Var, any_order: bool) -> bool:
    """False if the loop does anything with `var` but fold values into it with one kind of operation."""
    loop.body = rejoined(loop.body, var, Counter(reads(loop.body)))
    # A step that changes nothing, such as `x *= 1`, has been folded to `x = x`. Of a pointer, that marks a store.
    if var.type is not Type.PTR:
        loop.body = rewrite(
            loop.body, lambda x: () if isinstance(x, ir.Assign) and x.target is x.value is var else None
        )
    if var not in assigned(loop.body):
        return True
    steps = {
        id(stmt): as_step(stmt.value, var, any_order)
        for stmt in walk(loop.body)
        if isinstance(stmt, ir.Assign) and stmt.target is var
    }
    kinds = {(step[0], step[1].type) if step else None for step in steps.values()}
    if len(kinds) != 1 or (kind := kinds.pop()) is None or Counter(reads(loop.body))[var] != len(steps):
        return False
    family, type = kind
    if not survives_narrowing(family, type, var.type):
        return False
    reduction = loop.add(var.name, family, type)

    def privatize(stmt: Stmt) -> list[Stmt] | None:
        step = steps.get(id(stmt))
        return [_accumulate(reduction, step[1])] if step else None

    loop.body = rewrite(loop.body, privatize)
    loop.after.append(ir.Assign(var, cast(apply(family, cast(var, type), reduction.total), var.type)))
    return True


def rejoined(body: Body, var: Var, uses: Counter[Var]) -> Body:
    """`t = s + x; s = t` as `s = s + x`. A tuple assignment or a helper leaves an update in that form."""
    result = [with_bodies(stmt, lambda nested: rejoined(nested, var, uses)) for stmt in body]
    for position in range(len(result)):
        match result[position]:
            case ir.Assign(temporary, value) if not temporary.mutable and uses[temporary] == 1:
                needed = set(variables(value))
            case _:
                continue
        for later in range(position + 1, len(result)) if var in needed else ():
            stmt = result[later]
            if isinstance(stmt, ir.Assign) and temporary in variables(stmt.value):
                result[later] = replace(stmt, value=substitute(stmt.value, {temporary: value}))
                result[position] = _NOTHING
                break
            if needed & assigned([stmt]):
                break
    return tuple(stmt for stmt in result if stmt is not _NOTHING)


def as_step(value: Expr, var: Var, any_order: bool) -> tuple[str, Expr] | None:
    """`value` as (family, x), if it is `var` combined with x."""
    if isinstance(value, Apply) and value.op == "cast":
        value = value.args[0]
    if not (isinstance(value, Apply) and value.op in FAMILIES and variables(value).count(var) == 1):
        return None
    family, (left, right) = FAMILIES[value.op], value.args
    if var in variables(right):
        # With a NaN, Python's max(x, m) forgets all that came before it.
        order_matters = family in ("min", "max") and value.type.is_float and not any_order
        if value.op == "sub" or order_matters:
            return None
        left, right = right, left
    operand = apply("neg", right) if value.op == "sub" else right
    if left == cast(var, value.type):
        return family, operand
    inner = as_step(left, var, any_order)
    if inner is None or inner[0] != family or inner[1].type is not value.type:
        return None
    if family in ("min", "max") and value.type.is_float:
        inner = (
            family,
            apply(family, _identity(family, value.type), inner[1]),
        )  # drops a NaN, as `var` would
    return family, apply(family, inner[1], operand)


def privatize_counter(loop: Privatized, var: Var, axes: tuple[ir.Axis, ...]) -> bool:
    """False unless `var` is like the counter of a stream of random numbers, which every iteration advances by the same
    constant. Each iteration can then work out where it starts, and draws the numbers that it would draw in order."""
    steps = []
    for stmt in loop.body:
        match stmt:
            case ir.Assign(target, Apply("add", (same, Const(step)), Type.U64)) if target is var and same is var:
                steps.append(step)
            case _ if var in assigned([stmt]):
                return False
    start, stride = Var(f"{var.name}.start", Type.U64), const(sum(steps), Type.U64)

    def after(iterations: Expr) -> Stmt:
        return ir.Assign(var, apply("add", start, apply("mul", cast(iterations, Type.U64), stride)))

    number: Expr = ZERO
    for axis in axes:
        rows = apply("mul", number, apply("sub", axis.end, axis.begin))
        number = apply("add", rows, apply("sub", axis.index, axis.begin))
    loop.before.append(ir.Assign(start, var))
    loop.body = (after(number), *loop.body)
    loop.after.append(after(total_trips(axes)))
    return True


# Array elements


def privatize_elements(loop: Privatized, array: ir.Array, facts: LoopFacts, widen_floats: bool = True) -> bool:
    """False unless the loop only folds values into elements of `array` that are fixed before it starts."""
    groups: dict[tuple[tuple[Expr, ...], str, Type], list[ir.Update]] = {}
    for stmt in walk(loop.body):
        if not (isinstance(stmt, ir.Load | ir.Store | ir.Update) and stmt.array is array):
            continue
        indices = tuple(filter(None, map(facts.invariant, stmt.indices)))
        if not isinstance(stmt, ir.Update) or stmt.old or stmt.op not in FAMILIES or len(indices) < len(stmt.indices):
            return False
        if not survives_narrowing(FAMILIES[stmt.op], stmt.operand.type, array.element):
            return False
        type = Type.F64 if stmt.operand.type.is_float and widen_floats else stmt.operand.type
        groups.setdefault((indices, FAMILIES[stmt.op], type), []).append(stmt)

    places = [indices for indices, _, _ in groups]
    are_distinct = len(set(places)) == len(places) and all(isinstance(i, Const) for place in places for i in place)
    if len({family for _, family, _ in groups}) > 1 and not are_distinct:
        return False
    if any(facts.invariant(part) != part for part in (array.data, *array.strides)):
        return False

    replacements: dict[int, list[Stmt]] = {}
    for (indices, family, type), updates in groups.items():
        reduction = loop.add(array.name, family, type)
        reached = loop.add("reached", "or", Type.BOOL)  # if it was, its index has been checked
        for each in updates:
            operand = apply("neg", each.operand) if each.op == "sub" else each.operand
            replacements[id(each)] = [_accumulate(reduction, operand), ir.Assign(reached.private, TRUE)]
        fold = replace(updates[0], indices=indices, op=family, operand=reduction.total)
        loop.after.append(ir.If(reached.total, (fold,)))
    loop.body = rewrite(loop.body, lambda stmt: replacements.get(id(stmt)))
    return True
