"""Converting a value to a type: one that is written down, or the one that a variable has already."""

from dataclasses import replace

import numpy as np

from lightrt.compiler.definition import Annotation, accepts, describe_annotation
from lightrt.compiler.errors import ArgumentMisuse, CompileError
from lightrt.compiler.frontend.arrays.subscripts import loaded
from lightrt.compiler.frontend.core import constant_arrays, spills
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.conversions import convert
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import fields
from lightrt.compiler.frontend.model.values import (
    Complex,
    FieldView,
    InMemory,
    Number,
    Spilled,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
    each_once,
)
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import apply
from lightrt.language import types
from lightrt.language.elements import ArrayForm, MatrixType, OpenMatrixType, StructType


def as_annotated(tx: Translator, value: Value, annotation: Annotation) -> Value:
    """Convert a number, or each number of a vector, a struct or a tuple. An array is checked against its annotation."""
    if annotation is None:
        return value
    if isinstance(value, Spilled) and isinstance(annotation, MatrixType) and value.shape == annotation.shape:
        return spills.converted(tx, value, lambda each: as_annotated(tx, each, annotation.dtype))
    if isinstance(value, Spilled) and not isinstance(annotation, types.template):
        value = spills.reload(tx, value)
    if isinstance(annotation, np.dtype | type):
        return convert(tx, value, *tx.dialect.dtype_meant_by(annotation))
    if isinstance(annotation, MatrixType):
        return _as_matrix(tx, value, annotation)
    if isinstance(annotation, StructType):
        members = members_of(tx, value, annotation)
        return Struct(
            tuple(map(lambda *pair: as_annotated(tx, *pair), members, annotation.members.values())), annotation
        )
    if isinstance(annotation, tuple):
        items = items_of(tx, value)
        if items is None or len(items) != len(annotation):
            raise tx.expected(f"a tuple of {len(annotation)}", value)
        return Tuple(tuple(as_annotated(tx, *pair) for pair in zip(items, annotation, strict=True)))
    return _as_array(tx, value, annotation) if isinstance(annotation, types.ndarray) else value


def as_hinted(tx: Translator, value: Value, annotation: Annotation, is_result: bool = False) -> Value:
    """As `as_annotated`, for a local, or the argument or the result of a helper."""
    if not tx.rules.loose_annotations:
        return as_annotated(tx, value, annotation)
    if isinstance(annotation, np.dtype | type) and isinstance(value, Tensor | Spilled | Tuple):
        whole = spills.reloaded(tx, value)
        assert isinstance(whole, Tensor | Tuple)
        return replace(whole, items=each_once(lambda each: as_hinted(tx, each, annotation), whole.items))
    if is_result and isinstance(value, Tensor | Spilled) and isinstance(annotation, MatrixType):
        return as_annotated(tx, value, annotation) if value.shape == annotation.shape else value
    if is_result and isinstance(annotation, tuple) and isinstance(value, Tuple) and len(value.items) == len(annotation):
        return Tuple(tuple(as_hinted(tx, *pair, is_result) for pair in zip(value.items, annotation, strict=True)))
    return as_annotated(tx, value, annotation)


def zero_of(annotation: Annotation) -> Value:
    """What `as_annotated` turns into a value of this type that is zero throughout."""
    return Tuple(tuple(map(zero_of, annotation))) if isinstance(annotation, tuple) else Static(0)


def contents_of(tx: Translator, view: View) -> Tensor:
    """Taichi takes a captured array for a constant. Here it is read at each launch, and must keep its size."""
    if constant_arrays.is_constant(tx, view) and tx.is_on_gpu():
        return tensors.as_tensor(tx, Static(constant_arrays.contents(tx, view).tolist()))
    origin, extents = tx.captures.inputs.origin_of(view), tx.captures.inputs.examples
    if not origin or origin.is_argument or len(view.axes) not in (1, 2) or not extents.keys() >= {*view.shape}:
        raise tx.error("the size of this array is not known at compile time; convert it with a type, as vec3(a) does")
    shape = tuple(extents[each] for each in view.shape)  # type: ignore[index]
    return _as_matrix(tx, view, MatrixType._of(shape, {"f": float, "i": int}.get(view.dtype.kind)))


def members_of(tx: Translator, value: Value, kind: StructType) -> tuple[Value, ...]:
    """In the order of `kind`. One number stands for every member."""
    if is_scalar(value):
        return (value,) * len(kind.members)
    if not (isinstance(value, Struct) and value.form.members.keys() == kind.members.keys()):
        raise tx.expected(f"a struct of {', '.join(kind.members)}", value)
    return tuple(value.members[name] for name in kind.members)


