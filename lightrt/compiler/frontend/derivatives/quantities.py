"""Sources and targets: floats, vectors, matrices and arrays, and tuples, dicts and structs of those."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from lightrt.compiler import ir
from lightrt.compiler.definition import Derivative
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields, views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    Dict,
    FieldView,
    Number,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
    dict_of,
)
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.ir import Var


def map_leaves(tx: Translator, value: Value, change: Callable[[Value], Value]) -> Value:
    """The same tuples, dicts, structs and fields, around what `change` makes of each of their leaves."""
    if isinstance(value, FieldView) and not value.form.struct:
        changed = change(value.items[0])
        return value if changed is value.items[0] else fields.over(cast(View, changed), value.form)
    if isinstance(value, Static) and dicts.is_dict(value):
        value = dicts.as_shared(dict_of(dicts.entries_of(tx, value)))
    if isinstance(value, Struct | Dict | FieldView):
        return replace(value, items=tuple(map_leaves(tx, item, change) for item in value.items))
    if not isinstance(value, Tensor | View) and (items := items_of(tx, value)) is not None:
        names = value.names if isinstance(value, Tuple) else getattr(getattr(value, "value", None), "_fields", ())
        return Tuple(tuple(map_leaves(tx, item, change) for item in items), names=names)
    return change(value)


def leaves(tx: Translator, value: Value) -> list[Value]:
    found: list[Value] = []
    map_leaves(tx, value, lambda leaf: found.append(leaf) or leaf)  # type: ignore[func-returns-value]
    return found


def floats_of(leaf: Value) -> tuple[Var, ...]:
    """Of a leaf that `distinct` has made. An array has none."""
    numbers = leaf.items if isinstance(leaf, Tensor) else (leaf,)
    return tuple(each.expr for each in numbers if isinstance(each, Number) and isinstance(each.expr, Var))


def distinct(tx: Translator, leaf: Value, what: str, mutable: bool = False) -> Value:
    """With its pointer, or each of its numbers, in a new variable. That tells it from any other of the same value."""
    if isinstance(leaf, View) and leaf.dtype.kind == "f":
        owner, address, *geometry = views.slots_of(leaf)
        tx.emit(ir.Assign(data := Var(leaf.array.name, ir.Type.PTR), address))
        return views.from_slots(leaf, (owner, data, *geometry))
    if isinstance(leaf, Tensor):
        return replace(leaf, items=tuple(distinct(tx, item, what, mutable) for item in leaf.items))
    number = scalar(tx, leaf) if is_scalar(leaf) else None
    if not (isinstance(number, Number) and number.type.is_float):
        raise tx.misuse(f"{what} must be made of real floats, but it is or holds {describe(number or leaf)}")
    tx.emit(ir.Assign(var := Var("float", number.type, mutable), number.expr))
    return Number(var, number.weak)


def with_sources(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> tuple[dict[str, Value], Value]:
    """The arguments to call the function with, and those of them that the derivative is taken by."""
    numbers = derivative.argnums if isinstance(derivative.argnums, tuple) else (derivative.argnums,)
    names = [list(arguments)[at] for at in numbers]

    def source(name: str) -> Value:
        return map_leaves(tx, arguments[name], lambda leaf: distinct(tx, leaf, f"to differentiate by {name!r}, it"))

    sources = {name: source(name) for name in names}
    chosen = tuple(sources[name] for name in names)
    return arguments | sources, Tuple(chosen) if isinstance(derivative.argnums, tuple) else chosen[0]
