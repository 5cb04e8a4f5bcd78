"""`ti.GUI`: its window, its frames and its events."""

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from lightrt.taichi.ui import gui_widgets, inputs
from lightrt.taichi.ui.gui_drawing import Drawing
from lightrt.taichi.ui.gui_widgets import Button, Slider, Widget
from lightrt.taichi.ui.inputs import EType
from lightrt.taichi.ui.recording import recording

__all__ = ["GUI", "hex_to_rgb", "rgb_to_hex"]

#: A program that shows this many frames after its window was closed is not going to stop by itself.
_FRAMES_OF_GRACE = 5


class EventFilter:
    """Each pattern is a type, a key, or a pair of the two."""

    def __init__(self, *patterns: Any) -> None:
        self.filter = {tuple(each) if isinstance(each, list) else each for each in patterns}

    def match(self, e: inputs.Event) -> bool:
        return not self.filter.isdisjoint([e.type, e.key, (e.type, e.key)])


class GUI(Drawing):
    SHIFT, ALT, CTRL, CAPSLOCK = "Shift", "Alt", "Control", "Caps_Lock"
    ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
    UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
    LMB, MMB, RMB, WHEEL, MOVE, EXIT = "LMB", "MMB", "RMB", "Wheel", "Motion", "WMClose"
    MOTION, PRESS, RELEASE = EType.Move, EType.Press, EType.Release
    Event, EventFilter, WidgetValue = inputs.Event, EventFilter, gui_widgets.WidgetValue

    def __init__(
        self,
        name: str = "Taichi",
        res: Any = 512,
        background_color: int = 0,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        super().__init__(res, background_color, self.get_bool_environ("TI_GUI_FAST", fast_gui))
        self.name, self.frame = name, 0
        self.fps_limit: float | None = 60
        self.event: inputs.Event | None = None
        self.key_pressed: set[str] = set()  # as of the last event that the program has taken
        self._frames_since_closed = 0
        self._widgets: list[Widget] = []
        self._shows_widgets = self.get_bool_environ("TI_GUI_SHOW", show_gui)
        if self._shows_widgets:
            fullscreen = self.get_bool_environ("TI_GUI_FULLSCREEN", fullscreen)
            self._open(name, repeats_keys=True, fullscreen_desktop=fullscreen)

    @staticmethod
    def get_bool_environ(key: str, default: bool) -> bool:
        text = os.environ.get(key)
        if text is not None and not text.isdecimal():
            raise ValueError(f"{key} must be 0 or 1, but is {text!r}")
        return bool(default if text is None else int(text))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def show(self, file: str | os.PathLike[str] | None = None) -> None:
        """End the frame: show it, write it to `file`, and clear the picture."""
        self._refresh()
        if file:
            self._picture.save(file)
        self.frame += 1
        recording.add(self._picture.save)
        if not self._keeps_frame:
            self.clear()

    def _refresh(self) -> None:
        if self._shows_widgets:
            for widget in self._widgets:
                widget._draw()
        if self._display:
            self._frames_since_closed = 0 if self.running else self._frames_since_closed + 1
            if self._frames_since_closed >= _FRAMES_OF_GRACE:
                raise RuntimeError("the window was closed; a loop on `while gui.running` would end without this error")
            self._display.show(self.fps_limit)
            for widget in self._widgets:
                widget._respond()

    def slider(self, text: str, minimum: float, maximum: float, step: float = 1) -> gui_widgets.WidgetValue:
        """As in Taichi, `step` has no effect."""
        self._widgets.append(slider := Slider(text, self._picture, self._inputs, minimum, maximum))
        return slider

    def label(self, text: str) -> gui_widgets.WidgetValue:
        self._widgets.append(label := gui_widgets.WidgetValue(text, self._picture, self._inputs))
        return label

    def button(self, text: str, event_name: str | None = None) -> str:
        """Returns the key of the PRESS event that a click gives."""
        key = event_name or f"WidgetButton_{text}"
        self._widgets.append(Button(text, self._picture, self._inputs, key))
        return key

    def has_key_event(self) -> bool:
        return bool(self._inputs.events)

    def get_key_event(self) -> inputs.Event:
        """Waits for one, if there is none."""
        while not self._inputs.events:
            if not self._display:
                raise RuntimeError("get_key_event would wait for ever, because this GUI is off screen")
            self._refresh()
        event = self._inputs.events.popleft()
        event.modifier = [key for key in (self.SHIFT, self.ALT, self.CTRL) if self.is_pressed(key)]
        (self.key_pressed.add if event.type is self.PRESS else self.key_pressed.discard)(event.key)
        return event

    def get_events(self, *e_filter: Any) -> Iterator[inputs.Event]:
        """Those that match no pattern are dropped."""
        while self._inputs.events:
            event = self.get_key_event()
            if not e_filter or EventFilter(*e_filter).match(event):
                yield event

    def get_event(self, *e_filter: Any) -> bool:
        """Whether one has come, which is then `self.event`."""
        event = next(self.get_events(*e_filter), None)
        self.event = event or self.event
        return event is not None

    def is_pressed(self, *keys: str) -> bool:
        held = self.key_pressed
        return bool(held) and any(key in held or f"{key}_L" in held or f"{key}_R" in held for key in keys)


def rgb_to_hex(c: Any) -> Any:
    """Three levels from 0 to 1 as 0xRRGGBB. Each may be an array."""
    red, green, blue = (np.clip(np.int32(c[channel] * 255), 0, 255) for channel in range(3))
    return red << 16 | green << 8 | blue


def hex_to_rgb(color: Any) -> tuple[Any, Any, Any]:
    return (color >> 16 & 255) / 255, (color >> 8 & 255) / 255, (color & 255) / 255
