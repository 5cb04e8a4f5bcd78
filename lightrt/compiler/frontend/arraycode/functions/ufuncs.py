"""Operations on each element: operators, ufuncs, `where`, `clip` and `astype`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.elements import COMPARISONS, apply_ufunc, chosen
from lightrt.compiler.frontend.arraycode.loops import (
    Indices,
    as_dtype,
    common_order,
    generate,
    load,
    order_named,
    order_of,
)
from lightrt.compiler.frontend.arraycode.operands import (
    Operand,
    as_array,
    common_dtype,
    converted,
    copied,
    dtype_of_operand,
    fitted,
    is_weak,
    operand,
    stand_in,
)
from lightrt.compiler.frontend.arraycode.registry import (
    FUNCTIONS,
    NotFused,
    dtype_option,
    fuses,
    is_none,
    numpy_errors,
    option,
)
from lightrt.compiler.frontend.arraycode.shapes import broadcast, broadcast_to
from lightrt.compiler.frontend.arraycode.stores import assign_array
from lightrt.compiler.frontend.core.constants import dtype_named_by
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, Number, Scalar, Static, Tuple, Value, View
from lightrt.compiler.ir.dtypes import is_supported, part_type
from lightrt.compiler.ir.operations import apply

#: By the names that the front end has for Python's operators.
OPERATORS: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "matmul": np.matmul, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor, "shl": np.left_shift, "shr": np.right_shift, "eq": np.equal, "ne": np.not_equal,
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "neg": np.negative,
    "pos": np.positive, "abs": np.absolute, "invert": np.invert,
}  # fmt: skip

_SAME_KIND, _KEEP_ORDER, _TRUE = Static("same_kind"), Static("K"), Static(True)


def elementwise(
    tx: Translator, operands: Iterable[Operand], dtype: np.dtype[Any], element: Callable[..., Value]
) -> Value:
    """`element` of the operands, broadcast together. As in numpy, a result with no axes is a number."""
    shape, arrays = broadcast(tx, *operands)

    def at(indices: Indices) -> Value:
        return element(*[load(tx, each, indices) for each in arrays])

    if not shape:
        return as_dtype(tx, scalar(tx, at(())), dtype)
    return generate(tx, shape, dtype, at, common_order(arrays))


def loop_dtypes(
    tx: Translator,
    ufunc: np.ufunc,
    operands: Iterable[Operand],
    out: np.dtype[Any] | None = None,
    dtype: np.dtype[Any] | None = None,
    casting: Any = "same_kind",
) -> tuple[np.dtype[Any], ...]:
    """Those of the loop that numpy would choose: one for each operand, and then the result's."""
    given = tuple(type(stand_in(each)) if is_weak(each) else dtype_of_operand(each) for each in operands)
    with numpy_errors(tx):
        signature = (*[None] * len(given), dtype)
        chosen: tuple[np.dtype[Any], ...] = ufunc.resolve_dtypes((*given, out), signature=signature, casting=casting)
    if is_supported(chosen[-1]):
        # numpy tests a small integer as a float16, and a float32 holds each of those exactly.
        chosen = tuple(np.dtype(np.float32) if each == np.float16 else each for each in chosen)
    if not all(map(is_supported, chosen)):
        raise tx.unsupported(f"`{ufunc.__name__}` in {chosen[-1]}, as numpy computes it for these dtypes,")
    return chosen


def call_ufunc(
    ufunc: np.ufunc,
    tx: Translator,
    *values: Value,
    out: Value = NONE,
    where: Value | None = None,
    dtype: Value = NONE,
    casting: Value = _SAME_KIND,
) -> Value:
    if len(values) == ufunc.nin + 1 and is_none(out):
        *inputs, out = values
        values = tuple(inputs)
    if isinstance(out, Tuple) and len(out.items) == 1:
        [out] = out.items
    target = out if isinstance(out, View) else None
    if len(values) != ufunc.nin or ufunc.nout != 1 or ufunc.signature or not (target or (is_none(out) and not where)):
        raise NotFused
    operands = [operand(tx, each) for each in values]
    *dtypes, result = loop_dtypes(
        tx, ufunc, operands, target.dtype if target else None, dtype_option(tx, dtype), option(tx, casting)
    )

    def is_exact(each: Operand, held: np.dtype[Any]) -> bool:
        """A Python int is compared as it is, even with a dtype that cannot hold it."""
        return ufunc in COMPARISONS and is_weak(each) and held.kind in "iu"

    operands = [
        each if isinstance(each, View) or is_exact(each, held) else fitted(tx, each, held)
        for each, held in zip(operands, dtypes, strict=True)
    ]

    def element(*numbers: Scalar) -> Value:
        typed = (x if x.weak else as_dtype(tx, x, held) for x, held in zip(numbers, dtypes, strict=True))
        return apply_ufunc(tx, ufunc, *typed)

    made = elementwise(tx, operands, result, element)
    if target is None:
        return made
    if isinstance(made, View):
        made = broadcast_to(tx, made, target.shape, "the result, of shape {}, does not fit an output of shape {}")
    assign_array(tx, target, made, operand(tx, where) if where else None)
    return target


