"""Watches a script's main thread, for the functions that take its time and for the arguments that they get.

cProfile finds the busy functions, and counts their calls. It sees no arguments, and knows nothing of a call until that
returns. So a timer interrupts the script now and then: to look at the calls in progress, and to wait for the next call
of each busy function.
"""

import cProfile
import gc
import inspect
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.advisor import snapshots
from lightrt.profiling.callers import SUSPENDS, is_users_file

_TICK_S = 0.01
_MOST_TICKS_BETWEEN_READINGS = 50

#: A function gets a snapshot once it has taken this many seconds, and this share of the run so far.
_LEAST_S, _LEAST_SHARE = 0.015, 0.02
_MOST_SNAPSHOTS = 24

#: Tracing is slow, so the wait for a function's next call ends after this many ticks.
_PATIENCE = 3

#: An operation on an array of up to this size takes about as long to start as to run.
_SMALL_ARRAY = 4096
_ARITHMETIC = frozenset(["abs", "divmod", "int", "max", "min", "pow", "range"])


@dataclass
class Observed:
    """One of the user's functions, or the top level of a module."""

    code: CodeType
    calls: int = 0
    seconds: float = 0  # with its callees; not known of an njit function
    is_njit: bool = False
    ticks: int = 0  # with its callees
    numeric_ticks: int = 0  # those that found numbers or small arrays being worked on
    takes_numbers: bool = False  # or small arrays, in its snapshot
    own_lines: Counter[int] = field(default_factory=Counter)  # the numeric ticks that were in no callee of the user's
    callers: frozenset[CodeType] = frozenset()  # on the stack at its snapshot
    snapshot: bytes = b""
    no_snapshot: str = ""  # why taking it failed

    @property
    def is_numeric(self) -> bool:
        return self.takes_numbers or 2 * self.numeric_ticks >= self.ticks > 0

    @property
    def busy_s(self) -> float:
        return max(self.seconds, self.ticks * _TICK_S)


