"""A ray tracer for mirrored spheres, which walks a bounding volume hierarchy with a stack of its own."""

import numpy as np
import taichi as ti
import taichi.math as tm

FAR, STACK_SIZE, BOUNCES = 1e9, 32, 3


@ti.dataclass
class Sphere:
    centre: tm.vec3
    radius: float
    colour: tm.vec3

    @ti.func
    def distance_along(self, origin, direction):
        offset, t = origin - self.centre, FAR
        b = offset.dot(direction)
        discriminant = b * b - offset.norm_sqr() + self.radius**2
        if discriminant > 0 and -b - ti.sqrt(discriminant) > 1e-3:
            t = -b - ti.sqrt(discriminant)
        return t


@ti.dataclass
class Node:
    low: tm.vec3
    high: tm.vec3
    left: int  # -1 in a leaf
    right: int  # in a leaf, the sphere


def split(centres, members, children):
    """Appends a subtree to `children`, each node after those below it, and returns its root."""
    if len(members) == 1:
        children.append((-1, members[0]))
    else:
        axis = np.ptp(centres[members], axis=0).argmax()
        halves = np.array_split(members[centres[members, axis].argsort()], 2)
        children.append([split(centres, half, children) for half in halves])
    return len(children) - 1


@ti.data_oriented
class Scene:
    def __init__(self, count=500, width=320, height=240):
        self.width, self.height, self.root = width, height, 2 * count - 2
        self.spheres = Sphere.field(shape=count)
        self.nodes = Node.field(shape=2 * count - 1)
        self.radiance = ti.Vector.field(3, float, shape=(width, height))
        self.pixels = ti.Vector.field(3, ti.u8, shape=(width, height))
        self.camera = ti.Matrix.field(3, 3, float, shape=())
        self.eye = ti.Vector.field(3, float, shape=())

        random, children = np.random.default_rng(0), []
        centres = random.uniform((-6, -1, -6), (6, 1, 6), (count, 3)).astype(np.float32)
        self.load_spheres(centres, random.random((count, 4), np.float32))
        split(centres, np.arange(count), children)
        self.fit_boxes(np.array(children, np.int32))

    @ti.kernel
    def load_spheres(self, centres: ti.types.ndarray(), looks: ti.types.ndarray()):
        for i in self.spheres:
            centre = tm.vec3([centres[i, d] for d in range(3)])
            colour = 0.2 + 0.8 * tm.vec3(looks[i, 0], looks[i, 1], looks[i, 2])
            self.spheres[i] = Sphere(centre, 0.1 + 0.2 * looks[i, 3], colour)

    @ti.kernel
    def fit_boxes(self, children: ti.types.ndarray()):
        ti.loop_config(serialize=True)
        for i in range(self.root + 1):
            node = Node(left=children[i, 0], right=children[i, 1])
            if node.left < 0:
                sphere = self.spheres[node.right]
                node.low, node.high = sphere.centre - sphere.radius, sphere.centre + sphere.radius
            else:
                node.low = ti.min(self.nodes[node.left].low, self.nodes[node.right].low)
                node.high = ti.max(self.nodes[node.left].high, self.nodes[node.right].high)
            self.nodes[i] = node

    @ti.kernel
    def orbit(self, angle: float):
        self.eye[None] = tm.vec3(10 * ti.cos(angle), 5, 10 * ti.sin(angle))
        forward = -self.eye[None].normalized()
        right = forward.cross(tm.vec3(0, 1, 0)).normalized()
        self.camera[None] = ti.Matrix.cols([right, right.cross(forward), forward])

    @ti.func
    def nearest(self, origin, direction):
        stack, top = ti.Vector.zero(int, STACK_SIZE), 1
        stack[0] = self.root
        closest, hit, inverse = FAR, -1, 1 / direction
        while top > 0:
            top -= 1
            node = self.nodes[stack[top]]
            a, b = (node.low - origin) * inverse, (node.high - origin) * inverse
            if ti.max(ti.min(a, b).max(), 0) > ti.min(ti.max(a, b).min(), closest):
                continue
            if node.left < 0:
                t = self.spheres[node.right].distance_along(origin, direction)
                if t < closest:
                    closest, hit = t, node.right
            else:
                stack[top], stack[top + 1] = node.left, node.right
                top += 2
        return closest, hit

    @ti.kernel
    def render(self):
        sun = tm.vec3(0.4, 0.8, 0.3).normalized()
        for i, j in self.radiance:
            uv = (tm.vec2(i, j) + 0.5 - 0.5 * tm.vec2(self.width, self.height)) / self.height
            origin, direction = self.eye[None], (self.camera[None] @ tm.vec3(uv, 1.2)).normalized()
            colour, weight = tm.vec3(0), tm.vec3(1)
            for _ in range(BOUNCES):
                t, hit = self.nearest(origin, direction)
                if hit < 0:
                    colour += weight * tm.mix(tm.vec3(0.3), tm.vec3(0.3, 0.5, 0.9), 0.5 + 0.5 * direction.y)
                    break
                origin += t * direction
                normal = (origin - self.spheres[hit].centre).normalized()
                _distance, blocker = self.nearest(origin, sun)
                if blocker < 0:
                    colour += weight * self.spheres[hit].colour * ti.max(normal.dot(sun), 0)
                weight *= 0.4 * self.spheres[hit].colour
                direction = tm.reflect(direction, normal)
            self.radiance[i, j] = colour

    @ti.kernel
    def tone_map(self):
        for i, j in self.pixels:
            mapped = (self.radiance[i, j] / (0.5 + self.radiance[i, j])) ** (1 / 2.2)
            self.pixels[i, j] = ti.cast(mapped * 255, ti.u8)

    def frame(self, angle=0.3):
        self.orbit(angle)
        self.render()
        self.tone_map()


def main():
    ti.init(arch=ti.cpu)
    scene = Scene()
    gui = ti.GUI("Spheres", (scene.width, scene.height))
    angle = 0.3
    while gui.running:
        scene.frame(angle)
        angle += 0.02
        gui.set_image(scene.pixels)
        gui.show()


if __name__ == "__main__":
    main()
