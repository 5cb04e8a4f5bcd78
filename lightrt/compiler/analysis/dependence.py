"""Whether two iterations of a loop can touch the same memory."""

import itertools
from collections.abc import Callable, Sequence

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts
from lightrt.compiler.analysis.effects import may_overlap
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, all_of, apply, cast, const, fold, is_below
from lightrt.compiler.ir.traversal import operands, targets, variables, walk

Access = ir.Load | ir.Store | ir.Update


def accesses_by_array(body: ir.Body) -> dict[ir.Array, list[Access]]:
    found: dict[ir.Array, list[Access]] = {}
    for stmt in walk(body):
        if isinstance(stmt, Access):
            found.setdefault(stmt.array, []).append(stmt)
    return found


def computed_from(sources: set[Var], body: ir.Body) -> set[Var]:
    """These variables, and all whose values flow from them."""
    flows = [(targets(stmt), set(variables(*operands(stmt)))) for stmt in walk(body)]
    reached, count = set(sources), -1
    while count < len(reached):
        count = len(reached)
        for outputs, inputs in flows:
            if not reached.isdisjoint(inputs):
                reached.update(outputs)
    return reached


def picks_elements(loop: ir.For, body: ir.Body) -> bool:
    """Whether the loop's indices have any say in which elements `body`, a part of it, touches. In a time loop they
    have none."""
    derived = computed_from({axis.index for axis in loop.axes}, loop.body)
    return any(not derived.isdisjoint(variables(*each.indices)) for each in walk(body) if isinstance(each, Access))


def moving_indices(facts: LoopFacts, access: Access, densely: bool = False) -> list[Var]:
    """The loop indices that move it through its array. With `densely`, only along an axis of constant stride."""
    steps = zip(access.indices, access.array.strides, strict=True)
    forms = (facts.affine(index) for index, stride in steps if not densely or isinstance(stride, ir.Const))
    return [index for form in forms if form for index in form.slopes]


def ownership(facts: LoopFacts, indices: Sequence[Var], accesses: Sequence[Access]) -> Expr:
    """A test, for before the loop, that each element of these accesses belongs to one iteration alone."""
    columns = list(zip(*(each.indices for each in accesses), strict=True))
    by_axis = [list(map(facts.affine, column)) for column in columns]
    written = [[form for index in column for form in facts.as_written(index)] for column in columns]
    axes = [(list(filter(None, forms)), each) for forms, each in zip(by_axis, written, strict=True) if all(forms)]
    settled: list[Var] = []
    conditions: list[Expr] = []
    while len(settled) < len(indices):
        candidates = [
            (condition, index)
            for index in indices
            if index not in settled
            for forms, subscripts in axes
            if FALSE not in (condition := _separates(facts, index, settled, forms, subscripts))
        ]
        if not candidates:
            return FALSE
        # A test that is true as it stands beats one that depends on sizes.
        condition, index = min(candidates, key=lambda candidate: candidate[0][0] != TRUE)
        conditions += condition
        settled.append(index)
    return all_of(conditions)


def _separates(
    facts: LoopFacts, index: Var, settled: list[Var], forms: list[Affine], subscripts: list[Affine]
) -> tuple[Expr, Expr]:
    """Tests that, with the settled indices equal, iterations that differ in `index` differ on this axis:
    that all else in the subscripts varies by less than one step of `index`, and that none is negative."""
    slope = forms[0].slopes.get(index)
    same = (index, *settled)
    if slope is None or any(form.slopes.get(var) != forms[0].slopes.get(var) for form in forms for var in same):
        return FALSE, FALSE
    rests = [Affine(form.without(same).slopes, form.offset - forms[0].offset) for form in forms]
    if any(rest.slopes and abs(slope.constant or 0) == 1 for rest in rests):
        return FALSE, FALSE
    spans = [facts.span(rest) for rest in rests]
    least = fold("min", (span.least for span in spans[1:]), spans[0].least)
    most = fold("max", (span.most for span in spans[1:]), spans[0].most)
    narrow = [is_below(apply("sub", most, least), apply("abs", facts.expr(slope)))]
    narrow += (apply("le", span.least, span.most) for span in spans)
    wholes = [facts.span(form) for form in forms + subscripts]
    no_wrap = (apply("and", span.is_exact, is_below(span.least, const(1 << 62))) for span in wholes)
    return all_of(narrow), all_of(no_wrap)


def _memory(facts: LoopFacts, array: ir.Array) -> tuple[Expr, list[Expr], list[Expr]] | None:
    """Address, extents and strides, as they are before the loop."""
    parts = [part for part in map(facts.invariant, (array.data, *array.extents, *array.strides)) if part]
    rank = len(array.extents)
    return (cast(parts[0], Type.I64), parts[1 : 1 + rank], parts[1 + rank :]) if len(parts) == 1 + 2 * rank else None


