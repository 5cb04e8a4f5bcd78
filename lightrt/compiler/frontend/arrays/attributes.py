"""The attributes of arrays, numbers and captured objects."""

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from lightrt.compiler.frontend.arrays import field_attributes
from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.scalars import as_python, conjugate, is_scalar, part_of, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    ABSENT,
    Complex,
    FieldView,
    Number,
    Routine,
    Scalar,
    Static,
    Struct,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    enum_of,
    python_int,
)
from lightrt.compiler.frontend.numbers.arithmetic import unary
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import apply, cast, const, product_of
from lightrt.language import intrinsics
from lightrt.language.formats import PRINTF
from lightrt.language.matrix import Matrix
from lightrt.language.primitives import INLINED, at_compile_time

_OF_ARRAYS = ("shape", "ndim", "size", "dtype", "itemsize", "T")
_READING_METHODS = """
    all any argmax argmin astype copy dot flatten item max mean min prod ravel reshape sum tolist transpose
""".split()  # noqa: SIM905


@at_compile_time
def _call_method(array: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(array, name)(*args, **keywords)


def get_attribute(tx: Translator, owner: Value, name: str) -> Value:
    if isinstance(owner, View):
        found = _of_array(owner, name) or _of_any_array(tx, owner, name)
    elif isinstance(owner, FieldView):
        found = field_attributes.attribute(tx, owner, name) or _of_any_array(tx, owner, name)
    elif isinstance(owner, Tuple) and name in owner.names:
        return owner.items[owner.names.index(name)]
    elif isinstance(owner, Tensor):
        return _of_tensor(tx, owner, name)
    elif isinstance(owner, Struct):
        raise tx.error(f"{describe(owner)} has no member {name!r}")
    elif isinstance(owner, Static) and isinstance(owner.value, enum.Enum) and name in ("name", "value"):
        return tx.captures.constant(getattr(known_value(tx, owner), name))
    elif isinstance(owner, Number) and (kind := enum_of(owner)) and name in ("name", "value"):
        number = Number(owner.expr, weak=True)
        return number if name == "value" else Text((number,), lambda fields: kind(fields[0]).name)
    elif is_scalar(owner):
        found = _of_number(tx, scalar(tx, owner), name)
    elif isinstance(owner, Static) and isinstance(owner.value, str) and name == "format" and not tx.is_static:
        return Routine(functools.partial(_formatted, tx, known_value(tx, owner)))
    elif isinstance(owner, Static):
        try:
            if (found := tx.captures.attribute(owner, name)) is ABSENT:
                raise AttributeError(f"{describe(owner)} has no attribute {name!r}")
            return found
        except AttributeError as error:
            if name not in _OF_ARRAYS:
                raise tx.error(str(error)) from None
            found = None
    else:
        found = None
    if found is not None:
        return found
    if name in _OF_ARRAYS:
        raise tx.expected("an array", owner)
    if name in ("append", "extend", "pop", "insert"):
        raise tx.unsupported(f"`{name}`, in place of filling an array that is made beforehand,")
    raise tx.unsupported(f"the attribute {name!r} of {describe(owner)}")


def checked_routine(tx: Translator, name: str, function: Callable[..., Value]) -> Routine:
    def call(args: list[Value], keywords: dict[str, Value]) -> Value:
        try:
            inspect.signature(function).bind(*args, **keywords)
        except TypeError as error:
            raise tx.error(f"bad call of {name!r}: {error}") from None
        return function(*args, **keywords)

    return Routine(call)


def _formatted(tx: Translator, text: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    formatted = functools.partial(PRINTF.format, text) if tx.rules.printf_formats else text.format

    def render(values: tuple[Any, ...]) -> str:
        return formatted(*values[: len(args)], **dict(zip(keywords, values[len(args) :], strict=True)))

    return Text(tuple(snapshot(tx, each) for each in (*args, *keywords.values())), render)


def _of_array(view: View, name: str) -> Value | None:
    match name:
        case "shape":
            return Tuple(tuple(map(python_int, view.shape)))
        case "strides":
            return Tuple(tuple(map(python_int, views.strides_of(view))))
        case "size":
            return python_int(product_of(view.shape))
        case "ndim":
            return Static(len(view.axes))
        case "dtype":
            return Static(view.dtype)
        case "nbytes":
            return python_int(product_of(view.shape, const(view.dtype.itemsize)))
        case "itemsize":
            return Static(view.dtype.itemsize)
        case "T":
            return views.transposed(view)
        case "real" | "imag" if view.is_complex:
            return views.part(view, imaginary=name == "imag")
    return view if name == "real" else None


def _of_any_array(tx: Translator, array: View | FieldView, name: str) -> Value | None:
    if name in _READING_METHODS and constant_arrays.is_constant(tx, array):
        return Routine(
            lambda args, keywords: tx.call(Static(_call_method), [array, Static(name), *args], keywords, name)
        )
    return _inlined_method(tx, intrinsics.fill, array) if name == "fill" else None


def _of_tensor(tx: Translator, tensor: Tensor, name: str) -> Value:
    match name:
        case "n" | "m":
            return Static((*tensor.shape, 1)[name == "m"])
        case "ndim":
            return Static(len(tensor.shape))
    method = getattr(Matrix, name, None)
    if not (callable(method) and method in INLINED):
        raise tx.error(f"{describe(tensor)} has no attribute {name!r} in a kernel")
    return Static(method) if isinstance(vars(Matrix)[name], staticmethod) else _inlined_method(tx, method, tensor)


def _inlined_method(tx: Translator, function: Any, receiver: Value) -> Routine:
    return Routine(lambda args, keywords: tx.inline(function, receiver, *args, **keywords))


def _of_number(tx: Translator, number: Scalar, name: str) -> Value | None:
    match name:
        case "real" | "imag":
            return part_of(tx, number, name)
        case "conjugate" | "conj":
            return _method(tx, name, conjugate(number))
        case "item":
            return _method(tx, name, as_python(number))
        case "dtype" if not number.weak:
            return Static(dtype_of(number.type, isinstance(number, Complex)))
        case "bit_count" | "bit_length" if not number.type.is_float:
            bits = cast(real(tx, unary(tx, "abs", number)).expr, Type.I64)
            length = apply("sub", const(64), apply("leading_zeros", bits))
            count = python_int(apply("popcount", bits) if name == "bit_count" else length)
            return _method(tx, name, count)
    return None


def _method(tx: Translator, name: str, result: Value) -> Routine:
    def call(args: list[Value], keywords: dict[str, Value]) -> Value:
        if args or keywords:
            raise tx.error(f"{name}() takes no arguments")
        return result

    return Routine(call)
