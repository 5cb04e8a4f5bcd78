"""A decorated function: its options and annotations, read once, while its surroundings still exist."""

import __future__

import inspect
import sys
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np

from lightrt import _native
from lightrt.compiler import signatures
from lightrt.compiler.dialect import Dialect, NumberAnnotation
from lightrt.compiler.ir.dtypes import SUPPORTED, is_supported
from lightrt.compiler.source import remember_file_of
from lightrt.language import types
from lightrt.language.elements import CompoundType, MatrixType, OpenMatrixType, StructType

Annotation: TypeAlias = (
    NumberAnnotation | MatrixType | StructType | types.ndarray | types.template | tuple["Annotation", ...] | None
)

_ATTRIBUTE = "_lightrt_definition"

#: Counts the kernels that a reload has replaced in place. A batch guards it, since it knows a kernel by its identity.
RELOADS = CellType(0)


@dataclass(frozen=True)
class Definition:
    annotations: Mapping[str, Annotation]  # by parameter, and "return"
    type_names: Mapping[str, object]  # types among the defining function's locals, for annotated locals


#: "taped" is a kernel's twin under `lr.Tape`. The last three are Taichi's: see frontend/derivatives/taichi_fields.py.
DerivativeKind: TypeAlias = Literal["grad", "value_and_grad", "jacobian", "taped", "ti.ad.Tape", "adjoint", "dual"]


@dataclass(frozen=True)
class Derivative:
    kind: DerivativeKind
    of: "Launchable"
    argnums: int | tuple[int, ...]
    memory_budget: int  # in bytes


@dataclass(frozen=True, eq=False)
class Launchable:
    """All that it takes to compile a kernel or a batch."""

    function: FunctionType
    definition: Definition
    dialect: Dialect
    dispatcher: Any = None  # if it is an adopted njit function
    raw: Any = None  # if it is an adopted cupy.RawKernel
    is_vectorized: bool = False  # `function` is applied to each element
    derivative: Derivative | None = None  # if it is derived from another, whose `function` it has

    @property
    def name(self) -> str:
        return f"{self.derivative.kind}({self.derivative.of.name})" if self.derivative else self.function.__qualname__


def signature_of(function: FunctionType, is_vectorized: bool) -> inspect.Signature:
    """That of the kernel which is made from it."""
    signature = signatures.signature(function, follow_wrapped=False)
    if not is_vectorized or any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        return signature
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
    return inspect.Signature([*signature.parameters.values(), out])


def _own(decorated: object, name: str) -> object:
    """`functools.wraps` copies a function's attributes to its wrapper, which is another function all the same."""
    found = _native.own_attribute(decorated, name, None)
    wrapped = _native.own_attribute(decorated, "__wrapped__", None)
    return None if found is _native.own_attribute(wrapped, name, None) else found


def launchable(decorated: object) -> Launchable | None:
    found = _own(decorated, "_launchable")
    return found if isinstance(found, Launchable) else None


def define(function: FunctionType) -> Definition:
    remember_file_of(function)
    # Reading a frame's locals makes it keep a copy of them, so only do it for annotations that are still text.
    is_postponed = function.__code__.co_flags & __future__.annotations.compiler_flag
    as_written = signatures.annotations(function)
    has_text = is_postponed or any(isinstance(each, str) for each in as_written.values())
    defining_locals = _defining_locals(function) if has_text else {}
    defining_locals |= {each.__name__: each for each in getattr(function, "__type_params__", ())}
    annotations = {}
    for name, written in as_written.items():
        try:
            while isinstance(written, str):
                written = eval(written, function.__globals__, defining_locals)
            annotations[name] = read_annotation(written)
        except Exception as error:
            if isinstance(error, NameError) and is_postponed:
                continue  # it is for a type checker, which imports what Python does not
            what = "the result" if name == "return" else f"parameter {name!r}"
            raise TypeError(f"{function.__qualname__}: bad annotation of {what}: {error}") from None
    type_names = {
        k: v for k, v in defining_locals.items() if isinstance(v, type | np.dtype | ModuleType | CompoundType)
    }
    return Definition(annotations, type_names)


def attach(definition: Definition, to: object) -> None:
    setattr(to, _ATTRIBUTE, definition)


