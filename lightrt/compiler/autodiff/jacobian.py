"""A Jacobian, one column at a time: forward mode runs once for each number of each source.

The function may change its arrays and draw random numbers. So each later run starts from copies of the arrays that the
first one wrote, and replays its draws. The last run leaves everything as the first did.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.autodiff.forward import Tangents
from lightrt.compiler.autodiff.memory import allocation_of, array_of, copy, dense_array
from lightrt.compiler.autodiff.region import Call, Region
from lightrt.compiler.autodiff.replaying import Log
from lightrt.compiler.errors import CompileError
from lightrt.compiler.ir import Body, Expr, Type, Var
from lightrt.compiler.ir.builder import Builder
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import ONE, ZERO, apply, cast, const, is_below, product_of
from lightrt.compiler.ir.outputs import parts_of
from lightrt.compiler.ir.traversal import assigned, walk


class Quantity(NamedTuple):
    """A source or a target: an array, or else a few floats in row-major order."""

    shape: tuple[Expr, ...]
    type: Type
    floats: tuple[Var, ...] = ()
    array: ir.Array | None = None

    @property
    def parts(self) -> tuple[Expr, ...]:
        return (self.array.data,) if self.array else self.floats


class Block(NamedTuple):
    """A new dense array with the derivatives of one target by one source. It has the axes of both."""

    owner: Var
    array: ir.Array


def jacobian(out: Builder, call: Call, sources: Sequence[Quantity], targets: Sequence[Quantity]) -> list[list[Block]]:
    """Emits the call. Gives a block for each target, and within that for each source."""
    inputs = [part for each in sources for part in each.parts if isinstance(part, Var)]
    region = Region(call, inputs, (part for each in targets for part in each.parts))
    _refuse_library_draws(region)
    memory, log = region.memory, Log(region.memory, call.no_memory)
    written = memory.written_by(region.body)
    originals = [array_of(array) for origin, array in call.inputs.items() if origin in written]
    backups = [_new_array(out, call, each.element, each.extents)[1] for each in originals]
    out.emit(*log.stacks.start(), *(x for pair in zip(backups, originals, strict=True) for x in copy(*pair)))
    sizes = [out.let(product_of(each.shape)) for each in sources]
    firsts: list[Expr] = [ZERO]
    for size in sizes:
        firsts.append(out.let(apply("add", firsts[-1], size)))

    run = Var("column", Type.I64)
    with out.nested() as arm:
        is_first = out.let(apply("eq", run, 0))
        columns = [out.let(apply("sub", run, first)) for first in firsts[:-1]]
        out.emit(ir.If(is_first, (), tuple(x for pair in zip(originals, backups, strict=True) for x in copy(*pair))))
        out.emit(*(ir.Assign(cursor, ZERO) for cursor in log.cursors.values()))
        given = memory.new_shadows(out, (each for each in call.inputs if each in region.active), call.no_memory)
        for source, column in zip(sources, columns, strict=True):
            given |= {x: out.let(cast(apply("eq", column, at), x.type)) for at, x in enumerate(source.floats)}
        tangents = Tangents(region, given)
        for source, column, size in zip(sources, columns, sizes, strict=True):
            if source.array and region.active.of_pointer(source.array.data):
                out.emit(ir.If(is_below(column, size), _seed(tangents.shadow(source.array), column)))
        out.emit(*log.either(is_first, tangents.body))
        blocks = [
            [
                _fill_column(out, region, tangents, is_first, target, source, column)
                for source, column in zip(sources, columns, strict=True)
            ]
            for target in targets
        ]

    # What the last run defines is needed after the loop.
    defined = assigned(region.body)
    kept = {var: replace(var, mutable=True) for var in call.live if var in defined and not var.mutable}
    own = {var: replace(var) for var in kept}
    body = (*substitute(arm.body, own), *(ir.Assign(kept[var], own[var]) for var in kept))
    out.emit(ir.For((ir.Axis(run, ZERO, apply("max", firsts[-1], ONE)),), region.finished(body)))
    out.emit(*map(ir.Assign, kept, kept.values()))
    return blocks


def _refuse_library_draws(region: Region) -> None:
    for stmt in walk(region.body):
        if isinstance(stmt, ir.CallPython) and any(x.kind == "reference" for x in parts_of(stmt.site.output)):
            problem = f"jacobian runs its function for each column, and cannot repeat what `{stmt.site.purpose}` draws"
            raise CompileError(f"{problem}; draw outside the function", stmt.site.location or region.call.location)


def _new_array(out: Builder, call: Call, type: Type, extents: Sequence[Expr]) -> Block:
    owner, array = Var("new.owner", Type.PTR), dense_array("new", type, extents)
    out.emit(allocation_of(array, call.no_memory, owner))
    return Block(owner, array)


def _seed(shadow: ir.Array, position: Expr) -> Body:
    indices: list[Expr] = []
    for extent in reversed(shadow.extents):
        divisor = apply("max", extent, 1)
        indices.insert(0, apply("rem", position, divisor))
        position = apply("quot", position, divisor)
    return (ir.Store(shadow, tuple(indices), const(1, shadow.element)),)


def _fill_column(
    out: Builder, region: Region, tangents: Tangents, is_first: Expr, target: Quantity, source: Quantity, column: Expr
) -> Block:
    """The first run makes the block, since only then is the shape of the target known."""
    type = max(target.type, source.type, key=lambda each: each.bits)
    with out.nested() as making:
        owner, new = _new_array(out, region.call, type, [out.let(each) for each in (*target.shape, *source.shape)])
    slots = (owner, new.data, *new.extents)
    held = {each: replace(each, mutable=True) for each in slots if isinstance(each, Var)}
    out.emit(ir.If(is_first, (*making.body, *map(ir.Assign, held.values(), held))))
    block = Block(held[owner], substitute(new, held))

    size, data = product_of(source.shape), out.let(block.array.data)
    rows = target.shape if target.array else (const(len(target.floats)),)
    matrix = replace(dense_array("jacobian", type, (*rows, size), data), buffers=new.buffers)
    body: Body
    if target.array is None:
        stores = (
            ir.Store(matrix, (const(at), column), cast(tangents.of(x), type)) for at, x in enumerate(target.floats)
        )
        body = tuple(stores)
    else:
        indices, value = tuple(Var("k", Type.I64) for _ in rows), Var("x", target.type)
        is_active = region.active.of_pointer(target.array.data)
        read = (
            ir.Load(value, tangents.shadow(target.array), indices)
            if is_active
            else ir.Assign(value, const(0, value.type))
        )
        body = read, ir.Store(matrix, (*indices, column), cast(value, type))
        axes = tuple(ir.Axis(index, ZERO, extent) for index, extent in zip(indices, rows, strict=True))
        body = (ir.For(axes, body, ir.Order.INDEPENDENT),) if axes else body
    out.emit(ir.If(is_below(column, size), body))
    return block
