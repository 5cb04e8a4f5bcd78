"""Comparisons of any two values: numbers, tuples, and objects known at compile time."""

import ast

from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import items_of, known_value, specialized
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import from_truth, is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Choice, Conflict, Static, Tensor, Value, View, describe, enum_of
from lightrt.compiler.frontend.numbers import arithmetic
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import FALSE, all_of, apply, const, select

ORDERINGS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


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
        return from_truth(_lexicographic(tx, op, lefts, rights))
    if op in ("eq", "ne") and (is_scalar(left) != is_scalar(right)):
        return Static(op == "ne")
    try:
        return Static(bool(arithmetic.PYTHON_OPERATORS[op](known_value(tx, left), known_value(tx, right))))
    except TypeError:
        raise tx.error(f"{describe(left)} and {describe(right)} cannot be compared") from None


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
    raise tx.unsupported(f"`in` with {describe(container)}")
