"""Choosing, at run time, between our own loops for a small matrix and BLAS or LAPACK for a large one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import Shape
from lightrt.compiler.frontend.arraycode.operands import converted, copied
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import FALSE, ONE, TRUE, all_of, apply, const
from lightrt.compiler.ir.traversal import rewrite

#: A product with at most this many multiplications, or a factorisation of at most this order, is quicker in our own
#: loops than through the library. On a GPU such a call takes tens of microseconds.
MOST_IN_LOOPS = {"matmul": 216, "factorization": 16}
MOST_IN_LOOPS_ON_GPU = {"matmul": 1 << 18, "factorization": 32}

_MOST_UNROLLED_EXTENT = 6


def is_small(tx: Translator, kind: str, size: Expr) -> Expr:
    if tx.derivative_order:  # such code has only the way that `is_large_now` has chosen
        return FALSE
    return apply("le", size, (MOST_IN_LOOPS_ON_GPU if tx.is_on_gpu() else MOST_IN_LOOPS)[kind])


def is_large_now(tx: Translator, kind: str, size: Expr) -> bool:
    """For code that is differentiated. A call of the library keeps the loops around it from being parallel, so it is
    made only if the call being compiled is worth it. Either way serves every size."""
    return not tx.is_on_gpu() and (tx.extents.example(size) or 0) > MOST_IN_LOOPS[kind]


def has_routine(name: str) -> bool:
    return name in _native.LINEAR_ALGEBRA


def call_routine(tx: Translator, name: str, dimensions: Shape, *matrices: View) -> Expr:
    """The last matrix is the result. All are aligned, and of one dtype. Gives whether a factorisation failed."""
    operands = (*map(views.address_of, matrices), *dimensions, *(x for each in matrices for x in _strides(each)))
    reads = frozenset().union(*(each.buffers for each in matrices[:-1]))
    failed = Var("failed", Type.I64)
    tx.emit(ir.LinearAlgebra(name, matrices[0].dtype, operands, failed, reads, matrices[-1].buffers))
    return apply("ne", failed, 0)


def _strides(matrix: View) -> tuple[Expr, ...]:
    """An axis that was added has a stride of 0, with which numpy would not call BLAS."""
    dense = views.dense_strides(matrix.shape, matrix.dtype.itemsize, fortran=False)
    return tuple(
        plain if extent == ONE else own
        for extent, own, plain in zip(matrix.shape, views.strides_of(matrix), dense, strict=True)
    )


def usable(tx: Translator, array: View, dtype: np.dtype[Any]) -> View:
    return converted(tx, array, dtype) if array.array.aligned else copied(tx, array, dtype)


def small_loops(tx: Translator, extents: Shape, emit: Callable[[Shape], object]) -> None:
    """Loops that only ever run over small `extents`, in order and with no checks.

    If the extents are known to be small in this call, there is a second copy in which they are those constants, and
    which LLVM unrolls. The two do the same arithmetic in the same order.
    """

    def plain(shape: Shape, is_rare: bool) -> ir.Body:
        def visit(stmt: ir.Stmt) -> ir.Body | None:
            if isinstance(stmt, ir.For):
                return (ir.For(stmt.axes, rewrite(stmt.body, visit), rare=is_rare),)
            return (ir.Assign(stmt.target, stmt.index),) if isinstance(stmt, ir.Index) else None

        with tx.nested() as arm, tx.setting(trail=(*tx.trail, is_rare)):
            emit(shape)
        return rewrite(arm.body, visit)

    examples = [tx.extents.example(extent) for extent in extents]
    if not all(isinstance(each, int) and 0 < each <= _MOST_UNROLLED_EXTENT for each in examples) or tx.is_on_gpu():
        tx.emit(*plain(extents, is_rare=True))
        return
    is_usual = all_of(apply("eq", extent, each) for extent, each in zip(extents, examples, strict=True))
    usual = plain(tuple(map(const, examples)), is_rare=False)
    tx.emit(*(usual if is_usual == TRUE else [ir.If(is_usual, usual, plain(extents, is_rare=True))]))


def either(tx: Translator, condition: Expr, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
    """Emits only an arm that can run."""
    if isinstance(condition, ir.Const):
        (then if condition.value else otherwise)()
        return
    with tx.nested() as first:
        then()
    with tx.nested() as second:
        otherwise()
    tx.emit(ir.If(condition, first.body, second.body))


def small_on_gpu(tx: Translator, kind: str, size: Expr) -> Expr:
    """A library call keeps a loop around it from being parallel. In a loop it is made only if this call needs it."""
    condition = is_small(tx, kind, size)
    return TRUE if tx.loop_depth and tx.extents.example(condition) is not False else condition
