"""Drawings that run on Taichi and on the dialect. `python scenes.py scenes.png` records Taichi's, side by side."""

import sys

import numpy as np
from PIL import Image

SIZE = 75, 50


def field_of(ti, values):
    axes, dtype = values.shape[:2], ti.f32
    field = ti.field(dtype, axes) if values.ndim == 2 else ti.Vector.field(values.shape[2], dtype, axes)
    field.from_numpy(values.astype(np.float32))
    return field


def points(random, count):
    """Some are beyond each edge."""
    return random.rand(count, 2) * 1.2 - 0.1


def particles(ti, gui, random):
    gui.circles(points(random, 200), radius=1.5, color=0x068587)


def discs(ti, gui, random):
    gui.circles(points(random, 12)[..., None], random.rand(12) * 20, random.randint(1 << 24, size=12))


def lines(ti, gui, random):
    gui.lines(points(random, 12), points(random, 12), random.rand(12) * 4, random.randint(1 << 24, size=12))


def upright_and_level_lines(ti, gui, random):
    for begin, end in [((0.1, 0.1), (0.1, 0.9)), ((0.2, 0.9), (0.2001, 0.1)), ((0.9, 0.5), (0.3, 0.5))]:
        gui.line(begin, end, 2.5)
    gui.line((0.61, -5), (0.61, 5), color=0xFF8000)
    gui.rect((0.7, 0.4), (0.9, 0.2))


def single_shapes(ti, gui, random):
    gui.circle((0.3, 0.3), 0xFF0000, 7)
    gui.triangle((0.3, 0.1), (0.85, 0.22), (0.53, 0.62), 0x00FF00)
    gui.arrow((0.1, 0.6), (0.5, 0.3), 2, tip_scale=0.4, angle=20)


def triangles(ti, gui, random):
    gui.triangles(points(random, 9), points(random, 9), points(random, 9), random.randint(1 << 24, size=9))


def point_field(ti, gui, random):
    gui.point_field(random.rand(5, 3) * 6, bound=1)


def arrow_field(ti, gui, random):
    gui.arrow_field(random.rand(5, 3, 2) * 0.2, angle=20)


def vector_field(ti, gui, random):
    gui.vector_field(field_of(ti, random.rand(30, 20, 2) - 0.5))


def contour(ti, gui, random):
    gui.contour(field_of(ti, random.rand(4, 3) * 3), normalize=True)


def shapes_on_an_image(ti, gui, random):
    gui.set_image(field_of(ti, np.indices(SIZE).transpose(1, 2, 0) / 50 - 0.2))
    gui.circles(points(random, 5), 6)


SCENES = [
    particles, discs, lines, upright_and_level_lines, single_shapes, triangles, point_field, arrow_field, vector_field,
    contour, shapes_on_an_image,
]  # fmt: skip


def drawn(ti, scene, path):
    gui = ti.GUI(res=SIZE, background_color=0x112F41, show_gui=False)
    scene(ti, gui, np.random.RandomState(0))
    gui.show(str(path))
    return np.asarray(Image.open(path))


if __name__ == "__main__":
    import taichi

    taichi.init(taichi.cpu)
    Image.fromarray(np.hstack([drawn(taichi, scene, sys.argv[1]) for scene in SCENES])).save(sys.argv[1])
