"""The formats of C's `printf`, which are those of a Taichi kernel's f-strings."""

import re
import string
from typing import Any

import numpy as np

from lightrt.language.components import Components

#: Flags, width and precision; a length, which says nothing here; and the conversion, which may be left out.
_SPECIFICATION = re.compile(r"([-+ #0]*\d*(?:\.\d*)?)(?:hh?|ll?|L)?([diuoxXeEfFgG]?)")


class Float32(float):
    """A printed float32. With no format it has only the digits that tell it from its neighbours, in a list too."""

    def __repr__(self) -> str:
        return str(np.float32(self))


class _PrintfFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        """A format applies to each component. One that C lacks, or that does not fit the value, is left to Python."""
        if format_spec and isinstance(value, Components):
            return f"[{', '.join(self.format_field(each, format_spec) for each in value)}]"
        is_real = isinstance(value, float | np.floating)
        if format_spec and (is_real or isinstance(value, int)) and (parts := _SPECIFICATION.fullmatch(format_spec)):
            conversion = parts[2] or ("f" if is_real else "d")
            if not (is_real and conversion in "diuoxX"):
                return str(f"%{parts[1]}{conversion}" % value)
        return format(value, format_spec)


PRINTF = _PrintfFormatter()
