"""Describes a compiled program to the launcher."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from lightrt import _native
from lightrt.compiler import ir

if TYPE_CHECKING:
    from lightrt.runtime.build.cpu_code import MachineCode

_BOXINGS = {
    "constant": _native.BOX_CONSTANT,
    "bool": _native.BOX_BOOL,
    "int": _native.BOX_INT,
    "uint": _native.BOX_UINT,
    "float": _native.BOX_FLOAT,
    "complex": _native.BOX_COMPLEX,
    "tuple": _native.BOX_TUPLE,
    "dict": _native.BOX_DICT,
    "array": _native.BOX_ARRAY,
    "object": _native.BOX_OBJECT,
    "scalar": _native.BOX_SCALAR,
    "reference": _native.BOX_REFERENCE,
}


def _box(output: ir.Output) -> tuple[object, ...]:
    if output.kind == "state":  # a batch takes it as it is
        return _native.BOX_CONSTANT, 0, None
    if output.kind in ("tuple", "dict"):
        maker = () if output.detail is None else (output.detail._assemble,)
        return _BOXINGS[output.kind], len(output.items), tuple(map(_box, output.items)), *maker
    return _BOXINGS[output.kind], output.ndim, None if output.kind == "reference" else output.detail


def native_code(program: ir.Program, code: "MachineCode", *on_gpu: object) -> _native.Code:
    """`on_gpu`, for the host code of a CUDA kernel, is its module and its label."""
    sites = tuple((_box(site.output), site.handler) for site in program.sites)
    return _native.Code(code.entry, tuple(map(_box, program.results)), sites, code.unit.stages, code, *on_gpu)


def keep_state(
    code: _native.Code, slots: int, variables: Iterable[tuple[int, bool, object]], assignments: Iterable[ir.SetState]
) -> None:
    """Each variable is the slot of the context that has its holder, whether it is an item, and its key."""
    described = ((each.first_slot, len(each.value.slots), _box(each.value)) for each in assignments)
    code.keep_state(slots, tuple(variables), tuple(described))


def python_code(function: Callable[..., object], arity: int) -> _native.Code:
    """Code that calls `function` with the objects in its context."""
    return _native.Code((function, arity), (_box(ir.Output("object")),), (), 0, None)