def is_fixed(facts: LoopFacts, array: ir.Array) -> bool:
    return _memory(facts, array) is not None


def byte_range(facts: LoopFacts, array: ir.Array) -> tuple[Expr, Expr]:
    memory = _memory(facts, array)
    assert memory
    first, extents, strides = memory
    last = apply("add", first, array.element.bytes)
    for extent, stride in zip(extents, strides, strict=True):
        reach = apply("mul", apply("sub", extent, 1), stride)
        if isinstance(stride, ir.Const) and stride.value >= 0:  # Only an empty array, never accessed, reaches back.
            last = apply("add", last, reach)
        else:
            first, last = apply("add", first, apply("min", reach, 0)), apply("add", last, apply("max", reach, 0))
    return first, last


def disjoint(a: tuple[Expr, Expr], b: tuple[Expr, Expr]) -> Expr:
    (a_first, a_end), (b_first, b_end) = a, b
    return apply("or", apply("le", a_end, b_first), apply("le", b_end, a_first))


def disjoint_pairs(
    facts: LoopFacts,
    arrays: list[ir.Array],
    others: list[ir.Array],
    or_else: Callable[[ir.Array, ir.Array], Expr] = lambda a, b: FALSE,
) -> list[Expr]:
    """`or_else` is a closer test, which may clear two arrays whose ranges of bytes overlap."""
    candidates = ((a, b) for a, b in itertools.product(arrays, others) if a is not b)
    pairs = {frozenset(pair): pair for pair in candidates if may_overlap(pair[0].buffers, pair[1].buffers)}
    ranges = {array: byte_range(facts, array) for array in {each for pair in pairs for each in pair}}
    return [apply("or", disjoint(ranges[a], ranges[b]), or_else(a, b)) for a, b in pairs.values()]


def are_one(facts: LoopFacts, indices: Sequence[Var], some: list[Access], others: list[Access]) -> Expr:
    """A test that two arrays address memory alike, and are used as one array could be."""
    a, b = some[0].array, others[0].array
    if (a.element, len(a.strides)) != (b.element, len(b.strides)):
        return FALSE
    parts = (
        [facts.invariant(x) or ZERO for x in (cast(each.data, Type.I64), *each.extents, *each.strides)]
        for each in (a, b)
    )
    same = (apply("eq", *pair) for pair in zip(*parts, strict=True) if pair[0] != pair[1])
    return all_of([*same, ownership(facts, indices, some + others)])


def interleave(facts: LoopFacts, *arrays: ir.Array) -> Expr:
    """A test that memory divides into equal periods, of each of which the two arrays take separate parts,
    as two columns of one matrix do."""
    starts, widths, steps = list[Expr](), list[Expr](), list[Expr]()
    for array in arrays:
        memory = _memory(facts, array)
        assert memory
        starts.append(memory[0])
        widths.append(const(array.element.bytes))
        for extent, stride in zip(*memory[1:], strict=True):
            if isinstance(stride, Var):
                steps.append(apply("abs", stride))
            elif isinstance(stride, ir.Const) and stride.value >= 0:
                widths[-1] = apply("add", widths[-1], apply("mul", apply("sub", extent, 1), stride))
            else:
                return FALSE
    if not steps:
        return FALSE
    period = apply("max", fold("min", steps[1:], steps[0]), 1)
    first, second = (apply("rem", start, period) for start in starts)
    gap = apply("rem", apply("add", apply("sub", second, first), period), period)
    are_even = (apply("eq", apply("rem", step, period), 0) for step in steps)
    return all_of([*are_even, apply("le", widths[0], gap), apply("le", apply("add", gap, widths[1]), period)])


def has_distinct_elements(facts: LoopFacts, array: ir.Array) -> Expr:
    """False of a broadcast or a sliding window. Each axis must step over all that the smaller steps reach."""
    memory = _memory(facts, array)
    assert memory
    _, extents, strides = memory
    if not any(isinstance(stride, Var) for stride in array.strides):
        return TRUE  # dense
    steps = [apply("abs", stride) for stride in strides]
    conditions = []
    for axis, step in enumerate(steps):
        reach: Expr = const(array.element.bytes)
        for other in itertools.chain(range(axis), range(axis + 1, len(steps))):
            is_within = cast(apply("le", steps[other], step), Type.I64)
            reach = apply(
                "add",
                reach,
                apply("mul", is_within, apply("mul", steps[other], apply("sub", extents[other], 1))),
            )
        conditions.append(apply("or", apply("le", extents[axis], 1), apply("ge", step, reach)))
    return all_of(conditions)
