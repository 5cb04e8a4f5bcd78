"""What a Taichi kernel calls that has no decorator: functions, classes and other libraries.

Taichi lets Python run these while it compiles, on symbols in place of run-time values. Here a function is inlined with
Python's rules for its locals, which gives the same values and guards all that it reads. Only what does not compile is
left to Python, and for that every argument must be a constant.
"""

import itertools
import random
from collections.abc import Callable, Iterator

from lightrt.compiler.definition import definition_of
from lightrt.compiler.errors import CompileError
from lightrt.compiler.frontend.calls.compile_time import is_of_numpy_random, known_function
from lightrt.compiler.frontend.calls.inlining import inline_helper
from lightrt.compiler.frontend.calls.references import unlent
from lightrt.compiler.frontend.core import constant_arrays
from lightrt.compiler.frontend.core.constants import derivation_of, known_value
from lightrt.compiler.frontend.core.merges import Retranslate
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model.values import ByReference, Dict, Instance, Static, Tensor, Tuple, Value
from lightrt.compiler.frontend.objects import instances
from lightrt.compiler.limits import MOST_ITEMS
from lightrt.language.primitives import running_for_a_kernel

_DRAWN_ONCE = (
    "`{}` is run by Python once, when the kernel is compiled, so every iteration and every launch gets the same "
    "number. For a new one each time, use ti.random()"
)


def call_function(tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], name: str) -> Value:
    def inline() -> Value:
        return inline_helper(tx, callee, args, keywords, is_plain_python=True)

    return _inline_or_run(tx, callee, args, keywords, name, inline)


def call_other(
    tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], name: str
) -> Value | None:
    """A class, or something with no source to inline. None if it cannot be called with these arguments."""
    function = callee.value
    receiver = getattr(function, "__self__", None)
    if instances.can_be_made(function):
        return _inline_or_run(tx, callee, args, keywords, name, lambda: _construct(tx, callee, args, keywords))
    # A change to a captured container would fail its guard, and so be made again at each launch.
    if isinstance(receiver, list | dict | set) or not _are_constants(tx, *args, *keywords.values()):
        return None
    return _run(tx, callee, args, keywords, name, "it is not part of the kernel language")


def _construct(tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value]) -> Value:
    states: list[Value] = [blank := Instance((), (known_value(tx, callee), ()))]
    if initializer := instances.method_of(tx, blank, "__init__"):
        receiver = ByReference(blank, states.append, "", is_object=True)
        inline_helper(tx, initializer, [receiver, *args], keywords, not definition_of(initializer.value))
    elif args or keywords:
        raise tx.error(f"{blank.kind.__name__}() takes no arguments")
    return states[-1]


def _are_constants(tx: Translator, *values: Value) -> bool:
    def is_constant(value: Value) -> bool:
        if isinstance(value, Tuple | Tensor | Dict):
            return all(map(is_constant, value.items))
        return derivation_of(value) is not None or constant_arrays.is_constant(tx, value)

    return all(is_constant(unlent(each)) for each in values)


def _inline_or_run(
    tx: Translator,
    callee: Static,
    args: list[Value],
    keywords: dict[str, Value],
    name: str,
    inline: Callable[[], Value],
) -> Value:
    if not _are_constants(tx, *args, *keywords.values()):
        return inline()
    opaque, call_site = tx.merge_slots.opaque_helpers, tx.location
    if callee.value in opaque:
        return _run(tx, callee, args, keywords, name, opaque[callee.value])
    try:
        return inline()
    except CompileError as error:
        # A fault in a `ti.func` that it calls stays one, since Python would run that by other rules.
        if call_site not in (error._location, error._location.caller) or not tx.merge_slots.is_settled:
            raise
        opaque[callee.value] = f"it does not compile, at {error._brief}"
    raise Retranslate


def _run(
    tx: Translator, callee: Static, args: list[Value], keywords: dict[str, Value], name: str, reason: str
) -> Value:
    """Once, however often the kernel is translated, since the call may count or draw."""
    function, results = callee.value, tx.merge_slots.python_results
    if is_of_numpy_random(function) or isinstance(getattr(function, "__self__", None), random.Random):
        tx.warnings.append((_DRAWN_ONCE.format(name), tx.location))
    else:
        known_function(tx, callee)
    known = [known_value(tx, unlent(each)) for each in args]
    named = {key: known_value(tx, unlent(each)) for key, each in keywords.items()}
    if (call := (tx.trail, repr((known, named)))) in results:
        return tx.captures.constant(results[call])
    lists = [(each, [*each]) for each in (*known, *named.values()) if isinstance(each, list)]
    try:
        with running_for_a_kernel():
            result = function(*known, **named)
            result = tuple(itertools.islice(result, MOST_ITEMS + 1)) if isinstance(result, Iterator) else result
    except Exception as error:
        raise tx.error(f"`{name}` raised {error!r} at compile time. Python ran it because {reason}") from error
    if any([*map(id, after)] != [*map(id, before)] for after, before in lists):
        raise tx.error(
            f"`{name}` changes a list, which would be lost; return a new one. Python ran it because {reason}"
        )
    return tx.captures.constant(results.setdefault(call, result))
