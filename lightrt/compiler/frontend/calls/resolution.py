"""Calls: decides what kind of thing is being called, and hands it on."""

import ast
import contextlib
import enum
import functools
import inspect
from collections.abc import Iterable
from dataclasses import replace
from types import FunctionType, MethodType

import numpy as np

from lightrt.compiler.definition import definition_of, launchable
from lightrt.compiler.dialect import Rules
from lightrt.compiler.foreign import is_foreign
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.arrays.iterables import unrolled_items
from lightrt.compiler.frontend.arrays.subscripts import loaded
from lightrt.compiler.frontend.assignment.targets import Place, as_it_is_now, attribute_of, place_of
from lightrt.compiler.frontend.assignment.updates import as_counter, step_counter, update, updated
from lightrt.compiler.frontend.calls import (
    comprehensions,
    constructors,
    foreign_calls,
    launches,
    library,
    plain_python,
    references,
)
from lightrt.compiler.frontend.calls.compile_time import (
    are_constant_arrays,
    are_known,
    call_now,
    is_of_numpy_random,
    is_pure,
)
from lightrt.compiler.frontend.calls.inlining import inline_helper
from lightrt.compiler.frontend.calls.vectorized import call_vectorized
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import is_changeable_list, items_of, known_value
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.merges import note_change
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library_code
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Choice,
    Composite,
    InMemory,
    Instance,
    Routine,
    Static,
    Struct,
    Super,
    Tensor,
    Tuple,
    Value,
    View,
    is_in_memory,
)
from lightrt.compiler.frontend.numbers import prelude, tensors
from lightrt.compiler.frontend.objects import dicts, instances, lists, members
from lightrt.compiler.ir.dtypes import is_supported
from lightrt.language import intrinsics, structs
from lightrt.language.primitives import AT_COMPILE_TIME, INLINED

_ATOMICS = {getattr(intrinsics, f"atomic_{op}"): op for op in ("add", "sub", "mul", "min", "max", "and", "or", "xor")}


