"""The frame that is being drawn."""

import operator
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from lightrt.taichi.extras import import_extra
from lightrt.taichi.ui import raster
from lightrt.taichi.ui.arrays import Array, for_kernels, packed
from lightrt.taichi.ui.text import mask_of


class Box(NamedTuple):
    """In pixels, from the top left corner of the window."""

    left: int
    top: int
    width: int
    height: int

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.left < self.width and 0 <= y - self.top < self.height


class Picture:
    """Eight bits a channel, laid out as `raster` describes.

    A background is painted only when the pixels are needed, because an image usually replaces it before then.
    """

    def __init__(self, size: Any) -> None:
        if len(size) != 2 or min(size) < 1:
            raise ValueError(f"res must be a positive width and height, but is {size}")
        self.size = self.width, self.height = int(size[0]), int(size[1])
        self._pixels = np.zeros((self.width, self.height + raster.LANES), np.int32)
        self._unpainted: int | Array | None = None  # a colour or an image
        self._exact: Array | None = None  # the image that `keep_image` has put under this frame's shapes
        self._copy: Array = np.empty(0)  # its memory, which the next frame uses again

    @property
    def pixels(self) -> Array:
        if self._unpainted is not None:
            if isinstance(self._unpainted, int):
                self._pixels.fill(self._unpainted)
            else:
                packed(self._unpainted, self._pixels)
            self._unpainted = None
        return self._pixels

    def clear(self, color: int) -> None:
        self._unpainted, self._exact = operator.index(color) & 0xFFFFFF, None

    def paint_image(self, image: Array) -> None:
        """Replace everything, with an image of any size."""
        self._unpainted = self._exact = None
        if image.shape[:2] == self.size:
            packed(image, self._pixels)
        else:
            raster.stretch(self._pixels, packed(image))

    def keep_image(self, image: Array) -> None:
        """Replace everything, with an image of this size whose very numbers `to_floats` will give back."""
        dtype = np.float32 if image.dtype.kind == "f" else image.dtype
        if self._copy.shape != image.shape or self._copy.dtype != dtype:
            self._copy = np.empty(image.shape, dtype)
        np.copyto(self._copy, image)
        self._unpainted = self._exact = self._copy

    def fill(self, box: Box, color: int) -> None:
        left, bottom = box.left, self.height - box.top - box.height
        self.pixels[max(left, 0) : max(left + box.width, 0), max(bottom, 0) : max(bottom + box.height, 0)] = color

    def write(self, text: str, left: float, top: float, size: int, color: int, width: int | None = None) -> None:
        """What goes beyond `width` is cut off."""
        for line in text.splitlines():
            mask = mask_of(line, size)[: None if width is None else max(width, 0)]
            if -len(mask) < left < self.width and -2 * size < top < self.height:
                raster.stencil(self.pixels, mask, int(left), self.height - round(top) - mask.shape[1], color)
            top += size

    def to_floats(self) -> Array:
        """RGBA, with the axes of an image."""
        rgba = np.empty((*self.size, 4), np.float32)
        image = (None, 0, 1.0) if self._exact is None else for_kernels(self._exact)
        raster.unpack(rgba.reshape(self.width, -1), self.pixels, *image)
        return rgba

    def to_rows(self, into: Array | None = None) -> Array:
        """0xRRGGBB, from the top left."""
        rows = np.empty((self.height, self.width), np.uint32) if into is None else into
        raster.transpose(rows, self.pixels)
        return rows

    def save(self, path: str | PathLike[str]) -> None:
        image = import_extra("PIL.Image", "gui").frombuffer("RGB", self.size, self.to_rows(), "raw", "BGRX", 0, 1)
        image.save(path, compress_level=1, quality=95)  # the first is for PNG, and the second for JPEG
