"""Values that leave the kernel: results, and what is printed or raised."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.constants import items_of, known_value
from lightrt.compiler.frontend.core.scalars import is_scalar, parts
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    Choice,
    Complex,
    Conflict,
    Dict,
    FieldView,
    Number,
    RandomSource,
    Reference,
    Static,
    Struct,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    enum_of,
)
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import FALSE, cast
from lightrt.compiler.ir.outputs import number_output, tuple_output
from lightrt.language.elements import ArrayForm, CompoundType, MatrixType
from lightrt.language.formats import Float32
from lightrt.language.storage import Storage


class ReadOnly:
    """Assembles an array that leaves the kernel as numpy's own broadcasts and diagonals do."""

    @staticmethod
    def _assemble(items: tuple[Any]) -> Any:
        view = items[0].view() if isinstance(items[0], np.ndarray) else items[0]
        if isinstance(view, np.ndarray):  # cupy has no such flag
            view.flags.writeable = False
        return view


class Maker(NamedTuple):
    """Assembles any other object from the items of a tuple."""

    make: Callable[[Any], Any]

    def _assemble(self, items: tuple[Any, ...]) -> Any:
        return self.make(items)


AS_LIST = Maker(list)


class MemberOf(NamedTuple):
    """Assembles a member of an IntEnum from its value."""

    kind: type

    def _assemble(self, items: tuple[int]) -> Any:
        return self.kind(*items)


def output_of(tx: Translator, value: Value) -> ir.Output:
    match value:
        case Number() if members := enum_of(value):
            return replace(tuple_output((number_output(value.expr),)), detail=MemberOf(members))
        case RandomSource():
            return ir.Output("reference", (value.address,), detail=value.form)
        case Dict() if not value.optional:
            return _dict_output(value, functools.partial(output_of, tx))
        case Static(value=dict(), reference=Reference() as reference):
            return replace(tx.captures.inputs.object(reference), detail=value)
        case Number(type=type):
            if type.is_float:
                return ir.Output("float", (cast(value.expr, Type.F64),), detail=dtype_of(type))
            slot = value.expr if type is Type.U64 else cast(value.expr, Type.I64)
            kind = "bool" if type is Type.BOOL else "uint" if type is Type.U64 else "int"
            return ir.Output(kind, (slot,), detail=dtype_of(type))  # type: ignore[arg-type]
        case Complex():
            return ir.Output("complex", parts(value, Type.F64), detail=dtype_of(value.type, is_complex=True))
        case View(may_be_read_only=True):
            return replace(tuple_output((output_of(tx, replace(value, read_only=FALSE)),)), detail=ReadOnly)
        case View():
            return views.as_output(value, writable=all(map(tx.captures.inputs.is_writable, value.buffers)))
        case Tensor() | Struct():
            return replace(tuple_output(tuple(output_of(tx, item) for item in value.items)), detail=_type_of(value))
        case FieldView(items=(View() as view,), form=ArrayForm(struct=None)):
            return replace(tuple_output((output_of(tx, view),)), detail=value.form)
        case Tuple(is_list=False) | Static(value=tuple()):
            return tuple_output(tuple(output_of(tx, item) for item in items_of(tx, value) or ()))
        case Static(value=known) if not isinstance(known, list | dict | set):
            known = known_value(tx, value)
            return ir.Output("constant", detail=known.item() if is_scalar(value) and hasattr(known, "item") else known)
        case Tuple() | Static() | Text() | Conflict(suits_numba=True):
            raise tx.unsupported(f"returning {describe(value)}")
    raise tx.error(f"a kernel cannot return {describe(value)}")


def exact_output_of(tx: Translator, value: Value) -> ir.Output:
    """For a value that an object is to hold: a numpy scalar stays one, and a field or any other object stays itself."""
    match value:
        case Number() | Complex() if not value.weak:
            return replace(output_of(tx, value), kind="scalar")
        case View() if any(_is_a_fields(tx, each) for each in value.buffers):
            return replace(tuple_output((output_of(tx, value),)), detail=ArrayForm())
        case Tuple():
            items = tuple_output(tuple(exact_output_of(tx, item) for item in value.items))
            return replace(items, detail=AS_LIST) if value.is_list else items
        case Dict():
            return _dict_output(value, functools.partial(exact_output_of, tx))
        case Static():
            known = ir.Output("constant", detail=value.value)
            return replace(tx.captures.inputs.object(value.reference), detail=value) if value.reference else known
        case Text():
            output, restore = shown(tx, value)
            return replace(output, detail=Maker(restore))
    return output_of(tx, value)


def _dict_output(value: Dict, output: Callable[[Value], ir.Output]) -> ir.Output:
    entries = ((ir.Output("constant", detail=key), output(each)) for key, each in value.entries.items())
    return replace(tuple_output(tuple(itertools.chain(*entries))), kind="dict")


def _is_a_fields(tx: Translator, buffer: ir.Buffer) -> bool:
    reference = None if buffer.position is None else tx.captures.inputs.references[buffer.position]
    return bool(reference and reference.parent and isinstance(reference.parent.value, Storage))


def _type_of(value: Tensor | Struct) -> CompoundType:
    return MatrixType._of(value.shape, None) if isinstance(value, Tensor) else value.form


def shown(tx: Translator, value: Value) -> tuple[ir.Output, Callable[[Any], Any]]:
    """The output for a value that is printed or raised, and a function from its boxed form to what Python shows."""
    if isinstance(value, Static) and not isinstance(value.value, list | tuple):
        return ir.Output("constant", detail=known_value(tx, value)), _as_it_is
    if isinstance(choice := value, Choice):
        known = [known_value(tx, Static(x.value, x.reference and tx.captures.again(x.reference))) for x in choice.form]
        return output_of(tx, choice.items[0]), known.__getitem__
    if isinstance(value, Number) and value.type is Type.F32 and tx.rules.printf_formats:
        return output_of(tx, value), Float32
    if isinstance(value, Number | Complex) and value.type is Type.F32:
        return output_of(tx, value), np.float32 if isinstance(value, Number) else np.complex64
    items = (
        value.fields
        if isinstance(value, Text)
        else value.items
        if isinstance(value, Struct | Tensor)
        else items_of(tx, value)
    )
    if items is None:
        return output_of(tx, value), _as_it_is
    each = [shown(tx, item) for item in items]
    is_list = getattr(value, "is_list", False) or isinstance(getattr(value, "value", None), list)
    combine: Callable[[Any], Any] = value.render if isinstance(value, Text) else list if is_list else tuple
    if isinstance(value, Tensor | Struct):
        combine = _type_of(value)._assemble
    restorers = [restore for _, restore in each]

    def restore_all(boxed: tuple[Any, ...]) -> Any:
        return combine(tuple(restore(item) for restore, item in zip(restorers, boxed, strict=True)))

    return tuple_output(tuple(output for output, _ in each)), restore_all


def _as_it_is(boxed: Any) -> Any:
    return boxed


def site_showing(tx: Translator, purpose: str, value: Value, act: Callable[[Any], None]) -> ir.Site:
    output, restore = shown(tx, value)
    return tx.site(purpose, output, lambda boxed: act(restore(boxed)))
