"""Reductions and running totals: `sum`, `mean`, `max`, `argmin`, `norm`, `cumsum` and their kin."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.elements import apply_ufunc, is_nan
from lightrt.compiler.frontend.arraycode.folds import after_first, along_axes, can_regroup, fold_terms, scan
from lightrt.compiler.frontend.arraycode.functions.reshaping import diagonal
from lightrt.compiler.frontend.arraycode.functions.ufuncs import call_ufunc, elementwise
from lightrt.compiler.frontend.arraycode.loops import Indices, as_dtype, load, loop_over, new_array, order_of, store
from lightrt.compiler.frontend.arraycode.operands import as_array, converted, fitted, flattened, stand_in
from lightrt.compiler.frontend.arraycode.registry import (
    FUNCTIONS,
    Handler,
    NotFused,
    dtype_option,
    fuses,
    is_none,
    numpy_errors,
    option,
)
from lightrt.compiler.frontend.arraycode.shapes import axes_given, require
from lightrt.compiler.frontend.arraycode.stores import into
from lightrt.compiler.frontend.core.constants import dtype_named_by
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import NONE, Complex, Number, Scalar, Static, Value, View
from lightrt.compiler.frontend.numbers.arithmetic import binary
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import dtype_of, is_supported
from lightrt.compiler.ir.operations import ZERO, apply, cast, const, product_of, select

_FALSE, _ZERO = Static(False), Static(0)


def _result_dtype(tx: Translator, function: Callable[..., Any], array: View, **options: Any) -> np.dtype[Any]:
    with numpy_errors(tx):
        dtype: np.dtype[Any] = np.asarray(function(stand_in(array), **options)).dtype
    if not is_supported(dtype):
        raise NotFused
    return dtype


def _axes_of(tx: Translator, axis: Value, array: View) -> tuple[int, ...]:
    """numpy lets an array with no axes be reduced along axis 0."""
    return () if not array.axes and option(tx, axis) in (0, -1) else axes_given(tx, axis, len(array.axes))


def _count(array: View, axes: Iterable[int]) -> Expr:
    return product_of(array.shape[axis] for axis in axes)


def _combiner(tx: Translator, ufunc: np.ufunc, dtype: np.dtype[Any]) -> Callable[[Scalar, Scalar], Scalar]:
    return lambda a, b: as_dtype(tx, apply_ufunc(tx, ufunc, as_dtype(tx, a, dtype), as_dtype(tx, b, dtype)), dtype)


def ufunc_reduce(
    ufunc: np.ufunc,
    tx: Translator,
    array: Value,
    axis: Value = _ZERO,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = _FALSE,
    initial: Value | None = None,
) -> Value:
    source = as_array(tx, array)
    held = _result_dtype(tx, ufunc.reduce, source, axis=option(tx, axis), dtype=dtype_option(tx, dtype))
    axes, combine = _axes_of(tx, axis, source), _combiner(tx, ufunc, held)
    start = initial and fitted(tx, scalar(tx, initial), held)
    if start is None and ufunc.identity is None:
        problem = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        require(tx, apply("ne", _count(source, axes), 0), problem)

    def of_lane(lane: View) -> Scalar:
        if can_regroup(ufunc, held):
            total = fold_terms(tx, ufunc, held, lane.shape, lambda at: load(tx, lane, at), order_of(lane))
            return combine(start, total) if start else total
        lane = flattened(tx, lane)
        if start or ufunc.identity is not None:
            first = start or as_dtype(tx, scalar(tx, Static(ufunc.identity)), held)
            return scan(tx, lane, first, combine)
        return scan(tx, after_first(tx, lane), as_dtype(tx, load(tx, lane, (ZERO,)), held), combine)

    return into(tx, out, along_axes(tx, source, axes, held, option(tx, keepdims), of_lane))


def _with_dtype(ufunc: np.ufunc) -> Handler:
    def handler(
        tx: Translator,
        a: Value,
        axis: Value = NONE,
        dtype: Value = NONE,
        out: Value = NONE,
        keepdims: Value = _FALSE,
        initial: Value | None = None,
    ) -> Value:
        return ufunc_reduce(ufunc, tx, a, axis, dtype, out, keepdims, initial)

    return handler


def _without_dtype(ufunc: np.ufunc, dtype: Value = NONE) -> Handler:
    def handler(
        tx: Translator,
        a: Value,
        axis: Value = NONE,
        out: Value = NONE,
        keepdims: Value = _FALSE,
        initial: Value | None = None,
    ) -> Value:
        return ufunc_reduce(ufunc, tx, a, axis, dtype, out, keepdims, initial)

    return handler


sum_ = fuses(np.sum, "sum")(_with_dtype(np.add))
max_ = fuses(np.max, np.amax, "max")(_without_dtype(np.maximum))
min_ = fuses(np.min, np.amin, "min")(_without_dtype(np.minimum))
fuses(np.prod, "prod")(_with_dtype(np.multiply))
fuses(np.any, "any")(_without_dtype(np.logical_or, Static(bool)))
fuses(np.all, "all")(_without_dtype(np.logical_and, Static(bool)))


@fuses(np.count_nonzero)
def count_nonzero(tx: Translator, a: Value, axis: Value = NONE, *, keepdims: Value = _FALSE) -> Value:
    return sum_(tx, converted(tx, as_array(tx, a), np.dtype(bool)), axis, keepdims=keepdims)


def _averaged(tx: Translator, array: View, axis: Value, keepdims: bool, dtype: np.dtype[Any], ddof: Expr) -> Value:
    axes = _axes_of(tx, axis, array)
    divisor = tx.let(apply("max", apply("sub", cast(_count(array, axes), Type.F64), ddof), 0))

    def of_lane(lane: View) -> Scalar:
        total = fold_terms(tx, np.add, dtype, lane.shape, lambda at: load(tx, lane, at), order_of(lane))
        real, imag = (apply("div", part, divisor) for part in parts(total, Type.F64))
        return Complex(real, imag) if isinstance(total, Complex) else Number(real)

    return along_axes(tx, array, axes, dtype, keepdims, of_lane)


@fuses(np.mean, "mean")
def _mean(
    tx: Translator, a: Value, axis: Value = NONE, dtype: Value = NONE, out: Value = NONE, keepdims: Value = _FALSE
) -> Value:
    array = as_array(tx, a)
    held = _result_dtype(tx, np.mean, array, axis=option(tx, axis), dtype=dtype_option(tx, dtype))
    if held.kind not in "fc":
        raise NotFused
    return into(tx, out, _averaged(tx, array, axis, option(tx, keepdims), held, const(0, Type.F64)))


def _squared_magnitudes(tx: Translator, array: View) -> View:
    def element(number: Scalar) -> Value:
        real, imag = parts(number, number.type)
        square = apply("mul", real, real)
        return Number(apply("add", square, apply("mul", imag, imag)) if array.is_complex else square)

    return as_array(tx, elementwise(tx, [array], dtype_of(array.array.element), element))


@fuses(np.var, "var")
def _var(
    tx: Translator,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    out: Value = NONE,
    ddof: Value = _ZERO,
    keepdims: Value = _FALSE,
) -> Value:
    array = as_array(tx, a)
    if not is_none(dtype):
        if dtype_named_by(tx, dtype)[0].kind != "f" or array.is_complex:
            raise NotFused
        array = converted(tx, array, dtype_named_by(tx, dtype)[0])
    mean = _mean(tx, array, axis, keepdims=Static(option(tx, axis) is not None))
    squares = _squared_magnitudes(tx, as_array(tx, call_ufunc(np.subtract, tx, array, mean)))
    freedom = tx.let(cast(real(tx, ddof).expr, Type.F64))
    return into(tx, out, _averaged(tx, squares, axis, option(tx, keepdims), squares.dtype, freedom))


@fuses(np.std, "std")
def _std(
    tx: Translator,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    out: Value = NONE,
    ddof: Value = _ZERO,
    keepdims: Value = _FALSE,
) -> Value:
    return into(tx, out, call_ufunc(np.sqrt, tx, _var(tx, a, axis, dtype, NONE, ddof, keepdims)))


@fuses(np.linalg.norm)
def _norm(tx: Translator, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = _FALSE) -> Value:
    array, kind = as_array(tx, x), option(tx, ord)
    _result_dtype(tx, np.linalg.norm, array, ord=kind, axis=option(tx, axis))
    array = array if array.dtype.kind in "fc" else converted(tx, array, np.dtype(float))
    axes = _axes_of(tx, axis, array)
    if kind in (None, "fro") or (kind == 2 and len(axes) == 1):
        return call_ufunc(np.sqrt, tx, sum_(tx, _squared_magnitudes(tx, array), axis, keepdims=keepdims))
    magnitudes = call_ufunc(np.absolute, tx, array)
    largest = functools.partial(max_, initial=_ZERO)
    if len(axes) == 2 and kind in (1, math.inf):  # the largest sum along a column, or along a row
        sums = sum_(tx, magnitudes, Static(axes[kind != 1]), keepdims=Static(True))
        return largest(tx, sums, Static(axes), keepdims=keepdims)
    if len(axes) == 2:
        raise NotFused
    if kind in (1, math.inf, -math.inf):
        reduce: Handler = sum_ if kind == 1 else largest if kind > 0 else min_
        return reduce(tx, magnitudes, axis, keepdims=keepdims)
    if kind == 0:
        return sum_(
            tx,
            call_ufunc(np.not_equal, tx, array, _ZERO),
            axis,
            Static(dtype_of(array.array.element)),
            keepdims=keepdims,
        )
    total = sum_(tx, call_ufunc(np.power, tx, magnitudes, Static(float(kind))), axis, keepdims=keepdims)
    return call_ufunc(np.power, tx, total, Static(1 / kind))


@fuses(np.trace, "trace")
def _trace(
    tx: Translator,
    a: Value,
    offset: Value = _ZERO,
    axis1: Value = _ZERO,
    axis2: Value = Static(1),
    dtype: Value = NONE,
) -> Value:
    return sum_(tx, diagonal(tx, a, offset, axis1, axis2), Static(-1), dtype)


def _position_of(ufunc: np.ufunc, name: str) -> Handler:
    """The extreme is found first, and then the first place where it is, so that both loops are plain reductions."""

    def handler(tx: Translator, a: Value, axis: Value = NONE, out: Value = NONE, *, keepdims: Value = _FALSE) -> Value:
        array, position = as_array(tx, a), np.dtype(np.intp)
        _result_dtype(tx, getattr(np, f"arg{name}"), array, axis=option(tx, axis))
        axes = _axes_of(tx, axis, array)
        require(tx, apply("ne", _count(array, axes), 0), f"attempt to get arg{name} of an empty sequence")

        def of_lane(lane: View) -> Scalar:
            if lane.is_complex:
                best = scalar(tx, ufunc_reduce(ufunc, tx, lane, NONE))
            else:
                best = fold_terms(tx, ufunc, lane.dtype, lane.shape, lambda at: load(tx, lane, at), order_of(lane))
            best = scalar(tx, snapshot(tx, best))

            def place_if_best(at: Indices) -> Scalar:
                element = load(tx, lane, at)
                is_best = apply("or", is_nan(element), truth(tx, apply_ufunc(tx, np.equal, element, best)))
                place: Expr = ZERO
                for index, extent in zip(at, lane.shape, strict=True):
                    place = apply("add", apply("mul", place, extent), index)
                return Number(select(is_best, place, const(Type.I64.most)))

            return fold_terms(tx, np.minimum, position, lane.shape, place_if_best, order_of(lane))

        return into(tx, out, along_axes(tx, array, axes, position, option(tx, keepdims), of_lane))

    return handler


fuses(np.argmin, "argmin")(_position_of(np.minimum, "min"))
fuses(np.argmax, "argmax")(_position_of(np.maximum, "max"))


def ufunc_accumulate(
    ufunc: np.ufunc, tx: Translator, array: Value, axis: Value = _ZERO, dtype: Value = NONE, out: Value = NONE
) -> Value:
    source = as_array(tx, array)
    held = _result_dtype(tx, ufunc.accumulate, source, axis=option(tx, axis), dtype=dtype_option(tx, dtype))
    [along] = axes_given(tx, axis, len(source.axes))
    made = new_array(tx, source.shape, held, order_of(source))
    axes = [*(each for each in order_of(source) if each != along), along]
    source, result = views.permuted(source, axes), views.permuted(made, axes)

    def one_lane(at: Indices) -> None:
        lane, partials = views.element(source, at), views.element(result, at)
        store(tx, partials, (ZERO,), first := scalar(tx, snapshot(tx, as_dtype(tx, load(tx, lane, (ZERO,)), held))))
        scan(tx, after_first(tx, lane), first, _combiner(tx, ufunc, held), after_first(tx, partials))

    with tx.nested() as lanes:
        loop_over(tx, source.shape[:-1], one_lane)
    tx.emit(ir.If(apply("gt", source.shape[-1], 0), lanes.body))
    return into(tx, out, made)


def _running(ufunc: np.ufunc) -> Handler:
    def handler(tx: Translator, a: Value, axis: Value = NONE, dtype: Value = NONE, out: Value = NONE) -> Value:
        array = as_array(tx, a)
        if is_none(axis) or not array.axes:
            array, axis = flattened(tx, array), _ZERO if is_none(axis) else axis
        return ufunc_accumulate(ufunc, tx, array, axis, dtype, out)

    return handler


fuses(np.cumsum, "cumsum")(_running(np.add))
fuses(np.cumprod, "cumprod")(_running(np.multiply))


# Python's own functions, which go along the first axis


@fuses(sum)
def _python_sum(tx: Translator, iterable: Value, /, start: Value | None = None) -> Value:
    array = as_array(tx, iterable)
    # Rows add as arrays do, in their own dtype. Single elements add as a kernel's numbers do.
    dtype = Static(array.dtype) if len(array.axes) > 1 and array.dtype.kind != "b" else NONE
    total = sum_(tx, array, _ZERO, dtype)
    return total if start is None else call_ufunc(np.add, tx, start, total)


def _of_vector(function: Callable[..., Any]) -> Handler:
    def handler(tx: Translator, iterable: Value, /) -> Value:
        if not (isinstance(iterable, View) and len(iterable.axes) == 1):
            raise tx.unsupported(f"`{function.__name__}` of {describe(iterable)}")
        if function in (any, all):
            return FUNCTIONS[getattr(np, function.__name__)](tx, iterable)
        require(tx, apply("gt", iterable.shape[0], 0), f"{function.__name__}() iterable argument is empty")

        def combine(a: Scalar, b: Scalar) -> Scalar:
            return as_dtype(tx, scalar(tx, binary(tx, function.__name__, a, b)), iterable.dtype)

        return scan(tx, after_first(tx, iterable), load(tx, iterable, (ZERO,)), combine)

    return handler


for _function in (min, max, any, all):
    fuses(_function)(_of_vector(_function))
