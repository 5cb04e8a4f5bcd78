"""Keeps in a register what an inner loop accumulates in memory: `force[i] += f` in a loop over j.

LLVM cannot, since the element might be one that the loop reads by another name. The test for that is made here.
"""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis import dependence
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.ir import Body, Stmt
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import all_of
from lightrt.compiler.ir.traversal import leaves_early, rewrite, walk
from lightrt.compiler.passes.parallel.reductions import Privatized, privatize_elements


def accumulate_in_registers(body: Body) -> Body:
    """For fast math only, since it regroups sums."""

    def innermost(stmt: Stmt) -> list[Stmt] | None:
        if isinstance(stmt, ir.For) and not is_short(stmt) and _is_plain(stmt.body):
            return _with_accumulators(stmt)
        return None

    def stage(stmt: Stmt) -> list[Stmt] | None:
        return [replace(stmt, body=rewrite(stmt.body, innermost))] if isinstance(stmt, ir.Stage) else None

    return rewrite(body, stage)


def _is_plain(body: Body) -> bool:
    return not (has_long_loop(body) or leaves_early(body) or any(isinstance(stmt, ir.Call) for stmt in walk(body)))


def _with_accumulators(loop: ir.For) -> list[Stmt]:
    facts, accesses = LoopFacts(loop.axes, loop.body), dependence.accesses_by_array(loop.body)
    if not all(dependence.is_fixed(facts, array) for array in accesses):
        return [loop]
    private = Privatized(loop.body)
    reduced = [array for array in accesses if privatize_elements(private, array, facts, widen_floats=False)]
    if not reduced:
        return [loop]
    fast = (
        *(ir.Assign(each.private, each.identity) for each in private.reductions),
        replace(loop, body=private.body),
        *(ir.Assign(each.total, each.private) for each in private.reductions),
        *private.after,
    )
    apart = all_of(dependence.disjoint_pairs(facts, reduced, list(accesses)))
    return [ir.If(apart, fast, clone((replace(loop, rare=True),)))]
