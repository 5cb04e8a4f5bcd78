"""A kernel's launch from inside a batch.

The kernel is translated as it would be for a direct call with such arguments, so it comes out as the same program
and is not compiled again. It reads what it captures through the batch, which therefore guards and packs that once.
"""

import ast
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.definition import RELOADS, Annotation, Launchable, describe_annotation, signature_of
from lightrt.compiler.frontend.arrays.annotations import is_accepted
from lightrt.compiler.frontend.arrays.outputs import AS_LIST, MemberOf, ReadOnly, exact_output_of, output_of
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import known_value, specialized
from lightrt.compiler.frontend.core.merges import Retranslate
from lightrt.compiler.frontend.core.scalars import is_scalar, parts, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import python_dtype
from lightrt.compiler.frontend.model import fields, views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Complex,
    Composite,
    Conflict,
    Dict,
    FieldView,
    Number,
    RandomSource,
    Scalar,
    Static,
    Struct,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    as_member,
    enum_of,
)
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.builder import Diverged
from lightrt.compiler.ir.dtypes import CONVERTIBLE_KINDS, dtype_of, part_type
from lightrt.compiler.ir.operations import TRUE, apply, cast
from lightrt.compiler.ir.outputs import context_slots, number_output, tuple_output
from lightrt.compiler.ir.traversal import reads, rewrite
from lightrt.language import types
from lightrt.language.elements import ArrayForm, MatrixType


@dataclass
class Passing:
    """The arguments of one launch, as the callee sees them, and what the batch passes for them."""

    arguments: dict[str, Value] = field(default_factory=dict)
    slots: list[Var] = field(default_factory=list)
    contents: list[ir.Output] = field(default_factory=list)
    kinds: list[Hashable] = field(default_factory=list)  # equal for launches that translate alike

    def number(self, name: str, number: Scalar, dtype: np.dtype[Any], weak: bool, member_of: type | None) -> Value:
        type, is_complex = part_type(dtype), dtype.kind == "c"
        wide = Type.F64 if type.is_float else Type.U64 if type is Type.U64 else Type.I64
        slots = [Var(name + part, wide) for part in ((".real", ".imag") if is_complex else ("",))]
        self.slots += slots
        given = parts(number, wide)
        self.contents.append(ir.Output("complex", given) if is_complex else number_output(given[0]))
        self.kinds.append((type, weak, is_complex, member_of))
        held = [cast(slot, type) for slot in slots]
        return Complex(held[0], held[1], weak) if is_complex else as_member(Number(held[0], weak), member_of)

    def source(self, name: str, given: RandomSource) -> RandomSource:
        self.slots.append(slot := Var(name, Type.PTR))
        self.contents.append(ir.Output("reference", (given.address,)))
        self.kinds.append(given.form)
        return replace(given, items=(Number(slot),))

    def array(self, name: str, given: View) -> View:
        layout, aligned = views.layout(given), given.array.aligned
        view, slots = views.parameter(name, given.dtype, len(given.axes), layout, aligned, given.buffers)
        self.slots += slots
        self.contents.append(views.as_output(given))
        self.kinds.append((given.dtype, len(given.axes), layout, aligned, given.buffers))
        if isinstance(given.read_only, ir.Const):
            self.kinds.append(given.read_only)
            return replace(view, read_only=given.read_only)
        flag = self.number(f"{name}.read_only", Number(given.read_only), np.dtype(bool), False, None)
        assert isinstance(flag, Number)
        return replace(view, read_only=flag.expr)


class _ForTheBatch(Exception):
    """Carries a signal of the batch's translation past that of its callee, which would take it for its own."""


def launch(tx: Translator, callee: Static, target: Launchable, args: list[Value], keywords: dict[str, Value]) -> Value:
    if callee.reference:
        tx.captures.specialize(callee.reference)
    known_value(tx, tx.captures.cell(RELOADS, "the count of reloaded kernels"))
    arguments = bound_arguments(tx, target, args, keywords)
    if tx.dialect.is_batch:
        return launch_with(tx, target, arguments, tx.emit)
    return launch_with(tx, target, arguments, functools.partial(_inline, tx), is_inlined=True)


