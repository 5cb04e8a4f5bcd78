"""`ti.linalg`: sparse matrices and their solvers, on scipy, and solvers that need no matrix.

scipy is imported when the first matrix is made, so the builder and the matrix-free solvers work without it.
"""

from lightrt.taichi.linalg.builder import SparseMatrixBuilder
from lightrt.taichi.linalg.matrix import SparseMatrix
from lightrt.taichi.linalg.matrix_free import LinearOperator, MatrixFreeBICGSTAB, MatrixFreeCG
from lightrt.taichi.linalg.solvers import SparseCG, SparseSolver

__all__ = [
    "LinearOperator",
    "MatrixFreeBICGSTAB",
    "MatrixFreeCG",
    "SparseCG",
    "SparseMatrix",
    "SparseMatrixBuilder",
    "SparseSolver",
]
