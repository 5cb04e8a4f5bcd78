"""How messages speak of values, and of Python's objects."""

import enum
import reprlib

import numpy as np

from lightrt.compiler.frontend.model.values import (
    ABSENT,
    ByReference,
    Choice,
    Complex,
    Conflict,
    Dict,
    FieldView,
    Flat,
    Grid,
    InMemory,
    Instance,
    Number,
    RandomSource,
    Records,
    Routine,
    Sequence,
    Slice,
    Spilled,
    Static,
    Struct,
    Super,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
)


def describe(value: Value) -> str:
    match value:
        case Static():
            return describe_object(value.value)
        case Number():
            return f"a number of type {value.type}"
        case Complex():
            return "a complex number"
        case Tuple():
            return f"a {'list' if value.is_list else 'tuple'} of {len(value.items)}"
        case View():
            return f"a {len(value.axes)}-D {value.dtype} array"
        case Tensor() | InMemory() | Spilled():
            return describe_shape(value.shape)
        case Struct():
            return f"a struct of {', '.join(value.members)}"
        case Instance():
            return f"a {value.kind.__name__} that the kernel has made"
        case FieldView():
            return _describe_field(value)
        case Records():
            return f"a {len(value.starts.axes)}-D record array" if value.starts.axes else "a record"
        case Dict():
            return "a dict"
        case Choice():
            return f"one of {', '.join(map(describe, value.form))}"
        case RandomSource():
            return f"a {value.form.__name__}"
        case Super():
            return "super()"
        case ByReference():
            return describe(value.value)
        case Sequence() | Grid():
            return "a range"
        case Flat():
            return "an array's .flat"
        case Slice():
            return "a slice"
        case Routine():
            return "a function"
        case Text():
            return "a formatted string"
        case Conflict():
            return value.reason


def _describe_field(field: FieldView) -> str:
    form = field.form
    element = "a struct" if form.struct else describe_shape(form.element_shape)
    whole = f"an array whose element is {element}" if form.struct or form.element_shape else describe(field.items[0])
    traits = [f"{name} {trait}" for name, trait in (("shape", form.extents), ("offset", form.offsets)) if trait]
    return f"{whole} ({', '.join(traits)})" if traits else whole


def describe_shape(shape: tuple[int, ...]) -> str:
    return ("a number", "a vector of {}", "a {} by {} matrix")[len(shape)].format(*shape)


def describe_object(value: object) -> str:
    if isinstance(value, np.ndarray):
        kind = "array" if type(value) is np.ndarray else type(value).__name__
        return f"a {value.ndim}-D {value.dtype} {kind}"
    if value is None or value is ABSENT.value:
        return "None" if value is None else "missing"
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an int of {value.bit_length()} bits"
    if isinstance(value, int | float | complex | str | np.generic):
        return f"{type(value).__name__} {reprlib.repr(value.item() if isinstance(value, np.number) else value)}"
    return repr(value.__qualname__) if hasattr(value, "__qualname__") else f"a {type(value).__name__}"
