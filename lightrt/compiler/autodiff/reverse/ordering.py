"""Chooses how the reverse of a nest runs: forwards if its iterations commute, and in parallel where that is safe."""

from collections.abc import Sequence
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.dependence import Access, has_distinct_elements, is_fixed
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Body, Expr, Type, Var
from lightrt.compiler.ir.operations import TRUE, apply
from lightrt.compiler.ir.traversal import walk


def reverse_loop(loop: ir.For, body: Body, carries_adjoints: bool) -> ir.For:
    """`loop` is the original, and `body` the adjoint of one of its iterations."""
    facts = LoopFacts(loop.axes, body)
    shared = [each for each in written_shadows(body) if not _are_own(facts, loop.axes, each)]
    only_sums = all(isinstance(access, ir.Update) for each in shared for access in each)
    if carries_adjoints or not (only_sums or loop.order is ir.Order.INDEPENDENT):
        loop, body = _backwards(loop, body)
    is_independent = not (carries_adjoints or shared)
    takes_turns = bool(effects_of(body).allocates)  # with one piece of scratch memory
    axes = tuple(replace(axis, is_independent=is_independent and not takes_turns) for axis in loop.axes)
    if loop.order is ir.Order.SERIAL or (loop.order is ir.Order.INDEPENDENT and is_independent):
        return replace(loop, axes=axes, body=body)
    as_outermost = loop.as_outermost or loop.order is ir.Order.INDEPENDENT
    return replace(loop, axes=axes, body=body, order=ir.Order.ADJOINT, as_outermost=as_outermost)


def written_shadows(body: Body) -> list[list[Access]]:
    """The accesses to each piece of memory that the body writes and does not allocate."""
    private, groups = effects_of(body).allocates, dict[frozenset[ir.Buffer], list[Access]]()
    for access in walk(body):
        if isinstance(access, Access) and (buffers := access.array.buffers - private):
            meeting = [each for each in groups if not each.isdisjoint(buffers)]
            earlier = [x for each in meeting for x in groups.pop(each)]
            groups[buffers.union(*meeting)] = [*earlier, access]
    return [each for each in groups.values() if not all(isinstance(x, ir.Load) for x in each)]


def move_together(facts: LoopFacts, axes: Sequence[ir.Axis], accesses: Sequence[Access]) -> bool:
    """Whether each of the loop's indices steps them along some axis of one array, all at the same offset."""
    array = accesses[0].array
    if any(each.array is not array for each in accesses) or not is_fixed(facts, array):
        return False

    def follows(index: Var, column: tuple[Expr, ...]) -> bool:
        first = facts.affine(column[0])
        if not first or list(first.slopes) != [index] or first.slopes[index].constant not in (1, -1):
            return False
        return all(facts.affine(each) == first for each in column)

    columns = list(zip(*(each.indices for each in accesses), strict=True))
    return all(any(follows(axis.index, column) for column in columns) for axis in axes)


def _are_own(facts: LoopFacts, axes: Sequence[ir.Axis], accesses: Sequence[Access]) -> bool:
    """Whether it is plain, with no test at run time, that no two iterations meet in these accesses."""
    checked = (form for each in accesses for index in each.indices for form in facts.as_written(index))
    return (
        move_together(facts, axes, accesses)
        and all(apply("ge", facts.span(form).least, 0) == TRUE for form in checked)  # so none counts from the end
        and has_distinct_elements(facts, accesses[0].array) == TRUE
    )


def _backwards(loop: ir.For, body: Body) -> tuple[ir.For, Body]:
    axes = tuple(replace(axis, index=Var(f"{axis.index.name}.back", Type.I64)) for axis in loop.axes)
    mirrored = (apply("sub", apply("add", x.begin, apply("sub", x.end, 1)), x.index) for x in axes)
    return replace(loop, axes=axes), (*map(ir.Assign, (axis.index for axis in loop.axes), mirrored), *body)