def _inline(tx: Translator, launch: ir.Launch) -> None:
    """A derivative has no source that a kernel could inline, so it inlines the program, and gives it its seeds."""
    from lightrt.compiler.autodiff.inlining import inlined  # imports the passes

    def with_own_seed(stmt: ir.Stmt) -> ir.Body | None:
        if not isinstance(stmt, ir.Seed):
            return None
        with tx.nested() as arm:
            tx.emit(ir.Assign(stmt.target, tx.stream.draw_bits(tx)))
        return arm.body

    tx.emit(*rewrite(inlined(launch, tx.sites, as_outermost=False), with_own_seed))


def launch_with(
    tx: Translator,
    target: Launchable,
    arguments: dict[str, Value],
    emit: Callable[[ir.Launch], None],
    is_inlined: bool = False,
) -> Value:
    passing = Passing()
    for name, value in arguments.items():
        passing.arguments[name] = _passed(tx, passing, target, name, value, target.definition.annotations.get(name))

    if tx.derivative_order:  # which chooses by size between loops and BLAS
        given = (slot for each in passing.contents for slot in context_slots(each))
        sizes = ((var, tx.extents.example(slot)) for var, slot in zip(passing.slots, given, strict=True))
        tx.captures.inputs.examples |= {var: size for var, size in sizes if size is not None}

    # The state that it reads is passed as further arguments, and what it assigns comes back with its result.
    call, state = (target, tx.location, *passing.kinds), dict[str, Value]()

    def pass_state(name: str) -> Value:
        if name not in state:
            passing.kinds.append(name)
            try:
                state[name] = _passed(tx, passing, target, name, tx.scope.read(tx, name, may_conflict=True), _AS_IT_IS)
            except (Retranslate, Diverged) as signal:
                raise _ForTheBatch from signal
        return state[name]

    for name in tx.state_read_by.get(call, ()):
        pass_state(name)
    wholes = tx.captures.inputs.wholes
    if (key := (call, *passing.kinds)) not in tx.launches:
        try:
            program = tx.translate_callee(target, passing.arguments, pass_state)
        except _ForTheBatch as carrier:
            raise type(carrier.__cause__)() from None  # type: ignore[misc]
        key, tx.state_read_by[call] = (call, *passing.kinds), tuple(state)
        # It takes all the slots of each captured value that it reads, as the launcher would pack them.
        used = dict.fromkeys(wholes[var] for var in reads(program.body) if var in wholes)
        slots = (var for whole in used for var in wholes if wholes[var] is whole)
        tx.launches[key] = replace(program, inputs=(*passing.slots, *slots))
    program = tx.launches[key]
    captured = dict.fromkeys(wholes[var] for var in program.inputs[len(passing.slots) :])
    which = Var("status", Type.I64)
    results = tuple(tuple(Var("result", slot.type) for slot in result.slots) for result in program.results)
    tx.emit(ir.Assign(tx.launched, apply("add", tx.launched, 1)))
    emit(ir.Launch(program, (*passing.contents, *captured), which, results, tx.launched, tx.location))
    # To the batch, all that one launch allocates is one buffer. It is the same at each translation, as merges need.
    own = {} if is_inlined else dict.fromkeys(effects_of(program.body).allocates, tx.new_buffer())

    def taken(number: int) -> Value:
        output, slots = program.results[number], iter(results[number])
        if output.kind != "state":
            return _result(output, slots, own)
        result, *assigned = (_result(item, slots, own) for item in output.items)
        for name, value in zip(output.detail, assigned, strict=True):
            tx.scope.bind_shared(tx, name, dicts.as_shared(value))
        return result

    return snapshot(tx, _chosen_by(tx, which, taken, range(len(results))) if results else NONE)


