"""Functions that numba compiles: finds the version for a call's types, and puts numba's errors in brief.

This module is the compiler's ForeignCompiler.
"""

import os
import re
import traceback
import weakref
from collections.abc import Iterator
from typing import Any

import numba
from numba.core import errors, types
from numba.core.compiler_lock import global_compiler_lock
from numba.np.numpy_support import as_dtype

from lightrt.backends.cpu.checked.pipeline import jit as jit
from lightrt.backends.cpu.shims import Callee, numba_type
from lightrt.compiler import ir
from lightrt.compiler.foreign import ArrayResult, Convention, NotCallableHere, Refusal

#: One Callee for each way of calling a function, so that equal programs print alike and share their code.
_callees: weakref.WeakKeyDictionary[Any, dict[Any, Callee]] = weakref.WeakKeyDictionary()


def compile(function: Any, arguments: ir.Output, convention: Convention) -> Callee:
    boxed = convention is Convention.BOXED
    given = numba_type(arguments).types
    with global_compiler_lock:
        known = _callees.setdefault(function, {})
        if (given, convention) not in known:
            version = _overload(function, given)
            restype = version.signature.return_type
            if version.objectmode or isinstance(restype, types.Generator):
                raise NotCallableHere("is a generator or runs in object mode")
            result = _result(restype) if not boxed or restype == types.none else object
            releases_gil = boxed and function.targetoptions.get("nogil", False)
            # A version from numba's disk cache comes with the global context, which cannot count references.
            context = version.target_context.subtarget(enable_nrt=function.targetoptions.get("_nrt", True))
            version = version._replace(target_context=context)
            known[given, convention] = callee = Callee(version, arguments, result, convention, releases_gil)
            callee.unboxed, callee.python_entry = _unboxed(restype), version.entry_point
        return known[given, convention]


def _overload(function: Any, given: tuple[Any, ...]) -> Any:
    """The one that the dispatcher would choose."""
    try:
        if function._can_compile:
            function.compile(given)
    except errors.ForceLiteralArg:
        raise NotCallableHere("asks for an argument as a literal") from None
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        raise _in_brief(error, function) from None
    except MemoryError:
        raise
    except Exception as error:
        raise _internal_failure(error) from None
    try:
        function.typingctx.refresh()
        chosen = function.typingctx.resolve_overload(
            function, function.nopython_signatures, given, {}, allow_ambiguous=False
        )
    except TypeError:
        chosen = None
    if given in function.overloads:
        return function.overloads[given]
    if chosen is None:
        raise NotCallableHere(f"has no signature for ({', '.join(map(str, given))})")
    return function.overloads[tuple(chosen.args)]


def _result(type: Any) -> Any:
    if isinstance(type, types.BaseTuple):
        return tuple(map(_result, type))
    if isinstance(type, types.Number | types.Boolean):
        return as_dtype(types.unliteral(type))
    if type != types.none:
        raise NotCallableHere(f"returns {type}")
    return None


def _unboxed(type: Any) -> Any:
    if isinstance(type, types.BaseTuple):
        items = tuple(map(_unboxed, type))
        return object if any(each is object for each in items) else items
    if isinstance(type, types.Array) and isinstance(type.dtype, types.Number | types.Boolean) and type.aligned:
        layout = {"C": ir.Layout.C, "F": ir.Layout.FORTRAN}.get(type.layout, ir.Layout.STRIDED)
        return ArrayResult(as_dtype(type.dtype), type.ndim, layout, type.mutable)
    return _result(type) if isinstance(type, types.Number | types.Boolean) or type == types.none else object


_LIBRARIES = (numba.__path__[0] + os.sep, os.path.dirname(__file__) + os.sep)
_PLACE = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+):')
_BOILERPLATE = (
    "Failed in ",
    "During: ",
    "There are ",
    "- Of which",
    "Overload ",
    "With argument",
    "No match",
)


def _in_brief(error: Exception, function: Any) -> Refusal:
    """numba's message lists every overload that it tried, and every pass that it was in."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in _PLACE.split(text)[0].splitlines()]
    gist = [line for line in lines if line and not line.startswith(_BOILERPLATE)]
    for number, line in enumerate(gist):
        if line.startswith(">>>"):  # the call that has no implementation
            gist = [f"it has no version of {line[4:]}", *(x for x in gist[number:] if "Error: " in x)][:2]
            break
    cause, code = "; ".join(gist[:2]), function.py_func.__code__
    place: Any = getattr(error, "loc", None)
    if _is_the_users(place) or (place := _place_in_traceback(error)):
        return Refusal(cause, place.filename, place.line)
    for mention in _PLACE.finditer(text):
        if mention["file"].endswith(os.path.basename(code.co_filename)):
            return Refusal(cause, code.co_filename, int(mention["line"]))
    mentioned = re.search(r"[Ll]ine (\d+)", _PLACE.sub("", text))
    return Refusal(cause, code.co_filename, int(mentioned[1]) if mentioned else None)


def _internal_failure(error: Exception) -> Refusal:
    """numba lets an error in its own code through as it is, often with no message."""
    detail = str(error).strip().partition("\n")[0]
    cause = f"it fails on this line with {type(error).__name__}{f' ({detail})' if detail else ''}"
    place = _place_in_traceback(error)
    return Refusal(cause, place and place.filename, place and place.line)


def _place_in_traceback(error: Exception) -> Any:
    """The innermost of numba's frames that was at work on a statement of the user's says which."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for name in ("inst", "stmt", "expr", "self", "constraint"):
            if _is_the_users(place := getattr(frame.f_locals.get(name), "__dict__", {}).get("loc")):
                return place
    return None


def _is_the_users(place: Any) -> bool:
    return bool(getattr(place, "line", None)) and not place.filename.startswith((*_LIBRARIES, "unknown"))


def lines_that_iterate_arrays(function: Any) -> Iterator[int]:
    for version in getattr(function, "overloads", {}).values():
        annotation = version.type_annotation
        for block in annotation.blocks.values():
            for expr in block.find_exprs("getiter"):
                if isinstance(annotation.typemap[expr.value.name], types.Array):
                    yield expr.loc.line
