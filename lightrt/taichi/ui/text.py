"""Text as masks, in the font that comes with Pillow."""

import functools
from typing import Any

import numpy as np

from lightrt.taichi.extras import import_extra
from lightrt.taichi.ui.arrays import Array

#: As fractions of a font size, which in Taichi is the height of a line.
_EM, _BASELINE, _CELL, _SPACE = 0.865, 0.82, 1.1, 0.24


def mask_of(line: str, size: int) -> Array:
    """Opacities, with the axes of a picture. A line is its letters' columns end to end, so no letter is drawn twice."""
    columns = b"".join([_letter(each, size) for each in line])
    return np.frombuffer(columns, np.uint8).reshape(-1, _height(size))


def _height(size: int) -> int:
    return int(size * _CELL) + 1


@functools.lru_cache(16)
def _font(size: int) -> Any:
    return import_extra("PIL.ImageFont", "gui").load_default(size * _EM)


@functools.lru_cache(2048)
def _letter(letter: str, size: int) -> bytes:
    font = _font(size)
    left, _, right, _ = font.getbbox(letter)
    width = int(size * _SPACE) + 1 if letter == " " else right - left
    cell = import_extra("PIL.Image", "gui").new("L", (width, _height(size)))
    import_extra("PIL.ImageDraw", "gui").Draw(cell).text((-left, round(size * _BASELINE)), letter, 255, font, "ls")
    return np.asarray(cell)[::-1].T.tobytes()
