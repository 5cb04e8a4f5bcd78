"""Direct and iterative solvers for a `SparseMatrix`."""

import warnings
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt.runtime.data.fields import Field
from lightrt.taichi.extras import import_extra
from lightrt.taichi.linalg.matrix import SparseMatrix, answer_to, float_dtype, read_vector, scipy_sparse

# SuperLU's options. A simulation's matrix has narrow supernodes, for which the default panel of 20 columns is slower.
_GENERAL: dict[str, Any] = {"ColPerm": "COLAMD", "PanelSize": 4}
# With its pivots taken from the diagonal, the LU of a symmetric matrix is its L and D L^T.
_SYMMETRIC = _GENERAL | {"ColPerm": "MMD_AT_PLUS_A", "DiagPivotThresh": 0.0, "SymmetricMode": True}
_OPTIONS = {"LLT": _SYMMETRIC, "LDLT": _SYMMETRIC, "LU": _GENERAL}


def _scipy_linalg() -> Any:
    return import_extra("scipy.sparse.linalg", "linalg")


def _square(matrix: object) -> Any:
    """Its scipy matrix, with sorted indices, so that equal patterns are equal arrays."""
    if not isinstance(matrix, SparseMatrix):
        raise TypeError(f"expected a SparseMatrix, but got {type(matrix).__name__}")
    if matrix.n != matrix.m:
        raise ValueError(f"a solver needs a square matrix, but got one of shape {matrix.shape}")
    matrix.matrix.sum_duplicates()
    return matrix.matrix


class _Layout:
    """Turns any matrix of one pattern into the matrix that SuperLU is given, by one gather of its values.

    Row and column i move to `positions[i]`. For a symmetric solver the lower triangle stands for both, as in Taichi.
    """

    def __init__(self, matrix: Any, is_symmetric: bool, positions: npt.NDArray[Any] | None = None) -> None:
        size = matrix.shape[0]
        self.is_reordered = positions is not None
        self.positions = np.arange(size) if positions is None else positions
        self._pattern = matrix.indptr.copy(), matrix.indices.copy()
        rows, columns = matrix.indices, np.arange(size).repeat(np.diff(matrix.indptr))
        sources = np.arange(len(rows))
        if is_symmetric:
            lower, mirrored = sources[rows >= columns], sources[rows > columns]
            sources = np.concatenate([lower, mirrored])
            rows, columns = (np.concatenate([a[lower], b[mirrored]]) for a, b in ((rows, columns), (columns, rows)))
        rows, columns = self.positions[rows], self.positions[columns]
        by_column = np.argsort(columns.astype(np.int64) * size + rows)
        starts = columns[by_column].searchsorted(np.arange(size + 1))
        self._sources = sources[by_column]
        self._structure = rows[by_column].astype(np.int32), starts.astype(np.int32)

    def fits(self, matrix: Any) -> bool:
        return all(map(np.array_equal, self._pattern, (matrix.indptr, matrix.indices)))

    def apply(self, matrix: Any) -> Any:
        return scipy_sparse().csc_array((matrix.data[self._sources], *self._structure), matrix.shape)


