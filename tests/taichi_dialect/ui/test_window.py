"""What `ti.ui.Window` draws, off screen. The sizes and colours are those of Taichi's pictures."""

import numpy as np
import pytest
from PIL import Image

import lightrt.taichi as ti

RED, GREEN, BLUE, BLACK = [255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0]


@pytest.fixture
def window():
    return ti.ui.Window("test", (200, 100), show_window=False)


@pytest.fixture
def canvas(window):
    return window.get_canvas()


def vectors(*rows):
    field = ti.Vector.field(len(rows[0]), float, len(rows))
    field.from_numpy(np.array(rows))
    return field


def levels(window):
    return (window.get_image_buffer_as_numpy()[..., :3] * 255).round().astype(int)


def test_a_radius_is_a_fraction_of_the_height(window, canvas):
    canvas.circles(vectors([0.25, 0.5, 9]), 0.2, color=(1, 0, 0))
    canvas.circles(vectors([0.75, 0.5]), 0.2, per_vertex_color=vectors([0, 1, 0, 0.5]), per_vertex_radius=[0.1])
    picture = levels(window)
    np.testing.assert_allclose(picture.sum((0, 1)) / 255, [np.pi * 20**2, np.pi * 10**2, 0], rtol=0.01)
    assert (picture[:100, :, 0] == picture[99::-1, ::-1, 0]).all()


def test_a_line_has_square_ends_and_a_gradient(window, canvas):
    colors = vectors([1, 0, 0], [1, 1, 1], [0, 0, 1])
    canvas.lines(vectors([0.1, 0.5], [0, 0], [0.9, 0.5]), 0.1, np.array([0, 2]), per_vertex_color=colors)
    picture = levels(window)
    assert picture[20:180, 45:55].any(2).all() and picture.any(2).sum() == 160 * 10
    np.testing.assert_allclose(picture[[20, 100, 179], 50], [RED, [127, 0, 128], BLUE], atol=2)


def test_a_triangle_blends_its_corners(window, canvas):
    canvas.triangles(vectors([0, 0], [1, 0], [0, 1]), per_vertex_color=vectors([1, 0, 0], [0, 1, 0], [0, 0, 1]))
    x, y = (np.indices((200, 100)) + 0.5) / [[[200]], [[100]]]
    np.testing.assert_allclose(levels(window), np.dstack([1 - x - y, x, y]) * 255 * (x + y < 1)[..., None], atol=3)


def test_shapes_are_as_they_were_when_drawn_and_the_background_may_come_later(window, canvas):
    corners = vectors([0, 0], [0.5, 0], [0.5, 1], [0, 1])
    canvas.triangles(corners, (0, 1, 0), indices=np.array([[0, 1, 2], [0, 2, 3]]))
    corners.fill(0)
    canvas.set_background_color((0.1, 0.2, 0.3))
    picture = levels(window)
    assert (picture[:100] == GREEN).all() and (picture[100:] == [26, 51, 76]).all()
    assert (levels(window) == [26, 51, 76]).all()


def test_an_image_is_stretched_and_saved_upright(window, canvas, tmp_path):
    canvas.circles(vectors([0, 0]), 1)
    canvas.set_image(np.array([[RED, GREEN], [BLUE, BLACK]], np.uint8))
    window.save_image(tmp_path / "frame.png")
    saved = np.asarray(Image.open(tmp_path / "frame.png"))
    assert saved[::99, ::199].tolist() == [[GREEN, BLACK], [RED, BLUE]]
    np.testing.assert_allclose(saved[50, 100], [64, 64, 64], atol=3)


def test_a_vector_field_is_drawn_over_a_contour(window, canvas):
    flow = ti.Vector.field(2, float, (11, 11))
    flow[5, 5] = [3, 0]
    canvas.contour(np.zeros((3, 3)), "gray", normalize=True)
    canvas.vector_field(flow, scale=0.25, width=0.02, color=(0, 1, 0))
    picture = levels(window)
    assert (picture[100:150, 49:51] == GREEN).all() and not picture[:100].any() and not picture[152:].any()


def test_widgets_give_back_their_values_and_draw_a_panel(window):
    with window.get_gui().sub_window("Panel", 0.1, 0.1, 0.5, 0.1) as panel:
        panel.text("two\nlines", (1, 0, 0))
        values = panel.slider_int("n", 30, 0, 9), panel.slider_float("x", 0.5, 1, 1), panel.checkbox("on", True)
        assert (*values, panel.button("go"), panel.color_edit_3("c", (0, 0.5, 1))) == (
            30,
            0.5,
            True,
            False,
            (0, 0.5, 1),
        )
    picture = levels(window)
    assert picture[20:120, :90].any(2).all() and picture.any(2).sum() == 100 * 90
    assert (picture[..., 0] - picture[..., 1] > 200).any()
    assert not levels(window).any()


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda window: window.get_scene(), NotImplementedError, "3-D scenes"),
        (lambda window: window.get_canvas().scene(None), NotImplementedError, "3-D scenes"),
        (lambda window: ti.ui.Scene(), NotImplementedError, "3-D scenes"),
        (lambda window: ti.ui.make_camera(), NotImplementedError, "3-D scenes"),
        (lambda window: window.get_canvas().lines(vectors([0, 0]), 1, np.array([0, 1])), IndexError, "from 0 to 0"),
        (lambda window: window.get_canvas().circles(np.zeros(3), 1), ValueError, "centers must be"),
        (lambda window: window.get_canvas().circles(np.eye(3), 1, None, np.eye(3)[:2]), ValueError, "3 RGB or RGBA"),
        (lambda window: window.get_event("Click"), ValueError, "ti.ui.PRESS"),
        (lambda window: window.get_gui().end(), RuntimeError, "begin"),
    ],
)
def test_what_cannot_be_drawn_is_named(window, use, error, message):
    with pytest.raises(error, match=message):
        use(window)
