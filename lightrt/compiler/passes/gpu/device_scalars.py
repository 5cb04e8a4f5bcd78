"""Keeps on the GPU the numbers that a batch passes from one launch to another, so that the host need not wait for them.

Such a number travels through a *cell* of device memory. A launched program is given the cell's address, and loads its
argument or stores its result there. The batch does the same, so to the partition these are values from memory like any
other: it computes with them on the device, and waits only where the host must know one.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.dependence import computed_from
from lightrt.compiler.analysis.effects import buffers_in
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import ZERO, const
from lightrt.compiler.ir.outputs import context_slots, parts_of
from lightrt.compiler.ir.traversal import assigned, rewrite, targets, variables, walk

#: A cell is written only just before the one variable that is loaded from it is defined.
CELLS = frozenset([ir.Buffer("cells")])

_NOTHING = ir.Output("constant")
_OBJECTS = ("array", "object", "reference")

#: A Return's number and a slot of its result. _WHICH stands for the number itself.
_Place = tuple[int, int]
_WHICH = (-1, 0)


def runs_on_gpu(launch: ir.Launch) -> bool:
    """In a batch that has arrays there."""
    return any(map(buffers_in, (*launch.arguments, *launch.program.results)))


def returns_numbers(program: ir.Program) -> bool:
    return any(any(_are_numbers(each)) for each in program.results)


def keep_scalars_on_device(body: Body) -> Body:
    """It should go through remove_dead_code afterwards."""
    launches = [stmt for stmt in walk(body) if isinstance(stmt, ir.Launch) and runs_on_gpu(stmt)]
    variant = functools.cache(_variant)
    sources = {stmt.target for stmt in walk(body) if isinstance(stmt, ir.Load)}
    sources.update(var for each in launches for var in _results(each, variant(each.program, ()).kept))
    # A launch's other results do not follow from its arguments on the device, so they are left out of the flow.
    on_device = computed_from(sources, rewrite(body, lambda stmt: () if isinstance(stmt, ir.Launch) else None))
    cells: dict[Expr, Var] = {}  # that already hold these variables
    fused: dict[ir.Program | None, ir.Program] = {}

    def visit(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Assign) and not stmt.target.mutable and stmt.value in cells:
            cells[stmt.target] = cells[stmt.value]
        if not (isinstance(stmt, ir.Launch) and runs_on_gpu(stmt)):
            return None
        slots = [slot for each in stmt.arguments for slot in context_slots(each)]
        given = tuple(at for at in _passed_by_value(stmt) if not on_device.isdisjoint(variables(slots[at])))
        made, before = variant(stmt.program, given), list[Stmt]()
        fused[stmt.program] = made.program
        for at in given:
            value, slots[at] = slots[at], cells.get(slots[at]) or _new_cell(before)
            before += [ir.Store(_cell(slots[at], value.type), (ZERO,), value)] * (value not in cells)
        kept = _results(stmt, made.kept)
        cells.update((var, _new_cell(before)) for var in kept)
        buffers = frozenset(buffer for each in stmt.arguments for buffer in buffers_in(each))
        unread = {var: replace(var) for var in kept}
        results = tuple(tuple(unread.get(var, var) for var in each) for each in stmt.results)
        launch = replace(
            stmt,
            program=made.program,
            arguments=(ir.Output("tuple", (*slots, *(cells[var] for var in kept)), buffers=buffers),),
            which=unread.get(stmt.which, stmt.which),
            results=results + ((),) * (len(made.program.results) - len(results)),
            fused_in=fused.get(stmt.fused_in),
        )
        return *before, launch, *(ir.Load(var, _cell(cells[var], var.type), (ZERO,)) for var in kept)

    return rewrite(body, visit)


def _new_cell(statements: list[Stmt]) -> Var:
    statements.append(ir.Stack(address := Var("cell", Type.PTR), 8))
    return address


def _cell(address: Expr, type: Type) -> ir.Array:
    return ir.Array("cell", type, address, (const(1),), (const(8),), True, CELLS)


def _results(launch: ir.Launch, places: tuple[_Place, ...]) -> list[Var]:
    return [launch.which if (number, at) == _WHICH else launch.results[number][at] for number, at in places]


def _passed_by_value(launch: ir.Launch) -> Iterator[int]:
    """The positions of the inputs that the launched program could as well load. The host must know an array's."""
    if any(isinstance(stmt, ir.RawLaunch) for stmt in launch.program.body):
        return
    slots = ((each, slot) for each in launch.arguments for slot in context_slots(each))
    for at, (argument, slot) in enumerate(slots):
        if slot.type.is_float or (slot.type is not Type.PTR and not buffers_in(argument)):
            yield at


