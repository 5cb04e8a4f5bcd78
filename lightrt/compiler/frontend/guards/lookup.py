"""The steps of a launch's lookup: each fetches one object and guards it. native/launch/captures.h runs them."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from types import CellType
from typing import Any

from lightrt import _native
from lightrt.compiler.frontend.guards.guards import Assumption, Capture, guard_for, guarded
from lightrt.compiler.frontend.guards.objects import is_number
from lightrt.compiler.frontend.guards.state import Identity, State, Variable
from lightrt.compiler.frontend.model.values import ABSENT, Reference


class Lookup:
    def __init__(
        self, arguments: int, is_changing: Callable[[Reference], bool], learnt: dict[Identity, Variable]
    ) -> None:
        self.steps: list[Capture] = []
        self.assumptions: list[Assumption] = []
        self.state = State(learnt)
        self._arguments = arguments
        self._is_changing_unless_state = is_changing
        self._references: dict[Hashable, Reference] = {}
        self._constants: dict[int, Reference] = {}
        self._guarded: set[Hashable] = set()
        for each in learnt.values():
            holder = self.again(each.holder)
            self.state.variables[each.name] = replace(each, holder=holder)
            self.state.holders.setdefault((type(holder.value), each.is_item, each.key), {})
            self.note_holder(holder, each.is_item, each.key)

    def _reference(
        self,
        fetch: int,
        parent: Reference | None,
        holder: object,
        key: Any,
        path: str,
        get: Callable[[], Any],
        is_state: bool = False,
    ) -> Reference:
        memo = (fetch, parent.position if parent else id(holder), key)
        if memo not in self._references:
            is_state |= parent is not None and parent.is_state and fetch == _native.FETCH_TUPLE_ITEM
            inherited = (parent.parameter, parent.is_template) if parent else (None, False)
            position = self._arguments + len(self.steps)
            reference = Reference(position, path, get(), *inherited, is_state, parent, (fetch, holder, key))
            step = Capture(fetch, parent.position if parent else -1, holder, key)
            if reference.value is ABSENT.value:
                self.steps.append(step._replace(guard=_native.GUARD_ABSENT))
            else:
                self._record(step, reference, self._guard_for(reference))
            self._references[memo] = reference
        return self._references[memo]

    def reference_to(self, value: object, path: str) -> Reference:
        """For an object that is the same at every launch."""
        if id(value) not in self._constants:
            self._constants[id(value)] = self._reference(
                _native.FETCH_CELL, None, CellType(value), None, path, lambda: value
            )
        return self._constants[id(value)]

    def again(self, earlier: Reference) -> Reference:
        """The same path as in an earlier translation."""
        if earlier.step is None:
            return earlier
        (fetch, holder, key), parent = earlier.step, earlier.parent and self.again(earlier.parent)
        return self._reference(fetch, parent, holder, key, earlier.path, lambda: earlier.value)

    def _is_changing(self, reference: Reference) -> bool:
        return reference.is_state or self._is_changing_unless_state(reference)

    def specialize(self, reference: Reference) -> Any:
        """The object itself, for code that depends on more than its kind."""
        value = reference.value
        if self._guard_for(reference) in (_native.GUARD_TYPE_KEY, _native.GUARD_FUNCTION) and value is not None:
            self._guard_again(reference, _native.GUARD_CONSTANT if is_number(value) else _native.GUARD_IDENTITY)
        return value

    def _guard_again(self, reference: Reference, guard: int) -> None:
        key = (_native.FETCH_SELF, reference.position, guard)
        if key not in self._guarded:
            self._guarded.add(key)
            step = Capture(_native.FETCH_SELF, reference.position, None, None)
            self._record(step, reference, guard)

    def _guard_for(self, reference: Reference) -> int:
        return guard_for(reference.value, lambda: self._is_changing(reference))

    def _record(self, step: Capture, reference: Reference, guard: int) -> None:
        step, assumption = guarded(step, reference, guard)
        self.steps.append(step)
        self.assumptions.append(assumption)

    def keep_apart(self, groups: list[list[Reference]]) -> None:
        """No array of one group may come to overlap an array of another."""
        positions = tuple(each.position for group in groups for each in group)
        starts = bytes(at == 0 for group in groups for at, _ in enumerate(group))
        if (
            len(groups) > 1
            and (guard := Capture(_native.FETCH_SELF, positions[0], None, starts, _native.GUARD_APART, positions))
            not in self._guarded
        ):
            self._guarded.add(guard)
            self.steps.append(guard)
        shared = "; ".join(" and ".join(each.path for each in group) for group in groups if len(group) > 1)
        self.assumptions.append(Assumption("the arrays that overlap", _native.GUARD_APART, shared or "none", shared))

    def note_holder(self, holder: Reference, is_item: bool, key: Hashable) -> None:
        """Two paths that lead to one variable today may part tomorrow, and two that do not may meet."""
        met = self.state.holders.get((type(holder.value), is_item, key))
        if met is None or holder.position in met:
            return
        first = next((at for at, each in enumerate(met.values()) if each.value is holder.value), len(met))
        guard = Capture(_native.FETCH_SELF, holder.position, None, None, _native.GUARD_ALIAS, tuple(met), first)
        if met and guard not in self._guarded:
            self._guarded.add(guard)
            self.steps.append(guard)
            same = f"the same object as {[*met.values()][first].path!r}" if first < len(met) else "an object apart"
            self.assumptions.append(Assumption(holder.path, _native.GUARD_ALIAS, same, first))
        met[holder.position] = holder
