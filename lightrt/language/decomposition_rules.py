"""The derivatives of the decompositions, in closed form. Their iterations would give NaN at repeated values.

Each rule takes the factors of a matrix and a change of that matrix, and gives the changes of the factors.

Where two values are equal, their vectors have no derivative, though a function such as U @ log(S) @ U.T has one. It is
the limit of (log(a) - log(b)) / (a - b), which only the user's own code can work out. So if the derivative depends on
the vectors, equal values are *parted* by a little more than rounding, and that code then takes the difference.
"""

import math
from typing import Any

import numpy as np

from lightrt.language.derivatives import derivative_order, is_active, stop_gradient, surrogate
from lightrt.language.intrinsics import select
from lightrt.language.matrix import Matrix, Vector
from lightrt.language.primitives import epsilon, inlined, require


@inlined
def differentiable_svd(decompose: Any, A: Any) -> Any:
    if not derivative_order():
        return decompose(A)
    U, S, V = decompose(stop_gradient(A))
    values = _parted(Vector([S[k, k] for k in range(A.n)]), -1)
    parted = Matrix([[values[i] if i == j else 0 for j in range(A.n)] for i in range(A.n)])
    U, moving, V = _with_rule((U, parted, V), _of_svd, A)
    return U, surrogate(select(_are_parted(U, V), parted, S), moving), V


@inlined
def differentiable_sym_eig(decompose: Any, A: Any) -> Any:
    if not derivative_order():
        return decompose(A)
    values, V = decompose(stop_gradient(A))
    parted = _parted(values, 1)
    moving, V = _with_rule((parted, V), _of_sym_eig, A)
    return surrogate(select(_are_parted(V), parted, values), moving), V


@inlined
def differentiable_polar(decompose: Any, A: Any) -> Any:
    return _with_rule(decompose(stop_gradient(A)), _of_polar, A) if derivative_order() else decompose(A)


@inlined
def _with_rule(factors: Any, rule: Any, A: Any) -> Any:
    """`change` is zero, but has the derivative of A. So what the rule makes of it has that of the factors."""
    require(derivative_order() <= 2, "a decomposition has a first and a second derivative, and no third")
    change = A - stop_gradient(A)
    if derivative_order() == 2:  # applied half way, the rule is right to the second order
        return _changed(factors, rule(_changed(factors, rule(factors, change / 2, True)), change, False))
    return _changed(factors, rule(factors, change, False))


@inlined
def _changed(factors: Any, changes: Any) -> Any:
    return tuple([surrogate(factor, change) for factor, change in zip(factors, changes)])  # noqa: B905


@inlined
def _least_gap(scale: Any) -> Any:
    """The values move by up to this. A difference across it is good to epsilon ** 0.4, or a second one to the gap."""
    return epsilon(scale) ** (0.6 if derivative_order() == 1 else 1 / 3) * scale


@inlined
def _parted(values: Any, direction: int) -> Any:
    """They ascend, or with a `direction` of -1 descend. The second stays where it is."""
    rising, gap = values * direction, _least_gap(abs(values).max())
    first = min(rising[0], rising[1] - gap)
    return Vector([first, rising[1], *[max(rising[k], rising[1] + gap) for k in range(2, values.n)]]) * direction


@inlined
def _are_parted(*vectors: Any) -> Any:
    """The second derivative of the values depends on the vectors too."""
    return derivative_order() == 2 or is_active(*vectors)


@inlined
def _turn(coupling: Any, gap: Any, scale: Any, is_second: bool) -> Any:
    """The angle by which two vectors turn into each other. Only near a zero matrix or a reflection is the gap small."""
    is_small = abs(gap) <= _least_gap(scale) / 2
    return coupling * select(is_small, math.nan if is_second else 0.0, 1 / select(is_small, 1, gap))


@inlined
def _of_svd(factors: Any, change: Any, is_second: bool) -> Any:
    """What the turns of U and V cannot account for goes off the diagonal of S, so that U @ S @ V.T stays right."""
    U, S, V = factors
    P, n, scale = U.transpose() @ change @ V, U.n, abs(S[0, 0])
    pairs = [(i, j) for i in range(n) for j in range(n)]
    even = [0 if i == j else _turn(P[i, j] + P[j, i], S[j, j] - S[i, i], scale, is_second) for i, j in pairs]
    odd = [0 if i == j else _turn(P[i, j] - P[j, i], S[j, j] + S[i, i], scale, is_second) for i, j in pairs]
    left = Matrix([[(even[n * i + j] + odd[n * i + j]) / 2 for j in range(n)] for i in range(n)])
    right = Matrix([[(even[n * i + j] - odd[n * i + j]) / 2 for j in range(n)] for i in range(n)])
    rest = [[P[i, j] - left[i, j] * S[j, j] + S[i, i] * right[i, j] for j in range(n)] for i in range(n)]
    return U @ left, Matrix(rest), V @ right


@inlined
def _of_polar(factors: Any, change: Any, is_second: bool) -> Any:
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
def _of_sym_eig(factors: Any, change: Any, is_second: bool) -> Any:
    values, V = factors
    P, n, scale = V.transpose() @ (change + change.transpose()) @ V / 2, V.n, np.abs(values).max()
    turns = [
        [0 if i == j else _turn(P[i, j], values[j] - values[i], scale, is_second) for j in range(n)] for i in range(n)
    ]
    return Vector([P[k, k] for k in range(n)]), V @ Matrix(turns)
