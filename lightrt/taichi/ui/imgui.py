"""The widgets of a `ti.ui.Window`.

They are in immediate mode: a program names each widget in every frame, gives its value, and gets the new one back.
Between frames only the panels' places and the controls are kept, by name.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from lightrt.taichi.ui.arrays import packed_color
from lightrt.taichi.ui.inputs import Control, Inputs, offset_on_slider
from lightrt.taichi.ui.picture import Box, Picture
from lightrt.taichi.ui.text import mask_of

_FONT, _ROW, _GAP, _PADDING, _KNOB = 13, 19, 4, 8, 10  # in pixels
_INK, _PANEL, _TITLE, _FACE, _HOVERED, _ACCENT = 0xFFFFFF, 0x101113, 0x294A7A, 0x1D2F49, 0x24466D, 0x3D85E0


@dataclass
class _Panel:
    box: Box
    is_folded: bool = False
    # The rest is built again in each frame.
    filled: int = 0  # the height that its title and rows have taken
    strokes: list[Callable[[], None]] = field(default_factory=list)
    controls: dict[Hashable, Control] = field(default_factory=dict)
    old_controls: dict[Hashable, Control] = field(default_factory=dict)

    def control(self, name: Hashable, box: Box) -> Control:
        """The one that had this name in the last frame. Widgets of one name are told apart by their order."""
        while name in self.controls:
            name = (name,)
        control = self.controls[name] = self.old_controls.get(name) or Control(box)
        control.box = box
        return control


class Gui:
    def __init__(self, picture: Picture, inputs: Inputs) -> None:
        self._picture, self._inputs = picture, inputs
        self._panels: dict[str, _Panel] = {}
        self._in_frame: dict[str, _Panel] = {}
        self._open: list[_Panel] = []

    @contextlib.contextmanager
    def sub_window(self, name: str, x: float, y: float, width: float, height: float) -> Iterator[Self]:
        self.begin(name, x, y, width, height)
        try:
            yield self
        finally:
            self.end()

    def begin(self, name: str, x: float, y: float, width: float, height: float) -> None:
        """A panel's first place, in fractions of the window from its top left. After that the user moves it."""
        across, down = self._picture.size
        box = Box(round(x * across), round(y * down), round(width * across), round(height * down))
        panel = self._panels.setdefault(name, _Panel(box))
        self._open.append(panel)
        if name not in self._in_frame:
            self._in_frame[name] = panel
            self._add_title(panel, name)

    def end(self) -> None:
        if not self._open:
            raise RuntimeError("end() needs a begin() before it")
        self._open.pop()

    def text(self, text: str, color: Any = None) -> None:
        for line in text.splitlines() or [""]:
            panel, row = self._row(_FONT)
            self._write(panel, line, row.left, row.top, _INK if color is None else packed_color(color))

    def button(self, text: str) -> bool:
        panel, row = self._row(_ROW)
        control = self._face(panel, text, row._replace(width=_width_of(_caption(text)) + 2 * _GAP), _TITLE)
        self._label(panel, text, row._replace(width=0))
        return control.take_click()

    def checkbox(self, text: str, old_value: bool) -> bool:
        panel, row = self._row(_ROW)
        square = row._replace(width=_ROW)
        control = self._face(panel, text, square)
        control.box = row._replace(width=_ROW + _GAP + _width_of(_caption(text)))  # the label can be clicked too
        if value := bool(old_value) != control.take_click():
            self._fill(panel, Box(row.left + _GAP, row.top + _GAP, _ROW - 2 * _GAP, _ROW - 2 * _GAP), _ACCENT)
        self._label(panel, text, square)
        return value

    def slider_int(self, text: str, old_value: int, minimum: int, maximum: int) -> int:
        panel, row = self._row(_ROW)
        self._label(panel, text, row)
        return round(self._slider(panel, text, row, old_value, minimum, maximum, lambda value: str(round(value))))

    def slider_float(self, text: str, old_value: float, minimum: float, maximum: float) -> float:
        panel, row = self._row(_ROW)
        self._label(panel, text, row)
        return self._slider(panel, text, row, old_value, minimum, maximum, "{:.3f}".format)

    def color_edit_3(self, text: str, old_value: Any) -> tuple[float, ...]:
        """A slider for each channel, and a swatch."""
        panel, row = self._row(_ROW)
        step, color = (row.width - _ROW) // 3, []
        for channel, letter in enumerate("RGB"):
            box = row._replace(left=row.left + channel * step, width=step - _GAP)
            color.append(self._slider(panel, (text, letter), box, old_value[channel], 0, 1, partial(_level, letter)))
        self._fill(panel, row._replace(left=row.left + row.width - _ROW, width=_ROW), packed_color(color))
        self._label(panel, text, row)
        return tuple(color)

    def _add_title(self, panel: _Panel, name: str) -> None:
        bar, fold = (panel.control(part, panel.box) for part in (("title", 0), ("title", 1)))
        if pointer := bar.take_drag():
            left = min(max(pointer[0], 0), self._picture.width - 1) - bar.grip[0]
            top = min(max(pointer[1], 0), self._picture.height - 1) - bar.grip[1]
            panel.box = panel.box._replace(left=round(left), top=round(top))
        panel.is_folded ^= fold.take_click()
        bar.box, fold.box = panel.box._replace(height=_ROW), panel.box._replace(width=_ROW, height=_ROW)
        self._fill(panel, bar.box, _TITLE)
        self._write(panel, "+" if panel.is_folded else "-", bar.box.left + _PADDING, bar.box.top + 3)
        self._label(panel, name, fold.box)
        panel.filled = _ROW + _PADDING

    def _row(self, height: int) -> tuple[_Panel, Box]:
        """The next place in the open panel. It leaves a third of the width for a label."""
        if not self._open:  # ImGui, which Taichi uses, has a panel for such widgets
            self.begin("Debug", 0.05, 0.05, 0.5, 0)
        panel = self._open[-1]
        if panel.is_folded:  # a panel that nobody sees, so the widget gives back its old value
            panel = _Panel(panel.box)
        row = Box(panel.box.left + _PADDING, panel.box.top + panel.filled, int(panel.box.width * 0.65), height)
        panel.filled += height + _GAP
        return panel, row

    def _slider(
        self, panel: _Panel, name: Hashable, box: Box, value: float, low: float, high: float, spell: Callable[..., str]
    ) -> float:
        fraction = self._face(panel, name, box).take_fraction(_KNOB // 2)
        value = float(value if fraction is None else low + fraction * (high - low))
        knob = box.left + offset_on_slider(value - low, high - low, box.width - _KNOB)
        self._fill(panel, Box(knob, box.top + 2, _KNOB, _ROW - 4), _ACCENT)
        self._write(panel, spell(value), box.left + (box.width - _width_of(spell(value))) // 2, box.top + 3)
        return value

    def _face(self, panel: _Panel, name: Hashable, box: Box, color: int = _FACE) -> Control:
        control = panel.control(name, box)
        self._fill(panel, box, _HOVERED if control is self._inputs.hovered else color)
        return control

    def _label(self, panel: _Panel, text: str, after: Box) -> None:
        self._write(panel, _caption(text), after.left + after.width + _GAP, after.top + 3)

    def _fill(self, panel: _Panel, box: Box, color: int) -> None:
        panel.strokes.append(partial(self._picture.fill, box, color))

    def _write(self, panel: _Panel, text: str, left: int, top: int, color: int = _INK) -> None:
        room = panel.box.left + panel.box.width - left
        panel.strokes.append(partial(self._picture.write, text, left, top, _FONT, color, room))

    def _finish(self) -> None:
        """Draw the panels, each tall enough for its rows, and hand their controls to the mouse."""
        self._inputs.controls = []
        for panel in self._in_frame.values():
            body = panel.box._replace(height=_ROW if panel.is_folded else max(panel.box.height, panel.filled + _GAP))
            self._picture.fill(body, _PANEL)
            for stroke in panel.strokes:
                stroke()
            self._inputs.controls += [Control(body), *panel.controls.values()]  # the body shields the panels below

    def _start_frame(self) -> None:
        for panel in self._in_frame.values():
            panel.strokes, panel.old_controls, panel.controls = [], panel.controls, {}
        self._in_frame, self._open = {}, []


def _caption(text: str) -> str:
    """What follows ## only tells widgets apart."""
    return text.partition("##")[0]


def _width_of(text: str) -> int:
    return len(mask_of(text, _FONT))


def _level(letter: str, value: float) -> str:
    return f"{letter}:{value * 255:.0f}"
