"""What is not compared: numpy leaves it undefined, or the kernel language departs from numpy there on purpose."""

import numpy as np

from . import rounding

_CASTS = {"astype", "array", "asarray", "full", "full_like", "pad", "where"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_RING = {"add", "subtract", "multiply", "negative"}
WORST_CONDITION = 1e3


class OutOfScope(Exception):
    pass


def require(condition, what):
    if not condition:
        raise OutOfScope(what)


def check_operator(name, operands):
    """Between scalars the kernel language has its own rules, so only what both agree on is kept."""
    if any(isinstance(each, np.ndarray) for each in operands):
        return
    kinds = {np.asarray(each).dtype.kind for each in operands}
    if name in _COMPARISONS:
        require("c" not in kinds, "a comparison of complex scalars")
        return
    is_narrow = [isinstance(each, bool | np.bool_ | np.integer) and type(each) is not np.int64 for each in operands]
    require(not any(is_narrow), "arithmetic on a narrow integer scalar")
    is_typed = any(isinstance(each, np.inexact) for each in operands)
    require(name in _RING or (name == "divide" and is_typed), "arithmetic between scalars")


def check_operands(name, operands):
    if name in rounding.FACTORISATIONS and (matrices := np.asarray(operands[0])).size:
        if matrices.ndim >= 2 and matrices.shape[-1] == matrices.shape[-2]:
            require(all(np.isfinite(each).all() for each in operands), "a factorisation of NaN or infinity")
            for matrix in matrices.reshape(-1, *matrices.shape[-2:]).astype(complex):
                _check_matrix(name, matrix)
    if name == "flatnonzero" and (sizes := np.abs(operands[0])).dtype.kind == "f":
        require(not np.any((sizes > 0) & (sizes < 1e-6 * sizes.max(initial=0))), "a zero that rounding may have missed")
    if name.endswith(".at") and isinstance(index := operands[1], np.ndarray) and index.dtype.kind in "iu":
        is_outside = (
            np.any((index >= len(operands[0])) | (index.astype(int) < -len(operands[0])))
            if np.ndim(operands[0])
            else False
        )
        require(not (is_outside and np.ndim(operands[-1])), "a wrong index, beside values that may not fit either")
    if name == "einsum" and any(1 in np.shape(each) for each in operands[1:]):
        # numpy takes a broadcast factor out of its sum.
        require(all(np.isfinite(each).all() for each in operands[1:]), "an infinity in a regrouped sum of products")
    if name.partition(".")[0] in ("power", "float_power"):
        # numpy takes a square root in place of the power, or not, by the exponent's strides.
        require(not (np.any(operands[0] == -np.inf) and np.any(operands[-1] == 0.5)), "the root of minus infinity")


def _check_matrix(name, matrix):
    """Whether a nearly singular matrix is refused depends on rounding. One with a row of zeros always is."""
    if name == "linalg.cholesky":
        values = np.linalg.eigvalsh(matrix)
        is_clear = abs(values[0]) * WORST_CONDITION > np.abs(values).max() or matrix[0, 0] == 0
    else:
        is_clear = not (matrix.any(0).all() and matrix.any(1).all()) or np.linalg.cond(matrix) < WORST_CONDITION
    require(is_clear, "an ill-conditioned matrix")


def check_result(name, operands, options, result):
    require(result.dtype != np.float16, "float16")
    if name in _CASTS:
        for each in (*operands[name == "where" :], *options.values()):
            _check_cast(each, result.dtype)
    if result.dtype.kind == "c" and rounding.rounds(name) and name not in ("add", "subtract", "sum", "cumsum"):
        # Which part is NaN and which infinite depends on numpy's C library and vector instructions.
        numbers = [*rounding.numbers(operands), result]
        require(all(np.isfinite(each).all() for each in numbers), "complex arithmetic on NaN or infinity")
    if result.dtype.kind == "c" and name in ("min", "max", "minimum.reduce", "maximum.reduce"):
        require(np.isnan(operands[0]).sum() < 2, "which complex NaN comes first in numpy's order of memory")
    if result.dtype.kind in "fc":
        limit = np.log(np.finfo(result.dtype).max) - 10
        if name in ("prod", "multiply.reduce"):
            sizes = np.abs(operands[0].astype(complex).ravel())
            logs = np.abs(np.log(sizes[np.isfinite(sizes) & (sizes > 0)]))
            require(logs.sum() / max(result.size, 1) < limit / 2, "a product that overflows in some order")
        elif name in rounding.SUMS:
            require(np.log(rounding.size_of_terms(name, operands)) < limit, "a sum that overflows in some order")


def check_masks(array, indices):
    """numpy lets an empty mask index an axis of any length."""
    is_empty = any(isinstance(each, np.ndarray) and each.dtype.kind == "b" and not each.size for each in indices)
    require(not (is_empty and getattr(array, "size", 0)), "an empty mask on an array that is not empty")


def check_store(array, index, value):
    if isinstance(array, np.flatiter):
        array = array.base
        if isinstance(index, np.ndarray) and index.dtype.kind in "iu":
            is_inside = (index < array.size) & (index.astype(int) >= -array.size)
            require(is_inside.all(), "a wrong index of `flat`, before which numpy has written the others")
    indices = index if isinstance(index, tuple) else (index,)
    check_masks(array, indices)
    if all(isinstance(each, int | np.integer) for each in indices) and len(indices) >= array.ndim:
        # A store of one element is scalar code, which wraps an integer, and refuses a complex number or an array.
        require(np.ndim(value) == 0, "an array stored in an element")
        require(array.dtype.kind == "c" or not np.iscomplexobj(value), "a complex number stored in a real element")
        _check_cast(np.asarray(value).item(), array.dtype)
    elif isinstance(value, np.generic):
        # numpy wraps one of its own integers, or refuses it, by the kind of the index.
        _check_cast(value.item(), array.dtype)
    elif not isinstance(value, int):
        _check_cast(value, array.dtype)


def _check_cast(value, dtype):
    if isinstance(value, tuple | list):
        for each in value:
            _check_cast(each.item() if isinstance(each, np.generic) else each, dtype)
    elif dtype.kind in "iu" and isinstance(value, int):
        require(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max, "a Python integer out of range")
    elif dtype.kind in "iu" and rounding.numbers([value]) and np.asarray(value).dtype.kind in "fc":
        whole = np.trunc(np.real(value)).astype(np.float64)
        inside = (whole >= float(np.iinfo(dtype).min)) & (whole < float(np.iinfo(dtype).max + 1))
        require(inside.all(), "a cast of a float out of range")
