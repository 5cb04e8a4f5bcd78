"""The tape: a growable stack for each type of number, written as plain IR.

Every integer and bool is held in 64 bits. Floats have stacks of their own, so that a second derivative can follow them
through the tape. A stack that must grow is copied, so a pointer into it is good only until the next push.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lightrt.compiler import ir
from lightrt.compiler.autodiff.memory import allocation_of, copy, dense_array
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, apply, cast, const, fold, product_of

_LEAST_CAPACITY = 256
DOUBLING = const(2)


def tape_array(name: str, type: Type, extents: Sequence[Expr] = ()) -> ir.Array:
    """Room for numbers of this type. `push` and `pop` define its pointer."""
    return dense_array(name, type if type.is_float else Type.I64, extents)


def _mutable(name: str, type: Type) -> Var:
    return Var(f"tape.{name}", type, mutable=True)


@dataclass(frozen=True)
class Stack:
    """`top` and `capacity` count numbers."""

    owner: Var = field(default_factory=lambda: _mutable("owner", Type.PTR))
    data: Var = field(default_factory=lambda: _mutable("data", Type.PTR))
    top: Var = field(default_factory=lambda: _mutable("top", Type.I64))
    capacity: Var = field(default_factory=lambda: _mutable("capacity", Type.I64))

    @property
    def variables(self) -> tuple[Var, ...]:
        return self.owner, self.data, self.top, self.capacity


class Stacks:
    def __init__(self, no_memory: ir.Site, budget: Expr | None = None) -> None:
        """A push that would pass `budget` bytes sets `is_full` and starts again from the bottom. So the program can
        still run to its end, and leave its arrays whole, before it raises."""
        self.by_type = {type: Stack() for type in (Type.F32, Type.F64, Type.I64)}
        self.is_full = _mutable("is_full", Type.BOOL)
        self.budget = budget
        self._no_memory = no_memory

    @property
    def variables(self) -> list[Var]:
        return [var for stack in self.by_type.values() for var in stack.variables]

    @property
    def tops(self) -> list[Var]:
        return [stack.top for stack in self.by_type.values()]

    @property
    def bytes_used(self) -> Expr:
        return fold("add", (apply("mul", stack.top, type.bytes) for type, stack in self.by_type.items()), ZERO)

    def start(self) -> Body:
        return *(ir.Assign(var, const(0, var.type)) for var in self.variables), ir.Assign(self.is_full, FALSE)

    def push(self, arrays: Iterable[ir.Array], growth: Expr = DOUBLING) -> Body:
        """A stack that is too small becomes `growth` times as large as is needed."""
        out = Builder()
        for type, (size, places) in _laid_out(out, arrays).items():
            stack = self.by_type[type]
            out.emit(ir.If(self._lacks(stack, size), self._make_room(type, size, growth)))
            out.emit(
                *_pointers(stack.data, stack.top, type, places), ir.Assign(stack.top, apply("add", stack.top, size))
            )
        return out.arm.body

    def pop(self, arrays: Iterable[ir.Array]) -> Body:
        """The arrays of the latest push, in the same order."""
        out = Builder()
        for type, (size, places) in _laid_out(out, arrays).items():
            stack = self.by_type[type]
            out.emit(
                ir.Assign(stack.top, apply("sub", stack.top, size)), *_pointers(stack.data, stack.top, type, places)
            )
        return out.arm.body

    def read(self, arrays: Iterable[ir.Array], cursors: Mapping[Type, Var]) -> Body:
        """The arrays of the push that began at the cursors, which move on to the next."""
        out = Builder()
        for type, (size, places) in _laid_out(out, arrays).items():
            cursor = cursors[type]
            out.emit(*_pointers(self.by_type[type].data, cursor, type, places))
            out.emit(ir.Assign(cursor, apply("add", cursor, size)))
        return out.arm.body

    def save(self, variables: Sequence[Var], growth: Expr = DOUBLING) -> Body:
        cells = [tape_array(var.name, var.type) for var in variables]
        stores = (ir.Store(cell, (), cast(var, cell.element)) for var, cell in zip(variables, cells, strict=True))
        return *self.push(cells, growth), *stores

    def restore(self, variables: Sequence[Var]) -> Body:
        cells = [tape_array(var.name, var.type) for var in variables]
        loads = (stmt for var, cell in zip(variables, cells, strict=True) for stmt in load_as(var, cell, ()))
        return *self.pop(cells), *loads

    def _lacks(self, stack: Stack, size: Expr) -> Expr:
        return apply("gt", apply("add", stack.top, size), stack.capacity)

    def _make_room(self, type: Type, size: Expr, growth: Expr) -> Body:
        stack, out = self.by_type[type], Builder()
        needed = out.let(apply("add", stack.top, size))
        wanted = apply("max", apply("mul", needed, growth), _LEAST_CAPACITY)
        if self.budget:
            wanted = apply("max", apply("min", wanted, apply("quot", self.budget, type.bytes)), needed)
        owner, new = Var("owner", Type.PTR), dense_array("tape", type, (out.let(stack.top),))
        capacity = out.let(wanted)
        out.emit(allocation_of(replace(new, extents=(capacity,)), self._no_memory, owner))
        out.emit(*copy(new, dense_array("tape", type, new.extents, out.let(stack.data)), rare=True))
        out.emit(ir.Assign(stack.owner, owner), ir.Assign(stack.data, new.data), ir.Assign(stack.capacity, capacity))
        if not self.budget:
            return out.arm.body
        is_past = apply("gt", apply("add", self.bytes_used, apply("mul", size, type.bytes)), self.budget)
        start_again = ir.Assign(self.is_full, TRUE), ir.Assign(stack.top, ZERO)
        return ir.If(is_past, start_again), ir.If(self._lacks(stack, size), out.arm.body)


def load_as(target: Var, array: ir.Array, indices: tuple[Expr, ...]) -> Body:
    """From the tape, where its type may be wider."""
    held = Var(target.name, array.element)
    return ir.Load(held, array, indices), ir.Assign(target, cast(held, target.type))


def _laid_out(out: Builder, arrays: Iterable[ir.Array]) -> dict[Type, tuple[Expr, dict[Expr, Expr]]]:
    """For each type: how many numbers the arrays take, and where each starts, by its pointer."""
    layout: dict[Type, tuple[Expr, dict[Expr, Expr]]] = {}
    for array in arrays:
        size, places = layout.get(array.element, (ZERO, {}))
        layout[array.element] = out.let(apply("add", size, product_of(array.extents))), places | {array.data: size}
    return layout


def _pointers(data: Var, start: Var, type: Type, places: Mapping[Expr, Expr]) -> Iterable[Stmt]:
    for pointer, place in places.items():
        assert isinstance(pointer, Var)
        yield ir.Assign(pointer, apply("offset", data, apply("mul", apply("add", start, place), type.bytes)))
