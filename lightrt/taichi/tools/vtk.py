"""Scalar fields as VTK files, for ParaView."""

import os
from typing import Any

import numpy as np

from lightrt.taichi.extras import import_extra


def write_vtk(scalar_field: Any, filename: str | os.PathLike[str]) -> None:
    """Write `filename`.vtr: a grid with a unit cell for each element of a 2-D or 3-D field."""
    values, name = scalar_field.to_numpy(), os.fspath(filename)
    if values.ndim not in (2, 3):
        raise ValueError(f"expected a field of numbers with 2 or 3 axes, but got the shape {values.shape}")
    cells = np.atleast_3d(values)
    corners = (np.arange(extent + 1) for extent in cells.shape)
    import_extra("pyevtk.hl", "tools").gridToVTK(name, *corners, cellData={name: cells})
