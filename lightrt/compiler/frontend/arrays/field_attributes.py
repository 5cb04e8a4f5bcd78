"""The attributes and methods of an array of vectors or structs, and of a Taichi field."""

from dataclasses import replace
from typing import Any

from lightrt.compiler.frontend.arrays.subscripts import item_in_place
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields, views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    FieldView,
    InMemory,
    Number,
    Reference,
    Routine,
    Static,
    Struct,
    Tuple,
    Value,
    View,
    python_int,
)
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.operations import cast, const
from lightrt.language.elements import ArrayForm
from lightrt.language.storage import Storage


def attribute(tx: Translator, field: FieldView, name: str) -> Value | None:
    form, first = field.form, field.items[0]
    if form.struct and name in form.struct.members:
        return field.items[list(form.struct.members).index(name)]
    match name:
        case "shape":
            return Tuple(tuple(map(python_int, fields.shape_of(field))))
        case "ndim":
            return Static(len(fields.shape_of(field)))
        case "element_shape":
            return Static(form.element_shape)
        case "n" | "m" if form.element_shape:
            return Static((*form.element_shape, 1)[name == "m"])
        case "dtype" if isinstance(first, View) and not form.struct:
            return Static(first.dtype)
        case "get_scalar_field" if form.element_shape:
            return Routine(lambda args, keywords: _component(tx, field, tuple(known_value(tx, each) for each in args)))
        case "get_member_field" if form.struct:
            return Routine(lambda args, keywords: _member(tx, field, *args, *keywords.values()))
        case "grad" | "dual" if form.struct:
            return replace(field, items=tuple(derivative_field(tx, each, name) for each in field.items))
        case "grad" | "dual":
            return derivative_field(tx, field, name)
        case "snode" | "parent" if (origin := origin_of(tx, field)) and form.extents is not None:
            snode = tx.captures.specialize(origin).snode  # a field never moves to another node
            return Static(snode if name == "snode" else snode.parent)
    return None


def derivative_field(tx: Translator, field: Value, name: str) -> Value:
    """`x.grad` or `x.dual`."""
    if isinstance(field, FieldView) and field.form.struct:
        return attribute(tx, field, name) or NONE
    origin = origin_of(tx, field)
    is_whole = origin and getattr(origin.value, "_form", None) == getattr(field, "form", ArrayForm())
    if not (origin and is_whole and (shadow := shadow_of(tx, origin, name))):
        raise tx.error(f"this field has no `{name}`; make it with needs_{name}=True, or call ti.root.lazy_{name}()")
    return shadow


def shadow_of(tx: Translator, field: Reference, name: str) -> Value | None:
    """The field that holds the adjoints or the tangents of one of Taichi's, or of a tensor, if it has one."""
    slot, shadow = {"grad": "_adjoint", "dual": "_tangent"}[name], None
    if hasattr(type(field.value), slot):
        shadow = tx.captures.attribute(Static(field.value, field), slot)
    elif name == "grad" and hasattr(type(field.value), "requires_grad"):
        shadow = tx.captures.computed_from(field, grad_of_tensor, name)
    return None if isinstance(shadow, Static) else shadow


def grad_of_tensor(tensor: Any) -> Any:
    """As in Taichi, one of torch's that requires a gradient is given one, if it has none."""
    if tensor.requires_grad and tensor.grad is None:
        tensor.grad = tensor.detach().clone().zero_()
    return tensor.grad if tensor.requires_grad else None


def origin_of(tx: Translator, field: Value) -> Reference | None:
    """The Python object that the field is, if that is certain."""
    if isinstance(field, FieldView) and field.form.struct:
        member = origin_of(tx, field.items[0])
        return member and member.parent and member.parent.parent  # which is an item of a list in the field
    view = field.items[0] if isinstance(field, FieldView) else field
    array = tx.captures.inputs.origin_of(view) if isinstance(view, View) else None
    return array.parent if array and array.parent and isinstance(array.parent.value, Storage) else None


def _component(tx: Translator, field: FieldView, indices: tuple[Any, ...]) -> Value:
    view, shape = field.items[0], field.form.element_shape
    assert isinstance(view, View)
    if len(indices) != len(shape) or not all(at in range(size) for at, size in zip(indices, shape, strict=True)):
        raise tx.error(f"{indices} names no component of {describe(field)}")
    for index in indices:
        view = views.at(view, len(fields.shape_of(field)), const(index))
    return replace(field, items=(view,), form=field.form._replace(element_shape=()))


def _member(tx: Translator, field: FieldView, *names: Value) -> Value:
    assert field.form.struct
    if len(names) != 1 or (name := known_value(tx, names[0])) not in field.form.struct.members:
        raise tx.error(f"get_member_field takes one of {', '.join(field.form.struct.members)}")
    return field.items[list(field.form.struct.members).index(name)]


def address_of(tx: Translator, array: Value, indices: Value) -> Value:
    """Of an element. That of a struct is that of its first member."""
    element = item_in_place(tx, array, indices, "the field")
    while isinstance(element, Struct):
        element = element.items[0]
    if not isinstance(element, InMemory):
        raise tx.expected("one index for each axis", indices)
    return Number(cast(views.address_of(element.view), Type.U64))
