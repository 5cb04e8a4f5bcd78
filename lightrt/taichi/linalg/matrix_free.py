"""Krylov solvers for a matrix that is known only by its products. Their steps are kernels, so they run on a GPU too."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lightrt.taichi as ti
from lightrt.runtime.data.fields import Field
from lightrt.taichi.linalg.matrix import float_dtype, is_ndarray


class LinearOperator:
    """`matvec_kernel(x, Ax)` writes the matrix times the field `x` into the field `Ax`."""

    def __init__(self, matvec_kernel: Callable[[Any, Any], object]) -> None:
        self._matvec = matvec_kernel

    def matvec(self, x: Field, Ax: Field) -> None:
        if x.shape != Ax.shape:
            raise ValueError(f"x has the shape {x.shape}, but Ax has {Ax.shape}")
        self._matvec(x, Ax)


def MatrixFreeCG(
    A: LinearOperator, b: Field, x: Field, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """Solve A x = b for a symmetric positive definite A, starting from `x`. True if |b - A x| fell below `tol`."""
    return _iterate("Conjugate Gradient", _conjugate_gradients(A, _residual(A, b, x), x), tol, maxiter, quiet)


def MatrixFreeBICGSTAB(
    A: LinearOperator, b: Field, x: Field, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """As `MatrixFreeCG`, for an A that need not be symmetric."""
    return _iterate("BICGSTAB", _bicgstab(A, _residual(A, b, x), x), tol, maxiter, quiet)


def _iterate(method: str, squares: Iterator[float], tol: float, maxiter: int, quiet: bool) -> bool:
    """`squares` gives the squared norm of the residual before each iteration. It ends if the method breaks down."""
    for done, norm in enumerate(map(math.sqrt, squares)):
        if not quiet:
            print(f">>> Iter = {done:4}, Residual = {norm:e}" if done else f">>> Initial residual = {norm:e}")
        if not norm >= tol or done >= maxiter:  # a NaN ends it too
            break
    has_converged = norm < tol or norm == 0
    if not quiet:
        print(f">>> {method} method {'converged' if has_converged else 'failed to converge'} in {done} iterations.")
    return has_converged


def _conjugate_gradients(A: LinearOperator, r: Field, x: Field) -> Iterator[float]:
    p, Ap = _zeros_like(x), _zeros_like(x)
    square, beta = _dot(r, r), 0.0
    yield square
    while square:
        _combine(beta, p, 1.0, r)
        A.matvec(p, Ap)
        if not (curvature := _dot(p, Ap)):
            return
        alpha = square / curvature
        _combine(1.0, x, alpha, p)
        _combine(1.0, r, -alpha, Ap)
        previous, square = square, _dot(r, r)
        beta = square / previous
        yield square


def _bicgstab(A: LinearOperator, r: Field, x: Field) -> Iterator[float]:
    shadow, p, Ap, Ar = (_zeros_like(x) for _ in range(4))
    _combine(0.0, shadow, 1.0, r)
    previous = alpha = omega = 1.0
    yield _dot(r, r)
    while omega and (rho := _dot(shadow, r)):
        _combine(1.0, p, -omega, Ap)
        _combine(rho / previous * alpha / omega, p, 1.0, r)
        A.matvec(p, Ap)
        if not (projection := _dot(shadow, Ap)):
            return
        previous, alpha = rho, rho / projection
        _combine(1.0, x, alpha, p)
        _combine(1.0, r, -alpha, Ap)
        A.matvec(r, Ar)
        omega = _dot(Ar, r) / (_dot(Ar, Ar) or 1.0)
        _combine(1.0, x, omega, r)
        _combine(1.0, r, -omega, Ar)
        yield _dot(r, r)


def _residual(A: LinearOperator, b: Field, x: Field) -> Field:
    for each in (b, x):
        if not isinstance(each, Field) or each.element_shape:
            raise TypeError(f"b and x must be fields of numbers, but got {each!r}")
    if float_dtype(b.dtype) is not float_dtype(x.dtype):
        raise TypeError(f"b and x must have one dtype, but are {b!r} and {x!r}")
    if (b.shape, b.offset) != (x.shape, x.offset):
        raise ValueError(f"b and x must have one shape and offset, but are {b!r} and {x!r}")
    r: Field = _zeros_like(x)
    A.matvec(x, r)
    _combine(-1.0, r, 1.0, b)
    return r


def _zeros_like(x: Field) -> Any:
    """Of the same form, so that the user's kernel is not compiled again for it."""
    return ti.ndarray(x.dtype, x.shape) if is_ndarray(x) else ti.field(x.dtype, x.shape, offset=x.offset)


@ti.kernel
def _dot(x: Any, y: Any) -> Any:
    """In f64, since the square of a small residual would underflow in f32."""
    total = ti.f64(0)
    for at in ti.grouped(x):
        total += ti.f64(x[at]) * y[at]
    return total


@ti.kernel
def _combine(a: np.float64, x: Any, b: np.float64, y: Any) -> None:
    """x = a x + b y"""
    for at in ti.grouped(x):
        x[at] = ti.cast(a, x.dtype) * x[at] + ti.cast(b, x.dtype) * y[at]
