"""`Tape`: gradients through launches that a Python loop makes."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.language.storage import gpu_of
from lightrt.language.taped_floats import TapedFloat
from lightrt.runtime.gradients.derived import DEFAULT_BUDGET, checked_budget
from lightrt.runtime.gradients.recorder import Recorder
from lightrt.runtime.gradients.shadow_memory import ShadowMemory, plain_array

#: The columns of a region. See native/launch/tape.c.
_FIRST, _END, _WRITTEN_FROM, _COLUMNS = 0, 1, 2, 6

_CHANGED_BY_PYTHON = (
    "Python changed an array before launch {} of the tape, and the gradient depends on that change, which a tape "
    "cannot see. Make it in a kernel or a batch, or with a field's own fill or copy_from"
)

_ALL_ZERO = (
    "the gradient is zero throughout. A tape sees only its own thread's launches, so whatever numpy has computed "
    "between them is a constant to it"
)


@dataclass
class _Pass:
    """One walk back along a tape."""

    tape: "Tape"
    shadows: ShadowMemory
    position: int  # the launches from here on have been reversed
    floats: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))  # adjoints, by node

    def back_to(self, position: int, seeds: Any = b"") -> Any:
        end, self.position = self.position, min(position, self.position)
        return self.tape._reverse(self.position, end, self.shadows.addresses, seeds)


@dataclass
class _LaunchWithFloats:
    results: list[tuple[int, int]] = field(default_factory=list)  # the number of a seed, and its node
    arguments: list[int] = field(default_factory=list)

    def __call__(self, walk: _Pass) -> None:
        seeds = np.zeros(max((seed + 1 for seed, _ in self.results), default=0))
        for seed, node in self.results:
            seeds[seed] += walk.floats[node]
        for node, adjoint in zip(self.arguments, walk.back_to(walk.position - 1, seeds) or (), strict=True):
            walk.floats[node] += adjoint


class Tape(Recorder):
    """Records the launches that its thread makes inside a `with` block.

    It follows arrays by their memory, so they may be overwritten and viewed at will. It also follows the floats that
    launches return, through Python's arithmetic and into other launches. `memory_budget` bounds its bytes.
    """

    __module__ = "lightrt"
    _kind = "taped"

    def __init__(self, *, memory_budget: int = DEFAULT_BUDGET) -> None:
        super().__init__(checked_budget(memory_budget))
        self._nodes: set[int] = set()  # of the floats that it has followed
        self._latest: tuple[int, _LaunchWithFloats] | None = None

    def gradient(self, target: Any, sources: Any, seed: Any = None) -> Any:
        """The gradient of `target` by each of `sources`, as they were when the tape first met them.

        The target is an array, as the last launch left it, or a float that came from a launch. `seed` weights its
        elements, and is needed if there are several. Each of the three may also be a list, and the sources a dict.
        A tape can be asked again.
        """
        is_list = isinstance(target, list | tuple)
        targets, seeds = (target, [None] * len(target) if seed is None else seed) if is_list else ([target], [seed])
        if len(seeds) != len(targets):
            raise ValueError(f"expected a seed for each of the {len(targets)} targets, but got {len(seeds)}")
        wanted = sources if isinstance(sources, list | tuple | dict) else [sources]
        found = self._gradients(targets, seeds, wanted.values() if isinstance(wanted, dict) else wanted)
        if found and all(isinstance(each, np.ndarray) and each.size and not each.any() for each in found):
            warnings.warn(_ALL_ZERO, stacklevel=2)
        if isinstance(sources, dict):
            return dict(zip(sources, found, strict=True))
        return found if isinstance(sources, list) else tuple(found) if isinstance(sources, tuple) else found[0]

    def _gradients(self, targets: Iterable[Any], seeds: Sequence[Any], sources: Iterable[Any]) -> list[Any]:
        plain = [self._followed(each, "a source") for each in sources]
        walk = self._walk_back([self._followed(each, "the target") for each in targets], seeds, plain)
        return [walk.floats[x._node] if isinstance(x, TapedFloat) else walk.shadows.copy_of(x) for x in plain]

    def _followed(self, value: Any, what: str) -> Any:
        if isinstance(value, TapedFloat) and value._node in self._nodes:
            return value
        if isinstance(value, float | np.floating):
            problem = f"{what} is a float that this tape has not followed from a launch"
            raise TypeError(f"{problem}. It follows arithmetic inside its `with` block, but not `math` or `float()`")
        return plain_array(value, what)

    def _walk_back(self, targets: list[Any], seeds: Sequence[Any], sources: list[Any]) -> _Pass:
        self._require_whole()
        regions = np.frombuffer(self._regions(), np.int64).reshape(-1, _COLUMNS)
        arrays = [each for each in (*targets, *sources) if not isinstance(each, TapedFloat)]
        places = set(map(gpu_of, arrays))
        if self._gpu != _native.NOWHERE_YET:
            places.add(None if self._gpu == _native.ON_CPU else self._gpu)
        if len(places) > 1:
            raise TypeError("the arrays of a tape, its target and its sources must all be on one device")
        walk = _Pass(self, ShadowMemory(regions[:, : _END + 1], arrays, next(iter(places), None)), self._count)
        for target, seed in zip(targets, seeds, strict=True):
            if isinstance(target, TapedFloat):
                walk.floats[target._node] += 1.0 if seed is None else float(seed)
            else:
                walk.shadows.add(target, _weights(target, seed, _is_among(target, regions)))

        varied = [_native.byte_range(each) for each in sources if not isinstance(each, TapedFloat)]
        checks: list[tuple[int, Callable[[_Pass], None]]] = [
            (position, functools.partial(_refuse_if_it_matters, first, end))
            for position, region in self._changes
            for first, end, written_from in [regions[region, : _WRITTEN_FROM + 1].tolist()]
            if walk.shadows.stands_alone[region]
            and (written_from < position or any(a < end and first < b for a, b in varied))
        ]
        for position, step in sorted([*self._steps, *checks], key=lambda each: each[0])[::-1]:
            walk.back_to(position)
            step(walk)
        walk.back_to(0)
        return walk

    # What language/taped_floats.py tells of the floats

    def _note_result(self, node: int, seed: int, is_counted: bool) -> None:
        self._nodes.add(node)
        self._launch_ending_at(self._count + (not is_counted)).results.append((seed, node))

    def _note_arguments(self, nodes: list[int]) -> None:
        self._launch_ending_at(self._count).arguments += nodes

    def _launch_ending_at(self, position: int) -> _LaunchWithFloats:
        if self._latest is None or self._latest[0] != position:
            self._latest = position, _LaunchWithFloats()
            self._steps.append(self._latest)
        return self._latest[1]

    def _note_arithmetic(self, node: int, operands: list[tuple[int, float]]) -> None:
        def step(walk: _Pass) -> None:
            for operand, partial in operands if walk.floats[node] else ():
                walk.floats[operand] += walk.floats[node] * partial

        self._nodes.add(node)
        self._steps.append((self._count, step))


def _is_among(array: Any, regions: Any) -> bool:
    first, end = _native.byte_range(array)
    return bool(((regions[:, _FIRST] < end) & (first < regions[:, _END])).any()) or not array.size


def _weights(target: Any, seed: Any, is_known: bool) -> Any:
    if not is_known:
        raise ValueError(
            "no launch under the tape has used the target; compute it in a kernel, inside the `with` block"
        )
    if seed is None and target.size != 1:
        raise ValueError(f"the target has the shape {target.shape}, so it needs a seed of that shape")
    weights = 1.0 if seed is None else seed if np.isscalar(seed) else plain_array(seed, "a seed")
    if np.shape(weights) not in ((), target.shape):
        raise ValueError(f"the target has the shape {target.shape}, but its seed has {np.shape(weights)}")
    return weights


def _refuse_if_it_matters(first: int, end: int, walk: _Pass) -> None:
    if not walk.shadows.is_zero(first, end):
        raise RuntimeError(_CHANGED_BY_PYTHON.format(walk.position + 1))
