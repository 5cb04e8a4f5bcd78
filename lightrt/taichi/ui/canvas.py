"""The 2-D canvas of a `ti.ui.Window`. Sizes are fractions of the window's height, and colours three levels up to 1."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from lightrt.taichi.missing import missing
from lightrt.taichi.ui import raster
from lightrt.taichi.ui.arrays import Array, as_image, as_vectors, looked_up, on_host, one_or_each, packed, packed_color
from lightrt.taichi.ui.arrows import arrow_strokes, as_vector_grid, grid, longest
from lightrt.taichi.ui.colormaps import colored
from lightrt.taichi.ui.picture import Picture

_GREY = (0.5, 0.5, 0.5)

#: The kernels fade a shape out over the last pixel of its radius. This much more puts the fade astride the true edge.
_HALF_PIXEL = 0.5


class Canvas:
    """Shapes wait for the end of the frame, with copies of their data, since the background may be set after them."""

    def __init__(self, picture: Picture) -> None:
        self._picture, self._background, self._has_backdrop = picture, 0, False
        self._waiting: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def set_background_color(self, color: Any) -> None:
        self._background = packed_color(color)

    def set_image(self, img: Any) -> None:
        """A field or an array, which is stretched to cover the window."""
        self._picture.paint_image(as_image(img))
        self._has_backdrop = True
        self._waiting.clear()

    def contour(self, scalar_field: Any, cmap_name: str = "plasma", normalize: bool = False) -> None:
        self.set_image(colored(scalar_field, cmap_name, normalize))

    def circles(
        self,
        centers: Any,
        radius: float,
        color: Any = _GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
    ) -> None:
        points = _points("centers", centers)
        name, sizes = ("radius", radius) if per_vertex_radius is None else ("per_vertex_radius", per_vertex_radius)
        radii = one_or_each(name, sizes, len(points), np.float32) * self._picture.height + _HALF_PIXEL
        colors = _colors(color, per_vertex_color, len(points))
        self._waiting.append((raster.circles, (points, _HALF_PIXEL, radii, colors)))

    def lines(
        self, vertices: Any, width: float, indices: Any = None, color: Any = _GREY, per_vertex_color: Any = None
    ) -> None:
        """Each two vertices, or each two indices, make a line."""
        ends, colors = _assembled(2, vertices, indices, color, per_vertex_color)
        radii = np.array([width * self._picture.height / 2 + _HALF_PIXEL], np.float32)
        begin_colors, end_colors = (colors, colors) if colors.ndim == 1 else colors.T.copy()
        self._waiting.append((raster.lines, (*ends, radii, begin_colors, end_colors, False)))

    def triangles(self, vertices: Any, color: Any = _GREY, indices: Any = None, per_vertex_color: Any = None) -> None:
        corners, colors = _assembled(3, vertices, indices, color, per_vertex_color)
        self._waiting.append((raster.triangles, (*corners, colors)))

    def vector_field(
        self,
        vector_field: Any,
        arrow_spacing: int = 5,
        scale: float = 0.1,
        width: float = 0.002,
        color: Any = (0, 0, 0),
    ) -> None:
        """Every so many of its vectors and those at its far edges, scaled so that the field's longest is `scale`."""
        vectors = as_vector_grid("vector_field", vector_field)
        xs, ys = (np.append(np.arange(n // arrow_spacing) * arrow_spacing, n - 1) for n in vectors.shape[:2])
        origins = grid(xs / max(xs[-1], 1), ys / max(ys[-1], 1))
        chosen = vectors[np.ix_(xs, ys)].reshape(-1, 2).astype(float) * (scale / longest(vectors))
        for stroke in arrow_strokes(origins.view(complex), chosen.view(complex), angle=30):
            self.lines(np.hstack(stroke).view(float).reshape(-1, 2), width, color=color)

    def scene(self, scene: object) -> NoReturn:
        raise missing("Canvas", "scene")

    def _finish(self) -> None:
        """Bring the picture up to date. More may still be drawn on it."""
        if not self._has_backdrop:
            self._picture.clear(self._background)
            self._has_backdrop = True
        for kernel, arguments in self._waiting:
            kernel(self._picture.pixels, *arguments)
        self._waiting.clear()

    def _start_frame(self) -> None:
        self._has_backdrop = False


def _points(name: str, values: Any) -> Array:
    """A copy, with no third coordinate."""
    points = as_vectors(values, 1)
    if points.shape[1:] not in ((2,), (3,)):
        raise ValueError(f"{name} must be a 1-D field of 2-D or 3-D vectors, but has the shape {points.shape}")
    return np.array(points[:, :2], np.float32, order="C")


def _colors(color: Any, per_vertex_color: Any, count: int) -> Array:
    """One for all the vertices, or one for each. As in Taichi, a fourth channel has no effect."""
    if per_vertex_color is None:
        return np.array([packed_color(color)], np.int32)
    levels = as_vectors(per_vertex_color, 1)
    if levels.shape[1:] not in ((3,), (4,)) or len(levels) < count:
        raise ValueError(f"per_vertex_color must have {count} RGB or RGBA vectors, but has the shape {levels.shape}")
    return packed(np.asarray(levels[None, :count], np.float32)).ravel()


def _assembled(corners: int, vertices: Any, indices: Any, color: Any, per_vertex_color: Any) -> tuple[Array, Array]:
    """The points, by corner and then shape; and one colour, or the colours by shape and then corner."""
    points = _points("vertices", vertices)
    colors = _colors(color, per_vertex_color, len(points))
    order = np.arange(len(points)) if indices is None else on_host(indices).ravel()
    shapes = order[: len(order) - len(order) % corners].reshape(-1, corners)
    by_corner = looked_up(points, shapes.T, "indices")
    return by_corner, colors if per_vertex_color is None else looked_up(colors, shapes, "indices")
