"""Flow past a cylinder, by the lattice Boltzmann method on a D2Q9 lattice."""

import numpy as np
import taichi as ti


@ti.data_oriented
class Channel:
    def __init__(self, nx=512, ny=192, viscosity=0.01, inflow=0.1):
        self.nx, self.ny, self.inflow = nx, ny, inflow
        self.omega = 1.0 / (3.0 * viscosity + 0.5)
        self.rho = ti.field(ti.f32, shape=(nx, ny))
        self.vel = ti.Vector.field(2, ti.f32, shape=(nx, ny))
        self.solid = ti.field(ti.i32, shape=(nx, ny))
        self.f_old = ti.Vector.field(9, ti.f32, shape=(nx, ny))
        self.f_new = ti.Vector.field(9, ti.f32, shape=(nx, ny))
        self.image = ti.Vector.field(3, ti.f32, shape=(nx, ny))
        self.w = ti.types.vector(9, float)(4, 1, 1, 1, 1, 1 / 4, 1 / 4, 1 / 4, 1 / 4) / 9.0
        self.e = ti.Matrix([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
        self.opposite = ti.field(ti.i32, shape=9)
        self.opposite.from_numpy(np.array([0, 3, 4, 1, 2, 7, 8, 5, 6], np.int32))
        self.initialize()

    @ti.func
    def equilibrium(self, i, j):
        eu = self.e @ self.vel[i, j]
        uu = self.vel[i, j].dot(self.vel[i, j])
        return self.w * self.rho[i, j] * (1 + 3 * eu + 4.5 * eu * eu - 1.5 * uu)

    @ti.kernel
    def initialize(self):
        for i, j in self.rho:
            offset = ti.Vector([i - self.nx / 5, j - self.ny / 2 - 1.5])
            self.solid[i, j] = offset.norm() < self.ny / 10
            self.rho[i, j] = 1.0
            self.vel[i, j] = [self.inflow * (1 - self.solid[i, j]), 0.0]
            self.f_old[i, j] = self.f_new[i, j] = self.equilibrium(i, j)

    @ti.kernel
    def collide_and_stream(self):
        for i, j in ti.ndrange((1, self.nx - 1), (1, self.ny - 1)):
            for k in ti.static(range(9)):
                ip, jp = i - self.e[k, 0], j - self.e[k, 1]
                feq = self.equilibrium(ip, jp)
                self.f_new[i, j][k] = (1 - self.omega) * self.f_old[ip, jp][k] + self.omega * feq[k]

    @ti.kernel
    def bounce_back(self):
        for i, j in self.solid:
            if self.solid[i, j]:
                f = self.f_new[i, j]
                for k in range(9):
                    self.f_new[i, j][k] = f[self.opposite[k]]

    @ti.kernel
    def update_moments(self):
        for i, j in ti.ndrange((1, self.nx - 1), (1, self.ny - 1)):
            self.rho[i, j] = 0
            self.vel[i, j] = 0, 0
            for k in ti.static(range(9)):
                self.f_old[i, j][k] = self.f_new[i, j][k]
                self.rho[i, j] += self.f_new[i, j][k]
                self.vel[i, j] += ti.Vector([self.e[k, 0], self.e[k, 1]]) * self.f_new[i, j][k]
            self.vel[i, j] *= (1 - self.solid[i, j]) / self.rho[i, j]
            if self.rho[i, j] < 0:
                print("the density is negative at", i, j)

    @ti.func
    def extrapolate(self, i, j, ni, nj, velocity):
        self.vel[i, j] = velocity
        self.rho[i, j] = self.rho[ni, nj]
        self.f_old[i, j] = self.equilibrium(i, j) - self.equilibrium(ni, nj) + self.f_old[ni, nj]

    @ti.kernel
    def apply_boundaries(self):
        stream = ti.Vector([self.inflow, 0.0])
        for j in range(1, self.ny - 1):
            self.extrapolate(0, j, 1, j, stream)
            self.extrapolate(self.nx - 1, j, self.nx - 2, j, self.vel[self.nx - 2, j])
        for i in range(self.nx):
            self.extrapolate(i, 0, i, 1, stream)
            self.extrapolate(i, self.ny - 1, i, self.ny - 2, stream)

    @ti.kernel
    def top_speed(self) -> ti.f32:
        top = 0.0
        for i, j in self.vel:
            ti.atomic_max(top, self.vel[i, j].norm())
        return top

    @ti.kernel
    def paint(self, scale: ti.f32):
        for i, j in ti.ndrange((1, self.nx - 1), (1, self.ny - 1)):
            curl = self.vel[i + 1, j].y - self.vel[i - 1, j].y - self.vel[i, j + 1].x + self.vel[i, j - 1].x
            speed = self.vel[i, j].norm() * scale
            self.image[i, j] = ti.math.clamp(ti.Vector([curl * 40, speed * 0.4, -curl * 40]), 0, 1)

    def frame(self, steps=10):
        for _ in range(steps):
            self.collide_and_stream()
            self.bounce_back()
            self.update_moments()
            self.apply_boundaries()
        self.paint(1 / self.top_speed())


def main():
    ti.init(arch=ti.cpu)
    channel = Channel()
    gui = ti.GUI("Lattice Boltzmann", (channel.nx, channel.ny))
    while gui.running:
        channel.frame()
        gui.set_image(channel.image)
        gui.show()


if __name__ == "__main__":
    main()