def _as_matrix(tx: Translator, value: Value, kind: MatrixType) -> Tensor:
    if isinstance(value, View) and len(value.axes) == len(kind.shape):
        _require_last_extents(tx, value, kind.shape)
        value = loaded(tx, InMemory(value, kind.shape))
    components = tensors.spread(tx, value, kind.shape)
    return tensors.tensor(tx, kind.shape, each_once(lambda each: as_annotated(tx, each, kind.dtype), components))


def is_accepted(annotation: types.ndarray, value: Value) -> bool:
    view = value.items[0] if isinstance(value, FieldView) and not value.form.struct else value
    element_shape = value.form.element_shape if isinstance(value, FieldView) else ()
    return isinstance(view, View) and accepts(annotation, view.dtype, len(view.axes), element_shape)


def _as_array(tx: Translator, value: Value, annotation: types.ndarray) -> Value:
    if not is_accepted(annotation, value):
        raise tx.expected(describe_annotation(annotation), value)
    if isinstance(annotation.dtype, MatrixType | OpenMatrixType) and isinstance(view := value, View):
        sizes = annotation.dtype.shape
        shape = tuple(_extent_now(tx, view, at) if size is None else size for at, size in enumerate(sizes, -len(sizes)))
        _require_last_extents(tx, view, shape)
        value = fields.over(view, ArrayForm(shape))
    if not annotation._clamps:
        return value
    return replace(value if isinstance(value, FieldView) else FieldView((value,), ArrayForm()), clamps=True)


def _extent_now(tx: Translator, view: View, axis: int) -> int:
    """Compiled in, under a guard on the array's `shape`."""
    origin = tx.captures.inputs.origin_of(view)
    if not origin or len(getattr(origin.value, "shape", ())) != len(view.axes):
        raise tx.error("the size of this array's elements is not known at compile time; give it in the annotation")
    shape = tx.captures.attribute(Static(origin.value, origin), "shape")
    assert isinstance(shape, Static)
    extent = tx.captures.item(shape, axis)
    reference = getattr(extent, "reference", None)
    return int(tx.captures.specialize(reference) if reference else shape.value[axis])


def _require_last_extents(tx: Translator, view: View, wanted: tuple[int, ...]) -> None:
    """Sizes are no part of what the launcher compares, so the code itself tests these."""
    given = view.shape[-len(wanted) :]
    message = f"{view.array.name!r} must have a shape that ends in {wanted}, but it ends in ({{}}"
    message += ",)" if len(wanted) == 1 else ", {})"
    for extent, size in zip(given, wanted, strict=True):
        tx.raise_if(apply("ne", extent, size), TypeError, message, *given)


def typed_like(tx: Translator, value: Value, example: Value) -> Value:
    """`value` in the type of `example`, if that is made of numbers."""
    if isinstance(value, Spilled) and isinstance(example, Tensor | Spilled) and value.shape == example.shape:
        component = example.like if isinstance(example, Spilled) else example.items[0]
        return spills.converted(tx, value, lambda each: typed_like(tx, each, component))
    if isinstance(example, Spilled):
        example = Tensor((example.like,) * example.size, example.shape)
    if isinstance(example, Tensor):
        components = tensors.spread(tx, value, example.shape)
        return replace(example, items=tuple(map(lambda *pair: typed_like(tx, *pair), components, example.items)))
    if isinstance(example, Struct):
        members = members_of(tx, value, example.form)
        return replace(example, items=tuple(map(lambda *pair: typed_like(tx, *pair), members, example.items)))
    if not is_scalar(example):
        return value
    model = scalar(tx, with_default_type(tx, example))
    value = with_default_type(tx, value)
    if isinstance(value, Number) and isinstance(model, Number) and (value.type, value.weak) == (model.type, model.weak):
        return value
    return convert(tx, value, dtype_of(model.type, isinstance(model, Complex)), model.weak)


def as_parameter(tx: Translator, name: str, value: Value, annotation: Annotation) -> Value:
    """As `as_annotated`, for an argument of the kernel itself: if it does not fit, the call is at fault."""
    try:
        return as_annotated(tx, value, annotation)
    except ArgumentMisuse:
        raise
    except CompileError as error:
        raise tx.misuse(f"parameter {name!r}: {error._message}") from None
