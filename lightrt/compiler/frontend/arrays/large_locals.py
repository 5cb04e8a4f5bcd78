"""Subscripts of a vector or a matrix that is large enough for a computed index to be better served by memory.

components.py defines what a subscript means, with a select for each component. This gives the same results.
"""

import ast
import math
from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.definition import Annotation
from lightrt.compiler.frontend.arrays import components, tables
from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.arrays.components import Selection
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.merges import Retranslate
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.scalars import real
from lightrt.compiler.frontend.core.scope import Bindings
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import Spilled, Tensor, Value
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import ZERO, apply, const, is_below, select
from lightrt.language.elements import MatrixType

#: Up to a vector of 4 and a 3x3 matrix, selects are few, and leave the loop around them fit to be vectorised.
_LONGEST_SELECTED, _MOST_SELECTED = 4, 9

Put = Callable[[Value], None]


def takes(whole: Tensor | Spilled, selection: Selection) -> bool:
    if isinstance(whole, Spilled):
        return True
    is_large = max(whole.shape) > _LONGEST_SELECTED or math.prod(whole.shape) > _MOST_SELECTED
    return is_large and bool(whole.items) and selection.is_computed


def as_declared(value: Value, annotation: Annotation) -> Value:
    """Says of a local or a struct's member that it would be converted back if a store widened it."""
    if isinstance(value, Spilled) and isinstance(annotation, MatrixType) and annotation.dtype is not None:
        return replace(value, keeps_type=True)
    return value


def select_from(
    tx: Translator, node: ast.expr, whole: Tensor | Spilled, put: Put, selection: Selection
) -> tuple[Value, Put]:
    """What `node` selects of `whole`, and how to replace that. `put` replaces the whole."""
    root, stores = syntax.root_of(node), tx.spills.stores
    if isinstance(whole, Tensor) and isinstance(getattr(node, "ctx", None), ast.Store):
        whole = _spilled(tx, whole)
    owner = whole

    def put_part(new: Value) -> None:
        target = owner if isinstance(owner, Spilled) else _spilled(tx, owner)
        if selection.is_computed:
            tx.spills.computed_stores += 1
            tx.spills.indexed.add(root)
        if isinstance(new, Spilled) and new.is_row and new.array is target.array:  # it has been changed in place
            put(replace(target, like=new.like, known=()))
            return
        if stores != tx.spills.stores:  # the rest of the statement may have changed it
            target = replace(target, known=())
        changed = _stored(tx, target, selection, spills.reloaded(tx, new))
        if changed.known and all(changed.known) and not (target.known and all(target.known)):
            tx.spills.overwritten.add(root)
        put(changed)

    source = owner if isinstance(owner, Spilled) else tables.table_of(tx, owner, root)
    if source is None:
        assert isinstance(owner, Tensor)
        return selection.gathered(lambda position: components.picked(tx, owner, position)), put_part
    if selection.row is not None and selection.is_computed:
        # A row stays in memory, so that it can take a computed index in its turn. A table must never be written.
        start = _in_range(tx, source, selection.row, ZERO)
        is_lent = source.is_lent or source is not owner
        return replace(source, shape=selection.shape, start=start, known=(), is_lent=is_lent), put_part
    return selection.gathered(lambda at: spills.load(tx, source, _in_range(tx, source, at, ZERO))), put_part


def _spilled(tx: Translator, whole: Tensor) -> Spilled:
    typed = with_default_type(tx, whole) if tx.scope.has_typed_locals else whole
    assert isinstance(typed, Tensor)
    like = spills.kind_of(tx, typed)
    return spills.spill(tx, typed, like) if like else _spilled(tx, tensors.tensor(tx, whole.shape, typed.items))


def _in_range(tx: Translator, whole: Spilled, position: Expr, otherwise: Expr) -> Expr:
    """A wrong index that is not checked reads the first component and writes none, as it does in registers."""
    least, most = tx.intervals.of(position) or (-1, -1)
    if not (tx.dialect.check_bounds or 0 <= least <= most < whole.size):
        # As a Modulo, this is left out of the iterations of a loop that stay in range.
        size, position = const(whole.size), tx.let(position)
        general = select(is_below(position, size), position, apply("sub", otherwise, whole.start))
        tx.emit(guard := ir.Modulo(Var("k", Type.I64), position, size, general))
        position = guard.target
    return tx.let(apply("add", whole.start, position))


def _stored(tx: Translator, whole: Spilled, selection: Selection, value: Value) -> Spilled:
    given = tensors.spread(tx, value, selection.shape) if selection.shape else (snapshot(tx, value),)
    *numbers, old = tensors.tensor(tx, (), (*given, whole.like)).items
    if whole.keeps_type or tx.scope.has_typed_locals:
        numbers, old = [typed_like(tx, each, whole.like) for each in numbers], whole.like
    like = spills.kind_of(tx, Tensor((old, *numbers), ()))
    assert like
    if like.type is not whole.like.type or whole.is_lent:
        whole = spills.spill(tx, whole, like)

    is_alike = like.weak == whole.like.weak
    known: list[Value | None] = [*whole.known] if whole.known and is_alike else [None] * whole.size
    spare = apply("sub", whole.array.extents[0], 1)
    for position, number in zip(selection.positions, (snapshot(tx, each) for each in numbers), strict=True):
        tx.emit(ir.Store(whole.array, (_in_range(tx, whole, position, spare),), real(tx, number).expr, is_local=True))
        if isinstance(position, ir.Const):
            known[position.value] = number
    tx.spills.stores += 1
    like = replace(like, expr=whole.like.expr)
    return replace(whole, like=like, known=() if selection.is_computed or whole.is_row else tuple(known))


def keep_loop_parallel(tx: Translator, loop: ast.For, before: Bindings) -> None:
    """Keeps in registers what an outermost loop inherits and changes, unless it stores into that by a computed index.

    Only there can the passes see a reduction, or that each iteration overwrites every component before it reads any.
    """
    for name in () if tx.loop_depth else before.keys() & tx.scope.changed_in(tx, loop):
        slot = tx.scope.merge_slots[name]
        if any(spills.parts_in(slot.storage)):
            uses = {each for each in syntax.in_scope(loop) if isinstance(each, ast.Name) and each.id == name}
            if uses.isdisjoint(tx.spills.indexed) or not uses.isdisjoint(tx.spills.overwritten):
                slot.storage, slot.in_registers = None, True
                raise Retranslate
