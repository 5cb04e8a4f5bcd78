"""What `@kernel` and `@batch` make: the C launcher, and the Python that it falls back on."""

import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, SupportsIndex, TypeVar

from lightrt import _native
from lightrt.compiler import signatures
from lightrt.compiler.definition import RELOADS, Definition, Launchable, attach, define, signature_of
from lightrt.compiler.dialect import Dialect
from lightrt.compiler.foreign import is_foreign
from lightrt.runtime.dispatch import arguments, pickling
from lightrt.runtime.dispatch.specializer import Specializer
from lightrt.runtime.interop import raw_kernels
from lightrt.runtime.interop.array_classes import is_plain_array

P = ParamSpec("P")
R = TypeVar("R")

MOST_PARAMETERS = 1024

_native.classify_arrays_with(is_plain_array)

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Kernel(_native.Launcher, Generic[P, R]):
    """A function that is compiled for each kind of call, and launched from C. See native/launch/launch.c."""

    __name__: str
    __qualname__: str
    _is_method = _is_vectorized = False
    _successor: "Kernel[..., Any] | None" = None

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __init__(self, function: Callable[P, R], dialect: Dialect, definition: Definition | None = None) -> None:
        dispatcher = function if is_foreign(function) else None
        raw = function if raw_kernels.is_raw_kernel(function) else None
        plain: Any = raw_kernels.stand_in(raw) if raw else getattr(function, "py_func", function)
        self._signature = signature_of(plain, self._is_vectorized)
        parameters = list(self._signature.parameters.values())
        if any(each.kind in _VARIADIC for each in parameters):
            if dispatcher is None:
                raise TypeError(f"{plain.__qualname__}: a kernel cannot take *args or **kwargs; name each parameter")
            super().__init__((), 0, -1, {})  # no call binds, so each goes to _call_unbound
        elif len(parameters) > MOST_PARAMETERS:
            raise TypeError(f"{plain.__qualname__}: a kernel takes at most {MOST_PARAMETERS} parameters")
        else:
            super().__init__(
                tuple(sys.intern(each.name) for each in parameters),
                sum(each.kind is each.POSITIONAL_ONLY for each in parameters),
                sum(each.kind is not each.KEYWORD_ONLY for each in parameters),
                {each.name: each.default for each in parameters if each.default is not each.empty},
            )
        if definition is None:
            definition = Definition({}, {}) if dispatcher else define(plain)  # numba ignores annotations
        functools.update_wrapper(self, plain, updated=())
        self.__wrapped__, self.__annotations__ = function, signatures.annotations(plain)
        if raw:
            self.__signature__ = self._signature  # a RawKernel has none for `inspect` to find
        attach(definition, to=self)
        subject = Launchable(plain, definition, dialect, dispatcher, raw, self._is_vectorized)
        self._launchable = self._as_launchable(subject)
        self._specializer = Specializer(self._launchable)
        if (
            autoreload := sys.modules.get("IPython.extensions.autoreload")
        ) and _RELOAD_RULE not in autoreload.UPDATE_RULES:
            autoreload.UPDATE_RULES.append(_RELOAD_RULE)

    def _as_launchable(self, subject: Launchable) -> Launchable:
        return subject

    def _become(self, successor: "Kernel[..., Any]") -> None:
        """After its module has been reloaded, for those who imported it by name."""
        vars(self).update(vars(successor), _successor=successor)
        self._retire()
        RELOADS.cell_contents += 1

    def map(self, rows: Iterable[Sequence[Any]]) -> list[R] | None:
        """Launch once for each tuple of positional arguments, in order, in one native call.

        Returns the list of results, or None if the function never returns a value. For a method, each row starts
        with the object.
        """
        if self._is_method:
            rows = iter(rows)
            first = list(itertools.islice(rows, 1))
            self._require_object(*first)
            rows = itertools.chain(first, rows)
        return _native.launch_each(self, rows, [] if self._returns_a_value else None)

    def __set_name__(self, owner: type, name: str) -> None:
        self._is_method = self._is_method or self.__qualname__ == f"{owner.__qualname__}.{name}"

    def _require_object(self, row: object = None) -> None:
        """Python finds `obj.method.map` on the kernel and drops `obj`, which would shift every argument by one."""
        if not isinstance(row, tuple | list):
            return
        if not row or all(each is not self for kind in type(row[0]).__mro__ for each in vars(kind).values()):
            remedy = "start each row with it, as in map([(obj, ...), ...])"
            raise TypeError(f"{self.__qualname__}.map is not bound to an object; {remedy}")

    @functools.cached_property
    def _returns_a_value(self) -> bool:
        steps = itertools.pairwise(dis.get_instructions(self._launchable.function))
        returned = (
            step.argval
            if step.opname == "RETURN_CONST"
            else before.argval
            if before.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and not step.is_jump_target
            else ...
            for before, step in steps
            if step.opname in ("RETURN_VALUE", "RETURN_CONST")
        )
        return any(value is not None for value in returned)

    def _name_the_row(self, error: BaseException, index: int) -> None:
        error.add_note(f"in row {index} of {self.__qualname__}.map")

    def inspect_ir(self) -> str:
        """lightrt's IR for each specialisation so far, after its passes. For reading: the form may change."""
        return self._specializer.listing(lambda text, _: text)

    def inspect_code(self, *, assembly: bool = False) -> str:
        """The optimised LLVM IR of each specialisation so far, or its assembly. For a GPU: CUDA C++, or PTX."""
        return self._specializer.listing(lambda _, code: code.listing(assembly))

    def _specialize(self, args: tuple[Any, ...]) -> None:
        self._specializer.serve(self, dict(zip(self._signature.parameters, args, strict=True)))

    def _call_unbound(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._successor:
            return self._successor(*args, **kwargs)
        if self._launchable.dispatcher:
            return self._specializer.call_dispatcher("its arguments do not bind one to one", args, kwargs)
        raise arguments.binding_error(self.__qualname__, self._signature, args, kwargs)

    @property
    def _numba_type_(self) -> Any:
        """numba asks this of an object that it does not know, so njit code can go on calling an adopted function."""
        return self._launchable.dispatcher._numba_type_

    def __repr__(self) -> str:
        kind = "batch" if self._launchable.dialect.is_batch else "kernel"
        return f"<lightrt {kind} {self.__qualname__}{self._signature}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return pickling.reduce(self, int(protocol))

    @property
    def _carriers(self) -> SimpleNamespace:
        carriers: SimpleNamespace = vars(self).setdefault("_carriers", pickling.make_carriers(self))
        return carriers

    def __copy__(self) -> Self:
        return self  # as for a function

    def __deepcopy__(self, _: object) -> Self:
        return self


#: Which objects IPython's %autoreload should update in place, and how.
_RELOAD_RULE = (lambda old, new: isinstance(old, Kernel) and isinstance(new, Kernel) and old is not new, Kernel._become)
