"""Rewrites one loop as a Stage, or says why its iterations must run in order. parallelize.py chooses the loops."""

from dataclasses import dataclass, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis import dependence
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.conditions import Conditions
from lightrt.compiler.analysis.dependence import Access
from lightrt.compiler.analysis.effects import buffers_in, effects_of, may_overlap
from lightrt.compiler.analysis.visible import reads_what_it_overwrites, visible_dependences
from lightrt.compiler.ir import Body, Expr
from lightrt.compiler.ir.operations import FALSE, TRUE, all_of, apply
from lightrt.compiler.ir.traversal import leaves_early, reads, rewrite, walk
from lightrt.compiler.limits import MOST_OVERLAP_TESTS
from lightrt.compiler.passes.parallel.reductions import (
    FAMILIES,
    Privatized,
    privatize_counter,
    privatize_elements,
    privatize_local,
    survives_narrowing,
)
from lightrt.compiler.passes.parallel.shared_counters import share_counter

#: The loops whose author vouches for the independence of their iterations.
VOUCHED_FOR = (ir.Order.DECLARED, ir.Order.CONFIGURED, ir.Order.TRUSTED)


class KeepSerial(Exception):
    """The loop must run in order, for the reason given."""


class Dependent(KeepSerial):
    """Its iterations plainly depend on each other, which contradicts a declaration that they do not."""


class MayDepend(KeepSerial):
    """They seem to, and nothing can be shown to keep them apart."""


@dataclass(frozen=True)
class Staged:
    """Where `is_valid` holds, `body` does what the loop does. It holds `stage`, and folds in its reductions."""

    stage: ir.Stage
    body: Body
    is_valid: Expr

    @property
    def regroups_product(self) -> bool:
        """Part of a product may leave the range of floats where the whole never does."""
        return any(each.op == "product" and each.total.type.is_float for each in self.stage.reductions)


def as_array_stage(loop: ir.For) -> Staged:
    """For a loop of array code, of which the front end has proved all that a stage needs."""
    private = Privatized(loop.body)
    _privatize_locals(loop, private, is_nested=False)
    stage = ir.Stage(loop.axes, private.body, tuple(private.reductions), TRUE, loop.location, loop.rare)
    return Staged(stage, (stage, *private.after), TRUE)


