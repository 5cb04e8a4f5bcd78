"""The one private module that pickles of data may name, so that every other module is free to move.

A pickle finds a class by its module and name. An object of a private class is therefore pickled as a call of `load`,
with a fixed tag in place of its class. These are stored formats, and must stay readable for good:

- this module's path, and `load`;
- each tag in `_CLASSES`. When a class moves or is renamed, change only the right side of its row;
- the arguments of each class's `_from_pickle`, and the field names of each `Record`. A new one needs a default.

Release 0.1.0 had no such module, and its pickles name private ones. tests/release/fixtures/README.md lists those names.
"""

import functools
import importlib
from typing import Any, Self

#: Each tag's class, as text, so that loading a pickle imports only what it holds.
_CLASSES = {
    "Arch": "lightrt.runtime.data.devices:Arch",
    "Field": "lightrt.runtime.data.fields:Field",
    "StructField": "lightrt.runtime.data.fields:StructField",
    "Index": "lightrt.language.matrix:Index",
    "MatrixType": "lightrt.language.elements:MatrixType",
    "OpenMatrixType": "lightrt.language.elements:OpenMatrixType",
    "StructType": "lightrt.language.elements:StructType",
    "types.ndarray": "lightrt.language.types:ndarray",
    "types.template": "lightrt.language.types:template",
    "taichi.MatrixType": "lightrt.taichi.compounds:MatrixType",
    "taichi.UnsignedType": "lightrt.taichi.compounds:UnsignedType",
    "taichi.StructType": "lightrt.taichi.compounds:StructType",
    "taichi.StructField": "lightrt.taichi.fields:StructField",
    "OverheadReport": "lightrt.profiling.overhead:OverheadReport",
    "KernelReport": "lightrt.profiling.figures:KernelReport",
    "SpecializationReport": "lightrt.profiling.figures:SpecializationReport",
    "BatchedReport": "lightrt.profiling.figures:BatchedReport",
    "LibraryCallReport": "lightrt.profiling.figures:LibraryCallReport",
    "Clock": "lightrt.profiling.figures:Clock",
    "SerialLoop": "lightrt.profiling.records:SerialLoop",
    "ArrayLine": "lightrt.profiling.records:ArrayLine",
    "CallingLoop": "lightrt.profiling.callers:CallingLoop",
    "CompileReport": "lightrt.profiling.compiles:CompileReport",
    "Compile": "lightrt.profiling.compiles:Compile",
    "PassReport": "lightrt.profiling.compiles:PassReport",
}
_TAGS = {path: tag for tag, path in _CLASSES.items()}


def reduced(kind: type, *contents: Any) -> tuple[Any, ...]:
    """The `__reduce__` value that loads as `kind._from_pickle(*contents)`.

    A class with no tag is pickled as itself, which suits a public class and a user's subclass.
    """
    return load, (_TAGS.get(f"{kind.__module__}:{kind.__qualname__}", kind), *contents)


def load(kind: Any, *contents: Any) -> Any:
    """What a pickle calls. `kind` is a tag or a class."""
    return (_class_of(kind) if isinstance(kind, str) else kind)._from_pickle(*contents)


@functools.cache
def _class_of(tag: str) -> Any:
    if tag not in _CLASSES:
        raise ValueError(f"this pickle holds a {tag!r}, which this version of lightrt does not know; upgrade lightrt")
    module, name = _CLASSES[tag].split(":")
    return getattr(importlib.import_module(module), name)


class Record:
    """The base of a dataclass that is pickled as its fields, by name. Each subclass needs a row in `_CLASSES`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self), vars(self))

    @classmethod
    def _from_pickle(cls, fields: dict[str, Any]) -> Self:
        """A field that is newer than the pickle reads as its default, which a dataclass keeps on the class."""
        made = object.__new__(cls)
        vars(made).update(fields)
        return made
