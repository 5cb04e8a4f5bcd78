"""One call of a function as bytes. The user's own code goes by value, so that loading it runs no module again."""

import contextlib
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from lightrt.compiler import signatures
from lightrt.profiling.callers import is_users_file

MOST_BYTES = 32 << 20


class Call(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    modules: frozenset[str]  # the names of the user's


class TooLarge(Exception):
    pass


class Uncopied:
    """Stands for an open file, a lock or the like. The function may well never touch it."""


class _Buffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MOST_BYTES:
            raise TooLarge(f"its arguments and globals hold over {MOST_BYTES >> 20} MB, which is too much to copy")
        return super().write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file, where the source is
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, io.IOBase):
            return Uncopied, ()
        with _resolvable_annotations(value):
            reduced = super().reducer_override(value)
        if reduced is not NotImplemented or callable(value) or type(value) in self.dispatch_table:
            return reduced
        try:
            return value.__reduce_ex__(self.proto)
        except Exception:
            return Uncopied, ()


@contextlib.contextmanager
def _resolvable_annotations(value: Any) -> Iterator[None]:
    """From Python 3.14, cloudpickle fails on an annotation that only a type checker can resolve."""
    annotate = getattr(value, "__annotate__", None) if isinstance(value, FunctionType) else None
    if annotate:
        value.__annotations__ = signatures.annotations(value)
    try:
        yield
    finally:
        if annotate:
            value.__annotate__ = annotate


def take(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
    modules = [each for each in list(sys.modules.values()) if _is_users(each)]
    call, buffer = Call(function, args, keywords, frozenset(each.__name__ for each in modules)), _Buffer()
    with _by_value(modules):
        _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(call)
    return buffer.getvalue()


def _is_users(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and file.endswith(".py") and is_users_file(file)


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    """Only for the moment, since the script may use cloudpickle too."""
    already = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as undo:
        for module in {each.__name__: each for each in modules if each.__name__ not in already}.values():
            if module.__name__ in sys.modules:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
