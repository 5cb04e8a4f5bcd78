"""Mutable variables that can hold any of several values: making them, widening them, and assigning to them."""

import enum
import math
from collections.abc import Hashable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.promotion import as_type, common_type
from lightrt.compiler.frontend.core.scalars import all_weak, as_python, is_natural, is_scalar, parts, real, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    ABSENT,
    Choice,
    Complex,
    Composite,
    Conflict,
    Dict,
    Number,
    Scalar,
    Spilled,
    Static,
    Struct,
    Tensor,
    Tuple,
    Value,
    View,
    as_member,
    dict_of,
    each_once,
    enum_of,
)
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import FALSE, apply, const, select
from lightrt.compiler.ir.traversal import variables

_LEAST_F32, _MOST_F32 = 1.2e-38, 3.4e38


def storage_for(tx: Translator, name: str, value: Value, wide: bool = False) -> Value:
    """A value like this one, made of new variables. `wide` makes its floats 64-bit."""
    if is_scalar(value):
        number = _held(tx, value)
        type = Type.F64 if wide and number.type.is_float else number.type
        if isinstance(number, Complex):
            return Complex(Var(name, type, True), Var(name, type, True), number.weak)
        return as_member(Number(Var(name, type, True), number.weak, number.natural), enum_of(value))
    if isinstance(value, View):
        return _array_storage(
            name, value, views.layout(value), value.array.aligned, value.buffers, value.may_be_read_only
        )
    if isinstance(value, Spilled):
        return spilled_storage(tx, name, wide, value)
    if isinstance(value, Tuple | Composite):
        return replace(value, items=tuple(storage_for(tx, name, item, wide) for item in value.items))
    if isinstance(value, Static | Conflict):
        return value
    return Conflict(f"{describe(value)} that depends on the path taken")


def widened(tx: Translator, name: str, storage: Value, value: Value, wide: bool = False) -> Value:
    """`storage` itself if it can hold `value` too, and otherwise new storage that can hold both."""
    if isinstance(storage, Conflict):
        return storage
    if isinstance(storage, Scalar) and is_scalar(value):
        pair = storage, _held(tx, value)
        # A Python number in an object may never be assigned, so it must not be rounded to a float32 that it meets.
        if not name.isidentifier() and any(x.weak for x in pair) and any(x.type is Type.F32 for x in pair):
            pair = as_python(pair[0]), as_python(pair[1])
        wider = _wider_number(tx, *pair, wide)
        if isinstance(wider, Number) and enum_of(storage) is enum_of(value):
            wider = as_member(wider, enum_of(value))
        if wider is not None:
            is_same = _same_kind(wider, storage) and enum_of(wider) is enum_of(storage)
            return storage if is_same else storage_for(tx, name, wider)
    elif isinstance(storage, Dict) and isinstance(value, Dict):
        return _wider_dict(tx, name, storage, value)
    elif (held_options := _options(storage)) and (options := _options(value)):
        both = tuple({_key(each): each for each in held_options + options}.values())
        return storage if len(both) == len(held_options) else Choice((Number(Var(name, Type.I64, True)),), both)
    elif isinstance(storage, View) and isinstance(value, View):
        if (storage.dtype, len(storage.axes)) == (value.dtype, len(value.axes)):
            return _wider_view(name, storage, value)
    elif isinstance(storage, Spilled) or isinstance(value, Spilled):
        if isinstance(storage, Tensor | Spilled) and isinstance(value, Tensor | Spilled):
            if storage.shape == value.shape:
                return _wider_memory(storage, spilled_storage(tx, name, wide, storage, value))
    elif isinstance(storage, Composite) or isinstance(value, Composite):
        if isinstance(storage, Composite) and isinstance(value, Composite) and storage.form == value.form:
            wider_items = tuple(widened(tx, name, a, b, wide) for a, b in zip(storage.items, value.items, strict=True))
            if conflict := next((item for item in wider_items if isinstance(item, Conflict)), None):
                return conflict
            return storage if wider_items == storage.items else replace(storage, items=wider_items)
    elif isinstance(storage, Static) and isinstance(value, Static) and _same_object(storage, value):
        return storage
    elif (held := items_of(tx, storage)) is not None and (items := items_of(tx, value)) is not None:
        if not isinstance(storage, Tuple):
            storage = storage_for(tx, name, Tuple(held, isinstance(storage.value, list)), wide)  # type: ignore[union-attr]
            return widened(tx, name, storage, value, wide)
        if len(held) == len(items):
            wider_items = tuple(widened(tx, name, a, b, wide) for a, b in zip(held, items, strict=True))
            return storage if wider_items == held else replace(storage, items=wider_items)
    suits_numba = any(isinstance(each, Static) and each.value is None for each in (storage, value))
    suits_numba |= isinstance(storage, View) and isinstance(value, View)  # under numba's promotion the two may agree
    return Conflict(f"{describe(storage)} on one path and {describe(value)} on another", suits_numba)


