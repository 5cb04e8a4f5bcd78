"""Translates the one call of the function that is being differentiated."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.autodiff.inlining import inlined
from lightrt.compiler.autodiff.region import Call
from lightrt.compiler.definition import Launchable
from lightrt.compiler.frontend.calls.launches import launch_with
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Value, View
from lightrt.compiler.ir import Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Diverged
from lightrt.compiler.ir.traversal import assigned, targets


@dataclass(frozen=True)
class Traced:
    """A call that has been translated, and not yet emitted."""

    call: Call
    result: Value
    _pointers: dict[tuple[Expr, ...], Var]

    def pointer_of(self, argument: View) -> Var:
        """Its key in `call.inputs`."""
        return self._pointers[views.as_output(argument).slots]

    def followed_by(self, *statements: Stmt) -> Call:
        """What those assign is live."""
        return replace(self.call, body=(*self.call.body, *statements), live={*self.call.live, *assigned(statements)})


def traced(tx: Translator, target: Launchable, arguments: dict[str, Value], follows_memory: bool = False) -> Traced:
    """Emits only what prepares the call."""
    with tx.nested() as arm, tx.setting(derivative_order=tx.derivative_order + 1):
        result = launch_with(tx, target, arguments, tx.emit, is_inlined=True)
    start, launch = next(((at, x) for at, x in enumerate(arm.statements) if isinstance(x, ir.Launch)), (0, None))
    if not (launch and arm.falls_through):
        tx.emit(*(x for stmt in arm.body for x in (inlined(stmt, tx.sites) if stmt is launch and launch else (stmt,))))
        raise Diverged
    before, after = arm.body[:start], arm.body[start + 1 :]
    floats = [stmt for stmt in before if isinstance(stmt, ir.Assign) and stmt.target.type.is_float]
    tx.emit(*(stmt for stmt in before if stmt not in floats))

    pointers: dict[tuple[Expr, ...], Var] = {}
    inputs: dict[Var, ir.Output] = {}

    def named(argument: ir.Output) -> ir.Output:
        if argument.kind != "array":
            return argument
        if argument.slots not in pointers:
            owner, data, *geometry = argument.slots
            tx.emit(ir.Assign(pointer := Var(getattr(data, "name", "data"), Type.PTR), data))
            pointers[argument.slots], tx.definitions[pointer] = pointer, data
            inputs[pointer] = replace(argument, slots=(owner, pointer, *geometry))
        return inputs[pointers[argument.slots]]

    launch = replace(launch, arguments=tuple(map(named, launch.arguments)))
    live = {*targets(launch), *(var for stmt in after for var in targets(stmt))}
    live |= {var for var in assigned(after) if var.mutable}
    no_memory = tx.failure(MemoryError, "there is no memory for the derivatives")
    body = (*floats, *inlined(launch, tx.sites), *after)
    call = Call(
        body, inputs, _overlapping(tx, inputs), live, tx.location, no_memory, not tx.derivative_order, follows_memory
    )
    return Traced(call, result, pointers)


def _overlapping(tx: Translator, inputs: dict[Var, ir.Output]) -> list[list[Var]]:
    """Arrays that are apart in this call are guarded to be so in every call that this code serves."""
    references = tx.captures.inputs.references
    sources = {pointer: [each.source for each in array.buffers] for pointer, array in inputs.items()}
    positions = sorted({each for found in sources.values() for each in found if isinstance(each, int)})
    ranges = {at: _native.byte_range(references[at].value) for at in positions}
    meeting = [[a, b] for a, b in itertools.combinations(positions, 2) if _meet(ranges[a], ranges[b])]
    groups = list(_joined([*([pointer, *found] for pointer, found in sources.items()), *meeting]))
    apart = ([references[at] for at in positions if at in group] for group in groups)
    tx.captures.keep_apart([each for each in apart if each])
    return [[pointer for pointer in inputs if pointer in group] for group in groups]


def _meet(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


def _joined(lists: Iterable[Iterable[object]]) -> Iterator[set[object]]:
    """The connected components."""
    pending = list(map(set, lists))
    while pending:
        group = pending.pop(0)
        while touching := [each for each in pending if not group.isdisjoint(each)]:
            group.update(*touching)
            pending = [each for each in pending if each not in touching]
        yield group
