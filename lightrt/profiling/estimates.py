"""From the native counters, which time only some launches, to figures for all of them."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from lightrt import _native
from lightrt.profiling.labels import STEPS

#: How far the estimate of the untimed launches' steps is trusted, when the wall clock disagrees with it.
_ERROR_OF_STEPS = 0.02


class _Stratum(NamedTuple):
    """See native/profile/counters.h."""

    timed: int
    weight: int
    step_ns: tuple[float, ...]


class _Intervals(NamedTuple):
    """See native/profile/intervals.h."""

    followed: int
    weight: int
    ns: float
    spans: int
    span_ns: float
    pauses: int
    pause_ns: float


class _Reading(NamedTuple):
    launches: int
    busy: int
    sampled: _Stratum
    lengthy: _Stratum
    intervals: _Intervals
    histogram: list[tuple[float, int]]

    @classmethod
    def of(cls, counters: _native.Counters) -> Self:
        launches, busy, sampled, lengthy, intervals, histogram = counters.read()
        return cls(launches, busy, _Stratum(*sampled), _Stratum(*lengthy), _Intervals(*intervals), histogram)


@dataclass
class Estimate:
    """Each time is a total, over all the launches."""

    launches: int = 0
    timed: int = 0
    step_ns: list[float] = field(default_factory=lambda: [0.0] * len(STEPS))
    histogram: Counter[float] = field(default_factory=Counter)
    busy: frozenset[str] = frozenset()  # the steps that had something to do
    intervals: int = 0  # the launches that another has followed
    between_ns: float = 0  # in those intervals
    pause_ns: float = 0  # the part of that in intervals of milliseconds

    def add(self, other: "Estimate") -> None:
        self.launches += other.launches
        self.timed += other.timed
        self.step_ns = [ours + theirs for ours, theirs in zip(self.step_ns, other.step_ns, strict=True)]
        self.histogram += other.histogram
        self.busy |= other.busy
        self.intervals += other.intervals
        self.between_ns += other.between_ns
        self.pause_ns += other.pause_ns

    def quantile(self, fraction: float) -> float:
        lengths = sorted(self.histogram)
        wanted = fraction * self.histogram.total()
        so_far = itertools.accumulate(self.histogram[ns] for ns in lengths)
        return next((ns for ns, count in zip(lengths, so_far, strict=True) if count >= wanted), 0.0)


class _Untimed(NamedTuple):
    """What the spans hold of one specialisation, by the estimate of its samples."""

    step_ns: float
    between_ns: float


def estimate_all(kernels: Iterable[Sequence[_native.Counters]]) -> Mapping[_native.Counters, Estimate]:
    """Given the specialisations of every kernel, since a span of time may hold the launches of any.

    The samples say how the time between launches divides among the kernels, and the spans say how much there is.
    """
    parts = {each: part for kernel in kernels for each, part in zip(kernel, _estimate_kernel(kernel), strict=True)}
    in_steps = sum(untimed.step_ns for _, untimed, _ in parts.values())
    sampled = sum(untimed.between_ns for _, untimed, _ in parts.values())
    left = sum(span_ns for _, _, span_ns in parts.values()) - in_steps
    believed = max(min(max(sampled, left - _ERROR_OF_STEPS * in_steps), left + _ERROR_OF_STEPS * in_steps), 0)
    for estimate, untimed, _ in parts.values():
        estimate.between_ns += untimed.between_ns * believed / sampled if sampled else 0
    return {each: estimate for each, (estimate, _, _) in parts.items()}


def _estimate_kernel(specializations: Sequence[_native.Counters]) -> Iterable[tuple[Estimate, _Untimed, float]]:
    """One that no sample has met is taken to be like the rest of its kernel."""
    readings = list(map(_Reading.of, specializations))
    pooled_ns = tuple(sum(each.sampled.step_ns[step] for each in readings) for step in range(len(STEPS)))
    pooled = _Stratum(0, sum(each.sampled.weight for each in readings), pooled_ns)
    for launches, busy, sampled, lengthy, intervals, histogram in readings:
        typical = sampled if sampled.weight else pooled
        means = [max(ns, 0) / max(typical.weight, 1) for ns in typical.step_ns]
        # A launch is counted as it starts and recorded as it ends, and a reset may come between.
        brief = max(launches - lengthy.weight, 0)
        step_ns = [brief * mean + max(ns, 0) for mean, ns in zip(means, lengthy.step_ns, strict=True)]
        timed = min(sampled.timed + lengthy.timed, launches)
        steps = frozenset(step for number, step in enumerate(STEPS) if busy >> number & 1 or not timed)

        # If its latest timed launch has not been followed, neither that nor the launches after it are in a span.
        unfollowed = max(timed - intervals.followed, 0)
        untimed = max((sampled.weight if unfollowed else brief) - sampled.timed, 0)
        interval_ns = max(intervals.ns, 0) / max(intervals.weight, 1)
        between_ns = interval_ns * max(intervals.followed - intervals.spans - intervals.pauses, 0) + intervals.pause_ns
        estimate = Estimate(
            launches,
            timed,
            step_ns,
            Counter(dict(histogram)),
            steps,
            intervals.followed + untimed,
            between_ns,
            intervals.pause_ns,
        )
        yield estimate, _Untimed(untimed * sum(means), (untimed + intervals.spans) * interval_ns), intervals.span_ns
