"""Values that take one of a few forms at run time. The code that needs to know which is translated once for each."""

import ast
import functools
from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.scalars import real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Choice, Dict, Static, Tuple, Value, View, dict_of
from lightrt.compiler.ir import Expr
from lightrt.compiler.ir.operations import FALSE, TRUE, apply


def in_each_case(tx: Translator, value: Value, use: Callable[[Value], Value], node: ast.AST | None = None) -> Value:
    """`use` gets the value with no Choice, optional key or doubt about being read-only. `node` is as for `branch`."""
    split = _split(tx, value)
    if split is None:
        return use(value)
    condition, *cases = split
    tx.count_effort(50)  # the cases multiply
    then, otherwise = (functools.partial(in_each_case, tx, case, use, node) for case in cases)
    return branch(tx, condition, then, otherwise, node)


def _split(tx: Translator, value: Value) -> tuple[Expr, Value, Value] | None:
    """A condition, and what the value is if that holds and if not."""
    if isinstance(value, Choice):
        # A merge slot may have kept its options from an earlier translation.
        *rest, last = (Static(each.value, each.reference and tx.captures.again(each.reference)) for each in value.form)
        is_last = apply("eq", real(tx, value.items[0]).expr, len(rest))
        return is_last, last, replace(value, form=tuple(rest)) if len(rest) > 1 else rest[0]
    if isinstance(value, View) and not isinstance(value.read_only, ir.Const):
        return value.read_only, replace(value, read_only=TRUE), replace(value, read_only=FALSE)
    if isinstance(value, Dict) and value.optional:
        key = next(each for each in value.form if each in value.optional)
        (flag, item), optional = value.entry(key), value.optional - {key}
        without = {each: item for each, item in value.entries.items() if each != key}
        cases = (replace(dict_of(each), optional=optional) for each in (value.entries | {key: item}, without))
        return real(tx, flag).expr, next(cases), next(cases)
    if isinstance(value, Tuple | Dict):
        for at, item in enumerate(value.items):
            if split := _split(tx, item):
                a, b = (replace(value, items=(*value.items[:at], each, *value.items[at + 1 :])) for each in split[1:])
                return split[0], a, b
    return None
