"""Images. Taichi indexes one by [x, y], from its bottom left corner; a file has rows, from the top."""

import builtins
import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import lightrt.taichi as ti
from lightrt.taichi.extras import import_extra

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

#: Taichi writes these as RGB, whatever the channels of the image.
_ALWAYS_RGB = (".bmp", ".jpg", ".jpeg")


def _as_array(img: Any) -> npt.NDArray[Any]:
    return img if isinstance(img, np.ndarray) else np.asarray(img.to_numpy())


def cook_image_to_bytes(img: Any) -> npt.NDArray[np.uint8]:
    """Rows of pixels, from the top. Floats span 0 to 1 and are truncated, and unsigned integers span their type."""
    pixels = _as_array(img)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"an image has two axes, and 1, 3 or 4 channels, but got the shape {pixels.shape}")
    if pixels.dtype.kind == "f":
        pixels = np.clip(pixels, 0, 1) * 255.0
    elif pixels.dtype.kind != "u":
        raise ValueError(f"an image holds floats or unsigned integers, but this one holds {pixels.dtype}")
    elif pixels.dtype != np.uint8:
        pixels = np.minimum(pixels // (np.iinfo(pixels.dtype).max // 256), 255)
    return np.atleast_3d(pixels.astype(np.uint8, copy=False)).swapaxes(0, 1)[::-1]


def _as_picture(img: Any) -> Any:
    rows = cook_image_to_bytes(img)
    return import_extra("PIL.Image", "tools").fromarray(rows[..., 0] if rows.shape[2] == 1 else rows)


def imwrite(img: Any, filename: str | os.PathLike[str]) -> None:
    """Save a field or an array, in the format that the file's suffix names."""
    picture = _as_picture(img)
    if Path(filename).suffix.lower() in _ALWAYS_RGB:
        picture = picture.convert("RGB")
    # Each format takes its own options: JPEG those of Taichi, and PNG the fastest, since programs save every frame.
    picture.save(filename, quality=95, subsampling=0, compress_level=1)


def imread(filename: str | os.PathLike[str], channels: int = 0) -> npt.NDArray[np.uint8]:
    """An array of the shape (width, height, channels). With 0 channels, it has those of the file."""
    if channels and channels not in _MODES:
        raise ValueError(f"channels must be from 0 to 4, but is {channels}")
    pillow = import_extra("PIL.Image", "tools")
    with pillow.open(filename) as picture:
        if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip where it must be scaled
            picture = pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        colours = 1 if pillow.getmodebase(picture.mode) == "L" else 3
        rows = np.array(picture.convert(_MODES[channels or colours + picture.has_transparency_data]))
    return np.atleast_3d(rows)[::-1].swapaxes(0, 1)


def imresize(img: Any, w: int, h: int | None = None) -> npt.NDArray[Any]:
    """Each new pixel takes the old one under its bottom left corner. With no `h`, the result is square."""
    pixels, size = _as_array(img), (w, w if h is None else h)
    if size == pixels.shape[:2]:
        return pixels
    if not all(isinstance(each, int | np.integer) and each > 0 for each in size):
        raise ValueError(f"a width and a height must be positive integers, but got {size}")
    for axis, extent in enumerate(size):
        pixels = pixels.take((np.arange(extent) * (pixels.shape[axis] / extent)).astype(int), axis)
    return pixels


def imshow(img: Any, title: str = "imshow") -> None:
    """Show it in a window until that is closed or Escape is pressed. Under IPython, show it in the notebook."""
    if hasattr(builtins, "get_ipython"):
        importlib.import_module("IPython.display").display(_as_picture(img))
        return
    pixels = _as_array(img)
    with ti.GUI(title, res=pixels.shape[:2]) as gui:
        while gui.running and not gui.get_event(gui.ESCAPE):
            gui.set_image(pixels)
            gui.show()
            if not gui._display:  # nobody could close it
                break
