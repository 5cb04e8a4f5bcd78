"""Tells the launcher how to read cupy's arrays and its current stream. See native/arrays/cupy.h.

The quick way to each is private to cupy, so it is used only if it agrees with the public one.
"""

import functools
import os
from typing import Any

import cupy
import numpy as np

from lightrt import _native

#: Shapes and strides, in float32s, that tell every field of an array from every other.
_PROBES = (((2, 3), (12, 4)), ((2, 3), (4, 8)), ((3, 2, 2), (40, 16, 8)), ((5,), (4,)))

#: What cupy launches on when its null stream is current.
_NULL_STREAM = cupy.cuda.Stream.ptds.ptr * bool(int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0")))


def describe(array: Any) -> tuple[int, int, int, np.dtype[Any], tuple[int, ...], tuple[int, ...]]:
    flags = array.flags
    contiguity = _native.FLAG_C_CONTIGUOUS * flags.c_contiguous | _native.FLAG_F_CONTIGUOUS * flags.f_contiguous
    return array.data.ptr, array.data.device_id, contiguity, array.dtype, array.shape, array.strides


def current_stream(device: int) -> int:
    return int(cupy.cuda.get_current_stream(device).ptr or _NULL_STREAM)


def view_of(owner: Any, dtype: np.dtype[Any], address: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    if isinstance(owner, _native.BorrowedArray):
        memory = cupy.cuda.UnownedMemory(address, 0, owner, owner.gpu)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0), strides)
    offset = 0 if 0 in shape else address - owner.data.ptr
    return cupy.ndarray(shape, dtype, owner.data + offset, strides)


def _layout_holds() -> bool:
    memory = cupy.cuda.UnownedMemory(1 << 20, 1 << 10, None, device_id=5)  # never touched
    probes = (cupy.ndarray(shape, np.float32, cupy.cuda.MemoryPointer(memory, 64), steps) for shape, steps in _PROBES)
    return all(_native.cupy_layout_holds(array, array.data, describe) for array in probes)


def _capsule_holds() -> bool:
    try:
        from cupy_backends.cuda import stream

        _native.read_cupy_stream_with(stream.__pyx_capi__["get_stream_ptr"])
    except (ImportError, AttributeError, KeyError, ValueError):
        return False
    device = cupy.cuda.Device().id

    def follows(chosen: Any) -> bool:
        chosen.use()  # leaving a `with` would forget a stream that the user had chosen this way
        return _native.current_cupy_stream(device) == current_stream(device)

    users = cupy.cuda.get_current_stream()
    return all([follows(cupy.cuda.Stream.ptds), follows(cupy.cuda.Stream.null), follows(users)])


@functools.cache
def connect_arrays() -> bool:
    """Needs no GPU. Returns whether the quick way is in use."""
    holds = _layout_holds()
    _native.read_cupy_arrays_with(cupy.ndarray, None if holds else describe, view_of)
    return holds


@functools.cache
def connect_streams() -> bool:
    """Returns whether the quick way is in use."""
    holds = _capsule_holds()
    if not holds:
        _native.read_cupy_stream_with(current_stream)
    return holds


def slow_path() -> str:
    """What makes every launch slower than it should be, if anything does."""
    slow = [what for what, is_quick in (("arrays", connect_arrays()), ("stream", connect_streams())) if not is_quick]
    unknown = f"lightrt does not know the insides of cupy {cupy.__version__}"
    return f"read cupy's {' and '.join(slow)} through Python: {unknown}" if slow else ""
