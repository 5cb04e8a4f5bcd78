"""ti.tools. Pixels and the contents of PLY files are those of Taichi 1.7.4, except where a test says otherwise."""

import builtins
import struct
import sys
from types import SimpleNamespace

import imageio_ffmpeg
import numpy as np
import plyfile
import pytest
from PIL import Image

import lightrt.taichi as ti
from lightrt.taichi.tools import PLYWriter, VideoManager, imread, imresize, imshow, imwrite, video, write_vtk


@pytest.fixture(autouse=True)
def _in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# Images


def test_the_origin_of_an_image_is_its_bottom_left_corner(on_device):
    pixels = ti.Vector.field(3, ti.f32, (3, 2))
    pixels[2, 0] = [1, 0.5, 0]
    ti.tools.imwrite(pixels, "a.png")
    with Image.open("a.png") as picture:
        assert (picture.size, picture.getpixel((2, 1)), picture.getpixel((2, 0))) == ((3, 2), (255, 127, 0), (0, 0, 0))
    np.testing.assert_array_equal(ti.tools.imread("a.png"), np.uint8(pixels.to_numpy() * 255), strict=True)


@pytest.mark.parametrize(
    ("dtype", "values", "stored"),
    [
        (np.float32, [-1, 0.003, 0.5, 0.999, 1, 7], [0, 0, 127, 254, 255, 255]),
        (np.float64, [0.2, 0.004], [51, 1]),
        (np.uint8, [0, 1, 255], [0, 1, 255]),
        (np.uint16, [254, 255, 30000, 65279, 65535], [0, 1, 117, 255, 255]),  # Taichi wraps white round to 1
        (np.uint32, [2**31, 2**32 - 1], [128, 255]),  # and here to 0
    ],
)
def test_numbers_become_bytes(dtype, values, stored):
    imwrite(np.array(values, dtype)[:, None], "a.png")
    assert imread("a.png").ravel().tolist() == stored


@pytest.mark.parametrize("suffix", ["png", "bmp", "jpg"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_each_format_keeps_the_pixels(suffix, channels):
    pixels = np.uint8(np.add.outer(np.add.outer(4 * np.arange(16), np.arange(8)), 40 * np.arange(channels)))
    imwrite(pixels, f"a.{suffix}")
    expected = pixels if suffix == "png" else np.broadcast_to(pixels[..., :3], (16, 8, 3))
    np.testing.assert_allclose(imread(f"a.{suffix}"), expected, atol=3 * (suffix == "jpg"), strict=True)


def test_other_programs_images_are_read_as_bytes():
    Image.fromarray(np.uint16([[0x1234, 0xFFFF]])).save("deep.png")
    assert imread("deep.png").tolist() == [[[0x12]], [[0xFF]]]
    indexed = Image.new("RGB", (1, 1), (10, 20, 30)).quantize()
    indexed.save("indexed.png")
    indexed.save("clear.png", transparency=0)
    assert imread("indexed.png").tolist() == [[[10, 20, 30]]]
    assert imread("clear.png").tolist() == [[[10, 20, 30, 0]]]
    assert imread("indexed.png", channels=4).tolist() == [[[10, 20, 30, 255]]]  # Taichi gives three, misaligned


def test_resizing_takes_the_nearest_pixel_below():
    pixels = np.arange(15).reshape(5, 3)
    assert imresize(pixels, 3, 4).tolist() == [[0, 0, 1, 2], [3, 3, 4, 5], [9, 9, 10, 11]]
    assert imresize(ti.Vector.field(3, ti.u8, (2, 5)), 4).shape == (4, 4, 3)


def test_a_notebook_shows_the_image_itself(monkeypatch):
    shown = []
    monkeypatch.setattr(builtins, "get_ipython", object, raising=False)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=shown.append))
    imshow(np.float32([[0, 1]]))
    assert np.asarray(shown[0]).tolist() == [[255], [0]]


def test_with_no_display_an_image_is_one_frame_and_the_program_goes_on(run_script, tmp_path):
    script = f"""
        import pathlib, lightrt.taichi
        lightrt.taichi.install()
        from taichi.tools.image import cook_image_to_bytes, imshow
        from taichi.tools.video import make_video
        from lightrt.taichi.ui.recording import recording
        recording.folder = pathlib.Path({str(tmp_path)!r})
        imshow(np.uint8([[0, 255], [7, 9]]))
        print(recording.frames)
    """
    assert run_script(script, SDL_VIDEODRIVER="dummy").split()[-1] == "1"
    assert imread("000000.png", 1)[..., 0].tolist() == [[0, 255], [7, 9]]


