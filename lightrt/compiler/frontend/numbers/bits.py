"""The primitives that see a number as its bits."""

import functools
from collections.abc import Callable

from lightrt.compiler.frontend.core.constants import dtype_named_by
from lightrt.compiler.frontend.core.promotion import with_default_type
from lightrt.compiler.frontend.core.scalars import real
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import Number, Value
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir import Apply, Expr, Type
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import apply, cast
from lightrt.language import primitives


def _typed(tx: Translator, value: Value) -> Expr:
    return real(tx, with_default_type(tx, value)).expr


def _bit_cast(tx: Translator, obj: Value, dtype: Value) -> Value:
    type = part_type(dtype_named_by(tx, dtype)[0])

    def one(number: Value) -> Value:
        bits = _typed(tx, number)
        if bits.type.bits != type.bits or Type.BOOL in (bits.type, type):
            raise tx.error(f"bit_cast takes a type of the same width, but was asked to turn {bits.type} into {type}")
        return Number(Apply("bitcast", (bits,), type))

    return tensors.componentwise(tx, one, obj)


def _of_integers(operation: Callable[[Expr], Expr], tx: Translator, x: Value) -> Value:
    def one(number: Value) -> Value:
        if not (integer := _typed(tx, number)).type.is_integer:
            raise tx.expected("an integer", number)
        return Number(operation(integer))

    return tensors.componentwise(tx, one, x)


def _unsigned(integer: Expr) -> Expr:
    return cast(integer, Type[f"U{integer.type.bits}"])


def _counted(op: str, integer: Expr) -> Expr:
    """The back ends count in signed types."""
    return cast(apply(op, cast(integer, Type[f"I{integer.type.bits}"])), integer.type)


HANDLERS: dict[object, Callable[..., Value]] = {
    primitives.bit_cast: _bit_cast,
    primitives.as_unsigned: functools.partial(_of_integers, _unsigned),
    primitives.count_ones: functools.partial(_of_integers, functools.partial(_counted, "popcount")),
    primitives.count_leading_zeros: functools.partial(_of_integers, functools.partial(_counted, "leading_zeros")),
}
