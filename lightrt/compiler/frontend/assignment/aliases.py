"""In Taichi `static` copies nothing: after `for v in static([a, b])`, a change to `v` is a change to `a` or to `b`.

Here such a name is read from the place that it stands for, and each assignment to it is made there too.
"""

import ast
import functools
from collections.abc import Iterable

from lightrt.compiler.frontend.core.constants import derivation_of, is_changeable_list
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Instance, Number, Struct, Tensor, Tuple, Value

_NO_PLACE = ast.Constant(None)


def note(tx: Translator, target: ast.expr, source: ast.expr, position: int | None = None) -> None:
    """`target` has just been assigned `source`, or else its item at `position`. Only a static call makes aliases."""
    if tx.scope.has_typed_locals and source in tx.static_calls and isinstance(source, ast.Call):
        whole = source.args[0] if len(source.args) == 1 else ast.Tuple(source.args, ast.Load())
        _pair(tx, target, whole if position is None else _item(tx, whole, position))


def refuse_second_name(tx: Translator, node: ast.Assign, value: Value) -> None:
    """To Python `b = a` is a second name for an object or a list. Here it is a copy, which only a change would show."""
    is_object = isinstance(value, Instance) or (tx.scope.is_plain_python and is_changeable_list(tx, value))
    if not (is_object and isinstance(node.value, ast.Name) and isinstance(node.targets[0], ast.Name)):
        return
    nodes = syntax.in_scope(tx.scope.source.node)
    loops = [each for each in nodes if isinstance(each, ast.For | ast.While) and node in syntax.in_scope(each)]

    def comes_later(change: ast.expr, name: str) -> bool:
        """On a later line, or in a later turn of a loop that gives the name no new object first."""
        turns = (syntax.in_scope(loop) for loop in loops if change in syntax.in_scope(loop))
        return change.lineno > node.lineno or not all(_is_bound_before(change, name, each) for each in turns)

    for each in nodes:
        is_store = isinstance(each, ast.Attribute | ast.Subscript) and isinstance(each.ctx, ast.Store)
        if isinstance(each, ast.expr) and (is_store or each in tx.merge_slots.changed_by_calls):
            root = syntax.root_of(each)
            if root and root.id in (node.value.id, node.targets[0].id) and comes_later(each, root.id):
                raise tx.error(f"this gives {describe(value)} a second name before it is changed; use one name")


def _is_bound_before(change: ast.expr, name: str, nodes: Iterable[ast.AST]) -> bool:
    stores = (each for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
    return any(each.id == name and each.lineno < change.lineno for each in stores)


def _pair(tx: Translator, target: ast.expr, source: ast.expr) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for position, part in enumerate(target.elts):
            _pair(tx, part, _item(tx, source, position))
    elif isinstance(target, ast.Name) and (root := syntax.root_of(source)) and root.id != target.id:
        if syntax.is_repeatable(source) and _is_variable(tx.scope.lookup(tx, target.id)):
            tx.scope.aliases[target.id] = source


def _is_variable(value: Value) -> bool:
    if isinstance(value, Tensor | Struct | Tuple):
        return any(map(_is_variable, value.items))
    return isinstance(value, Number) and derivation_of(value) is None


def _item(tx: Translator, whole: ast.expr, position: int) -> ast.expr:
    """The expression for one item of a sequence, if it can be spelt."""
    match whole:
        case ast.List(items) | ast.Tuple(items) if not any(isinstance(each, ast.Starred) for each in items):
            return items[position] if position < len(items) else _NO_PLACE
        case ast.Call(ast.Name(name), [first, *others]):
            function = getattr(tx.scope.lookup(tx, name), "value", None)
            if function is list or function is tuple or function is reversed:
                return _item(tx, first, -1 - position if function is reversed else position)
            if function is enumerate or function is zip:
                parts = (_NO_PLACE, first) if function is enumerate else (first, *others)
                return ast.Tuple([_item(tx, each, position) for each in parts], ast.Load())
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return _subscript(whole, position)
    return _NO_PLACE


@functools.lru_cache(maxsize=4096)  # merge slots are found by node, so each translation must see the same ones
def _subscript(whole: ast.expr, position: int) -> ast.expr:
    return ast.Subscript(whole, ast.Constant(position), ast.Load())
