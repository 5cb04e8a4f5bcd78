"""Times the nested passes of a compile. Outside one, a pass records nothing."""

import functools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from lightrt import _native
from lightrt.profiling.labels import ProfileLabel


@dataclass
class Pass:
    """All the runs of one pass within its parent."""

    ns: int = 0
    children: dict[str, "Pass"] = field(default_factory=dict)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[Pass, int]] = []  # outermost first, each with its start


_thread = _Thread()


@contextmanager
def timed_compile(scope: _native.TimedScope) -> Iterator[Pass]:
    """Gives the root of this compile's passes, which is complete on leaving. `scope` shows it in a profile."""
    enclosing, root = _thread.open, Pass()
    try:
        with scope:
            _thread.open = [(root, time.perf_counter_ns())]
            yield root
            end_pass()
    finally:
        _thread.open = enclosing


@contextmanager
def timed_pass(name: str) -> Iterator[None]:
    # A profile shows the phases of a compile, and leaves their hundreds of passes to the compile report.
    with _phase_scope(name) if len(_thread.open) == 1 else nullcontext():
        begin_pass(name)
        try:
            yield
        finally:
            end_pass()


def begin_pass(name: str) -> None:
    if _thread.open:
        parent, _ = _thread.open[-1]
        _thread.open.append((parent.children.setdefault(name, Pass()), time.perf_counter_ns()))


def end_pass() -> None:
    if _thread.open:
        ended, started = _thread.open.pop()
        ended.ns += time.perf_counter_ns() - started


@functools.cache
def _phase_scope(name: str) -> _native.TimedScope:
    return _native.TimedScope(ProfileLabel("pass", name))
