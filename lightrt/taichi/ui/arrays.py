"""Turns what a program gives to be drawn into the arrays that the kernels take. Those check nothing themselves."""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from lightrt.runtime.data.arrays import ndarray
from lightrt.taichi.ui import raster

Array: TypeAlias = npt.NDArray[Any]


def on_host(values: Any) -> Array:
    """The memory itself, unless it is on a GPU."""
    return values.to_numpy() if isinstance(values, ndarray) and not values._is_on_host else np.asarray(values)


def as_vectors(values: Any, axes: int) -> Array:
    """A matrix of one column counts as a vector."""
    array = on_host(values)
    return array[..., 0] if array.ndim == axes + 2 and array.shape[-1] == 1 else array


def as_points(**named: Any) -> list[Array]:
    """Arrays of equally many points."""
    points: list[Array] = []
    for name, values in named.items():
        array = as_vectors(values, 1)
        count = len(points[0]) if points else "n"
        if array.shape[1:] != (2,) or (points and len(array) != count):
            raise ValueError(f"{name} must have the shape ({count}, 2), but has {array.shape}")
        points.append(np.ascontiguousarray(array, np.float32))
    return points


def one_or_each(name: str, values: Any, count: int, dtype: npt.DTypeLike) -> Array:
    """One number for all the shapes, or one for each."""
    array = on_host(values)
    if array.shape not in ((), (count,)) or array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a number or {count} of them, but is {array.dtype} of shape {array.shape}")
    return np.ascontiguousarray(array, dtype)


def looked_up(table: Array, indices: Any, name: str) -> Array:
    at = on_host(indices)
    if at.size and not 0 <= at.min() <= at.max() < len(table):
        raise IndexError(f"{name} must be from 0 to {len(table) - 1}, but go from {at.min()} to {at.max()}")
    return table.take(at.astype(np.intp), axis=0)


def as_image(values: Any) -> Array:
    """With the axes x, y and channel."""
    image = as_vectors(values, 2)
    if image.dtype.kind not in "uf":
        raise ValueError(f"an image must be a field or an array of floats or unsigned integers, but is {image.dtype}")
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or not image.size:
        raise ValueError(f"an image must have a width, a height and up to 4 channels, but has the shape {image.shape}")
    return image if image.ndim == 3 else image[..., None]


def for_kernels(image: Array) -> tuple[Array, int, float]:
    """Its columns with their channels end to end, the number of channels, and the level of white."""
    columns = np.ascontiguousarray(image, np.uint8 if image.dtype == np.uint8 else np.float32).reshape(len(image), -1)
    return columns, image.shape[2], 256.0**image.itemsize - 1 if image.dtype.kind == "u" else 1.0


def packed(image: Array, into: Array | None = None) -> Array:
    """An image as 0xRRGGBB."""
    pixels = np.empty(image.shape[:2], np.int32) if into is None else into
    raster.pack(pixels, *for_kernels(image))
    return pixels


def packed_color(color: Any) -> int:
    """Three levels from 0 to 1 as 0xRRGGBB."""
    red, green, blue = (round(255 * min(max(float(color[channel]), 0), 1)) for channel in range(3))
    return red << 16 | green << 8 | blue
