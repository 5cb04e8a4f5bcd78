"""The left-hand side of an assignment."""

import ast
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays import components, field_attributes, large_locals
from lightrt.compiler.frontend.arrays.annotations import as_annotated, as_hinted, members_of, typed_like
from lightrt.compiler.frontend.arrays.attributes import get_attribute
from lightrt.compiler.frontend.arrays.subscripts import (
    components_in,
    is_advanced,
    item_in_place,
    loaded,
    read,
    selection_by,
    write,
)
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import derivation_of, items_of, specialized
from lightrt.compiler.frontend.core.merges import note_change
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax, views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Choice,
    Dict,
    Flat,
    InMemory,
    Instance,
    Number,
    RandomSource,
    Records,
    Routine,
    Scalar,
    Spilled,
    Static,
    Struct,
    Super,
    Tensor,
    Tuple,
    Value,
    View,
    is_in_memory,
)
from lightrt.compiler.frontend.numbers.tensors import spread
from lightrt.compiler.frontend.objects import dicts, instances, lists, members, records, torch_tensors
from lightrt.compiler.ir.operations import apply, const


class Place(NamedTuple):
    value: Value  # if it is in an array, it has not been loaded
    put: Callable[[Value], None]
    is_copy: bool = False  # it has been gathered through a mask or indices, so a change to it must be put back
    is_outside: bool = False  # it belongs to one of Python's objects, which may have other names


def assign(tx: Translator, target: ast.expr, value: Value, is_loop_target: bool = False) -> None:
    match target:
        case ast.Name(id=name):
            _assign_name(tx, name, value, is_loop_target)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            for part, item in zip(parts, _unpacked(tx, parts, snapshot(tx, value)), strict=True):
                assign(tx, part.value if isinstance(part, ast.Starred) else part, item, is_loop_target)
        case _:
            if any(isinstance(part, ast.NamedExpr) for part in ast.walk(target)):
                value = snapshot(tx, value)
            _place_of(tx, target, is_read=False).put(value)


def _assign_name(tx: Translator, name: str, value: Value, is_loop_target: bool = False) -> None:
    scope = tx.scope
    value = as_hinted(tx, value, scope.declared.get(name))
    if scope.has_typed_locals and name in scope.bindings and not is_loop_target:
        current = scope.lookup(tx, name)
        if is_in_memory(current):
            store(tx, current, value)
            return
        value = typed_like(tx, value, current)
    elif scope.has_typed_locals:
        value = with_default_type(tx, value, keep_constants=True)
    if is_loop_target:
        scope.aliases.pop(name, None)
    scope.bind(tx, name, value)
    if source := scope.aliases.get(name):
        note_change(tx, syntax.root_of(source))
        assign(tx, source, scope.lookup(tx, name))


def place_of(tx: Translator, node: ast.expr, may_be_spilled: bool = False) -> Place:
    """Evaluates each part of the expression once, whether it is then read, written or both."""
    return _place_of(tx, node, is_read=True, may_be_spilled=may_be_spilled)


def place_to_update(tx: Translator, node: ast.expr) -> Place | members.ItemUpdate:
    """The target of an augmented assignment."""
    if not isinstance(node, ast.Subscript):
        return place_of(tx, node)
    whole = place_of(tx, node.value, may_be_spilled=True)
    return members.item_update(tx, node, whole.value) or _place_of(tx, node, True, may_be_spilled=False, whole=whole)


