"""Merge slots, which stand for phi nodes: where paths meet, a value that differs between them is in mutable variables.

A slot has the widest type stored in it. That may come to light only after the slot has been read, further down a
loop, so the function is translated again with the types learnt, until none widens. To be spilled to memory counts
as wider than to be in registers.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from lightrt.compiler import ir
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.storage import assignments, spilled_storage, storage_for, widened
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import (
    ABSENT,
    Conflict,
    Scalar,
    Static,
    Tensor,
    Value,
    View,
)
from lightrt.compiler.ir import Expr, Type, Var


class Kind(NamedTuple):
    """Two values of different kinds share no storage. All numbers are of one kind."""

    dtype_kind: str = ""
    rank: int | None = None


NOTHING = Kind("none")


def kind_of(value: object) -> Kind | None:
    """Of a number, an array or nothing. Widths are left out, since numba's rules may make them agree."""
    if value is ABSENT or (isinstance(value, Static) and value.value is None):
        return NOTHING
    if isinstance(value, View):
        return Kind(value.dtype.kind.replace("u", "i"), len(value.axes))
    return Kind() if isinstance(value, Scalar | Static) and is_scalar(value) else None


@dataclass(eq=False)
class MergeSlot:
    name: str
    storage: Value | None = None  # None until something is stored
    wide: bool = False  # an accumulator across an outermost loop
    in_registers: bool = False  # it must not be spilled
    bound: Var = field(init=False)  # whether anything has been stored at run time
    first_kind: Kind | None = None  # what the name is before a loop that makes it an array of another kind
    kind_before_conflict: Kind | None = None
    skips_first_kind: bool = False  # it holds only the later kind, and the loop's first turn is translated by itself

    # In this translation:
    was_read: bool = False
    was_stored: bool = False
    is_stale: bool = False  # code has been emitted for storage that has since been replaced

    def __post_init__(self) -> None:
        self.bound = Var(f"{self.name}.bound", Type.BOOL, True)

    def make_room(self, tx: Translator, value: Value) -> list[tuple[Var, Expr]]:
        """Widen to hold `value`, and return the assignments that store it."""
        before, value = self.storage, spills.reloaded(tx, value) if self.in_registers else value
        if before is None:
            self.storage = storage_for(tx, self.name, value, self.wide)
        else:
            self.storage = widened(tx, self.name, before, value, self.wide)
        if isinstance(self.storage, Conflict):
            self.kind_before_conflict = self.kind_before_conflict or kind_of(before)
        self.is_stale |= self.storage is not before and (self.was_read or self.was_stored)
        self.was_stored = True
        return assignments(tx, self.storage, value)

    def spill(self, tx: Translator, part: Tensor) -> bool:
        """Moves a part of the storage to memory, if it may. If it does, the translation must start again."""
        if (before := self.storage) is not None and not self.in_registers:
            memory = spilled_storage(tx, self.name, self.wide, part)
            self.storage = spills.with_parts(before, lambda each: memory if each is part else each)
        return self.storage is not before

    def skips(self, value: Value) -> bool:
        return self.skips_first_kind and kind_of(value) == self.first_kind

    def read(self) -> Value | None:
        self.was_read = True
        return self.storage


class Retranslate(Exception):
    """The translation has learnt something that it needed earlier, and has noted it in its MergeSlots."""


def note_change(tx: Translator, local: ast.Name | None) -> None:
    """No syntax shows for certain that this changes the local, yet it needs a merge slot wherever paths meet."""
    if local and local.id in tx.scope.local_names and local not in tx.merge_slots.changed_by_calls:
        tx.merge_slots.changed_by_calls.add(local)
        raise Retranslate


class MergeSlots:
    """Every merge slot of a kernel, kept from one translation to the next."""

    def __init__(self) -> None:
        self._slots: dict[Hashable, MergeSlot] = {}
        self.changed_by_calls: set[ast.Name] = set()  # locals passed by reference or to an atomic, and lists
        #: The shared names that each region changes, which a helper in it may do by any path. See scope.py.
        self.changed_in: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
        self.opaque_getters: set[object] = set()  # properties and the like that do not compile
        self.opaque_helpers: dict[object, str] = {}  # plain Python that does not compile, and why
        self.python_results: dict[Hashable, object] = {}  # of the calls that Python has run, by place and arguments
        self.changed_references: set[Hashable] = set()  # parameters that a helper with several returns assigns to
        self.has_learnt = False  # of a change that this translation has not allowed for
        self._cells: dict[Hashable, str] = {}
        self.is_on_gpu = False  # an earlier translation has met an array that is
        self._buffers: dict[Hashable, ir.Buffer] = {}

    def buffer_at(self, place: Hashable) -> ir.Buffer:
        return self._buffers.setdefault(place, ir.Buffer(object()))

    def at(self, place: Hashable, name: str) -> MergeSlot:
        if (place, name) not in self._slots:
            self._slots[place, name] = MergeSlot(name)
        return self._slots[place, name]

    def names_changed_by_calls(self, node: ast.AST) -> list[str]:
        nodes = syntax.in_scope(node) if self.changed_by_calls else ()
        return [each.id for each in nodes if isinstance(each, ast.Name) and each in self.changed_by_calls]

    def cell_at(self, place: Hashable, name: str) -> str:
        """The shared name of a local that an inner function assigns to."""
        return self._cells.setdefault((place, name), f"{name} (cell {len(self._cells) + 1})")

    def skip_first_kind(self, slot: MergeSlot) -> NoReturn:
        """Resolves the slot's conflict, which it may have handed on to others."""
        slot.skips_first_kind = True
        for each in self._slots.values():
            if isinstance(each.storage, Conflict):
                each.storage = None
        raise Retranslate

    @property
    def is_settled(self) -> bool:
        """Whether the translation so far has used every merge slot at its final type."""
        return not (self.has_learnt or any(slot.is_stale and slot.was_read for slot in self._slots.values()))

    def settle(self) -> bool:
        """As `is_settled`, at the end of a translation. Readies the slots for another."""
        settled = self.is_settled
        if self.has_learnt:  # they may hold the types of values that should have been replaced
            self._slots.clear()
        self.has_learnt = False
        for slot in self._slots.values():
            slot.was_read = slot.was_stored = slot.is_stale = False
        return settled
