"""From what was observed of a script to what it should change: chooses the trials, runs them and ranks them."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lightrt.advisor.watching import Observed

_PACKAGE_ROOT = str(Path(__file__).parents[2])
_MOST_TRIALS = 8

#: Of the run: what a function must take to be tried, and what a decorator must save to be advised.
_LEAST_SHARE = 0.05
_LEAST_GAIN = 1.5

#: Fusing operations on large arrays gains up to about this. It may be worth having, but they are not launch-bound.
_GAIN_OF_FUSION = 5

_NEARLY_ALL = 0.9


class Verdict(NamedTuple):
    """What a trial finds: a decorator and the time of a call without and with it, or an obstacle."""

    decorator: str = ""
    plain_ns: float = 0
    compiled_ns: float = 0
    is_checked: bool = False  # if not, the function's own answer changes with rounding
    caveat: str = ""  # what else the decorator changes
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

    @property
    def is_gainful(self) -> bool:
        is_small = self.observed.is_numeric or self.observed.is_njit
        return self.gain >= (_LEAST_GAIN if is_small else _GAIN_OF_FUSION) and self.saving >= _LEAST_SHARE

    def is_within(self, outer: "Finding") -> bool:
        return outer is not self and outer.observed.code in self.observed.callers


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
    """Where a module's own lines have a fifth of the ticks. Its share includes its callees, as a function's does."""
    for each in observed:
        if each.code.co_name == "<module>" and each.own_lines.total() > ticks / 5:
            [(line, _)] = each.own_lines.most_common(1)
            obstacle = "this loop is in no function; move it into one, and ask again"
            verdict = Verdict(obstacle=obstacle, file=each.code.co_filename, line=line)
            yield Finding(replace(each, takes_numbers=True, calls=1), each.numeric_ticks / ticks, verdict)


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """The decorators to add, by what they save, and then the obstacles that are worth removing."""
    gainful = [each for each in findings if each.is_gainful]
    # One decorator serves a function and its callees. It goes on the innermost that leaves the run about as short.
    innermost = _without(
        gainful, lambda x, inner: inner.is_within(x) and 1 - inner.saving <= 1.2 * (1 - x.saving) + 0.01
    )
    advised = _without(innermost, Finding.is_within)

    def matters(blocked: Finding) -> bool:
        """It must be numeric, and not merely through callees that have rows of their own."""
        inside = _without([each for each in findings if each.is_within(blocked)], Finding.is_within)
        is_explained = sum(each.share for each in inside) >= _NEARLY_ALL * blocked.share
        return not (is_explained or any(map(blocked.is_within, advised)))

    blocked = [each for each in findings if each.verdict.obstacle and each.observed.is_numeric and matters(each)]
    return sorted(advised, key=lambda each: -each.saving) + sorted(blocked, key=lambda each: -each.share)


def _without(findings: list[Finding], gives_way: Callable[[Finding, Finding], bool]) -> list[Finding]:
    return [each for each in findings if not any(gives_way(each, other) for other in findings if other is not each)]
