"""What is known of a value at compile time, and the guards that make more of it known."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Derivation, Dict, Number, Scalar, Static, Tensor, Tuple, Value
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported
from lightrt.compiler.limits import MOST_ITEMS
from lightrt.language.elements import MatrixType


def items_of(tx: Translator, value: Value) -> tuple[Value, ...] | None:
    """The items of something whose length is known at compile time, or None."""
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Tensor):
        return value.rows
    if not (isinstance(value, Static) and isinstance(value.value, list | tuple | range)):
        return None
    if value.value[MOST_ITEMS : MOST_ITEMS + 1]:
        raise tx.error(f"at most {MOST_ITEMS:,} items can be unrolled; use an array or a run-time loop")
    tx.count_effort(len(value.value))
    return tuple(tx.captures.item(value, position) for position in range(len(value.value)))


def is_changeable_list(tx: Translator, value: Value) -> bool:
    """Only a list that a Taichi kernel has made can be changed."""
    return tx.rules.static_lists and isinstance(value, Tuple) and value.is_list


def keys_of_dict(tx: Translator, value: Value) -> tuple[Hashable, ...] | None:
    """None for what is no dict."""
    if isinstance(value, Dict):
        if value.optional:
            raise tx.unsupported("going through a dict whose keys depend on the path taken")
        return value.form
    if not (isinstance(value, Static) and isinstance(value.value, dict)):
        return None
    for each in tx.captures.state.variables.values():
        if each.holder.value is value.value and each.key not in value.value:
            raise tx.error(f"this needs all the keys of a dict to which the launch adds {each.name}; add it before")
    keys: tuple[Hashable, ...] = known_value(tx, tx.captures.keys(value))
    return keys


def derivation_of(value: Value) -> Derivation | None:
    """Of a constant, or of a number that is computed at each launch only to save compiling."""
    if isinstance(value, Static):
        return Derivation(value.value, ())
    reference = value.reference if isinstance(value, Scalar) else None
    if reference is not None and (reference.is_template or not reference.is_argument):
        return Derivation(reference.value, (reference,))
    return value.derivation if isinstance(value, Number) else None


def specialized(tx: Translator, value: Value) -> Value:
    """A number that depends only on captured numbers, as a constant. The kernel is compiled again if they change."""
    if isinstance(value, Tensor):
        return replace(value, items=tuple(specialized(tx, item) for item in value.items))
    derivation = derivation_of(value)
    if derivation is None or isinstance(value, Static):
        return value
    for source in derivation.sources:
        tx.captures.specialize(source)
    return Static(derivation.value)


def known_value(tx: Translator, value: Value) -> Any:
    """The Python object that a value is, which must be known at compile time."""
    value = specialized(tx, value)
    if isinstance(value, Static) and (value.reference is None or not isinstance(value.value, list | tuple)):
        return tx.captures.specialize(value.reference) if value.reference else value.value
    if isinstance(value, Number) and isinstance(value.expr, ir.Const):
        return value.expr.value
    if isinstance(value, Tensor):
        return MatrixType._of(value.shape, None)._assemble([known_value(tx, item) for item in value.items])
    if constant_arrays.is_constant(tx, value):
        return constant_arrays.contents(tx, value)
    if isinstance(value, Dict) and not value.optional:
        return {key: known_value(tx, item) for key, item in value.entries.items()}
    if (items := items_of(tx, value)) is not None:
        kind: Any = (
            type(value.value) if isinstance(value, Static) else list if getattr(value, "is_list", False) else tuple
        )
        return getattr(kind, "_make", kind)(known_value(tx, item) for item in items)
    reference = getattr(value, "reference", None)
    remedy = f"; annotate parameter {reference.path!r} with {tx.rules.module}.template()" if reference else ""
    raise tx.error(f"a compile-time value is needed here, but {describe(value)} is known only at run time{remedy}")


def dtype_named_by(tx: Translator, value: Value) -> tuple[np.dtype[Any], bool]:
    """The dtype that an argument such as lr.f32 or `float` names, and whether its values are Python scalars."""
    named = known_value(tx, value)
    if any(named is kind for kind in (bool, int, float, complex)):
        return tx.dialect.dtype_meant_by(named)
    try:
        dtype = np.dtype(named)
    except TypeError:
        raise tx.expected("a dtype", value) from None
    if not is_supported(dtype):
        raise tx.error(f"{dtype} is not supported; use {SUPPORTED}")
    return dtype, False
