"""Arrays of vectors, matrices and structs, and arrays with offsets or fixed extents: plain views, seen another way."""

from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import FieldView, InMemory, Struct, Value, View
from lightrt.compiler.ir import Expr
from lightrt.compiler.ir.operations import ZERO, apply, const
from lightrt.language.elements import ArrayForm


def over(view: View, form: ArrayForm) -> FieldView:
    """`view` must have the extents that `form` gives it. They become constants, and so do the strides that follow."""
    rank = len(view.axes) - len(form.element_shape)
    outer = view.shape[:rank] if form.extents is None else tuple(map(const, form.extents))
    slots = views.slots_of(view)
    geometry = (*outer, *map(const, form.element_shape), *views.strides_of(view))
    return FieldView((views.from_slots(view, (*slots[:2], *geometry)),), form)


def shape_of(array: View | FieldView) -> tuple[Expr, ...]:
    """Without the axes of its elements."""
    if isinstance(array, View):
        return array.shape
    first, form = array.items[0], array.form
    assert isinstance(first, View | FieldView)
    if form.extents is not None:
        return tuple(map(const, form.extents))
    whole = shape_of(first)
    return whole[: len(whole) - len(form.element_shape)]


def bounds_of(array: View | FieldView) -> tuple[tuple[Expr, Expr], ...]:
    """The first index on each axis, and one past the last."""
    shape = shape_of(array)
    offsets = array.form.offsets if isinstance(array, FieldView) else None
    firsts = tuple(map(const, offsets)) if offsets else (ZERO,) * len(shape)
    return tuple((first, apply("add", first, extent)) for first, extent in zip(firsts, shape, strict=True))


def element(array: Value, indices: tuple[Expr, ...]) -> Value:
    """The indices count from zero, and are in range."""
    if isinstance(array, FieldView) and array.form.struct:
        return Struct(tuple(element(member, indices) for member in array.items), array.form.struct)
    view = array.items[0] if isinstance(array, FieldView) else array
    assert isinstance(view, View)
    found = views.element(view, indices)
    return InMemory(found, array.form.element_shape, array.clamps) if isinstance(array, FieldView) else InMemory(found)
