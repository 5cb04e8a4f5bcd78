"""Vectors and matrices in plain Python: their components and operators.

A kernel has its own form of these, in compiler/frontend/numbers/tensors.py. Everything built on them is in
matrix.py, which serves both.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from lightrt.language.elements import HasEntries, flattened, swizzle
from lightrt.language.primitives import Componentwise, typed_like


def _operator(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *other: self._map(function, self, *other)


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(function), lambda self, other: self._map(function, other, self)


class Components(Componentwise, HasEntries):
    """What a matrix is made of."""

    _shape: tuple[int, ...]
    _entries: list[Any]  # row by row, all of one type
    _columns: int  # `m`, where the launcher can read it without running Python

    #: Of an element of an array: stores a changed component, so that `x[i][0] = 1` reaches the array.
    _write_back: Callable[[Any, Any], None] | None = None

    def _rebuilt(self, shape: tuple[int, ...], entries: Iterable[Any]) -> Any:
        raise NotImplementedError

    @property
    def n(self) -> int:
        """The number of rows, or of a vector's components."""
        return self._shape[0]

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._shape[1] if len(self._shape) == 2 else 1

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def entries(self) -> npt.NDArray[Any]:
        """A copy, which is read-only since a change to it would be lost."""
        copy = self.to_numpy()
        copy.flags.writeable = False
        return copy

    def _positions(self, key: Any) -> Any:
        return np.arange(len(self._entries)).reshape(self._shape)[tuple(key) if isinstance(key, Components) else key]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and len(self._shape) == 1:
            return self._entries[key]
        chosen = self._positions(key)
        if not chosen.ndim:
            return self._entries[chosen]
        part = self._rebuilt(chosen.shape, (self._entries[at] for at in chosen.flat))
        part._write_back = lambda at, number: self._put(chosen[at], number)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        chosen = self._positions(key)
        for at, number in zip(chosen.flat, spread(value, chosen.shape), strict=True):
            self._put(at, number)

    def _put(self, at: int, number: Any) -> None:
        entries = self._entries
        entries[at] = number
        entries[:] = unified(entries)
        if self._write_back:
            self._write_back(np.unravel_index(at, self._shape), number)

    def _swizzle(self, name: str) -> int | list[int]:
        chosen = swizzle(name, self.n) if not name.startswith("_") and self.ndim == 1 else None
        if chosen is None:
            raise AttributeError(f"this {type(self).__name__} has no attribute {name!r}")
        return chosen if len(chosen) > 1 else chosen[0]

    def __getattr__(self, name: str) -> Any:
        return self._read() if name == "_entries" and self._read else self[self._swizzle(name)]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            self[self._swizzle(name)] = value

    def __len__(self) -> int:
        return self.n

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(self.n))

    def __bool__(self) -> bool:
        raise TypeError("a vector or a matrix is neither true nor false; use .any() or .all()")

    def _map(self, function: Callable[..., Any], *operands: Any) -> Any:
        return self._rebuilt(self._shape, map(function, *(spread(each, self._shape) for each in operands)))

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __neg__, __pos__ = _operator(operator.neg), _operator(operator.pos)
    __abs__, __invert__ = _operator(abs), _operator(operator.invert)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """np.sqrt(v) is a vector. Beside an array, a vector is an array."""
        has_array = any(isinstance(each, np.ndarray) and each.ndim for each in operands)
        if method == "__call__" and not (options or has_array or ufunc.signature or ufunc.nout > 1):
            return self._map(ufunc, *operands)
        arrays = (each.to_numpy() if isinstance(each, Components) else each for each in operands)
        return getattr(ufunc, method)(*arrays, **options)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a vector or a matrix becomes an array only by a copy")
        return np.array(self._entries, dtype).reshape(self._shape)

    def to_numpy(self) -> npt.NDArray[Any]:
        return self.__array__()

    def to_list(self) -> list[Any]:
        return self.to_numpy().tolist()  # type: ignore[no-any-return]

    def fill(self, value: Any) -> None:
        self[...] = self._map(typed_like, self, value)

    def __getstate__(self) -> dict[str, Any]:
        return {"_shape": self._shape, "_entries": list(self._entries), "_columns": self.m}

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self))}]"

    def __repr__(self) -> str:
        return f"{'Vector' if self.ndim == 1 else 'Matrix'}({self})"


def shape_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, Components):
        return value._shape
    if not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        return ()
    rows = {shape_of(row) for row in value} or {()}
    if len(rows) > 1:
        raise ValueError("the rows of a matrix must have one length")
    return (len(value), *rows.pop())


def spread(value: Any, shape: tuple[int, ...]) -> list[Any]:
    """A number for each component of `shape`, from one number or from as many."""
    given = shape_of(value)
    if not given:
        return [value] * int(np.prod(shape))
    if given != shape:
        raise ValueError(f"the shapes {shape} and {given} do not match")
    return list(value._entries) if isinstance(value, Components) else flattened(value)


def unified(numbers: list[Any]) -> list[Any]:
    """All in the type that arithmetic would promote them to."""
    kinds = set(map(type, numbers))
    for kind in kinds:
        if not issubclass(kind, int | float | np.integer | np.floating | np.bool_):
            raise TypeError(f"a component must be a real number, but is a {kind.__name__}")
    if len(kinds) < 2:
        return numbers
    if any(issubclass(kind, np.floating) for kind in kinds):
        return list(map(np.result_type(*numbers).type, numbers))
    return list(map(float if any(issubclass(kind, float) for kind in kinds) else int, numbers))
