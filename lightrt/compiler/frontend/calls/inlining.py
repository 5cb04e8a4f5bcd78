"""Entering a function: the kernel itself, a helper, or one defined inside either."""

import ast
import builtins
import dataclasses
import functools
from collections.abc import Callable
from inspect import Parameter, Signature
from types import FunctionType
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.definition import Definition, definition_of
from lightrt.compiler.dialect import KERNEL_RULES
from lightrt.compiler.errors import UndefinedName
from lightrt.compiler.frontend.arrays.annotations import as_hinted, zero_of
from lightrt.compiler.frontend.calls.references import References, unlent
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scope import Bindings, Scope, refuse_iterator
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.storage import assign_at_once
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import ABSENT, NONE, Reference, Routine, Static, Tuple, Value
from lightrt.compiler.frontend.objects import dicts, state
from lightrt.compiler.ir.builder import Diverged
from lightrt.compiler.limits import MOST_DEPTH, MOST_SELF_NESTING
from lightrt.compiler.source import FunctionNode, Source, source_of
from lightrt.language import intrinsics
from lightrt.language.primitives import INLINED


class Surroundings(NamedTuple):
    """How a function reads and assigns the names that are not its own."""

    lookup: Callable[[str], Value]
    assign: Callable[[str, Value], None]


def open_scope(tx: Translator, source: Source, outside: Surroundings, is_plain_python: bool = False) -> Scope:
    node = source.node
    names = frozenset(syntax.assigned_names(node)) - syntax.outer_names(node)
    scope = Scope(source, names, outside.lookup, assign_outer=outside.assign, is_plain_python=is_plain_python)
    scope.has_typed_locals = tx.rules.typed_locals and not is_plain_python
    scope.assigned_midway = syntax.names_assigned_midway(node)
    for name in sorted(names & syntax.names_assigned_by_inner_functions(node)):
        if tx.rules.constant_objects:
            raise tx.error(f"a kernel cannot assign to the outer name {name!r}; return the value instead")
        scope.cells[name] = tx.merge_slots.cell_at((tx.trail, node), name)
    return scope


def bind_cells(tx: Translator) -> None:
    """For the parameters of the current function that inner functions assign to."""
    for name in tx.scope.cells:
        if isinstance(value := tx.scope.bindings.get(name), Value):
            tx.scope.bind(tx, name, value)


def run_body(tx: Translator, node: FunctionNode) -> None:
    """Translate the function of the current scope, up to and including its return."""
    if syntax.is_generator(node):
        raise tx.unsupported("a generator")
    if isinstance(node, ast.Lambda):
        return_value_of(tx, node.body)
    else:
        tx.execute(node.body)
        tx.scope.on_return(NONE)


def return_value_of(tx: Translator, node: ast.expr | None) -> Value:
    """Each arm of a kernel's `return x if c else y` returns by itself, so the two need not have one type."""
    if isinstance(node, ast.IfExp) and not tx.active:
        then, otherwise = (functools.partial(return_value_of, tx, arm) for arm in (node.body, node.orelse))
        return branch(tx, tx.condition(node.test), then, otherwise, node)
    tx.scope.on_return(tx.evaluate(node) if node else NONE)
    return NONE


def surroundings(
    tx: Translator, function: FunctionType, reference: Reference | None, definition: Definition | None
) -> Surroundings:
    """With a reference, the function's cells are reached through that."""
    free, captures = function.__code__.co_freevars, tx.captures

    def lookup(name: str) -> Value:
        try:
            if name in free:
                assert function.__closure__
                index = free.index(name)
                if reference:
                    return captures.closure(reference, index, name)
                return captures.cell(function.__closure__[index], name)
        except ValueError:
            raise tx.error(f"the enclosing function has not assigned {name!r} yet") from None
        if (value := captures.global_(function.__globals__, name)) is not ABSENT:
            return value
        if hasattr(builtins, name):
            return Static(getattr(builtins, name))
        if definition and name in definition.type_names:
            return Static(definition.type_names[name])
        raise UndefinedName(f"name {name!r} is not defined", tx.location)

    def assign(name: str, value: Value) -> None:
        if name not in free:
            state.assign(
                tx, captures.reference_to(function.__globals__, "globals"), True, name, f"global {name}", value
            )
            return
        assert function.__closure__
        index = free.index(name)
        cell = (
            captures.cell_of(reference, index)
            if reference
            else captures.reference_to(function.__closure__[index], name)
        )
        state.assign(tx, cell, False, "cell_contents", f"nonlocal {name}", value)

    return Surroundings(lookup, assign)


