"""Structured arrays, by field. A subscript selects among the records, and a field is then an ordinary view."""

from dataclasses import replace
from typing import Any

import numpy as np

from lightrt.compiler.frontend.arraycode import dispatch
from lightrt.compiler.frontend.arrays.attributes import get_attribute
from lightrt.compiler.frontend.arrays.subscripts import is_advanced, loaded, locate
from lightrt.compiler.frontend.core.constants import items_of, known_value
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import InMemory, Records, Static, Value, View
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported
from lightrt.compiler.ir.operations import apply, const


def field_of(tx: Translator, records: Records, name: str) -> Value:
    fields: Any = records.form.fields or {}
    if name not in fields:
        raise tx.error(f"{describe(records)} has no field {name!r}; it has {', '.join(records.form.names or ())}")
    (dtype, offset, *_), starts = fields[name], records.starts
    base, shape = dtype.base, tuple(map(const, dtype.shape))
    if not (base.names or (is_supported(base) and base.isnative)):
        raise tx.error(f"the field {name!r} is of {base}, but a kernel takes only {SUPPORTED}, in native byte order")
    whole = starts.array
    if (whole, name) not in tx.field_views:  # the passes tell arrays by identity
        tx.field_views[whole, name] = views.whole(
            f"{whole.name}[{name!r}]",
            np.dtype(np.uint8) if base.names else base,
            starts.owner,
            apply("offset", whole.data, const(offset)),
            (*whole.extents, *shape),
            (*whole.strides, *views.dense_strides(shape, base.itemsize, fortran=False)),
            whole.aligned,
            whole.buffers,
        )
    field, rank = tx.field_views[whole, name], len(whole.extents)
    view = replace(field, starts=(*starts.starts, *field.starts[rank:]), axes=(*starts.axes, *field.axes[rank:]))
    return Records((view,), base) if base.names else view if view.axes else InMemory(view)


def item_of(tx: Translator, records: Records, key: Value, written_as: str) -> Value:
    if isinstance(key, Static) and isinstance(key.value, str):
        return field_of(tx, records, key.value)
    if not records.starts.axes and is_scalar(key):
        return field_of(tx, records, (records.form.names or ())[known_value(tx, key)])
    if is_advanced(tx, key):
        raise tx.error('a mask or an index array must come after the field, as in a["x"][mask]')
    return Records((locate(tx, records.starts, key, written_as),), records.form)


def attribute_of(tx: Translator, records: Records, name: str) -> Value:
    if name in ("shape", "size", "ndim") and records.starts.axes:
        return get_attribute(tx, records.starts, name)
    if name not in (records.form.names or ()) and name != "dtype" and hasattr(np.ndarray, name):
        raise tx.error(f'a kernel uses a record array by field, as in a["x"].{name}, and has no `{name}` for the whole')
    return Static(records.form) if name == "dtype" else field_of(tx, records, name)


def assign(tx: Translator, target: Value, value: Value) -> None:
    """To a field or to whole records. As in numpy, the fields of two records are paired by position."""
    if isinstance(target, InMemory):
        target = target.view
    if not isinstance(target, Records):
        dispatch.assign(tx, target, value)
        return
    names = target.form.names or ()
    if isinstance(value, Records):
        given = [loaded(tx, field_of(tx, value, name)) for name in value.form.names or ()]
        given = [dispatch.apply_function(tx, np.copy, each) if isinstance(each, View) else each for each in given]
    else:
        given = [*(items_of(tx, snapshot(tx, value)) or [value] * len(names))]
    if len(given) != len(names):
        raise tx.error(f"{describe(value)} cannot be assigned to a record of {len(names)} fields")
    for name, each in zip(names, given, strict=True):
        assign(tx, field_of(tx, target, name), each)
