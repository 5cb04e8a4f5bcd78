"""Python's expressions, to values."""

import ast
import contextlib
import functools
from collections.abc import Hashable
from collections.abc import Sequence as PySequence
from typing import Any

import numpy as np

from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays.subscripts import loaded
from lightrt.compiler.frontend.assignment.targets import place_of
from lightrt.compiler.frontend.calls import comprehensions, resolution
from lightrt.compiler.frontend.calls.compile_time import operate_now
from lightrt.compiler.frontend.calls.inlining import inner_function
from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.branches import branch, broadcast
from lightrt.compiler.frontend.core.constants import (
    derivation_of,
    is_changeable_list,
    items_of,
    known_value,
    specialized,
)
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import as_python, from_truth, is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import NONE, InMemory, Slice, Static, Tensor, Text, Tuple, Value, View
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.frontend.numbers.arithmetic import binary, unary
from lightrt.compiler.frontend.numbers.comparisons import ORDERINGS, compare
from lightrt.compiler.frontend.objects import dicts, instances
from lightrt.compiler.ir import Const, Expr
from lightrt.compiler.ir.operations import apply
from lightrt.language.formats import PRINTF

BINARY_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl", ast.RShift: "shr",
    ast.MatMult: "matmul",
}  # fmt: skip
_UNARY_OPERATORS = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}


def evaluate(tx: Translator, node: ast.expr) -> Value:
    tx.count_effort()
    value = _evaluate(node, tx)
    return specialized(tx, value) if tx.is_static else value


def condition(tx: Translator, node: ast.expr) -> Expr:
    """The truth of an expression. The operands of its `and` and `or` need not have one type."""
    if isinstance(node, ast.BoolOp):
        return truth(tx, _short_circuit(tx, node, node.values, as_truth=True))
    return truth(tx, tx.evaluate(node))


@functools.singledispatch
def _evaluate(node: ast.expr, tx: Translator) -> Value:
    names = {ast.Set: "a set", ast.SetComp: "a set"}
    raise tx.unsupported(names.get(type(node), f"the expression `{ast.unparse(node)}`"))


@_evaluate.register
def _constant(node: ast.Constant, tx: Translator) -> Value:
    return Static(node.value)


@_evaluate.register
def _place(node: ast.Name | ast.Attribute | ast.Subscript, tx: Translator) -> Value:
    value = place_of(tx, node).value
    return (tx.rules.static_lists and _number_in_captured_array(tx, value)) or loaded(tx, value)


def _number_in_captured_array(tx: Translator, value: Value) -> Value | None:
    """To Taichi it is a Python number. It is compiled in only if it must be, since a GPU cannot read the array."""
    element = value.view if isinstance(value, InMemory) else value
    if not (isinstance(element, View) and not element.axes and constant_arrays.is_constant(tx, element)):
        return None
    return Static(known_value(tx, element).item()) if tx.is_static or tx.is_on_gpu() else as_python(scalar(tx, element))


@_evaluate.register
def _slice(node: ast.Slice, tx: Translator) -> Value:
    return Slice(*(tx.evaluate(part) if part else NONE for part in (node.lower, node.upper, node.step)))


@_evaluate.register
def _display(node: ast.Tuple | ast.List, tx: Translator) -> Value:
    return Tuple(tuple(resolution.evaluate_all(tx, node.elts)), is_list=isinstance(node, ast.List))


@_evaluate.register
def _dict(node: ast.Dict, tx: Translator) -> Value:
    entries: dict[Hashable, Value] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries |= dicts.entries_of(tx, tx.evaluate(value))
        else:
            known = dicts.key_of(tx, tx.evaluate(key))
            entries[known] = tx.evaluate(value)
    return dicts.new_dict(tx, entries)


@_evaluate.register
def _dict_comprehension(node: ast.DictComp, tx: Translator) -> Value:
    return dicts.make_dict(tx, comprehensions.unrolled(tx, node))


@_evaluate.register
def _binary(node: ast.BinOp, tx: Translator) -> Value:
    op, left, right = BINARY_OPERATORS[type(node.op)], tx.evaluate(node.left), tx.evaluate(node.right)
    return apply_operator(tx, op, left, right)


