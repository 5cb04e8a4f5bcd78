"""In Taichi `static` copies nothing: after `for v in static([a, b])`, a change to `v` is a change to `a` or to `b`.

Here such a name is read from the place that it stands for, and each assignment to it is made there too.
"""

import ast
import functools

from lightrt.compiler.frontend.core.constants import derivation_of
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import Number, Struct, Tensor, Tuple, Value

_NO_PLACE = ast.Constant(None)


def note(tx: Translator, target: ast.expr, source: ast.expr, position: int | None = None) -> None:
    """`target` has just been assigned `source`, or else its item at `position`. Only a static call makes aliases."""
    if tx.scope.has_typed_locals and source in tx.static_calls and isinstance(source, ast.Call):
        whole = source.args[0] if len(source.args) == 1 else _as_tuple(source)
        _pair(tx, target, whole if position is None else _item(whole, position))


def _pair(tx: Translator, target: ast.expr, source: ast.expr | None) -> None:
    if source is None:
        return
    if isinstance(target, ast.Tuple | ast.List):
        for position, part in enumerate(target.elts):
            _pair(tx, part, _item(source, position))
    elif isinstance(target, ast.Name) and (root := syntax.root_of(source)) and root.id != target.id:
        is_repeatable = not any(isinstance(part, ast.Call) for part in ast.walk(source))
        if is_repeatable and _is_variable(tx.scope.lookup(tx, target.id)):
            tx.scope.aliases[target.id] = source


def _is_variable(value: Value) -> bool:
    if isinstance(value, Tensor | Struct | Tuple):
        return any(map(_is_variable, value.items))
    return isinstance(value, Number) and derivation_of(value) is None


@functools.lru_cache(maxsize=1024)
def _as_tuple(call: ast.Call) -> ast.expr:
    return ast.Tuple(call.args, ast.Load())


@functools.lru_cache(maxsize=4096)  # merge slots are found by node, so each translation must see the same ones
def _item(whole: ast.expr, position: int) -> ast.expr | None:
    """The expression for one item of a sequence, if it can be spelt."""
    match whole:
        case ast.List(items) | ast.Tuple(items) if not any(isinstance(each, ast.Starred) for each in items):
            return items[position] if position < len(items) else None
        case ast.Call(ast.Name("list" | "tuple"), [sequence]):
            return _item(sequence, position)
        case ast.Call(ast.Name("enumerate"), [sequence, *_]):
            return ast.Tuple([_NO_PLACE, _item(sequence, position) or _NO_PLACE], ast.Load())
        case ast.Call(ast.Name("zip"), sequences):
            return ast.Tuple([_item(each, position) or _NO_PLACE for each in sequences], ast.Load())
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return ast.copy_location(ast.Subscript(whole, ast.Constant(position), ast.Load()), whole)
    return None