def ufunc_outer(ufunc: np.ufunc, tx: Translator, a: Value, b: Value, /, **options: Value) -> Value:
    left, right = as_array(tx, a), as_array(tx, b)
    left = replace(left, axes=left.axes + (views.NEW_AXIS,) * len(right.axes))
    return call_ufunc(ufunc, tx, left, right, **options)


@fuses(np.divmod, divmod)
def _divmod(tx: Translator, a: Value, b: Value, /) -> Value:
    return Tuple((call_ufunc(np.floor_divide, tx, a, b), call_ufunc(np.remainder, tx, a, b)))


@fuses(np.where)
def _where(tx: Translator, condition: Value, x: Value | None = None, y: Value | None = None, /) -> Value:
    if x is None and y is None:
        return FUNCTIONS[np.nonzero](tx, condition)
    if x is None or y is None:
        raise NotFused
    operands = [operand(tx, each) for each in (condition, x, y)]
    dtype = common_dtype(*operands[1:])
    made = elementwise(
        tx, operands, dtype, lambda c, a, b: chosen(tx, truth(tx, c), as_dtype(tx, a, dtype), as_dtype(tx, b, dtype))
    )
    return as_array(tx, made) if any(isinstance(each, View) for each in operands) else made  # even with no axes


@fuses(np.clip, "clip")
def _clip(
    tx: Translator,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    out: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    array = as_array(tx, a)
    given = {np.maximum: min if is_none(a_min) else a_min, np.minimum: max if is_none(a_max) else a_max}
    bounds = {ufunc: operand(tx, each) for ufunc, each in given.items() if not is_none(each)}
    dtype = common_dtype(array, *bounds.values())
    result: Value = converted(tx, array, dtype)
    for ufunc, bound in bounds.items():
        if isinstance(bound, Number) and is_weak(bound) and array.dtype.kind in "iu" and bound.type.is_integer:
            # A bound beyond the dtype's range leaves every element alone.
            held, type = part_type(array.dtype), bound.type
            op, limit = ("max", held.least) if ufunc is np.maximum else ("min", held.most)
            bound = Number(apply(op, bound.expr, limit), weak=True) if type.least <= limit <= type.most else bound
        result = call_ufunc(ufunc, tx, result, bound, dtype=Static(dtype))
    return call_ufunc(np.positive, tx, result, out=out) if not bounds or not is_none(out) else result


@fuses(np.astype, "astype")
def astype(tx: Translator, x: Value, dtype: Value, order: Value = _KEEP_ORDER, *, copy: Value = _TRUE) -> View:
    array, wanted, name = as_array(tx, x), dtype_named_by(tx, dtype)[0], option(tx, order)
    if not option(tx, copy) and name != "K":
        raise NotFused
    if option(tx, copy):
        return copied(tx, array, wanted, order_named(name, len(array.axes), array))
    return converted(tx, array, wanted)


@fuses(np.round, np.around, "round")
def _round(tx: Translator, a: Value, decimals: Value = Static(0)) -> Value:
    array, digits = as_array(tx, a), option(tx, decimals)
    if array.dtype.kind in "iu" and digits >= 0:
        return copied(tx, array, order=order_of(array))
    if array.dtype.kind != "f" or abs(digits) > 22:  # beyond that, no float is exactly the power of ten
        raise NotFused
    there, back = ("mul", "div") if digits >= 0 else ("div", "mul")
    scale = 10.0 ** abs(digits)
    return elementwise(
        tx, [array], array.dtype, lambda x: Number(apply(back, apply("rint", apply(there, x.expr, scale)), scale))
    )


@fuses("conj", "conjugate")
def _conjugate(tx: Translator, a: View) -> Value:
    return call_ufunc(np.conjugate, tx, a) if a.is_complex else a


@fuses(np.angle)
def _angle(tx: Translator, z: Value) -> Value:
    return call_ufunc(np.arctan2, tx, *(FUNCTIONS[part](tx, z) for part in (np.imag, np.real)))
