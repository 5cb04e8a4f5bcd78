"""Subscripts that hold index arrays or masks, and those of `a.flat`. Reading one makes a copy."""

import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.elements import apply_ufunc
from lightrt.compiler.frontend.arraycode.folds import fold_terms
from lightrt.compiler.frontend.arraycode.functions.reductions import count_nonzero
from lightrt.compiler.frontend.arraycode.functions.ufuncs import call_ufunc, loop_dtypes
from lightrt.compiler.frontend.arraycode.loops import (
    Indices,
    Shape,
    as_dtype,
    generate,
    load,
    loop_over,
    new_array,
    store,
)
from lightrt.compiler.frontend.arraycode.operands import Operand, as_array, as_dense, flattened
from lightrt.compiler.frontend.arraycode.registry import NotFused, fuses, is_none
from lightrt.compiler.frontend.arraycode.shapes import axis_given, broadcast, broadcast_to, equal, require, without
from lightrt.compiler.frontend.arraycode.stores import assign_array, for_assignment, require_writable, write_from
from lightrt.compiler.frontend.arrays.subscripts import (
    is_advanced,
    is_index_array,
    keys_of,
    locate,
    unraveled,
)
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import integer, is_scalar, parts, real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import (
    NONE,
    Flat,
    Number,
    Scalar,
    Sequence,
    Slice,
    Static,
    Tuple,
    Value,
    View,
    ViewAxis,
)
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, all_of, apply, cast, const, from_end, product_of

_UPDATES: dict[np.ufunc, str] = {
    np.add: "add", np.subtract: "sub", np.multiply: "mul", np.minimum: "min", np.maximum: "max",
    np.bitwise_and: "and", np.bitwise_or: "or", np.bitwise_xor: "xor",
}  # fmt: skip


@dataclass(frozen=True)
class Selection:
    """Elements of `array`, in the shape that reading them gives."""

    array: View
    shape: Shape
    indices: list[Operand]  # each has that shape
    locate: Callable[[Indices, list[Expr]], Indices]  # from a place in the result, and the `indices` there
    is_unique: bool  # no element is selected twice
    check: Callable[[], object] = tuple  # that the indices are in range, which numpy does after it has checked shapes

    def read(self, tx: Translator) -> Value:
        self.check()

        def element(at: Indices) -> Value:
            return load(tx, self.array, self._place(at, [load(tx, each, at) for each in self.indices]))

        return generate(tx, self.shape, self.array.dtype, element) if self.shape else element(())

    def write(self, tx: Translator, value: Value) -> None:
        source = for_assignment(tx, value, self.shape, self.array.dtype)
        # Threads that store one number need no order. A processor's few threads would gain little from that.
        selection = replace(self, is_unique=True) if tx.is_on_gpu() and not isinstance(source, View) else self
        selection.visit(tx, [source], lambda place, element: store(tx, self.array, place, element))

    def visit(self, tx: Translator, sources: list[Operand], change: Callable[..., object]) -> None:
        """Call change(indices in the array, *elements of sources) for each element, in order."""
        require_writable(tx, self.array)
        self.check()
        count = len(self.indices)

        def put(at: Indices, *elements: Scalar) -> None:
            change(self._place(at, elements[:count]), *elements[count:])

        how = ir.Order.INDEPENDENT if self.is_unique else ir.Order.PYTHON
        write_from(tx, self.shape, self.indices + sources, put, how=how)

    def _place(self, at: Indices, indices: Iterable[Scalar]) -> Indices:
        return self.locate(at, [cast(parts(each, each.type)[0], Type.I64) for each in indices])


def _index_array(tx: Translator, key: Value) -> View:
    is_empty = not isinstance(key, View | Flat | Sequence) and not items_of(tx, key)
    try:
        array = as_array(tx, key, np.dtype(np.intp) if is_empty else None)
    except NotFused:
        raise tx.expected("an array of indices", key) from None
    problem = "arrays used as indices must be of integer (or boolean) type"
    require(tx, const(array.dtype.kind in "biu", Type.BOOL), problem, kind=IndexError)
    return array


def _require_mask_fits(tx: Translator, mask: View, shape: Shape) -> None:
    fits = all_of(map(functools.partial(equal, tx), mask.shape, shape)) if len(shape) == len(mask.axes) else FALSE
    problem = "boolean index of shape {} did not match the indexed axes, of shape {}"
    require(tx, fits, problem, mask.shape, shape, kind=IndexError)


def _checked(tx: Translator, indices: Operand, extent: Expr, axis: int, is_used: Expr = TRUE) -> None:
    """All of them, before anything is read or written. The least and the most tell."""
    message, ends = f"index {{}} is out of bounds for axis {axis} with size {{}}", []
    for ufunc in (np.minimum, np.maximum):
        shape = indices.shape if isinstance(indices, View) else ()
        ends.append(real(tx, fold_terms(tx, ufunc, np.dtype(np.int64), shape, lambda at: load(tx, indices, at))).expr)
    for end, is_outside in zip(
        ends, (apply("lt", ends[0], apply("neg", extent)), apply("ge", ends[1], extent)), strict=True
    ):
        tx.raise_if(apply("and", is_outside, is_used), IndexError, message, end, extent)


