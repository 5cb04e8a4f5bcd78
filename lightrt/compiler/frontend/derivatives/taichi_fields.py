"""Taichi's derivatives, whose shadows are the user's own `.grad` and `.dual`. A field without one is a constant."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.autodiff.forward import Tangents
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.replaying import is_output
from lightrt.compiler.autodiff.reverse.gradient import reversed_region
from lightrt.compiler.autodiff.stacks import Stacks
from lightrt.compiler.definition import Derivative
from lightrt.compiler.frontend.arrays.field_attributes import shadow_of
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.derivatives.calls import Traced, traced
from lightrt.compiler.frontend.derivatives.taping import Held, record
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import NONE, FieldView, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.clone import transform
from lightrt.compiler.ir.operations import apply, select
from lightrt.compiler.ir.traversal import rewrite


def taped(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    """Under `ti.ad.Tape`."""
    trace = traced(tx, derivative.of, arguments, follows_memory=True)
    region, shadows = _between_fields(tx, trace, "grad")
    held = [Held(views.as_output(each)) for each in shadows.values()]
    return record(tx, region, trace.result, held, _pointers(shadows), [Var("unused", Type.PTR) for _ in held])


def adjoint(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    """`kernel.grad(...)`. No tape has seen the kernel run, so it reads the fields as they are now, and writes none."""
    trace = traced(tx, derivative.of, arguments, follows_memory=True)
    region, shadows = _between_fields(tx, trace, "grad")
    stacks = Stacks(trace.call.no_memory)
    sweeps = reversed_region(region, stacks, _pointers(shadows), {}, runs_at_once=True, unwritten=trace.call.inputs)
    tx.emit(*stacks.start(), *rewrite(sweeps.forward, lambda stmt: () if is_output(stmt) else None), *sweeps.reverse)
    return NONE


def dual(tx: Translator, derivative: Derivative, arguments: dict[str, Value]) -> Value:
    """Under `ti.ad.FwdMode`."""
    trace = traced(tx, derivative.of, arguments, follows_memory=True)
    region, shadows = _between_fields(tx, trace, "dual")
    tx.emit(*region.finished(Tangents(region, _pointers(shadows)).body))
    return trace.result


def _between_fields(tx: Translator, trace: Traced, name: str) -> tuple[Region, dict[Var, View]]:
    shadows = {at: view for at, array in trace.call.inputs.items() if (view := _shadow(tx, array, name))}
    call = replace(trace.call, body=transform(trace.call.body, _with_tie_to_second))
    return Region(call, shadows, shadows, constants=call.inputs.keys() - shadows.keys()), shadows


def _with_tie_to_second(expr: ir.Apply) -> Expr:
    """In Taichi, the second of two equal operands of `min` or `max` takes the whole derivative."""
    if not (expr.op in ("min", "max") and expr.type.is_float):
        return expr
    first, second = expr.args
    return apply("surrogate", expr, select(apply("lt" if expr.op == "min" else "gt", first, second), first, second))


def _shadow(tx: Translator, array: ir.Output, name: str) -> View | None:
    [buffer] = array.buffers
    assert buffer.position is not None
    field = tx.captures.inputs.references[buffer.position].parent
    shadow = shadow_of(tx, field, name) if field and array.detail.kind == "f" else None
    view = shadow.items[0] if isinstance(shadow, FieldView) else shadow
    if not isinstance(view, View):
        return None
    if field and (layout := views.layout(view)) is not array.layout:
        problem = (
            f"{field.path!r} and its {name} must be laid out alike, but are {array.layout.value} and {layout.value}"
        )
        raise tx.misuse(problem)
    return view


def _pointers(shadows: dict[Var, View]) -> dict[Var, Expr]:
    return {pointer: views.address_of(view) for pointer, view in shadows.items()}