def bound_arguments(
    tx: Translator, target: Launchable, args: list[Value], keywords: dict[str, Value]
) -> dict[str, Value]:
    signature = signature_of(target.function, target.is_vectorized)
    try:
        given = signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise tx.misuse(f"bad call of {target.name!r}: {error}") from None
    return {
        name: Tuple(given.get(name, ()))
        if each.kind is each.VAR_POSITIONAL
        else given.get(name) or tx.captures.constant(each.default)
        for name, each in signature.parameters.items()
    }


#: Inside a tuple a constant stays one, since the callee may need it at compile time.
_KEEP_CONSTANTS = types.template()

#: State keeps its types.
_AS_IT_IS = types.template()


def _passed(tx: Translator, passing: Passing, target: Launchable, name: str, value: Value, wanted: Annotation) -> Value:
    parameter = f"parameter {name!r} of {target.name!r}"

    def refusal(expected: str) -> Exception:
        return tx.misuse(f"{parameter} expects {expected}, but gets {describe(value)}")

    if wanted is _AS_IT_IS:
        if is_scalar(value):
            given = scalar(tx, value)
            return passing.number(
                name, given, dtype_of(given.type, isinstance(given, Complex)), given.weak, enum_of(value)
            )
        if isinstance(value, Conflict):
            passing.kinds.append(value.reason)
            return value
    elif isinstance(wanted, types.template):
        value = specialized(tx, value)
    elif isinstance(wanted, types.ndarray):
        if not is_accepted(wanted, value):
            raise refusal(describe_annotation(wanted))
    elif isinstance(wanted, np.dtype | type) or is_scalar(value):
        if not is_scalar(value):
            raise refusal("a number")
        given = scalar(tx, value)
        own = dtype_of(given.type, isinstance(given, Complex))
        if isinstance(wanted, np.dtype | type):
            dtype, weak = target.dialect.current.dtype_meant_by(wanted)
        elif given.weak:
            dtype, weak = python_dtype(type(own.type().item()), part_type(target.dialect.current.default_fp)), True
        else:
            dtype, weak = own, False
        if own.kind not in CONVERTIBLE_KINDS[dtype.kind]:
            raise refusal(f"a number that converts to {dtype}")
        return passing.number(
            name, _in_range(tx, parameter, value, part_type(dtype)), dtype, weak, None if wanted else enum_of(value)
        )

    if isinstance(value, View):
        return passing.array(name, value)
    if isinstance(value, RandomSource):
        return passing.source(name, value)
    if isinstance(value, FieldView) and isinstance(view := value.items[0], View) and not value.form.struct:
        passing.kinds.append(value.form)
        return fields.over(passing.array(name, view), value.form)
    if isinstance(value, Composite):
        passing.kinds.append((value.form, getattr(value, "optional", None)))
        return replace(
            value,
            items=tuple(
                _passed(tx, passing, target, f"{name}[{at}]", x, wanted if isinstance(wanted, types.template) else None)
                for at, x in enumerate(value.items)
            ),
        )
    if isinstance(value, Tuple):
        passing.kinds.append(len(value.items))
        inner = _AS_IT_IS if wanted is _AS_IT_IS else _KEEP_CONSTANTS
        items = (_passed(tx, passing, target, f"{name}[{at}]", x, inner) for at, x in enumerate(value.items))
        return replace(value, items=tuple(items))
    if isinstance(value, Number | Complex):
        return _passed(tx, passing, target, name, value, None)
    if not isinstance(value, Static):
        raise refusal("a number, an array, a tuple or an object from outside the batch")
    passing.kinds.append(value.reference or value)
    return value


