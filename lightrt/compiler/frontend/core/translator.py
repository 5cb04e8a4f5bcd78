"""The state of one translation, which every part of the front end is handed."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from collections.abc import Sequence as PySequence
from contextlib import contextmanager
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypedDict, Unpack

from lightrt.compiler import ir
from lightrt.compiler.definition import Launchable
from lightrt.compiler.dialect import Dialect, Rules
from lightrt.compiler.errors import ArgumentMisuse, CompileError, Location, Unsupported
from lightrt.compiler.foreign import ForeignCompiler
from lightrt.compiler.frontend.core.emitter import Emitter
from lightrt.compiler.frontend.core.extents import Extents
from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.model.descriptions import describe, describe_object
from lightrt.compiler.frontend.model.spill_log import SpillLog
from lightrt.compiler.frontend.model.values import Reference, Value, View
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.source import Source

if TYPE_CHECKING:
    from lightrt.compiler.frontend.core.merges import MergeSlots
    from lightrt.compiler.frontend.core.randomness import Stream
    from lightrt.compiler.frontend.core.scope import Scope


class Settings(TypedDict, total=False):
    """The members of a Translator that hold for one stretch of the source, and are then put back."""

    scope: Scope
    stream: Stream
    location: Location
    rules: Rules
    loop_depth: int
    python_turns: int
    is_conditional: bool
    is_static: bool
    active: tuple[ast.AST, ...]
    trail: tuple[Hashable, ...]
    ignored_errors: frozenset[str]
    regions: tuple[Hashable, ...]
    in_declared_loop: bool
    dialect: Dialect
    float_type: ir.Type
    derivative_order: int


class Recording(NamedTuple):
    """What a program that records on a tape has besides. See derivatives/taping.py."""

    stacks: tuple[ir.Var, ...]  # further inputs of both sweeps
    budget: ir.Var  # and of the forward one
    shadows: tuple[ir.Var, ...]  # and of the reverse one, before the seeds
    seeds: tuple[ir.Var, ...]
    reverse: ir.Body
    adjoints: ir.Output  # the result of the reverse sweep
    arrays: tuple[tuple[int, int], ...]  # the flags of each, and the slot of the context with its first byte, or -1


class Translator(Emitter, ABC):
    scope: Scope
    stream: Stream

    def __init__(
        self,
        location: Location,
        dialect: Dialect,
        captures: Captures,
        merge_slots: MergeSlots,
        foreign: ForeignCompiler,
    ) -> None:
        super().__init__(location)
        self.dialect = dialect
        self.rules = dialect.rules  # in force here: the compiler's own helpers have a kernel's in every dialect
        self.float_type = part_type(dialect.default_fp)
        self.captures = captures
        self.merge_slots = merge_slots
        self.spills = SpillLog()
        self.foreign = foreign
        self.results: list[ir.Output] = []
        self.written: dict[ir.Buffer, Location] = {}  # where each was first stored into
        self.warnings: list[tuple[str, Location]] = []
        self.loop_depth = 0  # of run-time loops
        self.python_turns = 1  # how many times the unrolled loops of plain Python repeat this code
        self.is_conditional = False  # inside an `if` that is not marked static
        self.is_static = False  # inside static(...)
        self.static_calls: set[ast.expr] = set()  # those so far, under whatever name
        self.active: tuple[ast.AST, ...] = ()  # the helpers being inlined
        self.trail: tuple[Hashable, ...] = ()  # the calls and unrolled iterations that lead here
        self.ignored_errors: frozenset[str] = frozenset()  # the keywords of the `np.errstate` blocks around here
        self.extents = Extents(self.definitions, captures.inputs.examples)
        self.regions: tuple[Hashable, ...] = ()  # the branches, loops and calls around here: see scope.py
        self.in_declared_loop = False  # one whose iterations the user has said are independent
        self.has_set_state = False
        self.inlines_getters = True
        self.early_reads: list[tuple[str, Location]] = []  # a warning for each property that is read before the launch
        self.holds_array_code = False
        self.holds_dict = False
        self.field_views: dict[tuple[ir.Array, str], View] = {}  # of record arrays
        self.detached_arrays: dict[tuple[ir.Array, str], ir.Array] = {}  # of torch's tensors
        self.suits_numba = False  # it holds something that numba has and that release 0.1.0 gave it
        self.doubtful_loops: list[tuple[str, Location]] = []  # each `for v in a` that array code would make an error
        self.assumed_cpu = False  # some array code has been written for the CPU alone
        self.derivative_order = 0  # how many times this code will be differentiated
        self.stopped_buffers: set[ir.Buffer] = set()  # what is read from these has no derivative
        self.recording: Recording | None = None
        self._allocations: Counter[Hashable] = Counter()

        # In a batch:
        self.state_read_by: dict[Hashable, tuple[str, ...]] = {}  # by callee, line and kinds of argument
        self.launches: dict[Hashable, ir.Program] = {}  # by those, and the kinds of that state
        self.launched = ir.Var("launched", ir.Type.I64, mutable=True)  # so far, to say which one failed

    # The ways back into the recursion, which keep the modules that use them from importing each other.

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def condition(self, node: ast.expr) -> ir.Expr: ...

    @abstractmethod
    def execute(self, statements: PySequence[ast.stmt], /) -> None: ...

    @abstractmethod
    def inline(self, function: Any, /, *args: Value, **keywords: Value) -> Value:
        """Inline one of the compiler's own helpers, or a function of the library."""

    @abstractmethod
    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value], name: str) -> Value: ...

    @abstractmethod
    def initial_value(self, name: str) -> Value | None:
        """Of a variable of the state, when this program begins. None for any other name."""

    @abstractmethod
    def source_of(self, function: FunctionType) -> Source:
        """The same nodes at every translation."""

    @abstractmethod
    def translate_callee(
        self, callee: Launchable, arguments: dict[str, Value], state: Callable[[str], Value]
    ) -> ir.Program:
        """A program that shares this one's captures, and begins with `state`. What it writes counts as written here."""

    @contextmanager
    def setting(self, **fields: Unpack[Settings]) -> Iterator[None]:
        previous = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(previous)

    def unsupported(self, what: str) -> CompileError:
        """numba cannot assign to objects, so it is no help to a function that does."""
        kind = CompileError if self.rules.never_numba or self.captures.state.learnt else Unsupported
        return kind(f"{what} is not part of the kernel language", self.location)

    def emit(self, *statements: ir.Stmt) -> None:
        for stmt in statements:
            if isinstance(stmt, ir.Assign):
                self.extents.note(stmt)
        super().emit(*statements)

    @property
    def has_written(self) -> bool:
        """So far, to anything that Python could see."""
        return self.has_set_state or any(buffer.position is not None for buffer in self.written)

    def return_(self, output: ir.Output) -> NoReturn:
        self.require_room(output)
        self.results.append(output)
        self.leave(ir.Return(len(self.results) - 1, output))

    def is_on_gpu(self) -> bool:
        """As far as the arrays read so far tell. If a later one says otherwise, the function is translated again."""
        is_on_gpu = self.merge_slots.is_on_gpu or self.captures.inputs.are_on_gpu()
        self.assumed_cpu |= not is_on_gpu
        return is_on_gpu

    def mark_written(self, view: View) -> None:
        self.raise_if(view.read_only, ValueError, "assignment destination is read-only")
        for buffer in view.buffers:
            self.written.setdefault(buffer, self.location)

    def new_buffer(self) -> ir.Buffer:
        """It is named by where it is made, so each translation of the function gives a merge slot the same ones."""
        where = (self.trail, self.location)
        self._allocations[where] += 1
        return self.merge_slots.buffer_at((where, self._allocations[where]))

    def expected(self, wanted: str, got: Value) -> CompileError:
        """If an argument is what does not fit, the fault is the caller's."""
        reference: Reference | None = getattr(got, "reference", None)
        if reference is None or reference.parameter is None:
            return self.error(f"expected {wanted}, but got {describe(got)}")
        remedy = ". Pass a numpy array, such as np.asarray(...) gives" if "array" in wanted else ""
        received = describe_object(reference.value)
        return self.misuse(f"parameter {reference.path!r} is used as {wanted}, but got {received}{remedy}")

    def misuse(self, message: str) -> ArgumentMisuse:
        return ArgumentMisuse(f"{self.location.kernel}: {message}", self.location)
