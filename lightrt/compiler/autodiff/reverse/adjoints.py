"""The adjoint of one statement that has no body."""

from collections.abc import Container, Iterable, Mapping

from lightrt.compiler import ir
from lightrt.compiler.autodiff.region import Region, added_to
from lightrt.compiler.autodiff.reverse.shadows import Shadows
from lightrt.compiler.autodiff.rules import POLYNOMIAL, chained, differentiable_operands, partials, polynomial_partials
from lightrt.compiler.ir import Apply, Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import ZERO, apply, cast, const


class Adjoints:
    """Each active float has a mutable variable in which its adjoint is summed."""

    def __init__(self, region: Region, shadows: Shadows) -> None:
        self._active, self._shadows = region.active, shadows
        self._variables: dict[Var, Var] = {}

    def of(self, var: Var) -> Var:
        return self._variables.setdefault(var, Var(f"{var.name}.adjoint", var.type, mutable=True))

    def apart_from(self, locals_: Container[Var]) -> list[Var]:
        return [adjoint for var, adjoint in self._variables.items() if var not in locals_]

    def cleared(self, variables: Iterable[Var]) -> Body:
        """To minus zero, since a compiler may drop an addition of that, and not one of zero."""
        floats = (var for var in variables if var.type.is_float and var in self._active)
        return tuple(ir.Assign(self.of(var), const(-0.0, var.type)) for var in floats)

    def statement(self, stmt: Stmt, known: Mapping[Var, Expr]) -> Body:
        """`known` has what each mutable variable held before the statement."""
        active, out = self._active, Builder()
        match stmt:
            case ir.Assign(target, value) if target.type.is_float and target in active:
                seed = out.let(self.of(target), "seed")
                if (term := added_to(stmt)) is None and target.mutable:
                    out.emit(*self.cleared([target]))
                self._propagate(out, stmt, term or value, seed, known, None if target.mutable else target)
            case ir.Load(target, array, indices) if target in active:
                shadow = self._shadows.array(array, known)
                out.emit(ir.Update(shadow, substitute(indices, known), "add", self.of(target)))
            case ir.Store(array, indices) | ir.Update(array, indices) if active.of_access(stmt):
                shadow, at, seed = (
                    self._shadows.array(array, known),
                    substitute(indices, known),
                    Var("seed", array.element),
                )
                out.emit(ir.Load(seed, shadow, at))
                if isinstance(stmt, ir.Store):
                    out.emit(ir.Store(shadow, at, const(0, array.element)))
                    self._propagate(out, stmt, stmt.value, seed, known)
                else:
                    self._propagate(out, stmt, stmt.operand, apply("neg", seed) if stmt.op == "sub" else seed, known)
            case ir.Allocate() if stmt.data in active:
                row, index = self._shadows.whole(stmt, known), Var("k", Type.I64)
                clear = ir.Store(row, (index,), const(0, row.element))
                out.emit(ir.For((ir.Axis(index, ZERO, row.extents[0], None, True),), (clear,), ir.Order.INDEPENDENT))
        return out.arm.body

    def _propagate(
        self, out: Builder, stmt: Stmt, root: Expr, seed: Expr, known: Mapping[Var, Expr], result: Var | None = None
    ) -> None:
        """Adds to the adjoint of each variable in `root`, whose own is `seed` and whose value may be in `result`."""
        values: dict[int, Expr] = {id(root): result} if result else {}

        def value(expr: Expr) -> Expr:
            if not isinstance(expr, Apply):
                return known.get(expr, expr) if isinstance(expr, Var) else expr
            if id(expr) not in values:
                values[id(expr)] = out.let(Apply(expr.op, tuple(map(value, expr.args)), expr.type))
            return values[id(expr)]

        pending = [(root, seed)] if self._active.of(root) else []
        is_steep = self._active.is_under_root(stmt)
        while pending:
            expr, seed = pending.pop()
            if isinstance(expr, Var):
                out.emit(ir.Assign(self.of(expr), apply("sum", self.of(expr), cast(seed, expr.type))))
            elif isinstance(expr, Apply):
                if expr.op in POLYNOMIAL:  # so the seed, which comes last, passes one product and not a chain of them
                    factors = list(polynomial_partials(expr, value, out).items())
                else:
                    by_position = partials(expr, value)
                    factors = [(expr.args[at], by_position[at]) for at in differentiable_operands(expr)]
                seed = out.let(seed, "seed")
                pending += (
                    (part, chained(seed, factor, is_steep)) for part, factor in factors if self._active.of(part)
                )
