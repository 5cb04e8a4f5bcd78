"""np.linalg's `solve`, `inv` and `cholesky`. Like numpy, these compute in 64 bits whatever they return."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.functions import blas, derivative_rules, small_matrices
from lightrt.compiler.frontend.arraycode.library_calls import call_for_size
from lightrt.compiler.frontend.arraycode.loops import Indices, Shape, load, loop_over, new_array, store
from lightrt.compiler.frontend.arraycode.operands import as_array, converted, stand_in
from lightrt.compiler.frontend.arraycode.probes import Kind
from lightrt.compiler.frontend.arraycode.registry import fuses, numpy_errors
from lightrt.compiler.frontend.arraycode.shapes import broadcast_shape, equal, require, require_equal, stretched
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Number, Value, View, python_int
from lightrt.compiler.ir import Expr
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, apply

#: Works on single matrices: the operands, and then the result. Gives whether it failed.
_Method = Callable[..., Expr]


#: The derivative of a large one, which LAPACK computes. That of any other follows our own loops.
_BY_NEWTON = {"solve": derivative_rules.solve, "inv": derivative_rules.inv}


def _square(tx: Translator, value: Value) -> View:
    array = as_array(tx, value)
    is_square = equal(tx, *array.shape[-2:]) if len(array.axes) > 1 else FALSE
    require(
        tx,
        is_square,
        "the last 2 dimensions of the array must be square, but its shape is {}",
        array.shape,
        kind=np.linalg.LinAlgError,
    )
    return array


def _factorized(
    tx: Translator, function: Callable[..., Any], routine: str, operands: list[View], in_loops: _Method, problem: str
) -> Value:
    """The result has the shape of the last operand's matrices."""
    with numpy_errors(tx):
        dtype = function(*map(stand_in, operands)).dtype
    wide = np.result_type(dtype, float)
    batch = broadcast_shape(tx, *(each.shape[:-2] for each in operands))
    order, shape = operands[0].shape[-1], (operands[0].shape[-1], operands[-1].shape[-1])

    def compute(is_small: Expr) -> View:
        given = [stretched(tx, blas.usable(tx, each, wide), batch + each.shape[-2:]) for each in operands]
        made = new_array(tx, batch + shape, wide)

        def one(at: Indices) -> None:
            matrices = [views.element(each, at) for each in (*given, made)]

            def finish(failed: Expr) -> None:
                tx.raise_if(failed, np.linalg.LinAlgError, problem)

            blas.either(
                tx,
                is_small,
                lambda: blas.small_loops(tx, shape, lambda extents: finish(in_loops(tx, extents, *matrices))),
                lambda: finish(blas.call_routine(tx, routine, shape[: len(operands)], *matrices)),
            )

        loop_over(tx, batch, one)
        return converted(tx, made, dtype)

    if tx.derivative_order:
        if routine in _BY_NEWTON and not batch and dtype.kind == "f" and blas.is_large_now(tx, "factorization", order):
            return tx.inline(_BY_NEWTON[routine], *operands)
        return compute(TRUE)
    if tx.is_on_gpu() or not blas.has_routine(routine):
        is_small = blas.small_on_gpu(tx, "factorization", order)
        large = functools.partial(call_for_size, tx, function, Kind(dtype, len(batch) + 2), *operands)
        return snapshot(tx, branch(tx, is_small, lambda: compute(TRUE), large))
    return compute(tx.let(blas.is_small(tx, "factorization", order), "is_small"))


def _eliminate(tx: Translator, extents: Shape, a: View, result: View, right_side: Callable[[Indices], Value]) -> Expr:
    work = new_array(tx, extents[:1] * 2, a.dtype)
    loop_over(tx, work.shape, lambda at: store(tx, work, at, load(tx, a, at)))
    loop_over(tx, extents, lambda at: store(tx, result, at, right_side(at)))
    return truth(tx, tx.inline(small_matrices.solve, work, result, *map(python_int, extents)))


@fuses(np.linalg.solve)
def _solve(tx: Translator, a: Value, b: Value) -> Value:
    matrix, given = _square(tx, a), as_array(tx, b)
    right = replace(given, axes=(*given.axes, views.NEW_AXIS)) if len(given.axes) == 1 else given
    problem = "solve: the shapes {} and {} do not match"
    require_equal(tx, matrix.shape[-1:], right.shape[-2:-1], problem, matrix.shape, given.shape)

    def in_loops(tx: Translator, extents: Shape, a: View, b: View, result: View) -> Expr:
        return _eliminate(tx, extents, a, result, lambda at: load(tx, b, at))

    solved = as_array(tx, _factorized(tx, np.linalg.solve, "solve", [matrix, right], in_loops, "Singular matrix"))
    return solved if right is given else views.at(solved, len(solved.axes) - 1, ZERO)


@fuses(np.linalg.inv)
def _inv(tx: Translator, a: Value) -> Value:
    def in_loops(tx: Translator, extents: Shape, a: View, result: View) -> Expr:
        return _eliminate(tx, extents, a, result, lambda at: Number(apply("eq", *at)))

    return _factorized(tx, np.linalg.inv, "inv", [_square(tx, a)], in_loops, "Singular matrix")


@fuses(np.linalg.cholesky)
def _cholesky(tx: Translator, a: Value, /) -> Value:
    def in_loops(tx: Translator, extents: Shape, a: View, result: View) -> Expr:
        return truth(tx, tx.inline(small_matrices.cholesky, a, result, python_int(extents[0])))

    problem = "Matrix is not positive definite"
    return _factorized(tx, np.linalg.cholesky, "cholesky_lo", [_square(tx, a)], in_loops, problem)
