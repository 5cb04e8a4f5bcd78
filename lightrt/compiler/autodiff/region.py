"""The code that is to be differentiated, analysed and in the form that both modes start from."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from lightrt.compiler import ir
from lightrt.compiler.autodiff.activity import Activity
from lightrt.compiler.autodiff.memory import Memory
from lightrt.compiler.autodiff.rules import Node, lowered
from lightrt.compiler.autodiff.structuring import structured
from lightrt.compiler.errors import Location
from lightrt.compiler.ir import Body, Expr, Stmt, Var
from lightrt.compiler.ir.clone import transform
from lightrt.compiler.ir.operations import apply, cast, const
from lightrt.compiler.ir.traversal import reads, rewrite, walk
from lightrt.compiler.passes.arraycode.copies import propagate_copies
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallel.reductions import as_step, rejoined


@dataclass(frozen=True)
class Call:
    """One call of the function, with every launch inlined. It reaches memory only through `inputs`."""

    body: Body
    inputs: Mapping[Var, ir.Output]  # each array that it is given, by its pointer
    overlapping: Sequence[Sequence[Var]]  # those in different lists never overlap
    live: Collection[Var]  # what is read after it
    location: Location
    no_memory: ir.Site
    is_outermost: bool  # its derivative will not be differentiated
    follows_memory: bool = False  # its caller supplies the shadows, and they overlap wherever the arrays do


class Region:
    def __init__(
        self, call: Call, sources: Iterable[Var], targets: Iterable[Expr], constants: Collection[Var] = ()
    ) -> None:
        """A source or a target is a float or an array's pointer. No derivative flows through the arrays `constants`."""
        self.call = call
        body = propagate_copies(structured(call.body, call.live), call.live)
        body = remove_dead_code(body, call.live)
        self.memory = Memory(body, call.inputs, call.overlapping, call.follows_memory)
        sources = list(sources)
        ends = [end for each in targets for end in (self.memory.origins(each) or [each]) if isinstance(end, Var)]
        self.active = Activity(body, self.memory, sources, ends, constants)
        self.active.refuse_what_has_no_derivative(body, call.location)
        body = transform(body, lambda x: const(self.active.of(x.args[0]), x.type) if x.op == "is_active" else x)
        self.body = rewrite(body, self._with_sums_alone_unordered)
        self.active = Activity(self.body, self.memory, sources, ends, constants)

    def finished(self, node: Node) -> Node:
        return lowered(node) if self.call.is_outermost else node

    def _with_sums_alone_unordered(self, stmt: Stmt) -> Body | None:
        """A sum has the same derivative in any order. That of any other reduction needs each partial result, so its
        loop can be parallel only where that is proved, and its updates become a load and a store."""
        if self._needs_old_value(stmt):
            assert isinstance(stmt, ir.Update)
            old = stmt.old or Var("old", stmt.array.element)
            new = cast(apply(stmt.op, cast(old, stmt.operand.type), stmt.operand), old.type)
            return ir.Load(old, stmt.array, stmt.indices), ir.Store(stmt.array, stmt.indices, new, updates=True)
        if not isinstance(stmt, ir.For):
            return None
        body, carried = stmt.body, [var for var in stmt.carried if var in self.active]
        for var in sorted(carried, key=lambda var: var.name):
            body = rejoined(body, var, Counter(reads(body)))
        loop = replace(stmt, body=rewrite(body, self._with_sums_alone_unordered))
        is_ordered = any(map(self._needs_old_value, walk(body))) or not all(is_sum(var, body) for var in carried)
        return (in_order(loop) if is_ordered else loop,)

    def _needs_old_value(self, stmt: Stmt) -> bool:
        if not (isinstance(stmt, ir.Update) and self.active.of_access(stmt)):
            return False
        return stmt.op not in ("add", "sub") or (stmt.old is not None and stmt.old in self.active)


def added_to(stmt: ir.Assign) -> Expr | None:
    """x, if the statement is `target += x`."""
    step = as_step(stmt.value, stmt.target, any_order=False) if stmt.target.mutable else None
    return step[1] if step and step[0] in ("add", "accurate_sum") else None


def is_sum(var: Var, body: Body) -> bool:
    """Whether all that the body does with `var` is to add to it."""
    steps = [stmt for stmt in walk(body) if isinstance(stmt, ir.Assign) and stmt.target is var]
    return all(map(added_to, steps)) and reads(body).count(var) == len(steps)


def in_order(loop: ir.For) -> ir.For:
    """Whatever was declared of the loop no longer holds."""
    axes = tuple(replace(axis, is_independent=False) for axis in loop.axes)
    return replace(loop, axes=axes, order=loop.order if loop.order is ir.Order.SERIAL else ir.Order.PYTHON)
