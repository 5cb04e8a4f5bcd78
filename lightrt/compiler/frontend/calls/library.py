"""The functions that a kernel may call, other than helpers: one handler for each."""

import builtins
import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arrays import field_attributes, iterables
from lightrt.compiler.frontend.arrays.outputs import site_showing
from lightrt.compiler.frontend.calls import constructors, surrogates
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import dtype_named_by, known_value
from lightrt.compiler.frontend.core.conversions import convert, truth
from lightrt.compiler.frontend.core.scalars import from_truth, is_scalar, parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Choice,
    Complex,
    Dict,
    Instance,
    Number,
    RandomSource,
    Routine,
    Slice,
    Static,
    Tensor,
    Text,
    Tuple,
    Value,
    View,
    enum_of,
)
from lightrt.compiler.frontend.numbers import bits, mathematics, tensors
from lightrt.compiler.frontend.numbers.arithmetic import PYTHON_OPERATORS, binary, chained, compare, unary
from lightrt.compiler.frontend.objects import dicts, members
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import all_of, apply
from lightrt.language import intrinsics, primitives
from lightrt.language.elements import MatrixType

Handler = Callable[..., Value]

_SPACE, _NEWLINE, _FLOAT, _ZERO = Static(" "), Static("\n"), Static(float), Static(0)


def handler_for(function: object) -> Handler | None:
    try:
        return _HANDLERS.get(function) or constructors.handler_for(function)
    except TypeError:  # not hashable, so none of ours
        return None


def is_componentwise(function: object) -> bool:
    """Whether it is a function of numbers alone, which a vector or a matrix applies to each component."""
    return function in mathematics.HANDLERS or function in (bool, int, float, intrinsics.select)


def _items(tx: Translator, iterable: Value, name: str) -> tuple[Value, ...]:
    items = iterables.unrolled_items(tx, iterable)
    if items is None:
        raise tx.unsupported(f"`{name}` of {describe(iterable)}")
    return items


def _extreme(op: str, tx: Translator, first: Value, /, *others: Value) -> Value:
    candidates = (first, *others) if others else _items(tx, first, op)
    if not candidates:
        raise tx.error(f"`{op}` of an empty sequence")
    return chained(tx, op, candidates[0], candidates[1:])


def _sum(tx: Translator, iterable: Value, /, start: Value = _ZERO) -> Value:
    return chained(tx, "add", start, _items(tx, iterable, "sum"))


def _truths(tx: Translator, iterable: Value, name: str) -> list[ir.Expr]:
    items = iterable.items if isinstance(iterable, Tensor) and tx.rules.vector_logic else _items(tx, iterable, name)
    return [truth(tx, item) for item in items]


def _all(tx: Translator, iterable: Value, /) -> Value:
    return from_truth(all_of(_truths(tx, iterable, "all")))


def _any(tx: Translator, iterable: Value, /) -> Value:
    return from_truth(apply("not", all_of(apply("not", each) for each in _truths(tx, iterable, "any"))))


def _divmod(tx: Translator, x: Value, y: Value, /) -> Value:
    x, y = snapshot(tx, x), snapshot(tx, y)
    return Tuple((binary(tx, "floordiv", x, y), binary(tx, "mod", x, y)))


def _python_number(kind: type, tx: Translator, value: Value = _ZERO, /) -> Value:
    if isinstance(value, View) and kind is not bool:
        value = scalar(tx, value)
    if isinstance(value, Static) and (is_scalar(value) or isinstance(value.value, str)):
        try:
            return Static(kind(known_value(tx, value)))
        except (ValueError, OverflowError, TypeError):
            pass  # the conversion below says so, at the right time
    dtype, _ = tx.dialect.dtype_meant_by(kind)
    if tx.rules.numbers.fixed_width:
        return convert(tx, value, dtype)
    if kind is int and is_scalar(value) and scalar(tx, value).type is ir.Type.U64:
        return Number(real(tx, value).expr, weak=True)  # Python's int holds it
    converted = convert(tx, value, dtype, weak=True)
    if kind is int and isinstance(converted, Number) and dtype.itemsize == 8:
        number = real(tx, value)
        return Number(converted.expr, weak=True, natural=number.natural or number.type.kind in "ub")
    return converted


def _complex(tx: Translator, real: Value = _ZERO, imag: Value | None = None) -> Value:
    first, second = scalar(tx, real), scalar(tx, imag) if imag else None
    if second is None:
        return Complex(*parts(first, tx.float_type), weak=True)
    (a, b), (c, d) = parts(first, tx.float_type), parts(second, tx.float_type)
    real_part = apply("sub", a, d) if isinstance(second, Complex) else a
    return Complex(real_part, apply("add", b, c) if isinstance(first, Complex) else c, weak=True)


def _print(tx: Translator, *values: Value, sep: Value = _SPACE, end: Value = _NEWLINE, flush: Value = _ZERO) -> Value:
    def act(shown: tuple[Any, ...]) -> None:
        print(*shown[0], sep=shown[1], end=shown[2], flush=shown[3])

    tx.emit(ir.Print(site_showing(tx, "print", Tuple((Tuple(values), sep, end, flush)), act)))
    return NONE


