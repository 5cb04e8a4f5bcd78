"""The nodes of the IR: small, immutable and structured.

Expressions are pure and cannot fail. Everything that touches memory, fails or branches is a statement. Complex
numbers, tuples and views are gone by the time a function is in this form, and every conversion is explicit, so
a back end only translates. verify.py checks these rules.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeAlias

from lightrt.compiler.errors import Location
from lightrt.compiler.immutable import immutable


class Type(enum.Enum):
    BOOL = ("b", 8)
    I8 = ("i", 8)
    I16 = ("i", 16)
    I32 = ("i", 32)
    I64 = ("i", 64)
    U8 = ("u", 8)
    U16 = ("u", 16)
    U32 = ("u", 32)
    U64 = ("u", 64)
    F32 = ("f", 32)
    F64 = ("f", 64)
    PTR = ("p", 64)

    def __init__(self, kind: str, bits: int) -> None:
        self.kind = kind  # numpy's letter
        self.bits = bits
        self.bytes = bits // 8
        self.is_float = kind == "f"
        self.is_integer = kind in "iu"
        self.least = -(1 << bits - 1) if kind == "i" else 0
        self.most = 1 if kind == "b" else self.least + (1 << bits) - 1

    def __str__(self) -> str:
        return self.name.lower()


# Expressions


@immutable(slots=True, eq=False)
class Var:
    """Unless it is mutable, a variable has one definition, which comes before every use."""

    name: str
    type: Type
    mutable: bool = False


@immutable(slots=True)
class Const:
    value: Any
    type: Type


@immutable(slots=True)
class Apply:
    op: str  # a key of operations.OPERATIONS
    args: tuple[Expr, ...]
    type: Type


Expr: TypeAlias = Var | Const | Apply


# Memory


@immutable(slots=True)
class Buffer:
    """Where memory comes from: one of the launch's values, or one allocation in the program's text.

    Two of the launch's values may overlap, since the caller chooses them. An allocation overlaps no other buffer.
    """

    source: Hashable  # the position of the launch's value, or anything else that tells the allocation from the others
    through: str = ""  # "detach" or "data", if it is a tensor of torch's that is reached that way

    @property
    def position(self) -> int | None:
        return self.source if isinstance(self.source, int) else None


@immutable(slots=True, eq=False)
class Array:
    """A way to address memory. Complex elements are pairs of floats along one more axis."""

    name: str
    element: Type
    data: Expr
    extents: tuple[Expr, ...]
    strides: tuple[Expr, ...]  # in bytes
    aligned: bool
    buffers: frozenset[Buffer]  # its memory is in one of these


class Layout(enum.Enum):
    """From the most known to the least."""

    C = "contiguous"
    FORTRAN = "Fortran order"
    DENSE_ROWS = "dense rows"
    STRIDED = "strided"

    @property
    def is_dense(self) -> bool:
        return self in (Layout.C, Layout.FORTRAN)


#: A "scalar" is numpy's, an "object" a new one, and a "reference" one of the launch's values. The items of a "dict" are
#: its keys and values by turns. "state" is for a batch: a program's result, and then what it has assigned to objects.
OutputKind: TypeAlias = Literal[
    "constant", "bool", "int", "uint", "float", "complex", "scalar", "tuple", "dict", "array", "object", "reference",
    "state",
]  # fmt: skip


@immutable(slots=True)
class Output:
    """A whole value that leaves the program, as a result or as a callee's argument. `slots` hold it, 64 bits each."""

    kind: OutputKind
    slots: tuple[Expr, ...] = ()
    items: tuple[Output, ...] = ()  # of a tuple; `slots` holds theirs, in order
    detail: Any = None  # the constant; the dtype of a number or an array; what assembles a tuple's items, if anything

    # Of an array:
    ndim: int = 0
    layout: Layout = Layout.STRIDED
    buffers: frozenset[Buffer] = frozenset()
    writable: bool = True
    aligned: bool = True


@immutable(slots=True, eq=False)
class Site:
    """A place that fails or prints. Its handler is Python, which makes the message from the values of `output`."""

    number: int
    purpose: str
    output: Output
    handler: Callable[[Any], object]
    location: Location | None = None


@immutable(slots=True, eq=False)
class Label:
    name: str


# Statements


@immutable(slots=True)
class Assign:
    target: Var
    value: Expr


@immutable(slots=True)
class Index:
    """Count a negative index from the end. If it is then out of range, fail at `site`, when there is one."""

    target: Var
    index: Expr
    extent: Expr
    site: Site | None


