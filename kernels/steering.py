"""A loss of the fluid, to differentiate by the velocities with which it is thrown."""

import lightrt as lr
from kernels.material_point import mat2


@lr.batch
def miss(throw, fluid, start, goal, steps):
    """Throw each particle from `start` with its own velocity, and return the mean squared distance from `goal`."""
    for p in range(len(start)):
        fluid.position[p], fluid.velocity[p] = start[p], throw[p]
        fluid.gradient[p], fluid.volume[p] = mat2(0), 1
    fluid.advance(steps)
    total = 0.0
    for p in range(len(start)):
        total += (fluid.position[p] - goal).norm_sqr()
    return total / len(start)