def apply_operator(tx: Translator, op: str, left: Value, right: Value) -> Value:
    is_text = isinstance(left, Static) and isinstance(left.value, str)
    if result := instances.operate(tx, op, left, right) or operate_now(tx, op, left, right):
        return result
    if dispatch.has_arrays(tx, left, right) and not is_text:
        return dispatch.operate(tx, op, left, right)
    if tensors.is_among(left, right) and not is_text:
        return binary(tx, op, left, right)
    if any(isinstance(each, Tuple) and each.is_list for each in (left, right)) and not (
        tx.is_static or tx.rules.static_lists
    ):
        raise tx.unsupported("building a list")
    if isinstance(left, Static) and is_text:
        return _string_operator(tx, op, left, right)
    lefts, rights = items_of(tx, left), items_of(tx, right)
    if op == "add" and lefts is not None and rights is not None:
        return Tuple(lefts + rights, is_changeable_list(tx, left))
    if op == "mul" and lefts is not None and is_scalar(right):
        times = known_value(tx, right)
        tx.count_effort(len(lefts) * times)
        return Tuple(lefts * times, is_changeable_list(tx, left))
    return binary(tx, op, left, right)


def _string_operator(tx: Translator, op: str, left: Static, right: Value) -> Value:
    text = left.value
    if op == "mod":
        return Text((right,), lambda fields: text % fields[0])
    if op == "add" and isinstance(right, Static) and isinstance(right.value, str):
        tx.count_effort(len(text) + len(right.value))
        return Static(text + right.value)
    raise tx.unsupported("this operation on a string")


@_evaluate.register
def _unary(node: ast.UnaryOp, tx: Translator) -> Value:
    if not isinstance(node.op, ast.Not):
        op, value = _UNARY_OPERATORS[type(node.op)], tx.evaluate(node.operand)
        if dispatch.has_arrays(tx, value):
            return dispatch.operate(tx, op, value)
        return instances.operate(tx, op, value) or operate_now(tx, op, value) or unary(tx, op, value)
    operand = tx.evaluate(node.operand) if not isinstance(node.operand, ast.BoolOp) else None
    if operand is not None and _has_truths(tx, operand):
        return compare(tx, ast.Eq(), operand, Static(0))
    return from_truth(apply("not", condition(tx, node.operand) if operand is None else truth(tx, operand)))


def _has_truths(tx: Translator, value: Value) -> bool:
    """In Taichi `and`, `or`, `not` and chained comparisons take a vector component by component."""
    return tx.rules.vector_logic and tensors.is_among(value)


def _joined(tx: Translator, op: str, *operands: Value) -> Value:
    return binary(tx, op, *(compare(tx, ast.NotEq(), each, Static(0)) for each in operands))


@_evaluate.register
def _boolean(node: ast.BoolOp, tx: Translator) -> Value:
    return _short_circuit(tx, node, node.values, as_truth=False)


def _short_circuit(tx: Translator, node: ast.BoolOp, operands: PySequence[ast.expr], as_truth: bool) -> Value:
    first = from_truth(condition(tx, operands[0])) if as_truth else tx.evaluate(operands[0])
    if len(operands) == 1:
        return first
    first = snapshot(tx, first)
    if _has_truths(tx, first):
        rest = _short_circuit(tx, node, operands[1:], as_truth)
        return _joined(tx, "and" if isinstance(node.op, ast.And) else "or", first, rest)
    arms = [lambda: _short_circuit(tx, node, operands[1:], as_truth), lambda: first]
    if_true, if_false = arms if isinstance(node.op, ast.And) else reversed(arms)
    return branch(tx, truth(tx, first), if_true, if_false, node)


@_evaluate.register
def _comparison(node: ast.Compare, tx: Translator) -> Value:
    return _from_link(tx, node, 0, tx.evaluate(node.left))


