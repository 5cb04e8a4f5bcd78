"""Checks each index once. An unrolled stencil asks about the same few rows and columns again and again,
and LLVM cannot merge checks that fail with different messages."""

from lightrt.compiler import ir
from lightrt.compiler.analysis.value_numbers import ValueNumbers
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.traversal import is_steady, with_bodies


def merge_repeated_checks(body: Body) -> Body:
    numbers = ValueNumbers()
    checked: dict[tuple[int, int], Var] = {}  # on every path to here

    def visit(statements: Body) -> Body:
        known_before = len(checked)
        result: list[Stmt] = []
        for stmt in statements:
            if isinstance(stmt, ir.Assign):
                numbers.define(stmt)
            elif isinstance(stmt, ir.Index) and stmt.site and is_steady(stmt.target, stmt.index, stmt.extent):
                first = checked.setdefault((numbers.of(stmt.index), numbers.of(stmt.extent)), stmt.target)
                stmt = stmt if first is stmt.target else ir.Assign(stmt.target, first)
            result.append(with_bodies(stmt, merge_repeated_checks if isinstance(stmt, ir.Stage) else visit))
        while len(checked) > known_before:
            checked.popitem()
        return tuple(result)

    return visit(body)
