"""The kernels that draw.

`pixels[x, y]` holds 0xRRGGBB, with y going up, which is the order of an image in a field. Positions are in the unit
square and radii in pixels. Shapes are drawn in order, on one thread, since a later one covers an earlier one.

Nothing here checks an index. Every loop's bounds come from `_clamp`, so no position, even NaN, leads outside `pixels`.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lightrt.compiler.dialect import TAICHI_RULES, Dialect
from lightrt.compiler.ir import BuildOptions
from lightrt.language.intrinsics import select, static
from lightrt.language.primitives import inlined
from lightrt.language.types import template
from lightrt.runtime.dispatch.kernel import Kernel

#: Circles and lines are blended this many pixels at a time, as one vector. Those beyond the shape keep their colour,
#: and each column of `pixels` has this many spare ones at its top. LLVM would unroll a loop of 8 and not vectorise it.
LANES = 16

if TYPE_CHECKING:
    _Template: TypeAlias = Any
else:
    _Template = template()


def _kernel(function: Callable[..., None], build: BuildOptions) -> Kernel[..., None]:
    """Taichi's rules keep the arithmetic in 32 bits. The options are fixed, whatever `ti.init` is given."""
    return Kernel(function, Dialect(TAICHI_RULES, build, False, np.dtype(np.float32), np.dtype(np.int32)))


_serial = partial(_kernel, build=BuildOptions(parallel=False))
_parallel = partial(_kernel, build=BuildOptions())


@inlined
def _clamp(value: Any, low: Any, high: Any) -> Any:
    """NaN gives `low`."""
    above = select(value > low, value, low)
    return select(above < high, above, high)


@inlined
def _first_from(coordinate: Any, extent: Any) -> Any:
    """The first pixel that is not before `coordinate`, or `extent` if there is none."""
    return int(np.ceil(_clamp(coordinate, 0.0, float(extent))))


@inlined
def _mix(old: Any, new: Any, share: Any) -> Any:
    """`share` is out of 256. Red and blue are far enough apart to be multiplied as one number."""
    red_blue = ((old & 0xFF00FF) << 8) + ((new & 0xFF00FF) - (old & 0xFF00FF)) * share + 0x800080
    green = ((old & 0xFF00) << 8) + ((new & 0xFF00) - (old & 0xFF00)) * share + 0x8000
    return (red_blue >> 8 & 0xFF00FF) | (green >> 8 & 0xFF00)


@inlined
def _share(fraction: Any) -> Any:
    return int(_clamp(fraction, 0.0, 1.0) * 256)


@inlined
def _own_or_shared(values: Any, index: Any) -> Any:
    return values[min(index, values.shape[0] - 1)]


@inlined
def _circle(pixels: Any, x: Any, y: Any, radius: Any, color: Any) -> None:
    """Here and in `_line` and `_triangle`, coordinates are in pixels, whose centres are the whole numbers."""
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    bottom, top = _first_from(y - radius, height), _first_from(y + radius, height)
    for i in range(_first_from(x - radius, width), _first_from(x + radius, width)):
        j = bottom
        while j < top:
            for lane in range(LANES):
                distance = np.sqrt((i - x) ** 2 + (j + lane - y) ** 2)
                pixels[i, j + lane] = _mix(pixels[i, j + lane], color, _share(radius - distance))
            j += LANES


@_serial
def circle(pixels: Any, x: float, y: float, radius: float, color: int) -> None:
    _circle(pixels, x * pixels.shape[0], y * (pixels.shape[1] - LANES), radius, color)


@_serial
def circles(pixels: Any, centers: Any, shift: float, radii: Any, colors: Any) -> None:
    """`shift` is subtracted from each coordinate. A `ti.GUI` draws its circles half a pixel off from other shapes."""
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    for n in range(centers.shape[0]):
        x, y = centers[n, 0] * width - shift, centers[n, 1] * height - shift
        _circle(pixels, x, y, _own_or_shared(radii, n), _own_or_shared(colors, n))


@inlined
def _in_pixels(pixels: Any, x: Any, y: Any) -> Any:
    return x * pixels.shape[0] - 0.5, y * (pixels.shape[1] - LANES) - 0.5


