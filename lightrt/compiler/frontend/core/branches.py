"""Two-way branches, for statements and expressions alike."""

import ast
from collections.abc import Callable

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.scalars import is_scalar, real
from lightrt.compiler.frontend.core.scope import Bindings
from lightrt.compiler.frontend.core.storage import assign_at_once, assignments, storage_for, widened
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Number, Tensor, Value, as_member, enum_of
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.builder import Arm
from lightrt.compiler.ir.operations import cast, select


def branch(
    tx: Translator,
    condition: Expr,
    then: Callable[[], Value],
    otherwise: Callable[[], Value],
    node: ast.AST | None = None,
) -> Value:
    """Run one of two pieces of code, and give its value. Unless `node` holds them, they assign nothing."""
    if isinstance(condition, ir.Const):
        return then() if condition.value else otherwise()
    scope = tx.scope
    with scope.diverging(tx, node):
        before = scope.bindings
        arms: list[Arm] = []
        arrivals: list[tuple[Arm, Value, Bindings]] = []
        for translate in (then, otherwise):
            scope.bindings = dict(before)
            with tx.nested() as arm:
                arrivals.append((arm, translate(), scope.bindings))
            arms.append(arm)

        result = arrivals[0][1] if arrivals else None
        if len(arrivals) == 2 and arrivals[0][1] is not arrivals[1][1]:
            result = _either(tx, condition, *((arm, value) for arm, value, _ in arrivals))
        if arms[0].statements or arms[1].statements:
            tx.emit(ir.If(condition, arms[0].body, arms[1].body))
        scope.meet([bindings for _, _, bindings in arrivals])
    assert result is not None
    return result


def broadcast(tx: Translator, value: Value, other: Value) -> Value:
    """In Taichi a number on one arm stands for every component of a vector on the other."""
    if tx.rules.vector_logic and is_scalar(value) and isinstance(other, Tensor):
        return Tensor((value,) * len(other.items), other.shape)
    return value


def _either(tx: Translator, condition: Expr, *ends: tuple[Arm, Value]) -> Value:
    (first_arm, first), (second_arm, second) = ends
    first, second = broadcast(tx, first, second), broadcast(tx, second, first)
    storage = widened(tx, "t", storage_for(tx, "t", first), second)
    is_pure = not first_arm.statements and not second_arm.statements
    if is_pure and isinstance(storage, Number) and storage.type is not Type.U64:  # which may need a check
        if_true, if_false = (cast(real(tx, value).expr, storage.type) for value in (first, second))
        return as_member(Number(select(condition, if_true, if_false), storage.weak, storage.natural), enum_of(storage))
    for arm, value in ((first_arm, first), (second_arm, second)):
        with tx.nested(arm):
            assign_at_once(tx, assignments(tx, storage, value))
    return storage