# Videos


def frame(number):
    """Red in its bottom left quarter, to a degree that tells which frame it is."""
    pixels = np.zeros((32, 16, 3), np.uint8)
    pixels[:16, :8, 0] = 50 * (number + 1)
    return pixels


def watch(path):
    """Its size, its rate and the number of each frame."""
    header, *frames = imageio_ffmpeg.read_frames(f"file:{path}")
    reds = [np.frombuffer(each, np.uint8).reshape(*header["size"][::-1], 3)[-2, 1, 0] for each in frames]
    return header["size"], header["fps"], [round(int(red) / 50) - 1 for red in reds]


def test_a_manager_makes_both_videos_in_a_folder_of_any_name(tmp_path):
    folder = tmp_path / "-100% a 'run'; $x"
    VideoManager(folder.name, automatic_build=False).write_frames(map(frame, [4] * 5))  # an earlier, longer run
    manager = VideoManager(folder.name, "out.avi", framerate=10, automatic_build=False)
    manager.write_frames(map(frame, range(3)))
    manager.make_video()
    assert sorted(each.name for each in folder.iterdir()) == ["frames", "out.gif", "out.mp4"]
    for suffix in ".mp4", ".gif":
        assert watch(manager.get_output_filename(suffix)) == ((32, 16), 10, [0, 1, 2])
    np.testing.assert_array_equal(imread(f"{manager.get_frame_directory()}/000002.png"), frame(2))
    manager.clean_frames()
    assert sorted(each.name for each in (folder / "frames").iterdir()) == ["000003.png", "000004.png"]


def test_a_manager_builds_by_itself_and_evens_out_frames(tmp_path):
    manager = VideoManager(".", width=16, height=8, post_processor=SimpleNamespace(process=np.flipud))
    for number in range(5):
        with pytest.warns(UserWarning, match="cut to 32 by 16"):
            manager.write_frame(np.pad(frame(number)[::-1], [(0, 1), (0, 1), (0, 0)]))
    manager.make_video(mp4=False)
    assert watch("video.mp4") == ((16, 8), 24, [0, 1, 2, 3])
    assert watch("video.gif")[2] == [0, 1, 2, 3, 4]


def test_videos_are_made_from_files_and_edited():
    for number in range(4):
        imwrite(frame(number), f"{number}.png")
    video.make_video(["3.png", "0.png"], frame_rate=5, output_path="list.mp4")
    assert watch("list.mp4") == ((32, 16), 5, [3, 0])
    video.make_video("%d.png", 64, 32)
    video.scale_video("video.mp4", "scaled.mp4", 0.5, 1)
    assert watch("scaled.mp4") == ((32, 32), 24, [0, 1, 2, 3])
    video.crop_video("video.mp4", "cropped.mp4", 0, 1, 0.625, 1)
    assert watch("cropped.mp4") == ((64, 12), 24, [-1] * 4)
    video.accelerate_video("video.mp4", "slow.mp4", 0.5)
    assert imageio_ffmpeg.count_frames_and_secs("slow.mp4")[1] >= 6 / 24


# Meshes and grids


def small_mesh():
    writer = PLYWriter(num_vertices=3, num_faces=1)
    writer.add_vertex_pos(np.array([0, 1, 0.1]), np.arange(3), np.full(3, 1e-7))
    writer.add_vertex_channel("w", "double", np.array([[0.1, 2], [3, 4], [5, 6]]))
    writer.add_faces(np.array([2, 0, 1]))
    writer.add_face_piece(np.array([7.0]))
    return writer


HEADER = """ply
format {} 1.0
comment created by PLYWriter
element vertex 3
property float x
property float y
property float z
property double w_1
property double w_2
element face 1
property list uchar int vertex_indices
property int piece
end_header
"""


def test_ply_files_are_taichis_to_the_byte(tmp_path):
    small_mesh().export_frame_ascii(12, "text.ply")
    small_mesh().export_frame(3, tmp_path / "binary")
    text = "0.0 0.0 1e-07 0.1 2.0 \n1.0 1.0 1e-07 3.0 4.0 \n0.1 2.0 1e-07 5.0 6.0 \n3 2 0 1 7 \n"
    assert (tmp_path / "text_000012.ply").read_text() == HEADER.format("ascii") + text
    packed = struct.pack(
        "<" + "3f2d" * 3 + "B4i", *(float(x) if x.strip("0123456789") else int(x) for x in text.split())
    )
    assert (tmp_path / "binary_000003.ply").read_bytes() == HEADER.format("binary_little_endian").encode() + packed


