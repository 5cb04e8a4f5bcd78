"""Assigning to an attribute, a global, a cell or an item.

The value is bound to the variable's shared name, where the rest of the launch reads it. It is also published, with a
SetState, for the launcher to write back. See guards/state.py, core/scope.py and native/exec/state.h.
"""

import ast
import dataclasses
import functools
import inspect
from collections.abc import Hashable, Iterable
from dataclasses import replace
from types import MemberDescriptorType, ModuleType, SimpleNamespace, WrapperDescriptorType

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.arrays.outputs import exact_output_of
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import items_of, known_value
from lightrt.compiler.frontend.core.scalars import integer
from lightrt.compiler.frontend.core.scope import is_shared
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library
from lightrt.compiler.frontend.guards.state import Variable
from lightrt.compiler.frontend.model.descriptions import describe, describe_object
from lightrt.compiler.frontend.model.values import (
    NONE,
    Choice,
    Composite,
    Conflict,
    Dict,
    FieldView,
    Number,
    RandomSource,
    Reference,
    Scalar,
    Slice,
    Static,
    Struct,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.operations import apply, const, from_end
from lightrt.compiler.limits import MOST_ASSIGNED_ITEMS

#: Py_TPFLAGS_IMMUTABLETYPE
_IMMUTABLE_TYPE = 1 << 8


def initial_value(tx: Translator, name: str) -> Value:
    """Its numbers are kept from being compiled in, since each launch would need code of its own."""

    def detached(value: Value) -> Value:
        if isinstance(value, Static) and type(value.value) is tuple:
            value = Tuple(items_of(tx, value) or ())
        if isinstance(value, Tuple | Composite):
            return replace(value, items=tuple(map(detached, value.items)))
        return replace(value, reference=None) if isinstance(value, Scalar) else value

    return detached(tx.captures.initial_value(name))


def read(tx: Translator, name: str) -> Value:
    """A call later in the same expression may assign to the variable, so this is a snapshot. In a loop that does not,
    an array is left as it is, so that the passes can see that every use is of one array."""
    value = tx.scope.read(tx, name)
    if isinstance(value, Conflict):
        raise tx.error(f"{name!r} cannot be compiled to one type: it is {value.reason}")
    loops = (each for each in tx.regions if isinstance(each, tuple) and isinstance(each[1], ast.For | ast.While))
    is_fixed = any(name not in tx.merge_slots.changed_in[loop] for loop in loops)
    return value if is_fixed and isinstance(value, View | FieldView) else snapshot(tx, value, name)


def assign(tx: Translator, holder: Reference, is_item: bool, key: Hashable, path: str, value: Value) -> None:
    if tx.rules.constant_objects:
        raise tx.error(f"a kernel cannot assign to `{path}`; return the value, or keep it in an array")
    state, value = tx.captures.state, snapshot(tx, spills.reloaded(tx, value))
    name = state.learn(holder, is_item, key, path)
    _require_holdable(tx, name, value)
    tx.has_set_state = True
    if name not in state.variables:
        tx.scope.expect_change(tx, name)
        return
    tx.captures.note_holder(holder, is_item, key)
    _warn_if_widened(tx, name, state.variables[name], value)
    named = replace(value, is_new=False) if isinstance(value, Tuple) else value
    if tx.scope.bind_shared(tx, name, dicts.as_shared(named)) and not tx.in_declared_loop:
        _publish(tx, name, value)


def _warn_if_widened(tx: Translator, name: str, variable: Variable, value: Value) -> None:
    holder, key = variable.holder.value, variable.key
    before = (
        dict.get(holder, key)
        if isinstance(holder, dict)
        else None
        if variable.is_item
        else _native.own_attribute(holder, str(key), None)
    )
    if isinstance(before, np.integer) and before.itemsize < 8 and isinstance(value, Number) and value.type is Type.I64:
        remedy = f"Put np.{before.dtype}(...) around each step that should wrap"
        tx.warnings.append(
            (f"{name!r} was a np.{before.dtype}, but integers compute in 64 bits here. {remedy}", tx.location)
        )


def _require_holdable(tx: Translator, name: str, value: Value) -> None:
    is_tuple = isinstance(value, Tuple) and not value.is_iterator and (value.is_new or not value.is_list)
    if isinstance(value, Tuple | Dict) and (is_tuple or (isinstance(value, Dict) and not value.is_shared)):
        for item in value.items:
            _require_holdable(tx, name, item)
    elif not isinstance(value, Static | Scalar | View | Tensor | Struct | FieldView | Choice | RandomSource | Text):
        raise tx.error(
            f"a kernel cannot keep {describe(value)} in {name!r}. It can keep numbers, arrays, vectors, strings, "
            "tuples, objects from outside the kernel, and a list or a dict that is written out in the assignment itself"
        )


def _publish(tx: Translator, name: str, value: Value) -> None:
    def emit(case: Value) -> Value:
        tx.emit(tx.captures.state.assignment(name, exact_output_of(tx, case)))
        return NONE

    in_each_case(tx, value, emit)


def publish_after_loop(tx: Translator, changed: Iterable[str]) -> None:
    """The iterations of a parallel loop only add to a variable, or the like, so there is one value to publish."""
    for name in changed:
        if name in tx.captures.state.variables:
            _publish(tx, name, read(tx, name))


def assigned_so_far(tx: Translator) -> dict[str, Value]:
    """The variables that may no longer hold their initial values."""
    names = (name for name in tx.scope.bindings if is_shared(name) and name in tx.captures.state.variables)
    return {name: tx.scope.read(tx, name, may_conflict=True) for name in names}


def assign_attribute(tx: Translator, owner: Static, name: str, path: str, value: Value) -> None:
    if owner.reference is None:
        raise tx.error(f"a kernel cannot assign to `{path}`: its object is made at compile time, or is a library's")
    if isinstance(owner.value, ModuleType) and not is_library(owner.value):
        assign(tx, tx.captures.reference_to(vars(owner.value), owner.reference.path), True, name, path, value)
    elif obstacle := _obstacle(owner.value, name):
        raise tx.error(f"a kernel cannot assign to `{path}`: {obstacle}")
    else:
        assign(tx, owner.reference, False, name, path, value)


def _obstacle(owner: object, name: str) -> str:
    """Writing back must do what the assignment would have done, however long after it."""
    kind, found = type(owner), inspect.getattr_static(type(owner), name, None)
    if dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        return f"{kind.__name__} is a frozen dataclass"
    if kind.__setattr__ not in (object.__setattr__, type.__setattr__, SimpleNamespace.__setattr__):
        return f"{kind.__name__} has a __setattr__ of its own; keep the value in a plain object or an array"
    if isinstance(owner, type):
        return f"{owner.__name__} is immutable" * bool(owner.__flags__ & _IMMUTABLE_TYPE)
    if isinstance(found, property):
        return "it is a property with no setter" if found.fset is None else "its setter is not a Python function"
    if isinstance(found, MemberDescriptorType) and not found.__objclass__.__flags__ & _IMMUTABLE_TYPE:
        return ""  # one of its __slots__
    if inspect.isdatadescriptor(found) or not kind.__dictoffset__:
        return f"{describe_object(owner)} does not let that attribute be set"
    return ""


def assign_item(tx: Translator, node: ast.Subscript, container: Static, key: Value, value: Value) -> None:
    """Of a list or a dict from outside the kernel."""
    holder, whole = container.reference, container.value
    if holder is None or not isinstance(type(whole).__setitem__, WrapperDescriptorType) or isinstance(key, Slice):
        raise tx.unsupported(f"this change to {describe(container)}")

    def assign_at(known: Hashable) -> Value:
        assign(tx, holder, True, known, f"{holder.path}[{known!r}]", value)
        return NONE

    value = snapshot(tx, value)
    if isinstance(whole, dict):
        in_each_case(tx, key, lambda case: assign_at(known_value(tx, case)), node)
        return
    index, length = tx.let(integer(tx, key)), len(whole)
    is_outside = apply("or", apply("lt", index, -length), apply("ge", index, length))
    tx.raise_if(is_outside, IndexError, "list assignment index {} is out of range", index)
    position = tx.let(from_end(index, const(length)))
    if not isinstance(position, ir.Const) and length > MOST_ASSIGNED_ITEMS:
        raise tx.error(
            f"a list that is assigned to by a computed index has at most {MOST_ASSIGNED_ITEMS} items; use an array"
        )
    for at in range(length):
        branch(tx, apply("eq", position, at), functools.partial(assign_at, at), lambda: NONE, node)
