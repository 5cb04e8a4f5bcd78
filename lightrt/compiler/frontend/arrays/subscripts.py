"""Indexing: of arrays, which gives a view or an element, and of tuples and captured containers."""

import itertools
from dataclasses import replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import BadSubscript
from lightrt.compiler.frontend.arrays import components
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import is_changeable_list, items_of, known_value
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.scalars import integer, is_scalar, parts, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields, views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    ABSENT,
    NONE,
    Complex,
    FieldView,
    Flat,
    InMemory,
    Number,
    Scalar,
    Slice,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
    ViewAxis,
    is_array_like,
    is_in_memory,
    python_int,
)
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import (
    ONE,
    ZERO,
    apply,
    cast,
    const,
    from_end,
    is_below,
    product_of,
    select,
    trip_count,
)
from lightrt.compiler.ir.traversal import is_steady

#: So far from overflow that a sum of them needs no care.
_FEW = 1 << 20


def get_item(tx: Translator, container: Value, key: Value, written_as: str) -> Value:
    return loaded(tx, item_in_place(tx, container, key, written_as))


def item_in_place(tx: Translator, container: Value, key: Value, written_as: str) -> Value:
    """An element of an array is left in memory, to be loaded or stored into."""
    if isinstance(container, View):
        selected = locate(tx, container, key, written_as)
        return selected if selected.axes else InMemory(selected)
    if isinstance(container, Static) and any(container.value is each for each in (np.s_, np.index_exp)):
        return key if container.value is np.s_ or isinstance(key, Tuple) else Tuple((key,))
    if isinstance(container, Flat):
        whole = container.view
        position = checked_index(tx, key, 0, (tx.let(product_of(whole.shape), "size"),), written_as)
        return InMemory(views.element(whole, unraveled(tx, position, whole.shape)))
    if isinstance(container, FieldView):
        return _element_of_field(tx, container, key, written_as)
    if isinstance(container, InMemory) and container.shape:
        return _components_in_place(tx, container, key, written_as)
    if isinstance(container, Tensor):
        selection = selection_by(tx, container.shape, key, written_as)
        return selection.gathered(lambda position: components.picked(tx, container, position))
    if isinstance(container, Static) and not is_scalar(container):
        if not hasattr(container.value, "__getitem__") or _is_text_argument(container):
            raise tx.expected("an array", container)
        is_sequence = isinstance(container.value, list | tuple | range)
        if not is_sequence or isinstance(key, Static):
            return _get_known_item(tx, container, key)
    items = items_of(tx, container)
    if items is None:
        raise tx.expected("an array or a tuple", container)
    if isinstance(key, Slice):
        part = items[slice(*(known_value(tx, each) for each in (key.start, key.stop, key.step)))]
        return Tuple(part, is_changeable_list(tx, container))
    index = integer(tx, key)
    if isinstance(index, ir.Const) and -len(items) <= index.value < len(items):
        return items[index.value]  # type: ignore[no-any-return]
    position, index = Var("k", Type.I64), tx.let(index)
    message = f"index {{}} is out of range for {_braced(written_as)!r}, of length {len(items)}"
    tx.raise_if(const(not items, Type.BOOL), IndexError, message, index)
    tx.emit(ir.Index(position, index, const(len(items)), tx.failure(IndexError, message, index)))
    return _choose(tx, items, position, 0)


def _is_text_argument(container: Static) -> bool:
    reference = container.reference
    return isinstance(container.value, str) and reference is not None and not reference.is_template


def _get_known_item(tx: Translator, container: Static, key: Value) -> Value:
    known = known_value(tx, key)
    try:
        if (item := tx.captures.item(container, known)) is ABSENT:
            raise KeyError(known)
        return item
    except (LookupError, TypeError) as error:
        if isinstance(error, IndexError):
            tx.leave(ir.Fail(tx.failure(IndexError, f"index {known} is out of range for {describe(container)}")))
        raise tx.error(f"{describe(container)} has no item {known!r}") from None


