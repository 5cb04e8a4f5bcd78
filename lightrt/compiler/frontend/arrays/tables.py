"""A large vector in registers that a loop reads by a computed index is copied to a table, outside the loop."""

import ast
from collections.abc import Hashable, Iterator

from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.merges import Retranslate
from lightrt.compiler.frontend.core.scalars import real
from lightrt.compiler.frontend.core.scope import Merged
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Spilled, Tensor
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir import Var
from lightrt.compiler.ir.builder import Arm
from lightrt.compiler.ir.traversal import assigned, variables


def table_of(tx: Translator, whole: Tensor, root: ast.Name | None) -> Spilled | None:
    """`whole` is reached from the name `root`. None if a table would be filled again for each read."""
    if not tx.loop_depth:
        return None
    binding = tx.scope.bindings.get(root.id) if root else None
    key: Hashable = (whole, id(binding))
    if key in tx.spills.tables and any(arm is tx.spills.tables[key][0] for arm in _open_arms(tx)):
        return tx.spills.tables[key][1]

    needed = set(variables(*(real(tx, item).expr for item in whole.items)))
    if any(var.mutable for var in needed):
        if not (root and isinstance(binding, Merged)):
            return None
        if root.id in tx.scope.merge_slots:  # the loop may change it, so it has to live in memory itself
            if binding.slot is tx.scope.merge_slots[root.id] and binding.slot.spill(tx, whole):
                raise Retranslate
            return None
    with tx.nested(home := _outermost_with(tx, needed)):
        uniform = tensors.tensor(tx, whole.shape, whole.items)
        like = spills.kind_of(tx, uniform)
        assert like
        table = spills.spill(tx, uniform, like)
    tx.spills.tables[key] = home, table, binding
    return table


def _open_arms(tx: Translator) -> Iterator[Arm]:
    """From the innermost out. A statement that is added to one of them comes before the rest of them."""
    arm = tx.arm
    while arm.outer:
        yield arm
        arm = arm.outer


def _outermost_with(tx: Translator, needed: set[Var]) -> Arm:
    needed = needed.difference(tx.captures.inputs.wholes)
    arms = list(_open_arms(tx))
    defined = [needed & {*arm.given, *assigned(arm.statements)} if needed else needed for arm in arms]
    if needed.difference(*defined):
        return tx.arm
    return next((arm for arm, found in zip(arms, defined, strict=True) if found), arms[-1])
