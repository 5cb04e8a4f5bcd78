"""Python's statements, to IR."""

import ast
import functools
import importlib
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.definition import read_annotation
from lightrt.compiler.errors import UndefinedName
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays.outputs import site_showing
from lightrt.compiler.frontend.assignment import aliases
from lightrt.compiler.frontend.assignment.targets import Place, assign, place_to_update
from lightrt.compiler.frontend.assignment.updates import update, updated
from lightrt.compiler.frontend.calls import resolution
from lightrt.compiler.frontend.calls.inlining import inner_function, return_value_of
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import items_of, known_value
from lightrt.compiler.frontend.core.emitter import located
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import NONE, Static, Tensor, Tuple, Value, is_in_memory
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.frontend.visitors import loops, patterns
from lightrt.compiler.frontend.visitors.expressions import BINARY_OPERATORS, apply_operator, condition
from lightrt.compiler.ir.operations import apply


def execute(tx: Translator, statements: Sequence[ast.stmt]) -> None:
    for node in statements:
        scope = tx.scope
        if not scope.is_internal:
            tx.location = scope.source.locate(node.lineno, scope.caller)
        if scope.next_loop_is_parallel is not None and not (
            isinstance(node, ast.For | ast.While) or tx.rules.parallel_by_default
        ):
            raise tx.error("lr.loop_config(...) must come directly before a loop")
        _execute(node, tx)


@functools.singledispatch
def _execute(node: ast.stmt, tx: Translator) -> None:
    keyword = {ast.Delete: "del", ast.ClassDef: "class"}.get(type(node), type(node).__name__.lower())
    raise tx.unsupported(f"the `{keyword}` statement")


@_execute.register
def _pass(node: ast.Pass, tx: Translator) -> None:
    pass


@_execute.register
def _with(node: ast.With, tx: Translator) -> None:
    """Only `np.errstate` that ignores errors. Fused code never reports them, so it matters only to library calls."""
    match node.items:
        case [ast.withitem(ast.Call(function, [], keywords), None)] if tx.rules.whole_arrays:
            callee = tx.evaluate(function)
            if isinstance(callee, Static) and callee.value is np.errstate and known_value(tx, callee):
                actions = {each.arg or "**": known_value(tx, tx.evaluate(each.value)) for each in keywords}
                if actions.keys() <= {"all", *np.geterr()} and all(each == "ignore" for each in actions.values()):
                    with tx.setting(ignored_errors=tx.ignored_errors.union(actions)):
                        return execute(tx, node.body)
    raise tx.unsupported("a `with` statement, other than of `np.errstate` that ignores errors,")


@_execute.register
def _outer_names(node: ast.Global | ast.Nonlocal, tx: Translator) -> None:
    pass  # the scope knows of it already


@_execute.register
def _import(node: ast.Import | ast.ImportFrom, tx: Translator) -> None:
    for alias in node.names:
        module = alias.name if isinstance(node, ast.Import) else "." * node.level + (node.module or "")
        if not is_library(ModuleType(module)):
            raise tx.error(f"import {module!r} outside the kernel")
        try:
            imported: Any = importlib.import_module(module)
            if isinstance(node, ast.ImportFrom):
                imported = getattr(imported, alias.name)
            elif not alias.asname:
                imported = importlib.import_module(module.partition(".")[0])
        except (ImportError, AttributeError) as error:
            raise tx.error(str(error)) from None
        tx.scope.bind(tx, alias.asname or alias.name.partition(".")[0], Static(imported))


@_execute.register
def _expression(node: ast.Expr, tx: Translator) -> None:
    tx.evaluate(node.value)


@_execute.register
def _assign(node: ast.Assign, tx: Translator) -> None:
    target = node.targets[0]
    value = tx.evaluate(node.value)
    aliases.refuse_second_name(tx, node, value)
    if tx.scope.has_typed_locals and node.value not in tx.static_calls:
        value = with_default_type(tx, _copied_if_changed(tx, target, value))
    if len(node.targets) == 1 and isinstance(value, Tuple) and isinstance(node.value, ast.List | ast.ListComp):
        value = replace(value, is_new=not isinstance(target, ast.Name) or target.id not in tx.scope.local_names)
    if len(node.targets) > 1:
        value = dicts.as_shared(snapshot(tx, value))
    for target in node.targets:
        may_alias = node.value in tx.static_calls and tx.scope.bindings.keys().isdisjoint(syntax.assigned_names(node))
        assign(tx, target, value)
        if may_alias:
            aliases.note(tx, target, node.value)


def _copied_if_changed(tx: Translator, target: ast.expr, value: Value) -> Value:
    """In Taichi `a = TABLE` copies a captured list. Only one whose items are assigned to needs that."""
    if isinstance(target, ast.Name) and isinstance(value, Static) and isinstance(value.value, list):
        if target.id in syntax.names_changed_in_part(tx.scope.source.node):
            return Tuple(items_of(tx, value) or (), is_list=True)
    return value


