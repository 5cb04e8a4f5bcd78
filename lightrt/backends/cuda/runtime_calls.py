"""The calls with which host code drives a GPU. native/cuda/queue.h is their other half."""

from collections.abc import Sequence
from dataclasses import dataclass

from lightrt import _native
from lightrt.backends.cpu import abi
from lightrt.backends.cpu.assembly import Function
from lightrt.backends.cuda.grid import DIMENSIONS
from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import ONE, ZERO, cast, const
from lightrt.compiler.ir.traversal import targets


@dataclass(frozen=True)
class _RuntimeCall(ir.Callee):
    """A member of the launcher's table of runtime calls, which the CPU back end reaches through a shim."""

    name: str
    number: int

    def __str__(self) -> str:
        return self.name

    def __call__(self, arguments: Sequence[Expr], results: Sequence[Var] = ()) -> ir.Call:
        return ir.Call(tuple(results), self, ir.Output("tuple", tuple(arguments)), None)

    def write_shim(self, out: Function, name: str) -> None:
        table = out.value(f"load ptr, ptr {out.slot('%frame', abi.FRAME_RUNTIME_CALLS)}")
        function = out.value(f"load ptr, ptr {out.slot(table, self.number)}")
        out.end_block(f"ret i32 {out.value(f'call i32 {function}(ptr %arguments, ptr %results, ptr %frame)')}")


_ISSUE = _RuntimeCall("issue_stage", abi.ISSUE_STAGE)
_FETCH = _RuntimeCall("fetch_shared", abi.FETCH_SHARED)
_ALLOCATE = _RuntimeCall("allocate_on_device", abi.ALLOCATE_ON_DEVICE)
_FIND_SCRATCH = _RuntimeCall("find_scratch", abi.FIND_SCRATCH)
_YIELD_STREAM = _RuntimeCall("yield_stream", abi.YIELD_STREAM)
issue_raw = _RuntimeCall("issue_raw", abi.ISSUE_RAW)


def slot_type(type: Type) -> Type:
    """What a parameter travels as. It fills its slot, so equal launches have equal bytes."""
    return type if type.bits == 64 else Type.F64 if type.is_float else Type.I64


def issue(stage: int, lengths: Sequence[Expr], parameters: Sequence[Var]) -> ir.Call:
    geometry, header = [*lengths, *[ONE] * (DIMENSIONS - len(lengths))], [ZERO] * _native.HEADER_SLOTS
    return _ISSUE([const(stage), *geometry, *header, *(cast(each, slot_type(each.type)) for each in parameters)])


def fetch(slots: Sequence[int] = (), into: Sequence[Var] = ()) -> ir.Call:
    return _FETCH([const(len(slots)), *map(const, slots)], into)


def allocate(stmt: ir.Allocate) -> ir.Call:
    details = (stmt.dtype.num, stmt.fortran, len(stmt.extents))
    return _ALLOCATE([*map(const, details), *stmt.extents], targets(stmt))


def find_scratch(into: Var) -> ir.Call:
    return _FIND_SCRATCH([], [into])


def yield_stream() -> ir.Call:
    return _YIELD_STREAM([])