def _are_numbers(output: ir.Output) -> list[bool]:
    """For each slot, whether it is of a number that the program returns. What it assigns to objects is the host's."""
    if not output.items:
        return [output.kind not in _OBJECTS] * len(output.slots)
    returned = output.items[:1] if output.kind == "state" else output.items
    flags = [flag for item in returned for flag in _are_numbers(item)]
    return flags + [False] * (len(output.slots) - len(flags))


@dataclass(frozen=True)
class _Variant:
    program: ir.Program  # its inputs end with a cell for each of `kept`
    kept: tuple[_Place, ...]


def _variant(program: ir.Program, given: tuple[int, ...]) -> _Variant:
    """The inputs at the positions `given` come in cells."""
    if not (given or returns_numbers(program)):
        return _Variant(program, ())
    inputs = [Var(f"{var.name}.cell", Type.PTR) if at in given else var for at, var in enumerate(program.inputs)]
    loads = (ir.Load(program.inputs[at], _cell(inputs[at], program.inputs[at].type), (ZERO,)) for at in given)
    body = (*loads, *program.body)
    returns = [stmt for stmt in walk(body) if isinstance(stmt, ir.Return)]
    kept = {place: Var("result.cell", Type.PTR) for place in _kept(program, body, returns)}
    # Where the device chooses among Returns, all is in cells, so that the host has nothing to learn.
    is_silent = bool(kept) and len(returns) > 1

    def visit(stmt: Stmt) -> Body | None:
        if not isinstance(stmt, ir.Return):
            return None
        values = {(stmt.number, at): slot for at, slot in enumerate(stmt.output.slots)}
        left = tuple(const(0, slot.type) if place in kept else slot for place, slot in values.items())
        stored = (item for item in {**values, _WHICH: const(stmt.number)}.items() if item[0] in kept)
        stores = (ir.Store(_cell(kept[place], value.type), (ZERO,), value) for place, value in stored)
        if is_silent:
            return *stores, ir.Return(len(program.results), _NOTHING)
        return *stores, replace(stmt, output=replace(stmt.output, slots=left))

    made = replace(
        program,
        inputs=(*inputs, *kept.values()),
        body=rewrite(body, visit),
        results=(*program.results, *[_NOTHING] * is_silent),
        options=replace(program.options, returns_to_batch=True),
    )
    return _Variant(made, tuple(kept))


def _kept(program: ir.Program, body: Body, returns: list[ir.Return]) -> list[_Place]:
    """Which results go in cells. A number that plainly follows from the arguments alone stays with the host."""
    if len(returns) == 1:
        [only], sources = returns, {var for var in assigned(body) if var.mutable}
        for stmt in walk(body):
            sources.update(targets(stmt) if isinstance(stmt, ir.Load | ir.Update | ir.Launch) else ())
        on_device = computed_from(sources, body)
        numbers = itertools.compress(enumerate(only.output.slots), _are_numbers(only.output))
        return [(only.number, at) for at, slot in numbers if not on_device.isdisjoint(variables(slot))]
    places = [(number, at) for number, each in enumerate(program.results) for at in range(len(each.slots))]
    kinds = {part.kind for each in program.results for part in parts_of(each)}
    return [*places, _WHICH] if places and kinds.isdisjoint([*_OBJECTS, "state"]) else []
