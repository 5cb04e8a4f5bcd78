"""Contours: a field of numbers as an image."""

from typing import Any

import numpy as np

from lightrt.taichi.extras import import_extra
from lightrt.taichi.ui.arrays import Array, on_host


def colored(field: Any, colormap: str, normalize: bool, size: tuple[int, int] | None = None) -> Array:
    """With `size`, the numbers are interpolated to it first, so that the corners stay the corners."""
    values = on_host(field)
    if values.ndim != 2:
        raise ValueError(f"a contour needs a 2-D field of numbers, but got the shape {values.shape}")
    for axis, extent in enumerate(size or ()):
        if extent != values.shape[axis]:
            share, before = np.modf(np.linspace(0, values.shape[axis] - 1, extent))
            first, second = (values.take(before.astype(int) + step, axis, mode="clip") for step in (0, 1))
            share = np.expand_dims(share, 1 - axis)
            values = first * (1 - share) + second * share
    if normalize:
        values = (values - values.min()) / (np.ptp(values) or 1)
    colors: Array = import_extra("matplotlib", "gui").colormaps[colormap](values)
    return colors
