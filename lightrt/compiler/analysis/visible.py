"""The dependences that a reader of a loop would see, and which contradict its declaration that it has none.

dependence.py proves iterations independent. This is the opposite search, and may miss a dependence that does exist.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts, Polynomial, number
from lightrt.compiler.analysis.dependence import Access
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, all_of, apply, fold
from lightrt.compiler.ir.traversal import walk

_Place = tuple[Affine | None, ...]


class Dependence(NamedTuple):
    """Iteration `i` writes an element that iteration `i + distances` reads. An index with no distance may have any."""

    writes: list[Access]  # to one place
    loads: list[Access]
    distances: dict[Var, Polynomial]
    unless: Expr  # a test, for before the loop, that these distances lead to no other iteration
    is_plain: bool  # the distances are constants, and hold in every iteration


def visible_dependences(facts: LoopFacts, loop: ir.For, accesses: Sequence[Access]) -> Iterator[Dependence]:
    """As in a[i] = a[i - 1], a[i] = a[(i - lag) % n], or a counter in c[0]."""
    values: dict[Expr, list[Expr]] = {}  # that each variable is given
    for stmt in walk(loop.body):
        if isinstance(stmt, ir.Assign | ir.Modulo | ir.Index):
            values.setdefault(stmt.target, []).append(stmt.index if isinstance(stmt, ir.Index) else stmt.value)
    writes = _by_place(facts, values, (each for each in accesses if not isinstance(each, ir.Load)))
    loads = _by_place(facts, values, (each for each in accesses if isinstance(each, ir.Load)))
    indices = [axis.index for axis in loop.axes]
    for (write, writers, writes_there), (load, readers, reads_there) in itertools.product(writes, loads):
        if (distances := _distances(write, load)) is None:
            continue
        tied = {index for form in write if form and len(form.slopes) > 1 for index in form.slopes}  # as in i * n + j
        steps = (distances.get(index, number(0) if index in tied else None) for index in indices)
        is_own = all_of(FALSE if step is None else apply("eq", facts.expr(step), 0) for step in steps)
        unless = fold("or", (_leaves_range(facts, *each) for each in distances.items()), is_own)
        if unless != TRUE:
            are_constant = all(each.constant is not None for each in distances.values())
            is_plain = writes_there and reads_there and are_constant
            yield Dependence(writers, readers, distances, FALSE if are_constant else unless, is_plain)


def reads_what_it_overwrites(facts: LoopFacts, loop: ir.For, accesses: Sequence[Access]) -> bool:
    """Whether the loop writes a whole array, one row or element for each iteration, and reads another's, as in
    a[i, j] = a[j, i] or a[i] /= a[0]. Wherever that read is, some iteration writes there."""
    rank = len(loop.axes)
    ends = [facts.affine(axis.end) for axis in loop.axes if axis.begin == ZERO]
    if ends != list(map(facts.affine, accesses[0].array.extents[:rank])):
        return False
    own, unconditional = [facts.affine(axis.index) for axis in loop.axes], set(map(id, loop.body))
    read, written = [], []  # the subscripts after the loop's own
    for access in accesses:
        place = list(map(facts.affine, access.indices))
        if isinstance(access, ir.Load) and place[:rank] != own:
            read.append(place[rank:])
        elif not isinstance(access, ir.Load) and place[:rank] == own and id(access) in unconditional:
            written.append(place[rank:])
    return any(each in written for each in read)


def _distances(write: _Place, load: _Place) -> dict[Var, Polynomial] | None:
    """None if the two are not seen to meet."""
    distances: dict[Var, Polynomial] = {}
    for written, seen in zip(write, load, strict=True):
        if not (written and seen and written.slopes == seen.slopes):
            return None
        gap = written.offset - seen.offset
        if len(written.slopes) != 1:
            if gap.terms:
                return None
            continue
        [(index, slope)] = written.slopes.items()
        step = slope.constant
        if gap.terms and (not step or any(factor % step for _, factor in gap.terms)):
            return None
        distances[index] = Polynomial.of((atoms, factor // (step or 1)) for atoms, factor in gap.terms)
    return distances


def _leaves_range(facts: LoopFacts, index: Var, distance: Polynomial) -> Expr:
    begin, end = facts.ranges[index]
    return apply("ge", apply("abs", facts.expr(distance)), apply("sub", end, begin))


def _by_place(
    facts: LoopFacts, values: dict[Expr, list[Expr]], accesses: Iterable[Access]
) -> list[tuple[_Place, list[Access], bool]]:
    """Each place, with its accesses, and whether those are there in every iteration. An unrolled loop comes back to
    the same few places, and each write is compared with each read."""
    places: dict[object, tuple[_Place, list[Access], bool]] = {}
    for access in accesses:
        is_exact = all(map(facts.affine, access.indices))
        for forms in itertools.product(*(_away_from_edges(facts, index, values) for index in access.indices)):
            key = is_exact, *(form and (*form.slopes.items(), form.offset) for form in forms)
            places.setdefault(key, (forms, [], is_exact))[1].append(access)
    return list(places.values())


def _away_from_edges(facts: LoopFacts, index: Expr, values: dict[Expr, list[Expr]]) -> list[Affine | None]:
    """What a subscript may be, looking through whatever wraps or clamps it at the edges of an array."""
    forms: list[Affine | None] = []
    reached = [index]
    for expr in reached:
        if form := facts.affine(expr):
            forms += [form] * bool(form.slopes or expr is index)
        elif isinstance(expr, ir.Apply) and expr.op in ("min", "max", "select"):
            reached += expr.args[-2:]
        else:
            reached += (each for each in values.get(expr, ()) if each.type is Type.I64 and each not in reached)
    return forms or [None]
