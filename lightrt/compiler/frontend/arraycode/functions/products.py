"""Products of vectors, matrices and tensors: `@`, `dot`, `outer`, `cross` and `einsum`."""

import functools
import string
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.elements import apply_ufunc
from lightrt.compiler.frontend.arraycode.folds import fold_terms
from lightrt.compiler.frontend.arraycode.functions import blas, small_matrices
from lightrt.compiler.frontend.arraycode.functions.ufuncs import call_ufunc, ufunc_outer
from lightrt.compiler.frontend.arraycode.library_calls import call_for_size
from lightrt.compiler.frontend.arraycode.loops import (
    Indices,
    Shape,
    as_dtype,
    generate,
    load,
    loop_over,
    new_array,
    order_of,
)
from lightrt.compiler.frontend.arraycode.operands import as_array, as_dense, common_dtype, flattened, stand_in
from lightrt.compiler.frontend.arraycode.probes import Kind
from lightrt.compiler.frontend.arraycode.registry import NotFused, dtype_option, fuses, is_none, numpy_errors, option
from lightrt.compiler.frontend.arraycode.shapes import (
    axis_given,
    broadcast_shape,
    require,
    require_equal,
    stretched,
    without,
)
from lightrt.compiler.frontend.arraycode.stores import into
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Scalar, Static, Value, View, ViewAxis, python_int
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import TRUE, ZERO, all_of, apply, const, product_of, select


def contract(tx: Translator, operands: list[tuple[View, str]], output: str, dtype: np.dtype[Any]) -> Value:
    """The sum of the products, over the labels that `output` lacks. The axes that share a label have one extent."""
    extents = {label: extent for array, labels in operands for label, extent in zip(labels, array.shape, strict=True)}
    by_memory = (labels[axis] for array, labels in operands for axis in order_of(array))
    summed = [label for label in dict.fromkeys(by_memory) if label not in output]

    def element(outer: Indices) -> Scalar:
        def term(inner: Indices) -> Scalar:
            at = dict(zip((*output, *summed), (*outer, *inner), strict=True))
            factors = (as_dtype(tx, load(tx, array, tuple(at[x] for x in labels)), dtype) for array, labels in operands)
            return functools.reduce(lambda a, b: as_dtype(tx, apply_ufunc(tx, np.multiply, a, b), dtype), factors)

        is_long = not output and part_type(dtype) is Type.F32
        return fold_terms(tx, np.add, dtype, tuple(extents[label] for label in summed), term, accurate=is_long)

    if not output:
        return snapshot(tx, as_dtype(tx, element(()), dtype))
    return generate(tx, tuple(extents[label] for label in output), dtype, element)


def _require_aligned(tx: Translator, name: str, a: View, b: View) -> None:
    inner = b.shape[-2:][:1]
    require_equal(tx, a.shape[-1:], inner, f"{name}: shapes {{}} and {{}} are not aligned", a.shape, b.shape)


