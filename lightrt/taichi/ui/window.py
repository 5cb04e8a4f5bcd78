"""`ti.ui.Window`."""

from collections.abc import Iterator
from os import PathLike
from typing import Any, NoReturn

import numpy as np

from lightrt.taichi.missing import missing
from lightrt.taichi.ui.arrays import Array
from lightrt.taichi.ui.base import BaseWindow
from lightrt.taichi.ui.canvas import Canvas
from lightrt.taichi.ui.imgui import Gui
from lightrt.taichi.ui.inputs import EType, Event
from lightrt.taichi.ui.recording import recording

#: The keys that a Window names otherwise than a GUI does.
_KEYS = {f"{key}_{side}": key for key in ("Shift", "Control", "Alt") for side in "LR"} | {"Caps_Lock": "CapsLock"}
_TYPES = {None: (EType.Press, EType.Release), "Press": (EType.Press,), "Release": (EType.Release,)}

_VSYNC_FPS = 60


class Window(BaseWindow):
    def __init__(
        self,
        name: str,
        res: Any,
        vsync: bool = False,
        show_window: bool = True,
        fps_limit: float = 1000,
        pos: tuple[int, int] = (100, 100),
    ) -> None:
        super().__init__(res)
        self._canvas, self._gui = Canvas(self._picture), Gui(self._picture, self._inputs)
        self._fps_limit, self._is_hidden = min(fps_limit, _VSYNC_FPS) if vsync else fps_limit, not show_window
        self._events: list[Event] = []  # those that the program has not taken
        self.event = Event()
        if show_window:
            self._open(name, repeats_keys=False, position=pos)

    def destroy(self) -> None:
        self._close()

    def get_canvas(self) -> Canvas:
        return self._canvas

    def get_gui(self) -> Gui:
        return self._gui

    @property
    def GUI(self) -> Gui:
        return self._gui

    def get_scene(self) -> NoReturn:
        raise missing("Window", "get_scene")

    def get_window_shape(self) -> tuple[int, int]:
        return self._picture.size

    def show(self) -> None:
        self._finish()
        if self._display:
            self._display.show(self._fps_limit)
            self._collect_events()
        self._end_frame()

    def save_image(self, filename: str | PathLike[str]) -> None:
        """What has been drawn since `show`."""
        self._finish()
        self._picture.save(filename)
        if self._is_hidden:
            self._end_frame()

    def get_image_buffer_as_numpy(self) -> Array:
        """What has been drawn since `show`, as RGBA floats."""
        self._finish()
        colors = self._picture.to_floats()
        if self._is_hidden:
            self._end_frame()
        return colors

    def get_depth_buffer(self, depth: Any) -> None:
        depth.from_numpy(self.get_depth_buffer_as_numpy())

    def get_depth_buffer_as_numpy(self) -> Array:
        """Only a 3-D scene has any depth."""
        return np.zeros(self._picture.size, np.float32)

    def _finish(self) -> None:
        self._canvas._finish()
        self._gui._finish()

    def _end_frame(self) -> None:
        """Taichi cannot show a hidden window, so there a frame ends when its picture is taken."""
        self._canvas._start_frame()
        self._gui._start_frame()
        recording.add(self._picture.save)

    def get_events(self, tag: str | None = None) -> list[Event]:
        """Those of the other type stay, for a later call."""
        taken, wanted = list(self._matching(tag)), _TYPES[tag]
        self._events = [each for each in self._events if each.type not in wanted]
        return taken

    def get_event(self, tag: str | None = None) -> bool:
        """Whether one has come, which is then `self.event`."""
        if event := next(self._matching(tag), None):
            self._events.remove(event)
            self.event = event
        return event is not None

    def is_pressed(self, *keys: str) -> bool:
        return any(_KEYS.get(held, held) in keys for held in self._inputs.held)

    def _matching(self, tag: str | None) -> Iterator[Event]:
        if tag not in _TYPES:
            raise ValueError(f"tag must be ti.ui.PRESS, ti.ui.RELEASE or None, but is {tag!r}")
        if self._display:
            self._display.poll()
            self._collect_events()
        return (each for each in self._events if each.type in _TYPES[tag])

    def _collect_events(self) -> None:
        """A Window has events only for keys and buttons."""
        for event in self._inputs.events:
            if event.type is not EType.Move and event.key != "WMClose":
                self._events.append(Event(event.type, _KEYS.get(event.key, event.key), event.pos))
        self._inputs.events.clear()
