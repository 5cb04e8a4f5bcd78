"""Decompositions and linear systems of 2x2 and 3x3 matrices, in the kernel language.

Each divides its matrix by the largest component first, so that no square overflows or vanishes.
"""

from typing import Any

import numpy as np

from lightrt.language.decomposition_rules import differentiable_polar, differentiable_svd, differentiable_sym_eig
from lightrt.language.intrinsics import select
from lightrt.language.matrix import Matrix, Vector
from lightrt.language.primitives import epsilon, inlined, require, typed_like

#: Jacobi's method converges quadratically, in about four sweeps. Only a singular matrix reaches this limit.
_MOST_SWEEPS = 10


@inlined
def svd(A: Any, dt: Any = None) -> Any:
    """(U, S, V) with A = U @ S @ V.transpose(), and S diagonal, in descending order of size.

    V is a rotation. Of a 3x3 matrix U is one too, so S[2, 2] has the determinant's sign. Of a 2x2, S is not negative.
    """
    return differentiable_svd(_svd, _as_floats(_square(A), dt))


@inlined
def _svd(A: Any) -> Any:
    scale, unit = _scaled(A)
    U, values, V = _svd2(unit) if A.n == 2 else _svd3(unit)
    return U, Matrix([[values[i] * scale if i == j else 0 for j in range(A.n)] for i in range(A.n)]), V


@inlined
def polar_decompose(A: Any, dt: Any = None) -> Any:
    """(R, S) with A = R @ S, R orthogonal and S symmetric. Of a 3x3 matrix, R is a rotation."""
    return differentiable_polar(_polar_decompose, _as_floats(_square(A), dt))


@inlined
def _polar_decompose(A: Any) -> Any:
    scale, unit = _scaled(A)
    if A.n == 2:
        R = _orthogonal_factor(unit)
    else:
        U, _, V = _svd3(unit)
        R = U @ V.transpose()
    S = R.transpose() @ unit
    return R, (S + S.transpose()) * (scale / 2)


@inlined
def sym_eig(A: Any, dt: Any = None) -> Any:
    """The eigenvalues of a symmetric matrix, in ascending order, and its eigenvectors as columns."""
    return differentiable_sym_eig(_sym_eig, _as_floats(_square(A), dt))


@inlined
def _sym_eig(A: Any) -> Any:
    scale, unit = _scaled(A)
    # No eigenvalue of `unit` is beyond 3, so this is positive definite, and its singular vectors are those wanted.
    shifted = Matrix.diag(A.n, 4) - unit
    _, _, V = _svd2(shifted) if A.n == 2 else _svd3(shifted)
    return Vector([V[:, k].dot(unit @ V[:, k]) for k in range(A.n)]) * scale, V


@inlined
def solve(A: Any, b: Any, dt: Any = None) -> Any:
    """x with A @ x = b, by elimination with partial pivoting. A singular matrix gives infinities or NaNs."""
    _square(A)
    require(b.ndim == 1 and b.n == A.n, "solve takes a vector with as many components as the matrix has rows")
    rows = _as_floats(Matrix([[*A[i], b[i]] for i in range(A.n)]), dt)
    first, second = _by_pivot(rows[0], rows[1], 0)
    if A.n == 2:
        second = _eliminated(second, first, 0)
        y = second[2] / second[1]
        return Vector([(first[2] - first[1] * y) / first[0], y])
    first, third = _by_pivot(first, rows[2], 0)
    second, third = _by_pivot(_eliminated(second, first, 0), _eliminated(third, first, 0), 1)
    third = _eliminated(third, second, 1)
    z = third[3] / third[2]
    y = (second[3] - second[2] * z) / second[1]
    return Vector([(first[3] - first[1] * y - first[2] * z) / first[0], y, z])


@inlined
def _by_pivot(a: Any, b: Any, column: int) -> Any:
    swap = abs(b[column]) > abs(a[column])
    return select(swap, b, a), select(swap, a, b)


@inlined
def _eliminated(row: Any, pivot: Any, column: int) -> Any:
    return row - pivot * (row[column] / pivot[column])


@inlined
def _square(A: Any) -> Any:
    require(isinstance(A, Matrix) and A.ndim == 2 and A.n == A.m and A.n in (2, 3), "expected a 2x2 or 3x3 matrix")
    return A


@inlined
def _as_floats(A: Any, dt: Any) -> Any:
    return np.multiply(A if dt is None else A.cast(dt), 1.0)


@inlined
def _scaled(A: Any) -> Any:
    largest = abs(A).max()
    return largest, A / select(largest > 0, largest, 1)


