"""Learns what kind of result a library function gives, by calling it at compile time on made-up arguments."""

import itertools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.frontend.arraycode.operands import dtype_of_operand
from lightrt.compiler.frontend.core.extents import Extents
from lightrt.compiler.frontend.guards.objects import is_number, is_random_source
from lightrt.compiler.frontend.model.descriptions import describe_object
from lightrt.compiler.frontend.model.values import Number, Scalar, View
from lightrt.compiler.ir.dtypes import is_supported

#: A call with the true extents is the surest to work, but it is made only while that is cheap.
_MOST_ELEMENTS = 1 << 16

#: In turn: the length to give an axis, or None for the true one, and the value to give a number that is not known.
#: With None for that, each number is larger than the one before, and arrays of integers hold large counts.
_GUESSES = ((None, 1), (None, 2), (4, 1), (4, 2), (3, 0.5), (2, 0), (1, 1), (16, 4), (None, None), (4, None))


@dataclass(frozen=True)
class Kind:
    """Of one number or array in a result."""

    dtype: np.dtype[Any]
    rank: int | None  # None for a number
    is_weak: bool = False  # it is one of Python's numbers
    is_view: bool = False  # of an argument
    is_read_only: bool = False

    def __str__(self) -> str:
        return f"a {self.dtype} number" if self.rank is None else f"a {self.rank}-D {self.dtype} array"


@dataclass(frozen=True)
class Group:
    """A tuple or a list in a result."""

    items: tuple["Form", ...]
    container: type


#: A type is that of a generator of random numbers.
Form: TypeAlias = Kind | Group | type | None


class Unprobed(Exception):
    """The message says why the result's kind is not known."""


class Guess:
    """Makes the arguments of one trial."""

    def __init__(self, extents: Extents, length: int | None, number: float | None) -> None:
        self._extents, self._length, self._number = extents, length, number
        self._rising = itertools.count(1)
        self.arrays: list[np.ndarray[Any, Any]] = []

    def number(self, value: Scalar) -> Any:
        dtype = dtype_of_operand(value)
        known = self._extents.example(value.expr) if isinstance(value, Number) else None
        is_known = known is not None and (self._length is None or isinstance(getattr(value, "expr", None), ir.Const))
        made = dtype.type(known if is_known else next(self._rising) if self._number is None else self._number)
        return made.item() if value.weak else made

    def array(self, view: View) -> Any:
        true = [self._extents.example(extent) for extent in view.shape]
        is_true = self._length is None and math.prod(each or 1 for each in true) <= _MOST_ELEMENTS
        shape = [
            length if isinstance(extent, ir.Const) or (is_true and length) else self._length or 4
            for extent, length in zip(view.shape, true, strict=True)
        ]
        self.arrays.append(_well_behaved(shape, view.dtype, are_odds=self._number == 2))
        if self._number is None and view.dtype.kind in "iu":
            self.arrays[-1].fill(min(np.iinfo(view.dtype).max, 1 << 20))
        return self.arrays[-1]


def _well_behaved(shape: list[int], dtype: np.dtype[Any], are_odds: bool) -> np.ndarray[Any, Any]:
    """Integers are good as indices. Floats are positive and increasing, or positive definite if they are square.
    Where they `are_odds`, they add up to 1."""
    values: Any = np.arange(math.prod(shape)).reshape(shape)
    if dtype.kind not in "fc":
        values = values % 2
    elif len(shape) > 1 and shape[-1] == shape[-2]:
        values = np.eye(shape[-1]) + np.full(shape, 0.5 / max(shape[-1], 1))
    else:
        values = (values + 1) / (math.prod(shape) + 1)
        values = values / values.sum() if are_odds and values.size else values
    return np.array(values, dtype)


def probe(extents: Extents, call: Callable[[Guess], Any]) -> Form:
    """If no trial works, raises what the first one raised.

    A result such as a polynomial's roots is real or complex as the data decide. It is taken to be real if any trial
    finds it so, since the user can ask for the complex one by passing complex arguments, but not the other way round.
    """
    errors, forms = [], []
    for length, number in _GUESSES:
        guess = Guess(extents, length, number)
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                result = call(guess)
        except Exception as error:  # another library's code may raise anything
            errors.append(f"{type(error).__name__}: {error}")
        else:
            forms.append(_form_of(result, guess.arrays))
            if not _is_complex(forms[0]) or any(each.dtype.kind == "c" for each in guess.arrays):
                return forms[0]
            if forms[-1] == _as_real(forms[0]):
                return forms[-1]
    if not forms:
        raise Unprobed(f"which fails on trial arguments ({errors[0]})")
    return forms[0]


def _is_complex(form: Form) -> bool:
    return form != _as_real(form)


def _as_real(form: Form) -> Form:
    if isinstance(form, Group):
        return replace(form, items=tuple(map(_as_real, form.items)))
    return replace(form, dtype=np.zeros(0, form.dtype).real.dtype) if isinstance(form, Kind) else form


def _form_of(result: Any, arguments: list[np.ndarray[Any, Any]]) -> Form:
    if result is None:
        return None
    if isinstance(result, tuple | list):
        return Group(tuple(_form_of(item, arguments) for item in result), type(result))
    if is_random_source(result):
        return type(result)
    if is_number(result):
        return Kind(np.asarray(result).dtype, None, is_weak=not isinstance(result, np.generic))
    if type(result) is np.ndarray and is_supported(result.dtype):
        is_view = any(result is each or np.may_share_memory(result, each) for each in arguments)
        return Kind(result.dtype, result.ndim, is_view=is_view, is_read_only=not result.flags.writeable)
    raise Unprobed(f"which returns {describe_object(result)}")
