"""The adjoints of all the memory that a tape has seen, in one zeroed block."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt import _native
from lightrt.compiler.frontend.guards.objects import borrow, describe_value
from lightrt.language.storage import gpu_of, is_array, unwrapped
from lightrt.runtime.data import devices
from lightrt.runtime.gradients.derived import as_kernel
from lightrt.runtime.interop.array_import import importer_of

#: A shadow keeps its array's place within a block of this many bytes, and so its alignment.
_BLOCK = 64


def plain_array(value: Any, what: str) -> Any:
    """The numpy or cupy array in the same memory."""
    array = unwrapped(value)
    if importer := importer_of(array):
        array = array.detach() if hasattr(array, "detach") else array
        array = np.asarray(array) if gpu_of(borrow(importer, array)) is None else devices.loaded_cupy().asarray(array)
    if not (is_array(array) and array.dtype.kind == "f"):
        raise TypeError(f"{what} must be an array of real floats, but is {describe_value(value)}")
    return array


class ShadowMemory:
    def __init__(self, regions: npt.NDArray[np.int64], arrays: list[Any], gpu: int | None) -> None:
        """`regions` has a first and an end address in each row. `arrays` get shadows too. Gaps take no memory."""
        ranges = np.concatenate([regions, np.array([*map(_native.byte_range, arrays)], np.int64).reshape(-1, 2)])
        order = ranges[:, 0].argsort()
        firsts, reach = ranges[order, 0], np.maximum.accumulate(ranges[order, 1])
        starts_run = np.concatenate([[True], firsts[1:] >= reach[:-1]])[: len(firsts)]
        self._firsts = firsts[starts_run]
        blocks = self._firsts & -_BLOCK
        sizes = (reach[np.roll(starts_run, -1)] - blocks + _BLOCK) & -_BLOCK
        self._shifts = np.cumsum(sizes) - sizes - blocks

        library = np if gpu is None else devices.loaded_cupy()
        self._block = library.zeros(int(sizes.sum()), np.uint8)
        self.addresses = _native.byte_range(self._block)[0] + self._place(regions[:, 0])
        runs = self._firsts.searchsorted(regions[:, 0], "right")
        self.stands_alone = np.bincount(runs)[runs] == 1  # for each region, whether it overlaps no other

    def of(self, array: Any) -> Any:
        """A view."""
        is_on_host = isinstance(array, np.ndarray)
        offset = int(self._place(array.ctypes.data if is_on_host else array.data.ptr)) if array.size else 0
        if is_on_host:
            return np.ndarray(array.shape, array.dtype, self._block, offset, array.strides)
        return type(self._block)(array.shape, array.dtype, self._block.data + offset, array.strides)

    def copy_of(self, array: Any) -> Any:
        return _run(_copy, self.of(array))

    def add(self, array: Any, weights: Any) -> None:
        _run(_add, self.of(array), weights)

    def is_zero(self, first: int, end: int) -> bool:
        """Minus zero counts as zero."""
        place = int(self._place(first))
        return not (self._block[place : place + end - first].view(np.uint32) << 1).any()

    def _place(self, addresses: Any) -> Any:
        return addresses + self._shifts[self._firsts.searchsorted(addresses, "right") - 1]


def _copy(shadow: Any) -> Any:
    return shadow.copy()


def _add(shadow: Any, weights: Any) -> None:
    shadow[...] += weights


def _run(function: Callable[..., Any], shadow: Any, *others: Any) -> Any:
    """On a GPU it is a kernel of our own, like the rest of the walk, and no part of any tape that is open."""
    if isinstance(shadow, np.ndarray):
        return function(shadow, *others)
    tape = _native.current_tape()
    with tape._paused() if tape else contextlib.nullcontext():
        return as_kernel(function)(shadow, *others)