def _place_of(
    tx: Translator, node: ast.expr, is_read: bool, may_be_spilled: bool = True, whole: Place | None = None
) -> Place:
    """`whole` is what a subscript applies to, if that has been evaluated already."""
    is_copy = is_outside = False
    match node:
        case ast.Name(id=name) if name in tx.scope.aliases:
            value, put = place_of(tx, tx.scope.aliases[name], True).value, lambda new: _assign_name(tx, name, new)
        case ast.Name(id=name):
            value, put = tx.scope.lookup(tx, name), lambda new: _change_local(tx, node, name, new)
            value = large_locals.as_declared(value, tx.scope.declared.get(name))
            is_outside = name not in tx.scope.local_names
            if tx.holds_dict:
                value = dicts.as_shared(value, top=is_outside or not syntax.is_never_shared(tx.scope.source.node, name))
            if name in tx.scope.assigned_midway or name in tx.scope.cells or _is_changed_midway(tx, name):
                value = snapshot(tx, value)  # := or an atomic may assign to it before the expression is done
        case ast.Subscript():
            whole = whole or place_of(tx, node.value, may_be_spilled=True)
            value, put, is_copy, is_outside = _item_of(tx, node, whole, is_read)
        case ast.Attribute():
            value, put, _, is_outside = attribute_of(tx, node, place_of(tx, node.value, may_be_spilled=True), is_read)
        case _:
            value, put = tx.evaluate(node), lambda new: _refuse(tx, node)
    if not may_be_spilled:
        value = spills.reloaded(tx, value)
    if tx.is_static:
        value = specialized(tx, value)
    return Place(value, (lambda new: store(tx, value, new)) if is_in_memory(value) else put, is_copy, is_outside)


def _is_changed_midway(tx: Translator, name: str) -> bool:
    """By a call whose result is part of a larger expression."""
    changed = (each for each in tx.merge_slots.changed_by_calls if each.id == name)
    return any(each in syntax.names_in_inner_calls(tx.scope.source.node) for each in changed)


def _refuse(tx: Translator, node: ast.expr) -> None:
    raise tx.error(f"a kernel cannot assign to `{ast.unparse(node)}`; return the value, or keep it in an array")


def _change_local(tx: Translator, node: ast.expr, name: str, value: Value) -> None:
    scope = tx.scope
    if not (name in scope.bindings or name in scope.cells or name in syntax.outer_names(scope.source.node)):
        _refuse(tx, node)
    _assign_name(tx, name, value)


def _only_as_a_whole(tx: Translator, node: ast.expr, whole: Place) -> Place:
    """A vector is changed in part by replacing it. Another name for one of Python's would not see that."""
    if not whole.is_outside:
        return whole

    def refuse(new: Value) -> None:
        raise tx.error(
            f"a kernel cannot assign to `{ast.unparse(node)}`; assign the whole of it, or keep it in an array"
        )

    return whole._replace(put=refuse)


def _attribute_of_choice(tx: Translator, node: ast.Attribute, choice: Choice, is_read: bool) -> Place:
    """Of an object that is chosen at run time, as in `self.agents[i].x`."""

    def part(case: Value, is_read: bool) -> Place:
        return attribute_of(tx, node, Place(case, lambda new: _refuse(tx, node)), is_read)

    def put_in(new: Value, case: Value) -> Value:
        part(case, is_read=False).put(new)
        return NONE

    def put(new: Value) -> None:
        in_each_case(tx, choice, functools.partial(put_in, snapshot(tx, new)), node)

    value = in_each_case(tx, choice, lambda case: part(case, is_read=True).value, node) if is_read else NONE
    return Place(value, put, is_outside=True)


