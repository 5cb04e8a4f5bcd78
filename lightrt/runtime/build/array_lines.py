"""For the report: what became of the arrays that each line of a program computes."""

from collections import Counter
from collections.abc import Iterator

from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.ir.traversal import walk
from lightrt.profiling.records import ArrayLine


def array_lines(written: ir.Program, optimized: ir.Program) -> Iterator[ArrayLine]:
    kept = _allocations(optimized)
    fates: dict[tuple[str, int], Counter[str]] = {}
    for buffer, (_, location) in _allocations(written).items():
        fate = "fused" if buffer not in kept else "allocated" if kept[buffer][0].owner else "temporaries"
        fates.setdefault((location.function, location.line), Counter())[fate] += 1
    for (function, line), counts in fates.items():
        yield ArrayLine(function, line, counts["fused"], counts["temporaries"], counts["allocated"])


def _allocations(program: ir.Program) -> dict[ir.Buffer, tuple[ir.Allocate, Location]]:
    allocations = (stmt for stmt in walk(program.body) if isinstance(stmt, ir.Allocate))
    return {stmt.buffer: (stmt, stmt.location) for stmt in allocations if stmt.location}
