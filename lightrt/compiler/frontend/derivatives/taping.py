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
from lightrt.compiler.ir.traversal import variables
from lightrt.language.taped_floats import TapedFloat, note_arguments, note_result


class Held(NamedTuple):
    """An array that the tape keeps alive."""

    array: ir.Output
    flags: int = 0  # TAPE_ constants
    slot: int = -1  # of the context, with its first byte, if the tape is to look for changes in it


def taped(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    """Any array of floats may turn out to be a source or a target, and so may any float that a launch has returned."""
    trace = traced(tx, derivative.of, arguments)
    returned = _parts(trace.result)
    assigned = _parts(Tuple(tuple(state.assigned_so_far(tx).values())))
    given = {pointer: array for pointer, array in trace.call.inputs.items() if array.detail.kind in "fc"}
    numbers = tx.captures.inputs.floats_of_class(TapedFloat)

    # The shadow of a new array that leaves the launch is the tape's. A copy into that, never run, links it to ours.
    leaving = (views.as_output(x) for x in (*returned, *assigned) if isinstance(x, View) and x.dtype.kind in "fc")
    new = {Var("result", Type.PTR): x for x in leaving if any(each.position is None for each in x.buffers)}
    floats = {x.expr: Var("result", x.type, True) for x in returned if isinstance(x, Number) and x.type.is_float}
    links = (stmt for pointer, array in new.items() for stmt in _link(pointer, array))
    call = trace.followed_by(*links, *map(ir.Assign, floats.values(), floats))
    lost = [*_floats_in(assigned), *_floats_in([each for each in returned if isinstance(each, Complex)])]
    region = Region(
        replace(call, inputs={**call.inputs, **new}), (*given, *numbers), (*given, *new, *floats.values(), *lost)
    )
    if any(var in region.active for var in lost):
        problem = (
            "a tape cannot follow a float that a launch assigns to an object, nor a complex number that it returns"
        )
        raise CompileError(f"{problem}. Keep it in an array, or take lr.stop_gradient(...) of it", tx.location)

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
    followed = [expr for expr, var in floats.items() if var in region.active]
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


def _floats_in(values: list[Value]) -> list[Var]:
    numbers = [x.expr for x in values if isinstance(x, Number)]
    numbers += (part for x in values if isinstance(x, Complex) for part in (x.real, x.imag))
    return [var for var in variables(*numbers) if var.type.is_float]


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
