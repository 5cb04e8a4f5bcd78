"""Changing a list that a Taichi kernel has made. Its length is settled at compile time, and its items are locals.

A list is a value, as a vector is: assigning it makes a copy, and a change binds a new list to the same name.
"""

from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler.frontend.arrays.annotations import typed_like
from lightrt.compiler.frontend.arrays.iterables import unrolled_items
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import NONE, Routine, Tuple, Value

#: The methods that change a list, and what each takes: an item, a position, or many items.
METHODS = {
    "append": ("item",),
    "clear": (),
    "extend": ("items",),
    "insert": ("position", "item"),
    "pop": ("position",),
    "reverse": (),
}


def with_item(tx: Translator, whole: Tuple, key: Value, value: Value) -> Tuple:
    """An item keeps its first type wherever a local does."""
    items, position = list(whole.items), known_value(tx, key)
    items[position] = value if tx.scope.is_plain_python else typed_like(tx, value, items[position])
    return replace(whole, items=tuple(items))


def method(tx: Translator, get: Callable[[], Tuple], name: str, put: Callable[[Value], None]) -> Routine:
    """Python's own method does the work, on a list of the compiler's values. `put` replaces what `get` gives."""

    def argument(role: str, value: Value) -> object:
        if role == "position":
            return known_value(tx, value)
        if role == "item":
            return snapshot(tx, value)
        if (items := unrolled_items(tx, value)) is None:
            raise tx.expected("a list, or something else whose length is known at compile time", value)
        return items

    def call(args: list[Value], keywords: dict[str, Value]) -> Value:
        if keywords or len(args) > len(METHODS[name]):
            raise tx.error(f"bad call of {name!r}: too many arguments")
        items = list((whole := get()).items)
        try:
            result: Value | None = getattr(items, name)(*map(argument, METHODS[name], args))
        except (IndexError, TypeError) as error:
            raise tx.error(f"bad call of {name!r}: {error}") from None
        result = snapshot(tx, result or NONE)
        put(replace(whole, items=tuple(items)))
        return result

    return Routine(call)
