"""How far rounding may move the result of each operation.

A watched run adds noise of that size to every rounded result. Runs come in pairs with opposite noise, so a comparison
or a truncation that rounding could tip is tipped in one of each pair. What the runs do not agree on is not compared.
"""

import numpy as np

#: The noise, in units of the dtype's epsilon times the size of what was rounded.
AMPLITUDE = 16

#: These are left alone where they are exact. Elsewhere a compiler may fuse or reorder them.
_ARITHMETIC = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}

#: Their error is relative to their result.
_ELEMENTARY = {
    "divide", "reciprocal", "square", "sqrt", "cbrt", "power", "float_power", "exp", "exp2", "expm1", "log", "log2",
    "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh",
    "arccosh", "arctanh", "hypot", "deg2rad", "rad2deg", "outer", "multiply.outer", "add.outer", "subtract.outer",
    "prod", "cumprod", "multiply.reduce", "multiply.accumulate", "multiply.at", "linalg.norm",
}  # fmt: skip

#: Their error is relative to their terms, which may cancel.
SUMS = {
    "sum", "mean", "std", "var", "trace", "cumsum", "add.reduce", "add.accumulate", "add.at", "subtract.reduce",
    "subtract.accumulate", "subtract.at", "diff", "matmul", "dot", "cross", "einsum", "linspace", "logaddexp",
    "logaddexp2", "fft.fft", "fft.ifft", "fft.rfft", "interp", "convolve", "cov", "median",
}  # fmt: skip
_PRODUCTS = {"matmul", "dot", "cross", "einsum", "convolve"}

FACTORISATIONS = {"linalg.solve", "linalg.inv", "linalg.cholesky"}

#: They are exact, but may give either zero.
_SELECTIONS = {"min", "max", "minimum", "maximum", "fmin", "fmax", "clip", "sort"}


class Noise:
    def __init__(self, seed, sign):
        self._rng, self._sign = np.random.default_rng(seed), sign
        self.was_added = self.flipped_a_zero = False

    def draw(self, shape):
        """Between a half and one in size."""
        uniform = self._rng.uniform(-0.5, 0.5, shape)
        return self._sign * (uniform + np.copysign(0.5, uniform))


def rounds(name):
    return name in _ARITHMETIC or name in _ELEMENTARY or name in SUMS or name in FACTORISATIONS


def numbers(operands):
    return [np.asarray(each) for each in operands if isinstance(each, np.ndarray | np.generic | int | float | complex)]


def _largest(array):
    sizes = np.atleast_1d(np.abs(array.astype(complex)))
    return sizes[np.isfinite(sizes)].max(initial=0.0)


def size_of_terms(name, operands):
    if name in _PRODUCTS:
        return np.prod([_largest(each) for each in numbers(operands)])
    terms = operands if name.endswith(".at") or name in ("linspace", "interp") or "logaddexp" in name else operands[:1]
    largest = max(map(_largest, numbers(terms)))
    return largest**2 if name in ("var", "cov") else largest + ("logaddexp" in name)


def _size_of_error(name, operands, result):
    """In units of epsilon, or None for an exact operation."""
    size, is_complex = np.abs(result), result.dtype.kind == "c"
    terms = max((each.size for each in numbers(operands)), default=1) / max(result.size, 1)
    if name in _ARITHMETIC:
        if is_complex and name == "multiply":
            return size
        wide = np.clongdouble if is_complex else np.longdouble
        return size * (_ARITHMETIC[name](*(np.asarray(each).astype(wide) for each in operands)) != result)
    if name in _ELEMENTARY:
        # A complex function is put together from real ones, whose results may cancel.
        return (size + (is_complex and "." not in name)) * max(terms, 1) ** 0.5
    if name in _PRODUCTS:  # BLAS adds term by term, so its error grows with their number
        return size * max(terms / 1e3, 1) ** 0.5 + size_of_terms(name, operands) * max(terms, 1) ** 0.5
    if name in SUMS:
        return size + size_of_terms(name, operands) * max(terms, 1) ** 0.5
    if name in FACTORISATIONS and result.size:
        matrices = operands[0].astype(complex)
        return np.linalg.cond(matrices, 1).real.max() * _largest(result) * np.ones(result.shape)
    if name in ("abs", "absolute", "sign") and np.iscomplexobj(operands[0]):
        return size
    return None


def disturb(name, operands, result, noise):
    """In place, if the result is an array."""
    array = np.asarray(result)
    size = _size_of_error(name, operands, array)
    if size is None and name.partition(".")[0] not in _SELECTIONS:
        return result
    is_complex, limits = array.dtype.kind == "c", np.finfo(array.dtype)
    for part in (array.real, array.imag) if is_complex else (array,):
        drawn = noise.draw(part.shape)
        if is_complex or name in SUMS or name in FACTORISATIONS or size is None:
            noise.flipped_a_zero |= bool((part == 0).any())
            np.copysign(part, drawn, out=part, where=part == 0)
        if size is not None and np.any(size > 0):
            noise.was_added = True
            error = drawn * AMPLITUDE * float(limits.eps) * np.maximum(size, limits.tiny, dtype=np.float64)
            np.add(part, error, out=part, where=np.isfinite(size) & (size > 0), casting="unsafe")
    return result if isinstance(result, np.ndarray) else array[()]