def select_advanced(tx: Translator, array: View, key: Value, written_as: str) -> Selection:
    tx.holds_array_code = True
    keys = [_index_array(tx, each) if is_index_array(each) else each for each in keys_of(tx, key)]
    basic: list[Value] = []
    indices: dict[int, Operand] = {}  # by the axis of the view that the other keys leave
    masks: dict[int, View] = {}
    taken = sum(
        len(each.axes) if _is_mask(each) and isinstance(each, View) else not _takes_no_axis(each) for each in keys
    )
    require(tx, const(taken <= len(array.axes), Type.BOOL), "too many indices for the array", kind=IndexError)
    is_index = [not (isinstance(each, Slice) or _takes_no_axis(each)) for each in keys]
    for each, is_indexing in zip(keys, is_index, strict=True):
        if isinstance(each, Static) and each.value is Ellipsis:
            basic += [Slice()] * (len(array.axes) - taken)
        elif isinstance(each, View) and _is_mask(each):
            masks[len(basic)] = each if each.axes else replace(each, axes=(views.NEW_AXIS,))
            basic += [Slice()] * len(each.axes) or [NONE]
        elif is_indexing:
            indices[len(basic)] = each if isinstance(each, View) else Number(tx.let(integer(tx, each)))
            basic.append(Slice())
        else:
            basic.append(each)
    view, given = locate(tx, array, Tuple(tuple(basic)), written_as), dict(indices)
    for first, mask in masks.items():
        _require_mask_fits(tx, mask, view.shape[first : first + len(mask.axes)])
        indices |= enumerate(nonzero(tx, mask), first)
    axes = sorted(indices)
    common, stretched_indices = broadcast(tx, *(indices[axis] for axis in axes), kind=IndexError)
    checked = given if tx.dialect.check_bounds else {}
    for axis, each in checked.items():
        if not isinstance(each, View):
            _checked(tx, each, view.shape[axis], axis)

    @functools.cache
    def check_arrays() -> None:
        for axis, each in checked.items():
            if isinstance(each, View):
                _checked(tx, each, view.shape[axis], axis, is_used=apply("gt", product_of(common), 0))

    # The indexed axes give way to the shape of the indices: in their place if they are together, and otherwise first.
    are_together = sum(is_indexing for is_indexing, _ in itertools.groupby(is_index)) == 1
    others, place = without(view.shape, axes), axes[0] if are_together else 0
    shape = (*others[:place], *common, *others[place:])

    def spread(each: Operand) -> Operand:
        if not isinstance(each, View):
            return each
        before, after = ([ViewAxis((), extent) for extent in part] for part in (others[:place], others[place:]))
        return replace(each, axes=(*before, *each.axes, *after))

    def in_view(at: Indices, chosen: list[Expr]) -> Indices:
        rest, found = iter((*at[:place], *at[place + len(common) :])), dict(zip(axes, chosen, strict=True))
        return tuple(
            from_end(found[axis], extent) if axis in given else found[axis] if axis in found else next(rest)
            for axis, extent in enumerate(view.shape)
        )

    is_unique = len(masks) == 1 and not any(isinstance(each, View) for each in given.values())
    return Selection(view, shape, list(map(spread, stretched_indices)), in_view, is_unique, check_arrays)


def _is_mask(key: Value) -> bool:
    return isinstance(key, View) and key.dtype.kind == "b"


def _takes_no_axis(key: Value) -> bool:
    return isinstance(key, Static) and (key.value is None or key.value is Ellipsis)


def mask_of(tx: Translator, array: View, key: Value) -> View | None:
    """If the subscript is one mask: that, with as many axes as the array. Such a store needs no list of indices."""
    if not (isinstance(key, View) and _is_mask(key) and 0 < len(key.axes) <= len(array.axes)):
        return None
    _require_mask_fits(tx, key, array.shape[: len(key.axes)])
    axes = (replace(axis, extent=extent) for axis, extent in zip(key.axes, array.shape, strict=False))
    return replace(key, axes=(*axes, *[views.NEW_AXIS] * (len(array.axes) - len(key.axes))))


def nonzero(tx: Translator, mask: View) -> list[View]:
    count = tx.let(integer(tx, count_nonzero(tx, mask)), "count")
    # Each index is stored, and kept only if its element is true. That needs no branch, but room for one more.
    found = [new_array(tx, (apply("add", count, 1),), np.dtype(np.intp)) for _ in mask.axes]
    tx.emit(ir.Assign(position := Var("found", Type.I64, mutable=True), ZERO))

    def step(at: Indices) -> None:
        for each, index in zip(found, at, strict=True):
            store(tx, each, (position,), Number(index))
        following = apply("add", position, cast(truth(tx, load(tx, mask, at)), Type.I64))
        tx.emit(ir.Assign(position, apply("min", following, count)))  # another thread may have changed the mask

    loop_over(tx, mask.shape, step, how=ir.Order.SERIAL)
    return [replace(each, axes=(replace(each.axes[0], extent=count),)) for each in found]


