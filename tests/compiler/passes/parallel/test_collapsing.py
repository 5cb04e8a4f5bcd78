"""Which nests the CPU shares out whole. tests/cuda/test_grids.py has the GPU's."""

import numpy as np
import pytest

import lightrt as lr
from tests.conftest import Cpu
from tests.oracle import check
from tests.support import sample

CHANNELS = "for c in range({}):\n  for i in range(a.shape[1]):\n    for j in range(1, a.shape[2]):\n      {}"


@pytest.mark.parametrize(
    ("body", "heading"),
    [
        (CHANNELS.format("len(a)", "a[c, i, j] += b[c, i, j - 1]"), "c i j"),
        (CHANNELS.format("3", "a[c, i, j] += a[c, i, j - 1]"), "c i"),
        (CHANNELS.format("len(a)", "a[c, i, j] += a[c, i, j - 1]"), "c"),
        (CHANNELS.format("3", "a[c, 0, j] += b[c, i, j]"), "c"),
    ],
)
def test_the_axes_of_the_stage(define, body, heading):
    lr.set_num_threads(4)
    kernel = define("a, b", body)
    check(Cpu(), kernel, *sample((2, 3, 20, 30), np.int64), launches=2)
    [stage] = (line.partition(" if ")[0] for line in kernel.inspect_ir().splitlines() if "parallel" in line)
    words = stage.replace(",", "").split()
    assert [words[at - 1].partition("#")[0] for at, word in enumerate(words) if word == "in"] == heading.split()
