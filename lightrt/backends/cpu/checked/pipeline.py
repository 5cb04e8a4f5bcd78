"""Adds lightrt's passes to numba's."""

# mypy: disable-error-code="untyped-decorator, misc"

from collections.abc import Callable
from typing import Any

import numba
from numba.core import compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.ir_utils import build_definitions

from lightrt.backends.cpu.checked.accesses import check_accesses
from lightrt.backends.cpu.checked.unbound import check_unbound_locals
from lightrt.backends.cpu.instructions import FAST_MATH


def jit(function: Callable[..., Any], check_bounds: bool, fast_math: bool) -> Any:
    return numba.njit(
        function, boundscheck=check_bounds, fastmath=fast_math and set(FAST_MATH.split()), pipeline_class=_Compiler
    )


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CheckLocals, untyped_passes.MakeFunctionToJitFunction)
        passes.add_pass_after(_CheckAccesses, typed_passes.NopythonTypeInference)
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckLocals(FunctionPass):
    _name = "lightrt_check_locals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        _check_inner_functions(state)
        check_unbound_locals(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


def _check_inner_functions(state: Any) -> None:
    """numba compiles a lambda that is passed on, as a key is to `sorted`, with its default options."""
    own = state.func_id.code.co_consts
    for block in state.func_ir.blocks.values():
        for stmt in block.find_insts(ir.Assign):
            function = stmt.value.value if isinstance(stmt.value, ir.Global) else None
            if isinstance(function, Dispatcher) and function.py_func.__code__ in own:
                stmt.value.value = jit(function.py_func, bool(state.flags.boundscheck), bool(state.flags.fastmath))


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckAccesses(FunctionPass):
    """The types say which statements need a check. The checks then need types in their turn."""

    _name = "lightrt_check_accesses"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        if not check_accesses(state.func_ir, state.typemap, bool(state.flags.boundscheck)):
            return False
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        typed_passes.NopythonTypeInference().run_pass(state)
        return True
