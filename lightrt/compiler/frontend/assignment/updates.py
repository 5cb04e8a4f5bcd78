"""`a[k] += x` and its kin, as single Updates wherever possible, so that a parallel loop can keep them whole."""

import ast
from collections.abc import Callable

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.arrays.subscripts import as_element, loaded, part_indices, read, write
from lightrt.compiler.frontend.assignment.targets import paired, store
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.scalars import parts, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Complex, InMemory, Number, Scalar, Struct, Tensor, Value, View
from lightrt.compiler.frontend.numbers.arithmetic import binary
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import apply, cast

_WHOLE = ("add", "sub", "mul", "div", "and", "or", "xor", "min", "max")

#: Taichi converts the operand of these to the target's type before it applies them.
_CONVERTED_FIRST = ("add", "sub", "min", "max")


def update(tx: Translator, place: Value, op: str, translate_operand: Callable[[], Value]) -> Value:
    """`place` is in memory. Returns its old value."""
    start = len(tx.arm.statements)
    operand = snapshot(tx, translate_operand())
    evaluation = tx.arm.statements[start:]
    if isinstance(place, Struct):
        raise tx.error(f"there is no arithmetic on {describe(place)}; update its members")
    is_array_code = isinstance(place, InMemory) and not place.shape and dispatch.has_arrays(tx, operand)

    # Python reads the element before it evaluates the operand, which matters only if that writes to memory.
    may_read_last = tx.rules.explicit_updates or effects_of(evaluation).writes <= spills.BUFFERS
    if op != "matmul" and may_read_last and not is_array_code:
        olds = [_update_one(tx, element, op, number) for element, number in paired(tx, place, operand)]
        shape = getattr(place, "shape", ())
        return Tensor(tuple(olds), shape) if shape else olds[0]
    del tx.arm.statements[start:]
    previous = loaded(tx, place)
    tx.emit(*evaluation)
    store(tx, place, (dispatch.operate if is_array_code else binary)(tx, op, previous, operand), updates=True)
    return previous


def _update_one(tx: Translator, element: View, op: str, operand: Value) -> Value:
    if tx.rules.numbers.fixed_width and op in _CONVERTED_FIRST:
        operand = convert(tx, operand, element.dtype)
    if old := _as_updates(tx, element, op, scalar(tx, operand)):
        return old
    previous = read(tx, element)
    write(tx, element, binary(tx, op, previous, operand), updates=True)
    return previous


def updated(tx: Translator, op: str, current: Value, operand: Value) -> Value:
    """The new value of a local."""
    if tx.scope.has_typed_locals and op in _CONVERTED_FIRST:
        operand = typed_like(tx, operand, current)
    return binary(tx, op, current, operand)


def as_counter(tx: Translator, target: ast.expr) -> Number | None:
    """The variable behind an integer local of Taichi's, if a loop or a branch around here assigns to that."""
    match tx.scope.lookup(tx, target.id) if isinstance(target, ast.Name) and tx.rules.parallel_by_default else None:
        case Number(Var(mutable=True, type=type)) as counter if type.is_integer:
            return counter
    return None


def step_counter(tx: Translator, counter: Number, op: str, operand: Value, put: Callable[[Value], None]) -> Number:
    """An atomic step, in the form that passes/parallel/shared_counters.py looks for. Returns the old value."""
    stepped = updated(tx, op, counter, snapshot(tx, operand))
    old = Number(tx.let(apply("fetch", counter.expr)), counter.weak)
    put(stepped)
    return old


def _as_updates(tx: Translator, element: View, op: str, operand: Scalar) -> Scalar | None:
    array = element.array
    olds = [Var("old", array.element) for _ in part_indices(element)]
    if op not in _WHOLE or (op not in ("add", "sub") if element.is_complex else isinstance(operand, Complex)):
        return None
    with tx.nested() as checks:
        type: Type = scalar(tx, binary(tx, op, as_element(olds), operand)).type
    if checks.statements or (type.is_float and not array.element.is_float):
        return None  # something could fail between the read and the write
    operands: tuple[Expr, ...] = parts(operand, type)
    if type is Type.BOOL and op in ("min", "max"):
        op = "and" if op == "min" else "or"
    for indices, part, old in zip(part_indices(element), operands, olds, strict=False):
        tx.emit(ir.Update(array, indices, op, cast(part, type), old))
    return as_element(olds)