def as_stage(loop: ir.For, on_gpu: bool, is_nested: bool = False) -> Staged:
    """One thread of a GPU is so slow that float scatter-adds may land in any order there, even in a `range` loop."""
    if loop.order is ir.Order.SERIAL:
        raise KeepSerial("it has loop_config(parallel=False)")
    declared = loop.order in VOUCHED_FOR
    if leaves_early(loop.body):
        raise Dependent("it can end early, by `break` or `return`")
    private = Privatized(loop.body)
    _privatize_locals(loop, private, is_nested)
    effects = effects_of(loop.body)
    if effects.prints and not _may_hold_prints_back(loop):
        raise KeepSerial("it prints")
    if any(isinstance(stmt, ir.Launch) for stmt in walk(loop.body)):
        raise KeepSerial("it launches kernels")
    if effects.draws:
        raise KeepSerial("it draws from one of numpy's generators, whose numbers come in order; lr.random's need not")
    if effects.sets_state:
        raise KeepSerial(f"it assigns to {effects.sets_state[0]!r}")
    if effects.needs_python:
        raise KeepSerial("it makes a library call, or an array that Python will see")
    if effects.calls_out and not declared:
        raise KeepSerial("it calls an njit function, whose effects are not known")

    facts = LoopFacts(loop.axes, loop.body)
    # An array that an iteration allocates is its own, since no local carries it to the next.
    accesses = dependence.accesses_by_array(loop.body)
    accesses = {array: uses for array, uses in accesses.items() if not array.buffers <= effects.allocates}
    for stmt in walk(loop.body):
        if isinstance(stmt, ir.LinearAlgebra) and not declared:
            if may_overlap(stmt.reads - effects.allocates, effects.writes - effects.allocates):
                raise KeepSerial("it gives BLAS or LAPACK an array that it may also write")
    written = [array for array, uses in accesses.items() if not all(isinstance(use, ir.Load) for use in uses)]
    fixed = [array for array in accesses if dependence.is_fixed(facts, array)]
    if written and not declared and len(fixed) < len(accesses):
        raise KeepSerial("it changes which array a name refers to")

    conditions: list[Expr] = []
    reduced: list[ir.Array] = []
    for array in written:
        if len(fixed) == len(accesses) and privatize_elements(private, array, facts):
            reduced.append(array)
            continue
        uses = accesses[array]
        if declared:
            owned, apart = _judge_declared(loop, facts, array, uses)
            conditions.append(apart)
        else:
            owned = _judge_range(loop, facts, array, uses, on_gpu)
        if owned == FALSE:
            private.body = _with_atomic_updates(private.body, array)
        else:
            conditions.append(owned)

    # A declaration vouches for loads and stores, but no update may be lost to an overlap.
    updated = [array for array in fixed if any(map(_is_update, accesses[array]))]
    exposed, others = (updated, updated) if declared else (written, fixed)
    if len(exposed) * (2 * len(others) - len(exposed) - 1) // 2 + len(reduced) * len(fixed) > MOST_OVERLAP_TESTS:
        raise KeepSerial(f"over {MOST_OVERLAP_TESTS:,} pairs of its arrays would have to be tested for overlap")
    conditions += (dependence.has_distinct_elements(facts, array) for array in exposed)

    def closer_test(a: ir.Array, b: ir.Array) -> Expr:
        """It costs some divisions, and is worth them where the other way is one thread of a GPU."""
        if not on_gpu:
            return FALSE
        are_one = dependence.are_one(facts, _indices(loop), accesses[a], accesses[b])
        return apply("or", are_one, dependence.interleave(facts, a, b))

    conditions += dependence.disjoint_pairs(facts, exposed, others, closer_test)

    stage = ir.Stage(loop.axes, private.body, tuple(private.reductions), all_of(conditions), loop.location)
    # A private accumulator is wrong even on one thread if the loop can reach its element by another name.
    apart = all_of(dependence.disjoint_pairs(facts, reduced, fixed, closer_test))
    return Staged(stage, (*private.before, stage, *private.after), apart)


def _privatize_locals(loop: ir.For, private: Privatized, is_nested: bool) -> None:
    # Parts of one value share a name. Left in the order of a set, they would give each process different code.
    place = {var: number for number, var in enumerate(reads(loop.body))}
    for var in sorted(loop.carried, key=lambda var: (var.name, place.get(var, -1))):
        if is_nested and privatize_counter(private, var, loop.axes):
            continue
        if privatize_local(private, var, any_order=loop.order in VOUCHED_FOR):
            continue
        if loop.order in VOUCHED_FOR and share_counter(private, var):
            continue
        name = var.name.removesuffix(".bound")
        if var in reads(loop.body):
            raise Dependent(f"{name!r} carries a value from one iteration to the next")
        raise Dependent(f"{name!r} is assigned in it and read after it")


def _may_hold_prints_back(loop: ir.For) -> bool:
    """A stage shows its prints when it ends, and on a GPU in any order, which only Taichi's loops allow. That is worth
    it for a print under a condition. An array could have changed by then, so only numbers can wait."""

    def always_prints(body: Body) -> bool:
        return any(isinstance(x, ir.Print) or (isinstance(x, ir.For) and always_prints(x.body)) for x in body)

    shows_arrays = any(isinstance(stmt, ir.Print) and buffers_in(stmt.site.output) for stmt in walk(loop.body))
    return loop.order is ir.Order.TRUSTED and not (always_prints(loop.body) or shows_arrays)


def _is_update(access: Access) -> bool:
    return isinstance(access, ir.Update) or (isinstance(access, ir.Store) and access.updates)


