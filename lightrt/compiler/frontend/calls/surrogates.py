"""The functions that change a derivative and no value."""

from dataclasses import replace

from lightrt.compiler.frontend.arraycode.loops import generate, load, order_of
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import parts, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields
from lightrt.compiler.frontend.model.values import Complex, Composite, FieldView, Number, Static, Tuple, Value, View
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir.operations import apply
from lightrt.language import derivatives


def _surrogate(tx: Translator, value: Value, other: Value, /) -> Value:
    if tensors.is_among(value, other):
        return tensors.componentwise(tx, lambda *pair: _surrogate(tx, *pair), value, other)
    if not (tx.derivative_order and isinstance(value, Number | Complex) and value.type.is_float):
        return value
    pairs = zip(parts(value, value.type), parts(scalar(tx, other), value.type), strict=True)
    real, imag = (apply("surrogate", *pair) for pair in pairs)
    return Number(real, value.weak) if isinstance(value, Number) else Complex(real, imag, value.weak)


def _stop_gradient(tx: Translator, x: Value, /) -> Value:
    if isinstance(array := x, View):
        tx.holds_array_code = True
        return generate(
            tx, array.shape, array.dtype, lambda at: _stop_gradient(tx, load(tx, array, at)), order_of(array)
        )
    if isinstance(x, FieldView) and isinstance(view := _stop_gradient(tx, x.items[0]), View):
        return fields.over(view, x.form)
    if isinstance(x, Tuple | Composite):
        return replace(x, items=tuple(_stop_gradient(tx, item) for item in x.items))
    if isinstance(x, Static) and (items := items_of(tx, x)) is not None:
        return _stop_gradient(tx, Tuple(items))
    return _surrogate(tx, x, Static(0.0))


HANDLERS = {
    derivatives.surrogate: _surrogate,
    derivatives.stop_gradient: _stop_gradient,
    derivatives.derivative_order: lambda tx: Static(tx.derivative_order),
}
