"""In Taichi a numpy array that a kernel captures is a constant, on which Python computes at compile time.

Here it is an array like any other until something needs its contents. A guard then compares those at each launch.
"""

from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Reference, Value, View
from lightrt.compiler.ir.operations import ONE
from lightrt.compiler.limits import MOST_ITEMS
from lightrt.language.storage import Storage


def _captured_from(tx: Translator, value: Value) -> Reference | None:
    """The captured numpy array that `value` is all or part of, if the dialect takes such for constants."""
    origin = tx.captures.inputs.origin_of(value) if tx.rules.static_lists and isinstance(value, View) else None
    if not origin or origin.is_argument or (origin.parent and isinstance(origin.parent.value, Storage)):
        return None
    return origin if isinstance(origin.value, np.ndarray) else None


def is_constant(tx: Translator, value: Value) -> bool:
    return _subscript(tx, value) is not None


def contents(tx: Translator, value: Value) -> Any:
    """Of a value that `is_constant`: a copy of the array, or of the row or the element of it."""
    origin = _captured_from(tx, value)
    assert origin
    tx.captures.guard_contents(origin)
    return origin.value[_subscript(tx, value)].copy()


def _subscript(tx: Translator, view: Value) -> tuple[int, ...] | None:
    """The constant indices that select it, from an array that is small and that the kernel has not written."""
    origin = _captured_from(tx, view)
    if not origin or not isinstance(view, View) or origin.value.size > MOST_ITEMS or view.buffers & tx.written.keys():
        return None
    extents, taken = view.array.extents, origin.value.ndim - len(view.axes)
    whole_axes = [(((axis, ONE),), extents[axis]) for axis in range(max(taken, 0), len(extents))]
    is_whole_array = len(extents) == origin.value.ndim and tx.captures.inputs.examples.keys() >= {*extents}
    if not is_whole_array or [(axis.steps, axis.extent) for axis in view.axes] != whole_axes:
        return None
    indices = tuple(each.value for each in view.starts[:taken] if isinstance(each, ir.Const))
    is_in_range = all(0 <= index < extent for index, extent in zip(indices, origin.value.shape, strict=False))
    return indices if len(indices) == taken and is_in_range else None
