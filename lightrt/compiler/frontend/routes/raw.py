"""The route of an adopted cupy.RawKernel: host code that lays its arguments out as cupy would, and launches it."""

from dataclasses import dataclass
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.conversions import is_scalar, items_of, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, FieldView, Number, Static, Value, View, describe
from lightrt.compiler.frontend.routes.request import Request, Route
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import ONE, ZERO, apply, cast, const

_AXES = 3


@dataclass(frozen=True)
class Given:
    """What one parameter of the device function is given."""

    description: str
    sizes: tuple[int, ...]  # in bytes, of the parameters that would read it rightly


@dataclass(frozen=True, eq=False)
class RawLaunch:
    """The function of an ir.Call, whose arguments are those of issue_raw in native/cuda_queue.h."""

    kernel: Any
    given: tuple[Given, ...]

    def __str__(self) -> str:
        return f"launch {self.kernel.name}"


def adopted(kernel: Any) -> Route:
    def route(tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        if kernel.enable_cooperative_groups:
            raise tx.unsupported("a cooperative launch")
        shape = [*_extents(tx, "grid", arguments["grid"]), *_extents(tx, "block", arguments["block"])]
        shape.append(_count(tx, "shared_mem", arguments["shared_mem"]))
        items = items_of(tx, arguments["args"])
        if items is None:
            raise tx.misuse(f"parameter 'args' expects a tuple, but got {describe(arguments['args'])}")
        if not any(isinstance(item, View | FieldView) for item in items):
            raise tx.unsupported("a launch with no array to say which GPU it is for")
        parameters = [_parameter(tx, f"args[{position}]", item) for position, item in enumerate(items)]
        cells = (slot for _, slots in parameters for slot in slots)
        launch = RawLaunch(kernel, tuple(given for given, _ in parameters))
        tx.emit(ir.Call((), launch, ir.Output("tuple", (*shape, const(len(items)), *cells)), None))
        tx.return_(ir.Output("constant"))

    return route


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


def _parameter(tx: Translator, name: str, value: Value) -> tuple[Given, tuple[Expr, Expr]]:
    """Each has two slots, which hold its bytes as the device expects them."""
    if isinstance(value, FieldView) and len(value.items) == 1:
        value = value.items[0]
    if isinstance(value, View):
        tx.mark_written(value)  # for all that is known of the function
        return Given("an array", (8,)), (views.address_of(value), ZERO)
    if isinstance(value, Static) and value.value is None:
        return Given("None", (8,)), (ZERO, ZERO)
    if not is_scalar(value):
        raise tx.misuse(f"{name} must be an array on a GPU, a number or None, but is {describe(value)}")
    number = scalar(tx, value)
    if isinstance(number, Complex):
        real, imag = _bits(number.real), _bits(number.imag)
        slots = (real, imag) if number.type is Type.F64 else (apply("or", real, apply("shl", imag, 32)), ZERO)
        return Given(f"a complex{2 * number.type.bits}", (2 * number.type.bytes,)), slots
    if number.type.is_float:
        return Given(f"a float{number.type.bits}", (number.type.bytes,)), (_bits(number.expr), ZERO)
    return Given("an integer", (1, 2, 4, 8)), (cast(number.expr, Type.I64), ZERO)


def _bits(number: Expr) -> Expr:
    return cast(ir.Apply("bitcast", (number,), Type.U64 if number.type is Type.F64 else Type.U32), Type.U64)