def _options(value: Value) -> tuple[Static, ...]:
    """What it may be, if it could be part of a Choice."""
    if not isinstance(value, Static):
        return value.form if isinstance(value, Choice) else ()
    if type(value.value) is str or isinstance(value.value, enum.Enum):
        return () if is_scalar(value) else (Static(value.value),)
    is_object = not (is_scalar(value) or value.value is None or isinstance(value.value, list | tuple | range))
    return (value,) if is_object and value.reference else ()


def _key(option: Static) -> tuple[object, object]:
    """Two paths that lead to one object today may part tomorrow."""
    return (option.reference.path, type(option.value)) if option.reference else (type(option.value), option.value)


def _position_in(tx: Translator, options: tuple[Static, ...], value: Value) -> Expr:
    keys = list(map(_key, options))
    *others, position = (const(keys.index(_key(each))) for each in _options(value))
    result: Expr = position
    for at, other in enumerate(others):
        assert isinstance(value, Choice)
        result = select(apply("eq", real(tx, value.items[0]).expr, at), other, result)
    return result


def _wider_dict(tx: Translator, name: str, storage: Dict, value: Dict) -> Dict:
    """A key that only one of them has becomes optional."""
    optional = storage.optional | value.optional | (set(storage.form) ^ set(value.form))
    entries: dict[Hashable, Value] = {}
    for key in dict.fromkeys(storage.form + value.form):
        (flag, held), (_, given) = storage.entry(key), value.entry(key)
        wider = (
            storage_for(tx, name, given)
            if held is ABSENT
            else held
            if given is ABSENT
            else widened(tx, name, held, given)
        )
        if wider is held and (key in storage.optional or key not in optional):
            entries[key] = storage.entries[key]
        else:
            entries[key] = Tuple((storage_for(tx, name, flag), wider)) if key in optional else wider
    made = replace(dict_of(entries), optional=optional, is_shared=storage.is_shared or value.is_shared)
    return storage if (made.items, made.is_shared) == (storage.items, storage.is_shared) else made


def spilled_storage(tx: Translator, name: str, wide: bool, *values: Tensor | Spilled) -> Value:
    """Of a type that holds every component of these values, which have one shape."""
    first, *others = (each for value in values for each in spills.components_of(value))
    like = storage_for(tx, name, first, wide)
    for other in others:
        like = widened(tx, name, like, other, wide)
    if not isinstance(like, Number):
        return like
    return spills.at(Var(name, Type.PTR, True), values[0].shape, like)


def _wider_memory(old: Value, new: Value) -> Value:
    return old if isinstance(old, Spilled) and isinstance(new, Spilled) and _same_kind(old.like, new.like) else new


def _held(tx: Translator, value: Value) -> Scalar:
    """A literal that float32 would turn into zero or infinity does not yield to it."""
    number = scalar(tx, value)
    if isinstance(number, Number) and isinstance(number.expr, ir.Const) and number.type is Type.F64:
        if 0 < abs(number.expr.value) < _LEAST_F32 or _MOST_F32 < abs(number.expr.value) < math.inf:
            return replace(number, weak=False)
    return number


def _same_object(a: Static, b: Static) -> bool:
    """At every launch: two paths that lead to one object today may part tomorrow."""
    if a.value is None or isinstance(a.value, str):
        return type(a.value) is type(b.value) and a.value == b.value
    positions = [each.reference and each.reference.position for each in (a, b)]
    return a.value is b.value and positions[0] == positions[1]


def _wider_number(tx: Translator, a: Scalar, b: Scalar, wide: bool) -> Scalar | None:
    type = a.type if a.type is b.type else common_type(tx, a, b)
    if type is None:
        return None
    weak = all_weak(a, b)
    if wide and type.is_float:
        type = Type.F64
    if isinstance(a, Complex) or isinstance(b, Complex):
        return Complex(*parts(a, type), weak)
    return Number(Var("", type), weak, natural=type.kind == "i" and is_natural(a) and is_natural(b))


