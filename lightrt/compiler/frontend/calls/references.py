"""Arguments that are passed by reference. A helper works on a copy, which is stored back when it returns."""

import ast
from collections.abc import Hashable
from dataclasses import replace
from types import FunctionType

from lightrt.compiler.definition import definition_of
from lightrt.compiler.frontend.assignment.targets import Place, place_of
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.constants import is_changeable_list
from lightrt.compiler.frontend.core.merges import MergeSlot, Retranslate, note_change
from lightrt.compiler.frontend.core.scope import Scope
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.storage import assign_at_once
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library_code
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import (
    ByReference,
    Instance,
    Number,
    Spilled,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    is_in_memory,
)
from lightrt.language import types

#: What a local holds itself, so that a change to it has to be written back.
_BY_VALUE = Number | Tensor | Spilled | Struct | Tuple | Instance


def _function_of(callee: Value) -> FunctionType | None:
    function = getattr(callee.value, "__func__", callee.value) if isinstance(callee, Static) else None
    return function if isinstance(function, FunctionType) else None


def templates_of(tx: Translator, callee: Value) -> set[int | str]:
    """The positions and the names of a helper's templates, which in Taichi's dialect it may assign to."""
    if not (tx.rules.by_reference and (function := _function_of(callee)) and (definition := definition_of(function))):
        return set()
    assert isinstance(callee, Static)
    code, is_bound = function.__code__, function is not callee.value
    names = [name for name, each in definition.annotations.items() if isinstance(each, types.template)]
    return {*names, *(code.co_varnames.index(name) - is_bound for name in names if name in code.co_varnames)}


def lend(tx: Translator, node: ast.expr, given: Place | None = None) -> Value:
    place = given or place_of(tx, node, may_be_spilled=True)
    root, computed_stores = syntax.root_of(node), tx.spills.computed_stores
    if root is None or (isinstance(place.value, Spilled) and place.value.is_row):
        place = place._replace(value=spills.reloaded(tx, place.value))
    if root is None or is_in_memory(place.value) or not isinstance(place.value, _BY_VALUE):
        return place.value

    def write_back(value: Value) -> None:
        note_change(tx, root)
        if computed_stores != tx.spills.computed_stores:
            tx.spills.indexed.add(root)
        place.put(value)

    return ByReference(place.value, write_back, root.id)


def unlent(value: Value) -> Value:
    return value.value if isinstance(value, ByReference) else value


def lend_object(tx: Translator, node: ast.expr, place: Place) -> Value:
    """As Python passes one: the caller sees a change to it, but not an assignment to the parameter."""
    lent = lend(tx, node, place)
    return replace(lent, is_object=True) if isinstance(lent, ByReference) else lent


def argument_for(tx: Translator, callee: Value, node: ast.expr) -> Value:
    """Any helper can change an object that the kernel has made, and plain Python can change a list too."""
    value, function = tx.evaluate(node), _function_of(callee)
    if not (tx.rules.python_helpers and function and not is_library_code(function)) or tx.is_static:
        return value
    is_object = isinstance(value, Instance) or (is_changeable_list(tx, value) and not definition_of(function))
    if is_object and syntax.root_of(node) and syntax.is_repeatable(node):
        return lend_object(tx, node, place_of(tx, node))
    return value


class References:
    """Those of one inlined call, whose parameters `scope` has just bound."""

    def __init__(self, tx: Translator, scope: Scope, trail: Hashable, arguments: dict[str, Value]) -> None:
        self._tx, self._scope, self._trail = tx, scope, trail
        self._lent = {
            name: (each, scope.bindings[name])
            for name, each in arguments.items()
            if isinstance(each, ByReference) and not (each.is_object and syntax.is_rebound(scope.source.node, name))
        }
        self._changes: dict[str, Value | MergeSlot] = {}

    def note_return(self, is_the_only_one: bool) -> None:
        """Of several returns, each must keep a parameter that any of them finds changed."""
        tx, scope, changed = self._tx, self._scope, self._tx.merge_slots.changed_references
        for name, (_, original) in self._lent.items():
            has_changed = scope.bindings[name] is not original
            if is_the_only_one:
                if has_changed:
                    self._changes[name] = snapshot(tx, scope.lookup(tx, name))
            elif (self._trail, name) in changed:
                slot = self._changes[name] = tx.merge_slots.at((self._trail, "reference"), name)
                assign_at_once(tx, slot.make_room(tx, scope.lookup(tx, name)))
            elif has_changed:
                changed.add((self._trail, name))
                raise Retranslate

    def write_back(self) -> None:
        for name, change in self._changes.items():
            value = change.read() if isinstance(change, MergeSlot) else change
            assert value is not None
            self._lent[name][0].write_back(snapshot(self._tx, value))