class SparseSolver:
    """Factorises a matrix with SuperLU, and then solves for any number of right-hand sides.

    SuperLU finds a fill-reducing order only in the course of a factorisation. So the first one of a pattern finds it,
    and the later ones are given their matrix in that order.
    """

    def __init__(self, dtype: Any = np.float32, solver_type: str = "LLT", ordering: str = "AMD") -> None:
        """`ordering` changes no result, so each type of solver takes the order that suits it."""
        if solver_type not in _OPTIONS or ordering not in ("AMD", "COLAMD"):
            choices = "a solver is 'LLT', 'LDLT' or 'LU', ordered by 'AMD' or 'COLAMD'"
            raise ValueError(f"{choices}, but got {solver_type!r} and {ordering!r}")
        self.dtype = float_dtype(dtype)
        self._type, self._is_symmetric = solver_type, solver_type != "LU"
        self._layout: _Layout | None = None
        self._factors: Any = None  # of the matrix in that layout; None if it was singular

    def compute(self, sparse_matrix: SparseMatrix) -> None:
        self.factorize(sparse_matrix)

    def analyze_pattern(self, sparse_matrix: SparseMatrix) -> None:
        """Only checks the matrix: `factorize` notices a new pattern by itself."""
        self._accepted(sparse_matrix)

    def factorize(self, sparse_matrix: SparseMatrix) -> None:
        matrix = self._accepted(sparse_matrix)
        if not (self._layout and self._layout.fits(matrix)):
            self._layout = _Layout(matrix, self._is_symmetric)
        elif self._factors and not self._layout.is_reordered:
            self._layout = _Layout(matrix, self._is_symmetric, self._factors.perm_c.copy())
        options = _OPTIONS[self._type] | ({"ColPerm": "NATURAL"} if self._layout.is_reordered else {})
        self._factors = None  # free their memory first
        try:
            self._factors = _scipy_linalg().splu(self._layout.apply(matrix), options=options)
        except RuntimeError as error:
            if "singular" not in str(error):
                raise

    def solve(self, b: Any) -> Any:
        if self._layout is None:
            raise RuntimeError("call compute() or factorize() before solve()")
        positions = self._layout.positions
        moved = np.empty(len(positions), self.dtype)
        moved[positions] = read_vector(b, len(positions), self.dtype)
        if self._factors is None:  # no error, since programs ask `info` after they have solved
            warnings.warn("the matrix is singular, so the solution is NaN", RuntimeWarning, stacklevel=2)
            return answer_to(b, np.full_like(moved, np.nan))
        # SuperLU's transposed sweeps gather where its plain ones scatter, which is faster.
        return answer_to(b, self._factors.solve(moved, "T" if self._is_symmetric else "N")[positions])

    def info(self) -> bool:
        """Whether a matrix has been factorised, and was not singular. For LLT it must be positive definite too."""
        factors = self._factors
        if factors is None or self._type != "LLT":
            return factors is not None
        return np.array_equal(factors.perm_r, factors.perm_c) and bool((factors.U.diagonal() > 0).all())

    def _accepted(self, sparse_matrix: SparseMatrix) -> Any:
        matrix = _square(sparse_matrix)
        if matrix.dtype != self.dtype:
            raise TypeError(f"this solver is for {np.dtype(self.dtype)}, but the matrix holds {matrix.dtype}")
        return matrix


class SparseCG:
    """Conjugate gradients, with the diagonal as preconditioner. As in Taichi, `atol` is relative to the norm of `b`."""

    def __init__(self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6) -> None:
        _square(A)
        self.matrix, self.b, self.dtype = A, b, A.dtype
        self._right_side = read_vector(b, A.n, A.dtype).copy()
        self._x = np.zeros(A.n, A.dtype) if x0 is None else read_vector(x0, A.n, A.dtype).copy()
        self._max_iter, self._tolerance = max_iter, atol

    def solve(self) -> tuple[Any, bool]:
        """The solution, and whether it has converged. Another call continues from there."""
        matrix, b, linalg = self.matrix.matrix, self._right_side, _scipy_linalg()
        diagonal = matrix.diagonal()
        scales = 1 / np.where(diagonal == 0, 1, diagonal)
        jacobi = linalg.LinearOperator(matrix.shape, scales.__mul__, dtype=self.dtype)
        self._x, unfinished = linalg.cg(matrix, b, self._x, rtol=self._tolerance, maxiter=self._max_iter, M=jacobi)
        has_converged = self._max_iter > 0 and not unfinished
        if not has_converged:  # scipy does not test the result of its last iteration
            has_converged = bool(np.linalg.norm(b - matrix @ self._x) <= self._tolerance * np.linalg.norm(b))
        is_on_gpu = isinstance(self.b, Field) and not self.b._is_on_host  # only there does Taichi give an ndarray
        return answer_to(self.b, self._x) if is_on_gpu else self._x.copy(), has_converged
