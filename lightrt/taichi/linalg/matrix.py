"""`SparseMatrix`, and the vectors that it works on. Whatever device the fields are on, a matrix is on the host."""

import numbers
import os
import warnings
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from lightrt.runtime.data.fields import Field
from lightrt.taichi import fields, settings
from lightrt.taichi.extras import import_extra
from lightrt.taichi.primitive_types import to_taichi_type


def scipy_sparse() -> Any:
    return import_extra("scipy.sparse", "linalg")


def float_dtype(dtype: Any) -> Any:
    """`ti.f32` or `ti.f64`."""
    resolved = settings.resolved(dtype)
    if resolved not in (np.float32, np.float64):
        raise TypeError(f"ti.linalg computes in f32 or f64, but got {resolved}")
    return to_taichi_type(resolved)


def require_storage_format(name: str) -> None:
    """The choice changes no result, so every matrix is stored by columns, as the factorisations need it."""
    if name not in ("col_major", "row_major"):
        raise ValueError(f"storage_format must be 'col_major' or 'row_major', but is {name!r}")


def from_triplets(rows: Any, columns: Any, values: Any, shape: tuple[int, int]) -> Any:
    """Values at the same place are summed."""
    try:
        return scipy_sparse().coo_array((values, (rows, columns)), shape).tocsc()
    except ValueError:  # scipy does not say which entry it has refused
        outside = np.flatnonzero((rows < 0) | (rows >= shape[0]) | (columns < 0) | (columns >= shape[1]))
        if not len(outside):
            raise
    raise IndexError(f"the entry [{rows[outside[0]]}, {columns[outside[0]]}] is outside a matrix of shape {shape}")


def read_vector(given: object, length: int, dtype: Any) -> npt.NDArray[Any]:
    """A field, an ndarray or a numpy array, as a 1-D numpy array. A single column counts as a vector."""
    if not isinstance(given, Field | np.ndarray):
        raise TypeError(f"expected a field, an ndarray or a numpy array, but got {type(given).__name__}")
    values = given._on_host(given._array) if isinstance(given, Field) else given
    if values.shape not in ((length,), (length, 1)):
        raise ValueError(f"expected a vector of {length} numbers, but got the shape {values.shape}")
    return np.asarray(values, dtype).reshape(length)


def is_ndarray(given: object) -> bool:
    """Taichi's ndarray is a field whose shape is not compiled into kernels."""
    return isinstance(given, Field) and given._form.extents is None


def answer_to(given: object, values: npt.NDArray[Any]) -> Any:
    """As in Taichi, an ndarray is answered with an ndarray, and a field or a numpy array with a numpy array."""
    if not is_ndarray(given):
        return values
    answer = fields.ndarray(values.dtype, len(values))
    answer.from_numpy(values)
    return answer


class SparseMatrix:
    """An n by m matrix of zeros, or one that holds the scipy matrix `sm`. `matrix` is its `scipy.sparse.csc_array`."""

    __array_ufunc__ = None  # so that `np.float32(2) * matrix` comes to __rmul__

    def __init__(
        self,
        n: int | None = None,
        m: int | None = None,
        sm: Any = None,
        dtype: Any = np.float32,
        storage_format: str = "col_major",
    ) -> None:
        require_storage_format(storage_format)
        self.matrix = scipy_sparse().csc_array((n, m or n), dtype=float_dtype(dtype)) if sm is None else sm.tocsc()

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.m

    @property
    def n(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def m(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def dtype(self) -> Any:
        return to_taichi_type(self.matrix.dtype)

    def __add__(self, other: "SparseMatrix") -> "SparseMatrix":
        return SparseMatrix(sm=self.matrix + self._of_same_shape(other))

    def __sub__(self, other: "SparseMatrix") -> "SparseMatrix":
        return SparseMatrix(sm=self.matrix - self._of_same_shape(other))

    def __iadd__(self, other: "SparseMatrix") -> Self:
        self.matrix = (self + other).matrix
        return self

    def __isub__(self, other: "SparseMatrix") -> Self:
        self.matrix = (self - other).matrix
        return self

    def __mul__(self, other: "float | SparseMatrix") -> "SparseMatrix":
        """By a number, or element by element."""
        if isinstance(other, numbers.Real):
            return SparseMatrix(sm=self.matrix * self.dtype(other))
        return SparseMatrix(sm=self.matrix.multiply(self._of_same_shape(other)))

    __rmul__ = __mul__

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, SparseMatrix):
            return answer_to(other, self.matrix @ read_vector(other, self.m, self.dtype))
        if self.m != other.n:
            raise ValueError(f"matrices of the shapes {self.shape} and {other.shape} cannot be multiplied")
        return SparseMatrix(sm=self.matrix @ other.matrix)

    def transpose(self) -> "SparseMatrix":
        return SparseMatrix(sm=self.matrix.T)

    def __getitem__(self, indices: tuple[int, int]) -> float:
        return float(self.matrix[indices[0], indices[1]])

    def __setitem__(self, indices: tuple[int, int], value: float) -> None:
        # scipy would advise another format for a new entry, which a Taichi program cannot choose.
        with warnings.catch_warnings(action="ignore", category=scipy_sparse().SparseEfficiencyWarning):
            self.matrix[indices[0], indices[1]] = value

    def __repr__(self) -> str:
        rows = [[f"{value:.4g}" for value in row] for row in self.matrix.toarray().tolist()]
        width = max((len(text) for row in rows for text in row), default=0)
        return "\n".join(f"[{', '.join(text.rjust(width) for text in row)}]" for row in rows)

    def build_from_ndarray(self, ndarray: Field) -> None:
        """Replace the entries. The numbers of `ndarray` are read in threes: a row, a column and a value."""
        if not isinstance(ndarray, Field):
            raise TypeError(f"expected an ndarray of triplets, but got {type(ndarray).__name__}")
        flat = ndarray.to_numpy().ravel()
        if len(flat) % 3:
            raise ValueError(f"an ndarray of {len(flat)} numbers does not divide into triplets")
        rows, columns, values = flat.reshape(-1, 3).T
        self.matrix = from_triplets(rows.astype(int), columns.astype(int), values.astype(self.dtype), self.shape)

    def mmwrite(self, filename: str | os.PathLike[str]) -> None:
        """Write it in the Matrix Market format."""
        with open(filename, "wb") as file:  # given a name, scipy would add .mtx to it
            import_extra("scipy.io", "linalg").mmwrite(file, self.matrix, symmetry="general")

    def _of_same_shape(self, other: object) -> Any:
        if not isinstance(other, SparseMatrix):
            raise TypeError(f"expected a SparseMatrix, but got {type(other).__name__}")
        if other.shape != self.shape:
            raise ValueError(f"matrices of the shapes {self.shape} and {other.shape} do not match")
        return other.matrix
