"""numpy's random numbers: the methods of a Generator or a RandomState, and the functions of np.random.

The common distributions are numpy's own standard ones, called natively and then scaled as numpy scales them. The rest
are library calls. Either way the numbers and the generator's final state are those that Python would give.
"""

import ctypes
import functools
import importlib
import inspect
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arraycode.calling import try_handler
from lightrt.compiler.frontend.arraycode.functions.ufuncs import call_ufunc, elementwise
from lightrt.compiler.frontend.arraycode.library_calls import call_unlisted
from lightrt.compiler.frontend.arraycode.loops import Shape, new_array
from lightrt.compiler.frontend.arraycode.operands import Operand, converted, dtype_of_operand, operand
from lightrt.compiler.frontend.arraycode.registry import Handler, NotFused, dtype_option, is_none
from lightrt.compiler.frontend.arraycode.shapes import broadcast_shape, broadcast_to, require_natural, shape_given
from lightrt.compiler.frontend.core.constants import dtype_named_by, known_value
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import as_python, integer, real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_random_source
from lightrt.compiler.frontend.model.values import NONE, Number, RandomSource, Static, Tuple, Value, View
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, apply, cast, const, fold, product_of, select

_ZERO, _ONE, _FALSE = Static(0.0), Static(1.0), Static(False)
_FLOAT = np.dtype(float)

_ON_A_GPU = (
    "`{}` draws its numbers one after another on the CPU, so a kernel on a GPU cannot use it. Use lr.random() or "
    "lr.randn() in a loop, or pass an array that was drawn outside"
)


def call_method(
    tx: Translator, source: RandomSource, name: str, args: list[Value], keywords: dict[str, Value]
) -> Value:
    full_name = f"numpy.random.{source.form.__name__}.{name}"
    if tx.is_on_gpu():
        raise tx.error(_ON_A_GPU.format(full_name))
    handler = _LEGACY.get(name) if _is_legacy(source) else _METHODS.get(name)
    held = tx.holds_array_code
    result = try_handler(tx, handler, [source, *args], keywords)
    result = result or call_unlisted(tx, getattr(source.form, name), full_name, [source, *args], keywords)
    tx.holds_array_code = held or isinstance(result, View)
    return result


