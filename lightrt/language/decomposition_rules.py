"""The derivatives of the decompositions, in closed form. Their iterations would give NaN at repeated values.

Each rule takes the factors of a matrix and a change of that matrix, and gives the changes of the factors.
"""

import math
from typing import Any

import numpy as np

from lightrt.language.derivatives import derivative_order, stop_gradient, surrogate
from lightrt.language.intrinsics import select
from lightrt.language.matrix import Matrix, Vector
from lightrt.language.primitives import epsilon, inlined, require


@inlined
def with_rule(decompose: Any, rule: Any, A: Any) -> Any:
    """The factors of A. `change` is zero, but has the derivative of A, so the rule's result has that of the factors."""
    if not derivative_order():
        return decompose(A)
    require(derivative_order() <= 2, "a decomposition has a first and a second derivative, and no third")
    factors, change = decompose(stop_gradient(A)), A - stop_gradient(A)
    if derivative_order() == 2:  # applied half way, the rule is right to the second order
        return _changed(factors, rule(_changed(factors, rule(factors, change / 2, math.nan)), change, 0.0))
    return _changed(factors, rule(factors, change, 0.0))


@inlined
def _changed(factors: Any, changes: Any) -> Any:
    return tuple([surrogate(factor, change) for factor, change in zip(factors, changes)])  # noqa: B905


@inlined
def _is_negligible(gap: Any, scale: Any) -> Any:
    """Dividing by a smaller gap would lose more to rounding than taking it for zero does."""
    return abs(gap) <= epsilon(gap) ** 0.5 * scale


@inlined
def _turn(coupling: Any, gap: Any, scale: Any, if_repeated: float) -> Any:
    """The angle by which two vectors turn into each other. Between those of one value it is arbitrary."""
    is_repeated = _is_negligible(gap, scale)
    return coupling * select(is_repeated, if_repeated, 1 / select(is_repeated, 1, gap))


@inlined
def of_svd(factors: Any, change: Any, if_repeated: float) -> Any:
    """What the turns of U and V cannot account for goes off the diagonal of S, so that U @ S @ V.T stays right."""
    U, S, V = factors
    P, n, scale = U.transpose() @ change @ V, U.n, abs(S[0, 0])
    pairs = [(i, j) for i in range(n) for j in range(n)]
    even = [0 if i == j else _turn(P[i, j] + P[j, i], S[j, j] - S[i, i], scale, if_repeated) for i, j in pairs]
    odd = [0 if i == j else _turn(P[i, j] - P[j, i], S[j, j] + S[i, i], scale, if_repeated) for i, j in pairs]
    left = Matrix([[(even[n * i + j] + odd[n * i + j]) / 2 for j in range(n)] for i in range(n)])
    right = Matrix([[(even[n * i + j] - odd[n * i + j]) / 2 for j in range(n)] for i in range(n)])
    rest = [[P[i, j] - left[i, j] * S[j, j] + S[i, i] * right[i, j] for j in range(n)] for i in range(n)]
    return U @ left, Matrix(rest), V @ right


@inlined
def of_polar(factors: Any, change: Any, if_repeated: float) -> Any:
    """R turns by the skew W with W @ S + S @ W = M - M.T, which needs no distinct values."""
    R, S = factors
    M = R.transpose() @ change
    if R.n == 2:
        angle = (M[1, 0] - M[0, 1]) / S.trace()
        W = Matrix([[0, -angle], [angle, 0]])
    else:
        w = (Matrix.diag(3, S.trace()) - S).inverse() @ Vector(
            [M[2, 1] - M[1, 2], M[0, 2] - M[2, 0], M[1, 0] - M[0, 1]]
        )
        W = Matrix([[0, -w.z, w.y], [w.z, 0, -w.x], [-w.y, w.x, 0]])
    stretch = M - W @ S
    return R @ W, (stretch + stretch.transpose()) / 2


@inlined
def of_sym_eig(factors: Any, change: Any, if_repeated: float) -> Any:
    values, V = factors
    P, n, scale = V.transpose() @ (change + change.transpose()) @ V / 2, V.n, np.abs(values).max()
    turns = [
        [0 if i == j else _turn(P[i, j], values[j] - values[i], scale, if_repeated) for j in range(n)] for i in range(n)
    ]
    return Vector([P[k, k] for k in range(n)]), V @ Matrix(turns)