@inlined
def _line(pixels: Any, begin: Any, end: Any, radius: Any, colors: Any, is_capped: Any) -> None:
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    (x0, y0), (x1, y1) = begin, end
    length = np.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2)
    cos, sin = select(length == 0, 1.0, (x1 - x0) / length), select(length == 0, 0.0, (y1 - y0) / length)
    overhang = select(is_capped, radius, 0.5)
    low, high = min(y0, y1) - radius, max(y0, y1) + radius
    slope, thickness = sin / cos, radius / abs(cos)
    for i in range(_first_from(min(x0, x1) - radius, width), _first_from(max(x0, x1) + radius, width)):
        # Only the part of this column that is near the line. An upright line makes these NaN or infinite.
        middle = y0 + (i - x0) * slope
        j = _first_from(select(middle - thickness > low, middle - thickness, low), height)
        top = _first_from(select(middle + thickness < high, middle + thickness, high), height)
        while j < top:
            for lane in range(LANES):
                along, across = (i - x0) * cos + (j + lane - y0) * sin, (j + lane - y0) * cos - (i - x0) * sin
                beyond = abs(along - length / 2) - length / 2
                coverage = radius - np.sqrt(across**2 + select(beyond > 0, beyond, 0.0) ** 2)
                coverage = select(overhang - beyond < coverage, overhang - beyond, coverage)
                color = _mix(colors[0], colors[1], _share(along * (1 / length)))
                pixels[i, j + lane] = _mix(pixels[i, j + lane], color, _share(coverage))
            j += LANES


@_serial
def line(pixels: Any, x0: float, y0: float, x1: float, y1: float, radius: float, color: int) -> None:
    _line(pixels, _in_pixels(pixels, x0, y0), _in_pixels(pixels, x1, y1), radius, (color, color), True)


@_serial
def lines(pixels: Any, begins: Any, ends: Any, radii: Any, begin_colors: Any, end_colors: Any, is_capped: bool) -> None:
    """The ends are round if `is_capped`, and otherwise cut square."""
    for n in range(begins.shape[0]):
        begin, end = _in_pixels(pixels, begins[n, 0], begins[n, 1]), _in_pixels(pixels, ends[n, 0], ends[n, 1])
        colors = _own_or_shared(begin_colors, n), _own_or_shared(end_colors, n)
        _line(pixels, begin, end, _own_or_shared(radii, n), colors, is_capped)


@inlined
def _edge_at(x: Any, p: Any, q: Any) -> Any:
    """Where an edge crosses a column. It starts from the left end, so that two triangles leave no gap along it."""
    x0, y0 = select(p[0] < q[0], p[0], q[0]), select(p[0] < q[0], p[1], q[1])
    return y0 + (x - x0) * ((q[1] - p[1]) / (q[0] - p[0]))


@inlined
def _shade(x: Any, y: Any, a: Any, b: Any, c: Any, colors: Any) -> Any:
    """The colours of a triangle's corners, interpolated at a point."""
    scale = 1 / ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]))
    of_b = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) * scale
    of_c = ((y - a[1]) * (b[0] - a[0]) - (x - a[0]) * (b[1] - a[1])) * scale
    return _mix(_mix(colors[0], colors[1], _share(of_b / (1 - of_c))), colors[2], _share(of_c))


@inlined
def _triangle(pixels: Any, a: Any, b: Any, c: Any, colors: Any) -> None:
    """`colors` is a tuple of one, or of one for each corner."""
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    if not np.isnan(a[0] + a[1] + b[0] + b[1] + c[0] + c[1]):
        for i in range(_first_from(min(a[0], b[0], c[0]), width), _first_from(max(a[0], b[0], c[0]), width)):
            low, high = float(height), 0.0
            for p, q in static(((a, b), (b, c), (c, a))):
                if (p[0] <= i) != (q[0] <= i):
                    y = _edge_at(i, p, q)
                    low, high = select(y < low, y, low), select(y > high, y, high)
            for j in range(_first_from(low, height), _first_from(high, height)):
                if static(len(colors) == 1):
                    pixels[i, j] = colors[0] & 0xFFFFFF
                else:
                    pixels[i, j] = _shade(i, j, a, b, c, colors)


@_serial
def triangle(pixels: Any, x0: float, y0: float, x1: float, y1: float, x2: float, y2: float, color: int) -> None:
    _triangle(pixels, _in_pixels(pixels, x0, y0), _in_pixels(pixels, x1, y1), _in_pixels(pixels, x2, y2), (color,))


