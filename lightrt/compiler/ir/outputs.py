"""Making and taking apart the whole values that leave a program."""

from collections.abc import Iterator

from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Type


def tuple_output(items: tuple[ir.Output, ...]) -> ir.Output:
    return ir.Output("tuple", tuple(slot for item in items for slot in item.slots), items)


def number_output(number: Expr) -> ir.Output:
    """It must be 64 bits wide."""
    return ir.Output("float" if number.type.is_float else "uint" if number.type is Type.U64 else "int", (number,))


def numbers_output(*numbers: Expr) -> ir.Output:
    return tuple_output(tuple(map(number_output, numbers)))


def parts_of(output: ir.Output) -> Iterator[ir.Output]:
    """The value itself, and the items of its tuples at any depth."""
    yield output
    for item in output.items:
        yield from parts_of(item)


def context_slots(argument: ir.Output) -> tuple[Expr, ...]:
    """What a program is given of an argument. The strides of a dense array follow from its extents."""
    is_dense = argument.kind == "array" and argument.layout.is_dense
    return argument.slots[: len(argument.slots) - argument.ndim * is_dense]
