"""Any other function of numpy's or scipy's: the kernel calls the real one, on views of its arrays.

Only that line pays for Python. The kinds of its results are compiled in, and checked at each call.
"""

import operator
import pkgutil
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import buffers_in
from lightrt.compiler.frontend.arraycode.operands import as_array, copied, dtype_of_operand
from lightrt.compiler.frontend.arraycode.probes import Form, Group, Guess, Kind, Unprobed, probe
from lightrt.compiler.frontend.arraycode.registry import library_name, option
from lightrt.compiler.frontend.arrays.outputs import output_of
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import describe_value, is_number
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import (
    NONE,
    Complex,
    Flat,
    Number,
    RandomSource,
    Scalar,
    Sequence,
    Slice,
    Static,
    Tuple,
    Value,
    View,
)
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import FALSE, TRUE, cast
from lightrt.compiler.ir.outputs import numbers_output, tuple_output
from lightrt.compiler.library_call import LibraryCall

#: Trying these would have effects that the user can see. objects/generators.py takes care of the random ones.
_NEVER = re.compile(
    r"(numpy|scipy)\.(random|io|testing)\.|.*\.(save|load|set|dump|tofile|from(file|regex)|genfromtxt|memmap|resize$|rvs$|open_)(?!diff|xor)"
)

#: How to make an argument from its boxed value at run time, and for a trial.
_Makers = tuple[Callable[[Any], Any], Callable[[Guess], Any]]


