"""The attributes and items of captured objects whose class has Python code for them: properties and other
descriptors, `__getattr__`, `__getitem__` and their kin, and what `super()` finds.

Such code is inlined, with Python's rules, so that it sees what the launch has written. A getter that does not compile
is run by Python before the launch.
"""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from lightrt.compiler.analysis.cost import has_long_loop
from lightrt.compiler.dialect import BATCH_RULES
from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.arrays import field_attributes, iterables
from lightrt.compiler.frontend.arrays.attributes import get_attribute
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.merges import Retranslate
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import UnusableObject, is_library_code
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import ABSENT, NONE, FieldView, Instance, Routine, Static, Super, Value
from lightrt.compiler.frontend.objects import state
from lightrt.compiler.ir import Type
from lightrt.language.primitives import INLINED

#: Takes the name of an operator, and its right operand.
ItemUpdate: TypeAlias = Callable[[str, Value], None]

_READ_EARLY = (
    "`{}` does not compile, so Python runs it once, before the launch, and it cannot see what the launch has written "
    "by this line. If that does not matter, read it into a local before the first write"
)


def get_member(tx: Translator, node: ast.Attribute, owner: Static, name: str) -> Value:
    _refuse_other_ways_to_state(tx, owner.value, name)
    return _through_class(tx, node, owner, name) or get_attribute(tx, owner, name)


def _through_class(tx: Translator, node: ast.Attribute, owner: Static, name: str) -> Value | None:
    """None unless the class has Python code that gives the attribute, and that compiles."""
    found, captures, reference = _of_class(owner, name), tx.captures, owner.reference
    if reference is None or tx.rules.constant_objects or tx.is_static:
        return None
    if isinstance(found, property):
        captures.inherited(reference, name)
        return _through_getter(tx, node, found.fget, [owner])
    if isinstance(found, functools.cached_property):
        if (value := captures.own(reference, name)) is not ABSENT:
            return value
        captures.attribute(Static(type(owner.value), captures.reference_to(type(owner.value), reference.path)), name)
        if computed := _through_getter(tx, node, found.func, [owner]):
            state.assign(tx, reference, False, name, syntax.text_of(node), computed)
        return computed
    if getter := _of_descriptor(found, "__get__"):
        if inspect.isdatadescriptor(found) or captures.own(reference, name) is ABSENT:
            return _through_getter(
                tx, node, getter, [captures.inherited(reference, name), owner, Static(type(owner.value))]
            )
    elif found is None and _of_class(owner, "__getattr__") and captures.own(reference, name) is ABSENT:
        if captures.inherited(reference, name) is ABSENT:
            return special_method(tx, node, owner, "__getattr__", Static(name))
    return None


def _of_descriptor(found: object, method: str) -> FunctionType | None:
    """If the user has written it, in Python."""
    function = getattr(type(found), method, None)
    return (
        function if isinstance(function, FunctionType) and function.__module__ not in sys.stdlib_module_names else None
    )


def set_member(tx: Translator, node: ast.Attribute, owner: Static, name: str, value: Value) -> None:
    found = None if tx.rules.constant_objects else _of_class(owner, name)
    if owner.reference and isinstance(found, property) and isinstance(found.fset, FunctionType):
        tx.captures.inherited(owner.reference, name)
        _inline(tx, node, found.fset, [owner, value])
    elif owner.reference and (setter := _of_descriptor(found, "__set__")):
        _inline(tx, node, setter, [tx.captures.inherited(owner.reference, name), owner, value])
    else:
        state.assign_attribute(tx, owner, name, syntax.text_of(node), value)


def special_method(tx: Translator, node: ast.expr, owner: Static, name: str, *args: Value) -> Value | None:
    """None unless its class has such a method that compiles."""
    method = None if tx.rules.constant_objects or tx.is_static else _of_class(owner, name)
    if not (owner.reference and isinstance(method, FunctionType)):
        return None
    return _through_getter(tx, node, tx.captures.inherited(owner.reference, name), [owner, *args])


