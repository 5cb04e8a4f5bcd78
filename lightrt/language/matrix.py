"""`Vector` and `Matrix`. The methods marked `inlined` are in the kernel language, and so serve kernels too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from lightrt._stored import reduced
from lightrt.language.components import Components, shape_of, spread, unified
from lightrt.language.elements import MatrixType, Shape, converted, number_type
from lightrt.language.primitives import inlined, require, total


class Matrix(Components):
    """A small matrix, from a list of rows; or, from a list of numbers, a Vector. `dt` converts the components.

    Operators work component by component, and `@` is the matrix product.
    """

    __module__ = "lightrt"

    def __new__(cls, arr: Any, dt: Any = None) -> Any:
        rows = arr if hasattr(arr, "__len__") else list(arr)
        shape = shape_of(rows)
        if len(shape) not in (1, 2):
            raise ValueError(f"expected a list of numbers or a list of rows, but got the shape {shape}")
        return assembled(
            shape, (converted(each, None if dt is None else number_type(dt)) for each in spread(rows, shape))
        )

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.to_list(),)

    def _rebuilt(self, shape: tuple[int, ...], entries: Iterable[Any]) -> Any:
        return assembled(shape, entries)

    # Arrays

    @staticmethod
    def field(n: int, m: int, dtype: Any, shape: Shape, offset: Shape | None = None) -> Any:
        """A zeroed array of n by m matrices."""
        return MatrixType._of((n, m), dtype).field(shape, offset)

    @staticmethod
    def ndarray(n: int, m: int, dtype: Any, shape: Shape) -> Any:
        """A zeroed array of n by m matrices."""
        return MatrixType._of((n, m), dtype).ndarray(shape)

    # Construction

    @staticmethod
    @inlined
    def zero(dt: Any, n: int, m: int | None = None) -> Any:
        return _filled(0, dt, n, m)

    @staticmethod
    @inlined
    def one(dt: Any, n: int, m: int | None = None) -> Any:
        return _filled(1, dt, n, m)

    @staticmethod
    @inlined
    def unit(n: int, i: int, dt: Any = int) -> Any:
        """The vector whose component i is one."""
        return Vector([k == i for k in range(n)], dt)

    @staticmethod
    @inlined
    def identity(dt: Any, n: int) -> Any:
        return Matrix([[i == j for j in range(n)] for i in range(n)], dt)

    @staticmethod
    @inlined
    def diag(dim: int, val: Any) -> Any:
        """`val` all along the diagonal."""
        return Matrix([[val if i == j else 0 for j in range(dim)] for i in range(dim)])

    @staticmethod
    @inlined
    def rows(rows: Any) -> Any:
        return Matrix(rows)

    @staticmethod
    @inlined
    def cols(cols: Any) -> Any:
        return Matrix(cols).transpose()

    @inlined
    def cast(self, dtype: Any) -> Any:
        return Matrix(self, dtype)

    @inlined
    def get_shape(self) -> Any:
        return (self.n,) if self.ndim == 1 else (self.n, self.m)

    # Reductions

    @inlined
    def sum(self) -> Any:
        return total(_numbers(self))

    @inlined
    def min(self) -> Any:
        return min(_numbers(self))

    @inlined
    def max(self) -> Any:
        return max(_numbers(self))

    @inlined
    def any(self) -> Any:
        return any(_numbers(self))

    @inlined
    def all(self) -> Any:
        return all(_numbers(self))

    @inlined
    def norm_sqr(self) -> Any:
        return total(_numbers(self * self))

    @inlined
    def norm(self, eps: Any = None) -> Any:
        """The Euclidean length. `eps` is added under the root."""
        return np.sqrt(self.norm_sqr() if eps is None else self.norm_sqr() + eps)

    @inlined
    def norm_inv(self, eps: Any = None) -> Any:
        return 1 / self.norm(eps)

    @inlined
    def normalized(self, eps: Any = None) -> Any:
        """Divided by its length, plus `eps`."""
        return self / (self.norm() if eps is None else self.norm() + eps)

    # Products

    @inlined
    def dot(self, other: Any) -> Any:
        require(self.ndim == 1, "dot takes two vectors; for matrices use @")
        return total(self * Vector(other))

    @inlined
    def cross(self, other: Any) -> Any:
        """Of two 3-vectors a vector, and of two 2-vectors a number."""
        a, b = self, Vector(other)
        require(a.ndim == b.ndim == 1 and a.n == b.n and a.n in (2, 3), "cross takes two 2-vectors or two 3-vectors")
        if a.n == 2:
            return a[0] * b[1] - a[1] * b[0]
        return a.yzx * b.zxy - a.zxy * b.yzx

    @inlined
    def outer_product(self, other: Any) -> Any:
        require(self.ndim == 1 and Vector(other).ndim == 1, "outer_product takes two vectors")
        return Matrix([component * Vector(other) for component in self])

    @inlined
    def __matmul__(self, other: Any) -> Any:
        require(isinstance(other, Matrix), "@ takes vectors and matrices")
        require((self.n if self.ndim == 1 else self.m) == other.n, "the inner sizes of this product do not match")
        if self.ndim == 1:
            return total([self[k] * other[k] for k in range(self.n)])
        if other.ndim == 1:
            return Vector([total(row * other) for row in self])
        return Matrix([total([row[k] * other[k] for k in range(self.m)]) for row in self])

    # Matrices

    @inlined
    def transpose(self) -> Any:
        require(self.ndim == 2, "a vector has no transpose; use outer_product or dot")
        return Matrix([self[:, j] for j in range(self.m)])

    @inlined
    def trace(self) -> Any:
        require(self.ndim == 2 and self.n == self.m, "only a square matrix has a trace")
        return total([self[i, i] for i in range(self.n)])

    @inlined
    def determinant(self) -> Any:
        require(self.ndim == 2 and self.n == self.m <= 4, "determinant takes a square matrix of at most 4 rows")
        if self.n == 1:
            return self[0, 0]
        if self.n == 2:
            return self[0].cross(self[1])
        if self.n == 3:
            return self[0].dot(self[1].cross(self[2]))
        return total([self[0, j] * _cofactor(self, 0, j) for j in range(4)])

    @inlined
    def inverse(self) -> Any:
        """By cofactors. That of a singular matrix holds infinities or NaNs."""
        require(self.ndim == 2 and self.n == self.m <= 4, "inverse takes a square matrix of at most 4 rows")
        cofactors = Matrix([[_cofactor(self, i, j) for j in range(self.n)] for i in range(self.n)])
        return cofactors.transpose() * np.divide(1.0, self[0].dot(cofactors[0]))


class Vector(Matrix):
    """A small vector, from a list of numbers. `v.x`, `v.rgb` and `v.zyx` name its components."""

    __module__ = "lightrt"

    @staticmethod
    def field(n: int, dtype: Any, shape: Shape, offset: Shape | None = None) -> Any:  # type: ignore[override]
        """A zeroed array of n-vectors."""
        return MatrixType._of((n,), dtype).field(shape, offset)

    @staticmethod
    def ndarray(n: int, dtype: Any, shape: Shape) -> Any:  # type: ignore[override]
        """A zeroed array of n-vectors."""
        return MatrixType._of((n,), dtype).ndarray(shape)


class Index(Vector, tuple[int, ...]):
    """What `grouped` yields in plain Python. It is a tuple too, since numpy takes nothing else for one subscript."""

    def __new__(cls, indices: Iterable[int]) -> Any:
        index = tuple.__new__(cls, indices)
        index._entries = list(tuple.__iter__(index))
        index._shape = (len(index._entries),)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(type(self), self._entries)

    @classmethod
    def _from_pickle(cls, indices: list[int]) -> Any:
        return cls(indices)

    def _rebuilt(self, shape: tuple[int, ...], entries: Iterable[Any]) -> Any:
        result = assembled(shape, entries)
        return Index(result) if all(type(each) is int for each in result._entries) else result

    def _put(self, at: int, number: Any) -> None:
        raise TypeError("an index cannot be changed outside a kernel; copy it with Vector(index)")


def assembled(shape: tuple[int, ...], entries: Iterable[Any]) -> Matrix:
    matrix = object.__new__(Vector if len(shape) == 1 else Matrix)
    vars(matrix).update(_shape=shape, _entries=unified(list(entries)), _columns=shape[-1])
    return matrix


@inlined
def _filled(value: int, dt: Any, n: int, m: int | None) -> Any:
    return Matrix((value if m is None else (value,) * m,) * n, dt)


@inlined
def _numbers(matrix: Any) -> Any:
    return matrix if matrix.ndim == 1 else [number for row in matrix for number in row]


@inlined
def _cofactor(matrix: Any, row: int, column: int) -> Any:
    if matrix.n == 1:
        return 1
    others = range(matrix.n)
    minor = Matrix([[matrix[i, j] for j in others if j != column] for i in others if i != row])
    return -minor.determinant() if (row + column) % 2 else minor.determinant()