def _choose(tx: Translator, items: tuple[Value, ...], position: Expr, first: int) -> Value:
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return branch(
        tx,
        apply("lt", position, first + half),
        lambda: _choose(tx, items[:half], position, first),
        lambda: _choose(tx, items[half:], position, first + half),
    )


def _braced(text: str) -> str:
    """The user's text, safe inside a format string."""
    return text.replace("{", "{{").replace("}", "}}")


def locate(tx: Translator, view: View, key: Value, written_as: str) -> View:
    """The view that a subscript selects. An element is a view with no axes."""
    keys, rank = list(map(as_slice, _keys(tx, key, len(view.axes)))), len(view.axes)
    taken = sum(not (isinstance(each, Static) and (each.value is None or each.value is Ellipsis)) for each in keys)
    if taken > rank:
        raise BadSubscript(f"{written_as!r} is {describe(view)}, but has {taken} indices here", tx.location)
    selected, kept, axis = view, 0, 0
    for each in keys:
        if isinstance(each, Static) and each.value is Ellipsis:
            kept, axis, taken = kept + rank - taken, axis + rank - taken, rank
        elif isinstance(each, Static) and each.value is None:
            selected = replace(selected, axes=(*selected.axes[:kept], views.NEW_AXIS, *selected.axes[kept:]))
            kept += 1
        elif isinstance(each, Slice):
            selected, kept, axis = sliced(tx, selected, kept, each), kept + 1, axis + 1
        else:
            selected, axis = views.at(selected, kept, checked_index(tx, each, axis, view.shape, written_as)), axis + 1
    return selected


def as_slice(key: Value) -> Value:
    """A slice object that the kernel has captured, as one that it has written."""
    if isinstance(key, Static) and isinstance(known := key.value, slice) and key.reference is None:
        return Slice(Static(known.start), Static(known.stop), Static(known.step))
    return key


def _keys(tx: Translator, key: Value, rank: int) -> list[Value]:
    """A vector stands for its components, and None for no index at all, where there is no axis."""
    if isinstance(key, Tuple) and key.is_list and not tx.rules.plain_indices:
        raise tx.unsupported("indexing this with a list")
    if not rank and isinstance(key, Static) and key.value is None:
        return []
    keys = items_of(tx, key) or () if _is_tuple(key) else (key,)
    return [index for each in keys for index in (each.rows if isinstance(each, Tensor) else (each,))]


def _element_of_field(tx: Translator, field: FieldView, key: Value, written_as: str) -> Value:
    shape = fields.shape_of(field)
    firsts = field.form.offsets or (None,) * len(shape)
    keys = _keys(tx, key, len(shape))
    if len(keys) != len(shape):
        raise tx.error(f"{written_as!r} has {len(shape)} axes, and takes one index for each, not {len(keys)}")
    keys = _clamped(tx, keys, shape) if field.clamps else keys
    indices = (checked_index(tx, each, axis, shape, written_as, firsts[axis]) for axis, each in enumerate(keys))
    return fields.element(field, tuple(indices))


def _clamped(tx: Translator, keys: list[Value], shape: tuple[Expr, ...]) -> list[Value]:
    def nearest(key: Value, extent: Expr) -> Value:
        return python_int(apply("max", apply("min", integer(tx, key), apply("sub", extent, 1)), 0))

    return [nearest(key, shape[axis]) if axis < len(shape) and is_scalar(key) else key for axis, key in enumerate(keys)]


def _check_of(tx: Translator, shape: tuple[int, ...], written_as: str) -> components.Check:
    return lambda index, axis: checked_index(tx, index, axis, tuple(map(const, shape)), written_as)


def selection_by(tx: Translator, shape: tuple[int, ...], key: Value, written_as: str) -> components.Selection:
    return components.by_keys(tx, shape, _keys(tx, key, len(shape)), _check_of(tx, shape, written_as))


