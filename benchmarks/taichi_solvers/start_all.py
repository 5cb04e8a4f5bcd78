"""Launches each of the three solvers' 20 kernels once, on so little data that the time is that of starting."""

import taichi as ti
from lattice_boltzmann import Channel
from ray_tracer import Scene
from sph import Fluid

ti.init(arch=ti.cpu)
channel, fluid, scene = Channel(32, 16), Fluid(8, 8), Scene(20, 16, 12)
channel.frame(steps=1)
fluid.frame(steps=1)
scene.frame()
print(*(each.to_numpy().mean() for each in (channel.image, fluid.particles.density, scene.radiance)))
