"""Checks each index once. An unrolled stencil asks about the same few rows and columns again and again,
and LLVM cannot merge checks that fail with different messages."""

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.traversal import variables, with_bodies


def merge_repeated_checks(body: Body) -> Body:
    numbers: dict[object, int] = {}  # equal expressions have the same
    named: dict[Var, int] = {}
    checked: dict[tuple[int, int], Var] = {}  # on every path to here

    def number_of(expr: Expr) -> int:
        if isinstance(expr, Var) and expr in named:
            return named[expr]
        key: object = repr(expr) if isinstance(expr, ir.Const) else expr  # 0.0 equals -0.0, but is another number
        if isinstance(expr, ir.Apply):
            key = (expr.op, expr.type, *map(number_of, expr.args))
        return numbers.setdefault(key, len(numbers))

    def visit(statements: Body) -> Body:
        known_before = len(checked)
        result: list[Stmt] = []
        for stmt in statements:
            if isinstance(stmt, ir.Assign) and stmt.target.type is ir.Type.I64 and _is_steady(stmt.target, stmt.value):
                named[stmt.target] = number_of(stmt.value)
            elif isinstance(stmt, ir.Index) and stmt.site and _is_steady(stmt.target, stmt.index, stmt.extent):
                first = checked.setdefault((number_of(stmt.index), number_of(stmt.extent)), stmt.target)
                stmt = stmt if first is stmt.target else ir.Assign(stmt.target, first)
            result.append(with_bodies(stmt, merge_repeated_checks if isinstance(stmt, ir.Stage) else visit))
        while len(checked) > known_before:
            checked.popitem()
        return tuple(result)

    return visit(body)


def _is_steady(*exprs: Expr) -> bool:
    return not any(var.mutable for var in variables(*exprs))