def _with_atomic_updates(body: Body, array: ir.Array) -> Body:
    return rewrite(
        body,
        lambda stmt: [replace(stmt, atomic=True)] if isinstance(stmt, ir.Update) and stmt.array is array else None,
    )


def _indices(loop: ir.For) -> list[ir.Var]:
    return [axis.index for axis in loop.axes]


def _judge_range(loop: ir.For, facts: LoopFacts, array: ir.Array, uses: list[Access], on_gpu: bool) -> Expr:
    """The test that iterations keep apart in `array`, or FALSE if atomic updates make meeting harmless."""
    owned = dependence.ownership(facts, _indices(loop), uses)
    if owned != FALSE:
        return owned
    updates = [use for use in uses if isinstance(use, ir.Update) and use.old is None and use.op in FAMILIES]
    if len(updates) < len(uses) or len({FAMILIES[each.op] for each in updates}) > 1:
        raise KeepSerial(f"two iterations may touch the same element of {array.name!r}")
    may_reorder_sums = on_gpu or loop.order is ir.Order.ADJOINT
    if array.element.is_float and not (may_reorder_sums and FAMILIES[updates[0].op] == "add"):
        raise KeepSerial(f"the order of its float updates to {array.name!r} would change their rounding")
    if not (array.aligned and all(survives_narrowing(FAMILIES[u.op], u.operand.type, array.element) for u in updates)):
        raise KeepSerial(f"its updates to {array.name!r} cannot be reordered")
    return FALSE


def _judge_declared(loop: ir.For, facts: LoopFacts, array: ir.Array, uses: list[Access]) -> tuple[Expr, Expr]:
    """As _judge_range, where only the updates need judging; and a test that no visible dependence arises."""
    indices = _indices(loop)
    apart: Expr = TRUE
    element = f"an element of {array.name!r} that another writes"
    dependences, selects = list(visible_dependences(facts, loop, uses)), _selects_iterations(loop.body, facts)
    if not selects and any(each.is_plain for each in dependences):
        raise Dependent(f"one iteration reads {element}")
    if loop.order is ir.Order.DECLARED:
        if dependences:
            apart = all_of(map(Conditions(facts, loop.body).keep_apart, dependences))
        if apart == FALSE or reads_what_it_overwrites(facts, loop, uses):
            raise MayDepend(f"one iteration may read {element}")
    if not selects:
        for use in uses:
            if isinstance(use, ir.Store) and all(map(facts.invariant, use.indices)) and not facts.invariant(use.value):
                raise KeepSerial(f"every iteration writes the same element of {array.name!r}")
    updates = [use for use in uses if _is_update(use)]
    owned = dependence.ownership(facts, indices, updates) if updates else TRUE
    if owned == FALSE and not (array.aligned and all(isinstance(each, ir.Update) for each in updates)):
        raise KeepSerial(f"its updates to {array.name!r} cannot be made atomic")
    return owned, apart


def _selects_iterations(body: Body, facts: LoopFacts) -> bool:
    """Whether a condition picks out some iterations, as red-black ordering or a boundary rule does.
    That may keep apart the iterations that meet, so a visible dependence is then no error."""

    def only_bounds(condition: Expr) -> bool:
        if facts.invariant(condition):
            return True
        if isinstance(condition, ir.Var):
            definition = facts.definition(condition)
            return isinstance(definition, ir.Assign) and only_bounds(definition.value)
        assert isinstance(condition, ir.Apply)
        if condition.op in ("lt", "le", "gt", "ge", "ne"):
            return condition.args[0].type is ir.Type.I64 and all(map(facts.affine, condition.args))
        return condition.type is ir.Type.BOOL and condition.op != "eq" and all(map(only_bounds, condition.args))

    def is_a_check(branch: ir.If) -> bool:
        return bool(branch.then) and isinstance(branch.then[-1], ir.Fail) and not branch.otherwise

    return any(
        isinstance(stmt, ir.If) and not is_a_check(stmt) and not only_bounds(stmt.condition) for stmt in walk(body)
    )
