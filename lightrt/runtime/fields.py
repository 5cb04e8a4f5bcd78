"""Only for pickles of release 0.1.0, which name this module. The code is in data/fields.py."""

from lightrt.runtime.data.fields import Field, StructField

__all__ = ["Field", "StructField"]
