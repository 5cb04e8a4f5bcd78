"""Which memory each pointer of a body leads into, and the shadows of the arrays that the body is given.

An *origin* is the pointer of one given array, of one Allocate, or of one result of a library call. Origins that may
be the same memory, or that one pointer may lead into, form a *group*. A group has a derivative as a whole, or none.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.dependence import byte_range
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.dtypes import dtype_of, part_type
from lightrt.compiler.ir.operations import ZERO, apply, cast, const, fold, product_of, select
from lightrt.compiler.ir.outputs import parts_of
from lightrt.compiler.ir.traversal import variables, walk

#: Shadows keep their arrays' places within blocks of this many bytes, and so their alignment.
_BLOCK = 64


class Memory:
    def __init__(
        self, body: Body, inputs: Mapping[Var, ir.Output], overlapping: Iterable[Sequence[Var]], always_shared: bool
    ) -> None:
        """`inputs` has each given array by its pointer. Those of two different `overlapping` lists are disjoint.

        If nothing writes such a list, no result can tell that its arrays overlap. They then count as separate arguments
        with a partial derivative each, unless their shadows are `always_shared`.
        """
        statements = list(walk(body))
        self.inputs = inputs
        self.allocations = {stmt.data: stmt for stmt in statements if isinstance(stmt, ir.Allocate)}
        calls = (stmt for stmt in statements if isinstance(stmt, ir.CallPython))
        self.results = {var: call for call in calls for var in call.targets if var.type is Type.PTR}
        self._numbers = {origin: at for at, origin in enumerate((*inputs, *self.allocations, *self.results))}
        self._origins = {origin: {origin} for origin in self._numbers}
        self._parents: dict[Var, Var] = {}

        copies = (x for x in statements if isinstance(x, ir.Assign) and x.target.type is Type.PTR)
        flows: list[tuple[Var, tuple[Expr, ...]]] = [(each.target, (each.value,)) for each in copies]
        flows += ((var, _given(call)) for var, call in self.results.items() if not call.only_reads)
        count = -1
        while count < (count := sum(map(len, self._origins.values()))):
            for target, values in flows:
                self._origins.setdefault(target, set()).update(self.origins(*values))
        written = self.written_by(body)
        overlapping = [each for each in overlapping if always_shared or not written.isdisjoint(each)]
        for together in (*overlapping, *map(self.origins, self._origins)):
            for origin in together[1:]:
                first, second = sorted(map(self.group, (together[0], origin)), key=self._numbers.__getitem__)
                self._parents[second] = first

    def origins(self, *pointers: Expr) -> tuple[Var, ...]:
        found = {origin for var in variables(*pointers) for origin in self._origins.get(var, ())}
        return tuple(sorted(found, key=self._numbers.__getitem__))

    def group(self, origin: Var) -> Var:
        """It is named by its first origin."""
        while self._parents.get(origin, origin) is not origin:
            origin = self._parents[origin]
        return origin

    def groups(self, origins: Iterable[Var]) -> set[Var]:
        return set(map(self.group, origins))

    def given_to(self, call: ir.Call | ir.CallPython) -> tuple[Var, ...]:
        return self.origins(*_given(call))

    def written_by(self, body: Iterable[Stmt]) -> set[Var]:
        """An Allocate counts, since its memory may be that of the array which it made the last time."""
        written: set[Var] = set()
        for stmt in walk(body):
            match stmt:
                case ir.Store() | ir.Update():
                    written.update(self.origins(stmt.array.data))
                case ir.Allocate():
                    written.add(stmt.data)
                case ir.Draw():
                    written.update(self.origins(*stmt.operands))
                case ir.LinearAlgebra():
                    written.update(self.origins(*pointers_of(stmt)[-1:]))
                case ir.Call() | ir.CallPython(only_reads=False):
                    written.update(self.given_to(stmt))
        return written

    def shadow_buffers(self, origins: Iterable[Var]) -> frozenset[ir.Buffer]:
        return frozenset(ir.Buffer(("shadow", self.group(each) if each in self.inputs else each)) for each in origins)

    def new_shadows(self, out: Builder, origins: Iterable[Var], site: ir.Site) -> dict[Var, Expr]:
        """Allocates zeroed shadows for these given arrays. For each, gives the pointer that matches its own."""
        groups: dict[Var, list[Var]] = {}
        for origin in origins:
            groups.setdefault(self.group(origin), []).append(origin)
        shadows = {}
        for members in groups.values():
            ranges = [_in_blocks(out, array_of(self.inputs[each])) for each in members]
            size, places = _packed(out, ranges)
            data, [buffer] = Var("shadow", Type.PTR), self.shadow_buffers(members)
            dtype = np.dtype(f"f{part_type(self.inputs[members[0]].detail).bytes}")
            count = out.let(apply("quot", size, dtype.itemsize))
            out.emit(ir.Allocate(None, data, buffer, dtype, (count,), True, False, site))
            for origin, (first, _), place in zip(members, ranges, places, strict=True):
                # In a variable of its own, or the shadow's pointer would seem to lead into the array.
                within = out.let(apply("sub", cast(origin, Type.I64), first))
                shadows[origin] = out.let(apply("offset", data, apply("add", place, within)), f"{origin.name}.shadow")
        return shadows


def _given(call: ir.Call | ir.CallPython) -> tuple[Expr, ...]:
    arguments = call.arguments if isinstance(call, ir.Call) else call.site.output
    return tuple(part.slots[1] for part in parts_of(arguments) if part.kind == "array")


def pointers_of(routine: ir.LinearAlgebra) -> list[Expr]:
    """The last is that of its result."""
    return [each for each in routine.operands if each.type is Type.PTR]


def _in_blocks(out: Builder, array: ir.Array) -> tuple[Expr, Expr]:
    first, end = bytes_of(array)
    first = out.let(apply("and", first, -_BLOCK), "first")
    return first, out.let(apply("max", apply("and", apply("add", end, _BLOCK - 1), -_BLOCK), first), "end")


def _packed(out: Builder, ranges: list[tuple[Expr, Expr]]) -> tuple[Expr, list[Expr]]:
    """Closes the gaps between ranges of addresses. Gives the size of the rest, and where each range starts in it."""
    if len(ranges) == 1:
        return apply("sub", ranges[0][1], ranges[0][0]), [ZERO]
    pieces = []  # of each range, what none that starts earlier covers
    for at, (first, end) in enumerate(ranges):
        earlier = (
            select(apply("le" if other < at else "lt", its_first, first), its_end, ZERO)
            for other, (its_first, its_end) in enumerate(ranges)
            if other != at
        )
        pieces.append((out.let(fold("max", earlier, first)), end))

    def covered_below(limit: Expr) -> Expr:
        lengths = (apply("max", apply("sub", apply("min", end, limit), first), 0) for first, end in pieces)
        return out.let(fold("add", lengths, ZERO))

    return covered_below(const(Type.I64.most)), [covered_below(first) for first, _ in ranges]


def bytes_of(array: ir.Array) -> tuple[Expr, Expr]:
    """Its first address, and the one past its last. For an empty array the second may be the lower."""
    return byte_range(LoopFacts((), ()), array)


def array_of(output: ir.Output) -> ir.Array:
    """Complex elements are pairs along one more axis, as in any Array."""
    _, data, *geometry = output.slots
    element, extents, strides = part_type(output.detail), geometry[: output.ndim], geometry[output.ndim :]
    if output.detail.kind == "c":
        extents, strides = [*extents, const(2)], [*strides, const(element.bytes)]
    return ir.Array("whole", element, data, tuple(extents), tuple(strides), output.aligned, output.buffers)


def dense_array(name: str, element: Type, extents: Sequence[Expr], data: Expr | None = None) -> ir.Array:
    """In a buffer of its own. Without `data`, its pointer is a new variable, which the caller must define."""
    data = data or Var(name, Type.PTR)
    strides = tuple(product_of(extents[axis + 1 :], const(element.bytes)) for axis in range(len(extents)))
    return ir.Array(name, element, data, tuple(extents), strides, True, frozenset([ir.Buffer(data)]))


def allocation_of(array: ir.Array, no_memory: ir.Site, owner: Var | None = None) -> ir.Allocate:
    """Defines the pointer of a `dense_array`."""
    assert isinstance(array.data, Var)
    [buffer] = array.buffers
    return ir.Allocate(owner, array.data, buffer, dtype_of(array.element), array.extents, False, False, no_memory)


def copy(target: ir.Array, source: ir.Array, starts: Sequence[Expr] = (), rare: bool = False) -> Body:
    """Fills `target`, with which it must not overlap, from the part of `source` that begins at `starts`."""
    indices, value = tuple(Var("k", Type.I64) for _ in target.extents), Var("x", source.element)
    read = tuple(apply("add", *pair) for pair in zip(indices, starts, strict=True)) if starts else indices
    body = ir.Load(value, source, read), ir.Store(target, indices, cast(value, target.element))
    axes = tuple(
        ir.Axis(index, ZERO, extent, None, True) for index, extent in zip(indices, target.extents, strict=True)
    )
    return (ir.For(axes, body, ir.Order.INDEPENDENT, rare=rare),) if axes else body
