"""The derivatives of a matrix product that BLAS computes. They are such products too.

The front end gives BLAS only real matrices here, and the result is always a new array.
"""

from dataclasses import replace
from typing import NamedTuple, Self

from lightrt.compiler import ir
from lightrt.compiler.autodiff.memory import allocation_of, dense_array
from lightrt.compiler.ir import Body, Stmt, Type, Var
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import ZERO


class Product(NamedTuple):
    """result = left @ right"""

    left: ir.Array
    right: ir.Array
    result: ir.Array

    @classmethod
    def of(cls, stmt: ir.LinearAlgebra) -> Self:
        pointers, (rows, inner, columns), strides = stmt.operands[:3], stmt.operands[3:6], stmt.operands[6:]
        shapes, buffers = ((rows, inner), (inner, columns), (rows, columns)), (stmt.reads, stmt.reads, stmt.writes)
        element = part_type(stmt.dtype)
        return cls(
            *(
                ir.Array("matrix", element, pointers[at], shapes[at], strides[2 * at : 2 * at + 2], True, buffers[at])
                for at in range(3)
            )
        )

    @property
    def statement(self) -> Stmt:
        left, right, result = self
        strides = (stride for each in self for stride in each.strides)
        operands = (*(each.data for each in self), *left.extents, right.extents[1], *strides)
        dtype, failed = dtype_of(result.element), Var("failed", Type.I64)
        return ir.LinearAlgebra("matmul", dtype, operands, failed, left.buffers | right.buffers, result.buffers)


def is_product(stmt: Stmt) -> bool:
    return isinstance(stmt, ir.LinearAlgebra) and stmt.routine == "matmul"


def transposed(matrix: ir.Array) -> ir.Array:
    return replace(matrix, extents=matrix.extents[::-1], strides=matrix.strides[::-1])


def add_product(total: ir.Array, left: ir.Array, right: ir.Array, no_memory: ir.Site) -> Body:
    """total += left @ right. The total may be a broadcast, so the additions are in order."""
    term = dense_array("product", total.element, total.extents)
    (i, j), value = (Var("i", Type.I64), Var("j", Type.I64)), Var("x", total.element)
    add = ir.Load(value, term, (i, j)), ir.Update(total, (i, j), "add", value)
    axes = tuple(ir.Axis(index, ZERO, extent) for index, extent in zip((i, j), total.extents, strict=True))
    return allocation_of(term, no_memory), Product(left, right, term).statement, ir.For(axes, add)
