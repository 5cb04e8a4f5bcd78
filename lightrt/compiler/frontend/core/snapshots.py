"""Holding on to a value while the variables that it was computed from are assigned again."""

from dataclasses import replace

from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import (
    Complex,
    Composite,
    Flat,
    Number,
    Sequence,
    Slice,
    Spilled,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    as_member,
    each_once,
    enum_of,
)
from lightrt.compiler.ir import Var
from lightrt.compiler.ir.operations import cast
from lightrt.compiler.ir.traversal import variables


def snapshot(tx: Translator, value: Value, name: str = "t") -> Value:
    """The value as it is now: cheap to use twice, and unaffected by later assignments."""
    match value:
        case Number(wide=wide) if wide:
            wide = tx.let(wide, name)
            return replace(value, expr=cast(wide, value.type), wide=wide)
        case Number():
            return as_member(replace(value, expr=tx.let(value.expr, name)), enum_of(value))
        case Complex():
            return replace(value, real=tx.let(value.real, name), imag=tx.let(value.imag, name))
        case Tensor():
            tx.count_effort(len(value.items))
            return replace(value, items=each_once(lambda item: snapshot(tx, item, name), value.items))
        case Tuple() | Composite():  # each item counts, or a tuple could double unnoticed
            tx.count_effort(len(value.items))
            return replace(value, items=tuple(snapshot(tx, item, name) for item in value.items))
        case Text():
            tx.count_effort(len(value.fields))
            return replace(value, fields=tuple(snapshot(tx, field) for field in value.fields))
        case View() if _any_mutable(variables(*views.slots_of(value))):
            value = replace(value, read_only=tx.let(value.read_only, name))
            return views.from_slots(value, tuple(tx.let(slot, name) for slot in views.slots_of(value)))
        case Spilled(array=array) if _any_mutable(variables(array.data)):
            return replace(value, array=replace(array, data=tx.let(array.data, name)))
        case Flat() if isinstance(view := snapshot(tx, value.view, name), View):
            return Flat(view)
        case Slice():
            return Slice(*(snapshot(tx, each, name) for each in (value.start, value.stop, value.step)))
        case Sequence():
            return replace(value, begin=tx.let(value.begin), end=tx.let(value.end))
    return value


def _any_mutable(found: list[Var]) -> bool:
    return any(var.mutable for var in found)
