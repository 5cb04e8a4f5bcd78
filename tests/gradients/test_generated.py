"""Generated programs. `python -m tests.fuzz.gradients` runs as many more as asked."""

import numpy as np
import pytest

from ..fuzz.gradients.differences import slopes
from ..fuzz.gradients.program import generate
from ..fuzz.gradients.trial import Fault, Trial, check


@pytest.mark.parametrize("seed", range(24))
def test_every_way_gives_the_finite_differences(seed):
    assert check(generate(seed, size=1))["of which are checked"]


@pytest.mark.parametrize("seed", [seed for seed in range(2, 6) if generate(seed, size=1).suits_a_gpu])
def test_the_gpu_gives_the_finite_differences(cuda, seed):
    assert check(generate(seed, size=1), cuda)["of which are checked"]


def test_differences_leave_out_kinks_and_jumps_and_nothing_else():
    x = np.array([0.0, 1e-6, 0.5, 0.5])

    def function():
        return abs(x[0]) + (x[1] > 0) + abs(x[2]) + x[3] ** 3

    np.testing.assert_allclose(slopes(function, function(), x), [np.nan, np.nan, 1, 0.75], rtol=1e-9)


def test_a_gradient_that_is_slightly_wrong_is_a_fault(monkeypatch):
    def skewed(*arguments, right=Trial.reverse):
        value, gradients = right(*arguments)
        return value, [each * 1.0001 for each in gradients]

    monkeypatch.setattr(Trial, "reverse", skewed)
    with pytest.raises(Fault, match="finite differences"):
        check(generate(2, size=1))
