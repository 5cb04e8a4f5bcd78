"""Forward mode. Each active statement is preceded by one that does the same to the tangents."""

from collections.abc import Mapping
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.autodiff.products import Product, add_product, is_product
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.rules import chained, differentiable_operands, partials
from lightrt.compiler.ir import Apply, Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import apply, cast, const
from lightrt.compiler.ir.traversal import rewrite, variables


class Tangents:
    def __init__(self, region: Region, given: Mapping[Var, Expr]) -> None:
        """`given` has the tangent of each source that is a float, and the shadow of each active input."""
        self._region = region
        self._tangents: dict[Var, Expr] = dict(given)
        self._shadows: dict[ir.Array, ir.Array] = {}
        self.body = rewrite(region.body, self._statement)

    def of(self, var: Var) -> Expr:
        """After the body: the tangent of a float."""
        return self._variable(var) if var in self._region.active else const(0, var.type)

    def shadow(self, array: ir.Array) -> ir.Array:
        if array not in self._shadows:
            buffers = self._region.memory.shadow_buffers(self._region.memory.origins(array.data))
            data = self._pointer(array.data)
            self._shadows[array] = replace(array, name=f"{array.name}.tangent", data=data, buffers=buffers)
        return self._shadows[array]

    def _variable(self, var: Var) -> Expr:
        return self._tangents.setdefault(var, replace(var, name=f"{var.name}.tangent"))

    def _target(self, var: Var) -> Var:
        tangent = self._variable(var)
        assert isinstance(tangent, Var)
        return tangent

    def _pointer(self, pointer: Expr) -> Expr:
        active = self._region.active
        return substitute(pointer, {var: self._variable(var) for var in variables(pointer) if active.of_pointer(var)})

    def _statement(self, stmt: Stmt) -> Body | None:
        active, out = self._region.active, Builder()
        match stmt:
            case ir.Assign(target, value) if target.type is Type.PTR and active.of_pointer(target):
                out.emit(ir.Assign(self._target(target), self._pointer(value)))
            case ir.Assign(target, value) if target in active:
                out.emit(ir.Assign(self._target(target), self._or_zero(out, value)))
            case ir.Load(target, array, indices) if target in active:
                out.emit(ir.Load(self._target(target), self.shadow(array), indices))
            case ir.Store() if active.of_access(stmt):
                out.emit(replace(stmt, array=self.shadow(stmt.array), value=self._or_zero(out, stmt.value)))
            case ir.Update() if active.of_access(stmt) and active.of(stmt.operand):
                out.emit(ir.Update(self.shadow(stmt.array), stmt.indices, stmt.op, self._or_zero(out, stmt.operand)))
            case ir.LinearAlgebra() if is_product(stmt) and active.of_statement(stmt):
                left, right, result = Product.of(stmt)
                total, site = self.shadow(result), self._region.call.no_memory  # which is new, and so zero
                out.emit(*add_product(total, self.shadow(left), right, site) if active.of_pointer(left.data) else ())
                out.emit(*add_product(total, left, self.shadow(right), site) if active.of_pointer(right.data) else ())
            case ir.Allocate() if stmt.data in active:
                [buffer] = self._region.memory.shadow_buffers([stmt.data])
                twin = replace(stmt, owner=None, data=self._target(stmt.data), buffer=buffer, zeroed=True)
                return stmt, replace(twin, location=None)
            case _:
                return None
        return *out.arm.body, stmt

    def _or_zero(self, out: Builder, root: Expr) -> Expr:
        """The tangent of an expression. A sum stays one expression, in which a reduction can be recognised."""
        values: dict[int, Expr] = {}

        def value(expr: Expr) -> Expr:
            if isinstance(expr, Apply) and id(expr) not in values:
                values[id(expr)] = out.let(replace(expr, args=tuple(map(value, expr.args))))
            return values.get(id(expr), expr)

        def tangent(expr: Expr) -> Expr | None:
            if not isinstance(expr, Apply):
                return self._variable(expr) if isinstance(expr, Var) and expr in self._region.active else None
            seeds = {at: seed for at in differentiable_operands(expr) if (seed := tangent(expr.args[at]))}
            factors = partials(expr, value) if seeds else {}
            terms = [
                chained(seed if isinstance(factors[at], ir.Const) else out.let(seed), factors[at], may_be_infinite=True)
                for at, seed in seeds.items()
            ]
            op = expr.op if expr.op in ("sum", "accurate_sum") else "add"
            return apply(op, *terms) if len(terms) > 1 else cast(terms[0], expr.type) if terms else None

        return tangent(root) or const(0, root.type)
