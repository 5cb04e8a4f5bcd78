"""numpy's elementary functions in a kernel's loop, against numpy's own vector loops, on one thread."""

import numpy as np
import pytest

from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import at_most
from benchmarks.harness.work import Work
from tests.backends.ufunc_loops import loop_over

SIZE = 20_000
RANGES = {
    np.exp: (-20, 20),
    np.log: (0.01, 100),
    np.tanh: (-4, 4),
    np.sin: (-20, 20),
    np.cos: (-20, 20),
    np.power: (0.1, 5),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", RANGES, ids=lambda each: each.__name__)
def test_function(race: Race, function: np.ufunc, dtype: str) -> None:
    rng = np.random.default_rng(0)
    inputs = {name: rng.uniform(*RANGES[function], SIZE).astype(dtype) for name in "xy"[: function.nin]}
    work = Work(function.__name__, **inputs, out=np.zeros(SIZE, dtype))
    in_numpy = work.call(function)  # a ufunc takes the argument after its inputs as `out`
    _, arrays = in_numpy.outcome()  # it also returns that, which the kernel does not
    ours = work.call(loop_over(function, parallel=False))
    entries = {"numpy": Entry({"numpy": in_numpy}, at_most(1.1), checked=False)}
    race(f"{function.__name__}, {dtype}, {SIZE:,}", ours, entries, (None, arrays))
