"""The trial of one function, in a process of its own: `python -m lightrt.advisor.trial < snapshot > verdict`.

The function is compiled before it is ever run. One that compiles computes and does little else, so running it again
shows nowhere. An audit hook stops the rest: a library call or a getter that would write a file, for example.
"""

import contextlib
import functools
import itertools
import os
import pickle
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import lightrt as lr
from lightrt.advisor.findings import Verdict
from lightrt.advisor.snapshots import Call, Uncopied
from lightrt.advisor.state import State, Values, first_difference
from lightrt.compiler import ir, signatures
from lightrt.compiler.foreign import is_foreign
from lightrt.compiler.ir.traversal import walk

_TIMING_NS = 300_000_000

#: Calls are timed in runs of about this length, so that reading the clock is a small part.
_RUN_NS, _MOST_IN_A_RUN = 20_000, 256

_CHANGES_FILES = ("chmod", "chown", "link", "mkdir", "remove", "rename", "rmdir", "symlink", "truncate", "utime")
_STARTS_OR_SIGNALS = ("exec", "fork", "kill", "killpg", "posix_spawn", "spawn", "system")
_VISIBLE_EVENTS = (
    *(f"os.{name}" for name in _CHANGES_FILES + _STARTS_OR_SIGNALS),
    "subprocess.",
    "socket.",
    "sqlite3.",
)


class _Visible(BaseException):
    """Not an Exception, so that no handler of the user's or of a library takes it."""


def _refuse_visible_effects(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise _Visible(f"it writes to {arguments[0]!r}")
    if event.startswith(_VISIBLE_EVENTS):
        raise _Visible(f"it calls {event}")


def judge(call: Call) -> Verdict:
    try:
        return _Trial(call).verdict()
    except lr.CompileError as error:
        obstacle = "it uses an open file, a lock or the like" if Uncopied.__name__ in error._message else error._message
        return Verdict(obstacle=obstacle, file=error.filename, line=error.lineno)
    except _Visible as effect:
        return Verdict(obstacle=f"{effect}, so it was not tried")
    except Exception as error:
        return Verdict(obstacle=_brief(error))


def _brief(error: Exception) -> str:
    first_line, _, _ = str(error).partition("\n")
    return f"{type(error).__name__}: {first_line}"


class _Trial:
    def __init__(self, call: Call) -> None:
        self._call, self._state = call, State(call)
        bound = signatures.signature(call.function).bind(*call.args, **call.keywords)
        bound.apply_defaults()
        self._arguments = bound.arguments
        self._holds_njit = "numba" in sys.modules  # loading the call has imported it
        self._latest_ns: dict[Callable[..., Any], float] = {}  # of one call of each function
        self._result_types: list[type] = []  # of the latest call's result, or of its items

    def verdict(self) -> Verdict:
        plain, ways = self._call.function, self._ways()
        if self._holds_njit:
            self._outcome(plain)  # numba compiles now
        expected = self._outcome(plain)
        result_types = self._result_types
        if int in result_types and len(ways) > 1:
            del ways["@lr.kernel"]  # its ints would wrap in some other call, where a batch's raise OverflowError
        differences = {name: self._difference(expected, way) for name, way in ways.items()}
        right = [name for name, difference in differences.items() if difference is None]
        is_checked = bool(right)
        if not right:
            name, difference = next(iter(differences.items()))
            if first_difference(expected, self._outcome(plain, is_nudged=True)) is None:
                return Verdict(obstacle=f"under {name}, {difference}")
            right = [name]

        plain_ns, *compiled_ns = self._times([plain, *(ways[name] for name in right)])
        times = dict(zip(right, compiled_ns, strict=True))
        best = min(times, key=lambda name: times[name] * (0.8 if name == "@lr.kernel" else 1))  # the usual decorator
        changed = [old for old, new in zip(result_types, self._result_types, strict=False) if old is not new]
        caveat = f"it will return a Python number in place of numpy's {changed[0].__name__}" if changed else ""
        return Verdict(best, plain_ns, times[best], is_checked, caveat)

    def _ways(self) -> dict[str, Callable[..., Any]]:
        """The decorated functions that compile and mean what the plain one does, the surest first."""
        plain = self._call.function
        if is_foreign(plain):
            return {"@lr.kernel": lr.kernel(plain)}
        # A batch has Python's own rules, and its error names the line where a kernel would go to numba.
        batch, kernel = lr.batch(plain), lr.kernel(plain)
        batch._specializer.program_for(self._arguments)
        with contextlib.suppress(lr.CompileError):
            # In a kernel `for v in a` gives indices, which might give the same answer on this one call.
            loops = (x for x in walk(kernel._specializer.program_for(self._arguments).body) if isinstance(x, ir.For))
            if all(loop.order is not ir.Order.DECLARED for loop in loops):
                return {"@lr.batch": batch, "@lr.kernel": kernel}
        return {"@lr.batch": batch}

    def _outcome(self, function: Callable[..., Any], is_nudged: bool = False) -> Values:
        self._state.restore()
        if is_nudged:
            self._state.nudge()
        start = time.perf_counter_ns()
        result = function(*self._call.args, **self._call.keywords)
        self._latest_ns[function] = time.perf_counter_ns() - start
        self._result_types = list(map(type, result if isinstance(result, tuple) else [result]))
        return self._state.values(result)

    def _difference(self, expected: Values, way: Any) -> str | None:
        try:
            self._state.restore()
            way._specialize(tuple(self._arguments.values()))  # so that the run's time has no compile in it
            path = first_difference(expected, self._outcome(way))
        except Exception as error:
            return f"it raises {_brief(error)}"
        return None if path is None else f"{path} differs from Python's"

    def _times(self, functions: list[Callable[..., Any]]) -> list[float]:
        """Of one call of each. A slow one is not run again. The others take turns, so that all meet the same noise."""
        quick = [each for each in functions if self._latest_ns[each] < _TIMING_NS]
        shortest = min((self._time(each, 1) for each in quick[-1:] * 3), default=_TIMING_NS)
        count = max(min(round(_RUN_NS / shortest), _MOST_IN_A_RUN), 1)
        try:
            for each in quick:  # which recompiles for the numbers that change
                self._time(each, count)
        except Exception:  # its state cannot take that many calls in a row
            count = 1
        rounds, end = list[list[float]](), time.perf_counter_ns() + _TIMING_NS
        while quick and (len(rounds) < 3 or time.perf_counter_ns() < end):
            rounds.append([self._time(each, count) for each in quick])
        times = self._latest_ns | dict(zip(quick, map(statistics.median, zip(*rounds, strict=True)), strict=True))
        return [times[each] for each in functions]

    def _time(self, function: Callable[..., Any], count: int) -> float:
        args, keywords, clock = self._call.args, self._call.keywords, time.perf_counter_ns
        call, turns = functools.partial(function, **keywords) if keywords else function, itertools.repeat(None, count)
        self._state.restore()
        before, start = clock(), clock()
        for _ in turns:
            call(*args)
        return max(clock() - start - (start - before), 1) / count


def main() -> None:
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    call = pickle.load(sys.stdin.buffer)
    sys.addaudithook(_refuse_visible_effects)
    with answer:
        pickle.dump(judge(call), answer)
    os._exit(0)  # no finaliser of a copied object may run


if __name__ == "__main__":
    main()
