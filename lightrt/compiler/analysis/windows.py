"""Finds the iterations of a loop in which no index is out of range, wraps around or is clamped: its *window*.

An affine index is in range between two values of the loop's index, so the window is the intersection of one such
range for each subscript. It is computed before the loop by expressions that never fail.
"""

from collections import defaultdict

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts, number
from lightrt.compiler.ir import Body, Const, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import TRUE, ZERO, apply, const, fold, from_end, is_below
from lightrt.compiler.ir.traversal import rewrite, targets, variables, walk

#: A window ends by FAR, so from inside one a step smaller than LARGEST_STEP cannot overflow.
FAR, LARGEST_STEP = 1 << 62, 1 << 32


def counters_in(body: Body) -> set[Var]:
    """Loop indices, and variables a little way from one. These are seldom negative."""
    found: set[Var] = set()
    for stmt in walk(body):
        if isinstance(stmt, ir.For) or (isinstance(stmt, ir.Assign) and _follows(stmt.value, found)):
            found.update(targets(stmt))
    return found


def _follows(expr: Expr, counters: set[Var]) -> bool:
    if isinstance(expr, ir.Apply):
        return any(_follows(arg, counters) for arg in expr.args[: {"add": 2, "sub": 1}.get(expr.op, 0)])
    return isinstance(expr, Var) and (expr.mutable or expr in counters)


class Window:
    """The values of a loop's index, from `begin` up to `end`, for which the checks in `replaced` would pass,
    provided that all `conditions` hold. `setup` must run before any of these is evaluated."""

    def __init__(self, axis: ir.Axis, facts: LoopFacts, body: Body, counters: set[Var], any_slope: bool) -> None:
        self.setup: list[Stmt] = []
        self.conditions: list[Expr] = []
        self.replaced: dict[int, list[Stmt]] = {}
        self._begins: list[Expr] = []
        self._ends: list[Expr] = []
        fixed_indices: dict[Expr, Var] = {}
        fixed_checks: list[tuple[Expr, Expr]] = []
        moduli = {check.target for check in walk(body) if isinstance(check, ir.Modulo)}
        subscripts = {check.index for check in walk(body) if isinstance(check, ir.Index)}
        subscripts |= {index for load in walk(body) if isinstance(load, ir.Load) for index in load.indices}
        subscripts |= {each.indices[0] for each in walk(body) if isinstance(each, ir.Store) and each.is_local}
        # A view's index is a start plus the index that was written.
        subscripts |= {
            var for index in subscripts if isinstance(index, ir.Apply) for var in variables(index) if var in moduli
        }
        for check in walk(body):
            if isinstance(check, ir.Modulo) and check.target in subscripts:
                self._unwrap(facts, axis.index, check)
            if isinstance(check, ir.Assign) and check.target in subscripts and not check.target.mutable:
                self._unclamp(facts, axis.index, check)
            if not isinstance(check, ir.Index) or not (extent := facts.invariant(check.extent)):
                continue
            if fixed := facts.invariant(check.index):
                # Counting from the end here would keep a[i - 1, j] from stepping evenly through the rows.
                fixed = fixed if _follows(fixed, counters) else from_end(fixed, extent)
                known = fixed_indices.setdefault(fixed, Var("fixed", Type.I64))
                fixed_checks.append((fixed, extent))
                self.replaced[id(check)] = [ir.Assign(check.target, known)]
            elif (form := facts.affine(check.index)) and self._narrow(facts, axis.index, form, extent, any_slope):
                self.replaced[id(check)] = [ir.Assign(check.target, check.index)]
        self.setup += (ir.Assign(var, fixed) for fixed, var in fixed_indices.items())
        self.conditions += _all_below(fixed_checks)
        floor = axis.floor or axis.begin
        binding = [begin for begin in self._begins if apply("le", begin, floor) != TRUE]
        self.begin = fold("max", dict.fromkeys(binding), axis.begin)
        self.end = fold("min", dict.fromkeys(self._ends), axis.end)

    def _unwrap(self, facts: LoopFacts, index: Var, modulo: ir.Modulo) -> None:
        """Away from the ends, the periodic index (i + 1) % n is i + 1."""
        form, divisor = facts.affine(modulo.value), facts.invariant(modulo.divisor)
        if form and divisor and index in form.slopes and self._narrow(facts, index, form, divisor, any_slope=False):
            self.conditions.append(apply("gt", divisor, 0))
            facts.assume(plain := ir.Assign(modulo.target, modulo.value))
            self.replaced[id(modulo)] = [plain]

    def _unclamp(self, facts: LoopFacts, index: Var, subscript: ir.Assign) -> None:
        """Away from the ends, the clamped index min(i + 1, n - 1) is i + 1, and so is i + 1 narrowed to 32 bits."""
        plain, limits = _without_clamps(facts, subscript.value)
        form = facts.affine(plain) if limits and plain.type is Type.I64 else None
        if form is None or form.slopes.get(index) not in (number(1), number(-1)):
            return
        for least, count in limits:
            above_least = facts.affine(apply("sub", plain, least))
            assert above_least
            self._narrow(facts, index, above_least, count, any_slope=False)
            self.conditions += (is_below(least, const(FAR)), apply("gt", count, 0))
        facts.assume(assignment := ir.Assign(subscript.target, plain))
        self.replaced[id(subscript)] = [assignment]

    def _narrow(self, facts: LoopFacts, index: Var, form: Affine, extent: Expr, any_slope: bool) -> bool:
        slope = form.slopes.get(index)
        if slope not in (number(1), number(-1)):
            if slope and not any_slope:
                return False
            span = facts.span(form)
            self.conditions += (span.is_exact, is_below(span.least, extent), is_below(span.most, extent))
            return True
        # These may wrap, but then either the index wraps with them or the window comes out empty.
        span = facts.span(form.without([index]))
        room = extent
        if span.most != span.least:
            room = apply("sub", extent, apply("sub", span.most, span.least))
            self.conditions += (span.is_exact, apply("gt", room, 0))
        first = apply("neg", span.least) if slope == number(1) else apply("add", apply("sub", span.most, extent), 1)
        self._begins.append(first)
        self._ends.append(apply("add", first, room))
        return True

    def unchecked(self, body: Body) -> Body:
        return rewrite(body, lambda stmt: self.replaced.get(id(stmt)))