@_execute.register
def _augmented(node: ast.AugAssign, tx: Translator) -> None:
    target, op = place_to_update(tx, node.target), BINARY_OPERATORS[type(node.op)]
    if isinstance(target, Place):
        _augment(tx, target, op, node.value)
    else:
        target(op, tx.evaluate(node.value))


def _augment(tx: Translator, place: Place, op: str, operand: ast.expr) -> None:
    current, put = place.value, place.put
    if isinstance(current, Static) and isinstance(current.value, list) and place.is_outside:
        raise tx.unsupported("changing the length of a list")
    if is_in_memory(current):
        update(tx, current, op, lambda: tx.evaluate(operand))
    elif dispatch.has_arrays(tx, current):
        dispatch.operate(tx, op, current, tx.evaluate(operand), in_place=True)
        if place.is_copy:
            put(current)
    elif is_scalar(current) or isinstance(current, Tensor):
        value = tx.evaluate(operand)
        put(
            dispatch.operate(tx, op, current, value)
            if dispatch.has_arrays(tx, value)
            else updated(tx, op, current, value)
        )
    else:
        put(apply_operator(tx, op, current, tx.evaluate(operand)))


@_execute.register
def _annotated(node: ast.AnnAssign, tx: Translator) -> None:
    if isinstance(node.target, ast.Name):
        try:
            tx.scope.declared[node.target.id] = read_annotation(_annotation_object(tx, node.annotation))
        except (TypeError, SyntaxError) as error:
            raise tx.error(f"bad annotation of {node.target.id!r}: {error}") from None
    if node.value:
        assign(tx, node.target, tx.evaluate(node.value))


def _annotation_object(tx: Translator, node: ast.expr) -> object:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        node = ast.parse(node.value, mode="eval").body
    if not isinstance(node, ast.Name | ast.Attribute):
        return None  # list[int] and the like say nothing to the compiler
    try:
        tx.evaluate(syntax.root_of(node) or node)
    except UndefinedName:
        return None  # Python never evaluates it, and it may be imported for a type checker alone
    return known_value(tx, tx.evaluate(node))


@_execute.register
def _if(node: ast.If, tx: Translator) -> None:
    def arm(statements: list[ast.stmt]) -> Value:
        with tx.scope.block(), tx.setting(is_conditional=tx.is_conditional or node.test not in tx.static_calls):
            execute(tx, statements)
        return NONE

    branch(tx, condition(tx, node.test), lambda: arm(node.body), lambda: arm(node.orelse), node)


@_execute.register
def _match(node: ast.Match, tx: Translator) -> None:
    patterns.translate_match(tx, node)


@_execute.register
def _for(node: ast.For, tx: Translator) -> None:
    loops.translate_for(tx, node)


@_execute.register
def _while(node: ast.While, tx: Translator) -> None:
    loops.translate_while(tx, node)


@_execute.register
def _jump(node: ast.Break | ast.Continue, tx: Translator) -> None:
    exit_, next_ = tx.scope.loops[-1]
    tx.scope.jump(tx, exit_ if isinstance(node, ast.Break) else next_)


@_execute.register
def _return(node: ast.Return, tx: Translator) -> None:
    return_value_of(tx, node.value)


@_execute.register
def _function(node: ast.FunctionDef, tx: Translator) -> None:
    if node.decorator_list:
        raise tx.unsupported("a decorator on an inner function")
    tx.scope.bind(tx, node.name, inner_function(tx, node))


@_execute.register
def _assert(node: ast.Assert, tx: Translator) -> None:
    def fail() -> Value:
        if node.msg is None:
            tx.leave(ir.Fail(tx.failure(AssertionError, "assertion failed")))
        _fail(tx, AssertionError, [tx.evaluate(node.msg)])

    if __debug__ and (tx.dialect.check_bounds or not tx.rules.debug_assertions):
        branch(tx, apply("not", condition(tx, node.test)), fail, lambda: NONE, node)
    elif tx.rules.debug_assertions and not syntax.is_repeatable(node.test):
        condition(tx, node.test)  # for what its calls change


@_execute.register
def _raise(node: ast.Raise, tx: Translator) -> None:
    if node.exc is None or node.cause is not None:
        raise tx.unsupported("this form of `raise`")
    if isinstance(node.exc, ast.Call) and node.exc.keywords:
        raise tx.unsupported("raising an exception with keyword arguments")
    named = tx.evaluate(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)
    kind = named.value if isinstance(named, Static) else None
    if not (isinstance(kind, type) and issubclass(kind, BaseException)):
        raise tx.expected("an exception class", named)
    _fail(tx, kind, resolution.evaluate_all(tx, node.exc.args) if isinstance(node.exc, ast.Call) else [])


def _fail(tx: Translator, kind: Any, arguments: list[Value]) -> NoReturn:
    location, is_internal = tx.location, tx.scope.is_internal

    def handler(values: tuple[Any, ...]) -> None:
        if is_internal:
            raise located(kind, values[0], location)
        error = kind(*values)  # with the arguments that Python would give it
        error.add_note(f"raised in kernel {location.kernel!r}\n{location}")
        raise error

    tx.leave(ir.Fail(site_showing(tx, "raise", Tuple(tuple(arguments)), handler)))
