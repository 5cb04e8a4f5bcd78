"""Gives memory to the scratch arrays of one function, much as a compiler gives registers to variables.

A small array of constant size has its own part of the stack. Any other takes a *cell*: an address and a size, which
start as a little of the stack, and grow by a Reserve when an array does not fit. Arrays that are never live together
share a cell. So a loop reserves memory in its first turn only, and a launch on small arrays never does.

An array that is carried from turn to turn may still be live when its statement runs again. That statement has several
cells, and takes one that no live pointer points into.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import live_after_each
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import FALSE, ZERO, apply, cast, const, fold, is_below, product_of
from lightrt.compiler.ir.traversal import bodies, rewrite, variables

#: For all the arrays of a function, for one of constant size, and for the start of one cell.
_STACK_BYTES, _MOST_CONSTANT_BYTES, _MOST_CELL_BYTES = 32 << 10, 16 << 10, 2 << 10

_ALIGNMENT = 64


@dataclass(frozen=True)
class _Cell:
    data: Var = field(default_factory=lambda: Var("cell", Type.PTR, mutable=True))
    size: Var = field(default_factory=lambda: Var("cell.size", Type.I64, mutable=True))


def plan_scratch(body: Body, stack_bytes: int = _STACK_BYTES) -> Body:
    """Replaces each Allocate that has no owner. A stage is a function of its own, and is left as it is."""
    statements = list(_outside_stages(body))
    arrays = {id(stmt): stmt for stmt in statements if isinstance(stmt, ir.Allocate) and stmt.owner is None}
    if not arrays:
        return body
    pointees, live_after = _pointees(statements, arrays), live_after_each(body, arrays)
    live = {key: [var for var in pointees if var in live_after[key] and var is not arrays[key].data] for key in arrays}
    conflicts = {key: {other for var in live[key] for other in pointees[var]} for key in arrays}

    users: dict[_Cell, set[int]] = {}
    replacements: dict[int, list[Stmt]] = {}
    for key, array in arrays.items():
        size = _size_of(array)
        is_constant = isinstance(size, ir.Const) and 0 <= size.value <= min(_MOST_CONSTANT_BYTES, stack_bytes)
        if isinstance(size, ir.Const) and is_constant and key not in conflicts[key]:
            stack_bytes -= size.value
            replacements[key] = [ir.Stack(array.data, size.value), *_zeroing(array)]
            continue
        older = [var for var in live[key] if key in pointees[var]]
        free = (
            cell for cell, used in users.items() if not any(key in conflicts[x] or x in conflicts[key] for x in used)
        )
        cell, *spares = itertools.islice(itertools.chain(free, iter(_Cell, None)), len(older) + 1)
        for each in (cell, *spares):
            users.setdefault(each, set()).add(key)
        choice = (ir.If(_is_in_use(cell, older), _swap(cell, spare)) for spare in spares)
        replacements[key] = [*choice, _grow(cell, array), ir.Assign(array.data, cell.data), *_zeroing(array)]

    share = min(stack_bytes // max(len(users), 1), _MOST_CELL_BYTES) // _ALIGNMENT * _ALIGNMENT
    start = (stmt for cell in users for stmt in (ir.Stack(cell.data, share), ir.Assign(cell.size, const(share))))
    return *start, *rewrite(body, lambda stmt: [stmt] if isinstance(stmt, ir.Stage) else replacements.get(id(stmt)))


def _outside_stages(body: Body) -> Iterator[Stmt]:
    for stmt in body:
        yield stmt
        for nested in () if isinstance(stmt, ir.Stage) else bodies(stmt):
            yield from _outside_stages(nested)


def _pointees(statements: list[Stmt], arrays: dict[int, ir.Allocate]) -> dict[Var, set[int]]:
    """The arrays that each variable may point into, anywhere in the function."""
    found: dict[Var, set[int]] = {}
    for key, array in arrays.items():
        found.setdefault(array.data, set()).add(key)
    copies = [stmt for stmt in statements if isinstance(stmt, ir.Assign) and stmt.target.type is Type.PTR]
    has_grown = True
    while has_grown:
        has_grown = False
        for copy in copies:
            reached = {key for var in variables(copy.value) for key in found.get(var, ())}
            if not reached <= found.get(copy.target, set()):
                found.setdefault(copy.target, set()).update(reached)
                has_grown = True
    return found


def _size_of(array: ir.Allocate) -> Expr:
    """In bytes. It is a constant only if it has not wrapped."""
    known = [extent.value for extent in array.extents if isinstance(extent, ir.Const)]
    if len(known) == len(array.extents):
        return const(min(math.prod(known) * array.dtype.itemsize, Type.I64.most))
    return product_of(array.extents, const(array.dtype.itemsize))


def _grow(cell: _Cell, array: ir.Allocate) -> Stmt:
    """The size may have wrapped if an extent is huge, and then the runtime works it out with more care."""
    huge = 1 << (56 // max(len(array.extents), 1))
    may_wrap = apply("ge", fold("or", array.extents, ZERO), huge)
    reserve = ir.Reserve(cell.data, cell.size, array.dtype.itemsize, array.extents, array.site)
    return ir.If(apply("or", may_wrap, apply("gt", _size_of(array), cell.size)), (reserve,))


def _is_in_use(cell: _Cell, pointers: list[Var]) -> Expr:
    offsets = (apply("sub", cast(pointer, Type.I64), cast(cell.data, Type.I64)) for pointer in pointers)
    return fold("or", (is_below(offset, cell.size) for offset in offsets), FALSE)


def _swap(a: _Cell, b: _Cell) -> Body:
    pairs = [(x, y, Var("held", x.type)) for x, y in ((a.data, b.data), (a.size, b.size))]
    return tuple(stmt for x, y, held in pairs for stmt in (ir.Assign(held, x), ir.Assign(x, y), ir.Assign(y, held)))


def _zeroing(array: ir.Allocate) -> list[Stmt]:
    if not array.zeroed:
        return []
    element, index = part_type(array.dtype), Var("k", Type.I64)
    count = product_of(array.extents, const(array.dtype.itemsize // element.bytes))
    flat = ir.Array("new", element, array.data, (count,), (const(element.bytes),), True, frozenset([array.buffer]))
    return [ir.For((ir.Axis(index, ZERO, count),), (ir.Store(flat, (index,), const(0, element)),))]
