"""One call of one kernel, described so that any peer, in any process, can make it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness.timing import Statement


class Work:
    """`Work("saxpy", "2.0", "x", "y", x=..., y=...)` stands for `saxpy(2.0, x, y)`.

    The arguments are source text, in which `$` differs from call to call (see `Statement`). Without any, the
    values are passed in order. Contenders in one process share the very same arrays, because alignment alone
    can change a vector loop's speed by more than a target allows.
    """

    def __init__(self, kernel: str, /, *arguments: str, **values: Any) -> None:
        self.kernel = kernel
        self.arguments = arguments or tuple(values)
        self.values = values
        self.arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        self._initial = {name: array.copy() for name, array in self.arrays.items()}

    @property
    def source(self) -> str:
        return f"kernel({', '.join(self.arguments)})"

    def restore(self) -> None:
        for name, array in self.arrays.items():
            array[...] = self._initial[name]

    def read(self) -> tuple[np.ndarray, ...]:
        return tuple(array.copy() for array in self.arrays.values())

    def call(self, kernel: Callable[..., Any], *, consumes_inputs: bool = False) -> Statement:
        """The contender for a kernel that takes numpy arrays."""
        names = {"kernel": kernel, **self.values}
        return Statement(self.source, names, restore=self.restore, read=self.read, consumes_inputs=consumes_inputs)


def floats(*shape: int, seed: int = 0) -> np.ndarray:
    """float32 in [1, 2), which repeated sums take neither to denormals nor to infinity."""
    return np.random.default_rng(seed).random(shape, np.float32) + 1


def arrays(count: int) -> dict[str, np.ndarray]:
    return {f"a{i}": floats(8, seed=i) for i in range(count)}
