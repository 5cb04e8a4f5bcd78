"""A launch under a tape. Its forward sweep is the kernel that runs, and its reverse sweep a second program.

native/launch/tape.h has the other half of this contract:

    forward   context, stacks, budget         ->  stacks, (owner, first, end) of each array, the kernel's result
    reverse   context, stacks, the shadow of each array's first byte, a seed for each float of the result
                                              ->  the adjoint of each of the tape's floats that the launch was given
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.autodiff.memory import array_of, bytes_of, copy
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.reverse.gradient import reversed_region, split
from lightrt.compiler.autodiff.stacks import Stacks
from lightrt.compiler.definition import Derivative
from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.arrays.outputs import Maker, output_of
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.translator import Recording, Translator
from lightrt.compiler.frontend.derivatives.calls import traced
from lightrt.compiler.frontend.derivatives.functional import refuse_if_full
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, Composite, Number, Tuple, Value, View
from lightrt.compiler.frontend.objects import state
from lightrt.compiler.ir import Body, Expr, Type, Var
from lightrt.compiler.ir.operations import apply, cast, const
from lightrt.compiler.ir.outputs import numbers_output, tuple_output
from lightrt.language.taped_floats import TapedFloat, note_arguments, note_result, note_state

_NOT_FOLLOWED = "a tape cannot follow {}. Keep it in an array, or take lr.stop_gradient(...) of it"


class Held(NamedTuple):
    """An array that the tape keeps alive."""

    array: ir.Output
    flags: int = 0  # TAPE_ constants
    slot: int = -1  # of the context, with its first byte, if the tape is to look for changes in it


def taped(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    """Any array of floats may turn out to be a source or a target, and so may any float that a launch has returned."""
    trace = traced(tx, derivative.of, arguments, follows_memory=True)
    assigned = state.assigned_so_far(tx)
    leaving = _parts(Tuple((trace.result, *assigned.values())))
    given = {pointer: array for pointer, array in trace.call.inputs.items() if array.detail.kind in "fc"}
    numbers = tx.captures.inputs.floats_of_class(TapedFloat)

    # The shadow of a new array that leaves the launch is the tape's. A copy into that, never run, links it to ours.
    arrays = (views.as_output(x) for x in leaving if isinstance(x, View) and x.dtype.kind in "fc")
    new = {Var("result", Type.PTR): x for x in arrays if any(each.position is None for each in x.buffers)}
    floats = {part: Var("result", part.type, mutable=True) for each in leaving for part in _floats_of(each)}
    links = (stmt for pointer, array in new.items() for stmt in _link(pointer, array))
    call = trace.followed_by(*links, *map(ir.Assign, floats.values(), floats))
    region = Region(replace(call, inputs={**call.inputs, **new}), (*given, *numbers), (*given, *new, *floats.values()))
    followed = [expr for expr, var in floats.items() if var in region.active]
    if any(isinstance(x, Complex) and (x.real in followed or x.imag in followed) for x in leaving):
        raise CompileError(_NOT_FOLLOWED.format("a complex number that leaves a launch"), tx.location)
    for name, value in assigned.items():
        _follow_state(tx, name, value, followed)

    written, is_on_host = region.memory.written_by(region.body), not tx.is_on_gpu()
    slots: dict[Expr | None, int] = {var: at for at, var in enumerate(tx.captures.inputs.wholes)}
    held, shadows, firsts = [], dict[Var, Expr](), list[Var]()
    for pointer, array in (given | new).items():
        flags = _native.TAPE_WRITTEN * (pointer in written) | _native.TAPE_NEW * (pointer in new)
        is_readable = is_on_host and array.layout.is_dense
        slot = slots.get(tx.definitions.get(pointer), -1) if is_readable else -1
        held.append(Held(array, flags | _native.TAPE_READABLE * is_readable, slot))
        firsts.append(Var("shadow", Type.PTR))
        before, _ = bytes_of(replace(array_of(array), data=const(0, Type.PTR)))
        shadows[pointer] = apply("offset", firsts[-1], apply("neg", before))
    seeds = {floats[expr]: Var("seed", Type.F64) for expr in followed}

    def with_taped_floats(output: ir.Output) -> ir.Output:
        output = _with_results_noted(output, [cast(each, Type.F64) for each in followed])
        objects = (tx.captures.inputs.object(each) for each in numbers.values())
        return replace(tuple_output((output, *objects)), detail=Maker(note_arguments)) if numbers else output

    return record(tx, region, trace.result, held, shadows, firsts, seeds, list(numbers), new, with_taped_floats)


def record(
    tx: Translator,
    region: Region,
    result: Value,
    held: Sequence[Held],
    shadows: Mapping[Var, Expr],
    firsts: Sequence[Var],
    seeds: Mapping[Var, Var] = {},
    floats: Sequence[Var] = (),
    unwritten: Collection[Var] = (),
    finish: Callable[[ir.Output], ir.Output] = lambda output: output,
) -> Value:
    """Emits the forward sweep and its returns. `firsts` and `seeds` name the further inputs of the reverse sweep."""
    stacks = Stacks(region.call.no_memory, budget := Var("budget", Type.I64))
    incoming = tuple(replace(var, mutable=False) for var in stacks.variables)
    start = tuple(map(ir.Assign, stacks.variables, incoming))
    given = {var: cast(seed, var.type) for var, seed in seeds.items()}
    sweeps = reversed_region(region, stacks, shadows, given, floats, runs_at_once=False, unwritten=unwritten)
    sweeps = split(sweeps, stacks, {*tx.captures.inputs.wholes, *firsts, *seeds.values()})
    tx.emit(*start, *sweeps.forward)
    refuse_if_full(tx, stacks)

    adjoints = numbers_output(*sweeps.adjoints) if floats else ir.Output("constant")
    reverse = (*start, *sweeps.reverse, ir.Return(0, adjoints))
    arrays = tuple((each.flags, each.slot) for each in held)
    tx.recording = Recording(incoming, budget, tuple(firsts), tuple(seeds.values()), reverse, adjoints, arrays)
    ranges = (slot for each in held for slot in (each.array.slots[0], *bytes_of(array_of(each.array))))
    extra = (*stacks.variables, *ranges)

    def leave(case: Value) -> Value:
        output = finish(output_of(tx, case))
        tx.return_(replace(output, slots=(*extra, *output.slots)))

    return in_each_case(tx, result, leave)


def _parts(value: Value) -> list[Value]:
    return [part for item in value.items for part in _parts(item)] if isinstance(value, Tuple | Composite) else [value]


def _floats_of(value: Value) -> tuple[Expr, ...]:
    if isinstance(value, Complex):
        return value.real, value.imag
    return (value.expr,) if isinstance(value, Number) and value.type.is_float else ()


def _follow_state(tx: Translator, name: str, value: Value, followed: list[Expr]) -> None:
    """Whichever assignment runs last has the final value, so each boxes its float as the tape's."""
    if not any(part in followed for each in _parts(value) for part in _floats_of(each)):
        return
    assignments = tx.captures.state.assignments
    own = [at for at, each in enumerate(assignments) if each.name == name]
    is_double = isinstance(value, Number) and value.type is Type.F64
    if not (isinstance(value, Number) and is_double and all(len(assignments[at].value.slots) == 1 for at in own)):
        raise CompileError(_NOT_FOLLOWED.format(f"`{name}`, which is not one 64-bit float"), tx.location)
    noting = Maker(functools.partial(note_state, followed.index(value.expr)))
    for at in own:
        assignments[at] = replace(assignments[at], value=replace(tuple_output((assignments[at].value,)), detail=noting))


def _link(pointer: Var, result: ir.Output) -> Body:
    """A result that is not dense may be a broadcast, whose elements are not distinct."""
    source = array_of(result)
    order = ir.Order.INDEPENDENT if result.layout.is_dense else ir.Order.SERIAL
    return tuple(
        replace(x, order=order) if isinstance(x, ir.For) else x for x in copy(replace(source, data=pointer), source)
    )


def _with_results_noted(output: ir.Output, followed: list[Expr]) -> ir.Output:
    if output.kind == "float" and output.slots[0] in followed:
        noting = Maker(functools.partial(note_result, followed.index(output.slots[0])))
        return replace(tuple_output((output,)), detail=noting)
    return replace(output, items=tuple(_with_results_noted(item, followed) for item in output.items))
