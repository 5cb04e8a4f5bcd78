"""Runs one operation on the first tier that serves it: fused by a handler, or else as a library call."""

import functools
import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.functions import creation, derivative_rules, factorizations, joining, products  # noqa: F401 (they fill the registry)
from lightrt.compiler.frontend.arraycode.functions.indexing import ufunc_at
from lightrt.compiler.frontend.arraycode.functions.reductions import ufunc_accumulate, ufunc_reduce
from lightrt.compiler.frontend.arraycode.functions.ufuncs import OPERATORS, call_ufunc, ufunc_outer
from lightrt.compiler.frontend.arraycode.library_calls import call_library
from lightrt.compiler.frontend.arraycode.registry import FUNCTIONS, METHODS, Handler, NotFused
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Static, Tuple, Value, View

_UFUNC_METHODS: dict[str, Handler] = {
    "outer": ufunc_outer,
    "reduce": ufunc_reduce,
    "accumulate": ufunc_accumulate,
    "at": ufunc_at,
}


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def call_operator(tx: Translator, op: str, operands: list[Value], in_place: bool) -> Value:
    function = OPERATORS[op]
    match op, operands:
        case "pow", [View() as base, Static(value=2 as exponent)] if base.dtype == bool and type(exponent) is int:
            function, operands = np.square, [base]  # as numpy does, which here changes the dtype
    return call_function(tx, function, f"numpy.{function.__name__}", operands, {"out": operands[0]} if in_place else {})


def call_method(tx: Translator, array: View, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    result = try_handler(tx, METHODS.get(name), [array, *args], keywords)
    return result or call_library(tx, getattr(np.ndarray, name), f"numpy.ndarray.{name}", [array, *args], keywords)


def call_function(tx: Translator, function: Any, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    rule, rank = derivative_rules.OF_LIBRARY_CALLS.get(function, (None, 0))
    match args:
        case [View(axes=axes) as array] if rule and tx.derivative_order and not keywords:
            if len(axes) == rank and array.dtype.kind == "f":
                result = tx.inline(rule, array)
                return replace(result, names=("sign", "logabsdet")) if isinstance(result, Tuple) else result
        case [View() as array, *others] if tx.derivative_order and function in derivative_rules.REARRANGING:
            if array.dtype.kind == "f" and array.axes:
                at = call_library(tx, function, name, [tx.inline(derivative_rules.positions, array), *others], keywords)
                return tx.inline(derivative_rules.gather, array, at)
    handler, owner = FUNCTIONS.get(function), getattr(function, "__self__", None)
    if handler is None and isinstance(function, np.ufunc) and name.startswith("numpy."):
        handler = functools.partial(call_ufunc, function)
    elif isinstance(owner, np.ufunc) and name.startswith("numpy.") and function.__name__ in _UFUNC_METHODS:
        handler = functools.partial(_UFUNC_METHODS[function.__name__], owner)
    return try_handler(tx, handler, args, keywords) or call_library(tx, function, name, args, keywords)


def construct(tx: Translator, name: str, key: Value) -> Value:
    """np.<name>[key]"""
    if name in ("mgrid", "ogrid"):
        return creation.grid(tx, key, sparse=name == "ogrid")
    return call_function(tx, getattr(np, name).__getitem__, f"numpy.{name}.__getitem__", [key], {})


def try_handler(tx: Translator, handler: Handler | None, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    tx.holds_array_code = True
    if handler is None:
        return None
    try:
        if isinstance(handler, functools.partial):
            _signature(handler.func).bind(*handler.args, tx, *args, **keywords)
        else:
            _signature(handler).bind(tx, *args, **keywords)
    except TypeError:  # an option that we lack, or a bad call, which numpy will explain
        return None
    start = len(tx.arm.statements)
    try:
        return handler(tx, *args, **keywords)
    except NotFused:
        del tx.arm.statements[start:]
        return None


def allocate(tx: Translator, function: Any, args: list[Value], keywords: dict[str, Value]) -> Value:
    """np.zeros and its kin, which every dialect has, and which do not count as array code."""
    held = tx.holds_array_code
    result = try_handler(tx, creation.ALLOCATORS[function], args, keywords)
    tx.holds_array_code = held
    if result is None:
        raise tx.unsupported(f"this call of `np.{function.__name__}`")
    return result
