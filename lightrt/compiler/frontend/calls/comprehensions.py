"""Comprehensions: unrolled into a tuple, or, inside sum, any, all, min or max, turned into a loop."""

import ast
import dataclasses
import functools
from typing import Any

from lightrt.compiler.frontend.arrays.iterables import unrolled_items, values_of
from lightrt.compiler.frontend.assignment.targets import assign
from lightrt.compiler.frontend.calls.inlining import inner_function
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import Routine, Static, Tuple, Value

Comprehension = ast.ListComp | ast.GeneratorExp


def unrolled(tx: Translator, node: Comprehension | ast.DictComp) -> Value:
    """That of a dict gives its pairs."""
    _refuse_walrus(tx, node)
    outer = tx.scope
    names = frozenset(name for clause in node.generators for name in syntax.assigned_names(clause))
    scope = dataclasses.replace(
        outer,
        local_names=names,
        outer=functools.partial(outer.lookup, tx),
        bindings={},
        merge_slots={},
        declared={},
        aliases={},
        cells={},
    )
    with scope.called_by(outer), tx.setting(scope=scope):
        items = tuple(_expand(tx, _item_of(node), node.generators))
    return Tuple(items, is_list=True, is_iterator=isinstance(node, ast.GeneratorExp))


@functools.lru_cache(maxsize=1024)
def _item_of(node: Comprehension | ast.DictComp) -> ast.expr:
    return ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt


def _expand(tx: Translator, item: ast.expr, clauses: list[ast.comprehension]) -> list[Value]:
    if not clauses:
        return [snapshot(tx, tx.evaluate(item))]
    values = unrolled_items(tx, tx.evaluate(clauses[0].iter))
    if values is None:
        raise tx.unsupported("a comprehension whose length is known only at run time")
    items = []
    for number, value in enumerate(values):
        with tx.setting(trail=(*tx.trail, number)):
            tx.count_effort()
            assign(tx, clauses[0].target, value, is_loop_target=True)
            if all(_known_truth(tx, test) for test in clauses[0].ifs):
                items += _expand(tx, item, clauses[1:])
    return items


def _known_truth(tx: Translator, test: ast.expr) -> bool:
    value = tx.evaluate(test)
    if not isinstance(value, Static):
        raise tx.unsupported("a comprehension whose length is known only at run time")
    return bool(known_value(tx, value))


#: Keeps the names of these loops apart from the user's.
_PRIVATE = "_lightrt_"

_EXTREME = """
    _found = False
    for _ in _clauses:
        _next = _item
        _best = _combine(_best, _next) if _found else _next
        _found = True
    if not _found:
        raise ValueError("the sequence is empty")
    return _best
"""
_LOOPS: dict[Any, str] = {
    sum: """
    _total = 0
    for _ in _clauses:
        _total += _item
    return _total
""",
    any: """
    for _ in _clauses:
        if _item:
            return True
    return False
""",
    all: """
    for _ in _clauses:
        if not _item:
            return False
    return True
""",
    min: _EXTREME,
    max: _EXTREME,
}

#: A list is built whole before anything looks at it, so these loops do not stop early.
_LOOPS_OVER_A_LIST: dict[Any, str] = _LOOPS | {
    any: """
    _found = False
    for _ in _clauses:
        _found |= True if _item else False
    return _found
""",
    all: """
    _holds = True
    for _ in _clauses:
        _holds &= True if _item else False
    return _holds
""",
}


def is_consumer(function: object) -> bool:
    return any(function is each for each in _LOOPS)


def consume(tx: Translator, function: Any, node: Comprehension) -> Value:
    """function(comprehension), as the loop that Python would run."""
    _refuse_walrus(tx, node)
    first = values_of(tx, tx.evaluate(node.generators[0].iter))  # as in Python, outside the loop's own scope
    helpers = Static(function), Routine(lambda args, keywords: values_of(tx, args[0]))
    loop = inner_function(
        tx, _as_function((_LOOPS_OVER_A_LIST if isinstance(node, ast.ListComp) else _LOOPS)[function], node)
    )
    return loop.call([*helpers, dataclasses.replace(first, is_iterator=False)], {})


def _refuse_walrus(tx: Translator, node: ast.expr) -> None:
    if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
        raise tx.error("`:=` inside a comprehension is not supported; write the loop out")


@functools.lru_cache(maxsize=1024)  # merge slots are found by node, so each translation must see the same ones
def _as_function(template: str, node: Comprehension) -> ast.FunctionDef:
    [function] = ast.parse(f"def _loop(_combine, _values, _first):{template}").body
    for part in ast.walk(function):
        ast.copy_location(part, node)

    class Filler(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return node.elt if name.id == "_item" else name

        def visit_For(self, placeholder: ast.For) -> ast.stmt:
            body: list[ast.stmt] = [self.visit(stmt) for stmt in placeholder.body]
            for clause in reversed(node.generators):
                for test in reversed(clause.ifs):
                    body = [ast.copy_location(ast.If(test, body, []), node)]
                values: ast.expr = ast.Call(ast.Name(f"{_PRIVATE}values", ast.Load()), [clause.iter], [])
                if clause is node.generators[0]:
                    values = ast.Name(f"{_PRIVATE}first", ast.Load())
                body = [ast.copy_location(ast.For(clause.target, values, body, [], None), node)]
            return body[0]

    own = [part for part in ast.walk(function) if isinstance(part, ast.Name | ast.arg)]
    filled: ast.FunctionDef = ast.fix_missing_locations(Filler().visit(function))
    for part in own:
        field = "id" if isinstance(part, ast.Name) else "arg"
        setattr(part, field, getattr(part, field).replace("_", _PRIVATE, 1))
    return filled