def _in_range(tx: Translator, parameter: str, value: Value, held: Type) -> Number | Complex:
    """Makes the launcher's check of an integer."""
    if isinstance(value, Static) and isinstance(value.value, int) and held.is_float:
        value = Static(float(value.value))
    number = scalar(tx, snapshot(tx, value))
    if held.is_integer:
        assert isinstance(number, Number)
        expected = f"{parameter} expects an integer from {held.least} to {held.most}, but got "
        if isinstance(value, Static) and not held.least <= value.value <= held.most:
            tx.leave(ir.Fail(tx.failure(OverflowError, f"{expected}{value.value}")))
        wide = cast(number.expr, Type.U64 if number.type is Type.U64 else Type.I64)
        if number.type.least < held.least:
            tx.raise_if(apply("lt", wide, held.least), OverflowError, expected + "{}", wide)
        if number.type.most > held.most:
            tx.raise_if(apply("gt", wide, held.most), OverflowError, expected + "{}", wide)
    return number


def _result(output: ir.Output, slots: Iterator[Var], own: Mapping[ir.Buffer, ir.Buffer]) -> Value:
    """What Python would be given."""
    match output.kind:
        case "constant":
            return output.detail if isinstance(output.detail, Static | Conflict) else Static(output.detail)
        case "scalar":
            held = [cast(next(slots), part_type(output.detail)) for _ in output.slots]
            return Complex(held[0], held[1]) if len(held) == 2 else Number(held[0])
        case "reference":
            address = Number(next(slots))
            return output.detail if isinstance(output.detail, Static) else RandomSource((address,), output.detail)
        case "dict":
            values = (_result(item, slots, own) for item in output.items[1::2])
            return Dict(tuple(values), tuple(key.detail for key in output.items[::2]))
        case "tuple":
            items, kind = tuple(_result(item, slots, own) for item in output.items), output.detail
            if kind is None or kind is AS_LIST:
                return Tuple(items, is_list=kind is AS_LIST)
            if isinstance(kind, MemberOf) and isinstance(items[0], Number):
                return as_member(items[0], kind.kind)
            if kind == ArrayForm():
                return items[0]
            if kind is ReadOnly and isinstance(items[0], View):
                return replace(items[0], read_only=TRUE)
            if isinstance(kind, ArrayForm):
                assert isinstance(items[0], View)
                return fields.over(items[0], kind)
            return Tensor(items, kind.shape) if isinstance(kind, MatrixType) else Struct(items, kind)
        case "complex":
            return Complex(next(slots), next(slots), weak=True)
        case "array":
            owner, data, *geometry = (next(slots) for _ in output.slots)
            extents = tuple(geometry[: output.ndim])
            strides = views.known_strides(output.layout, extents, tuple(geometry[output.ndim :]), output.detail)
            buffers = frozenset(own.get(each, each) for each in output.buffers)
            return views.whole("result", output.detail, owner, data, extents, strides, output.aligned, buffers)
    return Number(cast(next(slots), Type.BOOL) if output.kind == "bool" else next(slots), weak=True)


#: The region in which a launch's returns assign to the state.
_RETURNS = ast.Pass()


def _chosen_by(tx: Translator, status: Var, taken: Callable[[int], Value], numbers: range) -> Value:
    if len(numbers) == 1:
        return taken(numbers[0])
    is_first = apply("eq", status, numbers[0])
    return branch(tx, is_first, lambda: taken(numbers[0]), lambda: _chosen_by(tx, status, taken, numbers[1:]), _RETURNS)


def result_for_batch(tx: Translator, result: ir.Output, assigned: dict[str, Value]) -> ir.Output:
    if not assigned:
        return result
    whole = tuple_output((result, *(_for_batch(tx, each) for each in assigned.values())))
    return replace(whole, kind="state", detail=tuple(assigned))


def _for_batch(tx: Translator, value: Value) -> ir.Output:
    """What has no slots is handed over as it is."""
    if isinstance(value, Tuple):
        items = tuple_output(tuple(_for_batch(tx, item) for item in value.items))
        return replace(items, detail=AS_LIST) if value.is_list else items
    if isinstance(value, Dict):
        return output_of(tx, value)
    if isinstance(value, Text):
        value = Conflict("a string that a launch has formatted")
    return ir.Output("constant", detail=value) if isinstance(value, Static | Conflict) else exact_output_of(tx, value)