@pytest.mark.parametrize("export", [PLYWriter.export, PLYWriter.export_ascii])
def test_another_reader_finds_every_channel(export):
    writer, data = PLYWriter(4, 2, "quad", comment="two\nlines"), np.random.default_rng(0).random((13, 4), np.float32)
    writer.add_vertex_pos(*data[:3])
    writer.add_vertex_normal(*data[3:6])
    writer.add_vertex_vel(*data[6:9])
    writer.add_vertex_rgba(*data[9:])
    writer.add_vertex_id()
    writer.add_vertex_piece(np.ones(4))
    writer.add_faces([[0, 1, 2, 3], [3, 2, 1, 0]])
    writer.add_face_id()
    writer.add_face_channel("kind", "uchar", np.array([200, 1]))
    with pytest.warns(UserWarning, match="'odd' is left out"):
        writer.add_face_channel("odd", "complex", np.zeros(2))
    export(writer, "a.ply")
    read = plyfile.PlyData.read("a.ply")
    assert " ".join(read["vertex"].data.dtype.names) == "x y z nx ny nz vx vy vz red green blue Alpha id piece"
    np.testing.assert_array_equal(np.transpose(read["vertex"].data.tolist()), [*data, range(4), [1] * 4])
    assert [[*corners, *rest] for corners, *rest in read["face"]] == [[0, 1, 2, 3, 0, 200], [3, 2, 1, 0, 1, 1]]
    assert read.comments == ["two", "lines"]


def test_a_repeated_channel_draws_a_warning():
    writer = PLYWriter(1)
    writer.add_vertex_rgba([0], [0], [0], [0])
    with pytest.warns(UserWarning, match="already") as caught:
        writer.add_vertex_color([0], [0], [0])
        writer.add_vertex_alpha([0])
    assert [str(each.message).split("'")[1] for each in caught] == ["red", "green", "blue", "Alpha"]


@pytest.mark.parametrize(("shape", "extent"), [((2, 3), b"0 2 0 3 0 1"), ((2, 3, 4), b"0 2 0 3 0 4")])
def test_a_vtk_grid_has_a_cell_for_each_element(tmp_path, shape, extent):
    """Taichi declares one cell too few along each axis."""
    field = ti.field(ti.f32, shape)
    field.from_numpy(values := np.random.default_rng(0).random(shape, np.float32))
    write_vtk(field, "grid")
    written = (tmp_path / "grid.vtr").read_bytes()
    assert b'WholeExtent="%s"' % extent in written
    assert values.tobytes("F") in written


def bad_faces():
    writer = small_mesh()
    writer.add_faces([0, 1, 3])
    writer.export("a.ply")


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: imwrite(np.zeros((2, 2), np.int32), "a.png"), ValueError, "holds int32"),
        (lambda: imwrite(np.zeros((2, 2, 2)), "a.png"), ValueError, r"shape \(2, 2, 2\)"),
        (lambda: imwrite(np.zeros((2, 2)), "a.what"), ValueError, ".what"),
        (lambda: imread("none.png"), FileNotFoundError, "none.png"),
        (lambda: imresize(np.zeros((2, 2)), 1.5), ValueError, "positive integers"),
        (lambda: video.scale_video("none.mp4", "a.mp4", 1, 1), RuntimeError, "(?s)could not make a.mp4.*none.mp4"),
        (lambda: video.make_video("%d.png"), ValueError, "a width and a height"),
        (lambda: VideoManager("out", width=2), ValueError, "or neither"),
        (lambda: PLYWriter(0), ValueError, "0 vertices"),
        (lambda: PLYWriter(2).add_vertex_alpha(np.ones(3)), ValueError, "'Alpha' needs 2"),
        (lambda: PLYWriter(3, 1).add_faces([0, 1]), ValueError, "need 3 indices"),
        (lambda: PLYWriter(2).export("a.ply"), ValueError, "add_vertex_pos"),
        (bad_faces, ValueError, "from 0 to 2"),
        (lambda: write_vtk(ti.field(ti.f32, 3), "a"), ValueError, "2 or 3 axes"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(use, error, message, tmp_path):
    with pytest.raises(error, match=message):
        use()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module", "use"),
    [
        ("PIL.Image", lambda: imread("a.png")),
        ("imageio_ffmpeg", video.get_ffmpeg_path),
        ("pyevtk.hl", lambda: write_vtk(ti.field(ti.f32, (2, 2)), "a")),
    ],
)
def test_without_a_package_the_error_names_the_extra(monkeypatch, module, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[tools\]"):
        use()
