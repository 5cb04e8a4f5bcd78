"""The spring chain and the fluid under `ti.ad.Tape`. This runs in Taichi's worker.

Taichi's gradients are right only if nothing is overwritten, so every field has a row for each step. Each contender
returns the loss and its gradient.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.contenders import taichi_family
from benchmarks.harness.rounds import Modes
from benchmarks.harness.timing import Statement
from kernels.material_point import GRAVITY, STIFFNESS, WALL
from kernels.spring_chain import DT
from kernels.steering import CENTRE, RADIUS


def chain(stiffness: np.ndarray, start: np.ndarray, seen: np.ndarray, steps: int) -> Modes:
    ti = taichi_family.start("taichi")
    size = len(start)
    k, loss = ti.field(ti.f64, len(stiffness), needs_grad=True), ti.field(ti.f64, (), needs_grad=True)
    x, v = (ti.field(ti.f64, (steps + 1, size), needs_grad=True) for _ in range(2))
    goal = ti.field(ti.f64, size)
    k.from_numpy(stiffness), goal.from_numpy(seen), x.from_numpy(np.pad(start[None], ((0, steps), (0, 0))))

    def contender(serial: bool) -> Statement:
        @ti.kernel
        def step(t: int):
            """It computes each force twice, which spares it a second loop and a field with a row for each step."""
            ti.loop_config(serialize=serial)
            for i in range(1, size - 1):
                left, right = x[t, i] - x[t, i - 1], x[t, i + 1] - x[t, i]
                velocity = v[t, i] + ti.f64(DT) * (k[i] * (right + right**3) - k[i - 1] * (left + left**3))
                v[t + 1, i] = velocity
                x[t + 1, i] = x[t, i] + ti.f64(DT) * velocity

        @ti.kernel
        def measure():
            for i in goal:
                loss[None] += (x[steps, i] - goal[i]) ** 2 / size

        def run() -> None:
            for t in range(steps):
                step(t)
            measure()

        return _taped(ti, run, loss, k)

    return {"Taichi's tape, serial": contender(True), "Taichi's tape, parallel": contender(False)}


def fluid(throw: np.ndarray, start: np.ndarray, cells: int, dt: float, steps: int) -> Modes:
    ti = taichi_family.start("taichi")
    count, vec2 = len(start), ti.types.vector(2, ti.f32)
    particles, grids = (steps + 1, count), (steps, cells, cells)
    position, velocity, momentum, motion, thrown, balance = (
        vec2.field(shape=shape, needs_grad=True) for shape in (particles, particles, grids, grids, count, ())
    )
    volume, mass, loss = (ti.field(ti.f32, shape, needs_grad=True) for shape in (particles, grids, ()))
    gradient = ti.Matrix.field(2, 2, ti.f32, particles, needs_grad=True)
    position.from_numpy(np.pad(start[None], ((0, steps), (0, 0), (0, 0)))), thrown.from_numpy(throw), volume.fill(1)

    @ti.func
    def neighbourhood(place):
        corner = ti.cast(place * cells - 0.5, int)
        at = place * cells - corner
        return corner, at, ti.Matrix.rows([0.5 * (1.5 - at) ** 2, 0.75 - (at - 1) ** 2, 0.5 * (at - 0.5) ** 2])

    def contender(serial: bool) -> Statement:
        @ti.kernel
        def release():
            for p in thrown:
                velocity[0, p] = thrown[p]

        @ti.kernel
        def scatter(t: int):
            ti.loop_config(serialize=serial)
            for p in range(count):
                corner, at, weights = neighbourhood(position[t, p])
                own, push = velocity[t, p], 4 * dt * cells * STIFFNESS * (1 - volume[t, p])
                per_cell = gradient[t, p] * (1 / cells) + ti.Matrix.diag(2, push)
                for i, j in ti.static(ti.ndrange(3, 3)):
                    weight, step = weights[i, 0] * weights[j, 1], ti.Vector([i, j])
                    mass[t, corner + step] += weight
                    momentum[t, corner + step] += weight * (own + per_cell @ (step - at))

        @ti.kernel
        def move_grid(t: int):
            ti.loop_config(serialize=serial)
            for i, j in ti.ndrange(cells, cells):
                if mass[t, i, j] > 0:
                    node, free = ti.Vector([i, j]), momentum[t, i, j] / mass[t, i, j] - vec2(0, dt * GRAVITY)
                    into_a_wall = ((node < WALL) & (free < 0)) | ((node > cells - WALL) & (free > 0))
                    motion[t, i, j] = ti.select(into_a_wall, 0, free)

        @ti.kernel
        def gather(t: int):
            ti.loop_config(serialize=serial)
            for p in range(count):
                corner, at, weights = neighbourhood(position[t, p])
                mean, slope = vec2(0), ti.Matrix.zero(ti.f32, 2, 2)
                for i, j in ti.static(ti.ndrange(3, 3)):
                    step = ti.Vector([i, j])
                    share = weights[i, 0] * weights[j, 1] * motion[t, corner + step]
                    mean += share
                    slope += share.outer_product(step - at)
                slope *= 4 * cells
                velocity[t + 1, p], gradient[t + 1, p] = mean, slope
                position[t + 1, p] = position[t, p] + dt * mean
                volume[t + 1, p] = ti.min(volume[t, p] * (1 + dt * slope.trace()), 1)

        @ti.kernel
        def add_squares():
            for p in range(count):
                offset = position[steps, p] - vec2(CENTRE)
                loss[None] += (offset.norm() - RADIUS) ** 2 / count
                balance[None] += offset / count

        @ti.kernel
        def add_balance():
            loss[None] += balance[None].norm_sqr()

        def run() -> None:
            release()
            for t in range(steps):
                scatter(t), move_grid(t), gather(t)
            add_squares(), add_balance()

        return _taped(ti, run, loss, thrown, sums=(mass, momentum, balance))

    return {"Taichi's tape, serial": contender(True), "Taichi's tape, parallel": contender(False)}


def _taped(ti: Any, run: Callable[[], None], loss: Any, source: Any, sums: tuple[Any, ...] = ()) -> Statement:
    """`sums` are the fields that `run` adds to."""

    def value_and_grad() -> tuple[float, np.ndarray]:
        for field in sums:
            field.fill(0)
        with ti.ad.Tape(loss):
            run()
        return loss[None], source.grad.to_numpy()

    return Statement("value_and_grad()", {"value_and_grad": value_and_grad}, consumes_inputs=True)
