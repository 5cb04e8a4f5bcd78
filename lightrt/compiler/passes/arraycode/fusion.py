"""Computes the elements of a temporary array where they are read, so that the array need never exist.

The front end writes each operation of array code as a *producer*: a new array, and a loop that defines it. A producer
is fused if nothing needs its memory, nothing changes what it reads before its last use, and little work is repeated.
Each load from it is then replaced by a copy of the loop's body.

Producers are decided from the last to the first. So when one's turn comes, its uses are already in their final places.
"""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import arithmetic_cost
from lightrt.compiler.analysis.effects import effects_of, may_overlap
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import ZERO
from lightrt.compiler.ir.traversal import assigned, bodies, operands, reads, targets, variables, walk, with_bodies

#: An element may be computed again, in place of being stored and loaded, for this many loads and operations in all.
_MOST_REPEATED_WORK = 4


@dataclass(eq=False)
class _Loop:
    indices: tuple[Var, ...]
    end: int = 0  # the position after its last statement
    producer: "_Producer | None" = None


@dataclass
class _Use:
    load: ir.Load
    position: int
    loops: tuple[_Loop, ...]  # those around it
    repeats: frozenset[_Loop]  # those of them in which it may read an element more than once
    scope: Hashable  # the body that it stands in; an earlier use in the same one has always run
    order: tuple[int, ...]


@dataclass(eq=False)
class _Producer:
    allocation: ir.Allocate
    loop: ir.For
    loops: tuple[_Loop, ...]
    end: int = 0
    uses: list[_Use] = field(default_factory=list)
    is_gone: bool = False


def fuse(body: Body) -> Body:
    """`body` must have been through remove_dead_code, so that only real uses of a temporary are left."""
    if not any(isinstance(stmt, ir.For) and stmt.defines for stmt in walk(body)):
        return body
    fuser = _Fuser(body)
    for producer in reversed(fuser.producers.values()):
        fuser.decide(producer)
    return fuser.rewritten(body)


def computed_at(loop: ir.For, load: ir.Load) -> tuple[Body, dict[Expr, Var]]:
    """A copy of a producer's body for the element that `load` reads, and the variable for each part of that."""
    stores = [stmt for stmt in loop.body if isinstance(stmt, ir.Store)]
    parts = {stmt.indices[-1] if len(stores) > 1 else ZERO: Var("x", stmt.value.type) for stmt in stores}
    results = iter(parts.values())
    body = tuple(ir.Assign(next(results), stmt.value) if isinstance(stmt, ir.Store) else stmt for stmt in loop.body)
    place = {index: at for index, at in zip(stores[0].indices, load.indices, strict=True) if isinstance(index, Var)}
    return clone(body, place | {var: var for var in parts.values()}), parts


def part_read(load: ir.Load, parts: dict[Expr, Var]) -> Stmt:
    return ir.Assign(load.target, parts[load.indices[-1] if len(parts) > 1 else ZERO])


