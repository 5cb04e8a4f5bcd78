"""The names of one function being translated: what each means here, on this path through the code.

Beside its locals a scope holds the *shared names*, which any function may change: the launch's state, and locals that
an inner function assigns to. They pass into each inlined call and back out. No syntax shows which of them a branch or
a loop changes, so each such *region* learns that, and the function is translated again.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

from lightrt.compiler import ir
from lightrt.compiler.definition import Annotation, Definition
from lightrt.compiler.errors import Location
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.merges import NOTHING, MergeSlot, kind_of
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.storage import assign_at_once, spilled_like
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import (
    Conflict,
    Dict,
    Instance,
    Number,
    Sequence,
    Spilled,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
    is_in_memory,
)
from lightrt.compiler.ir.builder import Diverged
from lightrt.compiler.ir.operations import FALSE, TRUE, apply
from lightrt.compiler.ir.traversal import variables
from lightrt.compiler.source import Source

_STILL_OF_ITS_FIRST_KIND = (
    "{!r} is compiled as the array that its loop makes of it, but no turn of the loop has assigned it. "
    "Start it as an array of that dtype and rank"
)


@dataclass(frozen=True)
class Merged:
    """The name's value depends on the path taken, so it is whatever its merge slot holds."""

    slot: MergeSlot
    certain: bool  # that every path has assigned it


@dataclass(frozen=True)
class Unmerged:
    """The name's merge slot does not hold this value, so it lasts only until paths meet.

    It is the 0 of `s = 0` before a loop that adds arrays to `s`. The loop's first turn is translated by itself.
    """

    value: Value
    certain: ClassVar[bool] = False


Bindings = dict[str, Value | Merged | Unmerged]


@dataclass
class Jump:
    """The target of `break`, `continue` or a helper's `return`, and the bindings on each path that reaches it."""

    label: ir.Label
    paths: list[Bindings] = field(default_factory=list)


def refuse_iterator(tx: Translator, value: Value) -> None:
    """An iterator here has no state, which shows as soon as it has a name and can be used twice."""
    if isinstance(value, Sequence | Tuple) and value.is_iterator:
        raise tx.unsupported("keeping an iterator or a generator in a variable")


def is_shared(name: str) -> bool:
    return not name.isidentifier()


def _outside_a_function(*_: object) -> None:
    raise AssertionError("whoever enters a function says what its `return` does")