def _isinstance(tx: Translator, value: Value, kinds: Value, /) -> Value:
    example: object
    if kind := enum_of(value):
        example = next(iter(kind))  # type: ignore[call-overload]
    elif isinstance(value, Number | Complex):
        dtype = dtype_of(value.type, isinstance(value, Complex))
        example = dtype.type().item() if value.weak else dtype.type()
    elif isinstance(value, Tensor):
        example = MatrixType._of(value.shape, int)(0)
    elif isinstance(value, Instance):
        example = object.__new__(value.kind)
    elif isinstance(value, Choice):
        return in_each_case(tx, value, lambda case: _isinstance(tx, case, kinds))
    elif isinstance(value, RandomSource):
        example = value.form(np.random.MT19937(0))
    elif isinstance(value, Dict):
        example = {}
    elif tx.rules.static_lists and (origin := field_attributes.origin_of(tx, value)):
        example = origin.value
    elif isinstance(value, View | Tuple):
        example = np.empty(0) if isinstance(value, View) else [] if value.is_list else ()
    else:
        example = value.value if isinstance(value, Static) else known_value(tx, value)
    return _at_compile_time(lambda known: isinstance(example, known), tx, kinds)


def _at_compile_time(function: Callable[..., Any], tx: Translator, *args: Value) -> Value:
    try:
        return Static(function(*(known_value(tx, each) for each in args)))
    except (TypeError, ValueError) as error:
        raise tx.error(str(error)) from None


def make_partial(tx: Translator, function: Value, /, *given: Value, **named: Value) -> Routine:
    held = [snapshot(tx, each) for each in given]
    named = {name: snapshot(tx, each) for name, each in named.items()}
    return Routine(lambda args, keywords: tx.call(function, held + args, named | keywords, "partial"))


def _select(tx: Translator, condition: Value, if_true: Value, if_false: Value) -> Value:
    return branch(tx, truth(tx, condition), lambda: if_true, lambda: if_false)


def _cast(tx: Translator, value: Value, dtype: Value) -> Value:
    named = dtype_named_by(tx, dtype)
    return tensors.componentwise(tx, lambda number: convert(tx, number, *named), value)


def _random(tx: Translator, dtype: Value = _FLOAT) -> Value:
    numpy_dtype, weak = dtype_named_by(tx, dtype)
    if numpy_dtype.kind == "c":
        raise tx.error(f"{tx.rules.module}.random gives real numbers; draw the two parts separately")
    return Number(tx.stream.draw(tx, part_type(numpy_dtype)), weak)


def _randn(tx: Translator, dtype: Value = _FLOAT) -> Value:
    numpy_dtype, weak = dtype_named_by(tx, dtype)
    if numpy_dtype.kind != "f":
        raise tx.error(f"lr.randn gives floats, not {numpy_dtype}")
    return Number(tx.stream.draw_normal(tx, part_type(numpy_dtype)), weak)


def _loop_config(tx: Translator, *, parallel: Value) -> Value:
    tx.scope.next_loop_is_parallel = bool(known_value(tx, parallel))
    return NONE


def _taichi_loop_config(tx: Translator, **options: Value) -> Value:
    if unknown := options.keys() - primitives.taichi_loop_config.__annotations__.keys():
        raise tx.error(f"loop_config has no option {min(unknown)!r}")
    serialize, threads = (known_value(tx, options.get(name, NONE)) for name in ("serialize", "parallelize"))
    if serialize or threads == 1:
        tx.scope.next_loop_is_parallel = False
    return NONE


def _iterator(make: Callable[..., Any]) -> Handler:
    return functools.wraps(make)(lambda *args, **keywords: replace(make(*args, **keywords), is_iterator=True))


def _operator(op: str) -> Handler:
    if op in ("neg", "pos", "abs", "invert"):
        return lambda tx, x, /: unary(tx, op, x)
    how = compare if op in ("eq", "ne", "lt", "le", "gt", "ge") else binary
    return lambda tx, x, y, /: how(tx, op, x, y)


_HANDLERS: dict[object, Handler] = {
    **{function: _operator(op) for op, function in PYTHON_OPERATORS.items()},
    operator.abs: _operator("abs"),
    range: iterables.make_range,
    enumerate: _iterator(iterables.make_enumerate),
    zip: _iterator(iterables.make_zip),
    reversed: _iterator(iterables.make_reversed),
    len: members.length_of,
    tuple: lambda tx, iterable, /: Tuple(_items(tx, iterable, "tuple")),
    min: functools.partial(_extreme, "min"),
    max: functools.partial(_extreme, "max"),
    sum: _sum,
    all: _all,
    any: _any,
    divmod: _divmod,
    slice: lambda tx, first, /, *rest: Slice(first, *rest) if rest else Slice(stop=first),
    **{kind: functools.partial(_python_number, kind) for kind in (bool, int, float)},
    builtins.complex: _complex,
    str: lambda tx, value, /: Text((value,), lambda fields: str(fields[0])),
    print: _print,
    isinstance: _isinstance,
    dict: dicts.make_dict,
    super: members.make_super,
    getattr: members.find_attribute,
    hasattr: members.has_attribute,
    functools.partial: make_partial,
    **{each: functools.partial(_at_compile_time, each) for each in (ord, np.dtype, np.finfo, np.iinfo)},
    intrinsics.ndrange: iterables.make_ndrange,
    intrinsics.grouped: iterables.make_grouped,
    intrinsics.select: _select,
    intrinsics.cast: _cast,
    intrinsics.random: _random,
    intrinsics.randn: _randn,
    intrinsics.loop_config: _loop_config,
    primitives.taichi_loop_config: _taichi_loop_config,
    primitives.address_of: field_attributes.address_of,
    **bits.HANDLERS,
    **surrogates.HANDLERS,
    **constructors.HANDLERS,
    **mathematics.HANDLERS,
}