def _components_in_place(tx: Translator, whole: InMemory, key: Value, written_as: str) -> Value:
    keys = _keys(tx, key, len(whole.shape))
    keys = _clamped(tx, keys, tuple(map(const, whole.shape))) if whole.clamps else keys
    shape, points = components.points_of(tx, whole.shape, keys, _check_of(tx, whole.shape, written_as))
    if any(isinstance(each, Slice) for each in keys) or not points:
        return Tensor(tuple(fields.element(whole.view, point) for point in points), shape)
    # A row stays whole, so that it can take a computed index in its turn.
    selected = fields.element(whole.view, points[0][: len(keys)])
    assert isinstance(selected, InMemory)
    return replace(selected, shape=shape, clamps=whole.clamps)


def components_in(whole: InMemory) -> Tensor:
    points = itertools.product(*map(range, whole.shape))
    return Tensor(tuple(fields.element(whole.view, tuple(map(const, point))) for point in points), whole.shape)


def loaded(tx: Translator, value: Value) -> Value:
    if isinstance(value, InMemory):
        return loaded(tx, components_in(value)) if value.shape else read(tx, value.view)
    if isinstance(value, Tensor | Struct) and is_in_memory(value):
        return replace(value, items=tuple(loaded(tx, item) for item in value.items))
    return value


def _is_tuple(key: Value) -> bool:
    return isinstance(key, Tuple) or (isinstance(key, Static) and isinstance(key.value, tuple))


def checked_index(
    tx: Translator, key: Value, axis: int, shape: tuple[Expr, ...], written_as: str, first: int | None = None
) -> Expr:
    """The index, counted from zero. A negative one counts from the end, unless the axis has a `first` index."""
    if is_scalar(key) and scalar(tx, key).type is Type.BOOL and not tx.rules.plain_indices:
        raise tx.error("numpy takes a bool index as a mask; write int(...) around it to index with 0 or 1")
    if isinstance(key, Scalar) and key.type.is_float and not (key.reference and key.reference.parameter):
        raise BadSubscript(f"expected an integer, but got {describe(key)}", tx.location)
    index, site = tx.let(integer(tx, key), "i"), None
    if tx.dialect.check_bounds:
        extents = ", ".join(["{}"] * len(shape)) + "," * (len(shape) == 1)
        message = f"index {{}} is out of range for axis {axis} of {_braced(written_as)!r} with shape ({extents})"
        site = tx.failure(IndexError, message + (f", which starts at {first}" if first else ""), index, *shape)
    if first is not None or tx.rules.plain_indices:
        index = tx.let(apply("sub", index, first or 0), "i")
        if site is not None:
            tx.fail_if(apply("not", is_below(index, shape[axis])), lambda: site)
        return index
    checked = Var("i", Type.I64)
    tx.emit(ir.Index(checked, index, shape[axis], site))
    return checked


def sliced(tx: Translator, view: View, position: int, key: Slice) -> View:
    axis = view.axes[position]
    start, stop, step = (
        None if isinstance(each, Static) and each.value is None else tx.let(integer(tx, each))
        for each in (key.start, key.stop, key.step)
    )
    if start is stop is step is None:
        return view
    step = step or ONE
    if step == ONE and (trimmed := _trimmed(tx, view, position, start or ZERO, stop)):
        return trimmed
    tx.raise_if(apply("eq", step, 0), ValueError, "slice step cannot be zero")
    backward = apply("lt", step, 0)
    least = select(backward, const(-1), ZERO)
    most = apply("add", axis.extent, least)

    def clamped(bound: Expr) -> Expr:
        return apply("min", apply("max", from_end(bound, axis.extent), least), most)

    start = tx.let(select(backward, most, least) if start is None else clamped(start))
    stop = tx.let(select(backward, least, most) if stop is None else clamped(stop))
    is_whole = key.start is key.stop is NONE and step == const(-1)
    return _narrowed(
        view, position, start, axis.scaled(step, axis.extent if is_whole else range_length(tx, start, stop, step))
    )


def _narrowed(view: View, position: int, start: Expr, axis: ViewAxis) -> View:
    axes = (*view.axes[:position], axis, *view.axes[position + 1 :])
    return replace(view, starts=views.advance(view, position, start), axes=axes)