@inlined
def _direction(x: Any, y: Any) -> Any:
    """The cosine and sine of the angle of (x, y). One too short to square is taken to lie along x."""
    square = x * x + y * y
    is_long = square > epsilon(square) ** 4
    length = np.sqrt(select(is_long, square, 1))
    return select(is_long, x / length, 1), select(is_long, y / length, 0)


@inlined
def _diagonalizing(a: Any, b: Any, d: Any) -> Any:
    """The cosine and sine of the least rotation that makes [[a, b], [b, d]] diagonal."""
    half_gap = (a - d) / 2
    return _direction(abs(half_gap) + np.sqrt(half_gap * half_gap + b * b), select(half_gap < 0, -b, b))


@inlined
def _orthogonal_factor(A: Any) -> Any:
    sign = typed_like(A[0, 0], select(A.determinant() < 0, -1, 1))
    c, s = _direction(A[0, 0] + sign * A[1, 1], A[1, 0] - sign * A[0, 1])
    return Matrix([[c, -sign * s], [s, sign * c]])


@inlined
def _svd2(A: Any) -> Any:
    """A is a scaled rotation by some angle a, plus a scaled reflection across the angle b / 2.

    The singular values are the sum and the difference of the two scales. U turns by (b + a) / 2, and V by (b - a) / 2.
    """
    turn = Vector([A[0, 0] + A[1, 1], A[1, 0] - A[0, 1]]) / 2
    mirror = Vector([A[0, 0] - A[1, 1], A[1, 0] + A[0, 1]]) / 2
    a, b = Vector(_direction(turn.x, turn.y)), Vector(_direction(mirror.x, mirror.y))
    turn_scale, mirror_scale = turn.norm(), mirror.norm()
    # A reflection that is only rounding would turn U and V anywhere, and a stiff material would feel their rounding.
    b = select(mirror_scale > 4 * epsilon(turn_scale) * turn_scale, b, a)
    # Their sum bisects them, and so does the normal to their difference. The longer is the more accurate.
    u = select(a.dot(b) >= 0, a + b, Vector([a.y - b.y, b.x - a.x])).normalized()
    v = Vector([a.dot(u), a.cross(u)])
    normal = select(turn_scale < mirror_scale, Vector([u.y, -u.x]), Vector([-u.y, u.x]))
    values = Vector([turn_scale + mirror_scale, abs(turn_scale - mirror_scale)])
    return Matrix.cols([u, normal]), values, Matrix([[v.x, -v.y], [v.y, v.x]])


@inlined
def _svd3(A: Any) -> Any:
    """Hestenes's one-sided Jacobi method: rotate the columns of A until they are orthogonal.

    Each column carries the matching column of V beneath it, so that one rotation turns both.
    """
    p, q, r = [Vector([*A[:, k], *Vector.unit(3, k)]) for k in range(3)]
    sweeps, is_done = 0, False
    while sweeps < _MOST_SWEEPS and not is_done:
        p, q, first_was = _orthogonalized(p, q)
        p, r, second_was = _orthogonalized(p, r)
        q, r, third_was = _orthogonalized(q, r)
        sweeps, is_done = sweeps + 1, first_was & second_was & third_was
    p, q = _longer_first(p, q)
    p, r = _longer_first(p, r)
    q, r = _longer_first(q, r)

    # Normalising the columns would fail on a singular matrix. Rotations that make it triangular never do.
    x, y, z = [Vector([p[k], q[k], r[k], *Vector.unit(3, k)]) for k in range(3)]
    x, y = _zeroed(x, y, 0)
    x, z = _zeroed(x, z, 0)
    y, z = _zeroed(y, z, 1)
    return Matrix.cols([x[3:], y[3:], z[3:]]), Vector([x[0], y[1], z[2]]), Matrix.cols([p[3:], q[3:], r[3:]])


@inlined
def _orthogonalized(p: Any, q: Any) -> Any:
    """Also says whether they were orthogonal already."""
    a, b, d = p[:3].norm_sqr(), p[:3].dot(q[:3]), q[:3].norm_sqr()
    c, s = _diagonalizing(a, b, d)
    return c * p + s * q, c * q - s * p, b * b <= 16 * epsilon(b) ** 2 * a * d


@inlined
def _longer_first(p: Any, q: Any) -> Any:
    """The negation keeps V a rotation."""
    swap = p[:3].norm_sqr() < q[:3].norm_sqr()
    return select(swap, q, p), select(swap, -p, q)


@inlined
def _zeroed(upper: Any, lower: Any, column: int) -> Any:
    c, s = _direction(upper[column], lower[column])
    return c * upper + s * lower, c * lower - s * upper
