"""The names that a profile is made of."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

#: The steps of a launch, in order. See native/launch/launch.c.
STEPS = ("checks", "lookup", "context", "kernel", "output")


@dataclass(frozen=True, eq=False)
class ProfileLabel:
    """Names a node of a profile. The recorder compares labels by identity, so namesakes stay apart."""

    kind: Literal["scope", "launch", "detour", "compile", "pass"]  # as reports spell them; "detour" is a slow path
    name: str


class Namesakes:
    """Extends a name only when it has been given before."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def distinguish(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name} ({self._uses[name]})"

    @staticmethod
    def original(distinguished: str) -> str:
        return re.sub(r" \(\d+\)$", "", distinguished)
