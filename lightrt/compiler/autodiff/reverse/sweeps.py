"""Writes the forward and the reverse sweep of a structured body.

The reverse of a body has two parts. Its *replay* defines the body's immutable variables again, and then the adjoints of
its statements run from the last to the first. Arithmetic is replayed as it stands. Any other value is *kept*: the
forward sweep copies it into a variable, and a loop pushes those at the end of each turn. Nearly everything is kept at
first. What the adjoints turn out not to need is dead code, and is never pushed.

A nest (see nests.py) pushes nothing. Its reverse runs both sweeps of each iteration, with a Sweeps of its own.
"""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import is_short, total_trips
from lightrt.compiler.analysis.dependence import computed_from
from lightrt.compiler.analysis.liveness import Liveness
from lightrt.compiler.autodiff.memory import copy
from lightrt.compiler.autodiff.products import Product, add_product, is_product, transposed
from lightrt.compiler.autodiff.region import Region, in_order, is_sum
from lightrt.compiler.autodiff.replaying import is_output
from lightrt.compiler.autodiff.reverse.adjoints import Adjoints
from lightrt.compiler.autodiff.reverse.checkpoints import Checkpoints, can_have_checkpoints
from lightrt.compiler.autodiff.reverse.gathers import gathered
from lightrt.compiler.autodiff.reverse.nests import Nest, NotANest, pointers_read_by
from lightrt.compiler.autodiff.reverse.shadows import Shadows
from lightrt.compiler.autodiff.stacks import DOUBLING, Stacks, tape_array
from lightrt.compiler.autodiff.structuring import Turns, turns_of
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone, substitute
from lightrt.compiler.ir.operations import FALSE, ZERO, apply, const, select
from lightrt.compiler.ir.traversal import assigned, bodies, reads, rewrite, targets, uses, variables, walk
from lightrt.compiler.passes.dead_code import remove_dead_code

#: The origins that may be written from a point on, until the reverse sweep has passed that point again.
Later = frozenset[Var]


@dataclass(frozen=True)
class Setting:
    """What the Sweeps of a whole program shares with those of its nests."""

    region: Region
    shadows: Shadows
    adjoints: Adjoints
    unwritten: frozenset[Var] = frozenset()  # origins whose stores have adjoints, but are not run


@dataclass
class _Scope:
    """The two sweeps of one body, as they are written."""

    known: dict[Var, Expr]  # what each mutable variable holds at this point, in terms that the replay defines
    forward: list[Stmt] = field(default_factory=list)
    replay: list[Stmt] = field(default_factory=list)
    adjoints: list[Body] = field(default_factory=list)