def _same_kind(a: Scalar, b: Scalar) -> bool:
    if isinstance(a, Number) and isinstance(b, Number):
        return (a.type, a.weak, is_natural(a)) == (b.type, b.weak, is_natural(b))
    return (type(a), a.type, a.weak) == (type(b), b.type, b.weak)


def _array_storage(
    name: str, like: View, layout: ir.Layout, aligned: bool, buffers: frozenset[ir.Buffer], may_be_read_only: bool
) -> View:
    storage, _ = views.parameter(name, like.dtype, len(like.axes), layout, aligned, buffers, mutable=True)
    return replace(storage, read_only=Var(f"{name}.read_only", Type.BOOL, True) if may_be_read_only else FALSE)


def _wider_view(name: str, storage: View, value: View) -> Value:
    held, layouts = views.layout(storage), {views.layout(storage), views.layout(value)}
    with_dense_rows = layouts <= {ir.Layout.C, ir.Layout.DENSE_ROWS}
    layout = held if len(layouts) == 1 else ir.Layout.DENSE_ROWS if with_dense_rows else ir.Layout.STRIDED
    aligned, buffers = storage.array.aligned and value.array.aligned, storage.buffers | value.buffers
    if (layout, aligned, buffers) == (held, storage.array.aligned, storage.buffers):
        if storage.may_be_read_only or not value.may_be_read_only:
            return storage
    return _array_storage(name, storage, layout, aligned, buffers, storage.may_be_read_only or value.may_be_read_only)


def assignments(tx: Translator, storage: Value, value: Value) -> list[tuple[Var, Expr]]:
    """What must be assigned, all at once, to put `value` in storage that is wide enough."""
    pairs: list[tuple[Expr, Expr]] = []
    match storage:
        case Number():
            number = scalar(tx, value)
            assert isinstance(number, Number)
            pairs = [(storage.expr, as_type(tx, number, storage.type))]
        case Complex():
            pairs = list(zip((storage.real, storage.imag), parts(scalar(tx, value), storage.type), strict=True))
        case View():
            assert isinstance(value, View)
            pairs = [
                *zip(views.slots_of(storage), views.slots_of(value), strict=True),
                (storage.read_only, value.read_only),
            ]
        case Spilled():
            assert isinstance(value, Tensor | Spilled)
            if not (isinstance(value, Spilled) and value.like.type is storage.like.type and not value.is_lent):
                value = spills.spill(tx, value, storage.like)
            pairs = [(storage.array.data, value.array.data)]
        case Choice():
            pairs = [(real(tx, storage.items[0]).expr, _position_in(tx, storage.form, value))]
        case Dict():
            assert isinstance(value, Dict)
            entries = (pair for key in storage.form for pair in zip(storage.entry(key), value.entry(key), strict=True))
            return [pair for held, item in entries if item is not ABSENT for pair in assignments(tx, held, item)]
        case Tuple() | Composite():
            given = value.items if isinstance(value, Composite) else items_of(tx, value) or ()
            items = zip(storage.items, given, strict=True)
            return [pair for held, item in items for pair in assignments(tx, held, item)]
    return [(target, expr) for target, expr in pairs if isinstance(target, Var) and target is not expr]


def spilled_like(tx: Translator, storage: Value | None, value: Value) -> Value:
    """`value`, in memory wherever the storage is, so that the next store can change both in place."""
    if isinstance(storage, Struct) and isinstance(value, Struct) and storage.form == value.form:
        return replace(value, items=tuple(map(lambda *pair: spilled_like(tx, *pair), storage.items, value.items)))
    if isinstance(storage, Spilled) and isinstance(value, Tensor) and storage.shape == value.shape:
        if (like := spills.kind_of(tx, value)) and like.type is storage.like.type:
            known = each_once(lambda item: snapshot(tx, item), value.items)
            return replace(spills.spill(tx, Tensor(known, value.shape), like), known=known)
    return value


def assign_at_once(tx: Translator, pairs: list[tuple[Var, Expr]]) -> None:
    targets = {target for target, _ in pairs}
    if any(targets.intersection(variables(expr)) - {target} for target, expr in pairs):
        pairs = [(target, tx.let(expr)) for target, expr in pairs]
    tx.emit(*(ir.Assign(target, expr) for target, expr in pairs))
