"""What a kernel's specialisations have assumed: explains each recompile, and finds the numbers that keep changing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from lightrt.compiler.frontend.guards.guards import Assumption

#: A template is meant to take a few values. With more than this, each is no longer worth a compile.
MOST_TEMPLATE_VALUES = 8

#: A new specialisation is explained by the nearest of this many, so that the thousandth costs no more.
_MOST_COMPARED = 64


class Recompiles:
    def __init__(self) -> None:
        self.changed: set[str] = set()  # numbers that are passed at each launch from now on
        self._specializations: list[dict[tuple[str, int], Assumption]] = []
        self._values: defaultdict[tuple[str, int], set[Hashable]] = defaultdict(set)
        self._warned: set[str] = set()

    def __len__(self) -> int:
        return len(self._specializations)

    def learn_changes(self, assumptions: Iterable[Assumption]) -> bool:
        """Whether any constant here has now changed too often to be one."""
        before = len(self.changed)
        for each in assumptions:
            if each.is_number and self._count_with(each) > (MOST_TEMPLATE_VALUES if each.is_template else 1):
                self.changed.add(each.path)
        return len(self.changed) > before

    def newly_megamorphic(self, assumptions: Iterable[Assumption]) -> list[str]:
        """The paths that have just taken so many values, each with its own compile, that they deserve a warning."""
        megamorphic = {
            each.path for each in assumptions if each.is_value and self._count_with(each) > MOST_TEMPLATE_VALUES
        }
        megamorphic -= self._warned
        self._warned |= megamorphic
        return sorted(megamorphic)

    def _count_with(self, assumption: Assumption) -> int:
        seen = self._values[assumption.subject]
        return len(seen) + (assumption.identity not in seen)

    def explain(self, assumptions: Iterable[Assumption]) -> str:
        """How these differ from the nearest recent specialisation."""
        now = list(assumptions)
        if not self._specializations:
            return "first launch"

        def differences(earlier: dict[tuple[str, int], Assumption]) -> list[str]:
            by_path = {each.path: each for each in earlier.values()}
            pairs = ((earlier.get(each.subject) or by_path.get(each.path), each) for each in now)
            changes = {
                new.path: f"{new.path!r} changed from {old.description} to {new.description}"
                for old, new in pairs
                if old and old.identity != new.identity
            }
            return list(changes.values())

        latest = reversed(self._specializations[-_MOST_COMPARED:])
        nearest = min(filter(None, map(differences, latest)), key=len, default=None)
        return "; ".join(nearest) if nearest else "a captured name was defined or removed"

    def add(self, assumptions: Iterable[Assumption]) -> None:
        self._specializations.append({each.subject: each for each in assumptions})
        for subject, each in self._specializations[-1].items():
            self._values[subject].add(each.identity)