def call_library(tx: Translator, function: Any, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    if _NEVER.match(name) and name != "numpy.resize":
        raise tx.unsupported(f"calling `{name}`")
    return call_unlisted(tx, function, name, args, keywords)


def call_unlisted(tx: Translator, function: Any, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    """For a function that is safe to try. A generator among its arguments is replaced for the trial."""
    if tx.dialect.strict:
        raise tx.error(f"`{name}` would be a library call here, which strict=True refuses")
    return _call(tx, function, name, args, keywords)


def call_for_size(tx: Translator, function: Any, result: Kind, *args: Value) -> Value:
    """For a matrix that is too large for our loops. That is known only at run time, so `strict` allows it."""
    return _call(tx, function, library_name(function) or "", list(args), {}, result)


def _call(
    tx: Translator, function: Any, name: str, args: list[Value], keywords: dict[str, Value], form: Form = None
) -> Value:
    output, (restore, invent) = _passed(tx, Tuple((*args, *keywords.values())))
    count, names = len(args), tuple(keywords)

    def call(callee: Any, given: tuple[Any, ...]) -> Any:
        return callee(*given[:count], **dict(zip(names, given[count:], strict=True))) if names else callee(*given)

    try:
        form = form or probe(tx.extents, lambda guess: call(function, invent(guess)))
    except Unprobed as reason:
        raise tx.unsupported(f"calling `{name}`, {reason},") from None
    callee = _for_gpu(tx, name) if tx.is_on_gpu() else function
    if tx.ignored_errors:
        callee = np.errstate(**dict.fromkeys(tx.ignored_errors, "ignore"))(callee)  # type: ignore[arg-type]

    def run(values: Any) -> tuple[Any, ...]:
        return tuple(_checked(call(callee, given := restore(values)), form, name, given))

    targets: list[Var] = []
    buffer = tx.new_buffer()
    result = _result(form, targets, buffer, frozenset(buffers_in(output)))
    tx.require_room(numbers_output(*targets))
    only_reads = _is_new(form) and not any(each == "out" or each.startswith("overwrite") for each in names)
    site = tx.site(name, output, LibraryCall(name, tx.location, run))
    tx.emit(ir.CallPython(site, tuple(targets), buffer, only_reads))
    return _in_own_memory(tx, result) if tx.derivative_order and only_reads else result


def _is_new(form: Form) -> bool:
    """A function that writes an argument returns nothing, or else that argument."""
    if isinstance(form, Group):
        return all(map(_is_new, form.items))
    return isinstance(form, Kind) and not form.is_view


def _in_own_memory(tx: Translator, result: Value) -> Value:
    """Only an array that the kernel has allocated can be given a shadow, should something active be stored in it."""
    if isinstance(result, Tuple):
        return replace(result, items=tuple(_in_own_memory(tx, item) for item in result.items))
    return copied(tx, result) if isinstance(result, View) and result.dtype.kind in "fc" else result


def _for_gpu(tx: Translator, name: str) -> Any:
    """cupy mirrors numpy's names, and cupyx.scipy scipy's."""
    path = name.replace("numpy", "cupy", 1) if name.startswith("numpy") else f"cupyx.{name}"
    try:
        function = pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise tx.error(f"`{name}` is a library call, and on a GPU it needs {path}, which does not exist") from None
    errstate, place = pkgutil.resolve_name("cupyx:errstate"), pkgutil.resolve_name("cupy:asarray")

    def on_gpu(result: Any) -> Any:
        """Some of cupy's functions are numpy's own, and a stage cannot read what those return."""
        if isinstance(result, tuple | list):
            return tuple(map(on_gpu, result))
        return place(result) if isinstance(result, np.ndarray) else result

    def call(*args: Any, **keywords: Any) -> Any:
        with errstate(linalg="raise"):  # by default cupy does not say that a matrix is singular
            return on_gpu(function(*args, **keywords))

    return call


def _passed(tx: Translator, value: Value) -> tuple[ir.Output, _Makers]:
    if isinstance(value, Flat | Sequence):
        value = as_array(tx, value)
    if isinstance(view := value, View):
        return output_of(tx, view), (lambda boxed: boxed, lambda guess: guess.array(view))
    if isinstance(source := value, RandomSource):
        return output_of(tx, source), (lambda boxed: boxed, lambda guess: source.form(np.random.MT19937(0)))
    if isinstance(number := value, Scalar):
        kind = (lambda boxed: boxed) if number.weak else dtype_of_operand(number).type
        return output_of(tx, number), (kind, lambda guess: guess.number(number))
    items = (value.start, value.stop, value.step) if isinstance(value, Slice) else items_of(tx, value)
    if items is None:
        known = option(tx, value) if isinstance(value, Static) else _refuse(tx, value)
        if callable(known) and not (isinstance(known, type) or library_name(known)):  # a trial would run it
            _refuse(tx, value)
        return ir.Output("constant", detail=known), (lambda boxed: boxed, lambda guess: known)
    is_list = getattr(value, "is_list", False) or isinstance(getattr(value, "value", None), list)
    join: Callable[[Any], Any] = (
        (lambda parts: slice(*parts)) if isinstance(value, Slice) else list if is_list else tuple
    )
    passed = [_passed(tx, item) for item in items]
    restorers, inventors = ([makers[at] for _, makers in passed] for at in (0, 1))
    makers: _Makers = (
        lambda boxed: join(map(operator.call, restorers, boxed)),
        lambda guess: join([invent(guess) for invent in inventors]),
    )
    return tuple_output(tuple(output for output, _ in passed)), makers


def _refuse(tx: Translator, value: Value) -> NoReturn:
    raise tx.unsupported(f"passing {describe(value)} to a library function")


def _result(form: Form, targets: list[Var], new: ir.Buffer, given: frozenset[ir.Buffer]) -> Value:
    if form is None:
        return NONE
    if isinstance(form, Group):
        items = tuple(_result(item, targets, new, given) for item in form.items)
        return Tuple(items, names=getattr(form.container, "_fields", ()))
    if not isinstance(form, Kind):
        targets.append(Var("generator", Type.PTR))
        return RandomSource((Number(targets[-1]),), form)
    type = part_type(form.dtype)
    if form.rank is None:
        slots = [Var("result", Type.F64 if type.is_float else Type.I64) for _ in range(1 + (form.dtype.kind == "c"))]
        targets += slots
        held = [cast(slot, type) for slot in slots]
        return Complex(held[0], held[1], form.is_weak) if form.dtype.kind == "c" else Number(held[0], form.is_weak)
    buffers = given | {new} if form.is_view else frozenset([new])
    view, slots_ = views.parameter("result", form.dtype, form.rank, ir.Layout.STRIDED, not form.is_view, buffers)
    targets += slots_
    if not form.is_view:
        dense = views.dense_strides(view.shape, form.dtype.itemsize, fortran=False)
        view = views.like(view, view.owner, view.array.data, view.shape, dense)
    return replace(view, read_only=TRUE if form.is_read_only else FALSE)


def _checked(result: Any, form: Form, name: str, arguments: tuple[Any, ...]) -> Iterator[Any]:
    """The numbers and arrays in the result, which must be what was compiled for."""
    if isinstance(form, Group) and isinstance(result, tuple | list) and len(result) == len(form.items):
        for item, each in zip(result, form.items, strict=True):
            yield from _checked(item, each, name, arguments)
    elif type(result) is form:
        yield [result]
    elif isinstance(form, Kind) and _is_of_kind(result, form):
        yield _as_compiled(result, form, name, arguments)
    elif isinstance(form, Kind) and getattr(result, "size", 1) == 0 and result.ndim == form.rank:
        yield result.astype(form.dtype)  # With nothing to go by, numpy often gives its default dtype.
    elif form is not None or result is not None:
        wanted = f"{len(form.items)} items" if isinstance(form, Group) else form
        raise TypeError(
            f"{name} returned {describe_value(result)}, but the kernel was compiled for {wanted}. "
            "The kind of this result depends on the data: pass arguments of the result's dtype, "
            "or make the call outside the kernel"
        )


def _is_of_kind(result: Any, kind: Kind) -> bool:
    if not hasattr(result, "dtype"):
        return kind.rank is None and is_number(result) and np.can_cast(type(result), kind.dtype, "same_kind")
    return bool(result.dtype == kind.dtype and result.ndim == (kind.rank or 0))


def _as_compiled(result: Any, kind: Kind, name: str, arguments: tuple[Any, ...]) -> Any:
    if kind.rank is None:
        number = result.item() if hasattr(result, "item") else result
        return complex(number) if kind.dtype.kind == "c" else float(number) if kind.dtype.kind == "f" else number
    if kind.is_view:
        return result
    if isinstance(result, np.generic):
        return np.array(result)
    if not isinstance(result, np.ndarray):  # cupy gives views in a few places where numpy gives copies
        is_new = result.base is None and not any(result is each for each in arguments)
        return result if is_new and result.flags.c_contiguous else result.copy()
    for each in arguments:
        is_shared = result.base is not None and isinstance(each, np.ndarray) and np.may_share_memory(result, each)
        if result is each or is_shared:
            raise TypeError(f"{name} returned a view of its argument, but the kernel was compiled for a new array")
    # Nothing else refers to a new array, so no program can tell that it was put in C order.
    return result if result.flags.c_contiguous else result.copy()
