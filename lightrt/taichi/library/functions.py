"""The functions that Taichi spells or defines differently, in the kernel language."""

import math
from typing import Any

import numpy as np

from lightrt.language import decompositions
from lightrt.language.intrinsics import cast, random, select
from lightrt.language.matrix import Matrix, Vector
from lightrt.language.primitives import address_of, as_unsigned, at_compile_time, bit_cast, inlined, require, typed_like
from lightrt.taichi.snodes import SNode


@inlined
def _as(x: Any, dtype: Any) -> Any:
    return x if dtype is None else cast(x, dtype)


@inlined
def floor(x: Any, dtype: Any = None) -> Any:
    return _as(np.floor(x), dtype)


@inlined
def ceil(x: Any, dtype: Any = None) -> Any:
    return _as(np.ceil(x), dtype)


@inlined
def round(x: Any, dtype: Any = None) -> Any:
    """Halves go away from zero."""
    whole = np.trunc(x)
    return _as(whole + select(x - whole >= 0.5, 1, 0) - select(x - whole <= -0.5, 1, 0), dtype)


@inlined
def rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x)


@inlined
def raw_mod(x1: Any, x2: Any) -> Any:
    """C's remainder, with the sign of x1."""
    return np.fmod(x1, x2)


@inlined
def raw_div(x1: Any, x2: Any) -> Any:
    """C's division: of integers, towards zero."""
    product = x1 * x2
    if isinstance(product.sum() if isinstance(product, Matrix) else product, (float, np.floating)):
        return x1 / x2
    return (x1 - raw_mod(x1, x2)) // x2


@inlined
def bit_shr(x1: Any, x2: Any) -> Any:
    """A shift that brings in zeros, whatever the sign."""
    return typed_like(x1, as_unsigned(x1) >> x2)


@inlined
def zero(x: Any) -> Any:
    return typed_like(x, 0)


@inlined
def one(x: Any) -> Any:
    return typed_like(x, 1)


@inlined
def randn(dt: Any = float) -> Any:
    """A standard normal number, by the method of Box and Muller."""
    return np.sqrt(-2 * np.log(1 - random(dt))) * np.cos(math.tau * random(dt))


@inlined
def sym_eig(A: Any, dt: Any = None) -> Any:
    """Eigenvalues, and eigenvectors as columns: those of a 2x2 matrix descend, and those of a 3x3 ascend."""
    values, vectors = decompositions.sym_eig(A, dt)
    return (values.yx, vectors[:, ::-1]) if A.n == 2 else (values, vectors)


@inlined
def eig(A: Any, dt: Any = None) -> Any:
    """Of a 2x2 matrix: its eigenvalues as rows (real, imaginary), and its eigenvectors as columns of such pairs.

    The greater real part comes first, or else the positive imaginary part.
    """
    require(isinstance(A, Matrix) and A.get_shape() == (2, 2), "eig takes a 2x2 matrix")
    M = A.cast(float if dt is None else dt)
    mean, half_gap = Vector([M.trace() / 2, 0]), (M[0, 0] - M[1, 1]) / 2
    discriminant = half_gap * half_gap + M[0, 1] * M[1, 0]
    root = np.sqrt(abs(discriminant)) * Vector([discriminant >= 0, discriminant < 0])
    vectors = [_eigenvector(M, half_gap, root, 0), _eigenvector(M, half_gap, -root, 1)]
    return Matrix.rows([mean + root, mean - root]), Matrix.cols(vectors)


@inlined
def _eigenvector(M: Any, half_gap: Any, root: Any, axis: int) -> Any:
    """Either column of M less its other eigenvalue is one, unless it is zero. If both are, any axis will do."""
    first, second = Vector([root.x + half_gap, root.y, M[1, 0], 0]), Vector([M[0, 1], 0, root.x - half_gap, root.y])
    column = select(root.y != 0 or first.norm_sqr() >= second.norm_sqr(), first, second)
    return select(column.any(), column, Vector.unit(4, 2 * axis)).normalized()


@inlined
def frexp(x: Any) -> Any:
    """(m, e) with x = m * 2**e and 0.5 <= abs(m) < 1. Of zero, an infinity or a NaN, (x, 0)."""
    wide = cast(x, np.float64)
    lift = select(_exponent_field(wide) == 0, 64, 0)  # so that a subnormal has an exponent to read
    lifted = wide * cast(select(lift > 0, 2.0**64, 1.0), np.float64)
    field = _exponent_field(lifted)
    is_ordinary = (field != 0) & (field != 0x7FF)
    fraction = bit_cast(bit_cast(lifted, np.int64) - ((field - 1022) << 52), np.float64)
    return typed_like(x, select(is_ordinary, fraction, wide)), cast(
        select(is_ordinary, field - 1022 - lift, 0), np.int32
    )


@inlined
def _exponent_field(double: Any) -> Any:
    return (bit_cast(double, np.int64) >> 52) & 0x7FF


@at_compile_time
def static_print(*args: Any) -> None:
    print(*args)


@inlined
def ignored_hint(*fields: Any) -> None:
    """Advice on a GPU's caches, which changes no result."""


@inlined
def assume_in_range(val: Any, base: Any, low: Any, high: Any) -> Any:
    return val


@inlined
def rescale_index(a: Any, b: Any, I: Any) -> Any:  # noqa: E741
    """An index of the field or node `a`, as one of `b`, which covers the same space with other cells."""
    axes = min(len(a.shape), len(b.shape))
    return Vector([_rescaled(I[at], a.shape[at], b.shape[at]) if at < axes else I[at] for at in range(len(I))])


@inlined
def _rescaled(index: Any, extent: Any, other: Any) -> Any:
    return index // (extent // other) if extent > other else index * (other // extent)


@inlined
def get_addr(f: Any, indices: Any) -> Any:
    """The address of an element of a field, which may be given by its `snode`."""
    return address_of(_placed_at(f) if isinstance(f, SNode) else f, indices)


@at_compile_time
def _placed_at(leaf: SNode) -> Any:
    if leaf._kind != "place":
        raise TypeError("only a field has elements, and this node is no field's own")
    return leaf._fields()[0]
