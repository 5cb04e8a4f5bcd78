"""Turns a stencil's scatter into gathers.

Where the program reads x[i - 1] and x[i], its adjoint adds to both, so neighbouring iterations meet. That needs
atomics on several threads, and cannot be vectorised on one. So the loop keeps the additions at one offset. It leaves
those at each other offset in a temporary, from which a further loop gathers them, one iteration to an element.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.analysis.value_numbers import ValueNumbers
from lightrt.compiler.autodiff.memory import allocation_of, dense_array
from lightrt.compiler.autodiff.reverse.ordering import move_together, reverse_loop, written_shadows
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import apply, fold, trip_count
from lightrt.compiler.ir.traversal import is_steady, rewrite, walk
from lightrt.compiler.passes.dead_code import remove_dead_code

#: Each costs a temporary and a pass over it. A wider stencil keeps its scatter.
_MOST_OFFSETS = 9


def gathered(loop: ir.For, body: Body, carries_adjoints: bool, no_memory: ir.Site) -> Body:
    """The reverse of `loop`, given the adjoint of one iteration."""
    deferred: list[list[ir.Update]] = []
    if not (is_short(loop) or has_long_loop(body) or effects_of(body).allocates):
        body = _merged(body, (x for offsets in _stencils(loop, body) for each in offsets for x in each))
        later = (offsets[1:] for offsets in _stencils(loop, body))  # different shadows can share a loop
        deferred = [[x for each in together for x in each] for together in zip_longest(*later, fillvalue=[])]
    out = Builder()
    extents = [out.let(trip_count(axis.begin, axis.end), "trips") for axis in loop.axes] if deferred else []
    at = tuple(apply("sub", axis.index, axis.begin) for axis in loop.axes)
    temporaries = {id(x): dense_array("scattered", x.operand.type, extents) for each in deferred for x in each}
    out.emit(*(allocation_of(each, no_memory) for each in temporaries.values()))

    def leave(stmt: Stmt) -> Body | None:
        if isinstance(stmt, ir.Update) and id(stmt) in temporaries:
            return (ir.Store(temporaries[id(stmt)], at, stmt.operand),)
        return None

    def gathering(updates: list[ir.Update]) -> ir.For:
        """It keeps the conditions and the indices of those updates, and nothing else."""
        wanted = set(map(id, updates))

        def visit(stmt: Stmt) -> Body | None:
            if isinstance(stmt, ir.Update) and id(stmt) in wanted:
                share = Var("share", stmt.operand.type)
                return ir.Load(share, temporaries[id(stmt)], at), replace(stmt, operand=share)
            return () if isinstance(stmt, ir.Store | ir.Update) else None

        return reverse_loop(loop, remove_dead_code(rewrite(body, visit)), carries_adjoints=False)

    out.emit(reverse_loop(loop, rewrite(body, leave), carries_adjoints))
    return *out.arm.body, *(copy for each in deferred for copy in clone((gathering(each),)))


def _merged(body: Body, updates: Iterable[ir.Update]) -> Body:
    """Of those `updates` that always run and add to the same element, the last adds what the others would have."""
    wanted, numbers = set(map(id, updates)), ValueNumbers()
    by_element = defaultdict[object, list[ir.Update]](list)
    for stmt in body:
        if isinstance(stmt, ir.Assign | ir.Index):
            numbers.define(stmt)
        elif isinstance(stmt, ir.Update) and id(stmt) in wanted and is_steady(*stmt.indices):
            by_element[id(stmt.array), *map(numbers.of, stmt.indices)].append(stmt)
    changes: dict[int, Body] = {}
    for *earlier, last in by_element.values():
        shares = [Var("share", last.operand.type) for _ in earlier]
        changes |= {id(x): (ir.Assign(share, x.operand),) for x, share in zip(earlier, shares, strict=True)}
        changes[id(last)] = (replace(last, operand=fold("add", shares, last.operand)),)
    return tuple(each for stmt in body for each in changes.get(id(stmt), (stmt,)))


def _stencils(loop: ir.For, body: Body) -> Iterator[list[list[ir.Update]]]:
    """For each shadow that the loop only adds to, at a few offsets from its indices: the updates at each offset."""
    facts = LoopFacts(loop.axes, body)
    repeated = {id(stmt) for inner in walk(body) if isinstance(inner, ir.For) for stmt in walk(inner.body)}
    for accesses in written_shadows(body):
        updates = [x for x in accesses if isinstance(x, ir.Update) and id(x) not in repeated]
        if len(updates) == len(accesses) and all(move_together(facts, loop.axes, [each]) for each in updates):
            offsets: list[list[ir.Update]] = []
            for update in updates:
                alike = next((x for x in offsets if move_together(facts, loop.axes, [x[0], update])), [])
                offsets += [] if alike else [alike]
                alike.append(update)
            if len(offsets) <= _MOST_OFFSETS:
                yield offsets