@fuses(np.matmul, np.linalg.matmul)
def matmul(tx: Translator, x1: Value, x2: Value, /, out: Value = NONE) -> Value:
    a, b = as_array(tx, x1), as_array(tx, x2)
    with numpy_errors(tx):
        dtype = np.asarray(np.matmul(stand_in(a), stand_in(b))).dtype
    _require_aligned(tx, "matmul", a, b)
    if len(a.axes) == len(b.axes) == 1:
        return into(tx, out, contract(tx, [(a, "k"), (b, "k")], "", dtype))
    batch = broadcast_shape(tx, a.shape[:-2], b.shape[:-2])
    left = a if len(a.axes) > 1 else replace(a, axes=(views.NEW_AXIS, *a.axes))
    right = b if len(b.axes) > 1 else replace(b, axes=(*b.axes, views.NEW_AXIS))
    left, right = (stretched(tx, each, batch + each.shape[-2:]) for each in (left, right))
    rows, columns = ((left.shape[-2],) * (len(a.axes) > 1), (right.shape[-1],) * (len(b.axes) > 1))
    size = product_of((*left.shape[-2:], right.shape[-1]))

    def in_loops() -> Value:
        outer = string.ascii_uppercase[: len(batch)]
        kept = outer + "i" * len(rows) + "j" * len(columns)
        first, second = (left, outer + "ik"), (right, outer + "kj")
        first = first if rows else (views.at(left, len(batch), ZERO), outer + "k")
        second = second if columns else (views.at(right, len(batch) + 1, ZERO), outer + "k")
        return contract(tx, [first, second], kept, dtype)

    if dtype.kind not in "fc" or not (tx.is_on_gpu() or blas.has_routine("matmul")):
        return into(tx, out, in_loops())
    if tx.derivative_order and (batch or dtype.kind == "c" or not blas.is_large_now(tx, "matmul", size)):
        return into(tx, out, in_loops())
    if tx.is_on_gpu():
        is_small = blas.small_on_gpu(tx, "matmul", size)
        large = functools.partial(call_for_size, tx, np.matmul, Kind(dtype, len((*batch, *rows, *columns))), a, b)
        return into(tx, out, snapshot(tx, branch(tx, is_small, in_loops, large)))
    left, right = (blas.usable(tx, each, dtype) for each in (left, right))
    made = new_array(tx, (*batch, *rows, *columns), dtype)
    matrix_axes = iter(made.axes[len(batch) :])
    padded = (next(matrix_axes) if each else views.NEW_AXIS for each in (rows, columns))
    matrices = left, right, replace(made, axes=(*made.axes[: len(batch)], *padded))
    is_small = tx.let(blas.is_small(tx, "matmul", size), "is_small")

    def one_by_one(is_small: Expr) -> None:
        loop_over(tx, batch, lambda at: _multiply(tx, is_small, *(views.element(each, at) for each in matrices)))

    if batch and len(b.axes) == 2:
        blas.either(tx, is_small, lambda: one_by_one(TRUE), lambda: _multiply_stack(tx, *matrices))
    else:
        one_by_one(is_small)
    return into(tx, out, made)


def _multiply_stack(tx: Translator, stack: View, repeated: View, result: View) -> None:
    """Matrices that are all multiplied by the same one are the rows of a single product. That saves starting BLAS for
    each, which can cost more than the arithmetic."""
    matrix = views.element(repeated, (ZERO,) * (len(stack.axes) - 2))
    rows, (inner, columns) = tx.let(product_of(stack.shape[:-1]), "rows"), matrix.shape
    tall = as_dense(tx, flattened(tx, stack), (rows, inner))
    blas.call_routine(tx, "matmul", (rows, inner, columns), tall, matrix, as_dense(tx, result, (rows, columns)))


def _multiply(tx: Translator, is_small: Expr, a: View, b: View, result: View) -> None:
    dimensions = (*a.shape, b.shape[1])

    def loops(extents: Shape) -> None:
        tx.inline(small_matrices.multiply, a, b, result, *map(python_int, extents))

    blas.either(
        tx,
        is_small,
        lambda: blas.small_loops(tx, dimensions, loops),
        lambda: blas.call_routine(tx, "matmul", dimensions, a, b, result),
    )


@fuses(np.dot, "dot")
def _dot(tx: Translator, a: Value, b: Value, out: Value = NONE) -> Value:
    left, right = as_array(tx, a), as_array(tx, b)
    if not (left.axes and right.axes):
        return into(tx, out, call_ufunc(np.multiply, tx, left, right))
    _require_aligned(tx, "dot", left, right)
    if len(right.axes) <= 2:
        return matmul(tx, left, right, out)
    first, second = string.ascii_uppercase[: len(left.axes) - 1], string.ascii_lowercase[: len(right.axes) - 1]
    operands = [(left, first + "_"), (right, second[:-1] + "_" + second[-1])]
    return into(tx, out, contract(tx, operands, first + second, common_dtype(left, right)))


@fuses(np.inner)
def _inner(tx: Translator, a: Value, b: Value, /) -> Value:
    right = as_array(tx, b)
    return _dot(tx, a, replace(right, axes=(*right.axes[:-2], *right.axes[:-3:-1])))


@fuses(np.vdot)
def _vdot(tx: Translator, a: Value, b: Value, /) -> Value:
    left, right = (flattened(tx, as_array(tx, each)) for each in (a, b))
    return _dot(tx, call_ufunc(np.conjugate, tx, left) if left.is_complex else left, right)


@fuses(np.outer)
def _outer(tx: Translator, a: Value, b: Value, out: Value = NONE) -> Value:
    return ufunc_outer(np.multiply, tx, flattened(tx, as_array(tx, a)), flattened(tx, as_array(tx, b)), out=out)