class Sweeps:
    def __init__(self, setting: Setting, stacks: Stacks, nest: Nest | None = None, checkpoints: bool = False) -> None:
        """With `nest`, the forward sweep is itself a replay, of one iteration of that."""
        self._setting, self._stacks, self._nest = setting, stacks, nest
        self._region, self._memory, self._adjoints = setting.region, setting.region.memory, setting.adjoints
        self._may_checkpoint = checkpoints
        self._kept: list[Var] = []
        self._allocations: list[Var] = []  # those whose shadows are this sweep's to allocate
        self._in_loops: set[Var] = set()  # all that is assigned in the loops around here that push
        self._indexed: set[Var] = set()  # all that follows from the index of any loop that pushes
        self._growth: Expr = DOUBLING

    def of(self, body: Body, known: Mapping[Var, Expr], later: Later) -> tuple[Body, Body]:
        """The adjoints of the body's mutable variables, and the stacks, are the caller's to start."""
        forward, reverse = self._scope(body, known, later)
        shadows = self._setting.shadows
        start = (ir.Assign(var, const(0, var.type)) for var in self._kept)  # or a loop would seem to carry them
        forward = (*shadows.start(self._allocations), *start, *forward)
        return forward, clone((*shadows.arenas(self._allocations), *reverse))

    def _scope(self, body: Body, known: Mapping[Var, Expr], later: Later) -> tuple[Body, Body]:
        scope, written = _Scope(dict(known)), [later]
        for stmt in reversed(body):
            more = self._memory.written_by((stmt,))
            written.append(written[-1] if more <= written[-1] else written[-1] | more)
        for stmt, from_here in zip(body, reversed(written), strict=False):
            if bodies(stmt):
                self._compound(scope, stmt, from_here)
            else:
                self._simple(scope, stmt, from_here)
        defined = (var for stmt in body if not bodies(stmt) for var in targets(stmt) if not var.mutable)
        adjoints = (stmt for each in reversed(scope.adjoints) for stmt in each)
        return tuple(scope.forward), (*scope.replay, *self._adjoints.cleared(defined), *adjoints)

    # Values

    def _keep(self, scope: _Scope, var: Var) -> Var:
        """Gives the variable that has its present value in the replay."""
        kept, again = Var(f"{var.name}.kept", var.type, mutable=True), Var(var.name, var.type) if var.mutable else var
        self._kept.append(kept)
        scope.forward.append(ir.Assign(kept, var))
        scope.replay.append(ir.Assign(again, kept))
        return again

    def _know(self, scope: _Scope, wanted: Iterable[Var]) -> None:
        """With the position of each pointer, from which its shadow is found."""
        for each in wanted:
            for var in variables(each, *self._setting.shadows.position(each)) if each.type is Type.PTR else (each,):
                if var.mutable and var not in scope.known:
                    scope.known[var] = self._keep(scope, var)

    def _repeat(self, stmt: Stmt, later: Later) -> Body | None:
        """How the reverse sweep gets again the result of a statement that reads memory or an address, if it can."""
        [target], pointers = targets(stmt), pointers_read_by(stmt)
        outer = self._nest and self._nest.reads.get(target)
        if outer and outer != (stmt,):
            return outer
        if isinstance(stmt, ir.Update) or not self._in_loops.isdisjoint(variables(*pointers)):
            return None  # only numbers are pushed, never pointers
        groups = self._memory.groups
        return (stmt,) if outer or groups(later).isdisjoint(groups(self._memory.origins(*pointers))) else None

    def _run(self, stmt: Stmt) -> Body | None:
        """A statement of the program, as this forward sweep runs it. None if that is as it stands."""
        origins = self._memory.origins(stmt.array.data) if isinstance(stmt, ir.Store | ir.Update) else ()
        if self._nest is None:
            if not (origins and self._setting.unwritten.issuperset(origins)):
                return None
            assert isinstance(stmt, ir.Store | ir.Update)
            return tuple(ir.Load(old, stmt.array, stmt.indices) for old in targets(stmt))
        if pointers_read_by(stmt) and (again := self._nest.reads.get(targets(stmt)[0])):
            return again
        if is_output(stmt) or isinstance(stmt, ir.Fail) or not self._nest.locals.issuperset(origins):
            return ()
        if isinstance(stmt, ir.Allocate):
            return (replace(stmt, location=None),)
        return (replace(stmt, site=None),) if isinstance(stmt, ir.Index) else None

    # Statements

    def _simple(self, scope: _Scope, stmt: Stmt, later: Later) -> None:
        self._know(scope, uses(stmt))
        if isinstance(stmt, ir.LinearAlgebra) and is_product(stmt) and self._region.active.of_statement(stmt):
            self._product(scope, Product.of(stmt), later)
        scope.forward += rewrite((stmt,), self._run)
        scope.adjoints.append(self._adjoints.statement(stmt, scope.known))
        if isinstance(stmt, ir.Allocate) and stmt.data in self._region.active:
            self._allocations.append(stmt.data)
        again: Body | None = None
        if pointers_read_by(stmt):
            again = self._repeat(stmt, later)
        elif isinstance(stmt, ir.Assign | ir.Modulo | ir.Index):
            again = (replace(stmt, site=None) if isinstance(stmt, ir.Index) else stmt,)
        for target in targets(stmt):
            if target.mutable:
                self._assign(scope, target, again)
            elif again:
                scope.replay += substitute(again, scope.known)
            else:
                self._keep(scope, target)

    def _product(self, scope: _Scope, product: Product, later: Later) -> None:
        """The adjoint of each factor needs the other, which is saved whole unless it can be read again."""
        shadows, site = self._setting.shadows, self._region.call.no_memory
        saved, adjoint = list[ir.Array](), list[Stmt]()
        for factor, other in (product[:2], product[1::-1]):
            if not self._region.active.of_pointer(factor.data):
                continue
            if not self._repeat(ir.Load(Var("x", other.element), other, ()), later):
                saved.append(snapshot := tape_array("matrix", other.element, other.extents))
                scope.forward += *self._stacks.push([snapshot], self._growth), *copy(snapshot, other)
                other = snapshot
            other = transposed(substitute(other, scope.known))
            total, seed = (shadows.array(each, scope.known) for each in (factor, product.result))
            adjoint += add_product(total, *((seed, other) if factor is product.left else (other, seed)), site)
        pops = (stmt for each in reversed(saved) for stmt in self._stacks.pop([substitute(each, scope.known)]))
        scope.adjoints.append((*pops, *adjoint))

    def _assign(self, scope: _Scope, target: Var, again: Body | None) -> None:
        if again is None:
            scope.known.pop(target, None)
            return
        *steps, last = again
        assert isinstance(last, ir.Assign)
        now = Var(target.name, target.type)
        scope.replay += substitute((*steps, ir.Assign(now, last.value)), scope.known)
        scope.known[target] = now

    def _compound(self, scope: _Scope, stmt: Stmt, later: Later) -> None:
        changed = assigned((stmt,))
        if not self._region.active.of_statement(stmt):
            scope.forward += rewrite((stmt,), self._run)
        elif turns := turns_of(stmt):
            self._know(scope, (var for each in walk((stmt,)) for var in uses(each) if var not in changed))
            self._loop(scope, turns, later, changed)
        else:
            assert isinstance(stmt, ir.If)
            self._know(scope, uses(stmt))
            forward, reverse = zip(*(self._scope(arm, scope.known, later) for arm in bodies(stmt)), strict=True)
            scope.forward.append(ir.If(stmt.condition, *forward))
            scope.adjoints.append((ir.If(substitute(stmt.condition, scope.known), *reverse),))
        scope.known = {var: value for var, value in scope.known.items() if var not in changed}

    def _loop(self, scope: _Scope, turns: Turns, later: Later, changed: set[Var]) -> None:
        if isinstance(loop := turns.loop, ir.For) and turns.stops == FALSE:
            with contextlib.suppress(NotANest):
                is_inner = bool(self._in_loops) and (is_short(loop) or not self._indexed.isdisjoint(uses(loop)))
                nest = Nest(loop, self._memory, lambda stmt: self._repeat(stmt, later), is_inner)
                for stmt in nest.setup:
                    self._simple(scope, stmt, later)
                return self._nest_loop(scope, loop, nest, changed)
        return self._pushing_loop(scope, turns, later, changed)

    def _pruned(self, body: Body, locals_: set[Var]) -> Body:
        """The reverse of a turn, with only what bears on the adjoints that outlive it."""
        live = (*self._adjoints.apart_from(locals_), *self._stacks.tops)
        return remove_dead_code(self._region.finished(body), live)

    def _nest_loop(self, scope: _Scope, loop: ir.For, nest: Nest, changed: set[Var]) -> None:
        known = {var: value for var, value in scope.known.items() if var not in changed}
        stacks, locals_ = Stacks(self._region.call.no_memory), changed - loop.carried
        forward, reverse = Sweeps(self._setting, stacks, nest).of(loop.body, known, frozenset())
        mutable = dict.fromkeys(var for stmt in walk(loop.body) for var in targets(stmt) if var.mutable)
        cleared = self._adjoints.cleared(var for var in mutable if var in locals_)
        # The replay has variables of its own, and so have the adjoints of its locals: code elsewhere may use the same.
        own = {var: replace(var) for var in (*mutable, *assigned(cleared))}
        body = substitute((*stacks.start(), *cleared, *nest.restore, *forward, *reverse), known | own)
        body = self._pruned(body, locals_)

        needed = set(reads(body))
        saved = [each for each in nest.saved if each.array.data in needed]
        stores: dict[Var | None, Body] = {}
        for each in saved:
            stores[each.after] = stores.get(each.after, ()) + each.store

        def run_and_save(stmt: Stmt) -> Body | None:
            if bodies(stmt):
                return None
            return *rewrite((stmt,), self._run), *(x for var in targets(stmt) for x in stores.get(var, ()))

        arrays = [each.array for each in saved]
        scope.forward += *self._stacks.push(arrays, self._growth), *(x for each in saved for x in each.before_loop)
        taped = replace(loop, body=stores.get(None, ()) + rewrite(loop.body, run_and_save))
        scope.forward.append(in_order(taped) if stores.get(None) else taped)

        carries = not all(is_sum(var, loop.body) for var in loop.carried if var in self._region.active)
        header = substitute(replace(loop, body=(), carried=frozenset()), known)
        loops = gathered(header, body, carries, self._region.call.no_memory)
        scope.adjoints.append((*self._stacks.pop(arrays), *loops) if body else ())

    def _pushing_loop(self, scope: _Scope, turns: Turns, later: Later, changed: set[Var]) -> None:
        known = {var: value for var, value in scope.known.items() if var not in changed}
        count, turn = Var("turns", Type.I64, mutable=True), Var("turn", Type.I64)
        outer = self._in_loops, self._growth, self._may_checkpoint, len(self._kept)
        axes = turns.loop.axes if isinstance(turns.loop, ir.For) else ()
        if axes and turns.stops == FALSE and not self._in_loops:  # the first few turns tell what all will need
            foreseen = apply("add", apply("quot", total_trips(axes), apply("max", count, 1)), 1)
            self._growth = select(apply("lt", count, 2), DOUBLING, apply("max", foreseen, DOUBLING))
        self._in_loops, self._may_checkpoint = self._in_loops | changed, False
        self._indexed |= computed_from({axis.index for axis in axes}, turns.body)

        head = _Scope(known)
        if len(axes) != 1:
            for axis in axes:
                self._keep(head, axis.index)
        forward, reverse = self._scope(turns.body, known, later)
        reverse = self._pruned((*head.replay, *reverse), {var for var in changed if not var.mutable})
        _, needed = Liveness().sweep(reverse, set())
        frame = [var for var in self._kept[outer[3] :] if var in needed]
        forward = (*head.forward, *forward, *self._stacks.save(frame, self._growth))
        reverse = (*self._stacks.restore(frame), *reverse)
        self._in_loops, self._growth, self._may_checkpoint, _ = outer

        def back_to(end: Expr, begin: Expr = ZERO) -> Stmt:
            """The reverse of the turns from `begin` up to `end`."""
            number = apply("sub", apply("add", begin, apply("sub", end, 1)), turn)
            index = [
                ir.Assign(x.index, apply("add", substitute(x.begin, known), number)) for x in axes if len(axes) == 1
            ]
            return ir.For((ir.Axis(turn, begin, end),), (*index, *reverse))

        if self._may_checkpoint and can_have_checkpoints(turns, self._memory):
            plan = Checkpoints(self._region, self._setting.shadows, self._stacks, turns, count, later)
            for stmt in plan.setup:
                self._simple(scope, stmt, later)
            scope.forward += plan.forward(forward)
            counts = {var: self._keep(scope, var) for var in plan.counters}
            scope.adjoints.append(plan.reverse(forward, back_to, counts, known))
            return
        loop = in_order(turns.loop) if isinstance(turns.loop, ir.For) else turns.loop
        counted = turns._replace(loop=loop).around((*forward, ir.Assign(count, apply("add", count, 1))))
        scope.forward += ir.Assign(count, ZERO), counted
        scope.adjoints.append((back_to(self._keep(scope, count)),))
