"""Throw a fluid so that it forms a ring in the air: `python -m kernels.steering --picture steering.png`.

The fluid is that of material_point.py, with no change. Adam finds the velocity with which each particle must start,
by the gradient through every step of the flight.
"""

from typing import Any

import numpy as np

import lightrt as lr
from kernels import command
from kernels.adam import Adam
from kernels.material_point import WALL, Fluid, mat2

CENTRE, RADIUS = (0.5, 0.54), 0.32
FLIGHT = 0.15  # In seconds.


@lr.kernel
def release(fluid, start, throw):
    for p in fluid.position:
        fluid.position[p] = lr.Vector([start[p, 0], start[p, 1]])
        fluid.velocity[p] = lr.Vector([throw[p, 0], throw[p, 1]])
        fluid.gradient[p], fluid.volume[p] = mat2(0), 1


@lr.kernel
def distance_from_ring(position):
    """The mean square, plus a term that is least if the fluid is spread all the way round."""
    squares, balance = 0.0, lr.Vector([0.0, 0.0])
    for p in position:
        offset = position[p] - lr.Vector(CENTRE)
        squares += (offset.norm() - RADIUS) ** 2
        balance += offset
    return squares / len(position) + (balance / len(position)).norm_sqr()


@lr.batch
def miss(throw, fluid, start, steps):
    release(fluid, start, throw)
    fluid.advance(steps)
    return distance_from_ring(fluid.position)


def steer(adam, fluid, start, steps, rounds):
    """Improve the velocities that `adam` holds, and return the miss before each round."""
    losses = np.empty(rounds)
    for n in range(rounds):
        losses[n], gradient = lr.value_and_grad(miss)(adam.values, fluid, start, steps)
        adam.step(gradient)
    return losses


steer_batch = lr.batch(steer)

Outcome = tuple[np.ndarray, np.ndarray, dict[float, np.ndarray], float]


def demonstrate(steer: command.Advance, size: int, rounds: int) -> Outcome:
    """Find the throw that turns a column of fluid into a ring."""
    fluid = Fluid(size)
    start, steps = fluid.position.to_numpy(), round(FLIGHT / fluid.dt)
    start[:, 0] += 0.5 - start[:, 0].mean()  # To the middle of the floor.
    throw = np.zeros_like(start)
    losses = steer(Adam(throw, rate=0.2), fluid, start, steps, rounds)
    print(f"With {len(start):,} particles and {steps:,} steps, the miss fell from {losses[0]:.1e} to {losses[-1]:.1e}.")
    snapshots = {}
    for taken in (0, steps // 2, steps):
        miss(throw, fluid, start, taken)
        snapshots[taken * fluid.dt] = fluid.position.to_numpy()
    return losses, throw, snapshots, WALL / fluid.cells


def draw(outcome: Outcome, figure: Any) -> None:
    losses, throw, snapshots, wall = outcome
    *places, progress = figure.subplots(1, len(snapshots) + 1)
    ring = CENTRE + RADIUS * np.stack([turn(np.linspace(0, 2 * np.pi)) for turn in (np.cos, np.sin)], 1)
    tank = (wall - 0.02, 1.02 - wall)
    for axes, (t, position) in zip(places, snapshots.items(), strict=False):
        axes.plot(*ring.T, color="grey", linestyle="dashed", linewidth=1, zorder=0)
        dots = axes.scatter(*position.T, c=np.linalg.norm(throw, axis=1), s=4, linewidths=0, vmin=0)
        axes.set(title=f"t = {t:.2f}", xlim=tank, ylim=tank, xticks=[], yticks=[], aspect=1)
    figure.colorbar(dots, cax=places[1].inset_axes((0, -0.1, 1, 0.05)), label="speed at the start", location="bottom")
    progress.semilogy(losses)
    progress.set(title="miss", xlabel="round", box_aspect=1)


if __name__ == "__main__":
    command.run(demonstrate, steer, steer_batch, size=36, steps=100, draw=draw)