def compared(tx: Translator, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if type(operator) in ORDERINGS and dispatch.has_arrays(tx, left, right):
        return dispatch.operate(tx, ORDERINGS[type(operator)], left, right)
    if isinstance(operator, ast.In | ast.NotIn) and dispatch.has_arrays(tx, right):
        holds = truth(tx, dispatch.apply_function(tx, np.any, dispatch.operate(tx, "eq", right, left)))
        return from_truth(holds if isinstance(operator, ast.In) else apply("not", holds))
    if isinstance(operator, ast.In | ast.NotIn) and dicts.is_dict(right):
        holds = dicts.contains(tx, right, left)
        return from_truth(holds if isinstance(operator, ast.In) else apply("not", holds))
    return compare(tx, operator, left, right)


def _from_link(tx: Translator, node: ast.Compare, position: int, left: Value) -> Value:
    right = tx.evaluate(node.comparators[position])
    if position == len(node.ops) - 1:
        return compared(tx, node.ops[position], left, right)
    right = snapshot(tx, right)
    holds = compared(tx, node.ops[position], left, right)
    if _has_truths(tx, holds):
        return _joined(tx, "and", snapshot(tx, holds), _from_link(tx, node, position + 1, right))
    return branch(tx, truth(tx, holds), lambda: _from_link(tx, node, position + 1, right), lambda: Static(False), node)


@_evaluate.register
def _conditional(node: ast.IfExp, tx: Translator) -> Value:
    holds = condition(tx, node.test)
    value = branch(tx, holds, lambda: tx.evaluate(node.body), lambda: tx.evaluate(node.orelse), node)
    is_static = tx.is_static or tx.scope.is_internal or tx.scope.is_plain_python or node.test in tx.static_calls
    if tx.rules.vector_logic and isinstance(holds, Const) and not is_static:
        return _promoted_by_other_arm(tx, value, node.orelse if holds.value else node.body)
    return value


def _promoted_by_other_arm(tx: Translator, value: Value, arm: ast.expr) -> Value:
    """In Taichi, unless the condition is marked static, the arm that is never taken still decides the type."""
    if not (is_scalar(value) or isinstance(value, Tensor)) or tx.active.count(tx.scope.source.node) > 1:
        return value
    bindings = dict(tx.scope.bindings)
    other: Value = NONE
    with tx.nested(), contextlib.suppress(CompileError):  # the code is dropped, and need not even compile
        other = tx.evaluate(arm)
    tx.scope.bindings = bindings
    value = broadcast(tx, value, other)
    example = other.items[0] if isinstance(other, Tensor) and other.items else other
    if not is_scalar(example) or (derivation_of(value) and derivation_of(other)):  # Python chooses between its own
        return value
    return tensors.componentwise(tx, lambda each: tensors.tensor(tx, (2,), (each, example)).items[0], value)


@_evaluate.register
def _named(node: ast.NamedExpr, tx: Translator) -> Value:
    value = dicts.as_shared(snapshot(tx, tx.evaluate(node.value)))
    tx.scope.bind(tx, node.target.id, value)
    return value


@_evaluate.register
def _formatted(node: ast.JoinedStr, tx: Translator) -> Value:
    return Text(tuple(snapshot(tx, tx.evaluate(part)) for part in node.values), "".join)


@_evaluate.register
def _formatted_field(node: ast.FormattedValue, tx: Translator) -> Value:
    convert: Any = {ord("s"): str, ord("r"): repr, ord("a"): ascii}.get(node.conversion, lambda value: value)
    fields = (tx.evaluate(node.value), tx.evaluate(node.format_spec) if node.format_spec else Static(""))
    formatted = PRINTF.format_field if tx.rules.printf_formats else format
    return Text(fields, lambda values: formatted(convert(values[0]), values[1]))


@_evaluate.register
def _lambda(node: ast.Lambda, tx: Translator) -> Value:
    return inner_function(tx, node)


@_evaluate.register
def _comprehension(node: ast.ListComp | ast.GeneratorExp, tx: Translator) -> Value:
    return comprehensions.unrolled(tx, node)


@_evaluate.register
def _call(node: ast.Call, tx: Translator) -> Value:
    return resolution.evaluate_call(tx, node)
