"""Finds the shadow of an element from integers alone, since the array itself may be gone by the reverse sweep.

Each pointer gets a *position*: the number of a slot, an offset in that, and the size of the array there. A given array
has one slot. An Allocate has one for each of its arrays that can be live at once, and takes a free one each time.
The reverse of an Allocate clears its slot. So shadows share memory just as their arrays could, and a time loop that
makes a new array at each step needs two of them, however long it runs.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import live_after_each
from lightrt.compiler.autodiff.memory import dense_array
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.ir import Apply, Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import FALSE, ZERO, apply, cast, const, fold, is_below, product_of, select
from lightrt.compiler.ir.traversal import rewrite, targets, walk


class Position(NamedTuple):
    slot: Expr = ZERO  # counts from 1
    offset: Expr = ZERO  # in bytes
    size: Expr = ZERO  # in numbers, of the whole allocation; 0 for a given array


@dataclass(frozen=True)
class _Slots:
    """Those of one Allocate, side by side in one `arena`."""

    first: int
    count: int
    older: list[Var]  # the pointers that may still lead into one of them when it runs again
    element: Type
    largest: Var  # the size of its largest array so far
    size: Expr  # of each slot, in the reverse sweep
    arena: Var


class Shadows:
    def __init__(self, region: Region, inputs: Mapping[Var, Expr]) -> None:
        """`inputs` has the shadow of each active input. `body` is the region's, with the positions computed."""
        self._region, self._inputs, memory = region, inputs, region.memory
        self._positions = {origin: Position(const(number)) for number, origin in enumerate(memory.inputs, 1)}
        self._slots: dict[Var, _Slots] = {}
        self._arrays: dict[tuple[object, ...], ir.Array] = {}
        statements = list(walk(region.body))
        allocations = {id(stmt): stmt for stmt in statements if isinstance(stmt, ir.Allocate)}
        live = live_after_each(region.body, allocations, region.call.live)
        pointers = dict.fromkeys(var for stmt in statements for var in targets(stmt) if var.type is Type.PTR)
        first = len(memory.inputs) + 1
        for key, each in allocations.items():
            data, size = each.data, _size_of(each)
            older = [x for x in pointers if x in live[key] and x is not data and data in memory.origins(x)]
            size = size if isinstance(size, ir.Const) else Var("slot.size", Type.I64)
            largest, arena = Var("largest", Type.I64, mutable=True), Var("arena", Type.PTR)
            self._slots[data] = _Slots(first, len(older) + 1, older, part_type(each.dtype), largest, size, arena)
            first += len(older) + 1
        self.body = rewrite(region.body, self._with_positions)

    def position(self, pointer: Expr) -> Position:
        match pointer:
            case Var() if pointer not in self._positions and self._region.memory.origins(pointer):
                slot, offset, size = (Var(f"{pointer.name}.{x}", Type.I64, pointer.mutable) for x in Position._fields)
                return self._positions.setdefault(pointer, Position(slot, offset, size))
            case Var():
                return self._positions.get(pointer, Position())
            case Apply("offset", (start, bytes_)):
                whole = self.position(start)
                return whole._replace(offset=apply("add", whole.offset, bytes_))
            case Apply("select", (condition, first, second)):
                return Position(*map(select, [condition] * 3, self.position(first), self.position(second)))
        return Position()

    def is_in(self, slot: Expr, origin: Var) -> Expr:
        if slots := self._slots.get(origin):
            return is_below(apply("sub", slot, slots.first), const(slots.count))
        return apply("eq", slot, self.position(origin).slot)

    def array(self, array: ir.Array, known: Mapping[Var, Expr]) -> ir.Array:
        """For the reverse sweep, in which each mutable variable is what `known` says."""
        memory = self._region.memory
        origins, position = memory.origins(array.data), self.position(array.data)
        slot, offset, extents, strides = substitute((*position[:2], array.extents, array.strides), known)
        data = self._start(origins[0], slot)
        for origin in origins[1:]:
            data = select(self.is_in(slot, origin), self._start(origin, slot), data)
        data, buffers = apply("offset", data, offset), memory.shadow_buffers(origins)
        made = ir.Array(f"{array.name}.adjoint", array.element, data, extents, strides, array.aligned, buffers)
        return self._arrays.setdefault((array.element, data, extents, strides), made)  # passes tell arrays by identity

    def whole(self, allocation: ir.Allocate, known: Mapping[Var, Expr]) -> ir.Array:
        """The shadow of all that it allocates, as one row."""
        row = dense_array("new", part_type(allocation.dtype), (_size_of(allocation),), allocation.data)
        return self.array(row, known)

    def start(self, allocations: Iterable[Var]) -> Body:
        """For the start of the forward sweep that makes these."""
        return tuple(ir.Assign(self._slots[each].largest, ZERO) for each in allocations)

    def arenas(self, allocations: Iterable[Var]) -> Body:
        """For the start of its reverse sweep."""
        body: list[Stmt] = []
        for origin in allocations:
            slots, [buffer] = self._slots[origin], self._region.memory.shadow_buffers([origin])
            body += [ir.Assign(slots.size, slots.largest)] if isinstance(slots.size, Var) else []
            extents, site = (const(slots.count), slots.size), self._region.call.no_memory
            body.append(ir.Allocate(None, slots.arena, buffer, dtype_of(slots.element), extents, True, False, site))
        return tuple(body)

    def _start(self, origin: Var, slot: Expr) -> Expr:
        if (slots := self._slots.get(origin)) is None:
            return self._inputs[origin]
        if slots.count == 1:
            return slots.arena
        before = product_of((apply("sub", slot, slots.first), slots.size), const(slots.element.bytes))
        return apply("offset", slots.arena, before)

    def _with_positions(self, stmt: Stmt) -> Body | None:
        out = Builder()
        if isinstance(stmt, ir.Assign) and stmt.target.type is Type.PTR:
            target, values = stmt.target, self.position(stmt.value)
        elif isinstance(stmt, ir.Allocate):
            slots, size = self._slots[stmt.data], out.let(_size_of(stmt))
            target, values = stmt.data, Position(self._free_slot(out, slots), ZERO, size)
            out.emit(ir.Assign(slots.largest, apply("max", slots.largest, size)))
        else:
            return None
        values = Position(*map(out.let, values))
        if not target.mutable:
            self._positions[target] = values
        else:
            pairs = zip(self.position(target), values, strict=True)
            out.emit(*(ir.Assign(part, value) for part, value in pairs if isinstance(part, Var)))
        return *out.arm.body, stmt

    def _free_slot(self, out: Builder, slots: _Slots) -> Expr:
        slot: Expr = const(slots.first)
        for _ in slots.older:
            is_taken = fold("or", (apply("eq", self.position(each).slot, slot) for each in slots.older), FALSE)
            slot = out.let(apply("add", slot, cast(is_taken, Type.I64)), "slot")
        return slot


def _size_of(allocation: ir.Allocate) -> Expr:
    return product_of(allocation.extents, const(1 + (allocation.dtype.kind == "c")))