def definition_of(decorated: object) -> Definition | None:
    found = _own(decorated, _ATTRIBUTE)
    return found if isinstance(found, Definition) else None


def _defining_locals(function: FunctionType) -> dict[str, Any]:
    """The names that a postponed annotation may use besides globals: those of the enclosing definitions."""
    names: dict[str, Any] = {}
    code = function.__code__
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if any(constant is code for constant in frame.f_code.co_consts):
            code = frame.f_code
            if code.co_name != "<module>" or frame.f_locals is not frame.f_globals:
                names = {**frame.f_locals, **names}
    return names


def read_annotation(written: Any) -> Annotation:
    written = signatures.without_alias(written)
    origin, arguments = typing.get_origin(written), typing.get_args(written)
    if isinstance(written, types.ndarray):
        if isinstance(written.dtype, np.dtype):
            _require_supported(written.dtype)
        return written
    if isinstance(written, types.template | CompoundType) or any(
        written is each for each in (int, float, bool, complex)
    ):
        return typing.cast(Annotation, written)
    if written is types.template:
        return types.template()
    if written is types.ndarray or written is np.ndarray:
        return types.ndarray()
    if origin is np.ndarray or "NDArray" in (getattr(each, "__name__", "") for each in (origin, written)):
        return _read_numpy_alias(arguments)
    if origin is typing.Annotated:
        return read_annotation(arguments[0])
    if type(written) in (tuple, list) or (origin is tuple and Ellipsis not in arguments):
        return tuple(map(read_annotation, arguments if origin else written))
    if isinstance(written, np.dtype) or _is_concrete_scalar_type(written):
        return _require_supported(np.dtype(written))
    if written is None or origin is not None or inspect.isclass(written) or _is_typing_construct(written):
        return None  # a hint for a type checker, which tells the compiler nothing
    raise TypeError(f"{written!r} is not a type")


def _is_typing_construct(written: object) -> bool:
    return type(written).__module__ in ("typing", "typing_extensions")


def _is_concrete_scalar_type(written: object) -> bool:
    """One of numpy's, or one of Taichi's, which equals numpy's."""
    return isinstance(written, type) and written in np.sctypeDict.values()


def _read_numpy_alias(arguments: tuple[Any, ...]) -> types.ndarray:
    """NDArray[t], which is np.ndarray[shape, np.dtype[t]]."""
    element = arguments[-1] if arguments else None
    if typing.get_origin(element) is np.dtype:
        element = typing.get_args(element)[0]
    extents = typing.get_args(arguments[0]) if len(arguments) == 2 else ()
    return types.ndarray(
        _require_supported(np.dtype(element)) if _is_concrete_scalar_type(element) else None,
        len(extents) if extents and Ellipsis not in extents else None,
    )


def _require_supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if not is_supported(dtype):
        raise TypeError(f"{dtype} is not supported; use {SUPPORTED}")
    return dtype


def accepts(annotation: types.ndarray, dtype: np.dtype[Any], ndim: int, element_shape: tuple[int, ...] = ()) -> bool:
    """`ndim` counts every axis in memory. `element_shape` is that of an array which knows its elements for vectors."""
    wanted = annotation.dtype
    if not isinstance(wanted, MatrixType | OpenMatrixType):
        fits = wanted is None or (wanted == dtype and not element_shape)
        return fits and annotation.ndim in (None, ndim - len(element_shape))
    if isinstance(wanted.dtype, type):  # vectors of `float` may be of either width
        fits = np.dtype(wanted.dtype).kind == dtype.kind
    else:
        fits = dtype.kind != "c" if wanted.dtype is None else wanted.dtype == dtype
    rank = len(wanted.shape)
    fits = fits and len(element_shape) in (0, rank) and ndim >= rank and annotation.ndim in (None, ndim - rank)
    return fits and all(size in (None, given) for size, given in zip(wanted.shape, element_shape, strict=False))


def describe_annotation(annotation: types.ndarray) -> str:
    rank = "" if annotation.ndim is None else f"{annotation.ndim}-D "
    described = f"{rank}{'' if annotation.dtype is None else f'{annotation.dtype} '}array"
    return f"{'an' if described[0] in 'ai' else 'a'} {described}"
