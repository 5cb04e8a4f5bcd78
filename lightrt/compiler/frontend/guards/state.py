"""State: the attributes, globals, cells and items that a launch assigns to.

A variable is known by the object that holds it and its key, so every path to it leads to the same one. That a launch
assigns to it comes to light only at the assignment, perhaps after a read. The function is then translated again, with
the variable known from the start.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.model.values import Reference, Value

Identity = tuple[int, bool, Hashable]


@dataclass(frozen=True)
class Variable:
    """`holder[key]` if it `is_item`, and otherwise an attribute. A global is an item, and a cell has an attribute."""

    holder: Reference
    is_item: bool
    key: Hashable
    name: str  # never an identifier, so that it can stand among a function's locals

    @property
    def identity(self) -> Identity:
        return id(self.holder.value), self.is_item, self.key


def _no_translator(name: str) -> Value:
    raise AssertionError("the translator says what a variable holds")


@dataclass
class State:
    """Of one translation, with the launches in it."""

    learnt: dict[Identity, Variable]  # kept from one translation to the next
    variables: dict[str, Variable] = field(default_factory=dict)  # those known at the start, with this one's references
    current: Callable[[str], Value] = _no_translator  # what a variable holds at the code being translated
    #: For each type of holder and key that a variable has, the holders of that kind that have been met.
    holders: dict[tuple[type, bool, Hashable], dict[int, Reference]] = field(default_factory=dict)
    assignments: list[ir.SetState] = field(default_factory=list)

    @property
    def is_settled(self) -> bool:
        return len(self.learnt) == len(self.variables)

    @property
    def slot_count(self) -> int:
        """Of the block that native/exec/state.h describes."""
        last = self.assignments[-1] if self.assignments else None
        return (
            last.first_slot + len(last.value.slots)
            if last
            else _native.STATE_VARIABLES + len(self.variables)
            if self.variables
            else 0
        )

    def learn(self, holder: Reference, is_item: bool, key: Hashable, path: str) -> str:
        """Returns the variable's name."""
        taken = {each.name for each in self.learnt.values()}
        while path in taken:
            path += "'"
        variable = Variable(holder, is_item, key, path)
        return self.learnt.setdefault(variable.identity, variable).name

    def find(self, holder: object, is_item: bool, key: Hashable) -> str | None:
        variable = self.learnt.get((id(holder), is_item, key))
        return variable.name if variable and variable.name in self.variables else None

    def assignment(self, name: str, value: ir.Output) -> ir.SetState:
        made = ir.SetState(name, list(self.variables).index(name), len(self.assignments), self.slot_count, value)
        self.assignments.append(made)
        return made