@dataclass
class Scope:
    """Along a straight path a name is bound to its very value, so constants, views and exact types carry on.
    Inside a branch or a loop each assignment also goes to the name's merge slot, to be read where paths meet.
    Stores that nobody reads are removed later."""

    source: Source
    local_names: frozenset[str]
    outer: Callable[[str], Value]  # looks up any other name
    on_return: Callable[[Value], None] = _outside_a_function
    assign_outer: Callable[[str, Value], None] = _outside_a_function  # for a name that is global or nonlocal
    cells: dict[str, str] = field(default_factory=dict)  # the shared name of each local that has one
    caller: Location | None = None
    definition: Definition | None = None
    is_internal: bool = False  # one of the compiler's own helpers, whose lines the user is never shown

    has_typed_locals: bool = False  # each keeps its first type, and ends with the block that made it
    is_plain_python: bool = False  # an undecorated function that a Taichi kernel calls

    assigned_midway: frozenset[str] = frozenset()  # by an expression, not a statement

    bindings: Bindings = field(default_factory=dict)
    merge_slots: dict[str, MergeSlot] = field(default_factory=dict)
    declared: dict[str, Annotation] = field(default_factory=dict)
    aliases: dict[str, ast.expr] = field(default_factory=dict)  # see assignment/aliases.py
    loops: list[tuple[Jump, Jump]] = field(default_factory=list)  # break and continue
    next_loop_is_parallel: bool | None = None

    def lookup(self, tx: Translator, name: str) -> Value:
        if name not in (self.bindings if self.has_typed_locals else self.local_names):
            return self.outer(name)
        return tx.scope.read(tx, self.cells[name]) if name in self.cells else self.read(tx, name)

    def read(self, tx: Translator, name: str, may_conflict: bool = False) -> Value:
        binding = self.bindings.get(name) or tx.initial_value(name)
        if binding is None:
            raise tx.error(f"local variable {name!r} is read before anything is assigned to it")
        if not isinstance(binding, Merged):
            return binding.value if isinstance(binding, Unmerged) else binding
        value = binding.slot.read()
        if not binding.certain:
            unbound = TRUE if value is None else apply("not", binding.slot.bound)
            if binding.slot.skips_first_kind:
                tx.raise_if(unbound, TypeError, _STILL_OF_ITS_FIRST_KIND.format(name))
            tx.raise_if(unbound, UnboundLocalError, f"local variable {name!r} has no value yet")
        assert value is not None
        if isinstance(value, Conflict) and binding.slot.first_kind and not binding.slot.skips_first_kind:
            tx.merge_slots.skip_first_kind(binding.slot)
        if may_conflict:
            return value
        if isinstance(value, Conflict) and value.suits_numba:
            raise tx.unsupported(f"{name!r}, which is {value.reason},")
        if isinstance(value, Conflict):
            raise tx.error(f"{name!r} cannot be compiled to one type: it is {value.reason}")
        return value

    def bind(self, tx: Translator, name: str, value: Value) -> None:
        if name in self.cells:
            tx.scope.bind_shared(tx, self.cells[name], value)
        elif name in self.local_names:
            self._bind(tx, name, value)
        else:
            self.assign_outer(name, value)

    def expect_change(self, tx: Translator, name: str) -> None:
        for region in tx.regions:
            tx.merge_slots.has_learnt |= name not in tx.merge_slots.changed_in[region]
            tx.merge_slots.changed_in[region][name] = None

    def bind_shared(self, tx: Translator, name: str, value: Value) -> bool:
        """False if a region around here did not expect that. This translation then goes on only to learn more."""
        self.expect_change(tx, name)
        if is_expected := not (tx.regions and tx.merge_slots.has_learnt):
            self._bind(tx, name, value)
        return is_expected

    def _bind(self, tx: Translator, name: str, value: Value) -> None:
        refuse_iterator(tx, value)
        slot = self.merge_slots.get(name)
        if slot is None:
            self.bindings[name] = snapshot(tx, value, name)
            return
        if slot.skips(value):
            self._bind_unmerged(tx, name, value)
            return
        value = spilled_like(tx, slot.storage, value)
        pairs = slot.make_room(tx, value)
        if any(target in variables(expr) for target, expr in pairs):
            # An update stays in the form `s = s + x`, in which a reduction can be recognised.
            self.bindings[name] = Merged(slot, certain=True)
        else:
            value = self.bindings[name] = snapshot(tx, value, name)
            pairs = slot.make_room(tx, value)
        assign_at_once(tx, [*pairs, (slot.bound, TRUE)])

    def _bind_unmerged(self, tx: Translator, name: str, value: Value) -> None:
        self.bindings[name] = Unmerged(snapshot(tx, value, name))
        tx.emit(ir.Assign(self.merge_slots[name].bound, FALSE))

    def needs_first_turn(self, names: Iterable[str]) -> bool:
        return any(isinstance(self.bindings.get(name), Unmerged) for name in names)

    def note_changes_of_kind(self, before: Bindings) -> None:
        """At the end of a loop's body. It comes to matter only if such a name is read where paths have met."""
        for name, slot in self.merge_slots.items():
            first, later = kind_of(before.get(name)), self.bindings.get(name)
            if isinstance(before.get(name), Merged):  # an outer loop brings it here
                first = slot.kind_before_conflict
            if first == NOTHING:  # a local that does this is left to numba, which can also hold it if no turn runs
                has_changed = is_shared(name) and kind_of(later) not in (None, NOTHING)
            else:
                has_changed = first is not None and isinstance(later, View) and first != kind_of(later)
            if has_changed:
                slot.first_kind = slot.first_kind or first

    @contextmanager
    def diverging(self, tx: Translator, node: ast.AST | None, only_shared: bool = False) -> Iterator[tuple[str, ...]]:
        """Give merge slots to the names that `node` assigns, if they have none yet, and yield those names."""
        if node is None:
            yield ()
            return
        region = (tx.trail, node)
        # An earlier translation may have met this region without those that are around it now.
        for name in tuple(tx.merge_slots.changed_in.get(region, ())):
            self.expect_change(tx, name)
        shared = () if tx.merge_slots.has_learnt else tx.merge_slots.changed_in.get(region, ())
        names = (*(() if only_shared else self.changed_in(tx, node)), *shared)
        new = [name for name in names if name not in self.merge_slots]
        for name in new:
            if name not in self.bindings and (initial := tx.initial_value(name)):
                self.bindings[name] = initial
            self._move_in(tx, name, tx.merge_slots.at(region, name))
        try:
            with tx.setting(regions=(*tx.regions, region)):
                yield names
        finally:
            for name in new:
                del self.merge_slots[name]

    @property
    def shared(self) -> Bindings:
        return {name: each for name, each in self.bindings.items() if is_shared(name)}

    @contextmanager
    def called_by(self, caller: Scope) -> Iterator[None]:
        self.bindings |= caller.shared
        self.merge_slots |= {name: each for name, each in caller.merge_slots.items() if is_shared(name)}
        yield
        caller.bindings |= self.shared

    def changed_in(self, tx: Translator, node: ast.AST) -> tuple[str, ...]:
        """`v[0] = x` changes the local v if that is a vector, but not if it is an array. Nor does `v += x`."""
        in_place = {name for name in syntax.names_only_augmented(node) if isinstance(self._held(name), View)}
        names = [name for name in syntax.assigned_names(node) if name not in in_place and name in self.local_names]
        in_part = syntax.names_changed_in_part(node)
        names += (name for name in in_part if isinstance(self._held(name), Tensor | Spilled | Struct | Dict | Instance))
        names += tx.merge_slots.names_changed_by_calls(node)
        for name in names:  # which grows, since an alias may stand for another
            if name in self.aliases and (root := syntax.root_of(self.aliases[name])) and root.id not in names:
                names += [root.id] * isinstance(
                    self._held(root.id), Number | Tensor | Spilled | Struct | Tuple | Instance
                )
        if self.has_typed_locals:
            names = [name for name in names if (held := self._held(name)) and not is_in_memory(held)]
        return tuple(name for name in dict.fromkeys(names) if name not in self.cells)

    def _held(self, name: str) -> Value | None:
        binding = self.bindings.get(name)
        if isinstance(binding, Unmerged):
            return binding.value
        return binding.slot.storage if isinstance(binding, Merged) else binding

    @contextmanager
    def block(self) -> Iterator[None]:
        """The body of a branch or a loop."""
        outer = set(self.bindings) if self.has_typed_locals else None
        try:
            yield
        finally:
            if outer is not None:
                self.bindings = {name: each for name, each in self.bindings.items() if name in outer}
                self.declared = {name: each for name, each in self.declared.items() if name in outer}
                self.aliases = {name: each for name, each in self.aliases.items() if name in outer}

    def _move_in(self, tx: Translator, name: str, slot: MergeSlot) -> None:
        self.merge_slots[name] = slot
        binding, value = self.bindings.get(name), self._held(name)
        if value is None:
            tx.emit(ir.Assign(slot.bound, FALSE))
            return
        if slot.skips(value) and not isinstance(binding, Merged):
            self._bind_unmerged(tx, name, value)
            return
        if self.has_typed_locals:
            value = with_default_type(tx, value)
        bound = binding.slot.bound if isinstance(binding, Merged) and not binding.certain else TRUE
        if isinstance(binding, Merged):
            binding.slot.read()
        if bound is TRUE or not any(spills.parts_in(value)):
            assign_at_once(tx, [*slot.make_room(tx, value), (slot.bound, bound)])
            return
        with tx.nested() as arm:  # with no value it has no memory either, which a copy would read
            assign_at_once(tx, slot.make_room(tx, value))
        tx.emit(ir.If(bound, arm.body), ir.Assign(slot.bound, bound))

    def widen_accumulators(self, tx: Translator, loop: ast.AST) -> None:
        """One that starts from a literal and runs across an outermost loop is 64-bit."""
        for name in (
            syntax.updated_names(loop).union(tx.merge_slots.names_changed_by_calls(loop))
            & self.merge_slots.keys() - self.declared.keys()
        ):
            start = self._held(name)
            if isinstance(start, Tensor) and start.items:
                start = start.items[0]
            if isinstance(start, Static) or getattr(start, "weak", False):
                self.merge_slots[name].wide = True

    def merge_at_head(self, names: Iterable[str]) -> None:
        """At the head of a loop, these may have been assigned by an earlier iteration."""
        self.meet([self.bindings], names)

    def meet(self, paths: list[Bindings], differing: Iterable[str] = ()) -> None:
        """Carry on from wherever these paths arrive."""
        if not paths:
            raise Diverged
        first, *others = paths
        names = dict.fromkeys(differing)
        for path in others:
            names |= dict.fromkeys(name for name in first | path if first.get(name) is not path.get(name))
        self.bindings = dict(first)
        for name in names:
            if self.has_typed_locals and name not in self.merge_slots:
                self.bindings.pop(name, None)  # it belongs to a block that a jump has left
                continue
            certain = all(name in path and getattr(path[name], "certain", True) for path in paths)
            self.bindings[name] = Merged(self.merge_slots[name], certain)

    def jump(self, tx: Translator, to: Jump) -> None:
        to.paths.append(dict(self.bindings))
        tx.leave(ir.Exit(to.label))