@immutable(slots=True)
class Modulo:
    """target = general, which is `value` itself if 0 <= value < divisor, as a periodic index nearly always is."""

    target: Var
    value: Expr
    divisor: Expr
    general: Expr


@immutable(slots=True)
class Load:
    target: Var
    array: Array
    indices: tuple[Expr, ...]  # in range, like all indices of memory


@immutable(slots=True)
class Store:
    array: Array
    indices: tuple[Expr, ...]
    value: Expr
    updates: bool = False  # the second half of an augmented assignment that no Update can express
    is_local: bool = False  # only `array.data`, and later copies of that pointer, lead to a read of what it stores


@immutable(slots=True)
class Update:
    """element = op(element, operand), computed in the operand's type."""

    array: Array
    indices: tuple[Expr, ...]
    op: str
    operand: Expr
    old: Var | None = None
    atomic: bool = False  # two iterations of the enclosing stage may meet here


@immutable(slots=True)
class If:
    condition: Expr
    then: Body
    otherwise: Body = ()


@immutable(slots=True)
class Block:
    """`break`, `continue` and a helper's `return` are each an Exit from a block."""

    label: Label
    body: Body


@immutable(slots=True)
class Exit:
    label: Label


@immutable(slots=True)
class Axis:
    """`index` counts up by one from `begin` while it is below `end`. Neither bound changes in the loop."""

    index: Var
    begin: Expr
    end: Expr
    floor: Expr | None = None  # known to be at most `begin`
    is_independent: bool = False  # two iterations that differ only in this index touch no common memory but to read it


class Order(enum.Enum):
    PYTHON = "in Python's order, unless no order can be told from another"
    DECLARED = "in any order, if no other loop encloses it"
    CONFIGURED = "in any order, wherever it is"
    TRUSTED = "in any order, unless its iterations plainly depend on each other"
    INDEPENDENT = "in any order: it is an operation of array code, whose iterations meet only in reductions to locals"
    ADJOINT = "as in Python's order, except that it may add to floats in any order"
    SERIAL = "in order"


@immutable(slots=True)
class For:
    axes: tuple[Axis, ...]  # the last varies fastest
    body: Body
    order: Order = Order.SERIAL
    location: Location | None = None
    carried: frozenset[Var] = frozenset()  # assigned in one iteration and read after it; set by passes.dead_code
    rare: bool = False  # seldom runs, so it is worth keeping small and not worth making fast
    why_serial: str = ""  # for a warning, if one thread of a GPU is left to run it for long
    as_outermost: bool = False  # it is to be parallel as an outermost loop would, though it may stand inside another
    # Of array code, until the passes fusion and versioning have used them:
    defines: Array | None = None  # the Allocate just before; the stores that end the body are all that the loop does
    staged: tuple[Array, ...] = ()  # temporaries that exist only so that all is read before the loop writes anything


@immutable(slots=True)
class Loop:
    """Repeats its body until that exits, returns or fails."""

    body: Body


@immutable(slots=True)
class Reduction:
    """Each group of iterations starts `private` at `identity`. Afterwards `total` is `op` over all groups."""

    total: Var
    private: Var
    op: str
    identity: Const


@immutable(slots=True)
class Stage:
    """A loop whose iterations may run in any order or at once, provided `independent` holds at its start."""

    axes: tuple[Axis, ...]
    body: Body
    reductions: tuple[Reduction, ...]
    independent: Expr
    location: Location | None = None
    rare: bool = False  # as a For may be


@immutable(slots=True)
class Allocate:
    """A new dense array, which lives for as long as a pointer into it may be read. No extent is negative.

    If nothing reads `owner`, Python never sees the array, and passes.dead_code makes it scratch by dropping that.
    """

    owner: Var | None
    data: Var
    buffer: Buffer
    dtype: Any
    extents: tuple[Expr, ...]
    zeroed: bool
    fortran: bool
    site: Site  # for when there is no such scratch memory
    location: Location | None = None  # for the report; None for one that it leaves out


@immutable(slots=True)
class Stack:
    """Memory that lasts until the function returns: the program's entry, or a stage. Each run gives the same."""

    target: Var
    bytes: int


@immutable(slots=True)
class Reserve:
    """Replace the `size` bytes at `data` by enough for an array, unless they are. They last as a Stack's do."""

    data: Var
    size: Var
    item_size: int
    extents: tuple[Expr, ...]
    site: Site


@immutable(slots=True)
class Collect:
    """Let go of the Python arrays that this program has made, apart from those that `roots` are or point into."""

    mark: Var  # the runtime's note of where this program's arrays begin; it starts as zero
    roots: tuple[Var, ...]


