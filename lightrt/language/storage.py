"""What counts as an array."""

import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from lightrt import _native


class Storage:
    """A thin wrapper, in whose place a kernel sees the array that it holds."""

    __slots__ = ("__weakref__", "_array")
    _array: Any  # set once, since a launch relies on the wrapper to keep it alive

    def _enrol(self) -> None:
        """Let `holder_of` find this. The entry goes when this does, and so before its array."""
        _holders[id(self._array)] = self


_holders: weakref.WeakValueDictionary[int, Storage] = weakref.WeakValueDictionary()


def holder_of(array: Any) -> Any:
    """The field that a kernel means when it returns this array; or the array, if it came as one."""
    return _holders.get(id(array), array)


def unwrapped(value: Any) -> Any:
    return value._array if isinstance(value, Storage) else value


def is_cupy(kind: type) -> bool:
    """Imports nothing: whoever has an array of cupy's has imported it."""
    return issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | _native.BorrowedArray) or is_cupy(type(value))


def gpu_of(value: Any) -> int | None:
    """None for anything but an array that is on a GPU."""
    if isinstance(value, _native.BorrowedArray):
        return value.gpu
    return value.data.device_id if is_cupy(type(value)) else None


#: Takes another library's array, and borrows its memory for one launch. See runtime/interop/array_import.py.
ArrayImporter = Callable[[Any], _native.BorrowedArray]
