"""A field's `.grad` and `.dual`: fields of the same layout, which hold its adjoints and its tangents.

Taichi lets a program name `x.grad` before either has a shape, and place the two in any order. They are linked once both
have memory. Kernels read only the linked ones, from the slots `_adjoint` and `_tangent`.
"""

import weakref
from dataclasses import dataclass, field
from typing import Any, ClassVar

ADJOINT, TANGENT = "_adjoint", "_tangent"

#: The fields that hold derivatives, but for those of ndarrays, which Taichi never clears.
linked: dict[str, "weakref.WeakSet[Any]"] = {ADJOINT: weakref.WeakSet(), TANGENT: weakref.WeakSet()}


@dataclass(eq=False)
class Relatives:
    unlinked: dict[str, Any] = field(default_factory=dict)  # its derivatives that have been named, by slot
    wanted: list[str] = field(default_factory=list)  # those that it is to have as soon as it is placed
    primal: Any = None  # the field that it is an unlinked derivative of
    components: "weakref.WeakKeyDictionary[Any, tuple[int, ...]]" = field(default_factory=weakref.WeakKeyDictionary)
    is_derivative: bool = False
    is_component: bool = False


class Differentiable:
    """Mixed into a field of numbers, vectors or matrices, which has the slots."""

    __slots__ = ()
    _has_any: ClassVar[bool] = False  # the program has made some derivative

    def _start_alone(self: Any) -> None:
        self._adjoint = self._tangent = None
        self._relatives = Relatives()

    @property
    def grad(self) -> Any:
        """None for an ndarray with no gradient, or for integers."""
        return self._derivative(ADJOINT)

    @property
    def dual(self) -> Any:
        return self._derivative(TANGENT)

    def _derivative(self: Any, slot: str) -> Any:
        if (found := getattr(self, slot)) is not None or self._is_ndarray or not self._holds_floats:
            return found
        if slot not in self._relatives.unlinked:
            made = self._relatives.unlinked[slot] = self._declare_like()
            made._relatives.primal, made._relatives.is_derivative = self, True
        return self._relatives.unlinked[slot]

    def _provide(self: Any, slot: str) -> None:
        """Gives it this derivative, now or when it is placed."""
        relatives = self._relatives
        if getattr(self, slot) is not None or relatives.is_derivative or relatives.is_component:
            return
        if not self._is_placed:
            relatives.wanted.append(slot)
        elif slot in relatives.unlinked:
            relatives.unlinked[slot]._place(self.snode)
        else:
            self._link(slot, self._allocate_like())

    def _after_placing(self: Any) -> None:
        relatives = self._relatives
        for slot, derivative in list(relatives.unlinked.items()):
            if derivative._is_placed:
                self._link(slot, derivative)
        for slot in relatives.wanted:
            self._provide(slot)
        if relatives.primal is not None and relatives.primal._is_placed:
            relatives.primal._after_placing()

    def _link(self: Any, slot: str, derivative: Any) -> None:
        if (derivative.shape, derivative.offset) != (self.shape, self.offset):
            raise RuntimeError(f"a field of shape {self.shape} cannot have derivatives of shape {derivative.shape}")
        setattr(self, slot, derivative)
        Differentiable._has_any = True
        self._relatives.unlinked.pop(slot, None)
        derivative._relatives.primal, derivative._relatives.is_derivative = None, True
        if not self._is_ndarray:
            linked[slot].add(derivative)
        for component, index in list(self._relatives.components.items()):
            self._adopt(component, index)

    def _adopt(self: Any, component: Any, index: tuple[int, ...]) -> None:
        """A view of one component has views of the same component for its derivatives."""
        self._relatives.components[component] = index
        component._relatives.is_component = True
        for slot in (ADJOINT, TANGENT):
            if (derivative := getattr(self, slot)) is not None:
                setattr(component, slot, derivative.get_scalar_field(*index))