def call_function(tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """None unless it makes a generator, or is a method of one, as most of np.random's functions are."""
    function = callee.value
    if any(function is each for each in (np.random.default_rng, np.random.RandomState)):
        name = f"numpy.random.{known_value(tx, callee).__name__}"
        if tx.is_on_gpu():
            raise tx.error(_ON_A_GPU.format(name))
        return call_unlisted(tx, function, name, args, keywords)
    if any(function is each for each in (np.random.seed, np.random.sample, np.random.ranf)):
        name = "seed" if known_value(tx, callee) is np.random.seed else "random"
        source = tx.captures.constant(np.random.random.__self__)  # type: ignore[attr-defined]
    elif is_random_source(getattr(function, "__self__", None)):
        source = tx.captures.attribute(callee, "__self__")
        name = known_value(tx, tx.captures.attribute(callee, "__name__"))
    else:
        return None
    assert isinstance(source, RandomSource)
    if function is np.random.seed:  # unlike the method, this serves any bit generator
        return call_unlisted(tx, _seed, "numpy.random.seed", [source, *args], keywords)
    return call_method(tx, source, name, args, keywords)


def _seed(source: Any, seed: Any = None) -> None:
    (np.random.seed if source is np.random.random.__self__ else source.seed)(seed)  # type: ignore[attr-defined]


def _is_legacy(source: RandomSource) -> bool:
    return source.form is np.random.RandomState


@functools.cache
def _routines() -> dict[str, int]:
    """numpy documents that this library exports the distributions, for callers such as cffi."""
    return _native.load_draws(inspect.getfile(importlib.import_module("numpy.random._generator")))


@functools.cache
def _offset_of_kept_normal() -> int:
    """A RandomState keeps the second normal number of each pair. Where is private, so it is found by trial."""
    probe, mark = np.random.RandomState(0), math.pi
    probe.set_state((*probe.get_state()[:3], 1, mark))  # type: ignore[index,arg-type]
    memory = ctypes.string_at(id(probe), type(probe).__basicsize__)
    offset = memory.find(struct.pack("d", mark))
    return offset if offset > 8 and memory[offset - 8 :].startswith(struct.pack("i", 1)) else 0


def _draw(
    tx: Translator, source: RandomSource, routine: str, dtype: np.dtype[Any], shape: Shape | None, *bounds: Expr
) -> Operand:
    """One number, if there is no `shape`."""
    legacy = _offset_of_kept_normal() if routine.startswith("legacy normal") else int(_is_legacy(source))
    if routine not in _routines() or (_is_legacy(source) and not legacy):
        raise NotFused
    if shape is None:
        number = Var("random", Type.U8 if dtype.kind == "b" else part_type(dtype))
        tx.emit(ir.Draw(_routines()[routine], (source.address, ZERO, ONE, const(legacy), *bounds), number, frozenset()))
        return Number(cast(number, part_type(dtype)))
    made = new_array(tx, shape, dtype)
    operands = (source.address, made.array.data, product_of(made.shape), const(legacy), *bounds)
    tx.emit(ir.Draw(_routines()[routine], operands, None, made.buffers))
    return made


def _shape(tx: Translator, size: Value) -> Shape | None:
    if isinstance(size, View):
        raise NotFused
    return None if is_none(size) else require_natural(tx, shape_given(tx, size))


def _standard(kind: str, tx: Translator, source: RandomSource, size: Value = NONE, dtype: Value = NONE) -> Value:
    chosen = dtype_option(tx, dtype) or _FLOAT
    if _is_legacy(source) and not is_none(dtype):
        raise NotFused
    return _as_python(_draw(tx, source, _routine(source, kind, chosen), chosen, _shape(tx, size)))


def _routine(source: RandomSource, kind: str, dtype: np.dtype[Any]) -> str:
    return f"{'legacy ' * (_is_legacy(source) and kind != 'random')}{kind} {dtype}"


def _as_python(value: Value) -> Value:
    return as_python(value) if isinstance(value, Number) else value


def _by_extents(kind: str, tx: Translator, source: RandomSource, *extents: Value) -> Value:
    return _standard(kind, tx, source, Tuple(extents) if extents else NONE)


def _parameter(tx: Translator, value: Value) -> View | Number:
    given = operand(tx, value)
    if dtype_of_operand(given).kind == "c":
        raise NotFused
    if isinstance(given, View) and given.axes:
        return converted(tx, given, _FLOAT)
    return Number(tx.let(cast(real(tx, given).expr, Type.F64)))


def _refuse_any(
    tx: Translator, values: Operand, is_bad: Callable[[Expr], Expr], kind: type[Exception], message: str
) -> None:
    bad = elementwise(tx, [values], np.dtype(bool), lambda each: Number(is_bad(each.expr)))
    tx.raise_if(truth(tx, dispatch.apply_function(tx, np.any, bad) if isinstance(bad, View) else bad), kind, message)


def _is_negative(x: Expr) -> Expr:
    """numpy goes by the sign of anything but a NaN."""
    return apply("and", apply("lt", apply("copysign", const(1, x.type), x), 0), apply("eq", x, x))


def _scaled(tx: Translator, source: RandomSource, kind: str, size: Value, scale: Operand, *shift: Operand) -> Value:
    """shift + scale * a standard number"""
    shape, parameters = _shape(tx, size), [scale, *shift]
    arrays = [each for each in parameters if isinstance(each, View)]
    if shape is None and arrays:
        shape = broadcast_shape(tx, *(each.shape for each in arrays))
    message = "a parameter of shape {} does not fit the size {}"
    parameters = [broadcast_to(tx, x, shape or (), message) if isinstance(x, View) else x for x in parameters]
    drawn = _draw(tx, source, _routine(source, kind, _FLOAT), _FLOAT, shape)
    if shape == ():
        raise NotFused

    def element(x: Number, by: Number, *plus: Number) -> Value:
        return Number(fold("add", [each.expr for each in plus], apply("mul", by.expr, x.expr)))

    return _as_python(elementwise(tx, [drawn, *parameters], _FLOAT, element))


def _normal(tx: Translator, source: RandomSource, loc: Value = _ZERO, scale: Value = _ONE, size: Value = NONE) -> Value:
    shift, by = _parameter(tx, loc), _parameter(tx, scale)
    _refuse_any(tx, by, _is_negative, ValueError, "scale < 0")
    return _scaled(tx, source, "normal", size, by, shift)


def _exponential(tx: Translator, source: RandomSource, scale: Value = _ONE, size: Value = NONE) -> Value:
    _refuse_any(tx, by := _parameter(tx, scale), _is_negative, ValueError, "scale < 0")
    return _scaled(tx, source, "exponential", size, by)


def _uniform(tx: Translator, source: RandomSource, low: Value = _ZERO, high: Value = _ONE, size: Value = NONE) -> Value:
    shift = _parameter(tx, low)
    width = operand(tx, call_ufunc(np.subtract, tx, _parameter(tx, high), shift))
    _refuse_any(
        tx,
        width,
        lambda x: apply("not", apply("lt", apply("abs", x), math.inf)),
        OverflowError,
        "high - low range exceeds valid bounds",
    )
    if not _is_legacy(source):
        _refuse_any(tx, width, _is_negative, ValueError, "high - low < 0")
    return _scaled(tx, source, "random", size, width, shift)


def _integers(
    tx: Translator,
    source: RandomSource,
    low: Value,
    high: Value = NONE,
    size: Value = NONE,
    dtype: Value = NONE,
    endpoint: Value = _FALSE,
) -> Value:
    low, high = (Static(0), low) if is_none(high) else (low, high)
    chosen, is_python = (np.dtype(np.int64), _is_legacy(source)) if is_none(dtype) else dtype_named_by(tx, dtype)
    bounds = [operand(tx, each) for each in (low, high)]
    if chosen.kind not in "iub" or not all(
        isinstance(x, Number) and x.type.is_integer and x.type is not Type.U64 for x in bounds
    ):
        raise NotFused
    type, shape = part_type(chosen), _shape(tx, size)
    first, end = (tx.let(integer(tx, each)) for each in bounds)
    is_closed = truth(tx, endpoint)
    last = tx.let(select(is_closed, end, apply("sub", end, 1)))
    draws_any = TRUE if shape is None else apply("ne", product_of(shape), 0)  # numpy checks nothing otherwise
    for is_bad, message in (
        (apply("lt", first, type.least), f"low is out of bounds for {chosen}"),
        (apply("gt", last, min(type.most, Type.I64.most)), f"high is out of bounds for {chosen}"),
        (select(is_closed, apply("gt", first, end), apply("ge", first, end)), "low >= high"),
    ):
        tx.raise_if(apply("and", draws_any, is_bad), ValueError, message)
    routine = f"integers {'bool' if chosen.kind == 'b' else type.bits}"
    drawn = _draw(tx, source, routine, chosen, shape, first, apply("sub", last, first))
    return _as_python(drawn) if is_python else drawn


def _randint(
    tx: Translator, source: RandomSource, low: Value, high: Value = NONE, size: Value = NONE, dtype: Value = NONE
) -> Value:
    return _integers(tx, source, low, high, size, dtype)


_SHARED: dict[str, Handler] = {
    "random": functools.partial(_standard, "random"),
    "standard_normal": functools.partial(_standard, "normal"),
    "standard_exponential": functools.partial(_standard, "exponential"),
    "normal": _normal,
    "exponential": _exponential,
    "uniform": _uniform,
}
_METHODS: dict[str, Handler] = _SHARED | {"integers": _integers}
_LEGACY: dict[str, Handler] = _SHARED | {
    "random_sample": _SHARED["random"],
    "rand": functools.partial(_by_extents, "random"),
    "randn": functools.partial(_by_extents, "normal"),
    "randint": _randint,
}
