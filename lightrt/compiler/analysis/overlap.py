"""Whether a loop of array code may read its operands as it goes, and still see them as they were before it began."""

import itertools
from collections.abc import Iterable

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts, Span
from lightrt.compiler.analysis.dependence import byte_range, disjoint, has_distinct_elements, is_fixed
from lightrt.compiler.analysis.effects import may_overlap
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, all_of, apply, cast, fold
from lightrt.compiler.ir.traversal import walk


def may_run_in_place(loop: ir.For, sources: Iterable[ir.Load]) -> Expr:
    """A test, for before the loop, that it writes nothing that these loads of its body would read afterwards.

    It is FALSE where it would nearly always fail, as for a stencil that is stored into its own array.
    """
    facts = LoopFacts(loop.axes, loop.body)
    writes = [stmt for stmt in walk(loop.body) if isinstance(stmt, ir.Store | ir.Update)]
    top_level = set(map(id, loop.body))
    tests = []
    for load, write in itertools.product(sources, writes):
        if not may_overlap(load.array.buffers, write.array.buffers):
            continue
        if not (is_fixed(facts, load.array) and is_fixed(facts, write.array)):
            return FALSE
        # Each iteration of an independent loop has read its own element by the time that it writes it.
        is_own = loop.order is ir.Order.INDEPENDENT and id(load) in top_level
        tests.append(_are_apart(facts, load, write, is_own))
    return all_of(tests)


def _are_apart(facts: LoopFacts, load: ir.Load, write: ir.Store | ir.Update, is_own: bool) -> Expr:
    source, target = load.array, write.array
    read, written = (list(map(facts.affine, access.indices)) for access in (load, write))
    if (source.data, source.strides, source.element) == (target.data, target.strides, target.element):
        if is_own and read == written and all(read):
            return has_distinct_elements(facts, target)
        # The two may be in different rows. Where both move along an axis, they seldom keep apart on it.
        pairs = ((a, b) for a, b in zip(read, written, strict=True) if a and b and not (a.slopes and b.slopes))
        on_some_axis = fold("or", (_keep_apart(facts.span(a), facts.span(b)) for a, b in pairs), FALSE)
        return all_of([on_some_axis, has_distinct_elements(facts, target)])
    if source.buffers.isdisjoint(target.buffers):  # so all that the loop reads of one array shares this test
        apart = disjoint(byte_range(facts, source), byte_range(facts, target))
    else:
        apart = disjoint(_bytes_reached(facts, source, read), _bytes_reached(facts, target, written))
    if not (is_own and all(read) and read == written and source.element.bytes == target.element.bytes):
        return apart
    same = (apply("eq", *pair) for pair in zip(source.strides, target.strides, strict=True))
    same_start = apply("eq", cast(source.data, Type.I64), cast(target.data, Type.I64))
    return apply("or", apart, all_of([same_start, *same, has_distinct_elements(facts, target)]))


def _keep_apart(a: Span, b: Span) -> Expr:
    if a.least == a.most == b.least == b.most:
        return FALSE
    return apply("or", apply("lt", a.most, b.least), apply("lt", b.most, a.least))


def _bytes_reached(facts: LoopFacts, array: ir.Array, forms: list[Affine | None]) -> tuple[Expr, Expr]:
    """The indices are in range whenever the loop runs at all, so none of this overflows."""
    first = cast(array.data, Type.I64)
    end = apply("add", first, array.element.bytes)
    for form, extent, stride in zip(forms, array.extents, array.strides, strict=True):
        span = facts.span(form) if form else Span(ZERO, apply("sub", extent, 1), TRUE)
        offsets = apply("mul", span.least, stride), apply("mul", span.most, stride)
        first, end = apply("add", first, apply("min", *offsets)), apply("add", end, apply("max", *offsets))
    return first, end
