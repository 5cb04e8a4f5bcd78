"""Whole time steps, from sizes at which launching is everything to sizes at which it is nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pytest

from benchmarks.contenders import Peer
from benchmarks.harness import machine
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import NO_SLOWER, Target, faster_by
from benchmarks.workloads import picture
from benchmarks.workloads.peers import DIRECT, NJIT, NJIT_DRIVER, NUMPY, QUADRANTS, TAICHI, WARP, WARP_GRAPH
from benchmarks.workloads.picture import Panel
from benchmarks.workloads.steps import Steps
from kernels.workloads import CART_POLE, CAVITY, CONJUGATE_GRADIENTS, JACOBI, WAVE, Workload

ROUNDS = 7


@dataclass(frozen=True)
class Series:
    workload: Workload
    title: str
    steps: int  # In one timed call. Even, so that swapped buffers end where the next call expects them.
    unit: str = "steps"
    sizes: tuple[int, ...] = (8, 32, 128, 512)
    size_label: str = "grid side"
    # A graph replays scalars as they were recorded. Moving them into arrays would make another program.
    no_graph: str = ""

    def case(self, size: int, form: str) -> str:
        return f"{self.title}, {self.size_label} {size:,}, {self.steps} {self.unit}, {form}"


SERIES = [
    Series(WAVE, "wave", 10, no_graph="would freeze t"),
    Series(JACOBI, "Jacobi", 20, "sweeps"),
    Series(CONJUGATE_GRADIENTS, "conjugate gradients", 10, "iterations", no_graph="returns no scalars"),
    Series(CAVITY, "cavity", 2),
    Series(CART_POLE, "cart-pole", 10, sizes=(1, 64, 4096), size_label="environments"),
]

pytestmark = pytest.mark.parametrize(
    ("series", "size"),
    [pytest.param(each, size, id=f"{each.workload.name}-{size}") for each in SERIES for size in each.sizes],
)


@pytest.fixture(scope="module")
def panels(pytestconfig: pytest.Config) -> Iterator[dict[Series, Panel]]:
    """Drawn after the last case that was selected."""
    panels = {
        each: Panel(each.title, each.size_label, each.no_graph and f"no Warp graph: it {each.no_graph}")
        for each in SERIES
    }
    yield panels
    if measured := [panel for panel in panels.values() if panel.seconds]:
        folder = pytestconfig.rootpath / ("docs" if pytestconfig.getoption("--update-docs") else "build")
        picture.draw(measured, machine.describe(), folder / "workloads.png")


def entries(work: Steps, targets: Mapping[Peer, Target | None]) -> dict[str, Entry]:
    return {peer.name: Entry(peer.modes(work) if peer.installed else {}, target) for peer, target in targets.items()}


def test_direct(race: Race, panels: dict[Series, Panel], series: Series, size: int) -> None:
    workload, work = series.workload, Steps.of(series.workload.name, size, series.steps)
    targets = {NUMPY: None, NJIT: faster_by(2)} | dict.fromkeys([TAICHI, QUADRANTS, WARP], faster_by(20))
    peers = entries(work, targets if size == min(series.sizes) else dict.fromkeys(targets))
    expected = work.call(workload.reference).outcome()
    results = race(series.case(size, "direct"), work.call(workload.direct), peers, expected, ROUNDS)
    panels[series].add(size, series.steps, DIRECT.name, results)


def test_batch(race: Race, panels: dict[Series, Panel], series: Series, size: int) -> None:
    workload, work = series.workload, Steps.of(series.workload.name, size, series.steps)
    peers = entries(work, {NJIT_DRIVER: NO_SLOWER, DIRECT: None})
    if series.no_graph:
        peers[WARP_GRAPH.name] = Entry({}, absence=series.no_graph)
    else:
        peers |= entries(work, {WARP_GRAPH: None})
    expected = work.call(workload.reference).outcome()
    results = race(series.case(size, "batch"), work.call(workload.batch), peers, expected, ROUNDS)
    panels[series].add(size, series.steps, "lightrt batch", results)
