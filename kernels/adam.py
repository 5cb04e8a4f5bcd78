"""The optimiser that the inverse problems share."""

import numpy as np

import lightrt as lr


class Adam:
    """Moves each element of `values`, in place, by about `rate` a step."""

    def __init__(self, values: np.ndarray, rate: float) -> None:
        self.values, self.rate, self.steps = values, rate, 0
        self.mean, self.mean_square = np.zeros_like(values), np.zeros_like(values)

    @lr.batch
    def step(self, gradient):
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.mean_square += 0.001 * (gradient**2 - self.mean_square)
        # Both averages start from zero, so early ones are scaled up.
        mean, mean_square = self.mean / (1 - 0.9**self.steps), self.mean_square / (1 - 0.999**self.steps)
        self.values -= self.rate * mean / (np.sqrt(mean_square) + 1e-12)
