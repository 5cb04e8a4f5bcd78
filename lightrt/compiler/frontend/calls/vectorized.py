"""`lr.vectorize`: a function of numbers, applied to each element of its arguments as they broadcast."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir, signatures
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.definition import Launchable
from lightrt.compiler.dialect import KERNEL_RULES
from lightrt.compiler.frontend.calls.inlining import inline_helper
from lightrt.compiler.frontend.core.randomness import Stream
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Complex, Scalar, Static, Value, View, is_array_like
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import dtype_of


def call_vectorized(tx: Translator, target: Launchable, arguments: dict[str, Value]) -> Value:
    from lightrt.compiler.frontend.arraycode import loops, operands, shapes, stores  # only when it is needed
    from lightrt.compiler.frontend.arraycode.registry import NotFused, is_none, numpy_errors

    function = Static(target.function, tx.captures.reference_to(target.function, target.name))
    given, tx.holds_array_code = dict(arguments), True
    if not (is_none(out := given.pop("out")) or isinstance(out, View)):
        raise tx.expected("an array", out)
    try:
        arrays = {name: operands.as_array(tx, each) for name, each in given.items() if is_array_like(each)}
    except NotFused:
        raise tx.error(f"the arguments of {target.name!r} must be numbers, or arrays of them") from None
    given = {name: snapshot(tx, each) for name, each in given.items()}
    shape, stretched = shapes.broadcast(tx, *arrays.values(), *([out] if isinstance(out, View) else []))
    if isinstance(out, View):
        shapes.require_equal(
            tx, out.shape, shape, "the output has shape {}, but the result has shape {}", out.shape, shape
        )
    by_keyword = {
        each.name for each in signatures.signature(function.value).parameters.values() if each.kind is each.KEYWORD_ONLY
    }

    def element(at: tuple[Expr, ...]) -> Scalar:
        numbers = given | {name: loops.load(tx, each, at) for name, each in zip(arrays, stretched, strict=False)}
        args = [each for name, each in numbers.items() if name not in by_keyword]
        with tx.setting(rules=replace(KERNEL_RULES, never_numba=True, constant_objects=True)):
            result = inline_helper(tx, function, args, {name: numbers[name] for name in by_keyword})
        if not is_scalar(result):
            raise tx.error(f"{target.name!r} is vectorised, so it must return one number, not {describe(result)}")
        return scalar(tx, result)

    made: Value
    if shape:
        dtype, is_pure = _trial(tx, lambda: element(tuple(Var("i", Type.I64) for _ in shape)))
        if is_pure:
            made = loops.generate(tx, shape, dtype, element, loops.common_order(stretched))
        else:
            made = whole = loops.new_array(tx, shape, dtype)
            loops.loop_over(tx, whole.shape, lambda at: loops.store(tx, whole, at, element(at)), how=ir.Order.SERIAL)
    else:
        made = element(())
    if not isinstance(out, View):
        return made
    with numpy_errors(tx):
        np.copyto(operands.stand_in(out), np.ravel(operands.stand_in(operands.operand(tx, made)))[0])
    stores.assign_array(tx, out, made)
    return out


def _trial(tx: Translator, element: Callable[[], Scalar]) -> tuple[np.dtype[Any], bool]:
    """The dtype of an element, and whether the elements may be computed in any order."""
    numbers: list[Scalar] = []
    with tx.setting(stream=(stream := Stream()), loop_depth=tx.loop_depth + 1), tx.nested() as arm:
        numbers.append(element())
    if not numbers:
        return np.dtype(float), False  # it always raises
    effects, [number] = effects_of(arm.body), numbers
    is_ordered = stream.is_used or effects.draws or effects.prints or effects.needs_python or effects.calls_out
    return dtype_of(number.type, isinstance(number, Complex)), not is_ordered and effects.writes <= effects.allocates
