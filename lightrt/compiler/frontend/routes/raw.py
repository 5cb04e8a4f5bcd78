"""The route of an adopted cupy.RawKernel: host code that lays its arguments out as cupy would, and launches it."""

from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import ArgumentMisuse, CompileError, Unsupported
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import describe_value
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Complex, FieldView, Number, Static, Value, View
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route, SlowPath
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import is_supported
from lightrt.compiler.ir.operations import ONE, ZERO, apply, cast
from lightrt.language.storage import is_cupy

_AXES = 3


class RawKernelRoute(Route):
    name, reason = "cupy", "it is a RawKernel"
    follows_annotations = False

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def check(self, request: Request) -> None:
        args = request.arguments.get("args")
        for position, item in enumerate(args) if isinstance(args, tuple | list) else ():
            if _only_cupy_passes(item):
                raise self._slow_path(f"args[{position}] is {describe_value(item)}")

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        if self._kernel.enable_cooperative_groups:
            raise tx.unsupported("a cooperative launch")
        grid, block = (_extents(tx, name, arguments[name]) for name in ("grid", "block"))
        geometry = (*grid, *block, _count(tx, "shared_mem", arguments["shared_mem"]))
        items = items_of(tx, arguments["args"])
        if items is None:
            raise tx.misuse(f"parameter 'args' expects a tuple, but got {describe(arguments['args'])}")
        if not any(isinstance(item, View | FieldView) for item in items):
            raise tx.unsupported("a launch with no array to say which GPU it is for")
        passed = tuple(_argument(tx, f"args[{position}]", item) for position, item in enumerate(items))
        tx.emit(ir.RawLaunch(self._kernel, geometry, passed, frozenset(tx.written)))
        tx.return_(ir.Output("constant"))

    def fall_back(self, error: CompileError, request: Request) -> BaseException:
        if isinstance(error, ArgumentMisuse) and not request.in_batch:
            return TypeError(f"{request.subject.name}: {error._message}")
        return self._slow_path(error._message) if isinstance(error, Unsupported) else error

    def _slow_path(self, reason: str) -> SlowPath:
        kernel = self._kernel
        return SlowPath(reason, "cupy", lambda grid, block, args, shared: kernel(grid, block, args, shared_mem=shared))


def _only_cupy_passes(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return bool(item.size == 1)  # a struct, by value
    if isinstance(item, np.generic) or is_cupy(type(item)):
        return not is_supported(item.dtype)
    return type(item).__module__.partition(".")[0] == "cupy"  # a pointer, a texture or a surface


def _count(tx: Translator, name: str, value: Value) -> Expr:
    number = scalar(tx, value) if is_scalar(value) else None
    if not isinstance(number, Number) or number.type.is_float:
        raise tx.misuse(f"{name} must be an integer, but is {describe(value)}")
    count = cast(number.expr, Type.I64)
    tx.raise_if(apply("gt", count, Type.I32.most), OverflowError, f"{name} is too large: {{}}", count)
    return count


def _extents(tx: Translator, name: str, value: Value) -> list[Expr]:
    """cupy takes an extent below 1 for 1."""
    items = items_of(tx, value)
    if not items or len(items) > _AXES:
        raise tx.misuse(f"parameter {name!r} expects a tuple of 1 to {_AXES} integers, but got {describe(value)}")
    extents = [apply("max", _count(tx, f"{name}[{axis}]", item), ONE) for axis, item in enumerate(items)]
    return extents + [ONE] * (_AXES - len(extents))


def _argument(tx: Translator, name: str, value: Value) -> ir.RawArgument:
    if isinstance(value, FieldView) and len(value.items) == 1:
        value = value.items[0]
    if isinstance(value, View):
        tx.mark_written(value)  # for all that is known of the function
        return ir.RawArgument("an array", (8,), (views.address_of(value), ZERO))
    if isinstance(value, Static) and value.value is None:
        return ir.RawArgument("None", (8,), (ZERO, ZERO))
    if not is_scalar(value):
        raise tx.misuse(f"{name} must be an array on a GPU, a number or None, but is {describe(value)}")
    number = scalar(tx, value)
    if isinstance(number, Complex):
        real, imag = _bits(number.real), _bits(number.imag)
        slots = (real, imag) if number.type is Type.F64 else (apply("or", real, apply("shl", imag, 32)), ZERO)
        return ir.RawArgument(f"a complex{2 * number.type.bits}", (2 * number.type.bytes,), slots)
    if number.type.is_float:
        return ir.RawArgument(f"a float{number.type.bits}", (number.type.bytes,), (_bits(number.expr), ZERO))
    return ir.RawArgument("an integer", (1, 2, 4, 8), (cast(number.expr, Type.I64), ZERO))


def _bits(number: Expr) -> Expr:
    return cast(ir.Apply("bitcast", (number,), Type.U64 if number.type is Type.F64 else Type.U32), Type.U64)
