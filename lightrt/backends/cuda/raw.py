"""From a program that launches a cupy.RawKernel to its host code and the function that cupy has loaded."""

import ctypes
from dataclasses import replace

import cupy

from lightrt import _native
from lightrt.backends.cuda import runtime_calls
from lightrt.compiler import ir
from lightrt.compiler.ir.operations import const
from lightrt.compiler.ir.traversal import rewrite

_PAST_THE_LAST = 1  # CUDA_ERROR_INVALID_VALUE


def link(program: ir.Program, device: int) -> tuple[ir.Program, _native.CudaModule]:
    """The kernel keeps its function loaded for as long as it lives."""
    functions = []

    def issue(stmt: ir.Stmt) -> list[ir.Stmt] | None:
        if not isinstance(stmt, ir.RawLaunch):
            return None
        with cupy.cuda.Device(device):
            functions.append(stmt.kernel.kernel.ptr)
            _check_parameters(stmt, functions[0])
        cells = (slot for each in stmt.arguments for slot in each.slots)
        return [runtime_calls.issue_raw([*stmt.geometry, const(len(stmt.arguments)), *cells])]

    host = replace(program, body=rewrite(program.body, issue))
    return host, _native.CudaModule(device, b"", (), False, *functions)


def _check_parameters(launch: ir.RawLaunch, function: int) -> None:
    """cupy checks none of this, and the device would read whatever bytes were there."""
    sizes, name = _parameter_sizes(function), launch.kernel.name
    if sizes is None:
        return
    if len(sizes) != len(launch.arguments):
        raise TypeError(f"{name}: parameter 'args' expects {len(sizes)} items, but got {len(launch.arguments)}")
    for position, (size, given) in enumerate(zip(sizes, launch.arguments, strict=True)):
        if size not in given.sizes:
            remedy = "; pass np.float32(...) for a float" * (size == 4 and "float" in given.description)
            raise TypeError(f"{name}: args[{position}] expects {size} bytes, but got {given.description}{remedy}")


def _parameter_sizes(function: int) -> list[int] | None:
    """None if the driver cannot say, as before CUDA 12.4."""
    ask = getattr(ctypes.CDLL("libcuda.so.1"), "cuFuncGetParamInfo", None)
    if ask is None:
        return None
    sizes: list[int] = []
    offset, size = ctypes.c_size_t(), ctypes.c_size_t()
    answers = ctypes.byref(offset), ctypes.byref(size)
    while not (result := ask(ctypes.c_void_p(function), ctypes.c_size_t(len(sizes)), *answers)):
        sizes.append(size.value)
    return sizes if result == _PAST_THE_LAST else None
