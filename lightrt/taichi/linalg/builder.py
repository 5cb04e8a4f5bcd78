"""Collects the entries of a sparse matrix from kernels."""

from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt.language.intrinsics import atomic_add
from lightrt.language.primitives import inlined, require
from lightrt.runtime.data.arrays import ndarray as Array
from lightrt.taichi import fields
from lightrt.taichi.linalg.matrix import SparseMatrix, float_dtype, from_triplets, require_storage_format


class SparseMatrixBuilder:
    """In a kernel, `builder[i, j] += value` appends the triplet (i, j, value), and `build` sums them into a matrix."""

    def __init__(
        self,
        num_rows: int,
        num_cols: int | None = None,
        max_num_triplets: int = 0,
        dtype: Any = np.float32,
        storage_format: str = "col_major",
    ) -> None:
        require_storage_format(storage_format)
        self.num_rows, self.num_cols, self.dtype = num_rows, num_cols or num_rows, float_dtype(dtype)
        self._count = fields.ndarray(np.int64, 1)  # of all updates, so it may pass the length of the arrays below
        self._rows = fields.ndarray(np.int32, max_num_triplets)
        self._columns = fields.ndarray(np.int32, max_num_triplets)
        self._values = fields.ndarray(self.dtype, max_num_triplets)

    @inlined
    def _update_item(self, index: Any, op: str, value: Any) -> None:
        """The front end inlines this for an augmented assignment to an item."""
        require(op == "add" or op == "sub", "a sparse matrix builder takes only += and -=")
        require(len(index) == 2, "a sparse matrix builder takes two indices")
        row, column = index
        slot = atomic_add(self._count[0], 1)
        if slot < self._values.shape[0]:
            self._rows[slot], self._columns[slot], self._values[slot] = row, column, value
            if op == "sub":
                self._values[slot] = -self._values[slot]  # after the conversion, since `value` may be unsigned

    def build(self, dtype: Any = None, _format: str = "CSR") -> SparseMatrix:
        """Empties the builder, whether it succeeds or not. As in Taichi, the arguments have no effect."""
        try:
            return SparseMatrix(sm=from_triplets(*self._triplets(), (self.num_rows, self.num_cols)))
        finally:
            self._count._array.fill(0)

    def print_triplets(self) -> None:
        rows, columns, values = self._triplets()
        print(f"n={self.num_rows}, m={self.num_cols}, num_triplets={len(values)} (max={len(self._values)})")
        for row, column, value in zip(rows, columns, values, strict=True):
            shortest = float(str(value))  # the fewest digits that identify it in its own dtype
            print(f"[{row}, {column}] = {shortest}".removesuffix(".0"))

    def _triplets(self) -> tuple[npt.NDArray[Any], npt.NDArray[Any], npt.NDArray[Any]]:
        [count], capacity = _first(1, self._count), len(self._values._array)
        if count > capacity:
            raise RuntimeError(f"kernels gave this builder {count} triplets, but its max_num_triplets is {capacity}")
        return _first(count, self._rows), _first(count, self._columns), _first(count, self._values)


def _first(count: int, array: Array) -> Any:
    return array._on_host(array._array[:count])
