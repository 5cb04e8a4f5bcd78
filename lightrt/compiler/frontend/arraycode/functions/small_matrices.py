"""Products and factorisations of one small matrix, written in the kernel language and inlined with no index checks."""

from typing import Any

import numpy as np


def multiply(a: Any, b: Any, result: Any, rows: int, inner: int, columns: int) -> None:
    for i in range(rows):
        for j in range(columns):
            total = result.dtype.type(0)
            for k in range(inner):
                total += a[i, k] * b[k, j]
            result[i, j] = total


def solve(a: Any, b: Any, n: int, columns: int) -> bool:
    """Gaussian elimination with partial pivoting, which leaves the solution in `b`. True if `a` is singular."""
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        if a[pivot, k] == 0:
            return True
        for j in range(k, n):
            a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        for j in range(columns):
            b[k, j], b[pivot, j] = b[pivot, j], b[k, j]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            for j in range(columns):
                b[i, j] -= factor * b[k, j]
    for k in range(n - 1, -1, -1):
        for j in range(columns):
            b[k, j] /= a[k, k]
            for i in range(k):
                b[i, j] -= a[i, k] * b[k, j]
    return False


def cholesky(a: Any, lower: Any, n: int) -> bool:
    """Reads only the lower triangle of `a`. True if it is not positive definite."""
    for i in range(n):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k].conjugate()
            if j < i:
                lower[i, j] = rest / lower[j, j].real
                lower[j, i] = 0
            elif rest.real <= 0:
                return True
            else:
                lower[i, i] = np.sqrt(rest.real)
    return False
