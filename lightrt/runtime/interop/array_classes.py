"""Which subclasses of numpy's and cupy's arrays the launcher may take for plain memory."""

import sys

import numpy as np

from lightrt.language.storage import is_cupy


def is_plain_array(kind: type) -> bool:
    """Whether indexing it gives what its memory holds: true of memmap and recarray, not of matrix or MaskedArray."""
    plain: tuple[type, ...] = (np.ndarray, np.memmap, np.recarray)
    if is_cupy(kind):
        from lightrt.backends.cuda import cupy_access

        cupy_access.connect_arrays()
        plain = sys.modules["cupy"].ndarray.__mro__
    overriding = (each for each in kind.__mro__ if "__getitem__" in vars(each) or "__setitem__" in vars(each))
    return issubclass(kind, plain[0]) and all(each in plain for each in overriding)
