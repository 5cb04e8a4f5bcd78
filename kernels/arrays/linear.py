"""Dense linear algebra and statistics, after the problems of the same names in PolyBench."""

import numpy as np


def gemver(
    alpha: float,
    beta: float,
    A: np.ndarray,
    u1: np.ndarray,
    v1: np.ndarray,
    u2: np.ndarray,
    v2: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A rank-two update of `A` in place, and then a product with each side of it."""
    A += np.outer(u1, v1) + np.outer(u2, v2)
    x = beta * (A.T @ y) + z
    return x, alpha * (A @ x)


def atax(A: np.ndarray, x: np.ndarray) -> np.ndarray:
    return A.T @ (A @ x)


def trisolv(L: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Solve a lower triangular system by forward substitution."""
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - L[i, :i] @ x[:i]) / L[i, i]
    return x


def cholesky(A: np.ndarray) -> np.ndarray:
    """The lower triangular `L` with `L @ L.T == A`, a column at a time."""
    L = np.zeros_like(A)
    for j in range(len(A)):
        L[j, j] = np.sqrt(A[j, j] - L[j, :j] @ L[j, :j])
        L[j + 1 :, j] = (A[j + 1 :, j] - L[j + 1 :, :j] @ L[j, :j]) / L[j, j]
    return L


def durbin(r: np.ndarray) -> np.ndarray:
    """The coefficients of the autoregression whose autocovariances are `r`, by the Levinson-Durbin recursion."""
    phi = np.zeros(len(r) - 1)
    variance = r[0]
    for k in range(len(phi)):
        reflection = (r[k + 1] - np.dot(phi[:k], r[k:0:-1])) / variance
        phi[:k] -= reflection * np.flip(phi[:k])
        phi[k] = reflection
        variance *= 1 - reflection**2
    return phi


def covariance(data: np.ndarray) -> np.ndarray:
    """Of the columns of `data`, which has an observation in each row."""
    centred = data - data.mean(axis=0)
    return centred.T @ centred / (len(data) - 1)
