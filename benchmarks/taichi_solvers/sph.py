"""A dam break, by weakly compressible smoothed-particle hydrodynamics with a sorted grid of neighbours."""

import math

import taichi as ti
import taichi.math as tm

REST_DENSITY, STIFFNESS, VISCOSITY, GRAVITY = 1000.0, 20000.0, 0.002, -9.81


@ti.data_oriented
class Fluid:
    def __init__(self, columns=64, rows=96):
        self.columns, self.n = columns, columns * rows
        self.spacing = 0.4 / columns
        self.h = 2 * self.spacing
        self.mass = REST_DENSITY * self.spacing**2
        self.dt = 0.02 * self.spacing
        self.cells = math.ceil(1 / self.h)
        self.particles = ti.Struct.field(
            {"x": tm.vec2, "v": tm.vec2, "a": tm.vec2, "density": float, "pressure": float}, shape=self.n
        )
        self.count = ti.field(int, shape=(self.cells, self.cells))
        self.first = ti.field(int, shape=(self.cells, self.cells))
        self.filled = ti.field(int, shape=(self.cells, self.cells))
        self.column_start = ti.field(int, shape=self.cells)
        self.order = ti.field(int, shape=self.n)
        self.fast = ti.field(int, shape=self.n)
        self.initialize()

    @ti.func
    def cell_of(self, x):
        return tm.clamp(int(x / self.h), 0, self.cells - 1)

    @ti.func
    def spline(self, r):
        q, value = r / self.h, 0.0
        if q <= 0.5:
            value = 6 * (q**3 - q**2) + 1
        elif q < 1:
            value = 2 * (1 - q) ** 3
        return value * 40 / (7 * math.pi * self.h**2)

    @ti.func
    def spline_gradient(self, r):
        distance, gradient = r.norm(), tm.vec2(0)
        q = distance / self.h
        if distance > 1e-6 and q < 1:
            slope = q * (3 * q - 2) if q <= 0.5 else -((1 - q) ** 2)
            gradient = 240 / (7 * math.pi * self.h**3) * slope * r / distance
        return gradient

    @ti.func
    def for_neighbours(self, i, task: ti.template(), total: ti.template()):
        home = self.cell_of(self.particles[i].x)
        for offset in ti.grouped(ti.ndrange((-1, 2), (-1, 2))):
            cell = home + offset
            if 0 <= cell.x < self.cells and 0 <= cell.y < self.cells:
                for place in range(self.first[cell], self.first[cell] + self.count[cell]):
                    j = self.order[place]
                    if (self.particles[i].x - self.particles[j].x).norm_sqr() < self.h**2:
                        task(i, j, total)

    @ti.kernel
    def initialize(self):
        for i in self.particles:
            row = i // self.columns
            self.particles[i].x = 0.03 + self.spacing * tm.vec2(i % self.columns + 0.05 * (row % 2), row)

    @ti.kernel
    def count_particles(self):
        for cell in ti.grouped(self.count):
            self.count[cell] = 0
            self.filled[cell] = 0
        for i in self.particles:
            self.count[self.cell_of(self.particles[i].x)] += 1

    @ti.kernel
    def prefix_sum(self):
        for i in range(self.cells):
            total = 0
            for j in range(self.cells):
                self.first[i, j] = total
                total += self.count[i, j]
            self.column_start[i] = total
        start = 0
        ti.loop_config(serialize=True)
        for i in range(self.cells):
            size = self.column_start[i]
            self.column_start[i] = start
            start += size
        for i, j in self.first:
            self.first[i, j] += self.column_start[i]

    @ti.kernel
    def sort_particles(self):
        for i in self.particles:
            cell = self.cell_of(self.particles[i].x)
            self.order[self.first[cell] + ti.atomic_add(self.filled[cell], 1)] = i
        for cell in ti.grouped(self.count):  # an insertion sort, so that every run adds in the same order
            for place in range(self.first[cell] + 1, self.first[cell] + self.count[cell]):
                k = place
                while k > self.first[cell]:
                    if self.order[k - 1] < self.order[k]:
                        break
                    self.order[k - 1], self.order[k] = self.order[k], self.order[k - 1]
                    k -= 1

    @ti.func
    def add_density(self, i, j, total: ti.template()):
        total += self.mass * self.spline((self.particles[i].x - self.particles[j].x).norm())

    @ti.kernel
    def compute_pressure(self):
        for i in self.particles:
            density = 0.0
            self.for_neighbours(i, self.add_density, density)
            self.particles[i].density = ti.max(density, REST_DENSITY)
            self.particles[i].pressure = STIFFNESS * (ti.pow(self.particles[i].density / REST_DENSITY, 7) - 1)

    @ti.func
    def add_force(self, i, j, total: ti.template()):
        p, q = self.particles[i], self.particles[j]
        r = p.x - q.x
        drag = 8 * VISCOSITY / q.density * (p.v - q.v).dot(r) / (r.norm_sqr() + 0.01 * self.h**2)
        total += self.mass * (drag - p.pressure / p.density**2 - q.pressure / q.density**2) * self.spline_gradient(r)

    @ti.kernel
    def compute_forces(self):
        for i in self.particles:
            a = tm.vec2(0, GRAVITY)
            self.for_neighbours(i, self.add_force, a)
            self.particles[i].a = a

    @ti.kernel
    def advect(self):
        for i in self.particles:
            self.particles[i].v += self.dt * self.particles[i].a
            self.particles[i].x += self.dt * self.particles[i].v
            for d in ti.static(range(2)):
                if not self.h < self.particles[i].x[d] < 1 - self.h:
                    self.particles[i].x[d] = tm.clamp(self.particles[i].x[d], self.h, 1 - self.h)
                    self.particles[i].v[d] *= -0.5

    @ti.kernel
    def list_fast(self, speed: float) -> int:
        found = 0
        for i in self.particles:
            if self.particles[i].v.norm() > speed:
                self.fast[ti.atomic_add(found, 1)] = i
        return found

    def frame(self, steps=10):
        """Returns the particles that are fast enough to be drawn as spray."""
        for _ in range(steps):
            self.count_particles()
            self.prefix_sum()
            self.sort_particles()
            self.compute_pressure()
            self.compute_forces()
            self.advect()
        found = self.list_fast(2.5)
        return self.fast.to_numpy()[:found]


def main():
    ti.init(arch=ti.cpu)
    fluid = Fluid()
    gui = ti.GUI("Dam break", 512, background_color=0x101820)
    while gui.running:
        spray = fluid.frame()
        positions = fluid.particles.x.to_numpy()
        gui.circles(positions, radius=1.5, color=0x3090E0)
        gui.circles(positions[spray], radius=1.5, color=0xFFFFFF)
        gui.show()


if __name__ == "__main__":
    main()
