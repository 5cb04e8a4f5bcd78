"""Vectors, matrices and structs whose fields follow `ti.init`."""

import inspect
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from lightrt.compiler.signatures import without_alias
from lightrt.language import elements, matrix, structs
from lightrt.language.elements import Shape
from lightrt.taichi import fields, settings
from lightrt.taichi.primitive_types import to_taichi_type


class _Allocating:
    def field(self, *args: Any, **options: Any) -> Any:
        return fields.field(self, *args, **options)

    def ndarray(self, shape: Shape, **options: Any) -> Any:
        return fields.ndarray(self, shape, **options)


class MatrixType(_Allocating, elements.MatrixType):
    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __call__(self, *parts: Any) -> Any:
        """`float` is the default type here too."""
        made = super().__call__(*parts)
        return made.cast(settings.resolved(float)) if self.dtype is float else made

    def get_shape(self) -> tuple[int, ...]:
        return self.shape

    def to_string(self) -> str:
        dtype = to_taichi_type(settings.resolved(self.dtype))
        return f"{'Vector' if self.ndim == 1 else 'Matrix'}Type[{','.join(map(str, self.shape))}, {dtype}]"


class UnsignedType(MatrixType):
    """`uvec2` and its kin, which are as wide as `int` is when they are used."""

    dtype = property(lambda self: settings.resolved(settings.cfg.default_up), lambda self, given: None)

    @classmethod
    def _from_pickle(cls, shape: tuple[int, ...], dtype: object) -> elements.MatrixType:
        return cls._of(shape, None)


class StructType(_Allocating, elements.StructType):
    pass


class _SameInstances(type):
    """These classes only add ways to allocate. Their values are those of the class that they derive from."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__mro__[1])


class Matrix(matrix.Matrix, metaclass=_SameInstances):
    __module__ = "lightrt.taichi"

    @staticmethod
    def field(n: int, m: int, dtype: Any, *args: Any, ndim: int | None = None, **options: Any) -> Any:
        return MatrixType._of((n,) if ndim == 1 else (n, m), dtype).field(*args, **options)

    @staticmethod
    def ndarray(n: int, m: int, dtype: Any, shape: Shape, needs_grad: bool = False) -> Any:
        return fields.ndarray(MatrixType._of((n, m), dtype), shape, needs_grad)


class Vector(matrix.Vector, metaclass=_SameInstances):
    __module__ = "lightrt.taichi"

    @staticmethod
    def field(n: int, dtype: Any, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        return MatrixType._of((n,), dtype).field(*args, **options)

    @staticmethod
    def ndarray(n: int, dtype: Any, shape: Shape, needs_grad: bool = False) -> Any:  # type: ignore[override]
        return fields.ndarray(MatrixType._of((n,), dtype), shape, needs_grad)


class Struct(structs.Struct, metaclass=_SameInstances):
    __module__ = "lightrt.taichi"

    @staticmethod
    def field(members: Mapping[str, Any], *args: Any, **options: Any) -> Any:
        """The methods, if there are any, may also come before the shape."""
        if args and (args[0] is None or isinstance(args[0], Mapping)):
            options["methods"], *rest = args
            args = tuple(rest)
        return StructType._of(members, options.pop("methods", None)).field(*args, **options)


def dataclass(cls: type) -> elements.StructType:
    """The struct type with the annotated members and the methods of a class."""
    members = {name: without_alias(each) for name, each in inspect.get_annotations(cls, eval_str=True).items()}
    if defaults := members.keys() & vars(cls).keys():
        raise TypeError(
            f"{cls.__qualname__}: the member {min(defaults)!r} cannot have a default; members start at zero"
        )
    functions = {name: each for name, each in vars(cls).items() if isinstance(each, FunctionType)}
    functions.pop("__annotate_func__", None)  # from Python 3.14 this computes the annotations
    return StructType._of(members, functions)
