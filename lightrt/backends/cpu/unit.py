"""A whole program as LLVM assembly. This needs neither numba nor LLVM."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lightrt.backends.cpu import schedule
from lightrt.backends.cpu.assembly import PREFIX, Module
from lightrt.backends.cpu.lowering import Lowering
from lightrt.backends.cpu.stages import launch_stage
from lightrt.compiler import ir
from lightrt.compiler.ir.traversal import operands, walk
from lightrt.compiler.ir.verify import checked
from lightrt.compiler.limits import MOST_FRAME_WORDS
from lightrt.profiling.passes import timed_pass

ENTRY = f"{PREFIX}_entry"

#: In a unit's text, this stops LLVM from making branches of conditional moves.
KEEP_SELECTS = "!lightrt.keep_selects = !{}"

#: And this has it compute the components of one vector together, with its SLP vectoriser, which numba leaves off.
PACK_COMPONENTS = "!lightrt.pack_components = !{}"


class TooLarge(Exception):
    """The message says which limit the program is past."""


@dataclass(frozen=True)
class Unit:
    """Unless it has `njit_callees`, the text holds no address, and alone decides what machine code is made."""

    text: str
    stages: int
    imports: Mapping[str, int]  # the address of each symbol that is bound when the code is loaded
    callees: tuple[Any, ...]  # what those addresses point into
    njit_callees: tuple[Any, ...]  # numba must link these in


@timed_pass("lower to LLVM IR")
def lower(program: ir.Program) -> Unit:
    module = Module()
    entry = Lowering(
        module.define("entry", "ptr noalias %context, ptr %frame", False), program.options.fast_math, launch_stage
    )
    entry.read_inputs("%context", program.inputs)
    entry.whole_body(checked(replace(program, body=schedule.host_body(program.body)), after="scheduling").body)
    if module.stack_words > MOST_FRAME_WORDS:
        raise TooLarge(f"its launches and parallel loops take over {MOST_FRAME_WORDS:,} words of stack")
    packs = program.options.fast_math and any(map(_stores_into_packed_element, walk(program.body)))
    text = "\n".join([str(module), KEEP_SELECTS * _has_nested_extremes(program), PACK_COMPONENTS * packs])
    return Unit(text, module.stages, module.imports, tuple(module.shims), tuple(module.njit_callees))


def _stores_into_packed_element(stmt: ir.Stmt) -> bool:
    """A component of a vector or matrix that exactly fills a register, as four floats do. With other sizes the
    shuffles cost more than packing gains."""
    if not isinstance(stmt, ir.Store) or not stmt.indices or not isinstance(stmt.indices[-1], ir.Const):
        return False
    steps = (by for at, by in zip(stmt.indices, stmt.array.strides, strict=True) if not isinstance(at, ir.Const))
    element_bytes = [None, *steps][-1]
    return isinstance(element_bytes, ir.Const) and element_bytes.value in (16, 32)


def _has_nested_extremes(program: ir.Program) -> bool:
    """The least or most of three integers, as in dynamic programming. LLVM would shorten that chain with branches,
    which the data then makes unpredictable."""

    def is_extreme(expr: ir.Expr) -> bool:
        value = definitions.get(expr, expr) if isinstance(expr, ir.Var) else expr
        return isinstance(value, ir.Apply) and value.op in ("min", "max") and value.type.is_integer

    statements = list(walk(program.body))
    definitions = {stmt.target: stmt.value for stmt in statements if isinstance(stmt, ir.Assign)}
    values = (value for stmt in statements for value in operands(stmt) if isinstance(value, ir.Apply))
    return any(is_extreme(value) and any(map(is_extreme, value.args)) for value in values)
