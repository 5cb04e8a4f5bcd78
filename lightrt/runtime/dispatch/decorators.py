"""`@kernel`, `@batch`, `@vectorize` and `@func`."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack, overload

import numpy as np
import numpy.typing as npt

from lightrt.compiler import ir
from lightrt.compiler.definition import attach, define
from lightrt.compiler.dialect import BATCH_RULES, Dialect
from lightrt.compiler.foreign import is_foreign
from lightrt.runtime.dispatch.kernel import Kernel
from lightrt.runtime.dispatch.vectorized import Vectorized
from lightrt.runtime.interop import raw_kernels

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    check_bounds: bool
    fast_math: bool
    parallel: bool
    cache: bool
    strict: bool
    default_fp: npt.DTypeLike
    default_ip: npt.DTypeLike


@overload
def kernel(function: Callable[P, R], /, **options: Unpack[Options]) -> Kernel[P, R]: ...
@overload
def kernel(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...


def kernel(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Compile a function for each kind of argument that it meets, and launch it for the price of a Python call.

    check_bounds (True): raise IndexError for an index out of range.
    fast_math (False): let float operations be reordered, fused and approximated.
    parallel (True): share loops among threads when that is safe and pays.
    cache (True): keep the compiled code on disk, for later processes.
    strict (False): refuse a library call, and a function that would go to numba.
    default_fp, default_ip (64-bit): what `float` and `int` mean.

    A `numba.njit` function keeps numba's language, options and meaning, and takes none of these. Nor does a
    `cupy.RawKernel`, which is still called with `(grid, block, args)`.
    """
    dialect = _dialect(options)
    if function is None:
        return functools.partial(kernel, **options)
    if isinstance(function, Kernel):
        function = getattr(function, "__wrapped__", function)
    if is_foreign(function):
        if options:
            raise TypeError(f"{function.__qualname__} is an njit function, so give its options to numba.njit")
    elif raw_kernels.is_raw_kernel(function):
        if options:
            raise TypeError(f"{function.name} is a RawKernel, so give its options to cupy.RawKernel")
    else:
        require_function("kernel", function)
    return Kernel(function, dialect)


@overload
def batch(function: Callable[P, R], /, *, strict: bool = ...) -> Kernel[P, R]: ...
@overload
def batch(*, strict: bool = ...) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def batch(function: Any = None, /, *, strict: bool = False) -> Any:
    """Compile a function with Python's rules, so that it runs natively with the kernels that it launches.

    It may hold whatever a kernel may, and is never given to numba.
    With `strict`, every kernel that it launches is compiled as if that had `strict=True`.
    """
    dialect = replace(_dialect({"strict": strict}), rules=BATCH_RULES, build=ir.BuildOptions(is_batch=True))
    if function is None:
        return functools.partial(batch, strict=strict)
    return Kernel(require_function("batch", function), dialect)


@overload
def vectorize(function: Callable[..., Any], /, **options: Unpack[Options]) -> Kernel[..., Any]: ...
@overload
def vectorize(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Kernel[..., Any]]: ...
def vectorize(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Make a kernel that applies a function of numbers to each element of its arguments, as they broadcast.

    It returns a new array, or fills the one given as `out=`. The options are those of `kernel`.
    """
    dialect = _dialect(options)
    if function is None:
        return functools.partial(vectorize, **options)
    return Vectorized(require_function("vectorize", function), dialect)


def func(function: F) -> F:
    """Mark a helper of kernels. It stays an ordinary Python function.

    Any function can be a helper. This one's annotations are applied, and its source is kept as it is now.
    """
    if not is_foreign(function):
        attach(define(require_function("func", function)), to=function)
    return function


def data_oriented(cls: F) -> F:
    """Any class may have kernels and batches for methods, so this changes nothing. Taichi needs it."""
    return cls


def require_function(decorator: str, function: object) -> FunctionType:
    if not isinstance(function, FunctionType):
        raise TypeError(f"lightrt.{decorator} expects a function defined with `def` or `lambda`, but got {function!r}")
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__qualname__}: lightrt.{decorator} cannot compile a generator or a coroutine")
    return function


def _dialect(options: Options) -> Dialect:
    chosen: dict[str, Any] = dict(options)
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"lightrt.kernel has no option {name!r}; it has {', '.join(Options.__annotations__)}")
        if name.startswith("default_"):
            allowed = ("float32", "float64") if name == "default_fp" else ("int32", "int64")
            dtype = chosen[name] = np.dtype(chosen[name])
            if str(dtype) not in allowed:
                raise ValueError(f"{name} must be {' or '.join(allowed)}, but is {dtype}")
        elif not isinstance(value, bool):
            raise TypeError(f"{name} must be True or False, but is {value!r}")
    build = {name: chosen.pop(name) for name in ("fast_math", "parallel", "cache") if name in chosen}
    return Dialect(build=ir.BuildOptions(**build), **chosen)
