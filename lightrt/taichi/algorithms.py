"""`ti.algorithms`: a sort and a prefix sum. Each is numpy's or cupy's own, in the memory of the field."""

from typing import Any

import numpy as np

from lightrt.runtime.data import devices
from lightrt.runtime.data.fields import Field, StructField

__all__ = ["PrefixSumExecutor", "parallel_sort"]


def parallel_sort(keys: Field, values: Field | StructField | None = None) -> None:
    """Sort the keys in place, and move each value with its key. Equal keys keep their order."""
    numbers = _numbers_of(keys)
    library = np if keys._is_on_host else devices.loaded_cupy()
    if values is None:
        numbers[...] = library.sort(numbers)
        return
    arrays = [numbers, *_arrays_of(values)]
    if len(values.shape) != 1 or len(values) < len(keys):
        raise ValueError(f"{len(keys)} keys need as many values, along one axis, but got {values!r}")
    if not all(isinstance(each, library.ndarray) for each in arrays):
        raise TypeError(f"the keys and the values must be on one device, but are {keys!r} and {values!r}")
    order = library.argsort(numbers, kind="stable")
    # All are gathered before any is stored, since the keys may be a member of the values.
    for array, moved in [(each, each[order]) for each in arrays]:
        array[: len(order)] = moved


class PrefixSumExecutor:
    """Replaces each of the first `length` elements of a field by the sum of those up to it, itself included."""

    def __init__(self, length: int) -> None:
        self.sorting_length = length

    def run(self, input_arr: Field) -> None:
        numbers = _numbers_of(input_arr)
        if not 0 <= self.sorting_length <= len(numbers):
            raise ValueError(f"this prefix sum is of {self.sorting_length} elements, but got {input_arr!r}")
        part = numbers[: self.sorting_length]
        part[...] = part.cumsum(dtype=part.dtype)


def _numbers_of(field: object) -> Any:
    if not isinstance(field, Field) or field._array.ndim != 1 or field.element_shape:
        raise TypeError(f"expected a field of numbers with one axis, but got {field!r}")
    return field._array


def _arrays_of(field: object) -> list[Any]:
    if isinstance(field, StructField):
        return [array for member in field._members for array in _arrays_of(member)]
    if not isinstance(field, Field):
        raise TypeError(f"the values must be a field, but got {type(field).__name__}")
    return [field._array]