def inline_helper(
    tx: Translator, helper: Static, args: list[Value], keywords: dict[str, Value], is_plain_python: bool = False
) -> Value:
    function: FunctionType = helper.value
    source, definition = tx.source_of(function), definition_of(function)
    if definition and any(definition.annotations.values()) and helper.reference:
        tx.captures.specialize(helper.reference)  # its twin from the same factory may have other annotations

    def default(name: str, position: int | None) -> Value:
        if position is None:
            return tx.captures.item(_static(tx.captures.attribute(helper, "__kwdefaults__")), name)
        return (items_of(tx, tx.captures.attribute(helper, "__defaults__")) or ())[position]

    scope = open_scope(tx, source, surroundings(tx, function, helper.reference, definition), is_plain_python)
    scope.definition = definition
    return _inline(tx, scope, _bound(tx, source, args, keywords, default))


@functools.cache
def _own_source(function: FunctionType) -> Source:
    return source_of(function)


def inline_internal(
    tx: Translator, function: FunctionType, args: tuple[Value, ...], keywords: dict[str, Value]
) -> Value:
    """Nothing that lightrt's own functions read is guarded, and an error in one is reported at the user's line."""

    def lookup(name: str) -> Value:
        return Static(function.__globals__[name] if name in function.__globals__ else getattr(builtins, name))

    source, defaults = _own_source(function), function.__defaults__ or ()
    scope = Scope(source, frozenset(syntax.assigned_names(source.node)), lookup)
    scope.assigned_midway = syntax.names_assigned_midway(source.node)
    scope.is_internal = True
    # The library computes by its caller's rules. The prelude spells out single operations, in a kernel's.
    rules = tx.rules if function in INLINED else KERNEL_RULES
    # Each set of types has its own merge slots: one line may need both the 32-bit and the 64-bit version.
    kinds = tuple((getattr(arg, "type", None), getattr(arg, "weak", None)) for arg in args)
    loop_depth = tx.loop_depth + (function is not intrinsics.fill)
    with tx.setting(trail=(*tx.trail, kinds), loop_depth=loop_depth, rules=rules, is_static=False):
        return _inline(tx, scope, _bound(tx, source, [*args], keywords, lambda name, at: Static(defaults[at or 0])))


def inner_function(tx: Translator, node: FunctionNode) -> Routine:
    enclosing = tx.scope
    source = dataclasses.replace(enclosing.source, node=node)
    positional = [snapshot(tx, tx.evaluate(each)) for each in node.args.defaults]
    named = {
        parameter.arg: snapshot(tx, tx.evaluate(each))
        for parameter, each in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        if each
    }

    def assign_outer(name: str, value: Value) -> None:
        if name in enclosing.local_names and name not in enclosing.cells:
            raise tx.error(f"{name!r} is both a global and a local of the enclosing function; rename one")
        enclosing.bind(tx, name, value)

    def call(args: list[Value], keywords: dict[str, Value]) -> Value:
        outside = Surroundings(functools.partial(enclosing.lookup, tx), assign_outer)
        scope = open_scope(tx, source, outside, enclosing.is_plain_python)
        scope.definition = enclosing.definition and dataclasses.replace(enclosing.definition, annotations={})
        bound = _bound(tx, source, args, keywords, lambda name, at: named[name] if at is None else positional[at])
        return _inline(tx, scope, bound)

    return Routine(call)


def _static(value: Value) -> Static:
    assert isinstance(value, Static)
    return value


