"""Vectors and matrices as so many scalars: making them, and applying an operation to each component."""

import math
from collections.abc import Callable, Iterable

from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.promotion import as_type, promoted, with_default_type
from lightrt.compiler.frontend.core.scalars import all_weak, is_scalar, real
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe, describe_shape
from lightrt.compiler.frontend.model.values import Number, Static, Tensor, Value, each_once
from lightrt.language.elements import MOST_COMPONENTS, TOO_MANY_COMPONENTS


def tensor(tx: Translator, shape: tuple[int, ...], components: Iterable[Value]) -> Tensor:
    """The components take the type that arithmetic would promote them to. Those known at compile time stay so."""
    items = tuple(components)
    if len(items) > MOST_COMPONENTS:
        raise tx.error(TOO_MANY_COMPONENTS.format(len(items)))
    tx.count_effort(len(items))
    numbers = each_once(lambda item: real(tx, item), items)
    if len({(each.type, each.weak) for each in numbers}) < 2:
        return Tensor(items, shape)
    type = numbers[0].type if len({each.type for each in numbers}) == 1 else promoted(tx, *numbers)
    weak = all_weak(*numbers)

    def unified(item: Value, number: Number) -> Value:
        if (number.type, number.weak) == (type, weak):
            return item
        if weak and isinstance(item, Static):
            return Static(float(item.value) if type.is_float else int(item.value))
        typed = number if weak or not tx.rules.numbers.fixed_width else real(tx, with_default_type(tx, item))
        return typed if (typed.type, typed.weak) == (type, weak) else Number(as_type(tx, typed, type), weak)

    return Tensor(tuple(map(unified, items, numbers)), shape)


def as_tensor(tx: Translator, value: Value) -> Tensor:
    """From a list of numbers, or a list of rows."""
    if isinstance(value, Tensor):
        return value
    items = items_of(tx, value)
    if items is None:
        raise tx.expected("a vector, a matrix or a list", value)
    if all(each_once(is_scalar, items)):
        return tensor(tx, (len(items),), items)
    rows = each_once(lambda item: as_tensor(tx, item), items)
    if len({row.shape for row in rows}) > 1 or len(rows[0].shape) > 1:
        raise tx.error("the rows of a matrix must be vectors or lists of one length")
    return tensor(tx, (len(rows), *rows[0].shape), (item for row in rows for item in row.items))


def spread(tx: Translator, value: Value, shape: tuple[int, ...]) -> tuple[Value, ...]:
    """A number for each component of `shape`, from one number or from as many."""
    if is_scalar(value):
        return (snapshot(tx, value),) * math.prod(shape)
    given = as_tensor(tx, value)
    if given.shape != shape:
        raise tx.error(f"expected {describe_shape(shape)} or a number, but got {describe(given)}")
    return given.items


def flattened(tx: Translator, parts: Iterable[Value]) -> list[Value]:
    return [item for part in parts for item in ((part,) if is_scalar(part) else as_tensor(tx, part).items)]


def is_among(*values: Value) -> bool:
    return Tensor in map(type, values)


def componentwise(tx: Translator, operation: Callable[..., Value], *operands: Value) -> Value:
    """A number among the operands stands for every component."""
    first = next((each for each in operands if isinstance(each, Tensor)), None)
    if first is None:
        return operation(*operands)
    return tensor(tx, first.shape, map(operation, *(spread(tx, each, first.shape) for each in operands)))


def with_components(tx: Translator, whole: Tensor, changes: Iterable[tuple[int, Value]]) -> Tensor:
    changed = dict(changes)
    return tensor(tx, whole.shape, (changed.get(at, item) for at, item in enumerate(whole.items)))