class Watcher:
    def __init__(self) -> None:
        self.seconds = 0.0
        self.ticks = 0
        self._observed: dict[CodeType, Observed] = {}
        self._profile = cProfile.Profile(builtins=False, subcalls=False)
        self._awaited: dict[CodeType, int] = {}  # the tick until which its next call is waited for
        self._njit_calls: dict[Any, int] = {}
        self._counts_njit = False
        self._next_reading = 2  # the tick at which to ask cProfile, which takes milliseconds

    def start(self) -> None:
        signal.signal(signal.SIGVTALRM, self._tick)
        signal.siginterrupt(signal.SIGVTALRM, False)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_S)
        self.seconds = -time.perf_counter()
        self._profile.enable()
        if sys.version_info >= (3, 12):  # cProfile asks to hear of each call of a C function, and then ignores it
            tool = sys.monitoring.PROFILER_ID
            sys.monitoring.set_events(tool, sys.monitoring.get_events(tool) & ~sys.monitoring.events.CALL)

    def stop(self) -> list[Observed]:
        self._profile.disable()
        self.seconds += time.perf_counter()
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
        self._await({})
        self._read_profile()
        for dispatcher, calls in self._njit_calls.items():
            if found := self._observed.get(dispatcher.py_func.__code__):
                found.calls += calls
        return list(self._observed.values())

    def _read_profile(self) -> None:
        for entry in self._profile.getstats():
            if (
                isinstance(entry.code, CodeType)
                and entry.totaltime >= _LEAST_S
                and is_users_file(entry.code.co_filename)
            ):
                found = self._observe(entry.code)
                found.calls, found.seconds = entry.callcount, entry.totaltime

    def _tick(self, _signal: int, frame: FrameType | None) -> None:
        """The timer is set again only at the end, so ticks never nest, and a long operation gets just one."""
        self.ticks += 1
        self._count_njit_calls()
        frames = list(_users_frames(frame))
        is_numeric = bool(frames) and not _is_importing(frame, frames[0]) and _is_numeric(frames[0])
        codes = list(dict.fromkeys(each.f_code for each in frames))
        for code in codes:
            found = self._observe(code)
            found.ticks += 1
            found.numeric_ticks += is_numeric
        if is_numeric:
            self._observed[codes[0]].own_lines[frames[0].f_lineno] += 1

        # A call in progress may have changed its parameters, but may also be the only call there is.
        wanted = {each.f_code: each for each in frames if self._wants_snapshot(self._observed[each.f_code])}
        for each in wanted.values():
            self._snapshot_frame(each)
        awaited = list(wanted)
        if self.ticks >= self._next_reading:
            self._next_reading += min(self.ticks, _MOST_TICKS_BETWEEN_READINGS)
            self._read_profile()
            awaited += (code for code, found in self._observed.items() if self._wants_snapshot(found))
        still = {code: until for code, until in self._awaited.items() if until > self.ticks}
        self._await(still | dict.fromkeys(awaited, self.ticks + _PATIENCE))
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_S)

    def _observe(self, code: CodeType) -> Observed:
        return self._observed.get(code) or self._observed.setdefault(code, Observed(code))

    def _wants_snapshot(self, found: Observed) -> bool:
        if found.snapshot or found.no_snapshot or found.code.co_flags & SUSPENDS or found.code.co_name.startswith("<"):
            return False
        is_busy = found.busy_s >= max(_LEAST_S, _LEAST_SHARE * self.ticks * _TICK_S)
        return is_busy and bool(found.code.co_flags & inspect.CO_OPTIMIZED) and self._has_room()

    def _has_room(self) -> bool:
        """The least busy function gives up its snapshot, if it no longer deserves one."""
        holders = [each for each in self._observed.values() if each.snapshot and not each.is_njit]
        if len(holders) < _MOST_SNAPSHOTS:
            return True
        idlest = min(holders, key=lambda each: each.busy_s)
        if idlest.busy_s < _LEAST_SHARE * self.ticks * _TICK_S:
            idlest.snapshot = b""
        return not idlest.snapshot

    def _await(self, codes: dict[CodeType, int]) -> None:
        self._awaited = codes
        if sys.gettrace() in (None, self._on_call):  # or else a debugger has it
            sys.settrace(self._on_call if codes else None)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> None:
        if self._awaited.pop(frame.f_code, None):
            self._snapshot_frame(frame)
            self._await(self._awaited)

    def _snapshot_frame(self, frame: FrameType) -> None:
        code, values = frame.f_code, frame.f_locals
        positional, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        args = tuple(map(values.get, code.co_varnames[:positional]))
        keywords = {name: values.get(name) for name in code.co_varnames[positional:named]}
        found = self._observed[code]
        found.takes_numbers = _is_numeric(frame)
        self._snapshot(found, frame.f_back, lambda: snapshots.take(_function_of(frame), args, keywords))

    def _snapshot(self, found: Observed, caller: FrameType | None, take: Callable[[], bytes]) -> None:
        found.callers = frozenset(each.f_code for each in _users_frames(caller))
        try:
            found.snapshot = take()
        except snapshots.TooLarge as error:
            found.no_snapshot = str(error)
        except Exception as error:  # nothing of ours may disturb the script
            found.no_snapshot = f"its arguments could not be copied ({type(error).__name__}: {error})"

    def _count_njit_calls(self) -> None:
        """numba's import and its first compile each take many ticks, so this misses at most that first call."""
        dispatcher = getattr(sys.modules.get("numba.core.registry"), "CPUDispatcher", None)
        if dispatcher and not self._counts_njit:
            dispatcher.__call__ = _native.CallCounter(dispatcher.__call__, self._njit_calls, self._on_njit_call)
            self._counts_njit = True

    def _on_njit_call(self, dispatcher: Any, /, *args: Any, **keywords: Any) -> None:
        code = dispatcher.py_func.__code__
        if is_users_file(code.co_filename) and sum(each.is_njit for each in self._observed.values()) < _MOST_SNAPSHOTS:
            found = self._observe(code)
            found.is_njit = True
            self._snapshot(found, sys._getframe(), lambda: snapshots.take(dispatcher, args, keywords))


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    return (each for each in _stack(frame) if is_users_file(each.f_code.co_filename))


def _is_importing(innermost: FrameType | None, users: FrameType) -> bool:
    """Or compiling with numba. Neither is the user's arithmetic, whatever its variables hold."""
    for frame in _stack(innermost):
        if frame is users:
            return False
        if str(frame.f_globals.get("__name__")).startswith(("importlib.", "numba.")):
            break
    return True


def _is_numeric(frame: FrameType) -> bool:
    """Whether the variables that its code names hold floats or small arrays, or it does arithmetic on ints alone."""
    code, values = frame.f_code, frame.f_locals
    named = [values.get(name) for name in code.co_varnames or code.co_names]
    if code.co_varnames[:1] == ("self",):
        named += (inspect.getattr_static(named[0], name, None) for name in code.co_names)
    kinds = {type(each) for each in named if each is not None}
    if kinds == {int} and _ARITHMETIC.issuperset(set(code.co_names) - {code.co_name}):
        return True
    return any(
        issubclass(type(each), float | np.number) or (type(each) is np.ndarray and each.size <= _SMALL_ARRAY)
        for each in named
    )


def _function_of(frame: FrameType) -> FunctionType:
    """A frame knows only its code, which several closures may share."""
    code, values = frame.f_code, frame.f_locals
    for function in gc.get_referrers(code):
        if isinstance(function, FunctionType) and function.__code__ is code:
            cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
            if all(name not in values or cell.cell_contents is values[name] for name, cell in cells):
                return function
    raise LookupError("its function object was not found")