class _Fuser:
    def __init__(self, body: Body) -> None:
        self.producers: dict[ir.Array, _Producer] = {}
        self._uses: dict[int, _Use] = {}  # by the id of the load
        self._needed: set[Var | ir.Array] = set()  # pointers and arrays whose memory must exist
        self._writes: list[tuple[int, Collection[ir.Buffer]]] = []
        self._assignments: defaultdict[Var, list[int]] = defaultdict(list)
        self._follows: dict[Var, set[Var]] = {}  # the loop indices that each integer is computed from
        self._replacements: dict[int, Body] = {}
        self._costs: dict[_Producer, float] = {}
        self._position = 0
        self._survey(body, ())
        for producer in self.producers.values():
            self._costs[producer] = self._cost(producer)

    def _survey(self, body: Body, loops: tuple[_Loop, ...]) -> None:
        scope = object()
        for previous, stmt in zip((None, *body), body, strict=False):
            self._position += 1
            self._note(stmt, loops, scope)
            if not isinstance(stmt, ir.For | ir.Loop):
                for nested in bodies(stmt):
                    self._survey(nested, loops)
                continue
            loop = _Loop(targets(stmt))
            self._follows |= {index: {index} for index in loop.indices}
            if isinstance(stmt, ir.For) and stmt.defines and isinstance(previous, ir.Allocate):
                loop.producer = self.producers[stmt.defines] = _Producer(previous, stmt, loops)
            self._survey(stmt.body, (*loops, loop))
            loop.end = self._position
            if loop.producer:
                loop.producer.end = loop.end

    def _note(self, stmt: Stmt, loops: tuple[_Loop, ...], scope: Hashable) -> None:
        if isinstance(stmt, ir.Load):
            covered = self._indices_in(*stmt.indices)
            repeats = frozenset(loop for loop in loops if not loop.indices or not covered.issuperset(loop.indices))
            self._uses[id(stmt)] = use = _Use(stmt, self._position, loops, repeats, scope, (self._position,))
            if stmt.array in self.producers:
                self.producers[stmt.array].uses.append(use)
                return
        elif (
            isinstance(stmt, ir.Store)
            and loops
            and loops[-1].producer
            and loops[-1].producer.loop.defines is stmt.array
        ):
            return
        elif isinstance(stmt, ir.For):
            self._needed.update(stmt.staged)
        elif isinstance(stmt, ir.Assign | ir.Modulo) and stmt.target.type is Type.I64:
            self._follows[stmt.target] = self._indices_in(stmt.value)
        self._needed.update(var for var in variables(*operands(stmt)) if var.type is Type.PTR)
        if not bodies(stmt) and (written := effects_of([stmt]).writes):
            self._writes.append((self._position, written))
        for var in targets(stmt):
            self._assignments[var].append(self._position)

    def _indices_in(self, *exprs: Expr) -> set[Var]:
        return {index for var in variables(*exprs) for index in self._follows.get(var, ())}

    def _cost(self, producer: _Producer) -> float:
        """Of one element, together with the producers that only this one reads, which would follow it."""
        cost = 0.0
        for stmt in walk(producer.loop.body):
            if isinstance(stmt, ir.For | ir.Loop):
                return math.inf
            if isinstance(stmt, ir.Load):
                source = self.producers.get(stmt.array)
                follows = source and all(use.loops and use.loops[-1].producer is producer for use in source.uses)
                cost += max(self._costs[source], 1) if source and follows else 1
            elif isinstance(stmt, ir.Assign | ir.Store):
                cost += arithmetic_cost(stmt.value)
        return cost

    def decide(self, producer: _Producer) -> None:
        allocation, loop = producer.allocation, producer.loop
        if allocation.owner or not self._needed.isdisjoint((allocation.data, loop.defines)):
            return
        uses = [use for use in producer.uses if not any(each.producer and each.producer.is_gone for each in use.loops)]
        groups: dict[Hashable, list[_Use]] = {}
        for use in sorted(uses, key=lambda use: use.order):
            groups.setdefault((use.scope, use.load.indices[: len(loop.axes)]), []).append(use)
        if uses and not (self._pays(producer, uses, len(groups)) and self._reads_the_same(producer, uses)):
            return
        producer.is_gone = True
        self._replacements[id(allocation)] = self._replacements[id(loop)] = ()
        for first, *others in groups.values():
            body, parts = computed_at(loop, first.load)
            self._replacements[id(first.load)] = (*body, part_read(first.load, parts))
            self._replacements |= {id(use.load): (part_read(use.load, parts),) for use in others}
            self._move_uses(producer, body, first)

    def _pays(self, producer: _Producer, uses: list[_Use], copies: int) -> bool:
        cost = self._costs[producer]
        if any(not use.repeats.issubset(producer.loops) for use in uses):
            is_formula = not any(isinstance(stmt, ir.Load) for stmt in walk(producer.loop.body))
            return is_formula and cost <= _MOST_REPEATED_WORK
        return copies == 1 or (copies - 1) * cost <= _MOST_REPEATED_WORK

    def _reads_the_same(self, producer: _Producer, uses: list[_Use]) -> bool:
        """Whether its body, run at each use, would see what it sees where it stands."""
        depth, body = len(producer.loops), producer.loop.body
        last = max(next((each.end for each in use.loops if each not in producer.loops), use.position) for use in uses)
        if any(use.loops[:depth] != producer.loops for use in uses):
            return False
        read = effects_of(body).reads
        first = bisect.bisect(self._writes, producer.end, key=lambda write: write[0])
        between = itertools.takewhile(lambda write: write[0] <= last, itertools.islice(self._writes, first, None))
        if any(may_overlap(written, read) for _, written in between):
            return False
        changing = {var for var in reads(body) if var.mutable} - assigned(body)
        return not any(producer.end < position <= last for var in changing for position in self._assignments[var])

    def _move_uses(self, producer: _Producer, copy: Body, to: _Use) -> None:
        """The loads in a copy of the producer's body are uses in their turn, at the place of the copy."""
        outermost = set(map(id, copy))
        for original, stmt in zip(walk(producer.loop.body), walk(copy), strict=True):
            if isinstance(stmt, ir.Load) and stmt.array in self.producers:
                was = self._uses[id(original)]
                repeats = was.repeats | to.repeats.difference(producer.loops)
                scope = to.scope if id(stmt) in outermost else (id(to), was.scope)
                self.producers[stmt.array].uses.append(
                    _Use(stmt, to.position, to.loops, repeats, scope, to.order + was.order)
                )

    def rewritten(self, body: Body) -> Body:
        """The replacements are followed with a stack, since a long chain of them would exhaust Python's."""
        result: list[Stmt] = []
        pending = list(reversed(body))
        while pending:
            stmt = pending.pop()
            if id(stmt) in self._replacements:
                pending += reversed(self._replacements[id(stmt)])
            else:
                result.append(with_bodies(stmt, self.rewritten))
        return tuple(result)
