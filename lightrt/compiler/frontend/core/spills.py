"""Moves vectors and matrices between registers and scratch memory, where a computed index takes constant time.

A Spilled value belongs to one local, and is changed in place. It is found only in bindings, in merge slots and on the
way down a chain of subscripts and attributes. Any other use reloads it as a Tensor, which is the copy that an
assignment or a call must make.

Assigning the whole local takes new memory, and changing a part assigns the pointer again. So the pointer is live and
assigned exactly where the components would be, and the passes judge a loop as they would with the local in registers.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.promotion import as_type
from lightrt.compiler.frontend.core.scalars import is_natural, real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import ByReference, Number, Spilled, Struct, Tensor, Value, each_once
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import ZERO, apply, const

#: A merge slot may hold memory from before a loop that each iteration replaces by its own. With a buffer for each
#: allocation, the loop would seem to share the first.
BUFFERS = frozenset([ir.Buffer("spilled locals")])

#: One number that fills more components than this is stored by a loop.
_MOST_UNROLLED = 8


def at(data: Expr, shape: tuple[int, ...], like: Number) -> Spilled:
    """The memory has one spare element at its end, for a store whose unchecked index is out of range."""
    extent = const(math.prod(shape) + 1)
    array = ir.Array("local", like.type, data, (extent,), (const(like.type.bytes),), True, BUFFERS)
    return Spilled(array, shape, Number(Var("", like.type), like.weak, like.natural))


def components_of(value: Tensor | Spilled) -> tuple[Value, ...]:
    """Enough of them to tell its type."""
    return (value.like,) if isinstance(value, Spilled) else tuple(dict.fromkeys(value.items))


def kind_of(tx: Translator, value: Tensor | Spilled) -> Number | None:
    """A number like each of its components, unless they differ in type."""
    first, *others = numbers = [real(tx, each) for each in components_of(value)]
    if any((each.type, each.weak) != (first.type, first.weak) for each in others):
        return None
    return Number(first.expr, first.weak, natural=first.type.kind == "i" and all(map(is_natural, numbers)))


def spill(tx: Translator, value: Tensor | Spilled, like: Number) -> Spilled:
    """A copy in new memory, promoted to the type of `like`."""
    whole = reload(tx, value) if isinstance(value, Spilled) else value
    numbers = each_once(lambda item: as_type(tx, real(tx, item), like.type), whole.items)
    spilled = at(data := Var("local", Type.PTR), whole.shape, like)

    # Constants are told apart by their text, since 0.0 equals -0.0.
    keys = [repr(each.value) if isinstance(each, ir.Const) else each for each in numbers]
    [(commonest, count)] = Counter(keys).most_common(1)
    is_filled = count > _MOST_UNROLLED
    is_zeroed = is_filled and commonest == repr(const(0, like.type).value)
    [buffer], array = BUFFERS, spilled.array
    site = tx.failure(MemoryError, "there is no memory for a vector")
    tx.emit(ir.Allocate(None, data, buffer, dtype_of(like.type, False), array.extents, is_zeroed, False, site))
    if is_filled and not is_zeroed:
        index = Var("k", Type.I64)
        fill = ir.Store(array, (index,), tx.let(numbers[keys.index(commonest)]), is_local=True)
        tx.emit(ir.For((ir.Axis(index, ZERO, const(len(numbers))),), (fill,)))
    for position, (key, number) in enumerate(zip(keys, numbers, strict=True)):
        if not (is_filled and key == commonest):
            tx.emit(ir.Store(array, (const(position),), number, is_local=True))
    return spilled


def load(tx: Translator, whole: Spilled, position: Expr) -> Value:
    """`position` counts from the start of the memory, and is in range."""
    if isinstance(position, ir.Const) and whole.known and (known := whole.known[position.value]):
        return known  # type: ignore[no-any-return]
    tx.emit(loaded := ir.Load(Var("x", whole.like.type), whole.array, (position,)))
    return replace(whole.like, expr=loaded.target)


def reload(tx: Translator, whole: Spilled) -> Tensor:
    positions = (apply("add", whole.start, position) for position in range(whole.size))
    tensor = Tensor(tuple(load(tx, whole, position) for position in positions), whole.shape)
    if not whole.is_row:
        tx.spills.reloads[tensor] = whole, tx.spills.stores
    return tensor


def parts_in(value: Value | None) -> Iterator[Spilled]:
    if isinstance(value, Spilled):
        yield value
    elif isinstance(value, Struct):
        for item in value.items:
            yield from parts_in(item)


def with_parts(value: Value, change: Callable[[Value], Value]) -> Value:
    """Changes the value, or each member of a struct. One that stays the same keeps its identity."""
    if not isinstance(value, Struct):
        return change(value)
    items = tuple(with_parts(item, change) for item in value.items)
    return value if items == value.items else replace(value, items=items)


def reloaded(tx: Translator, value: Value) -> Value:
    """The value with nothing spilled in it."""
    return with_parts(value, lambda part: reload(tx, part) if isinstance(part, Spilled) else part)


def as_arguments(tx: Translator, arguments: dict[str, Value]) -> dict[str, Value]:
    """A helper reads its caller's local in place if nothing else can change that, and copies it before it writes."""
    references = [each for each in arguments.values() if isinstance(each, ByReference)]

    def memory(part: Spilled) -> Expr:
        """The pointer in the local itself, of which this may be a snapshot."""
        data = part.array.data
        return tx.definitions.get(data, data) if isinstance(data, Var) else data

    changeable = {memory(part) for each in references for part in parts_in(each.value)}

    def source(part: Value) -> Value:
        whole, stores = tx.spills.reloads.get(part, (None, 0))
        if whole is None or stores != tx.spills.stores or memory(whole) in changeable:
            return part
        return replace(whole, is_lent=True, keeps_type=False)

    def passed(argument: Value) -> Value:
        if not isinstance(argument, ByReference):
            return with_parts(argument, source)
        # Two references to one local are each copied in and out, as they are when it is in registers.
        is_alone = sum(each.local == argument.local for each in references) == 1
        return argument if is_alone else reloaded(tx, argument.value)

    return {name: passed(argument) for name, argument in arguments.items()}


def converted(tx: Translator, whole: Spilled, convert: Callable[[Value], Value]) -> Value:
    """Applies a conversion of types to each component, which takes no code if they have that type already."""
    with tx.nested():
        sample = real(tx, convert(whole.like))
    if (sample.type, sample.weak) == (whole.like.type, whole.like.weak):
        return whole
    return spill(tx, Tensor(tuple(map(convert, reload(tx, whole).items)), whole.shape), sample)
