"""The 4x4 transforms of `taichi.math`, in the kernel language. Its rotations turn a column vector clockwise."""

from typing import Any

import numpy as np

from lightrt.language.matrix import Matrix, Vector
from lightrt.language.primitives import inlined


@inlined
def translate(dx: Any, dy: Any, dz: Any) -> Any:
    return Matrix.identity(float, 4) + Vector([dx, dy, dz, 0]).outer_product(Vector.unit(4, 3))


@inlined
def scale(sx: Any, sy: Any, sz: Any) -> Any:
    return Matrix.rows([factor * Vector.unit(4, at, float) for at, factor in enumerate((sx, sy, sz, 1))])


@inlined
def rot_by_axis(axis: Any, ang: Any) -> Any:
    """By Rodrigues's formula."""
    unit, cosine, whole = axis.normalized(), np.cos(ang), Matrix.identity(float, 4)
    crossing = Matrix.rows([unit.cross(Vector.unit(3, at)) for at in range(3)])
    whole[:3, :3] = Matrix.diag(3, cosine) + np.sin(ang) * crossing + (1 - cosine) * unit.outer_product(unit)
    return whole


@inlined
def rot_yaw_pitch_roll(yaw: Any, pitch: Any, roll: Any) -> Any:
    x, y, z = Matrix.identity(float, 3)
    return rot_by_axis(z, roll) @ rot_by_axis(x, pitch) @ rot_by_axis(y, yaw)


@inlined
def rotation3d(ang_x: Any, ang_y: Any, ang_z: Any) -> Any:
    return rot_yaw_pitch_roll(yaw=ang_z, pitch=ang_x, roll=ang_y)
