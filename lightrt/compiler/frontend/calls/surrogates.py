"""The functions that change a derivative and no value."""

from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.loops import generate, load, order_of
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import parts, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields
from lightrt.compiler.frontend.model.values import (
    NONE,
    Complex,
    Composite,
    FieldView,
    Number,
    Static,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir.operations import apply, fold
from lightrt.compiler.ir.traversal import rewrite
from lightrt.language import derivatives


def _surrogate(tx: Translator, value: Value, other: Value, /) -> Value:
    if tensors.is_among(value, other):
        return tensors.componentwise(tx, lambda *pair: _surrogate(tx, *pair), value, other)
    if isinstance(array := value, View) and isinstance(rule := other, View):
        return generate(
            tx, array.shape, array.dtype, lambda at: _surrogate(tx, load(tx, array, at), load(tx, rule, at))
        )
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


def _is_active(tx: Translator, *matrices: Value) -> Value:
    first, *others = (scalar(tx, item) for each in matrices if isinstance(each, Composite) for item in each.items)
    total = fold("add", (parts(each, first.type)[0] for each in others), parts(first, first.type)[0])
    return Number(tx.let(apply("ne", apply("is_active", total), 0)))


def _as_constant(tx: Translator, function: Value, /, *args: Value) -> Value:
    stopped = [_stop_gradient(tx, each) for each in args]
    with tx.setting(derivative_order=0):
        return tx.call(function, stopped, {}, "a function")


def _stop_grad(tx: Translator, x: Value) -> Value:
    if isinstance(x, FieldView):
        for each in x.items:
            _stop_grad(tx, each)
    elif isinstance(x, View):
        tx.stopped_buffers |= x.buffers
    else:
        raise tx.expected("a field", x)
    return NONE


def with_loads_stopped(tx: Translator, body: ir.Body) -> ir.Body:
    """For a whole kernel, of the fields that it has given to `stop_grad`."""

    def visit(stmt: ir.Stmt) -> ir.Body | None:
        if not (isinstance(stmt, ir.Load) and stmt.target.type.is_float and stmt.array.buffers <= tx.stopped_buffers):
            return None
        loaded = ir.Var(stmt.target.name, stmt.target.type)
        return replace(stmt, target=loaded), ir.Assign(stmt.target, apply("surrogate", loaded, 0))

    return rewrite(body, visit) if tx.stopped_buffers and tx.derivative_order else body


HANDLERS: dict[object, Callable[..., Value]] = {
    derivatives.is_active: _is_active,
    derivatives.as_constant: _as_constant,
    derivatives.stop_grad: _stop_grad,
    derivatives.surrogate: _surrogate,
    derivatives.stop_gradient: _stop_gradient,
    derivatives.derivative_order: lambda tx: Static(tx.derivative_order),
}
