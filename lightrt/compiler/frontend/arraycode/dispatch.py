"""The ways into array code, for the rest of the front end. The handlers are imported when a kernel first needs one."""

import functools
import inspect
import operator
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode.registry import FUNCTIONS, library_name
from lightrt.compiler.frontend.arrays.subscripts import read
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Flat, Routine, Scalar, Static, Value, View, is_array_like
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.frontend.numbers.arithmetic import PYTHON_OPERATORS

_ALLOCATORS = (
    np.empty, np.ndarray, np.zeros, np.ones, np.full, np.empty_like, np.zeros_like, np.ones_like, np.full_like,
)  # fmt: skip

_OF_SCALARS = (
    "all", "any", "argmax", "argmin", "astype", "clip", "copy", "cumsum", "flatten", "max", "mean", "min", "prod",
    "ravel", "reshape", "round", "std", "sum", "var",
)  # fmt: skip

_OPERATOR_NAMES = {function: op for op, function in PYTHON_OPERATORS.items() if op not in ("min", "max")} | {
    operator.abs: "abs",
    operator.matmul: "matmul",
    pow: "pow",
}


def has_arrays(tx: Translator, *operands: Value) -> bool:
    return tx.rules.whole_arrays and any(isinstance(each, View | Flat) for each in operands)


def operate(tx: Translator, op: str, *operands: Value, in_place: bool = False) -> Value:
    """One of Python's operators. `in_place` updates the first operand, as `+=` does."""
    from lightrt.compiler.frontend.arraycode.calling import call_operator

    return call_operator(tx, op, list(operands), in_place)


def apply_function(tx: Translator, function: Any, *args: Value, **keywords: Value) -> Value:
    from lightrt.compiler.frontend.arraycode.calling import call_function

    return call_function(tx, function, library_name(function) or function.__name__, list(args), keywords)


def call(
    tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], has_scalar_form: bool
) -> Value | None:
    """None if this is no call of array code."""
    function = callee.value
    if any(function is each for each in _ALLOCATORS):
        from lightrt.compiler.frontend.arraycode.calling import allocate

        return allocate(tx, known_value(tx, callee), args, keywords)
    if not tx.rules.whole_arrays or not isinstance(function, Hashable):
        return None
    if isinstance(function, type):
        is_cast = function in np.sctypeDict.values() and len(args) == 1 and not keywords and is_array_like(args[0])
        return apply_function(tx, np.astype, args[0], callee) if is_cast else None
    if library_name(function) is None:
        return _python_function(tx, callee, args, keywords) if has_arrays(tx, *args) else None
    takes_arrays = has_arrays(tx, *args, *keywords.values()) or (
        any(map(is_array_like, args)) and not tensors.is_among(*args)
    )
    if has_scalar_form and not takes_arrays:
        return None
    is_method = not isinstance(getattr(function, "__self__", None), ModuleType | None)  # so it is new at every read
    known_value(tx, tx.captures.attribute(callee, "__self__") if is_method else callee)
    return apply_function(tx, function, *args, **keywords)


def _python_function(tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    function = callee.value
    if function in _OPERATOR_NAMES and len(args) <= 2 and not keywords:
        return operate(tx, _OPERATOR_NAMES[known_value(tx, callee)], *args)
    if function is divmod or (function in (sum, min, max, any, all) and has_arrays(tx, args[0])):
        from lightrt.compiler.frontend.arraycode.calling import try_handler

        return try_handler(tx, FUNCTIONS[known_value(tx, callee)], args, keywords)
    return None


def attribute(tx: Translator, array: View, name: str) -> Value | None:
    """Those of an array that are array code: its methods, above all."""
    if not tx.rules.whole_arrays or name == "fill":
        return None
    if name == "flat":
        return Flat(array)
    if name == "mT" or (name == "imag" and not array.is_complex):
        return apply_function(tx, np.matrix_transpose if name == "mT" else np.imag, array)
    if not inspect.ismethoddescriptor(getattr(np.ndarray, name, None)):
        return None
    from lightrt.compiler.frontend.arraycode.calling import call_method

    return Routine(functools.partial(call_method, tx, array, name))


def attribute_of_scalar(tx: Translator, number: Scalar, name: str) -> Value | None:
    """A numpy scalar has the methods of an array with no axis, as in `(a != b).any()`, but they give scalars."""
    if number.weak or not tx.rules.whole_arrays or name not in _OF_SCALARS:
        return None
    from lightrt.compiler.frontend.arraycode.calling import call_method
    from lightrt.compiler.frontend.arraycode.operands import as_array

    def call(args: list[Value], keywords: dict[str, Value]) -> Value:
        result = call_method(tx, as_array(tx, number), name, args, keywords)
        return read(tx, result) if isinstance(result, View) else result

    return Routine(call)


def assign(tx: Translator, target: Value, value: Value) -> None:
    """target[...] = value"""
    from lightrt.compiler.frontend.arraycode.functions.indexing import assign_whole

    assign_whole(tx, target, value)


def gather(
    tx: Translator, array: View | Flat, key: Value, written_as: str, is_read: bool
) -> tuple[Value, Callable[[Value], None]]:
    """For a subscript that gives a copy: its value if it `is_read`, and how to assign to it."""
    from lightrt.compiler.frontend.arraycode.functions.indexing import subscript

    return subscript(tx, array, key, written_as, is_read)


def constructed(tx: Translator, container: Value, key: Value) -> Value | None:
    """None unless the container is one of numpy's objects whose subscript makes arrays."""
    if not (tx.rules.whole_arrays and isinstance(container, Static)):
        return None
    for name in ("mgrid", "ogrid", "r_", "c_"):
        if container.value is getattr(np, name):
            from lightrt.compiler.frontend.arraycode.calling import construct

            return construct(tx, name, key)
    return None
