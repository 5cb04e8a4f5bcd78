"""What a case aims for, as a bound on lightrt's time over a peer's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    text: str
    highest_ratio: float


def at_most(factor: float) -> Target:
    return Target(f"<= {factor:g}x slower", factor) if factor > 1 else faster_by(1 / factor)


def faster_by(factor: float) -> Target:
    return Target(f">= {factor:g}x faster" if factor > 1 else "no slower", 1 / factor)


NO_SLOWER = faster_by(1)
