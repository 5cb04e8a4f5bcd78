"""The ways into array code. Each operation is fused if it can be, and is otherwise a library call."""

import functools
import inspect
import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode import creation, factorizations, joining, products  # noqa: F401 (they fill the registry)
from lightrt.compiler.frontend.arraycode.indexing import ufunc_at
from lightrt.compiler.frontend.arraycode.library_calls import call_library, library_name
from lightrt.compiler.frontend.arraycode.operands import is_array_like
from lightrt.compiler.frontend.arraycode.reductions import ufunc_accumulate, ufunc_reduce
from lightrt.compiler.frontend.arraycode.registry import FUNCTIONS, METHODS, Handler, NotFused
from lightrt.compiler.frontend.arraycode.ufuncs import OPERATORS, call_ufunc, ufunc_outer
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Flat, Routine, Static, Value, View
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.frontend.numbers.arithmetic import PYTHON_OPERATORS

_UFUNC_METHODS: dict[str, Handler] = {
    "outer": ufunc_outer,
    "reduce": ufunc_reduce,
    "accumulate": ufunc_accumulate,
    "at": ufunc_at,
}

_OPERATOR_NAMES = {function: op for op, function in PYTHON_OPERATORS.items() if op in OPERATORS} | {
    operator.abs: "abs",
    operator.matmul: "matmul",
    pow: "pow",
}

_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def has_arrays(tx: Translator, *operands: Value) -> bool:
    return tx.rules.whole_arrays and any(isinstance(each, View | Flat) for each in operands)


def operate(tx: Translator, op: str, *operands: Value, in_place: bool = False) -> Value:
    """One of Python's operators. `in_place` updates the first operand, as `+=` does."""
    function = OPERATORS[op]
    return _perform(
        tx, function, f"numpy.{function.__name__}", list(operands), {"out": operands[0]} if in_place else {}
    )


def call(
    tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], has_scalar_form: bool
) -> Value | None:
    """None if this is no call of array code."""
    function, given = callee.value, (*args, *keywords.values())
    if not tx.rules.whole_arrays or not isinstance(function, Hashable) or function in creation.ALLOCATORS:
        return None
    if isinstance(function, type):
        is_cast = function in np.sctypeDict.values() and len(args) == 1 and not keywords and is_array_like(args[0])
        return _perform(tx, np.astype, "numpy.astype", [args[0], callee], {}) if is_cast else None
    if (name := library_name(function)) is None:
        if (
            has_arrays(tx, *args)
            and function in _OPERATOR_NAMES
            and len(args) == OPERATORS[_OPERATOR_NAMES[function]].nin
        ):
            return operate(tx, _OPERATOR_NAMES[known_value(tx, callee)], *args)
        is_ours = function in FUNCTIONS and has_arrays(tx, *args[: 2 if function is divmod else 1])
        return _fused(tx, FUNCTIONS[known_value(tx, callee)], args, keywords) if is_ours else None
    takes_arrays = has_arrays(tx, *given) or (any(map(is_array_like, args)) and not tensors.is_among(*args))
    if has_scalar_form and not takes_arrays:
        return None
    is_method = isinstance(getattr(function, "__self__", None), np.ufunc)  # a bound method is new at every read
    known_value(tx, tx.captures.attribute(callee, "__self__") if is_method else callee)
    return _perform(tx, function, name, args, keywords)


def attribute(tx: Translator, array: View, name: str) -> Value | None:
    """Those of an array that are array code: its methods, above all."""
    if not tx.rules.whole_arrays or name == "fill":
        return None
    if name == "flat":
        return Flat(array)
    if name in ("imag", "mT"):
        return FUNCTIONS[np.imag if name == "imag" else np.matrix_transpose](tx, array)
    method = getattr(np.ndarray, name, None)
    if not inspect.ismethoddescriptor(method):
        return None

    def call_method(args: list[Value], keywords: dict[str, Value]) -> Value:
        result = _fused(tx, METHODS.get(name), [array, *args], keywords)
        return result or call_library(tx, method, f"numpy.ndarray.{name}", [array, *args], keywords)

    return Routine(call_method)


def _perform(tx: Translator, function: Any, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    handler, owner = FUNCTIONS.get(function), getattr(function, "__self__", None)
    if handler is None and isinstance(function, np.ufunc) and name.startswith("numpy."):
        handler = functools.partial(call_ufunc, function)
    elif isinstance(owner, np.ufunc) and name.startswith("numpy.") and function.__name__ in _UFUNC_METHODS:
        handler = functools.partial(_UFUNC_METHODS[function.__name__], owner)
    return _fused(tx, handler, args, keywords) or call_library(tx, function, name, args, keywords)


def _fused(tx: Translator, handler: Handler | None, args: list[Value], keywords: dict[str, Value]) -> Value | None:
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
