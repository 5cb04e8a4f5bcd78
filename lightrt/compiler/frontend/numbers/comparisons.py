"""Comparisons of any two values: numbers, tuples, and objects known at compile time."""

import ast
import contextlib
import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import items_of, known_value, specialized
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import from_truth, is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Choice, Conflict, Dict, Static, Tensor, Tuple, Value, View, enum_of
from lightrt.compiler.frontend.numbers import arithmetic
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import FALSE, all_of, apply, const, select

ORDERINGS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}

_CONSTANT = str | bytes | range | enum.Enum | np.dtype | type | None


def compare(tx: Translator, operator: ast.cmpop, left: Value, right: Value) -> Value:
    for operand in (left, right):
        if isinstance(operand, Conflict):
            raise tx.unsupported(f"a value that is {operand.reason}")
    if isinstance(left, Choice):
        return in_each_case(tx, left, lambda case: compare(tx, operator, case, right))
    if isinstance(right, Choice):
        return in_each_case(tx, right, lambda case: compare(tx, operator, left, case))
    if type(operator) in ORDERINGS:
        return _ordering(tx, ORDERINGS[type(operator)], left, right)
    holds = _is(tx, left, right) if isinstance(operator, ast.Is | ast.IsNot) else _is_in(tx, left, right)
    return from_truth(apply("not", holds) if isinstance(operator, ast.IsNot | ast.NotIn) else holds)


def _ordering(tx: Translator, op: str, left: Value, right: Value) -> Value:
    if (is_scalar(left) and is_scalar(right)) or any(isinstance(each, View | Tensor) for each in (left, right)):
        return arithmetic.compare(tx, op, left, right)
    lefts, rights = items_of(tx, left), items_of(tx, right)
    if lefts is not None and rights is not None:
        if _sequence_type(left) is _sequence_type(right):
            return from_truth(_lexicographic(tx, op, lefts, rights))
    elif _compares_by_its_own_code(left) or _compares_by_its_own_code(right):
        return _at_each_launch(tx, arithmetic.PYTHON_OPERATORS[op], left, right)
    elif is_scalar(left) == is_scalar(right) and lefts is rights is None:
        with contextlib.suppress(TypeError):
            return Static(bool(arithmetic.PYTHON_OPERATORS[op](known_value(tx, left), known_value(tx, right))))
    if op in ("eq", "ne"):
        return Static(op == "ne")
    raise tx.error(f"{describe(left)} and {describe(right)} cannot be compared")


def _sequence_type(value: Value) -> type:
    if isinstance(value, Static):
        return next(kind for kind in (list, tuple, range) if isinstance(value.value, kind))
    return list if getattr(value, "is_list", False) else tuple


def _compares_by_its_own_code(value: Value) -> bool:
    """If so, the answer may change though the object stays the same, and it may equal a number."""
    if isinstance(value, Dict):
        return True
    if not isinstance(value, Static) or is_scalar(value) or isinstance(value.value, _CONSTANT | list | tuple):
        return False
    kind = type(value.value)
    return any(getattr(kind, name) is not getattr(object, name) for name in ("__eq__", "__ne__", "__lt__", "__gt__"))


def _at_each_launch(tx: Translator, comparison: Callable[[Any, Any], object], left: Value, right: Value) -> Value:
    """Python compares them before the launch."""
    what = f"comparing {describe(left)} with {describe(right)}"
    if not all(isinstance(specialized(tx, each), Static | Tuple | Dict) for each in (left, right)):
        raise tx.unsupported(what)
    operands = known_value(tx, left), known_value(tx, right)
    assigned = {id(variable.holder.value) for variable in tx.captures.state.learnt.values()}
    if assigned and _may_read(operands, assigned):
        raise tx.error(f"{what} is left to Python, which cannot see what the launch assigns; compare their members")
    compute = functools.partial(_truth_of, comparison, *operands)
    try:
        return tx.captures.computed(compute, what)
    except (TypeError, ValueError) as error:
        raise tx.error(f"{what} raises {error!r}") from None


def _may_read(value: Any, holders: set[int]) -> bool:
    """Whether comparing `value` may read an object with one of these ids. A class's own method may read any."""
    if type(value) in (tuple, list, set, frozenset, dict):
        items = value.items() if isinstance(value, dict) else value
        return id(value) in holders or any(_may_read(item, holders) for item in items)
    return not isinstance(value, _CONSTANT | int | float | complex | np.number)


def _truth_of(comparison: Callable[[Any, Any], object], left: object, right: object) -> bool:
    return bool(comparison(left, right))


def _lexicographic(tx: Translator, op: str, lefts: tuple[Value, ...], rights: tuple[Value, ...]) -> Expr:
    answer: Expr = const(arithmetic.PYTHON_OPERATORS[op](len(lefts), len(rights)), Type.BOOL)
    for left, right in reversed(list(zip(lefts, rights, strict=False))):
        equal = truth(tx, _ordering(tx, "eq", left, right))
        answer = select(equal, answer, truth(tx, _ordering(tx, op, left, right)))
    return answer


def _is(tx: Translator, left: Value, right: Value) -> Expr:
    if any(isinstance(each, Static) and each.value is None for each in (left, right)):
        return const(all(isinstance(each, Static) and each.value is None for each in (left, right)), Type.BOOL)
    if enum_of(left) or enum_of(right):
        if enum_of(left) is enum_of(right):
            return truth(tx, arithmetic.compare(tx, "eq", left, right))
        if all(isinstance(each, Static) or enum_of(each) for each in (left, right)):
            return FALSE
    if is_scalar(left) and is_scalar(right):
        kinds = [scalar(tx, each) for each in (left, right)]
        if all(each.type is Type.BOOL and each.weak for each in kinds):
            return truth(tx, arithmetic.compare(tx, "eq", left, right))
    if not all(isinstance(specialized(tx, each), Static) for each in (left, right)):
        raise tx.unsupported("`is` between run-time values")
    return const(known_value(tx, left) is known_value(tx, right), Type.BOOL)


def _is_in(tx: Translator, item: Value, container: Value) -> Expr:
    candidates = items_of(tx, container)
    if candidates is not None:
        differs = (apply("not", truth(tx, _ordering(tx, "eq", item, each))) for each in candidates)
        return apply("not", all_of(differs)) if candidates else FALSE
    if isinstance(container, Static) and isinstance(container.value, str | frozenset):
        return const(known_value(tx, item) in known_value(tx, container), Type.BOOL)
    if isinstance(container, Static) and isinstance(container.value, set):
        return truth(tx, _at_each_launch(tx, set.__contains__, container, item))
    raise tx.unsupported(f"`in` with {describe(container)}")
