"""Finds what is *active*: the floats and the groups of memory that depend on a source, and that a target depends on.

Only those get a derivative. The analysis ignores the order of statements, so it may find too much but never too little.
Whatever has no derivative and lies on a path from a source to a target is refused here, before anything runs.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from lightrt.compiler import ir
from lightrt.compiler.analysis.dependence import Access, computed_from
from lightrt.compiler.autodiff.memory import Memory, pointers_of
from lightrt.compiler.autodiff.rules import ROOTS, differentiable_parts
from lightrt.compiler.errors import CompileError, Location
from lightrt.compiler.ir import Apply, Body, Expr, Stmt, Var
from lightrt.compiler.ir.traversal import bodies, operands, targets, variables, walk

_Graph = dict[Var, list[Var]]
_Stop = Callable[[Apply], bool] | None

_REMEDY = "Write it in array code or loops, or give it lr.stop_gradient(...) of its arguments"


class Activity:
    def __init__(
        self, body: Body, memory: Memory, sources: Iterable[Var], ends: Iterable[Var], constants: Collection[Var] = ()
    ) -> None:
        """Each variable is a float or an origin. `ends` are the targets. Nothing flows through `constants`."""
        self._memory = memory
        self._body = body
        forwards, backwards = self._graphs()
        blocked = memory.groups(constants)
        self._varied = _reached(memory.groups(sources), forwards, blocked)
        self._useful = _reached(memory.groups(ends), backwards, blocked)
        self._active = self._varied & self._useful

    def __contains__(self, var: Var) -> bool:
        """For a float, or for an origin."""
        return self._memory.group(var) in self._active

    def of(self, expr: Expr) -> bool:
        return any(part in self._active for part in differentiable_parts(expr) if isinstance(part, Var))

    def of_pointer(self, pointer: Expr) -> bool:
        return any(origin in self for origin in self._memory.origins(pointer))

    def of_access(self, access: Access) -> bool:
        """What is read from one of torch's detached tensors is a constant."""
        array = access.array
        is_detached = isinstance(access, ir.Load) and any(each.through for each in array.buffers)
        return array.element.is_float and not is_detached and self.of_pointer(array.data)

    def of_statement(self, stmt: Stmt) -> bool:
        """Whether anything in it, at any depth, bears on a derivative."""
        return any(
            (isinstance(each, ir.Store | ir.Update) and self.of_access(each))
            or (isinstance(each, ir.LinearAlgebra) and self.of_pointer(pointers_of(each)[-1]))
            or any(x in self for x in targets(each))
            for each in walk((stmt,))
        )

    def is_under_root(self, stmt: Stmt) -> bool:
        """Whether an infinite adjoint may meet a slope of zero in it, as it does in the norm of a zero vector."""
        return any(_roots(stmt)) or not self._under_roots.isdisjoint(self._flow(stmt)[1])

    @functools.cached_property
    def _under_roots(self) -> set[Var]:
        """All that leads to a root's operand, as far back as the first square or other product of two active terms."""

        def is_square(expr: Apply) -> bool:
            return expr.op == "mul" and all(map(self.of, expr.args))

        roots = (root for stmt in walk(self._body) for root in _roots(stmt))
        terms = {part for root in roots for part in differentiable_parts(root, is_square) if isinstance(part, Var)}
        return _reached(terms, self._graphs(is_square)[1], set()) if terms else set()

    def _graphs(self, stops_at: _Stop = None) -> tuple[_Graph, _Graph]:
        """How derivatives flow: forwards, and backwards."""
        forwards: _Graph = defaultdict(list)
        backwards: _Graph = defaultdict(list)
        for stmt in walk(self._body):
            inputs, outputs = self._flow(stmt, stops_at)
            for each in inputs:
                forwards[each] += outputs
            for each in outputs:
                backwards[each] += inputs
        return forwards, backwards

    def _flow(self, stmt: Stmt, stops_at: _Stop = None) -> tuple[list[Var], list[Var]]:
        """A derivative flows from each of the first to each of the second."""

        def floats(*exprs: Expr) -> list[Var]:
            parts = (part for expr in exprs for part in differentiable_parts(expr, stops_at))
            return [part for part in parts if isinstance(part, Var) and part.type.is_float]

        def groups(origins: Iterable[Var]) -> list[Var]:
            return list(self._memory.groups(origins))

        match stmt:
            case ir.Assign() if stmt.target.type.is_float:
                return floats(stmt.value), [stmt.target]
            case ir.Load() | ir.Store() | ir.Update() if stmt.array.element.is_float:
                memory = groups(self._memory.origins(stmt.array.data))
                if isinstance(stmt, ir.Load):
                    return memory * (not any(each.through for each in stmt.array.buffers)), [stmt.target]
                if isinstance(stmt, ir.Store):
                    return floats(stmt.value), memory
                return floats(stmt.operand) + memory, [*memory, *targets(stmt)]
            case ir.LinearAlgebra():  # the front end leaves only a product where it may be active
                *matrices, result = pointers_of(stmt)
                return groups(self._memory.origins(*matrices)), groups(self._memory.origins(result))
            case ir.Call() | ir.CallPython():
                given = groups(self._memory.given_to(stmt))
                results = groups(var for var in stmt.targets if var.type.is_float or var in self._memory.results)
                return floats(*operands(stmt)) + given, results + given * _may_write(stmt)
        return [], []

    def refuse_what_has_no_derivative(self, body: Body, location: Location) -> None:
        for stmt in reversed(list(walk(body))):  # an earlier call may only give a later one its indices
            if isinstance(stmt, ir.Call | ir.CallPython):
                inputs, outputs = self._flow(stmt)
                is_fed = not self._varied.isdisjoint(inputs)
                needs_shadow = any(var in self for var in stmt.targets if var in self._memory.results)
                if needs_shadow or (is_fed and not self._active.isdisjoint(outputs)):
                    what = "this njit function" if isinstance(stmt, ir.Call) else f"`{stmt.site.purpose}`"
                    where = (stmt.site and stmt.site.location) or location
                    raise CompileError(f"{what} has no derivative, and the target may depend on it. {_REMEDY}", where)
        for origin, array in self._memory.inputs.items():
            if origin in self and array.detail.kind not in "fc":
                raise CompileError("a record array has no derivative; use a field of structs, or arrays", location)
        self._refuse_bit_casts(body, location)

    def _refuse_bit_casts(self, body: Body, location: Location) -> None:
        """A float that is taken apart as bits and put together again would pass for a constant."""
        taken_apart = {
            var
            for stmt in walk(body)
            for part in _bit_casts(*operands(stmt))
            for var in variables(part)
            if var in self._varied
        }
        bits = computed_from(taken_apart, body) if taken_apart else set()
        for stmt, where in _located(body, location) if bits else ():
            values = (stmt.value,) if isinstance(stmt, ir.Assign | ir.Store) else operands(stmt)[-1:]
            made = (x for each in values for x in differentiable_parts(each) if isinstance(x, Apply))
            is_rebuilt = any(x.op == "bitcast" and x.type.is_float and not bits.isdisjoint(variables(x)) for x in made)
            if is_rebuilt and not self._useful.isdisjoint(self._flow(stmt)[1]):
                raise CompileError("a float that is made from the bits of another has no derivative", where)


def _roots(stmt: Stmt) -> Iterator[Apply]:
    parts = (part for expr in operands(stmt) for part in differentiable_parts(expr))
    return (part for part in parts if isinstance(part, Apply) and part.op in ROOTS)


def _may_write(call: ir.Call | ir.CallPython) -> bool:
    return isinstance(call, ir.Call) or not call.only_reads


def _reached(starts: set[Var], graph: _Graph, blocked: set[Var]) -> set[Var]:
    reached, pending = set(blocked), list(starts)
    while pending:
        if (each := pending.pop()) not in reached:
            reached.add(each)
            pending += graph.get(each, ())
    return reached - blocked


def _bit_casts(*exprs: Expr) -> Iterator[Expr]:
    pending = list(exprs)
    while pending:
        if isinstance(expr := pending.pop(), Apply):
            pending += expr.args
            if expr.op == "bitcast":
                yield expr


def _located(body: Body, location: Location) -> Iterator[tuple[Stmt, Location]]:
    """Each statement, with the line of the loop around it."""
    for stmt in body:
        yield stmt, location
        for nested in bodies(stmt):
            yield from _located(nested, getattr(stmt, "location", None) or location)
