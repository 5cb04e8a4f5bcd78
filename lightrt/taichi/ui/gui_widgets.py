"""The widgets of `ti.GUI`, which stand in a column at the window's top right."""

from lightrt.taichi.ui.inputs import Control, EType, Inputs, offset_on_slider
from lightrt.taichi.ui.picture import Box, Picture

_WIDTH, _MARGIN = 200, 10
_INK, _FACE, _HOVERED, _TRACK, _KNOB = 0x111111, 0xCCCCCC, 0xAAAAAA, 0x333333, 0x555555


class Widget:
    _HEIGHT = 40

    def __init__(self, text: str, picture: Picture, inputs: Inputs) -> None:
        self._text, self._picture, self._inputs = text, picture, inputs
        top = sum(above.box.height for above in inputs.controls)
        self._control = Control(Box(picture.width - _WIDTH, top, _WIDTH, self._HEIGHT))
        inputs.controls.append(self._control)

    def _respond(self) -> None:
        """To what the mouse has done."""

    def _draw(self) -> None:
        self._draw_face(self._text, 32)

    def _draw_face(self, caption: str, font_size: int) -> None:
        left, top, width, height = self._control.box
        color = _HOVERED if self._inputs.hovered is self._control else _FACE
        self._picture.fill(Box(left + 1, top + 1, width - 2, height - 2), color)
        self._picture.write(caption, left + 2, top + 2, font_size, _INK)


class Button(Widget):
    def __init__(self, text: str, picture: Picture, inputs: Inputs, event_name: str) -> None:
        super().__init__(text, picture, inputs)
        self._event_name = event_name

    def _respond(self) -> None:
        while self._control.take_click():
            self._inputs.add(EType.Press, self._event_name)


class WidgetValue(Widget):
    """A label, which shows a number that the program can read and assign."""

    _HEIGHT = 20
    _value = 0.0

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, value: float) -> None:
        self._value = float(value)

    def _draw(self) -> None:
        self._draw_face(f"{self._text}: {self._value:.3f}", 16)


class Slider(WidgetValue):
    _HEIGHT = 40

    def __init__(self, text: str, picture: Picture, inputs: Inputs, minimum: float, maximum: float) -> None:
        super().__init__(text, picture, inputs)
        self._minimum, self._range, self.value = minimum, maximum - minimum, minimum

    def _respond(self) -> None:
        if (fraction := self._control.take_fraction(_MARGIN)) is not None:
            self.value = self._minimum + fraction * self._range

    def _draw(self) -> None:
        super()._draw()
        left, top, length = self._control.box.left + _MARGIN, self._control.box.top, _WIDTH - 2 * _MARGIN
        self._picture.fill(Box(left, top + 27, length, 3), _TRACK)
        knob = left + offset_on_slider(self._value - self._minimum, self._range, length)
        self._picture.fill(Box(knob - 3, top + 22, 6, 13), _KNOB)
