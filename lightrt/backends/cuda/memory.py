"""Gives device memory to a program's scratch arrays. As on the CPU, the pass memory_planning chooses their cells.

Outside the stages, what would be on a processor's stack is in the workspace, and a cell that grows becomes a cupy
array. So a time loop allocates in its first turn only, and a launch on small arrays never does.

Inside a stage, each thread has its own. What would be on the stack is a local array. Cells are slices of one array,
which the host sizes from what it can foresee, launching fewer threads if they need much. A cell that still proves too
small grows from the device's heap, which raises MemoryError if that is full.
"""

from dataclasses import dataclass, replace

import numpy as np

from lightrt import _native
from lightrt.backends.cpu.unit import TooLarge
from lightrt.backends.cuda import runtime_calls
from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import total_trips
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, apply, const, fold, product_of
from lightrt.compiler.ir.traversal import rewrite, walk
from lightrt.compiler.passes.arraycode.garbage import collect_garbage
from lightrt.compiler.passes.arraycode.memory_planning import plan_scratch

#: In a stage, the number of the thread in its grid.
THREAD = Var("thread", Type.I64)

#: Of the widest element.
ALIGNMENT = 16

#: The driver sets local memory aside for every thread that the GPU can hold, so each gets little.
_LOCAL_BYTES = 2 << 10

#: A thread's cell, for an array whose size only the data knows.
_GUESSED_BYTES = 16 << 10

#: All the cells of a stage's threads take no more than this, unless one block of threads needs more.
_POOL_BYTES = 256 << 20

#: A thread clears an array of this many numbers sooner than a stage of its own could start.
_FEW_NUMBERS = 64


@dataclass(frozen=True)
class Plan:
    body: Body
    cells: frozenset[Var]  # the variables of the host's cells
    threads: dict[Var, Var]  # how many threads a stage may have if it has cells, by the index of its first axis
    scratch_bytes: int


def plan_memory(body: Body, reserved_bytes: int = 0) -> Plan:
    threads: dict[Var, Var] = {}

    def prepare(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Stage):
            return _with_private_memory(stmt, threads)
        return _cleared(stmt) if isinstance(stmt, ir.Allocate) and stmt.zeroed else None

    body = plan_scratch(rewrite(body, prepare), (_native.SCRATCH_BYTES - reserved_bytes) // 2)
    scratch, used = Var("scratch", Type.PTR), reserved_bytes
    places: list[Stmt] = []
    cells: set[Var] = set()

    def place(stmt: Stmt) -> Body | None:
        nonlocal used
        if isinstance(stmt, ir.Stack):
            # At the start, where it keeps no pointer from the host by being in a one-thread stage.
            places.append(ir.Assign(stmt.target, apply("offset", scratch, const(used))))
            cells.update([stmt.target] * stmt.target.mutable)
            used += -(-stmt.bytes // ALIGNMENT) * ALIGNMENT
            return ()
        if isinstance(stmt, ir.Reserve):
            return _new_block(stmt)
        return (stmt,) if isinstance(stmt, ir.Stage) else None

    body = rewrite(body, place)
    if used > _native.SCRATCH_BYTES:
        raise TooLarge("it has thousands of small arrays")
    start = (runtime_calls.find_scratch(scratch), *places) if places else ()
    return Plan(collect_garbage((*start, *body)), frozenset(cells), threads, used)


def _cleared(array: ir.Allocate) -> Body:
    element, index = part_type(array.dtype), Var("k", Type.I64)
    size = product_of(array.extents, const(array.dtype.itemsize // element.bytes))
    flat = ir.Array("new", element, array.data, (size,), (const(element.bytes),), True, frozenset([array.buffer]))
    axes, clear = (ir.Axis(index, ZERO, size),), (ir.Store(flat, (index,), const(0, element)),)
    is_small = isinstance(size, ir.Const) and size.value <= _FEW_NUMBERS
    return replace(array, zeroed=False), ir.For(axes, clear) if is_small else ir.Stage(axes, clear, (), TRUE)


def _new_block(stmt: ir.Reserve) -> Body:
    """The old one is garbage once no pointer reaches it."""
    dtype, buffer = np.dtype(f"{'c' if stmt.item_size > 8 else 'u'}{stmt.item_size}"), ir.Buffer(stmt.data)
    block = ir.Allocate(Var("block", Type.PTR), stmt.data, buffer, dtype, stmt.extents, False, False, stmt.site)
    return block, ir.Assign(stmt.size, product_of(stmt.extents, const(stmt.item_size)))


def _with_private_memory(stage: ir.Stage, threads: dict[Var, Var]) -> Body:
    body = plan_scratch(stage.body, _LOCAL_BYTES)
    reserves = [stmt for stmt in walk(body) if isinstance(stmt, ir.Reserve)]
    if not reserves:
        return (replace(stage, body=body),)

    # Cells trade places, so they all have one size.
    facts = LoopFacts(stage.axes, stage.body)
    largest = fold("max", dict.fromkeys(_most_bytes(facts, each) for each in reserves), ONE)
    size, count, pool = Var("cell.size", Type.I64), Var("threads", Type.I64), Var("cells", Type.PTR)
    cells = [stmt.target for stmt in body if isinstance(stmt, ir.Stack) and stmt.target.mutable]
    # plan_scratch starts each cell with a Stack, and an Assign of its size.
    sizes = [stmt.target for stmt in body[1 : 2 * len(cells) : 2] if isinstance(stmt, ir.Assign)]
    start: list[Stmt] = []
    for number, (data, its_size) in enumerate(zip(cells, sizes, strict=True)):
        place = apply("mul", apply("add", apply("mul", THREAD, len(cells)), number), size)
        start += ir.Assign(data, apply("offset", pool, place)), ir.Assign(its_size, size)

    block = _native.BLOCK_THREADS
    blocks = apply("quot", const(_POOL_BYTES // (len(cells) * block)), size)
    rounded = apply("and", apply("add", apply("min", largest, _POOL_BYTES << 12), ALIGNMENT - 1), -ALIGNMENT)
    extents = (count, const(len(cells)), size)
    threads[stage.axes[0].index] = count
    return (
        ir.Assign(size, rounded),
        ir.Assign(count, apply("min", total_trips(stage.axes), apply("mul", apply("max", blocks, 1), block))),
        ir.Allocate(None, pool, ir.Buffer(pool), np.dtype(np.uint8), extents, False, False, reserves[0].site),
        replace(stage, body=(*start, *body[2 * len(cells) :])),
    )


def _most_bytes(facts: LoopFacts, reserve: ir.Reserve) -> Expr:
    """Any number would be safe here, since a cell that is too small grows."""
    forms = [facts.affine(extent) for extent in reserve.extents]
    if not all(forms):
        return const(_GUESSED_BYTES)
    return product_of((facts.span(form).most for form in forms if form), const(reserve.item_size))
