"""Selecting from a vector or a matrix, by subscript or swizzle, and replacing what is selected."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from lightrt.compiler import ir
from lightrt.compiler.frontend.core.constants import known_value
from lightrt.compiler.frontend.core.scalars import integer, real
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.descriptions import describe_shape
from lightrt.compiler.frontend.model.values import Number, Slice, Tensor, Value, is_in_memory
from lightrt.compiler.frontend.numbers import tensors
from lightrt.compiler.ir import Expr
from lightrt.compiler.ir.operations import apply, const, select
from lightrt.language.elements import swizzle


@dataclass(frozen=True)
class Selection:
    shape: tuple[int, ...]  # of what is selected: () for one component
    positions: tuple[Expr, ...]  # row by row, in the whole
    row: Expr | None = None  # the position of its first component, if it is one whole row of a matrix

    @property
    def is_computed(self) -> bool:
        return not all(isinstance(position, ir.Const) for position in self.positions)

    def gathered(self, pick: Callable[[Expr], Value]) -> Value:
        items = tuple(map(pick, self.positions))
        return Tensor(items, self.shape) if self.shape else items[0]


def by_name(shape: tuple[int, ...], name: str) -> Selection | None:
    chosen = swizzle(name, shape[0]) if len(shape) == 1 else None
    if chosen is None:
        return None
    return Selection((len(chosen),) if len(chosen) > 1 else (), tuple(map(const, chosen)))


#: Puts an index that is known only at run time into the range of an axis.
Check = Callable[[Value, int], Expr]


def by_keys(tx: Translator, shape: tuple[int, ...], keys: list[Value], checked: Check) -> Selection:
    kept, points = points_of(tx, shape, keys, checked)
    positions = (at[0] if len(at) == 1 else apply("add", apply("mul", at[0], shape[1]), at[1]) for at in points)
    chosen = tuple(map(tx.let, positions))
    is_row = (len(keys), len(shape)) == (1, 2) and bool(chosen) and not isinstance(keys[0], Slice)
    return Selection(kept, chosen, chosen[0] if is_row else None)


def points_of(
    tx: Translator, shape: tuple[int, ...], keys: list[Value], checked: Check
) -> tuple[tuple[int, ...], list[tuple[Expr, ...]]]:
    """The shape of what the keys select, and the indices of each of its components."""
    if len(keys) > len(shape):
        raise tx.error(f"{describe_shape(shape)} cannot take {len(keys)} indices")
    choices: list[list[Expr]] = []
    kept = []
    for axis, (extent, key) in enumerate(itertools.zip_longest(shape, keys)):
        if key is None or isinstance(key, Slice):
            bounds = (key.start, key.stop, key.step) if key else ()
            chosen = range(extent)[slice(*(known_value(tx, each) for each in bounds))] if key else range(extent)
            choices.append(list(map(const, chosen)))
            kept.append(len(chosen))
        elif isinstance(index := integer(tx, key), ir.Const) and -extent <= index.value < extent:
            choices.append([const(index.value % extent)])
        elif isinstance(index, ir.Const):
            message = f"index {index.value} is out of range for {describe_shape(shape)}"
            tx.leave(ir.Fail(tx.failure(IndexError, message)))
        else:
            choices.append([checked(key, axis)])
    return tuple(kept), list(itertools.product(*choices))


def picked(tx: Translator, whole: Tensor, position: Expr) -> Value:
    if isinstance(position, ir.Const):
        return whole.items[position.value]  # type: ignore[no-any-return]
    if is_in_memory(whole):
        raise tx.error("a slice or a swizzle of an array's element takes no computed index; copy it to a local first")
    first, *others = (real(tx, item) for item in whole.items)
    chosen = first.expr
    for at, other in enumerate(others, 1):
        chosen = tx.let(select(apply("eq", position, at), other.expr, chosen))
    return Number(chosen, first.weak)


def replaced(tx: Translator, whole: Tensor, selection: Selection, value: Value) -> Tensor:
    components = tensors.spread(tx, value, selection.shape) if selection.shape else (value,)
    for position, component in zip(selection.positions, components, strict=True):
        if isinstance(position, ir.Const):
            whole = tensors.with_components(tx, whole, [(position.value, component)])
            continue
        new, *olds = (real(tx, each) for each in tensors.tensor(tx, (), (snapshot(tx, component), *whole.items)).items)
        items = (Number(select(apply("eq", position, at), new.expr, old.expr), old.weak) for at, old in enumerate(olds))
        whole = Tensor(tuple(snapshot(tx, item) for item in items), whole.shape)
    return whole
