"""Find the stiffnesses of a chain of springs from its motion: `python -m kernels.spring_chain --picture chain.png`.

Unit masses hang in a row between two walls. A spring that is stretched by `d` pulls with `k * (d + d**3)`, and each
has its own `k`. The chain is shaken and watched, and Adam then adjusts a guess until its simulation moves alike.
"""

from typing import Any

import numpy as np

import lightrt as lr
from kernels import command
from kernels.adam import Adam

DT = 0.01


@lr.kernel
def step(x, v, k, force):
    """The first and the last of `x` are the walls. `force` has room for each spring's."""
    for i in k:
        d = x[i + 1] - x[i]
        force[i] = k[i] * (d + d**3)
    for i in range(1, len(x) - 1):
        v[i] += DT * (force[i] - force[i - 1])
        x[i] += DT * v[i]


@lr.batch
def advance(k, x, v, steps):
    force = np.empty_like(k)
    for _ in range(steps):
        step(x, v, k, force)


@lr.batch
def mismatch(k, start, seen, steps):
    """The mean squared distance from the positions in `seen`, whose rows are `steps` apart."""
    x, v, total = start.copy(), np.zeros_like(start), 0.0
    for row in seen:
        advance(k, x, v, steps)
        total += ((x - row) ** 2).mean()
    return total / len(seen)


def fit(adam, start, seen, steps, rounds):
    """Improve the stiffnesses that `adam` holds, and return the mismatch before each round."""
    losses = np.empty(rounds)
    for n in range(rounds):
        losses[n], gradient = lr.value_and_grad(mismatch)(adam.values, start, seen, steps)
        adam.step(gradient)
    return losses


fit_batch = lr.batch(fit)


def problem(masses: int) -> tuple[np.ndarray, np.ndarray]:
    """The true stiffnesses, and the positions from which the chain is let go."""
    rng = np.random.default_rng(0)
    return rng.uniform(0.7, 1.3, masses + 1), np.pad(rng.uniform(-0.3, 0.3, masses), 1)


def watch(k: np.ndarray, start: np.ndarray, frames: int, steps: int) -> np.ndarray:
    x, v, seen = start.copy(), np.zeros_like(start), np.empty((frames, len(start)))
    for row in seen:
        advance(k, x, v, steps)
        row[:] = x
    return seen


def demonstrate(fit: command.Advance, size: int, rounds: int) -> tuple[np.ndarray, ...]:
    """Watch a chain for 1,000 steps, and recover its stiffnesses from 20 frames."""
    truth, start = problem(size)
    seen, k = watch(truth, start, frames=20, steps=50), np.ones_like(truth)
    losses = fit(Adam(k, rate=0.02), start, seen, 50, rounds)
    print(f"The mismatch fell from {losses[0]:.1e} to {losses[-1]:.1e}.")
    print(f"The worst stiffness was off by {abs(1 - truth).max():.1e}, and is now off by {abs(k - truth).max():.1e}.")
    return seen, losses, truth, k


def draw(outcome: tuple[np.ndarray, ...], figure: Any) -> None:
    seen, losses, truth, k = outcome
    motion, progress, springs = figure.subplots(1, 3, width_ratios=(2, 2, 3))
    motion.imshow(seen, cmap="RdBu", aspect="auto", origin="lower")
    motion.set(title="what was seen", xlabel="mass", ylabel="frame", yticks=range(0, len(seen), 5))
    progress.semilogy(losses)
    progress.set(title="mismatch", xlabel="round")
    springs.axhline(1, color="grey", linewidth=1, label="first guess")
    springs.plot(truth, "o", fillstyle="none", label="true")
    springs.plot(k, ".", label="fitted")
    springs.set(title="stiffness", xlabel="spring", ylim=(0.65, 1.45))
    springs.legend(ncols=3, loc="upper center", fontsize="small", frameon=False)


if __name__ == "__main__":
    command.run(demonstrate, fit, fit_batch, size=64, steps=200, draw=draw)