def evaluate_all(tx: Translator, nodes: Iterable[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            values.append(tx.evaluate(node))
        elif (items := unrolled_items(tx, spread := tx.evaluate(node.value))) is not None:
            values += items
        else:
            raise tx.unsupported(f"unpacking {describe(spread)} with *")
    return values


def evaluate_call(tx: Translator, node: ast.Call) -> Value:
    callee, receivers = _callee(tx, node.func)
    with tx.setting(trail=(*tx.trail, node)):
        if isinstance(callee, Static) and (special := _special_form(tx, callee, node)):
            return special
        templates = references.templates_of(tx, callee)

        def argument(parameter: int | str, written: ast.expr) -> Value:
            is_lent = parameter in templates
            return references.lend(tx, written) if is_lent else references.argument_for(tx, callee, written)

        args = receivers
        for each in node.args:
            args += evaluate_all(tx, [each]) if isinstance(each, ast.Starred) else [argument(len(args), each)]
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = argument(keyword.arg, keyword.value) if keyword.arg else tx.evaluate(keyword.value)
            given = {keyword.arg: value} if keyword.arg else _as_keywords(tx, value)
            if twice := given.keys() & keywords:
                raise tx.error(f"this call has two values for {min(twice)!r}")
            keywords |= given
        return call(tx, callee, args, keywords, syntax.text_of(node.func))


def _as_keywords(tx: Translator, mapping: Value) -> dict[str, Value]:
    if not dicts.is_dict(mapping):
        raise tx.unsupported(f"unpacking {describe(mapping)} with **")
    return {str(key): value for key, value in dicts.entries_of(tx, mapping).items()}


def _callee(tx: Translator, node: ast.expr) -> tuple[Value, list[Value]]:
    """The function, and the receiver if it is a method that may change that."""
    if not isinstance(node, ast.Attribute):
        return tx.evaluate(node), []
    owner = place_of(tx, node.value, may_be_spilled=True)
    if tx.rules.by_reference and isinstance(owner.value, Struct) and node.attr in owner.value.form.methods:
        return Static(owner.value.form.methods[node.attr]), [references.lend(tx, node.value, owner)]
    if isinstance(owner.value, Instance) and (function := instances.method_of(tx, owner.value, node.attr)):
        return function, [references.lend_object(tx, node.value, owner)]
    if isinstance(proxy := owner.value, Super) and isinstance(proxy.receiver, Instance):
        if function := instances.method_of(tx, proxy.receiver, node.attr, proxy.after):
            receiver = syntax.first_parameter(tx.scope.source.node)
            return function, [references.lend_object(tx, receiver, place_of(tx, receiver))]
    owner = owner._replace(value=(value := spills.reloaded(tx, owner.value)))
    if isinstance(value, Struct) and node.attr in value.form.methods:
        return Static(value.form.methods[node.attr]), [loaded(tx, value)]
    if isinstance(choice := snapshot(tx, value) if isinstance(value, Choice) else None, Choice):
        return Routine(functools.partial(_call_method_of_choice, tx, node, choice)), []
    if isinstance(value, Tensor | InMemory) and node.attr == "fill":
        return Routine(functools.partial(_fill, tx, owner)), []
    if isinstance(value, Tuple) and is_changeable_list(tx, value) and node.attr in lists.METHODS:
        note_change(tx, syntax.root_of(node))
        return lists.method(tx, lambda: as_it_is_now(tx, node.value, value), node.attr, owner.put), []
    if isinstance(value, Static) and not (tx.is_static or is_scalar(value)):
        if method := members.method_of(tx, value, node.attr):
            return method, [value]
    return loaded(tx, attribute_of(tx, node, owner).value), []


def _call_method_of_choice(
    tx: Translator, node: ast.Attribute, choice: Choice, args: list[Value], keywords: dict[str, Value]
) -> Value:
    held = [snapshot(tx, each) for each in args]

    def call_on(case: Value) -> Value:
        assert isinstance(case, Static)
        with tx.setting(trail=(*tx.trail, case.reference and case.reference.path)):  # each has merge slots of its own
            if function := members.method_of(tx, case, node.attr):
                return call(tx, function, [case, *held], keywords, syntax.text_of(node))
            method = attribute_of(tx, node, Place(case, lambda new: None)).value
            return call(tx, method, held, keywords, syntax.text_of(node))

    return in_each_case(tx, choice, call_on, node)


def _fill(tx: Translator, place: Place, args: list[Value], keywords: dict[str, Value]) -> Value:
    if len(args) != 1 or keywords:
        raise tx.error("fill() takes one value")
    place.put(typed_like(tx, args[0], loaded(tx, place.value)))
    return NONE


def _special_form(tx: Translator, callee: Static, node: ast.Call) -> Value | None:
    """The calls that need their arguments as they are written."""
    function = callee.value
    if function is intrinsics.static and node.args and not node.keywords:
        known_value(tx, callee)
        tx.static_calls.add(node)
        with tx.setting(is_static=True):
            values = [_static(tx, tx.evaluate(each)) for each in node.args]
        return values[0] if len(values) == 1 else Tuple(tuple(values))
    if isinstance(function, FunctionType) and function in _ATOMICS:
        return _atomic(tx, _ATOMICS[known_value(tx, callee)], node)
    match node.args, node.keywords:
        case [ast.Dict(keys, members)], [] if isinstance(function, type) and issubclass(function, structs.Struct):
            names = [known_value(tx, tx.evaluate(key)) if key else None for key in keys]
            if all(isinstance(name, str) for name in names):
                return call(
                    tx, callee, [], dict(zip(map(str, names), evaluate_all(tx, members), strict=True)), "Struct"
                )
        case [ast.GeneratorExp() | ast.ListComp() as comprehension], [] if not (tx.is_static or tx.rules.static_lists):
            if comprehensions.is_consumer(function):
                return comprehensions.consume(tx, known_value(tx, callee), comprehension)
    return None


def _static(tx: Translator, value: Value) -> Value:
    if isinstance(value, Composite | View):
        return value
    items = unrolled_items(tx, value)
    if items is not None:
        if isinstance(value, Static) and isinstance(value.value, list | tuple | dict | enum.EnumType):
            return value
        return Tuple(items, is_changeable_list(tx, value))
    if isinstance(value, Static | Routine) or hasattr(value, "array"):
        return value  # an array or a function under another name
    return Static(known_value(tx, value))


def _atomic(tx: Translator, op: str, node: ast.Call) -> Value:
    match node.args, node.keywords:
        case [ast.Subscript() | ast.Attribute() | ast.Name() as target, operand], []:
            current, put, *_ = place_of(tx, target)
            if is_in_memory(current):
                return update(tx, current, op, lambda: tx.evaluate(operand))
            note_change(tx, syntax.root_of(target))
            if counter := as_counter(tx, target):
                return step_counter(tx, counter, op, tx.evaluate(operand), put)
            old = snapshot(tx, current)
            put(updated(tx, op, current, tx.evaluate(operand)))
            return old
    raise tx.error(f"atomic_{op} takes an array element or a local, and a value")


def call(tx: Translator, callee: Value, args: list[Value], keywords: dict[str, Value], name: str) -> Value:
    if isinstance(callee, Routine):
        return callee.call(args, keywords)
    if isinstance(callee, Choice):
        held = [snapshot(tx, each) for each in args]
        return in_each_case(tx, callee, lambda case: _call_case(tx, case, held, keywords, name), _CASES)
    if isinstance(callee, Instance) and (method := instances.method_of(tx, callee, "__call__")):
        return call(tx, method, [callee, *args], keywords, name)
    if not (isinstance(callee, Static) and callable(callee.value)):
        raise tx.expected("a function", callee)
    function = callee.value
    if isinstance(function, FunctionType) and function in INLINED:
        known_value(tx, callee)
        return tx.inline(function, *args, **keywords)
    if isinstance(function, FunctionType) and function in AT_COMPILE_TIME:
        return call_now(tx, callee, args, keywords, name)
    if isinstance(getattr(function, "__self__", None), str) and are_known(*args, *keywords.values()):
        return call_now(tx, callee, args, keywords, name)
    if tx.rules.static_lists and is_pure(function) and are_constant_arrays(tx, *args, *keywords.values()):
        return call_now(tx, callee, args, keywords, name)
    handler = library.handler_for(function)
    is_known = are_known(*args, *keywords.values())
    if tx.is_static and (is_known or (handler is None and not (function is list and tx.rules.static_lists))):
        if not constructors.handler_for(function) and function not in (
            range,
            intrinsics.ndrange,
            intrinsics.grouped,
            enumerate,
            zip,
            reversed,
        ):
            return call_now(tx, callee, args, keywords, name)
    if tx.rules.whole_arrays and is_of_numpy_random(function):
        from lightrt.compiler.frontend.objects.generators import call_function  # imports all of array code

        if (result := call_function(tx, callee, args, keywords)) is not None:
            return result
    if (result := dispatch.call(tx, callee, args, keywords, _fits(handler, tx, args, keywords))) is not None:
        return result
    if handler is not None:
        known_value(tx, callee)
        try:
            _signature(handler).bind(tx, *args, **keywords)
        except TypeError as error:
            raise tx.unsupported(f"this call of `{name}` ({error})") from None
        if tensors.is_among(*args) and library.is_componentwise(function):
            return tensors.componentwise(tx, lambda *numbers: handler(tx, *numbers, **keywords), *args)
        return handler(tx, *args, **keywords)
    if isinstance(function, type) and issubclass(function, np.generic) and len(args) == 1 and not keywords:
        if function in np.sctypeDict.values() and is_supported(np.dtype(function)):
            return tensors.componentwise(tx, lambda number: convert(tx, number, np.dtype(function)), args[0])
    if is_foreign(function):
        return foreign_calls.call(tx, known_value(tx, callee), args, keywords)
    if isinstance(function, FunctionType) and function.__globals__ is vars(prelude):
        return tx.inline(function, *args)
    if isinstance(function, FunctionType) and not is_library_code(function):
        if tx.rules.python_helpers and not definition_of(function):
            return plain_python.call_function(tx, callee, args, keywords, name)
        return inline_helper(tx, callee, args, keywords)
    if isinstance(function, MethodType) and not (tx.rules.python_helpers and is_of_numpy_random(function)):
        receiver = tx.captures.attribute(callee, "__self__")
        return call(tx, tx.captures.attribute(callee, "__func__"), [receiver, *args], keywords, name)
    if (target := launchable(function)) and (tx.dialect.is_batch or target.derivative):
        return launches.launch(tx, callee, target, args, keywords)
    if (target := launchable(function)) and target.is_vectorized:
        known_value(tx, callee)
        return call_vectorized(tx, target, launches.bound_arguments(tx, target, args, keywords))
    if definition_of(function):
        with tx.setting(rules=_rules_inside(tx, function)):
            wrapped = tx.captures.attribute(callee, "__wrapped__")
            if tx.rules.python_helpers and isinstance(wrapped, Static) and isinstance(wrapped.value, FunctionType):
                return inline_helper(tx, wrapped, args, keywords)  # a kernel's body is not plain Python
            return call(tx, wrapped, args, keywords, name)
    if type(function).__call__ is functools.partial.__call__:
        inner, given, named = (tx.captures.attribute(callee, each) for each in ("func", "args", "keywords"))
        return call(tx, inner, [*(items_of(tx, given) or ()), *args], _as_keywords(tx, named) | keywords, name)
    if isinstance(function, enum.EnumType) and len(args) == 1 and not keywords:
        return constructors.member_with_value(tx, known_value(tx, callee), args[0])
    if isinstance(getattr(type(function), "__call__", None), FunctionType) and not isinstance(function, type):  # noqa: B004
        return call(tx, tx.captures.attribute(callee, "__call__"), args, keywords, name)
    if tx.rules.static_lists and function is list and len(args) <= 1:
        return _as_list(tx, args[0] if args else Tuple(()))
    if tx.rules.static_lists and is_pure(function) and is_known:
        return call_now(tx, callee, args, keywords, name)
    if tx.rules.python_helpers and (result := plain_python.call_other(tx, callee, args, keywords, name)):
        return result
    raise tx.unsupported(f"calling `{name}`")


def _as_list(tx: Translator, iterable: Value) -> Value:
    items = unrolled_items(tx, iterable)
    if items is None:
        raise tx.expected("something whose length is known at compile time", iterable)
    return Tuple(items, is_list=True)


#: The region in which the functions of a Choice are called.
_CASES = ast.Pass()


def _call_case(tx: Translator, callee: Value, args: list[Value], keywords: dict[str, Value], name: str) -> Value:
    reference = getattr(callee, "reference", None)
    with tx.setting(trail=(*tx.trail, reference and reference.path)):  # each has merge slots of its own
        return call(tx, callee, args, keywords, name)


def _rules_inside(tx: Translator, function: object) -> Rules:
    """A kernel and a batch each keep their own when one is inlined into the other."""
    own = target.dialect.current.rules if (target := launchable(function)) else tx.rules
    if own.loops_in_order == tx.rules.loops_in_order or own.typed_locals or tx.rules.typed_locals:
        return tx.rules
    return replace(own, never_numba=tx.rules.never_numba)


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def _fits(handler: library.Handler | None, tx: Translator, args: list[Value], keywords: dict[str, Value]) -> bool:
    with contextlib.suppress(TypeError):
        return handler is not None and bool(_signature(handler).bind(tx, *args, **keywords))
    return False
