"""Refuses bad calls. Each error names the kernel and the parameter, and says what was expected and what came."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler.definition import Annotation, accepts, describe_annotation
from lightrt.compiler.dialect import Rules
from lightrt.compiler.frontend.guards.inputs import Leaf
from lightrt.compiler.frontend.guards.objects import UnusableObject, array_flags, borrow, describe_value, is_number
from lightrt.compiler.frontend.model.descriptions import describe_object
from lightrt.compiler.frontend.translate import Translation
from lightrt.compiler.ir.dtypes import CONVERTIBLE_KINDS
from lightrt.language import types
from lightrt.language.matrix import Matrix
from lightrt.language.storage import Storage, is_array, unwrapped
from lightrt.runtime.interop.array_import import importer_of

_KIND_NAMES = {"b": "a bool", "i": "an integer", "u": "an integer", "f": "a real number", "c": "a number"}
_PYTHON_KINDS = {bool: "b", int: "i", float: "f", complex: "c"}


def binding_error(
    kernel: str, signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> TypeError:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        problem = str(error)
    else:
        problem = "the kernel is being destroyed"
    positional = sum(each.kind is not each.KEYWORD_ONLY for each in signature.parameters.values())
    received = f"{len(args)} positional" + (f" and {', '.join(kwargs)} by keyword" if kwargs else "")
    expected = f"({', '.join(signature.parameters)}), at most {positional} of them by position"
    return TypeError(f"{kernel}: {problem}; expected {expected}, but got {received}")


def check_argument(kernel: str, name: str, value: Any, annotation: Annotation, rules: Rules) -> None:
    element_shape = getattr(value, "element_shape", ()) if isinstance(value, Storage) else ()
    given, value = value, unwrapped(value)

    def refusal(expected: str, remedy: str = "") -> TypeError:
        received = repr(given) if element_shape else describe_value(value)
        return TypeError(f"{kernel}: parameter {name!r} expects {expected}, but got {received}{remedy}")

    if isinstance(annotation, np.dtype | type):
        kind = annotation.kind if isinstance(annotation, np.dtype) else _PYTHON_KINDS[annotation]
        accepted = CONVERTIBLE_KINDS["i" if kind == "b" and rules.integer_bools else kind]
        if not is_number(value) or _kind_of(value) not in accepted:
            raise refusal(f"{_KIND_NAMES[kind]} ({getattr(annotation, '__name__', annotation)})")
        return
    wanted = describe_annotation(annotation) if isinstance(annotation, types.ndarray) else "a number or an array"
    try:
        value = _borrowed(value)
        array_flags(value)
    except UnusableObject as reason:
        raise refusal(wanted, f": {reason}") from None
    if is_array(value):
        if isinstance(annotation, types.ndarray) and not accepts(annotation, value.dtype, value.ndim, element_shape):
            raise refusal(wanted)
    elif annotation is None and isinstance(value, list) and _starts_with_an_array(value):
        raise refusal(wanted, " of arrays; pass them as a tuple, which copies none")
    elif isinstance(annotation, types.ndarray) or (annotation is None and _is_array_like(value)):
        raise refusal(wanted, "; convert it with np.asarray(...)")
    elif isinstance(value, np.generic) and not is_number(value) and not isinstance(value, str):
        raise refusal(wanted, "; convert it to a Python number")


def _starts_with_an_array(items: Any) -> bool:
    return isinstance(items, list | tuple) and bool(items) and (is_array(items[0]) or _starts_with_an_array(items[0]))


def _borrowed(value: Any) -> Any:
    """The borrowed of a foreign array; anything else as it is."""
    importer = importer_of(value)
    return borrow(importer, value) if importer else value


def _kind_of(number: object) -> str:
    if isinstance(number, np.generic):
        return number.dtype.kind
    return next(kind for type, kind in _PYTHON_KINDS.items() if isinstance(number, type))


def _is_array_like(value: object) -> bool:
    """An array to its user, though only a copy of it could be a kernel's."""
    converts = hasattr(type(value), "__array__") and not isinstance(value, np.generic | Matrix)
    return converts or isinstance(value, list)


def check_writable(kernel: str, translation: Translation) -> None:
    inputs = translation.captures.inputs
    for buffer, location in translation.written.items():
        if buffer.position is not None and not inputs.is_writable(buffer):
            reference = inputs.references[buffer.position]
            raise ValueError(
                f"{kernel}: {'parameter ' * reference.is_argument}{reference.path!r} is written, so it expects "
                f"a writable array, but got a read-only one; pass a copy\n{location}"
            )


def range_error(kernel: str, path: str, leaf: Leaf, value: object) -> OverflowError:
    is_integer = leaf.packing in (_native.PACK_PY_INT, _native.PACK_INTEGER)
    bits = (leaf.most - leaf.least).bit_length()
    expected = f"an integer from {leaf.least} to {leaf.most} ({'i' if leaf.least else 'u'}{bits})"
    return OverflowError(
        f"{kernel}: parameter {path!r} expects {expected if is_integer else 'a number that a float can hold'}, "
        f"but got {describe_object(value)}"
    )
