"""Dicts whose keys are constants: those made in the kernel, and the methods of captured ones.

A Dict is a value, as a tuple is, so a change makes a new one and binds it to the same name. That is what Python does
only while the dict has no other name, which `Dict.is_shared` tracks.
"""

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from types import MethodType

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.arrays.attributes import checked_routine
from lightrt.compiler.frontend.arrays.iterables import unrolled_items
from lightrt.compiler.frontend.arrays.outputs import site_showing
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.cases import in_each_case
from lightrt.compiler.frontend.core.constants import items_of, keys_of_dict, known_value
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import from_truth
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_number
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import ABSENT, NONE, Dict, Number, Routine, Static, Tuple, Value, dict_of
from lightrt.compiler.frontend.numbers import arithmetic
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import apply, const

#: Stands for a number that equals none of a dict's keys.
_NO_KEY = object()


def is_dict(value: Value) -> bool:
    return isinstance(value, Dict) or (isinstance(value, Static) and isinstance(value.value, dict))


def new_dict(tx: Translator, entries: dict[Hashable, Value]) -> Dict:
    tx.holds_dict = tx.suits_numba = True
    return dict_of({key: snapshot(tx, value) for key, value in entries.items()})


def key_of(tx: Translator, key: Value) -> Hashable:
    try:
        known: Hashable = known_value(tx, key)
        hash(known)
    except (CompileError, TypeError):
        raise tx.unsupported(f"a dict with a key that is {describe(key)}") from None
    return known


def entries_of(tx: Translator, value: Value) -> dict[Hashable, Value]:
    keys = keys_of_dict(tx, value)
    if keys is None:
        raise tx.expected("a dict", value)
    if isinstance(value, Static):
        return {key: tx.captures.item(value, key) for key in keys}
    assert isinstance(value, Dict)
    return value.entries


def make_dict(tx: Translator, source: Value | None = None, /, **named: Value) -> Value:
    """dict(...)"""
    entries: dict[Hashable, Value] = {}
    if source is not None and is_dict(source):
        entries = entries_of(tx, source)
    elif source is not None:
        pairs = [items_of(tx, each) or () for each in unrolled_items(tx, source) or [NONE]]
        if any(len(each) != 2 for each in pairs):
            raise tx.unsupported(f"making a dict from {describe(source)}")
        entries = {key_of(tx, key): value for key, value in pairs}
    return new_dict(tx, entries | dict[Hashable, Value](named))


def as_shared(value: Value, top: bool = True) -> Value:
    """For a value that may get another name. With no `top`, only the dicts inside it may."""
    if not isinstance(value, Tuple | Dict):
        return value
    items = tuple(map(as_shared, value.items))
    if isinstance(value, Dict) and top:
        return replace(value, items=items, is_shared=True)
    return value if items == value.items else replace(value, items=items)


def _entry(tx: Translator, container: Value, key: Hashable) -> tuple[Expr, Value]:
    if isinstance(container, Dict):
        is_there, value = container.entry(key)
        return truth(tx, is_there), value
    assert isinstance(container, Static)
    value = ABSENT if key is _NO_KEY else tx.captures.item(container, key, may_be_absent=True)
    return const(value is not ABSENT, Type.BOOL), value


def contains(tx: Translator, container: Value, key: Value) -> Expr:
    return truth(tx, _with_key(tx, container, key, lambda known: from_truth(_entry(tx, container, known)[0])))


def get_item(tx: Translator, container: Value, key: Value) -> Value:
    def at(known: Hashable) -> Value:
        is_there, value = _entry(tx, container, known)
        missing = Static(known) if known is not _NO_KEY else key
        tx.fail_if(apply("not", is_there), lambda: site_showing(tx, "KeyError", missing, _raise_key_error))
        return value

    return _with_key(tx, container, key, at)


def _raise_key_error(key: object) -> None:
    raise KeyError(key)


def _with_key(tx: Translator, container: Value, key: Value, use: Callable[[Hashable], Value]) -> Value:
    """A number that is known only at run time is compared with each key in turn."""
    if not isinstance(key, Number) or isinstance(key.expr, ir.Const):
        return in_each_case(tx, key, lambda case: use(key_of(tx, case)))
    number = snapshot(tx, key)

    def among(keys: tuple[Hashable, ...]) -> Value:
        if not keys:
            return use(_NO_KEY)
        is_it = truth(tx, arithmetic.compare(tx, "eq", number, Static(keys[0])))
        return branch(tx, is_it, lambda: use(keys[0]), lambda: among(keys[1:]))

    return among(tuple(filter(is_number, keys_of_dict(tx, container) or ())))


def with_item(tx: Translator, container: Dict, key: Value, value: Value) -> Dict:
    known = key_of(tx, key)
    if tx.rules.typed_locals and not tx.scope.is_plain_python:
        value = typed_like(tx, value, container.entry(known)[1])
    return with_entries(tx, container, {known: value})


def with_entries(tx: Translator, container: Dict, entries: dict[Hashable, Value]) -> Dict:
    if container.is_shared:
        raise tx.unsupported("changing a dict that may have another name")
    changed = dict_of(container.entries | {key: as_shared(value) for key, value in entries.items()})
    return replace(changed, optional=container.optional.difference(entries))


def method(tx: Translator, container: Value, name: str, put: Callable[[Value], None]) -> Routine | None:
    """`put` replaces the dict."""

    def get(key: Value, default: Value = NONE, /) -> Value:
        def at(known: Hashable) -> Value:
            is_there, value = _entry(tx, container, known)
            return branch(tx, is_there, lambda: value, lambda: default)

        return _with_key(tx, container, key, at)

    def update(*args: Value, **named: Value) -> Value:
        if not isinstance(container, Dict):
            raise tx.error("assign to the items of a captured dict one by one")
        put(with_entries(tx, container, entries_of(tx, make_dict(tx, *args, **named))))
        return NONE

    methods: dict[str, Callable[..., Value]] = {
        "get": get,
        "update": update,
        "copy": functools.partial(make_dict, tx, container),
        "keys": lambda: Tuple(tuple(map(Static, keys_of_dict(tx, container) or ()))),
        "values": lambda: Tuple(tuple(entries_of(tx, container).values())),
        "items": lambda: Tuple(tuple(Tuple((Static(key), each)) for key, each in entries_of(tx, container).items())),
    }
    is_overridden = isinstance(container, Static) and isinstance(getattr(container.value, name, None), MethodType)
    return None if is_overridden or name not in methods else checked_routine(tx, name, methods[name])
