"""Raises UnboundLocalError where numba would read a local with no value as zero, or as a null pointer."""

# mypy: disable-error-code="untyped-decorator"

from collections.abc import Iterator
from typing import Any

import numba
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks

from lightrt.backends.cpu.checked.writer import Writer


@numba.njit
def _require_bound(is_bound: bool, message: str) -> None:
    if not is_bound:
        raise UnboundLocalError(message)


def check_unbound_locals(function: Any) -> None:
    """Each local that some path reads before assigning it gets a flag. The IR must not be in SSA form yet."""
    blocks, doubtful = function.blocks, dict[int, list[Any]]()
    for label, certain in _assigned_on_entry(blocks).items():
        for stmt in blocks[label].body:
            if unsure := [var for var in _reads(stmt) if var.name not in certain and not var.is_temp]:
                doubtful[id(stmt)] = unsure
            certain.update(_writes(stmt))
    names = sorted({var.name for unsure in doubtful.values() for var in unsure})
    first = blocks[min(blocks)]
    flags = {name: first.scope.redefine(f"{name}_is_bound", first.loc) for name in names}

    for block in blocks.values() if flags else ():
        out = Writer(block)
        for flag in flags.values() if block is first else ():
            out.constant(False, flag)
        for stmt in block.body:
            out.loc = stmt.loc
            for var in doubtful.get(id(stmt), ()):
                message = f"local variable {var.unversioned_name!r} has no value yet, on line {stmt.loc.line}"
                out.call(_require_bound, flags[var.name], message)
            out.body.append(stmt)
            for name in flags.keys() & _writes(stmt):
                out.constant(True, flags[name])
        block.body = out.body


def _writes(stmt: Any) -> set[str]:
    return {stmt.target.name} if isinstance(stmt, ir.Assign) else set()


def _reads(stmt: Any) -> Iterator[Any]:
    read = stmt.value if isinstance(stmt, ir.Assign) else stmt
    if isinstance(read, ir.Var):
        yield read
    elif isinstance(read, ir.Inst):
        yield from read.list_vars()


def _assigned_on_entry(blocks: dict[int, Any]) -> dict[int, set[str]]:
    """The names that every path to each block assigns."""
    graph = compute_cfg_from_blocks(blocks)
    written = {label: set[str]().union(*map(_writes, block.body)) for label, block in blocks.items()}
    found: dict[int, set[str]] = {min(blocks): set()}
    pending = [min(blocks)]
    while pending:
        after = found[label := pending.pop()] | written[label]
        for successor, _ in graph.successors(label):
            if successor not in found or not found[successor] <= after:
                found[successor] = after & found.get(successor, after)
                pending.append(successor)
    return found
