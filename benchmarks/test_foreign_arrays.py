"""What another library's array costs as an argument, over a numpy array."""

import array

import numpy as np
import pytest

from benchmarks.contenders.lightrt_kernels import fill_ones
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import NO_SLOWER, faster_by
from benchmarks.harness.timing import Statement


def empty(a):
    pass


def filling(source: str, a: object) -> Statement:
    return Statement(source, {"kernel": fill_ones, "empty": empty, "a": a}, read=lambda: np.asarray(a))


@pytest.mark.parametrize("kind", ["torch tensor", "view of a torch tensor", "array.array"])
def test_foreign_array(race: Race, kind: str) -> None:
    if kind == "array.array":
        foreign = array.array("f", [0] * 8)
    else:
        foreign = pytest.importorskip("torch").zeros(8)
        foreign = foreign[:] if "view" in kind else foreign
    plain = np.zeros(8, np.float32)
    allowed = "numpy array + 3 empty calls"
    entries = {
        "numpy array": Entry({"numpy array": filling("kernel(a)", plain)}),
        allowed: Entry(
            {allowed: filling("empty(a)\n" * 3 + "kernel(a)", plain)}, NO_SLOWER if "torch" in kind else None
        ),
    }
    race(f"fill 8, a {kind}", filling("kernel(a)", foreign), entries, (None, np.ones(8, np.float32)))


def test_asking_torch_about_gradients(race: Race) -> None:
    """The launcher calls torch's C++ for this, by a mangled name. Python's way would add this much to each tensor."""
    tensor = pytest.importorskip("torch").zeros(8)
    public = {"and a.requires_grad": filling("a.requires_grad\nkernel(a)", tensor)}
    entries = {"and a.requires_grad": Entry(public, faster_by(1.2))}
    race("fill 8, a torch tensor, by its C++", filling("kernel(a)", tensor), entries, (None, np.ones(8, np.float32)))
