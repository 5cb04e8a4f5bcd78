"""`grad`, `value_and_grad` and `jacobian`."""

from dataclasses import replace

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.autodiff.jacobian import Block, Quantity, jacobian
from lightrt.compiler.autodiff.memory import array_of
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.reverse.gradient import reversed_region
from lightrt.compiler.autodiff.stacks import Stacks
from lightrt.compiler.definition import Derivative
from lightrt.compiler.frontend.arraycode.loops import load, new_array, order_of
from lightrt.compiler.frontend.arraycode.operands import copied
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.derivatives.calls import Traced, traced
from lightrt.compiler.frontend.derivatives.quantities import distinct, floats_of, leaves, map_leaves, with_sources
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    Dict,
    FieldView,
    Number,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.ir import Var
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import const


def gradient(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    arguments, sources = with_sources(tx, derivative, arguments)
    trace = traced(tx, derivative.of, arguments)
    with tx.nested() as ending:
        target = _target(tx, derivative, trace.result)
    found = leaves(tx, sources)
    floats = [var for leaf in found for var in floats_of(leaf)]
    pointers = [trace.pointer_of(leaf) for leaf in found if isinstance(leaf, View)]
    region = Region(call := trace.followed_by(*ending.body), (*floats, *pointers), [target])

    active = (pointer for pointer in call.inputs if pointer in region.active)
    shadows = region.memory.new_shadows(tx, active, call.no_memory)
    stacks = Stacks(call.no_memory, const(derivative.memory_budget))
    sweeps = reversed_region(region, stacks, shadows, {target: const(1, target.type)}, floats, runs_at_once=True)
    tx.emit(*stacks.start(), *sweeps.forward)
    refuse_if_full(tx, stacks)
    tx.emit(*sweeps.reverse)
    refuse_if_full(tx, stacks)
    adjoints = dict(zip(floats, sweeps.adjoints, strict=True))

    def adjoint(leaf: Value) -> Value:
        if isinstance(leaf, Tensor):
            return replace(leaf, items=tuple(map(adjoint, leaf.items)))
        if isinstance(leaf, Number):
            return Number(tx.let(adjoints[floats_of(leaf)[0]]), leaf.weak)
        assert isinstance(leaf, View)
        if (pointer := trace.pointer_of(leaf)) not in shadows:
            return new_array(tx, leaf.shape, leaf.dtype, order_of(leaf), zeroed=True)
        buffers, strides = region.memory.shadow_buffers([pointer]), views.strides_of(leaf)
        data, is_aligned = shadows[pointer], leaf.array.aligned
        return copied(
            tx, views.whole("adjoint", leaf.dtype, leaf.owner, data, leaf.shape, strides, is_aligned, buffers)
        )

    result = map_leaves(tx, sources, adjoint)
    return Tuple((trace.result, result)) if derivative.kind == "value_and_grad" else result


def refuse_if_full(tx: Translator, stacks: Stacks) -> None:
    message = (
        "the tape would pass its memory budget. The arrays are as a plain call leaves them. "
        "Give a larger memory_budget, or make each turn of the outermost loop shorter: checkpoints go between those"
    )
    tx.raise_if(stacks.is_full, MemoryError, message)


def _target(tx: Translator, derivative: Derivative, result: Value) -> Var:
    number = load(tx, result, ()) if isinstance(result, View) and not result.axes else result
    if not (isinstance(number, Number) or (isinstance(number, Static) and isinstance(number.value, float))):
        remedy = "Return a sum or the like, or use lr.jacobian or lr.Tape"
        raise tx.misuse(f"{derivative.kind} needs a function that returns one float, not {describe(result)}. {remedy}")
    return floats_of(distinct(tx, number, "to have a gradient, the result", mutable=True))[0]


def jacobian_of(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    arguments, sources = with_sources(tx, derivative, arguments)
    trace = traced(tx, derivative.of, arguments)
    with tx.nested() as ending:
        result = map_leaves(tx, trace.result, lambda leaf: distinct(tx, leaf, "to have a Jacobian, the result"))
    inputs = [_quantity(leaf, trace) for leaf in leaves(tx, sources)]
    outputs = [_quantity(leaf) for leaf in leaves(tx, result)]
    rows = iter(zip(outputs, jacobian(tx, trace.followed_by(*ending.body), inputs, outputs), strict=True))

    def row(_: Value) -> Value:
        output, blocks = next(rows)
        pairs = iter(zip(inputs, blocks, strict=True))
        return map_leaves(tx, _without_fields(sources), lambda _: _block(tx, output, *next(pairs)))

    return map_leaves(tx, _without_fields(result), row)


def _without_fields(value: Value) -> Value:
    """A block fits neither a field nor a struct's member, so those become arrays and tuples."""
    if isinstance(value, FieldView) and not value.form.struct:
        return value.items[0]
    if isinstance(value, Dict):
        return replace(value, items=tuple(map(_without_fields, value.items)))
    if isinstance(value, Tuple | Struct | FieldView):
        return Tuple(tuple(map(_without_fields, value.items)))
    return value


def _quantity(leaf: Value, arguments_of: Traced | None = None) -> Quantity:
    if isinstance(leaf, View):
        output = arguments_of.call.inputs[arguments_of.pointer_of(leaf)] if arguments_of else views.as_output(leaf)
        return Quantity(leaf.shape, leaf.array.element, array=array_of(output))
    floats = floats_of(leaf)
    return Quantity(tuple(map(const, leaf.shape)) if isinstance(leaf, Tensor) else (), floats[0].type, floats)


def _block(tx: Translator, target: Quantity, source: Quantity, block: Block) -> Value:
    """An array, unless it is a number, a vector or a matrix by those."""
    owner, array = block
    dtype = dtype_of(array.element)
    view = snapshot(
        tx, views.whole("jacobian", dtype, owner, array.data, array.extents, array.strides, True, array.buffers)
    )
    assert isinstance(view, View)
    if target.array or source.array or len(view.axes) > 2:
        return view
    shape = tuple(extent.value for extent in view.shape if isinstance(extent, ir.Const))
    numbers = tuple(load(tx, view, tuple(map(const, at))) for at in np.ndindex(shape))
    return Tensor(numbers, shape) if shape else numbers[0]
