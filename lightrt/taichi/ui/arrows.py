"""The geometry of arrows, and of grids of them."""

import cmath
import math
from typing import Any

import numpy as np

from lightrt.taichi.ui.arrays import Array, as_vectors


def arrow_strokes(origin: Any, vector: Any, tip_scale: float = 0.2, angle: float = 45) -> list[tuple[Any, Any]]:
    """The ends of the shaft and of the two barbs. Points are complex numbers, or arrays of them."""
    tip, barb = origin + vector, cmath.rect(tip_scale, math.radians(angle))
    return [(origin, tip), (tip, tip - vector * barb.conjugate()), (tip, tip - vector * barb)]


def as_vector_grid(name: str, values: Any) -> Array:
    vectors = as_vectors(values, 2)
    if vectors.shape[2:] != (2,):
        raise ValueError(f"{name} must be a 2-D grid of 2-D vectors, but has the shape {vectors.shape}")
    return vectors


def grid(xs: Array, ys: Array) -> Array:
    """Every pair, in the order of a field's elements."""
    return np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1).reshape(-1, 2)


def longest(vectors: Array) -> float:
    """1 if all are zero, so that it can be divided by."""
    return math.sqrt((vectors[..., 0] ** 2 + vectors[..., 1] ** 2).max()) or 1.0