def length_of(tx: Translator, sized: Value, /) -> Value:
    found = special_method(tx, _as_written("__len__"), sized, "__len__") if isinstance(sized, Static) else None
    return found or iterables.length_of(tx, sized)


def set_item(tx: Translator, node: ast.Subscript, owner: Static, key: Value, value: Value) -> None:
    if owner.reference and isinstance(_of_class(owner, "__setitem__"), FunctionType) and not tx.rules.constant_objects:
        _inline(tx, node, tx.captures.inherited(owner.reference, "__setitem__"), [owner, key, value])
    elif isinstance(owner.value, list | dict):
        state.assign_item(tx, node, owner, key, value)
    else:
        raise tx.expected("an array", owner)


def updates_its_items(owner: Value) -> TypeGuard[Static]:
    """Whether `owner[key] += value` is the call `owner._update_item(key, "add", value)`, and likewise for the other
    operators. That suits an object that collects updates and has no items to read, as a sparse matrix's builder does.
    The method is one of lightrt's own, written in the kernel language."""
    method = _of_class(owner, "_update_item") if isinstance(owner, Static) else None
    return isinstance(method, FunctionType) and method in INLINED


def item_update(tx: Translator, node: ast.Subscript, owner: Value) -> ItemUpdate | None:
    """None unless the owner updates its items itself."""
    if not updates_its_items(owner):
        return None
    assert owner.reference
    method, key = tx.captures.inherited(owner.reference, "_update_item"), snapshot(tx, tx.evaluate(node.slice))

    def update(op: str, operand: Value) -> None:
        with tx.setting(trail=(*tx.trail, node)):
            tx.call(method, [owner, key, Static(op), operand], {}, syntax.text_of(node))

    return update


def method_of(tx: Translator, owner: Static, name: str) -> Value | None:
    """The function of a plain method, which is cheaper to guard than the bound method that Python makes of it."""
    kind, function = type(owner.value), _of_class(owner, name)
    if not (owner.reference and isinstance(function, FunctionType)) or is_library_code(function):
        return None
    bound = getattr(owner.value, name)
    is_inherited = isinstance(bound, MethodType) and bound.__func__ is function and bound.__self__ is owner.value
    if is_inherited and (kind, False, name) not in tx.captures.state.holders:
        return tx.captures.inherited(owner.reference, name)
    return None


def _of_class(owner: Static, name: str) -> object:
    kind: Any = type(owner.value)
    is_plain = owner.reference is not None and kind.__getattribute__ in (object.__getattribute__, dict.__getattribute__)
    return inspect.getattr_static(kind, name, None) if is_plain else None


def _through_getter(tx: Translator, node: ast.expr, function: Any, args: list[Value]) -> Value | None:
    getter = function.value if isinstance(function, Static) else function
    if not isinstance(getter, FunctionType) or is_library_code(getter):
        return None
    if getter in tx.merge_slots.opaque_getters or not tx.inlines_getters:
        warning = _READ_EARLY.format(syntax.text_of(node)), tx.location
        (tx.warnings if tx.has_written else tx.early_reads).append(warning)
        return None
    tx.captures.has_inlined_getters, start = True, len(tx.arm.statements)
    try:
        value = _inline(tx, node, function, args)
    except (CompileError, UnusableObject):
        if not (tx.merge_slots.is_settled and tx.captures.state.is_settled):
            raise
    else:
        # The iterations of a parallel loop see no writes of each other's, so each need not go through a whole array.
        if not (tx.in_declared_loop and has_long_loop(tuple(tx.arm.statements[start:])) and len(args) == 1):
            return value
    tx.merge_slots.opaque_getters.add(getter)
    raise Retranslate


def _inline(tx: Translator, node: ast.expr, function: Value | FunctionType, args: list[Value]) -> Value:
    """A plain function is one that the caller has guarded the way to."""
    if isinstance(function, FunctionType):
        function = Static(function, tx.captures.reference_to(function, function.__qualname__))
    with _pythons_rules(tx), tx.setting(trail=(*tx.trail, node)):
        return tx.call(function, args, {}, syntax.text_of(node))


