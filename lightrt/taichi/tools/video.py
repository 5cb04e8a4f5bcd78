"""Videos from frames, with the ffmpeg that imageio-ffmpeg brings. No shell is involved, so any file name will do."""

import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from lightrt.taichi.extras import import_extra
from lightrt.taichi.tools.image import _as_array, imread, imwrite

_Path: TypeAlias = str | os.PathLike[str]

_FRAME_NAME = "%06d.png"


def get_ffmpeg_path() -> str:
    return str(import_extra("imageio_ffmpeg", "tools").get_ffmpeg_exe())


def _ffmpeg(source: _Path, target: _Path, *options: str, framerate: float | None = None) -> None:
    """The paths are made absolute, so that ffmpeg takes neither for an option or a protocol."""
    reading = [*(["-framerate", str(framerate)] if framerate else []), "-i", os.path.abspath(source)]
    command = [get_ffmpeg_path(), "-nostdin", "-loglevel", "error", "-y", *reading, *options, os.path.abspath(target)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"ffmpeg could not make {os.fspath(target)}: {result.stderr.strip()}")


def _h264(width: int, height: int, crf: int) -> list[str]:
    """The size is rounded down to even numbers, since a colour sample covers two pixels each way."""
    size = f"{width // 2 * 2}x{height // 2 * 2}"
    return ["-s:v", size, "-c:v", "libx264", "-profile:v", "high", "-crf", str(crf), "-pix_fmt", "yuv420p"]


def _frames_in(folder: _Path) -> str:
    return os.path.join(os.path.abspath(folder).replace("%", "%%"), _FRAME_NAME)


def scale_video(input_fn: _Path, output_fn: _Path, ratiow: float, ratioh: float) -> None:
    _ffmpeg(input_fn, output_fn, "-vf", f"scale=iw*{ratiow:f}:ih*{ratioh:f}")


def crop_video(input_fn: _Path, output_fn: _Path, x_begin: float, x_end: float, y_begin: float, y_end: float) -> None:
    """The bounds are fractions of the picture, from its bottom left corner."""
    crop = f"crop=w=iw*{x_end - x_begin:f}:h=ih*{y_end - y_begin:f}:x=iw*{x_begin:f}:y=ih*{1 - y_end:f}"
    _ffmpeg(input_fn, output_fn, "-vf", crop)


def accelerate_video(input_fn: _Path, output_fn: _Path, speed: float) -> None:
    _ffmpeg(input_fn, output_fn, "-vf", f"setpts=PTS/{speed:f}")


def mp4_to_gif(input_fn: _Path, output_fn: _Path, framerate: float) -> None:
    """With a palette made for this video. As in Taichi, every frame is kept, whatever `framerate` is."""
    with tempfile.TemporaryDirectory() as scratch:  # in two passes, since one would hold every frame in memory
        palette = os.path.join(scratch, "palette.png")
        _ffmpeg(input_fn, palette, "-vf", "scale=320:320:flags=neighbor,palettegen")
        _ffmpeg(input_fn, output_fn, "-i", palette, "-lavfi", "paletteuse")


def make_video(
    input_files: Sequence[_Path] | str,
    width: int = 0,
    height: int = 0,
    frame_rate: float = 24,
    crf: int = 20,
    output_path: _Path = "video.mp4",
) -> None:
    """From a list of PNG files, at the size of the first; or from a pattern such as "%04d.png", at the size given."""
    if isinstance(input_files, str):
        if not (width and height):
            raise ValueError("a video from a pattern of names needs a width and a height")
        _ffmpeg(input_files, output_path, *_h264(width, height, crf), framerate=frame_rate)
        return
    if not input_files:
        raise ValueError("a video needs at least one frame")
    width, height, _ = imread(input_files[0]).shape
    with tempfile.TemporaryDirectory() as folder:
        for number, each in enumerate(input_files):
            Path(folder, _FRAME_NAME % number).symlink_to(Path(each).resolve(strict=True))
        make_video(_frames_in(folder), width, height, frame_rate, crf, output_path)


class VideoManager:
    """Saves frames as `output_dir`/frames/000000.png and so on, and makes an mp4 and a gif of them.

    With `automatic_build`, the videos are made after 4 frames, and again whenever their number has doubled.
    `post_processor.process(image)` gives the image to save in place of each.
    """

    def __init__(
        self,
        output_dir: _Path,
        video_filename: str | None = None,
        width: int | None = None,
        height: int | None = None,
        post_processor: Any = None,
        framerate: float = 24,
        automatic_build: bool = True,
    ) -> None:
        if (width is None) != (height is None):
            raise ValueError("give a video both a width and a height, or neither")
        self.directory, self.frame_directory = output_dir, os.path.join(output_dir, "frames")
        self.video_filename, self.width, self.height, self.framerate = video_filename, width, height, framerate
        self.post_processor, self.automatic_build = post_processor, automatic_build
        self.frame_counter, self.next_video_checkpoint = 0, 4
        self.frame_fns: list[str] = []
        os.makedirs(self.frame_directory, exist_ok=True)

    def get_frame_directory(self) -> str:
        return self.frame_directory

    def get_output_filename(self, suffix: str) -> str:
        return os.path.join(self.directory, os.path.splitext(self.video_filename or "video")[0] + suffix)

    def write_frame(self, img: Any) -> None:
        pixels = _as_array(img)
        width, height = (extent // 2 * 2 for extent in pixels.shape[:2])
        if (width, height) != pixels.shape[:2]:
            warnings.warn(f"a video's sides must be even, so frames are cut to {width} by {height}", stacklevel=2)
        pixels = pixels[:width, :height]
        if self.post_processor:
            pixels = self.post_processor.process(pixels)
        name = _FRAME_NAME % self.frame_counter
        imwrite(pixels, os.path.join(self.frame_directory, name))
        if self.width is None:
            self.width, self.height = pixels.shape[:2]
        self.frame_fns.append(name)
        self.frame_counter += 1
        if self.automatic_build and self.frame_counter % self.next_video_checkpoint == 0:
            self.next_video_checkpoint *= 2
            self.make_video()

    def write_frames(self, images: Iterable[Any]) -> None:
        for each in images:
            self.write_frame(each)

    def clean_frames(self) -> None:
        """Delete the frames that this manager has written. The next frame starts a new video."""
        for name in self.frame_fns:
            Path(self.frame_directory, name).unlink(missing_ok=True)
        self.frame_fns, self.frame_counter = [], 0

    def make_video(self, mp4: bool = True, gif: bool = True) -> None:
        if self.width is None or self.height is None:
            raise RuntimeError("there is no frame to make a video of; call write_frame first")
        options = _h264(self.width, self.height, crf=1)
        if self.frame_counter:  # the folder may still hold the later frames of a longer run
            options += ["-frames:v", str(self.frame_counter)]
        with tempfile.TemporaryDirectory() as scratch:
            video = self.get_output_filename(".mp4") if mp4 else os.path.join(scratch, "video.mp4")
            _ffmpeg(_frames_in(self.frame_directory), video, *options, framerate=self.framerate)
            if gif:
                mp4_to_gif(video, self.get_output_filename(".gif"), self.framerate)