def _item_of(tx: Translator, node: ast.Subscript, whole: Place, is_read: bool) -> Place:
    whole = _only_as_a_whole(tx, node, whole)
    container, key, written_as = whole.value, tx.evaluate(node.slice), syntax.text_of(node.value)
    if isinstance(container, Tensor | Spilled) and not is_in_memory(container):
        return _components_of(tx, node, whole, selection_by(tx, container.shape, key, written_as))
    if isinstance(container, View | Flat) and tx.rules.whole_arrays:
        if is_advanced(tx, key) if isinstance(container, View) else not is_scalar(key):
            return Place(*dispatch.gather(tx, container, key, written_as, is_read), is_copy=True)
        part = item_in_place(tx, container, key, written_as)
        return Place(part, functools.partial(dispatch.assign, tx, part))
    if made := dispatch.constructed(tx, container, key):
        return Place(made, lambda new: _refuse(tx, node))

    if members.updates_its_items(container):
        raise tx.error(f"an item of {written_as!r} cannot be read or assigned; it can only be updated, as by +=")
    if isinstance(container, Choice):
        raise tx.error(f"which object {written_as!r} is depends on the data, so it cannot be subscripted; use an array")
    if isinstance(container, Records):
        part = records.item_of(tx, container, key, written_as)
        return Place(part, functools.partial(records.assign, tx, part))
    if isinstance(local := container, Dict):
        item = dicts.get_item(tx, local, key) if is_read else NONE
        return Place(item, lambda new: whole.put(dicts.with_item(tx, local, key, new)))
    if isinstance(items := container, Tuple) and tx.rules.static_lists and is_scalar(key):

        def put_item(new: Value) -> None:
            note_change(tx, syntax.root_of(node))
            whole.put(lists.with_item(tx, as_it_is_now(tx, node.value, items), key, new))

        return Place(item_in_place(tx, items, key, written_as), put_item)
    if isinstance(container, Static) and not is_scalar(container):
        put = functools.partial(members.set_item, tx, node, container, key := snapshot(tx, key))
        return Place(_captured_item(tx, node, container, key) if is_read else NONE, put, is_outside=True)

    def refuse(new: Value) -> None:
        if isinstance(container, View):
            raise tx.unsupported("assigning to a whole slice or row")
        if isinstance(container, Tuple):
            is_nested = isinstance(node.value, ast.Subscript) and whole.is_outside
            raise tx.unsupported(
                f"changing an item of {'a list chosen by a computed index' if is_nested else describe(container)}"
            )
        raise tx.expected("an array", container)

    if not is_read and isinstance(container, Tuple | Static):
        refuse(container)
    return Place(item_in_place(tx, container, key, written_as), refuse)


def as_it_is_now(tx: Translator, node: ast.expr, earlier: Tuple) -> Tuple:
    """A list that an operand may have changed since it was read, as in `a[0] += a.pop()`."""
    now = place_of(tx, node).value if syntax.is_repeatable(node) else earlier
    return now if isinstance(now, Tuple) else earlier


def _captured_item(tx: Translator, node: ast.Subscript, container: Static, key: Value) -> Value:
    if item := members.special_method(tx, node, container, "__getitem__", key):
        return item
    if type(container.value) is dict and (
        isinstance(key, Choice) or (isinstance(key, Number) and not derivation_of(key))
    ):
        return dicts.get_item(tx, container, key)
    return in_each_case(tx, key, lambda case: item_in_place(tx, container, case, syntax.text_of(node.value)))


def attribute_of(tx: Translator, node: ast.Attribute, whole: Place, is_read: bool = True) -> Place:
    whole = _only_as_a_whole(tx, node, whole)
    owner, name = whole.value, node.attr
    if isinstance(owner, Tensor | InMemory | Spilled) and (selection := components.by_name(owner.shape, name)):
        return _components_of(tx, node, whole, selection)
    if isinstance(owner, Struct) and name in owner.members:

        def put(new: Value) -> None:
            members = owner.members | {name: as_annotated(tx, new, owner.form.members[name])}
            whole.put(replace(owner, items=tuple(members.values())))

        return Place(large_locals.as_declared(owner.members[name], owner.form.members[name]), put)
    if isinstance(made := owner, Instance):
        with tx.setting(trail=(*tx.trail, node)):
            member = instances.get_member(tx, made, name) if is_read else NONE
        return Place(member, lambda new: whole.put(instances.with_member(tx, made, name, new)))
    if isinstance(owner, Choice):
        return _attribute_of_choice(tx, node, owner, is_read)
    if isinstance(owner, Records):
        part = records.attribute_of(tx, owner, name)
        return Place(part, functools.partial(records.assign, tx, part))
    if is_read and dicts.is_dict(owner) and not tx.is_static and (method := dicts.method(tx, owner, name, whole.put)):
        return Place(method, lambda new: _refuse(tx, node))
    if isinstance(owner, Static) and not is_scalar(owner):
        member = members.get_member(tx, node, owner, name) if is_read else NONE
        return Place(member, functools.partial(members.set_member, tx, node, owner, name), is_outside=True)
    if isinstance(owner, RandomSource) and is_read and callable(getattr(owner.form, name, None)):
        from lightrt.compiler.frontend.objects.generators import call_method  # imports all of array code

        return Place(Routine(functools.partial(call_method, tx, owner, name)), lambda new: _refuse(tx, node))
    if (
        isinstance(owner, View)
        and name in ("detach", "data", "grad")
        and (found := torch_tensors.attribute(tx, owner, name))
    ):
        return Place(found, lambda new: _refuse(tx, node))
    if isinstance(owner, View) and name in ("grad", "dual") and field_attributes.origin_of(tx, owner):
        return Place(field_attributes.derivative_field(tx, owner, name), lambda new: _refuse(tx, node))
    if isinstance(owner, Super) and is_read:
        return Place(members.get_inherited(tx, node, owner, name), lambda new: _refuse(tx, node))
    value = dispatch.attribute(tx, owner, name) if isinstance(owner, View) else None
    if is_read and (isinstance(owner, Scalar) or (isinstance(owner, InMemory) and not owner.shape)):
        value = dispatch.attribute_of_scalar(tx, scalar(tx, owner := loaded(tx, owner)), name)
    if isinstance(owner, View) and tx.rules.whole_arrays and name in ("real", "imag", "flat"):
        part = value or get_attribute(tx, owner, name)
        return Place(part, functools.partial(dispatch.assign, tx, part))
    if not is_read:
        _refuse(tx, node)
    value = value or get_attribute(tx, loaded(tx, spills.reloaded(tx, owner)), name)
    return Place(value, lambda new: _refuse(tx, node))