def _all_below(checks: list[tuple[Expr, Expr]]) -> list[Expr]:
    """Tests that each index is in its extent. All of i - 1, i and i + 1 are tested as one range of i, which the loop
    over i does not change."""
    by_base: defaultdict[Expr, list[tuple[int, Expr]]] = defaultdict(list)
    for index, extent in dict.fromkeys(checks):
        match index:
            case ir.Apply("add" | "sub" as op, (base, Const(step)), Type.I64) if abs(step) < LARGEST_STEP:
                by_base[base].append((step if op == "add" else -step, extent))
            case _:
                by_base[index].append((0, extent))
    tests = []
    for base, ((step, extent), *others) in by_base.items():
        if not others:
            tests.append(is_below(apply("add", base, step), extent))
            continue
        # An end that wraps is negative, and so fails the test.
        end = fold("min", (apply("sub", extent, step) for step, extent in others), apply("sub", extent, step))
        tests += (apply("ge", base, -min(step for step, _ in by_base[base])), apply("lt", base, end))
    return tests


def _without_clamps(facts: LoopFacts, value: Expr) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    """What `value` clamps or narrows, and ranges (least, count), within all of which the two are equal."""
    limits: list[tuple[Expr, Expr]] = []
    while True:
        match value:
            case Var() if isinstance(definition := facts.definition(value), ir.Assign):
                value = definition.value
            case ir.Apply("cast", (inner,), Type.I32 | Type.I64) if inner.type in (Type.I32, Type.I64):
                limits.append((ZERO, const(Type.I32.most)))
                value = inner
            case ir.Apply("min" | "max" as op, (a, b), Type.I64) if bound := facts.invariant(a) or facts.invariant(b):
                limits.append((ZERO, apply("add", bound, 1)) if op == "min" else (bound, const(FAR)))
                value = b if facts.invariant(a) else a
            case _:
                return value, limits
