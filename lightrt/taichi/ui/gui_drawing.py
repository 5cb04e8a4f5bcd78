"""The methods of `ti.GUI` that draw. Positions are in the unit square, radii in pixels, and colours are 0xRRGGBB."""

from typing import Any

import numpy as np

from lightrt.taichi.ui import raster
from lightrt.taichi.ui.arrays import Array, as_image, as_points, looked_up, on_host, one_or_each
from lightrt.taichi.ui.arrows import arrow_strokes, as_vector_grid, grid, longest
from lightrt.taichi.ui.base import BaseWindow
from lightrt.taichi.ui.colormaps import colored
from lightrt.taichi.ui.picture import Picture

_WHITE = 0xFFFFFF


class Drawing(BaseWindow):
    def __init__(self, res: Any, background_color: int, fast_gui: bool) -> None:
        super().__init__((res, res) if np.ndim(res) == 0 else res)
        self.res, self.background_color, self.fast_gui = self._picture.size, background_color, fast_gui
        self.clear()

    def clear(self, color: int | None = None) -> None:
        self._picture.clear(self.background_color if color is None else color)
        self._keeps_frame = False

    def set_image(self, img: Any) -> None:
        """A field or an array of the window's size: grey, RG, RGB or RGBA. With `fast_gui` it stays until the next."""
        image = self._fitting(img)
        (self._picture.paint_image if self.fast_gui else self._picture.keep_image)(image)
        self._keeps_frame = self.fast_gui

    def get_image(self) -> Array:
        """What has been drawn since `show`, as RGBA floats."""
        return self._picture.to_floats()

    def cook_image(self, img: Any) -> Array:
        """An image as `get_image` would give it back."""
        scratch = Picture(self.res)
        scratch.keep_image(self._fitting(img))
        return scratch.to_floats()

    @property
    def img(self) -> Array:
        return self._picture.to_rows().ravel() if self.fast_gui else self.get_image()

    def contour(self, scalar_field: Any, normalize: bool = False) -> None:
        self.set_image(colored(scalar_field, "plasma", normalize, self.res))

    def circle(self, pos: Any, color: int = _WHITE, radius: float = 1) -> None:
        raster.circle(self._picture.pixels, float(pos[0]), float(pos[1]), float(radius), int(color) & _WHITE)

    def circles(
        self, pos: Any, radius: Any = 1, color: Any = _WHITE, palette: Any = None, palette_indices: Any = None
    ) -> None:
        (centers,) = as_points(pos=pos)
        if palette is not None:
            if palette_indices is None:
                raise ValueError("a palette needs palette_indices")
            indices = one_or_each("palette_indices", palette_indices, len(centers), np.intp)
            color = looked_up(np.asarray(palette), np.broadcast_to(indices, len(centers)), "palette_indices")
        radii = one_or_each("radius", radius, len(centers), np.float32)
        raster.circles(self._picture.pixels, centers, 0.0, radii, _colors(color, len(centers)))

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = _WHITE) -> None:
        x0, y0, x1, y1 = float(begin[0]), float(begin[1]), float(end[0]), float(end[1])
        raster.line(self._picture.pixels, x0, y0, x1, y1, float(radius), int(color) & _WHITE)

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = _WHITE) -> None:
        begins, ends = as_points(begin=begin, end=end)
        radii, colors = one_or_each("radius", radius, len(ends), np.float32), _colors(color, len(ends))
        raster.lines(self._picture.pixels, begins, ends, radii, colors, colors, True)

    def triangle(self, a: Any, b: Any, c: Any, color: int = _WHITE) -> None:
        corners = float(a[0]), float(a[1]), float(b[0]), float(b[1]), float(c[0]), float(c[1])
        raster.triangle(self._picture.pixels, *corners, int(color) & _WHITE)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = _WHITE) -> None:
        corners = as_points(a=a, b=b, c=c)
        raster.triangles(self._picture.pixels, *corners, _colors(color, len(corners[0])))

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = _WHITE) -> None:
        corners = topleft, (bottomright[0], topleft[1]), bottomright, (topleft[0], bottomright[1])
        for side in range(4):
            self.line(corners[side], corners[(side + 1) % 4], radius, color)

    def arrow(self, orig: Any, direction: Any, radius: float = 1, color: int = _WHITE, **head: float) -> None:
        """`head` may have `tip_scale` and `angle`."""
        origin, vector = complex(orig[0], orig[1]), complex(direction[0], direction[1])
        for begin, end in arrow_strokes(origin, vector, **head):
            self.line((begin.real, begin.imag), (end.real, end.imag), radius, color)

    def arrows(self, orig: Any, direction: Any, radius: Any = 1, color: Any = _WHITE, **head: float) -> None:
        origins, vectors = (each.view(np.complex64) for each in as_points(orig=orig, direction=direction))
        for begins, ends in arrow_strokes(origins, vectors, **head):
            self.lines(begins.view(np.float32), ends.view(np.float32), radius, color)

    def point_field(self, radius: Any, color: Any = _WHITE, bound: float = 0.5) -> None:
        """A grid of circles. `bound` is the margin, in cells."""
        radii = on_host(radius)
        if radii.ndim != 2:
            raise ValueError(f"radius must have two axes, but has the shape {radii.shape}")
        self.circles(_cell_centers(radii, bound), radii.ravel(), color)

    def arrow_field(
        self, direction: Any, radius: Any = 1, color: Any = _WHITE, bound: float = 0.5, **head: float
    ) -> None:
        vectors = as_vector_grid("direction", direction)
        self.arrows(_cell_centers(vectors, bound), vectors.reshape(-1, 2), radius, color, **head)

    def vector_field(self, vector_field: Any, arrow_spacing: int = 5, color: Any = _WHITE) -> None:
        """Every so many of its vectors, scaled so that the field's longest is a tenth of the window."""
        vectors = as_vector_grid("vector_field", vector_field)
        origins = grid(*(np.arange(0, extent, arrow_spacing) / extent for extent in vectors.shape[:2]))
        chosen = vectors[::arrow_spacing, ::arrow_spacing].reshape(-1, 2)
        self.arrows(origins, chosen * (0.1 / longest(vectors)), 1, color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = _WHITE) -> None:
        """`pos` is its top left corner."""
        (width, height), size = self.res, max(round(font_size), 1)
        self._picture.write(content, float(pos[0]) * width, (1 - float(pos[1])) * height, size, int(color) & _WHITE)

    def _fitting(self, img: Any) -> Array:
        image = as_image(img)
        if image.shape[:2] != self.res:
            raise ValueError(f"the image has the size {image.shape[:2]}, but the window has {self.res}")
        return image


def _colors(color: Any, count: int) -> Array:
    return one_or_each("color", color, count, np.int32)


def _cell_centers(cells: Array, margin: float) -> Array:
    return grid(*(np.linspace(margin / extent, 1 - margin / extent, extent) for extent in cells.shape[:2]))
