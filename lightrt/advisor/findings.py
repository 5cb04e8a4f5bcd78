"""From what was observed of a script to what it should change: chooses the trials, runs them and ranks them."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lightrt.advisor.watching import Observed

_PACKAGE_ROOT = str(Path(__file__).parents[2])
_MOST_TRIALS = 8

#: Of the run: what a function must take to be tried, and what a decorator must save to be advised.
_LEAST_SHARE = 0.05
_LEAST_GAIN = 1.5

_NEARLY_ALL = 0.9


class Verdict(NamedTuple):
    """What a trial finds: a decorator and the time of a call without and with it, or an obstacle."""

    decorator: str = ""
    plain_ns: float = 0
    compiled_ns: float = 0
    is_checked: bool = False  # if not, the function's own answer changes with rounding
    obstacle: str = ""
    file: str = ""  # of the obstacle, if it is on one line
    line: int = 0


@dataclass(frozen=True)
class Finding:
    observed: Observed
    share: float  # of the run
    verdict: Verdict

    @property
    def gain(self) -> float:
        return self.verdict.plain_ns / self.verdict.compiled_ns if self.verdict.decorator else 1

    @property
    def saving(self) -> float:
        return self.share * (1 - 1 / self.gain)

    def is_within(self, outer: "Finding") -> bool:
        return self.observed.under[outer.observed.code] >= _NEARLY_ALL * self.observed.ticks


def candidates(observed: Sequence[Observed], seconds: float) -> list[Observed]:
    """The busiest first. The time of an njit function is not known yet, so it is taken to be a microsecond a call."""

    def weight(each: Observed) -> float:
        return each.calls * 1e-6 if each.is_njit else each.seconds

    busy = (each for each in observed if (each.snapshot or each.no_snapshot) and weight(each) >= _LEAST_SHARE * seconds)
    return sorted(busy, key=weight, reverse=True)[:_MOST_TRIALS]


def try_out(observed: Observed, seconds: float, limit_s: float) -> Finding:
    verdict = _run_trial(observed, limit_s)
    spent = observed.calls * verdict.plain_ns / 1e9 if observed.is_njit else observed.seconds
    return Finding(observed, min(spent / seconds, 1), verdict)


def _run_trial(observed: Observed, limit_s: float) -> Verdict:
    if not observed.snapshot:
        return Verdict(obstacle=observed.no_snapshot)
    too_long = Verdict(obstacle=f"its trial needs over {limit_s:g} s; raise --time-limit")
    if observed.seconds > limit_s * observed.calls:
        return too_long
    command = [sys.executable, "-B", "-m", "lightrt.advisor.trial"]
    search_path = os.pathsep.join(os.path.abspath(each) for each in [_PACKAGE_ROOT, *sys.path])
    environment = os.environ | {"PYTHONPATH": search_path, "LIGHTRT_CACHE_MB": "0"}
    try:
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                command, input=observed.snapshot, capture_output=True, cwd=folder, env=environment, timeout=limit_s
            )
    except subprocess.TimeoutExpired:
        return too_long
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        return Verdict(obstacle=": ".join([f"its trial ended with status {done.returncode}", *last_words]))
    verdict: Verdict = pickle.loads(done.stdout)
    return verdict


def loops_at_top_level(observed: Sequence[Observed], ticks: int) -> Iterator[Finding]:
    for each in observed:
        if each.code.co_name == "<module>" and (share := each.own_lines.total() / ticks) >= 4 * _LEAST_SHARE:
            [(line, _)] = each.own_lines.most_common(1)
            obstacle = "this loop is in no function; move it into one, and ask again"
            yield Finding(each, share, Verdict(obstacle=obstacle, file=each.code.co_filename, line=line))


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """The decorators to add, by what they save, and then the obstacles that are worth removing."""
    gainful = [each for each in findings if each.gain >= _LEAST_GAIN and each.saving >= _LEAST_SHARE]
    # One decorator serves a function and its callees. It goes on the innermost that leaves the run about as short.
    innermost = _without(
        gainful, lambda x, inner: inner.is_within(x) and 1 - inner.saving <= 1.2 * (1 - x.saving) + 0.01
    )
    advised = _without(innermost, Finding.is_within)

    # A function that does not compile matters only if it is numeric, and not merely through a callee.
    blocked = [x for x in findings if x.verdict.obstacle and 2 * x.observed.numeric_ticks >= x.observed.ticks]
    blocked += (x for x in findings if x.observed.code.co_name == "<module>" and x not in blocked)
    blocked = [
        each
        for each in blocked
        if not any(x.is_within(each) and x.share >= _NEARLY_ALL * each.share for x in findings if x is not each)
        and not any(map(each.is_within, advised))
    ]
    return sorted(advised, key=lambda each: -each.saving) + sorted(blocked, key=lambda each: -each.share)


def _without(findings: list[Finding], gives_way: Callable[[Finding, Finding], bool]) -> list[Finding]:
    return [each for each in findings if not any(gives_way(each, other) for other in findings if other is not each)]
