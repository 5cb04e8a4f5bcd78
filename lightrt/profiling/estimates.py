"""From the native counters, which time only some launches, to figures for all of them."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lightrt import _native
from lightrt.profiling.labels import STEPS


class _Stratum(NamedTuple):
    """See native/profile/counters.h."""

    timed: int
    weight: int
    step_ns: tuple[float, ...]


@dataclass
class Estimate:
    launches: int = 0
    timed: int = 0
    step_ns: list[float] = field(default_factory=lambda: [0.0] * len(STEPS))  # over all the launches
    histogram: Counter[float] = field(default_factory=Counter)

    def add(self, other: "Estimate") -> None:
        self.launches += other.launches
        self.timed += other.timed
        self.step_ns = [ours + theirs for ours, theirs in zip(self.step_ns, other.step_ns, strict=True)]
        self.histogram += other.histogram

    def quantile(self, fraction: float) -> float:
        lengths = sorted(self.histogram)
        wanted = fraction * self.histogram.total()
        so_far = itertools.accumulate(self.histogram[ns] for ns in lengths)
        return next((ns for ns, count in zip(lengths, so_far, strict=True) if count >= wanted), 0.0)


def estimate_each(specializations: Iterable[_native.Counters]) -> list[Estimate]:
    """One that no sample has met is taken to be like the rest of its kernel."""
    readings = [counters.read() for counters in specializations]
    samples = [_Stratum(*sampled) for _, sampled, _, _ in readings]
    pooled_ns = tuple(sum(sample.step_ns[step] for sample in samples) for step in range(len(STEPS)))
    pooled = _Stratum(0, sum(sample.weight for sample in samples), pooled_ns)

    estimates = []
    for sampled, (launches, _, stratum, histogram) in zip(samples, readings, strict=True):
        lengthy, typical = _Stratum(*stratum), sampled if sampled.weight else pooled
        # A launch is counted as it starts and recorded as it ends, and a reset may come between.
        scale = max(launches - lengthy.weight, 0) / max(typical.weight, 1)
        step_ns = [scale * brief + long for brief, long in zip(typical.step_ns, lengthy.step_ns, strict=True)]
        timed = min(sampled.timed + lengthy.timed, launches)
        estimates.append(Estimate(launches, timed, step_ns, Counter(dict(histogram))))
    return estimates