def _components_of(tx: Translator, node: ast.expr, whole: Place, selection: components.Selection) -> Place:
    owner = components_in(whole.value) if isinstance(whole.value, InMemory) else whole.value
    assert isinstance(owner, Tensor | Spilled)
    if not is_in_memory(owner) and large_locals.takes(owner, selection):
        return Place(*large_locals.select_from(tx, node, owner, whole.put, selection))
    assert isinstance(owner, Tensor)
    part = selection.gathered(lambda position: components.picked(tx, owner, position))
    return Place(part, lambda new: whole.put(components.replaced(tx, owner, selection, spills.reloaded(tx, new))))


def paired(tx: Translator, place: Value, value: Value) -> list[tuple[View, Value]]:
    """Each single element of something in memory, with the number in `value` that belongs to it."""
    if isinstance(place, InMemory) and not place.shape:
        tx.mark_written(place.view)
        if isinstance(value, View) and value.axes and tx.rules.whole_arrays:
            tx.leave(ir.Fail(tx.failure(ValueError, "setting an array element with a sequence")))
        return [(place.view, value)]
    if isinstance(place, Struct):
        parts, values = place.items, members_of(tx, value, place.form)
    else:
        whole = components_in(place) if isinstance(place, InMemory) else place
        assert isinstance(whole, Tensor)
        parts, values = whole.items, spread(tx, value, whole.shape)
    return [pair for part, each in zip(parts, values, strict=True) for pair in paired(tx, part, each)]


def store(tx: Translator, place: Value, value: Value, updates: bool = False) -> None:
    for element, number in paired(tx, place, spills.reloaded(tx, value)):
        write(tx, element, number, updates)


def _unpacked(tx: Translator, parts: list[ast.expr], value: Value) -> tuple[Value, ...]:
    count = len(parts)
    star = next((position for position, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
    if isinstance(value, View) and value.axes and star is None:
        length = value.shape[0]
        tx.raise_if(apply("ne", length, count), ValueError, f"cannot unpack {{}} values into {count}", length)
        return tuple(read(tx, views.at(value, 0, const(position))) for position in range(count))
    items = items_of(tx, value)
    if isinstance(value, Records) and not value.starts.axes:
        items = tuple(loaded(tx, records.field_of(tx, value, name)) for name in value.form.names or ())
    if items is None:
        raise tx.expected(f"a tuple of {count}", value)
    if star is not None and len(items) >= count - 1:
        rest = len(items) - (count - 1 - star)
        return (*items[:star], Tuple(items[star:rest], is_list=True), *items[rest:])
    if len(items) != count:
        raise tx.error(f"cannot unpack {len(items)} values into {count}")
    return items