def _trimmed(tx: Translator, view: View, position: int, start: Expr, stop: Expr | None) -> View | None:
    """A slice that cuts a few items off the ends, as in a stencil. Those that cut as many get equal lengths.

    The start is not clamped, since it matters only if the slice is not empty.
    """
    if not (isinstance(start, ir.Const) and isinstance(stop, ir.Const | None)):
        return None
    if not (0 <= start.value < _FEW and (stop is None or -_FEW < stop.value < 0)):
        return None
    extent, cut = view.shape[position], start.value - (stop.value if stop else 0)
    match tx.definitions.get(extent) if isinstance(extent, Var) else None:
        case ir.Apply("max", (ir.Apply("sub", (whole, ir.Const(earlier))), ir.Const(0))) if 0 < earlier < _FEW:
            if is_steady(whole):
                extent, cut = whole, cut + earlier
    length = tx.let(apply("max", apply("sub", extent, cut), 0), "length") if cut else extent
    return _narrowed(view, position, start, replace(view.axes[position], extent=length))


def range_length(tx: Translator, start: Expr, stop: Expr, step: Expr) -> Expr:
    """len(range(start, stop, step)), for a step that is not zero."""
    backward = apply("lt", step, 0)
    low, high = select(backward, stop, start), select(backward, start, stop)
    stride = apply("max", cast(apply("abs", step), Type.U64), 1)
    if stride == const(1, Type.U64):
        return tx.let(trip_count(low, high), "length")
    whole_steps = apply("quot", cast(apply("sub", apply("sub", high, low), 1), Type.U64), stride)
    return tx.let(select(apply("le", high, low), ZERO, apply("add", cast(whole_steps, Type.I64), 1)), "length")


def part_indices(element: View) -> list[tuple[Expr, ...]]:
    """Where the element is in its array: one place, or two if it is complex."""
    if element.is_complex:
        return [views.part(element, imaginary).starts for imaginary in (False, True)]
    return [element.starts]


def read(tx: Translator, selected: View) -> Value:
    """The element, if the view has no axes left; otherwise the view."""
    if selected.axes:
        return selected
    array = selected.array
    loads = [ir.Load(Var("x", array.element), array, indices) for indices in part_indices(selected)]
    tx.emit(*loads)
    return as_element([load.target for load in loads])


def as_element(variables: list[Var]) -> Scalar:
    return Complex(variables[0], variables[1]) if len(variables) == 2 else Number(variables[0])


def write(tx: Translator, element: View, value: Value, updates: bool = False) -> None:
    stored = parts(convert(tx, value, element.dtype), element.array.element)
    for indices, part in zip(part_indices(element), stored, strict=False):
        tx.emit(ir.Store(element.array, indices, part, updates))


def unraveled(tx: Translator, position: Expr, shape: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """The indices of the element that is at `position` in C order, which must be in range."""
    indices: list[Expr] = []
    for extent in shape[:0:-1]:
        rest = tx.let(cast(apply("quot", cast(position, Type.U64), cast(apply("max", extent, 1), Type.U64)), Type.I64))
        indices.insert(0, apply("sub", position, apply("mul", rest, extent)))
        position = rest
    return (position, *indices) if shape else ()


def is_index_array(key: Value) -> bool:
    return is_array_like(key) and not (isinstance(key, View) and not key.axes and key.dtype.kind != "b")


def keys_of(tx: Translator, key: Value) -> tuple[Value, ...]:
    is_tuple = (isinstance(key, Tuple) and not key.is_list) or (
        isinstance(key, Static) and isinstance(key.value, tuple)
    )
    return tuple(map(as_slice, items_of(tx, key) or () if is_tuple else (key,)))


def is_advanced(tx: Translator, key: Value) -> bool:
    """numpy's word for a subscript that holds an index array or a mask, and so gives a copy."""
    return any(map(is_index_array, keys_of(tx, key)))
