"""`ndarray`: an array that is allocated where `init` chose."""

from copy import deepcopy
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt import _native
from lightrt._stored import reduced
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported
from lightrt.language.elements import CompoundType
from lightrt.language.storage import Storage
from lightrt.runtime.data import devices


class ndarray(Storage):
    """A zeroed numpy or cupy array, which a kernel takes as it would take that array.

    Every method that hands values to the host first waits as `lightrt.sync()` does, so none hides a kernel's error.
    """

    __slots__ = ()
    __module__ = "lightrt"

    def __new__(cls, dtype: npt.DTypeLike | CompoundType, shape: int | tuple[int, ...]) -> Any:
        if isinstance(dtype, CompoundType):
            return dtype.ndarray(shape)
        element = np.dtype(dtype)
        if not is_supported(element):
            raise TypeError(f"the elements of an ndarray must be {SUPPORTED}, but are {element}")
        return _holding(cls, devices.array_library().zeros(shape, element))

    def __copy__(self) -> Any:
        """Of the elements too, as with numpy."""
        return deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self), self._array)

    @classmethod
    def _from_pickle(cls, array: Any) -> Any:
        return _holding(cls, array)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._array.dtype
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    def to_numpy(self) -> npt.NDArray[Any]:
        """A copy, on the host."""
        return np.array(self._on_host(self._array), copy=self._is_on_host or None)

    def from_numpy(self, values: npt.ArrayLike) -> None:
        """Overwrite every element from an array of the same shape."""
        source = np.asarray(values)
        if source.shape != self._array.shape:
            raise ValueError(f"expected an array of shape {self._array.shape}, but got one of shape {source.shape}")
        if self._is_on_host:
            np.copyto(self._array, source)
            return
        source = source.astype(self.dtype, order="C", casting="same_kind", copy=False)
        if self._array.flags.c_contiguous:
            self._array.set(source)
        else:  # such as one component of a field
            self._array[...] = self._stored(source)

    def fill(self, value: complex) -> None:
        self._array.fill(value)
        self._tell_tape()

    def _tell_tape(self, source: "ndarray | None" = None) -> None:
        """That every element has been overwritten, by a constant or from `source`."""
        if tape := _native.current_tape():
            tape._follow_write(self, source)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        """An element as a number, or a part as a numpy or cupy view."""
        found = self._array[index]
        return found if found.ndim or self._is_on_host else self._on_host(found)[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._put(index if isinstance(index, tuple) else (index,), value)

    def _put(self, at: tuple[Any, ...], value: Any) -> None:
        if self._is_on_host or not are_integers(at) or _is_on_gpu(value) or not self._array[at].flags.c_contiguous:
            self._array[at] = self._stored(value)
            return
        staged = np.empty(self._array.shape[len(at) :], self.dtype)  # a plain copy, where cupy would launch a kernel
        staged[...] = value
        self._array[at].set(staged)

    def _stored(self, value: Any) -> Any:
        """As an assignment to part of this array takes it. cupy's takes only numbers and its own arrays."""
        if self._is_on_host or np.isscalar(value):
            return value
        return devices.loaded_cupy().asarray(value if _is_on_gpu(value) else np.asarray(value, self.dtype))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if not self._is_on_host:
            raise TypeError("this ndarray is on a GPU; copy it to the host with .to_numpy()")
        return np.array(self._array.view(), dtype, copy=copy)  # a view, since its shape can be set in place

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._array.__cuda_array_interface__

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __repr__(self) -> str:
        return f"<lightrt.ndarray of {self.dtype}, shape {self.shape}, on {'the CPU' if self._is_on_host else 'a GPU'}>"

    @property
    def _is_on_host(self) -> bool:
        return isinstance(self._array, np.ndarray)

    def _on_host(self, part: Any) -> Any:
        if self._is_on_host:
            return part
        devices.sync()
        return part.get()


def are_integers(keys: tuple[Any, ...]) -> bool:
    return all(isinstance(key, int | np.integer) and not isinstance(key, bool) for key in keys)


def _is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def _holding(kind: type[ndarray], array: Any) -> ndarray:
    made = object.__new__(kind)
    made._array = array
    return made
