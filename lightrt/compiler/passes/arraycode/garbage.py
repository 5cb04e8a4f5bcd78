"""Lets a program that makes Python arrays again and again drop the old ones, so that its memory stays flat."""

from collections.abc import Iterator

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.analysis.liveness import live_after_each
from lightrt.compiler.ir import Body, Stmt, Type, Var
from lightrt.compiler.ir.traversal import bodies, reads, rewrite, targets, walk

#: A program that makes no more than this many, and none in a loop, keeps them all until its launch ends.
_FEW = 4


def collect_garbage(body: Body) -> Body:
    """Puts a Collect before each statement that makes one."""
    makers = dict(_makers(body, in_loop=False))
    if len(makers) <= _FEW and not any(makers.values()):
        return body
    # In the order of the text, since the order of a set would give each process different code.
    pointers = dict.fromkeys(var for stmt in walk(body) for var in targets(stmt) if var.type is Type.PTR)
    live_after, mark = live_after_each(body, makers), Var("mark", Type.I64, mutable=True)

    def visit(stmt: Stmt) -> Body | None:
        if id(stmt) not in makers:
            return None
        live = live_after[id(stmt)].difference(targets(stmt)).union(reads([stmt]))
        return ir.Collect(mark, tuple(var for var in pointers if var in live)), stmt

    return rewrite(body, visit)


def _makers(body: Body, in_loop: bool) -> Iterator[tuple[int, bool]]:
    """The id of each, and whether it is in a loop."""
    for stmt in body:
        if isinstance(stmt, ir.Allocate):
            is_maker = stmt.owner is not None
        else:
            is_maker = isinstance(stmt, ir.CallPython | ir.Launch) and bool(effects_of([stmt]).allocates)
        if is_maker:
            yield id(stmt), in_loop
        for nested in () if isinstance(stmt, ir.Stage) else bodies(stmt):
            yield from _makers(nested, in_loop or isinstance(stmt, ir.For | ir.Loop))
