"""All that a call can reach and change: its arguments, and the globals and closures of the user's functions."""

import functools
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from numbers import Number
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from lightrt.advisor.snapshots import Call

#: Numbers, arrays and texts, by the expression that leads to each.
Values = dict[str, Any]

_PLAIN = (Number, np.generic, str, bytes, type(None))


class State:
    """The state as it is when this is made. Putting it back in place keeps every identity, so nothing recompiles."""

    def __init__(self, call: Call) -> None:
        self._modules = call.modules
        function = getattr(call.function, "py_func", call.function)
        names = (*function.__code__.co_varnames, *map(str, range(len(call.args))))
        self._roots = dict(zip(names, call.args, strict=False)) | call.keywords | {"": function}
        self._roots |= {"np.random": np.random.mtrand._rand, "random": random._inst}
        self._undo = [undo for _, value in self._walk(self._roots) for undo in self._restorers(value)]

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def nudge(self) -> None:
        """Changes each float in an array by one unit in its last place, as rounding would."""
        for _, value in self._walk(self._roots):
            if isinstance(value, np.ndarray) and value.dtype.kind in "fc" and value.flags.writeable:
                value *= 1 + np.finfo(value.dtype).eps

    def values(self, result: object) -> Values:
        reached = self._walk(self._roots | {"the result": result}, repeats=True)
        return {path: np.copy(x) if isinstance(x, np.ndarray) else x for path, x in reached if _is_value(x)}

    def _walk(self, roots: Mapping[str, Any], repeats: bool = False) -> Iterator[tuple[str, Any]]:
        """With `repeats` an object is given for each path to it, but is still entered only once."""
        entered: dict[int, object] = {}
        pending = list(roots.items())
        for path, value in pending:
            is_new = id(value) not in entered
            entered[id(value)] = value
            if is_new or repeats:
                yield path, value
            if is_new:
                pending += self._parts(path, value)

    def _parts(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            yield from ((f"{path}[{key!r}]", item) for key, item in value.items())
        elif isinstance(value, list | tuple | deque):
            yield from ((f"{path}[{index}]", item) for index, item in enumerate(value))
        elif isinstance(value, np.random.Generator):
            yield path, value.bit_generator
        elif isinstance(value, np.random.BitGenerator | np.random.RandomState):
            yield f"{path}.state", value.state if isinstance(value, np.random.BitGenerator) else value.get_state()
        if isinstance(value, FunctionType) and value.__module__ in self._modules:
            yield from _public(value.__globals__).items()
            yield from zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        yield from ((f"{path}.{name}", each) for name, each in self._attributes(value).items())
        if type(value).__module__ in self._modules:
            yield type(value).__name__, type(value)

    def _attributes(self, value: Any) -> dict[str, Any]:
        """Of the user's objects, classes and modules. A library's objects are its own affair."""
        if isinstance(value, CellType):
            return {"cell_contents": value.cell_contents} if value != CellType() else {}
        kind = value if isinstance(value, type) else type(value)
        module = value.__name__ if isinstance(value, ModuleType) else kind.__module__
        if module not in self._modules and not isinstance(value, SimpleNamespace):
            return {}
        slots = {name: getattr(value, name) for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)}
        return _public(slots | dict(getattr(value, "__dict__", {})))

    def _restorers(self, value: Any) -> Iterator[Callable[[], object]]:
        if isinstance(value, np.ndarray) and value.flags.writeable:
            yield functools.partial(np.copyto, value, value.copy())
        elif isinstance(value, list | deque):
            yield from (value.clear, functools.partial(value.extend, list(value)))
        elif isinstance(value, np.random.BitGenerator):
            yield functools.partial(setattr, value, "state", value.state)
        elif isinstance(value, np.random.RandomState):
            yield functools.partial(value.set_state, value.get_state())
        elif isinstance(value, random.Random):
            yield functools.partial(value.setstate, value.getstate())
        elif isinstance(value, dict) or (isinstance(value, FunctionType) and value.__module__ in self._modules):
            entries = value if isinstance(value, dict) else value.__globals__
            yield functools.partial(entries.update, dict(entries))
        if attributes := self._attributes(value):
            yield functools.partial(_put_back, value, attributes, self._attributes)


def _put_back(owner: object, saved: dict[str, Any], read: Callable[[object], dict[str, Any]]) -> None:
    now = read(owner)
    for name, value in saved.items():
        if now.get(name) is not value:
            setattr(owner, name, value)


def _public(names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in names.items() if not name.endswith("__")}


def _is_value(value: object) -> bool:
    return isinstance(value, (*_PLAIN, np.ndarray))


def first_difference(expected: Values, actual: Values) -> str | None:
    """The path of a value that differs by more than rounding."""
    paths = expected | actual
    return next((path for path in paths if not _agree(expected.get(path, ...), actual.get(path, ...))), None)


def _agree(expected: Any, actual: Any) -> bool:
    """Floats must agree in half of their digits, measured against the largest in their array."""
    a, b = np.asarray(expected), np.asarray(actual)
    if a.shape != b.shape or (a.ndim and a.dtype != b.dtype):
        return False
    if a.dtype.kind not in "fc" or b.dtype.kind not in "fciub":
        return bool(np.array_equal(a, b))
    tolerance = np.sqrt(np.finfo(a.dtype).eps) * np.abs(a[np.isfinite(a)]).max(initial=0)
    return bool(np.allclose(b, a, rtol=0, atol=tolerance, equal_nan=True))
