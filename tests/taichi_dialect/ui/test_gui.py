"""What `ti.GUI` draws, off screen."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lightrt.taichi as ti

from . import scenes

RECORDED = np.asarray(Image.open(Path(__file__).with_name("scenes.png")))
SIZE = 12, 7


@pytest.fixture
def gui():
    return ti.GUI(res=SIZE, show_gui=False)


def shown(gui, tmp_path):
    """With the axes of a field."""
    gui.show(tmp_path / "frame.png")
    return np.asarray(Image.open(tmp_path / "frame.png"))[::-1].transpose(1, 0, 2)


def test_the_recorded_scenes_are_taichis(tmp_path):
    if not importlib.util.find_spec("taichi"):
        pytest.skip("taichi is not installed")
    settings = {"TI_SKIP_VERSION_CHECK": "ON", "LD_PRELOAD": ""}  # Taichi cannot be loaded under a sanitizer
    subprocess.run([sys.executable, scenes.__file__, tmp_path / "all.png"], env=os.environ | settings, check=True)
    np.testing.assert_allclose(np.asarray(Image.open(tmp_path / "all.png"), int), RECORDED, atol=1)


@pytest.mark.parametrize("scene", scenes.SCENES)
def test_a_scene_is_within_a_few_levels_of_taichis(scene, tmp_path):
    expected = np.hsplit(RECORDED, len(scenes.SCENES))[scenes.SCENES.index(scene)]
    np.testing.assert_allclose(scenes.drawn(ti, scene, tmp_path / "scene.png").astype(int), expected, atol=3)


@pytest.mark.parametrize(
    ("dtype", "channels", "filled"),
    [("f4", (), 4), ("f8", (2,), 2), ("f4", (3,), 3), ("u1", (3,), 3), ("u2", (4,), 4)],
)
def test_an_image_comes_back_exactly(gui, tmp_path, dtype, channels, filled):
    levels = np.random.default_rng(0).random((*SIZE, *channels))
    white = np.iinfo(dtype).max if dtype[0] == "u" else 1
    image = (levels * white if dtype[0] == "u" else levels * 2 - 0.5).astype(dtype)
    expected = np.zeros((*SIZE, 4), np.float32)
    expected[..., :filled] = np.atleast_3d(image).astype(np.float32) * np.float32(1 / white)
    gui.set_image(image)
    np.testing.assert_array_equal(gui.cook_image(image), expected)
    image[...] = 0
    np.testing.assert_array_equal(gui.get_image(), expected)
    np.testing.assert_array_equal(shown(gui, tmp_path), (expected[..., :3].clip(0, 1) * 255).astype(np.uint8))
    assert (gui.get_image() == [0, 0, 0, 1]).all() and gui.frame == 1


def test_every_level_of_grey_is_saved_as_it_is(tmp_path):
    gui, levels = ti.GUI(res=(256, 1), show_gui=False), np.arange(256)[:, None]
    gui.set_image(levels / 255)
    assert (shown(gui, tmp_path) == levels[..., None]).all()


def test_an_image_keeps_its_numbers_beside_a_shape(gui):
    gui.set_image(np.full((*SIZE, 3), 1.2345))
    gui.circle((0.5, 0.5), 0xFF0000, 2)
    assert gui.img[6, 3].tolist() == [1, 0, 0, 1] and gui.img[0, 0, 0] == np.float32(1.2345)


def test_an_image_may_be_a_field_on_any_device_and_with_an_offset(device, gui):
    ti.init(ti.cpu if isinstance(device.zeros(1), np.ndarray) else ti.cuda)
    image = ti.Vector.field(3, float, SIZE, offset=(-4, 100))
    ti.reset()
    image[-3, 102] = [0.25, 0.5, 0.75]
    gui.set_image(image)
    assert gui.img[1, 2, :3].tolist() == [0.25, 0.5, 0.75] and gui.img.sum() == 1.5


def test_a_fast_gui_holds_rows_from_the_top_and_keeps_its_image():
    gui, image = ti.GUI(res=SIZE, show_gui=False, fast_gui=True), ti.Vector.field(3, float, SIZE)
    image[2, 6] = [1.5, 0.5, -1]
    gui.set_image(image)
    gui.show()
    assert gui.img.tolist() == [0, 0, 0xFF7F00] + [0] * 81


def test_a_palette_colours_circles(gui):
    kinds = ti.field(int, 2)
    kinds[0] = 2
    gui.circles(np.array([[0.25, 0.5], [0.75, 0.5]]), 2, palette=[0xFF, 0xFF00, 0xFF0000], palette_indices=kinds)
    assert gui.img[[3, 9], 3, :3].tolist() == [[1, 0, 0], [0, 0, 1]]


def test_clear_takes_a_colour_for_one_frame(gui):
    gui.background_color = 0x0000FF
    gui.clear(0xFF0000)
    assert (gui.img == [1, 0, 0, 1]).all()
    gui.show()
    assert (gui.img == [0, 0, 1, 1]).all()


def test_triangles_that_share_edges_leave_no_gap():
    gui = ti.GUI(res=64, show_gui=False)
    angles = np.linspace(0, 2 * np.pi, 17)  # some edges pass through the centres of pixels
    rim, hub = np.column_stack([np.cos(angles), np.sin(angles)]) + 32.5 / 64, np.full((16, 2), 32.5 / 64)
    rim[-1] = rim[0]
    gui.triangles(hub, rim[:-1], rim[1:])
    assert gui.img.min() == 1


def test_text_hangs_from_its_position():
    gui = ti.GUI(res=(200, 100), show_gui=False)
    gui.text("Large Wg", (0.05, 0.9), font_size=40, color=0xFFFF00)
    xs, ys = np.nonzero(gui.img[..., 0] > 0.5)
    np.testing.assert_allclose([xs.min(), xs.max(), ys.min(), ys.max()], [15, 159, 51, 82], atol=4)  # Taichi's
    assert gui.img[..., :3].max((0, 1)).tolist() == [1, 1, 0]


def test_shapes_that_are_nowhere_draw_nothing(gui):
    for far in (np.nan, np.inf, -np.inf, 1e30, -3e9, 7):
        for spots in (np.array([[far, 0.5]] * 3), np.array([[0.5, far]] * 3)):
            gui.circles(spots, 3)
            gui.lines(spots, spots * 1.01, 3)
            gui.triangles(spots, spots + np.array([0, 0.1]), spots + np.array([0.1, 0]))
            gui.text("far", spots[0])
    gui.circles(np.empty((0, 2)), np.empty(0), palette=[1], palette_indices=[])
    gui.circle((0.5, 0.5), radius=-2)
    gui.text("", (0.5, 0.5))
    assert not gui.img[..., :3].any()


def test_no_numbers_make_a_kernel_write_outside_the_picture(gui):
    numbers = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 1e38, -1e9, 0, 1e-40, 0.5, 1], (3, 3000, 2))
    memory = np.full((SIZE[0] + 200, gui._picture.pixels.shape[1]), -1, np.int32)
    gui._picture._pixels = memory[100:-100]
    gui.circles(numbers[0], numbers[1, :, 0])
    gui.lines(numbers[0], numbers[1], numbers[2, :, 0])
    gui.triangles(*numbers)
    assert (memory[:100] == -1).all() and (memory[-100:] == -1).all() and (memory[100:-100] != -1).any()


TWO = np.zeros((2, 2))


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda gui: gui.set_image(np.zeros((7, 12))), ValueError, r"size \(7, 12\), but the window has \(12, 7\)"),
        (lambda gui: gui.set_image(np.zeros(SIZE, int)), ValueError, "unsigned integers, but is int64"),
        (lambda gui: gui.set_image(np.zeros((*SIZE, 5))), ValueError, "up to 4 channels"),
        (lambda gui: gui.circles(np.zeros((2, 3))), ValueError, r"pos must have the shape \(n, 2\)"),
        (lambda gui: gui.circles(TWO, np.ones(3)), ValueError, "radius must be a number or 2 of them"),
        (lambda gui: gui.circles(TWO, color="red"), ValueError, "color must be a number"),
        (lambda gui: gui.circles(TWO, palette=[1]), ValueError, "needs palette_indices"),
        (lambda gui: gui.circles(TWO, palette=[1], palette_indices=[0, -1]), IndexError, "from 0 to 0"),
        (lambda gui: gui.lines(TWO, TWO[:1]), ValueError, r"end must have the shape \(2, 2\)"),
        (lambda gui: gui.arrow_field(TWO), ValueError, "2-D grid of 2-D vectors"),
        (lambda gui: gui.get_key_event(), RuntimeError, "off screen"),
        (lambda gui: ti.GUI(res=(0, 5)), ValueError, "positive width and height"),
    ],
)
def test_bad_arguments_are_named(gui, use, error, message):
    with pytest.raises(error, match=message):
        use(gui)


def test_colours_convert_both_ways():
    assert ti.rgb_to_hex((0.4, 0.8, 1.5)) == 0x66CCFF
    assert ti.rgb_to_hex(np.array([[1, 0], [0, 0.5], [-1, 1]])).tolist() == [0xFF0000, 0x007FFF]
    assert ti.hex_to_rgb(0x66CCFF) == (0.4, 0.8, 1)
