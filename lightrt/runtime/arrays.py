"""Only for pickles of release 0.1.0, which name this module. The code is in data/arrays.py."""

from lightrt.runtime.data.arrays import _holding

__all__ = ["_holding"]