@contextmanager
def _pythons_rules(tx: Translator) -> Iterator[None]:
    dialect = replace(tx.dialect, check_bounds=True, default_fp=np.dtype(float), default_ip=np.dtype(int))
    with tx.setting(rules=BATCH_RULES, dialect=dialect, float_type=Type.F64):
        yield


def _refuse_other_ways_to_state(tx: Translator, owner: object, name: str) -> None:
    for each in tx.captures.state.variables.values():
        holder = each.holder.value
        if name == "__dict__" and holder is owner:
            raise tx.error(f"the launch assigns to `{each.name}`, so it cannot also use that object's __dict__")
        if isinstance(holder, type) and each.key == name and holder is not owner:
            if isinstance(owner, holder) or (isinstance(owner, type) and issubclass(owner, holder)):
                raise tx.error(f"the launch assigns to `{each.name}`; read it through that class too")


def make_super(tx: Translator, after: Value | None = None, receiver: Value | None = None, /) -> Value:
    if after is None:
        parameters = tx.scope.source.node.args
        if not (positional := parameters.posonlyargs + parameters.args):
            raise tx.error("super() is for a method")
        after, receiver = tx.scope.lookup(tx, "__class__"), tx.scope.lookup(tx, positional[0].arg)
    kind = known_value(tx, after)
    if isinstance(receiver, Instance) and issubclass(receiver.kind, kind):
        return Super(kind, receiver)
    if not (isinstance(receiver, Static) and isinstance(receiver.value, kind)):
        raise tx.expected(f"an instance of {kind.__name__}", receiver or NONE)
    return Super(kind, receiver)


def get_inherited(tx: Translator, node: ast.Attribute, proxy: Super, name: str) -> Value:
    """super().name"""
    if isinstance(proxy.receiver, Instance):  # a call of one of its methods does not come here
        if name == "__init__":
            return Routine(lambda args, keywords: NONE)  # that of `object`
        raise tx.unsupported(f"`{syntax.text_of(node)}` of an object that the kernel has made")
    order = type(proxy.receiver.value).__mro__
    base = next((each for each in order[order.index(proxy.after) + 1 :] if name in vars(each)), None)
    if base is None:
        raise tx.error(f"no class after {proxy.after.__name__} has the attribute {name!r}")
    found, kept = vars(base)[name], Static(base, tx.captures.reference_to(base, base.__name__))
    value = tx.captures.attribute(kept, name)
    if isinstance(found, property) and isinstance(value, Static):
        return _inline(tx, node, tx.captures.attribute(value, "fget"), [proxy.receiver])
    if isinstance(found, staticmethod) or not hasattr(found, "__get__"):
        return value
    first: Value = proxy.receiver
    if isinstance(found, classmethod) and isinstance(value, Static):
        value, first = tx.captures.attribute(value, "__func__"), tx.captures.attribute(proxy.receiver, "__class__")
    return Routine(lambda args, keywords: tx.call(value, [first, *args], keywords, syntax.text_of(node)))


def has_attribute(tx: Translator, owner: Value, name: Value, /) -> Value:
    return Static(find_attribute(tx, owner, name, ABSENT) is not ABSENT)


def find_attribute(tx: Translator, owner: Value, name: Value, default: Value | None = None, /) -> Value:
    """getattr"""
    known = known_value(tx, name)
    if default is not None and isinstance(owner, FieldView):
        return field_attributes.attribute(tx, owner, known) or default
    if not isinstance(owner, Static) or is_scalar(owner):
        return get_attribute(tx, owner, known)
    if default is None or _of_class(owner, known) is not None:
        return get_member(tx, _as_written(known), owner, known)
    _refuse_other_ways_to_state(tx, owner.value, known)
    found = tx.captures.attribute(owner, known, may_be_absent=True)
    return default if found is ABSENT else found


@functools.cache  # merge slots are found by node
def _as_written(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name("object"), name)
