"""Calls of numba.njit functions, which keep numba's meaning and which the back end compiles."""

import itertools
import linecache
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from lightrt.compiler import ir, signatures
from lightrt.compiler.analysis.effects import buffers_in
from lightrt.compiler.errors import CompileError, ForeignCompileError, Location, Unsupported
from lightrt.compiler.foreign import ArrayResult, Convention, ForeignFunction, NotCallableHere, Refusal
from lightrt.compiler.frontend.arrays.outputs import output_of
from lightrt.compiler.frontend.arrays.subscripts import as_element
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.scalars import is_scalar, scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Choice,
    Complex,
    Composite,
    Dict,
    Number,
    RandomSource,
    Records,
    Static,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.ir import Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, cast
from lightrt.compiler.ir.outputs import numbers_output, parts_of, tuple_output
from lightrt.compiler.library_call import LibraryCall


def call(tx: Translator, function: Any, args: list[Value], keywords: dict[str, Value]) -> Value:
    name = function.py_func.__qualname__
    try:
        bound = signatures.signature(function.py_func).bind(*args, **keywords)
    except TypeError as error:
        raise tx.error(f"bad call of {name!r}: {error}") from None
    values = [
        Tuple(bound.arguments.get(each.name, ()))
        if each.kind is each.VAR_POSITIONAL
        else bound.arguments.get(each.name) or Static(each.default)
        for each in bound.signature.parameters.values()
    ]
    return _call(tx, function, values, Convention.INLINED)


def _call(tx: Translator, function: Any, args: list[Value], convention: Convention) -> Value:
    arguments = _argument(tx, Tuple(tuple(args)))
    try:
        if any(part.kind == "reference" for part in parts_of(arguments)):  # numba needs the GIL to open it
            raise tx.unsupported(f"passing a Generator to {function.__qualname__!r}")
        compiled = _compile(tx, function, arguments, convention)
    except CompileError as error:
        if isinstance(error, ForeignCompileError):
            raise
        # A kernel that numba can take whole is left to it, since numba passes an array on for less.
        is_wanted = convention is Convention.CALLED or (tx.rules.whole_arrays and not isinstance(error, Unsupported))
        if is_wanted and (result := _call_boxed(tx, function, arguments)):
            return result
        raise
    targets: list[Var] = []
    result = _result(compiled.result, targets)
    details = numbers_output(*[ZERO] * compiled.failure_slots)
    tx.emit(ir.Call(tuple(targets), compiled, arguments, tx.site("exception", details, compiled.raise_failure)))
    return result


def _call_boxed(tx: Translator, function: Any, arguments: ir.Output) -> Value | None:
    """For a result with arrays in it. The call goes through Python, so that the launch can own what numba makes."""
    compiled = _compile(tx, function, arguments, Convention.BOXED)
    if compiled.unboxed is object:
        return None
    buffer, targets = tx.new_buffer(), list[Var]()
    buffers = frozenset([buffer, *buffers_in(arguments)])  # it may return a view of an argument

    def unboxed(shape: Any) -> Value:
        if isinstance(shape, ArrayResult):
            view, slots = views.parameter("result", shape.dtype, shape.ndim, ir.Layout.STRIDED, True, buffers)
            targets.extend(slots)
            strides = views.known_strides(shape.layout, view.shape, views.strides_of(view), shape.dtype)
            return replace(
                views.like(view, view.owner, view.array.data, view.shape, strides),
                read_only=FALSE if shape.is_writable else TRUE,
            )
        if isinstance(shape, np.dtype):
            wide = ir.Type.F64 if shape.kind in "fc" else ir.Type.I64
            parts = [Var("result", wide) for _ in range(1 + (shape.kind == "c"))]
            targets.extend(parts)
            held = [cast(each, part_type(shape)) for each in parts]
            return Complex(held[0], held[1], weak=True) if len(held) == 2 else Number(held[0], weak=True)
        return NONE if shape is None else Tuple(tuple(map(unboxed, shape)))

    result = unboxed(compiled.unboxed)
    tx.require_room(numbers_output(*targets))
    name, entry = function.py_func.__qualname__, compiled.python_entry
    handler = LibraryCall(name, tx.location, lambda given: tuple(_leaves(entry(*given))))
    tx.emit(ir.CallPython(tx.site(name, _with_exact_numbers(arguments), handler), tuple(targets), buffer))
    return result


def _with_exact_numbers(output: ir.Output) -> ir.Output:
    if output.kind in ("bool", "int", "uint", "float", "complex"):
        return replace(output, kind="scalar")
    return replace(output, items=tuple(map(_with_exact_numbers, output.items)))


def _leaves(made: object) -> Iterator[object]:
    if isinstance(made, tuple):
        yield from itertools.chain.from_iterable(map(_leaves, made))
    elif made is not None:
        yield made


def return_call(tx: Translator, function: Any, args: list[Value], in_batch: bool) -> NoReturn:
    """The whole kernel is this call: numba makes its result, or raises its exception."""
    if in_batch:  # which takes results in slots, not as Python objects
        tx.return_(output_of(tx, _call(tx, function, args, Convention.CALLED)))
    arguments = _argument(tx, Tuple(tuple(args)))
    compiled = _compile(tx, function, arguments, Convention.BOXED)
    targets = () if compiled.result is None else (Var("result", ir.Type.PTR),)
    tx.emit(ir.Call(targets, compiled, arguments, None))
    tx.return_(ir.Output("object", targets) if targets else ir.Output("constant"))


def _compile(tx: Translator, function: Any, arguments: ir.Output, convention: Convention) -> ForeignFunction:
    try:
        return tx.foreign.compile(function, arguments, convention)
    except NotCallableHere as reason:
        raise tx.unsupported(f"calling {function.__qualname__!r}, which {reason},") from None
    except Refusal as refusal:
        location = tx.location
        if refusal.filename and refusal.line:
            text = linecache.getline(refusal.filename, refusal.line).strip()
            location = Location(
                refusal.filename,
                refusal.line,
                function.__qualname__,
                text,
                location if convention is Convention.INLINED else None,
            )
        error = ForeignCompileError(f"numba cannot compile {function.__qualname__!r}: {refusal}", location)
        cause = refusal.__context__
    error.__context__, error.__suppress_context__ = cause, True
    raise error


def _argument(tx: Translator, value: Value) -> ir.Output:
    if isinstance(value, RandomSource) and value.form is np.random.Generator:
        return output_of(tx, value)
    if isinstance(value, Records | Dict | Choice | RandomSource) or dicts.is_dict(value):
        raise tx.unsupported(f"passing {describe(value)} to an njit function")
    if isinstance(value, Number):
        value = replace(value, member=None)
    if isinstance(value, Composite):
        raise tx.error(f"numba cannot be given {describe(value)}, which has its meaning only in the kernel language")
    if isinstance(value, View) and value.may_be_read_only:
        return views.as_output(value, writable=False)
    if (items := items_of(tx, value)) is not None:
        return tuple_output(tuple(_argument(tx, item) for item in items))
    return output_of(tx, scalar(tx, value) if is_scalar(value) else value)


def _result(shape: Any, targets: list[Var]) -> Value:
    if shape is None:
        return NONE
    if not isinstance(shape, np.dtype):
        return Tuple(tuple(_result(item, targets) for item in shape))
    variables = [Var("result", part_type(shape)) for _ in range(1 + (shape.kind == "c"))]
    targets += variables
    return as_element(variables)