@_serial
def triangles(pixels: Any, firsts: Any, seconds: Any, thirds: Any, colors: Any) -> None:
    """If `colors` has two axes, the second is for a triangle's corners."""
    for n in range(firsts.shape[0]):
        a = _in_pixels(pixels, firsts[n, 0], firsts[n, 1])
        b = _in_pixels(pixels, seconds[n, 0], seconds[n, 1])
        c = _in_pixels(pixels, thirds[n, 0], thirds[n, 1])
        if static(len(colors.shape) == 1):
            _triangle(pixels, a, b, c, (_own_or_shared(colors, n),))
        else:
            _triangle(pixels, a, b, c, (colors[n, 0], colors[n, 1], colors[n, 2]))


@_serial
def stencil(pixels: Any, mask: Any, left: int, bottom: int, color: int) -> None:
    """Paint through a mask of bytes, whose lower left corner is at that pixel."""
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    for i in range(_clamp(left, 0, width), _clamp(left + mask.shape[0], 0, width)):
        for j in range(_clamp(bottom, 0, height), _clamp(bottom + mask.shape[1], 0, height)):
            opacity = int(mask[i - left, j - bottom])
            pixels[i, j] = _mix(pixels[i, j], color, opacity + (opacity >> 7))


@inlined
def _color_in(image: Any, i: Any, j: Any, channels: Any, white: Any) -> Any:
    """`image` has a column's channels end to end. A single channel is grey. Levels are rounded down, as in Taichi."""
    color = 0
    for channel in static(range(min(channels, 3))):
        level = int(_clamp(float(image[i, j * channels + channel]) * (255 / white), 0.0, 255.0))
        color |= level * 0x010101 if static(channels == 1) else level << (16 - 8 * channel)
    return color


@_parallel
def pack(pixels: Any, image: Any, channels: _Template, white: _Template) -> None:
    for i in range(image.shape[0]):
        for j in range(image.shape[1] // channels):
            pixels[i, j] = _color_in(image, i, j, channels, white)


@_parallel
def unpack(rgba: Any, pixels: Any, image: Any, channels: _Template, white: _Template) -> None:
    """Wherever `image` still shows, its own numbers replace the eight bits. With no channels there is no image.

    As in Taichi, a grey image fills all four channels, and another gets 0 in those that it lacks.
    """
    for i in range(pixels.shape[0]):
        for j in range(pixels.shape[1] - LANES):
            color = pixels[i, j]
            is_image = color == _color_in(image, i, j, channels, white)
            for channel in static(range(4)):
                level = 1.0 if static(channel == 3) else (color >> (16 - 8 * channel) & 255) * (1 / 255)
                if static(channels == 1 or channel < channels):
                    exact = float(image[i, j * channels + channel % channels]) * (1 / white)
                    level = select(is_image, exact, level)
                elif static(channels > 0):
                    level = select(is_image, 0.0, level)
                rgba[i, 4 * j + channel] = level


@inlined
def _neighbours(at: Any, extent: Any, source_extent: Any) -> Any:
    """The two pixels of a source that are on either side of this one, and the share of the second."""
    position = _clamp((at + 0.5) * (source_extent / extent) - 0.5, 0.0, source_extent - 1.0)
    first = int(position)
    return first, min(first + 1, source_extent - 1), _share(position - first)


@_parallel
def stretch(pixels: Any, source: Any) -> None:
    """Cover `pixels` with a picture of another size, by bilinear interpolation."""
    width, height = pixels.shape[0], pixels.shape[1] - LANES
    for i in range(width):
        left, right, rightward = _neighbours(i, width, source.shape[0])
        for j in range(height):
            below, above, upward = _neighbours(j, height, source.shape[1])
            lower = _mix(source[left, below], source[right, below], rightward)
            pixels[i, j] = _mix(lower, _mix(source[left, above], source[right, above], rightward), upward)


@_parallel
def transpose(rows: Any, pixels: Any) -> None:
    """Into the order of a screen. A strip of 16 columns fills one cache line of each row."""
    height, width = rows.shape
    for strip in range((width + 15) // 16):
        for j in range(height):
            for i in range(16 * strip, min(16 * strip + 16, width)):
                rows[height - 1 - j, i] = pixels[i, j]
