"""`taichi.examples.patterns`."""

from typing import Any

from lightrt.language.primitives import inlined

__all__ = ["taichi_logo"]


@inlined
def taichi_logo(pos: Any, scale: float = 1 / 1.11) -> Any:
    """The yin-yang symbol in the unit square: 0 where it has ink, and 1 elsewhere."""
    p = (pos - 0.5) / scale
    from_centre = p.norm_sqr()
    from_eye = p[0] ** 2 + (abs(p[1]) - 0.25) ** 2  # the nearer of the two
    has_ink = p[0] < 0
    if from_centre > 0.495**2:
        has_ink = from_centre <= 0.52**2
    elif from_eye <= 0.25**2:
        has_ink = (p[1] > 0) == (from_eye > 0.08**2)
    return 0 if has_ink else 1