@fuses(np.nonzero, "nonzero")
def _nonzero(tx: Translator, a: Value) -> Value:
    array = as_array(tx, a)
    require(tx, const(bool(array.axes), Type.BOOL), "Calling nonzero on 0d arrays is not allowed")
    return Tuple(tuple(nonzero(tx, array)))


fuses(np.flatnonzero)(lambda tx, a: nonzero(tx, flattened(tx, as_array(tx, a)))[0])


@fuses(np.take, "take")
def _take(tx: Translator, a: Value, indices: Value, axis: Value = NONE) -> Value:
    array, chosen = as_array(tx, a), as_array(tx, indices)
    if chosen.dtype.kind not in "iu" or not chosen.axes:
        raise NotFused
    array, along = (flattened(tx, array), 0) if is_none(axis) else (array, axis_given(tx, axis, len(array.axes)))
    return select_advanced(tx, array, Tuple((*[Slice()] * along, chosen)), "the array").read(tx)


def ufunc_at(ufunc: np.ufunc, tx: Translator, a: Value, indices: Value, b: Value | None = None, /) -> Value:
    if not isinstance(a, View) or ufunc.nin != 1 + (b is not None) or ufunc.nout != 1:
        raise NotFused
    sources: list[Operand] = [as_array(tx, b)] if b else []
    if not is_advanced(tx, indices):
        part = locate(tx, a, indices, "the array")
        call_ufunc(ufunc, tx, part, *sources, out=part, casting=Static("unsafe"))
        return NONE
    *dtypes, _ = loop_dtypes(tx, ufunc, [a, *sources])
    selection = select_advanced(tx, a, indices, "the array")
    problem = "the values, of shape {}, cannot be broadcast to the shape {} of the selection"
    sources = [broadcast_to(tx, each, selection.shape, problem) for each in sources if isinstance(each, View)]
    op, element = _UPDATES.get(ufunc), a.array.element
    is_update = (
        op and dtypes[0].kind in ("f" if element.is_float else "iu") and element is not Type.BOOL and not a.is_complex
    )

    def change(place: Indices, *given: Scalar) -> None:
        typed = [as_dtype(tx, each, dtype) for each, dtype in zip(given, dtypes[1:], strict=True)]
        if op and is_update and not (element.is_float and op in ("min", "max")):  # which a parallel loop can keep whole
            tx.emit(ir.Update(a.array, views.element(selection.array, place).starts, op, real(tx, typed[0]).expr))
        else:
            old = as_dtype(tx, load(tx, selection.array, place), dtypes[0])
            store(tx, selection.array, place, apply_ufunc(tx, ufunc, old, *typed))

    selection.visit(tx, sources, change)
    return NONE


def select_flat(tx: Translator, array: View, key: Value) -> Selection:
    """a.flat[key], for anything but one integer."""
    size = tx.let(product_of(array.shape), "size")
    positions = generate(tx, (size,), np.dtype(np.intp), lambda at: Number(at[0]))
    if is_advanced(tx, key):
        chosen = as_array(tx, select_advanced(tx, positions, key, "flat").read(tx))
    else:
        chosen = locate(tx, positions, key, "flat")
    is_unique = not is_advanced(tx, key)
    return Selection(array, chosen.shape, [chosen], lambda _, at: unraveled(tx, at[0], array.shape), is_unique)


def write_flat(tx: Translator, selection: Selection, value: Value) -> None:
    """Here numpy repeats the values as often as it takes, and does not broadcast them."""
    if is_scalar(value):
        return selection.write(tx, value)
    values = flattened(tx, as_array(tx, value, selection.array.dtype))
    [count] = values.shape
    with tx.nested() as arm:
        size = (product_of(selection.shape),)
        repeated = generate(
            tx, size, values.dtype, lambda at: load(tx, values, (apply("rem", at[0], apply("max", count, 1)),))
        )
        selection.write(tx, as_dense(tx, repeated, selection.shape))
    return tx.emit(ir.If(apply("gt", count, 0), arm.body))


def subscript(
    tx: Translator, array: View | Flat, key: Value, written_as: str, is_read: bool
) -> tuple[Value, Callable[[Value], None]]:
    if isinstance(array, Flat):
        flat = select_flat(tx, array.view, key)
        return flat.read(tx) if is_read else NONE, functools.partial(write_flat, tx, flat)
    selection = functools.cache(lambda: select_advanced(tx, array, key, written_as))

    def put(value: Value) -> None:
        if is_scalar(value) and (mask := mask_of(tx, array, key)):
            assign_array(tx, array, value, mask)
        else:
            selection().write(tx, value)

    return selection().read(tx) if is_read else NONE, put


def assign_whole(tx: Translator, target: Value, value: Value) -> None:
    if isinstance(target, Flat):
        write_flat(tx, select_flat(tx, target.view, Slice()), value)
    else:
        assign_array(tx, as_array(tx, target), value)
