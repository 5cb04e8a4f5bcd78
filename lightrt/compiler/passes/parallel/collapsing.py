"""Writes a nest of loops as one loop with several axes, so that the iterations of all of them can be shared out.

What an outer loop does before its inner one moves inside, and is repeated for each inner iteration. That is only a
change of form. parallelize.py keeps it if the iterations of the one loop can be proved independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import is_short, weight
from lightrt.compiler.ir import Expr
from lightrt.compiler.ir.operations import TRUE, all_of, apply
from lightrt.compiler.ir.traversal import assigned
from lightrt.compiler.passes.loop_merging import is_check, usual_version

#: Of the statements that are repeated.
_MOST_WEIGHT = 200


@dataclass(frozen=True)
class Collapsed:
    loop: ir.For
    is_valid: Expr  # a test for before the loop
    repeats_loads: bool  # if so, it is the same as the nest only while no iteration writes what they read


def collapses(loop: ir.For) -> list[Collapsed]:
    """The deepest comes first. None ends with a loop so short that it is better unrolled."""
    found = _collapses(Collapsed(loop, TRUE, repeats_loads=False))
    return [each for each in found if not is_short(ir.For(each.loop.axes[-1:], ()))][::-1]


def _collapses(nest: Collapsed) -> Iterator[Collapsed]:
    outer, facts = nest.loop, LoopFacts(nest.loop.axes, nest.loop.body)
    if not outer.body:
        return
    before, (is_usual, last) = outer.body[:-1], usual_version(outer.body[-1])
    if len(last) != 1 or not isinstance(inner := last[0], ir.For) or inner.order is ir.Order.SERIAL:
        return
    if not all(isinstance(each, ir.Assign | ir.Modulo | ir.Index | ir.Load) or is_check(each) for each in before):
        return
    if weight(before) > _MOST_WEIGHT or not assigned(before).isdisjoint(outer.carried | inner.carried):
        return
    axes = []
    for axis in inner.axes:
        begin, end = facts.invariant(axis.begin), facts.invariant(axis.end)
        if not (begin and end):
            return
        axes.append(ir.Axis(axis.index, begin, end))
    if not (is_valid := facts.invariant(is_usual)):
        return
    # The checks that move inside would not be made at all if the inner loop were empty.
    has_checks = any(isinstance(each, ir.Index | ir.If) for each in before)
    is_entered = [apply("lt", axis.begin, axis.end) for axis in axes] * has_checks
    order = outer.order if outer.order is inner.order is ir.Order.CONFIGURED else ir.Order.PYTHON
    whole = Collapsed(
        replace(
            outer,
            axes=(*outer.axes, *axes),
            body=(*before, *inner.body),
            order=order,
            carried=outer.carried | inner.carried,
        ),
        all_of([nest.is_valid, is_valid, *is_entered]),
        nest.repeats_loads or any(isinstance(each, ir.Load) for each in before),
    )
    yield whole
    yield from _collapses(whole)
