"""What an expression evaluates to at compile time. Only the scalars inside these reach the IR."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Hashable
from dataclasses import field, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.immutable import immutable
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.dtypes import dtype_of
from lightrt.compiler.ir.operations import FALSE, ZERO, apply
from lightrt.language.elements import ArrayForm, StructType

Result = TypeVar("Result")


@immutable(eq=False)
class Reference:
    """A Python object that the launcher can reach again: an argument, or a path from one or from a global."""

    position: int  # among the values of a launch
    path: str
    value: Any
    parameter: str | None = None  # the one that the path starts from
    is_template: bool = False
    is_state: bool = False  # the launch may assign to it, so it is never compiled in
    parent: Reference | None = None
    step: tuple[int, object, Any] | None = None  # the fetch, the holder and the key, unless it is an argument

    @property
    def is_argument(self) -> bool:
        return self.path == self.parameter


@immutable(eq=False)
class Static:
    """A Python object known at compile time. What is read from it is guarded through `reference`."""

    value: Any
    reference: Reference | None = None


NONE = Static(None)

#: The value of an attribute or an item that does not exist.
ABSENT = Static(object())


@immutable()
class Derivation:
    """A number computed from literals and captured numbers alone, which guarding `sources` would make a constant."""

    value: Any
    sources: tuple[Reference, ...]


@immutable(eq=False)
class Number:
    expr: Expr
    weak: bool = False  # a Python scalar, which yields to a typed float
    natural: bool = False  # signed, but known not to be negative, so it may meet a u64
    reference: Reference | None = None
    derivation: Derivation | None = None
    wide: Expr | None = None  # of an i32 in Taichi's dialect: before it was narrowed, which a subscript can analyse
    fits_signed: bool = False  # a u64 that is known to be below 2**63
    member: tuple[type, Expr] | None = None  # it is a member of this IntEnum, for as long as `expr` is this very one

    @property
    def type(self) -> Type:
        return self.expr.type


@immutable(eq=False)
class Complex:
    real: Expr
    imag: Expr
    weak: bool = False
    reference: Reference | None = None

    @property
    def type(self) -> Type:
        return self.real.type


Scalar = Number | Complex


@immutable(eq=False)
class Tuple:
    items: tuple[Value, ...]
    is_list: bool = False  # written as a list; it can be read, but neither changed nor returned
    is_iterator: bool = False
    is_new: bool = False  # it is a list that is written where it is assigned, so it has no other name
    names: tuple[str, ...] = ()  # of its items, if a library function returned it as a named tuple


@immutable()
class ViewAxis:
    """One step along it moves by `steps` in the array beneath: none for a new or broadcast axis, two for a diagonal."""

    steps: tuple[tuple[int, Expr], ...]  # an axis of that array, and how far along it
    extent: Expr

    def scaled(self, by: Expr, extent: Expr) -> ViewAxis:
        return ViewAxis(tuple((axis, apply("mul", step, by)) for axis, step in self.steps), extent)


@immutable(eq=False)
class View:
    """An array as the user sees it. Keeping the map to the whole array lets a pass see that rows differ."""

    array: ir.Array
    owner: Expr
    starts: tuple[Expr, ...]  # one for each axis of `array`
    axes: tuple[ViewAxis, ...]
    is_complex: bool
    read_only: Expr = FALSE  # as a broadcast is, whatever its memory allows

    @property
    def may_be_read_only(self) -> bool:
        return self.read_only != FALSE

    @property
    def buffers(self) -> frozenset[ir.Buffer]:
        return self.array.buffers

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(axis.extent for axis in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.array.element, self.is_complex)


@immutable(eq=False)
class Flat:
    """`a.flat`."""

    view: View


@immutable(eq=False)
class Composite:
    """A fixed number of values. Two of one class and one form correspond item by item."""

    items: tuple[Value, ...]
    form: Any


@immutable(eq=False)
class Tensor(Composite):
    """A vector or a matrix: real numbers of one type, row by row."""

    form: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.form

    @property
    def rows(self) -> tuple[Value, ...]:
        """What iterating over it yields."""
        if len(self.form) == 1:
            return self.items
        n, m = self.form
        return tuple(Tensor(self.items[i * m : (i + 1) * m], (m,)) for i in range(n))


@immutable(eq=False)
class Spilled:
    """A local vector or matrix that is kept in scratch memory, row by row. See core/spills.py."""

    array: ir.Array
    shape: tuple[int, ...]
    like: Number  # of the type of its components
    known: tuple[Value | None, ...] = ()  # the components that need no load, if any
    start: Expr = ZERO  # of a row that a subscript has selected
    is_lent: bool = False  # the memory is another's, and is only to be read
    keeps_type: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def weak(self) -> bool:
        return self.like.weak

    @property
    def is_row(self) -> bool:
        return self.start is not ZERO


@immutable(eq=False)
class Struct(Composite):
    form: StructType

    @property
    def members(self) -> dict[str, Value]:
        return dict(zip(self.form.members, self.items, strict=True))


@immutable(eq=False)
class Instance(Composite):
    """An object of a Python class, made in the kernel. Its items are its own attributes. See objects/instances.py."""

    form: tuple[type, tuple[str, ...]]  # its class, and their names

    @property
    def kind(self) -> type:
        return self.form[0]

    @property
    def members(self) -> dict[str, Value]:
        return dict(zip(self.form[1], self.items, strict=True))


@immutable(eq=False)
class FieldView(Composite):
    """An array with a form. Its one item is the plain view; or, if it holds structs, it has one for each member."""

    form: ArrayForm
    clamps: bool = False  # an index that is out of range means the nearest that is not


@immutable(eq=False)
class Records(Composite):
    """A structured array, or one record of it. Its one item is a view of the first byte of each record."""

    form: np.dtype[Any]

    @property
    def starts(self) -> View:
        [view] = self.items
        assert isinstance(view, View)
        return view


@immutable(eq=False)
class Dict(Composite):
    """A dict made in the kernel, whose keys are constants. See objects/dicts.py."""

    form: tuple[Hashable, ...]  # its keys
    optional: frozenset[Hashable] = frozenset()  # the item for each of these is a pair: whether it is there, and it
    is_shared: bool = False  # it may have several names, so it must not be changed

    @property
    def entries(self) -> dict[Hashable, Value]:
        return dict(zip(self.form, self.items, strict=True))

    def entry(self, key: Hashable) -> tuple[Value, Value]:
        """Whether it has the key, and the value if so."""
        item = self.entries.get(key)
        if isinstance(item, Tuple) and key in self.optional:
            return item.items[0], item.items[1]
        return Static(item is not None), item or ABSENT


@immutable(eq=False)
class Choice(Composite):
    """One of a few constants or captured objects, by the path taken. Its one item is its position in `form`."""

    form: tuple[Static, ...]


@immutable(eq=False)
class RandomSource(Composite):
    """A np.random.Generator or RandomState, which is its `form`. Its one item is its address."""

    form: type

    @property
    def address(self) -> Expr:
        [number] = self.items
        assert isinstance(number, Number)
        return number.expr


@immutable(eq=False)
class Super:
    """What `super()` gives."""

    after: type
    receiver: Static | Instance


@immutable(eq=False)
class InMemory:
    """A number, a vector or a matrix in an array, not yet loaded. A Tensor or a Struct may be made of these."""

    view: View
    shape: tuple[int, ...] = ()
    clamps: bool = False  # the indices of its components, as its array does


def is_in_memory(value: Value) -> bool:
    if isinstance(value, Tensor | Struct):
        return bool(value.items) and is_in_memory(value.items[0])
    return isinstance(value, InMemory)


@immutable(eq=False)
class ByReference:
    """A local that is passed by reference. If the helper changes it, `write_back` stores the change."""

    value: Value
    write_back: Callable[[Value], None]
    local: str  # the name of the caller's local, of which it may be a part
    is_object: bool = False  # it is passed as Python passes one, so assigning to the parameter does not reach it


@immutable(eq=False)
class Slice:
    start: Value = NONE
    stop: Value = NONE
    step: Value = NONE


@immutable(eq=False)
class Sequence:
    """What range, enumerate, zip and reversed make: item(k) for k from `begin` to `end`."""

    begin: Expr
    end: Expr
    item: Callable[[Expr], Value]
    is_iterator: bool = False  # in Python it would be used up


@immutable(eq=False)
class Grid:
    """The indices of an array or an ndrange."""

    bounds: tuple[tuple[Expr, Expr], ...]
    grouped: bool = False
    of: View | FieldView | None = None


@immutable(eq=False)
class Routine:
    """Something callable that exists only in the kernel: a lambda, an inner function, a method of a number."""

    call: Callable[[list[Value], dict[str, Value]], Value]


@immutable(eq=False)
class Text:
    """An f-string: `render` makes it from the run-time values of `fields`."""

    fields: tuple[Value, ...]
    render: Callable[[tuple[Any, ...]], str] = field(repr=False)


@immutable(eq=False)
class Conflict:
    """Where paths that give incompatible values meet. It is an error only if it is used."""

    reason: str
    suits_numba: bool = False  # numba may have one type for both, as it has for a value and None


Value: TypeAlias = (
    Static | Number | Complex | Tuple | View | Tensor | Struct | FieldView | InMemory | ByReference | Slice
    | Flat | Sequence | Grid | Routine | Text | Conflict | Spilled | Records | Dict | Choice | RandomSource | Super
    | Instance
)  # fmt: skip


def each_once(function: Callable[[Value], Result], items: tuple[Value, ...]) -> tuple[Result, ...]:
    """As `map`. The items of a large matrix are often one object, which is then worked on once."""
    results = {item: function(item) for item in dict.fromkeys(items)}
    return tuple(map(results.__getitem__, items))


def dict_of(entries: dict[Hashable, Value]) -> Dict:
    return Dict(tuple(entries.values()), tuple(entries))


def enum_of(value: Value) -> type | None:
    """The IntEnum that a number is a member of, if any."""
    if isinstance(value, Static):
        return type(value.value) if isinstance(value.value, enum.Enum) and isinstance(value.value, int) else None
    return value.member[0] if isinstance(value, Number) and value.member and value.member[1] is value.expr else None


def as_member(number: Number, kind: type | None) -> Number:
    return replace(number, member=(kind, number.expr)) if kind else number


def python_int(expr: Expr) -> Value:
    return Static(expr.value) if isinstance(expr, ir.Const) else Number(expr, weak=True)


def is_array_like(value: Value) -> bool:
    if isinstance(value, Static):
        return isinstance(value.value, list | tuple | range)
    return isinstance(value, View | Flat | Tuple | Sequence)