@fuses(np.cross, np.linalg.cross)
def _cross(tx: Translator, a: Value, b: Value, *, axis: Value = Static(-1)) -> Value:
    operands = []
    for each in (as_array(tx, a), as_array(tx, b)):
        require(tx, const(bool(each.axes), Type.BOOL), "At least one array has zero dimension")
        along = axis_given(tx, axis, len(each.axes))
        if tx.extents.example(each.shape[along]) == 2:  # numpy has deprecated these, whose result has an axis less
            raise NotFused
        operands.append(replace(each, axes=(*without(each.axes, [along]), each.axes[along])))
    is_three = all_of(apply("eq", each.shape[-1], 3) for each in operands)
    require(tx, is_three, "cross takes vectors of 3, but got the shapes {} and {}", *(each.shape for each in operands))
    dtype, shape = common_dtype(*operands), broadcast_shape(tx, *(each.shape[:-1] for each in operands))
    with numpy_errors(tx):
        np.subtract(dtype.type(), dtype.type())
    u, v = (stretched(tx, each, (*shape, each.shape[-1])) for each in operands)

    def element(at: Indices) -> Value:
        j, k = (
            tx.let(select(apply("lt", at[-1], 3 - by), apply("add", at[-1], by), apply("sub", at[-1], 3 - by)))
            for by in (1, 2)
        )

        def product(first: Expr, second: Expr) -> Scalar:
            factors = (as_dtype(tx, load(tx, each, (*at[:-1], i)), dtype) for each, i in ((u, first), (v, second)))
            return as_dtype(tx, apply_ufunc(tx, np.multiply, *factors), dtype)

        return apply_ufunc(tx, np.subtract, product(j, k), product(k, j))

    made = generate(tx, (*shape, const(3)), dtype, element)
    along = axis_given(tx, axis, len(made.axes))
    return replace(made, axes=(*made.axes[:along], made.axes[-1], *made.axes[along:-1]))


@fuses(np.einsum)
def _einsum(
    tx: Translator,
    subscripts: Value,
    /,
    *operands: Value,
    out: Value = NONE,
    dtype: Value = NONE,
    optimize: Value = NONE,
) -> Value:
    text = subscripts.value if isinstance(subscripts, Static) else None
    if not isinstance(text, str) or (option(tx, optimize) and len(operands) > 2):  # numpy would find a cheaper order
        raise NotFused
    text, arrays, wanted = option(tx, subscripts), [as_array(tx, each) for each in operands], dtype_option(tx, dtype)
    with numpy_errors(tx):
        held = np.asarray(np.einsum(text, *map(stand_in, arrays), dtype=wanted)).dtype
    inputs, output = _labels(text, [len(each.axes) for each in arrays])
    labelled = [_with_distinct_labels(tx, array, labels) for array, labels in zip(arrays, inputs, strict=True)]
    if len(labelled) == 1 and output and set(output) == set(labelled[0][1]) and is_none(out):  # numpy gives a view
        [(array, labels)] = labelled
        return views.permuted(array, [labels.index(label) for label in output])
    extents = {
        label: broadcast_shape(
            tx, *((array.shape[labels.index(label)],) for array, labels in labelled if label in labels)
        )[0]
        for label in dict.fromkeys("".join(inputs))
    }
    labelled = [(stretched(tx, array, tuple(extents[x] for x in labels)), labels) for array, labels in labelled]
    return into(tx, out, contract(tx, labelled, output, held))


def _labels(text: str, ranks: list[int]) -> tuple[list[str], str]:
    """Those of each operand and of the result, with one for each axis that `...` stands for. numpy has checked them."""
    inputs, arrow, output = text.replace(" ", "").partition("->")
    terms = inputs.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    unnamed = "".join(map(chr, range(0x100, 0x100 + max(counts))))
    if not arrow:
        output = "..." + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    labels = [term.replace("...", unnamed[len(unnamed) - count :]) for term, count in zip(terms, counts, strict=True)]
    return labels, output.replace("...", unnamed)


def _with_distinct_labels(tx: Translator, array: View, labels: str) -> tuple[View, str]:
    """A label that is repeated takes the diagonal."""
    axes: dict[str, ViewAxis] = {}
    for label, axis in zip(labels, array.axes, strict=True):
        if first := axes.get(label):
            problem = "the axes of {} that share a label differ in length"
            require_equal(tx, (first.extent,), (axis.extent,), problem, array.shape)
            axis = ViewAxis(first.steps + axis.steps, first.extent)
        axes[label] = axis
    return replace(array, axes=tuple(axes.values())), "".join(axes)
