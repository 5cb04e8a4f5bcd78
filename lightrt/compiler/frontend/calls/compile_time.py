"""Calls that Python runs while the kernel is compiled. The function and its arguments are guarded; nothing else is."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_random_source
from lightrt.compiler.frontend.model.values import Static, Tuple, Value
from lightrt.compiler.frontend.numbers.arithmetic import PYTHON_OPERATORS


def are_known(*values: Value) -> bool:
    return all(are_known(*each.items) if isinstance(each, Tuple) else isinstance(each, Static) for each in values)


def are_constant_arrays(tx: Translator, *operands: Value) -> bool:
    """Whether there is one, and anything beside it is a constant too."""
    others = [each for each in operands if not constant_arrays.is_constant(tx, each)]
    return len(others) < len(operands) and are_known(*others)


def is_pure(function: object) -> bool:
    """Whether one call at compile time can stand for the call at every launch."""
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return function is sorted or (package in ("math", "numpy", "itertools") and not is_of_numpy_random(function))


def is_of_numpy_random(function: object) -> bool:
    module = getattr(function, "__module__", None)
    return str(module).startswith("numpy.random") or is_random_source(getattr(function, "__self__", None))


def known_function(tx: Translator, callee: Static) -> Callable[..., Any]:
    function: Callable[..., Any] = callee.value
    receiver = getattr(function, "__self__", None)
    if callee.reference and receiver is not None and not inspect.ismodule(receiver):
        known_value(tx, tx.captures.attribute(callee, "__self__"))  # a bound method is new at every read
    else:
        known_value(tx, callee)
    return function


def call_now(tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], name: str) -> Value:
    function = known_function(tx, callee)
    known = [known_value(tx, each) for each in args]
    named = {key: known_value(tx, each) for key, each in keywords.items()}
    try:
        result = function(*known, **named)
    except Exception as error:
        raise tx.error(f"`{name}` raised {error!r} at compile time") from error
    return tx.captures.constant(result)


def operate_now(tx: Translator, op: str, *operands: Value) -> Value | None:
    """Python's operator, at compile time. None unless the operands are constants, and one is an array."""
    if not (tx.rules.static_lists and are_constant_arrays(tx, *operands)):
        return None
    function = operator.matmul if op == "matmul" else PYTHON_OPERATORS[op]
    return call_now(tx, Static(function), list(operands), {}, op)