def _bound(
    tx: Translator,
    source: Source,
    args: list[Value],
    keywords: dict[str, Value],
    default: Callable[[str, int | None], Value],
) -> dict[str, Value]:
    """The value of each parameter. `default` gives one by name and by position among the positional defaults."""
    written = source.node.args
    signature = _signature(written)
    try:
        given = signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise tx.error(f"bad call of {getattr(source.node, 'name', source.name)!r}: {error}") from None
    if written.vararg:
        given[written.vararg.arg] = Tuple(tuple(map(unlent, given.get(written.vararg.arg, ()))))
    if written.kwarg:
        given[written.kwarg.arg] = dicts.new_dict(
            tx, {key: unlent(each) for key, each in given.get(written.kwarg.arg, {}).items()}
        )
    return {
        each.name: given.get(each.name) or default(each.name, each.default) for each in signature.parameters.values()
    }


@functools.lru_cache(maxsize=1024)
def _signature(written: ast.arguments) -> Signature:
    """The default of a positional parameter is its position among the defaults."""
    positional = written.posonlyargs + written.args
    first_default = len(positional) - len(written.defaults)
    parameters = [
        Parameter(
            each.arg,
            Parameter.POSITIONAL_ONLY if each in written.posonlyargs else Parameter.POSITIONAL_OR_KEYWORD,
            default=position - first_default if position >= first_default else Parameter.empty,
        )
        for position, each in enumerate(positional)
    ]
    parameters += [Parameter(written.vararg.arg, Parameter.VAR_POSITIONAL)] if written.vararg else []
    parameters += [
        Parameter(each.arg, Parameter.KEYWORD_ONLY, default=None if has_default else Parameter.empty)
        for each, has_default in zip(written.kwonlyargs, written.kw_defaults, strict=True)
    ]
    parameters += [Parameter(written.kwarg.arg, Parameter.VAR_KEYWORD)] if written.kwarg else []
    return Signature(parameters)


def _inline(tx: Translator, scope: Scope, arguments: dict[str, Value]) -> Value:
    node, call_site = scope.source.node, tx.location
    if len(tx.active) >= MOST_DEPTH or tx.active.count(node) >= MOST_SELF_NESTING:
        if node in tx.active:
            name = getattr(node, "name", "<lambda>")
            raise tx.unsupported(f"{name!r} is recursive, and helpers are inlined: recursion")
        raise tx.error(f"helpers are inlined at most {MOST_DEPTH} deep")
    annotations = scope.definition.annotations if scope.definition else {}
    for name, value in (arguments if scope.is_internal else spills.as_arguments(tx, arguments)).items():
        refuse_iterator(tx, value)
        scope.bindings[name] = snapshot(tx, as_hinted(tx, unlent(value), annotations.get(name)), name)
    scope.caller = call_site
    trail = (*tx.trail, node)
    references = References(tx, scope, trail, arguments)
    slot, label = tx.merge_slots.at(trail, "result"), ir.Label("return")
    direct: list[Value] = []
    jumps: list[Bindings] = []

    def on_return(value: Value) -> None:
        result_type = annotations.get("return")
        if value is NONE and jumps and result_type is not None and tx.rules.loose_annotations:
            value = zero_of(result_type)  # it runs off its end, where Taichi's result is undefined
        value = as_hinted(tx, value, result_type, is_result=True)
        references.note_return(is_the_only_one := tx.arm is arm and not jumps)
        if is_the_only_one:
            direct.append(snapshot(tx, value))  # the only way out, so the value needs no merge slot
            raise Diverged
        jumps.append(scope.shared)
        assign_at_once(tx, slot.make_room(tx, value))
        tx.leave(ir.Exit(label))

    scope.on_return = on_return
    region = node if syntax.returns_early(node) and not scope.is_internal else None
    with scope.called_by(tx.scope), scope.diverging(tx, region, only_shared=True):
        with tx.nested() as arm, tx.setting(scope=scope, trail=trail, location=call_site, active=(*tx.active, node)):
            bind_cells(tx)
            run_body(tx, node)
        tx.emit(*([ir.Block(label, arm.body)] if jumps else arm.statements))
        if not direct:
            scope.meet(jumps)
    result = direct[0] if direct else slot.read()
    assert result is not None
    references.write_back()
    return snapshot(tx, result)