@immutable(slots=True)
class Seed:
    """Draw this launch's random seed."""

    target: Var
    is_kept: bool = False  # even if nothing reads it


class Callee:
    """Machine code that a back end has by its own means: an njit function, or a call into the runtime."""


@immutable(slots=True)
class Call:
    """The callee may read and write any array that it is given."""

    targets: tuple[Var, ...]
    callee: Callee
    arguments: Output
    site: Site | None  # for an exception, whose values the back end supplies; None if the callee raises by itself


@immutable(slots=True)
class Launch:
    """Run another program, as a batch does. If that fails, so does this one."""

    program: Program
    arguments: tuple[Output, ...]  # numbers and whole arrays, in the order of the program's inputs
    which: Var  # is given the number of the Return that the program took
    results: tuple[tuple[Var, ...], ...]  # for each Return, the variables that are given its slots
    number: Expr  # counts the batch's launches, so that an error can say which one failed
    location: Location
    # Set by passes.launch_fusion:
    fused_in: Program | None = None  # which is launched first, and leaves this launch to run only if it declines
    starts_run: bool = False  # it is the first of those
    not_fused: str = ""  # why it is not fused with the launch before it


@immutable(slots=True)
class RawArgument:
    description: str
    sizes: tuple[int, ...]  # in bytes, of the parameters that would read it rightly
    slots: tuple[Expr, Expr]  # its bytes, as the device expects them


@immutable(slots=True)
class RawLaunch:
    """Launch a cupy.RawKernel."""

    kernel: Any
    geometry: tuple[Expr, ...]  # the three extents of the grid, the three of a block, and the bytes of shared memory
    arguments: tuple[RawArgument, ...]
    buffers: frozenset[Buffer]  # it may read and write all of these


@immutable(slots=True)
class CallPython:
    """A library call. The site's handler may read and write any array that it is given, and returns the results."""

    site: Site
    targets: tuple[Var, ...]  # the slots of the results; an array's include its strides
    buffer: Buffer  # of the arrays among them that are new
    only_reads: bool = False  # it is known to write none of the arrays that it is given, and to return no view of one


@immutable(slots=True)
class LinearAlgebra:
    """One matrix through BLAS or LAPACK, on the CPU. See native/exec/linear_algebra.h."""

    routine: str
    dtype: Any
    operands: tuple[Expr, ...]
    failed: Var
    reads: frozenset[Buffer]
    writes: frozenset[Buffer]


@immutable(slots=True)
class Draw:
    """Random numbers from one of numpy's generators: one for `target`, or else an array's. See native/exec/draws.h."""

    routine: int
    operands: tuple[Expr, ...]
    target: Var | None
    writes: frozenset[Buffer]


@immutable(slots=True)
class SetState:
    """Leave a value for the launcher to assign to one of Python's objects. See native/exec/state.h."""

    name: str
    variable: int
    number: int  # of this assignment
    first_slot: int
    value: Output


@immutable(slots=True)
class Print:
    site: Site


@immutable(slots=True)
class Fail:
    site: Site


@immutable(slots=True)
class Return:
    number: int
    output: Output


@immutable(slots=True)
class Safepoint:
    """Count the work done, and poll once it is much: a long launch then releases the GIL and answers Ctrl-C."""

    amount: Expr
    may_poll: bool = True  # if not, the work is counted, and a later safepoint polls for it


Stmt: TypeAlias = (
    Assign | Index | Modulo | Load | Store | Update | If | Block | Exit | For | Loop | Stage
    | Allocate | Stack | Reserve | Collect | Seed | Call | CallPython | LinearAlgebra | Launch | RawLaunch
    | Draw | SetState | Print | Fail | Return | Safepoint
)  # fmt: skip
Body: TypeAlias = tuple[Stmt, ...]


@immutable(slots=True)
class BuildOptions:
    """All that the passes and the back ends know of how a function was decorated."""

    fast_math: bool = False
    parallel: bool = True
    cache: bool = True
    is_batch: bool = False  # it may launch other programs
    returns_to_batch: bool = False  # on a GPU, so it need not wait to raise its errors before it returns a number


@immutable(slots=True, eq=False)
class Program:
    name: str
    location: Location  # of its definition
    inputs: tuple[Var, ...]  # one for each slot of the launch's context
    body: Body
    results: tuple[Output, ...]  # by the number of each Return
    sites: tuple[Site, ...]  # by number
    options: BuildOptions
