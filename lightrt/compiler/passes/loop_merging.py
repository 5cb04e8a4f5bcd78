"""Merges the programs of neighbouring launches into one program with one loop. launch_fusion.py chooses them.

The merged program cannot fail. Every check of the originals becomes a test before the loop, and so does all that makes
the merging right: that the loops have the same bounds, and that each element which is written belongs to one iteration.
If a test fails the program *declines*, having done nothing, and the batch makes the launches one by one. Errors, and
what stands after them, are therefore exactly those of the separate launches.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis import dependence
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.dependence import Access
from lightrt.compiler.analysis.effects import effects_of, may_overlap
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.operations import FALSE, TRUE, ZERO, all_of, apply, cast, from_end, is_below
from lightrt.compiler.ir.outputs import context_slots
from lightrt.compiler.ir.traversal import assigned, bounds, leaves_early, reads, rewrite, targets, variables, walk
from lightrt.compiler.passes.dead_code import remove_dead_code

#: The merged program's results, by number. Neither has a value, for which a GPU would have to be awaited.
DONE, DECLINED = range(2)
_RESULTS = (ir.Output("constant"), ir.Output("tuple"))


class NotMerged(Exception):
    """The message says why."""


def is_check(stmt: Stmt) -> bool:
    return isinstance(stmt, ir.If) and not stmt.otherwise and bool(stmt.then) and isinstance(stmt.then[-1], ir.Fail)


def usual_version(stmt: Stmt) -> tuple[Expr, Body]:
    """Of a loop of array code that versioning.py has given two, with its test. Any other statement is its own."""
    if isinstance(stmt, ir.If) and any(isinstance(each, ir.For) and each.rare for each in stmt.otherwise):
        return stmt.condition, stmt.then
    return TRUE, (stmt,)


def merge(run: Sequence[Stmt], simplified: Callable[[ir.Program], Body]) -> tuple[ir.Program, tuple[ir.Output, ...]]:
    """The program and its arguments. `run` is launches, with only arithmetic and checks between them."""
    launches = [stmt for stmt in run if isinstance(stmt, ir.Launch)]
    first = launches[0].program
    if any(each.program.options != first.options for each in launches):
        raise NotMerged("their options differ")
    merger = Merger(decline=ir.Return(DECLINED, _RESULTS[DECLINED]))
    for stmt in run:
        if isinstance(stmt, ir.Launch):
            merger.add_launch(stmt, simplified(stmt.program))
        else:
            merger.add(stmt)
    body = remove_dead_code((*merger.finished(), ir.Return(DONE, _RESULTS[DONE])))

    # What it reads of the batch's variables becomes its inputs, in 64 bits each.
    free = dict.fromkeys(var for var in (*reads(body), *_extents_in(body)) if var not in merger.defined)
    inputs = {
        var: Var(var.name, var.type if var.type.bits == 64 else Type.F64 if var.type.is_float else Type.I64)
        for var in free
    }
    body = substitute(body, {var: cast(slot, var.type) for var, slot in inputs.items()})
    effects = effects_of(body)
    slots = tuple(cast(var, slot.type) for var, slot in inputs.items())
    name = " + ".join(each.program.name for each in launches)
    program = ir.Program(name, first.location, tuple(inputs.values()), body, _RESULTS, (), first.options)
    return program, (ir.Output("tuple", slots, buffers=frozenset(effects.reads | effects.writes)),)


def _extents_in(body: Body) -> list[Var]:
    return [var for array in dependence.accesses_by_array(body) for var in variables(*array.extents)]


class Merger:
    """Is given statements in order. Its code runs `decline` if a test fails, and assigns no variable of theirs."""

    def __init__(self, decline: Stmt) -> None:
        self._decline = decline
        self.defined: set[Var] = set()
        self._before: list[Stmt] = []  # the loops, with each variable assigned once
        self._loops: list[ir.For] = []
        self._values: dict[Var, Expr] = {}  # what each variable of the originals is by now
        self._numbered: dict[Expr, Var] = {}

    def _require(self, holds: Expr) -> None:
        if holds == FALSE:
            raise NotMerged("their loops differ in length, or one always fails")
        if holds != TRUE:
            self._before.append(ir.If(apply("not", holds), (self._decline,)))

    def value_of(self, expr: Expr) -> Expr:
        """After the statements so far."""
        return substitute(expr, self._values)

    def _fresh(self, var: Var) -> Var:
        self.defined.add(fresh := Var(var.name, var.type))
        return fresh

    def _named(self, var: Var, value: Expr) -> Expr:
        """Equal values get one name, so that the same array or bound is seen to be the same in every launch."""
        if isinstance(value, ir.Apply) and (value.type.is_float or value not in self._numbered):
            self._numbered[value] = self._fresh(var)
            self._before.append(ir.Assign(self._numbered[value], value))
        return self._numbered.get(value, value)

    def add_launch(self, launch: ir.Launch, body: Body) -> None:
        given = (slot for each in launch.arguments for slot in context_slots(each))
        outer = dict(self._values)
        self._values = {
            var: self._named(var, self.value_of(slot)) for var, slot in zip(launch.program.inputs, given, strict=True)
        }
        *work, last = body
        if not (isinstance(last, ir.Return) and last.output.kind == "constant"):
            raise NotMerged(f"{launch.program.name} returns a value, or assigns to an object")
        try:
            for stmt in work:
                if isinstance(stmt, ir.Allocate):  # the merged program has no site at which to fail
                    raise NotMerged("is more than loops over elements")
                self.add(stmt)
        except NotMerged as reason:
            raise NotMerged(f"{launch.program.name} {reason}") from None
        self._values = outer

    def add(self, stmt: Stmt) -> None:
        match stmt:
            case ir.Assign() | ir.Modulo():
                value = stmt.value if isinstance(stmt, ir.Assign) else stmt.general
                self._values[stmt.target] = self._named(stmt.target, self.value_of(value))
            case ir.Index():
                self.add(ir.Assign(stmt.target, from_end(stmt.index, stmt.extent)))
                self._require(self.value_of(is_below(stmt.target, stmt.extent)))
            case ir.Seed():
                self._values[stmt.target] = seed = self._fresh(stmt.target)
                self._before.append(ir.Seed(seed))
            case ir.If() if is_check(stmt):
                self._require(apply("not", self.value_of(stmt.condition)))
            case ir.Allocate():
                fresh = {var: self._fresh(var) for var in targets(stmt)}
                self._before.append(substitute(stmt, {**self._values, **fresh}))
                self._values |= fresh
            case ir.If() if usual_version(stmt)[1] is stmt.then:
                self._require(self.value_of(stmt.condition))
                for each in stmt.then:
                    self.add(each)
            case ir.For():
                self._add_loop(stmt)
            case _:
                raise NotMerged("is more than loops over elements")

    def _add_loop(self, loop: ir.For) -> None:
        if loop.carried or loop.order is ir.Order.SERIAL or leaves_early(loop.body):
            raise NotMerged("has a loop that adds up, or that must run in order")
        own = {var: replace(var) for var in assigned(loop.body) if var.mutable}
        [copy] = clone((loop,), {**self._values, **own})
        assert isinstance(copy, ir.For)
        facts = LoopFacts(copy.axes, copy.body)

        def unchecked(stmt: Stmt) -> Body | None:
            if isinstance(stmt, ir.Index) and (fixed := facts.invariant(stmt.target)):
                self._require(is_below(fixed, facts.invariant(stmt.extent) or ZERO))
                return (ir.Assign(stmt.target, fixed),)
            if (
                isinstance(stmt, ir.Index)
                and (form := facts.affine(stmt.index))
                and (extent := facts.invariant(stmt.extent))
            ):
                span = facts.span(form)
                self._require(all_of([span.is_exact, is_below(span.least, extent), is_below(span.most, extent)]))
                return (ir.Assign(stmt.target, stmt.index),)
            if isinstance(stmt, ir.If) and is_check(stmt) and (fails := facts.invariant(stmt.condition)):
                self._require(apply("not", fails))
                return ()
            return None

        copy = replace(copy, body=rewrite(copy.body, unchecked))
        effects = effects_of(copy.body)
        if (
            effects.may_fail
            or effects.sets_state
            or any(isinstance(each, ir.LinearAlgebra) for each in walk(copy.body))
        ):
            raise NotMerged("has a loop that may fail midway, or that does more than compute elements")
        self.defined |= assigned((copy,))
        self._loops.append(copy)

    def finished(self) -> Body:
        if not self._loops:
            raise NotMerged("they have no loops")
        axes, body = self._loops[0].axes, list[Stmt]()
        for loop in self._loops:
            if len(loop.axes) != len(axes):
                raise NotMerged("their loops differ in rank")
            self._require(
                all_of(
                    TRUE if a == b else apply("eq", a, b) for a, b in zip(bounds(axes), bounds(loop.axes), strict=True)
                )
            )
            body += substitute(loop.body, {own.index: axis.index for own, axis in zip(loop.axes, axes, strict=True)})
        for test in dict.fromkeys(_independence(axes, tuple(body))):
            self._require(test)

        # A launch that declines must not have used up a seed.
        random = dependence.computed_from(
            {stmt.target for stmt in self._before if isinstance(stmt, ir.Seed)}, tuple(self._before)
        )
        if any(isinstance(stmt, ir.If) and not random.isdisjoint(variables(stmt.condition)) for stmt in self._before):
            raise NotMerged("a bound or an index in them is random")
        before = sorted(self._before, key=lambda stmt: not random.isdisjoint(targets(stmt)))
        axes = tuple(replace(axis, is_independent=True) for axis in axes)
        loop = ir.For(axes, tuple(body), ir.Order.INDEPENDENT, self._loops[0].location)
        return *before, loop


def _independence(axes: tuple[ir.Axis, ...], body: Body) -> Iterator[Expr]:
    """Tests that no two iterations touch the same memory, but to read it."""
    facts, indices = LoopFacts(axes, body), [axis.index for axis in axes]
    groups: dict[Hashable, list[Access]] = {}
    for array, uses in dependence.accesses_by_array(body).items():
        if not dependence.is_fixed(facts, array):
            raise NotMerged("a loop in them chooses among arrays")
        groups.setdefault(
            (array.element, *map(facts.invariant, (array.data, *array.extents, *array.strides))), []
        ).extend(uses)
    written = [uses for uses in groups.values() if not all(isinstance(use, ir.Load) for use in uses)]
    for uses in written:
        if (is_owned := dependence.ownership(facts, indices, uses)) == FALSE:
            raise NotMerged(f"an element of {uses[0].array.name!r} is written by one iteration and used by another")
        yield from (is_owned, dependence.has_distinct_elements(facts, uses[0].array))
    for some, others in itertools.combinations(groups.values(), 2):
        a, b = some[0].array, others[0].array
        if any(each is some or each is others for each in written) and may_overlap(a.buffers, b.buffers):
            apart = dependence.disjoint(dependence.byte_range(facts, a), dependence.byte_range(facts, b))
            yield apply("or", apart, dependence.are_one(facts, indices, some, others))
