"""Chooses how the reverse of a nest runs: forwards if its iterations commute, and in parallel where that is safe."""

from collections.abc import Sequence
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import Affine, LoopFacts
from lightrt.compiler.analysis.dependence import Access, accesses_by_array, has_distinct_elements, is_fixed
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Body, Type, Var
from lightrt.compiler.ir.operations import TRUE, apply


def reverse_loop(loop: ir.For, body: Body, carries_adjoints: bool) -> ir.For:
    """`loop` is the original, and `body` the adjoint of one of its iterations."""
    facts, private = LoopFacts(loop.axes, body), effects_of(body).allocates
    by_buffer: dict[ir.Buffer, list[Access]] = {}
    for array, accesses in accesses_by_array(body).items():
        for buffer in array.buffers - private:
            by_buffer.setdefault(buffer, []).extend(accesses)
    written = [each for each in by_buffer.values() if not all(isinstance(x, ir.Load) for x in each)]
    shared = [each for each in written if not are_own(facts, loop.axes, each)]

    only_sums = all(isinstance(access, ir.Update) for each in shared for access in each)
    if carries_adjoints or not (only_sums or loop.order is ir.Order.INDEPENDENT):
        loop, body = _backwards(loop, body)
    is_independent = not (carries_adjoints or shared)
    axes = tuple(replace(axis, is_independent=is_independent and not private) for axis in loop.axes)
    if loop.order is ir.Order.SERIAL or (loop.order is ir.Order.INDEPENDENT and is_independent):
        return replace(loop, axes=axes, body=body)
    as_outermost = loop.as_outermost or loop.order is ir.Order.INDEPENDENT
    return replace(loop, axes=axes, body=body, order=ir.Order.ADJOINT, as_outermost=as_outermost)


def _backwards(loop: ir.For, body: Body) -> tuple[ir.For, Body]:
    axes = tuple(replace(axis, index=Var(f"{axis.index.name}.back", Type.I64)) for axis in loop.axes)
    mirrored = (apply("sub", apply("add", x.begin, apply("sub", x.end, 1)), x.index) for x in axes)
    return replace(loop, axes=axes), (*map(ir.Assign, (axis.index for axis in loop.axes), mirrored), *body)


def are_own(facts: LoopFacts, axes: Sequence[ir.Axis], accesses: Sequence[Access]) -> bool:
    """Whether it is plain, with no test at run time, that no two iterations meet in these accesses."""
    array = accesses[0].array
    if any(each.array is not array for each in accesses) or not is_fixed(facts, array):
        return False
    columns = list(zip(*(each.indices for each in accesses), strict=True))

    def follows(axis: ir.Axis, column: tuple[ir.Expr, ...]) -> bool:
        first = facts.affine(column[0])
        if not first or list(first.slopes) != [axis.index] or first.slopes[axis.index].constant not in (1, -1):
            return False
        checked = (form for index in column for form in facts.as_written(index))
        never_wraps = all(_starts_at_or_above_zero(facts, form) for form in checked)
        return never_wraps and all(facts.affine(index) == first for index in column)

    is_placed = all(any(follows(axis, column) for column in columns) for axis in axes)
    return is_placed and has_distinct_elements(facts, array) == TRUE


def _starts_at_or_above_zero(facts: LoopFacts, form: Affine) -> bool:
    return apply("ge", facts.span(form).least, 0) == TRUE
