"""The keyboard and the mouse of one window, and the controls that the mouse works."""

import enum
from collections import deque
from dataclasses import dataclass, field

from lightrt.taichi.ui.picture import Box

EType = enum.Enum("EType", "Move Press Release")


@dataclass
class Event:
    type: EType | None = None
    key: str = ""
    pos: tuple[float, float] = (0.0, 0.0)
    delta: tuple[int, int] = (0, 0)
    modifier: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Control:
    """Part of a widget. It remembers what the mouse did until the widget asks, so a slow program misses no click."""

    box: Box
    grip: tuple[float, float] = (0, 0)  # where in the box the button went down
    dragged_to: tuple[float, float] | None = None
    clicks: int = 0

    def take_drag(self) -> tuple[float, float] | None:
        position, self.dragged_to = self.dragged_to, None
        return position

    def take_fraction(self, margin: int) -> float | None:
        """How far along a slider has been dragged, if it has."""
        if (position := self.take_drag()) is None:
            return None
        return min(max((position[0] - self.box.left - margin) / max(self.box.width - 2 * margin, 1), 0), 1)

    def take_click(self) -> bool:
        was_clicked = self.clicks > 0
        self.clicks -= was_clicked
        return was_clicked


class Inputs:
    def __init__(self, size: tuple[int, int]) -> None:
        self.events: deque[Event] = deque()
        self.held: set[str] = set()
        self.controls: list[Control] = []  # the last is on top
        self.is_closed = False
        self._size = size
        self._pointer: tuple[float, float] = (0, size[1] - 1)  # as a Box counts
        self._grabbed: Control | None = None

    @property
    def cursor(self) -> tuple[float, float]:
        """In the unit square."""
        (x, y), (width, height) = self._pointer, self._size
        return x / width, (height - 1 - y) / height

    @property
    def hovered(self) -> Control | None:
        return self._grabbed or next((each for each in self.controls[::-1] if each.box.holds(*self._pointer)), None)

    def add(self, kind: EType, key: str, delta: tuple[int, int] = (0, 0)) -> None:
        self.events.append(Event(kind, key, self.cursor, delta))

    def move(self, x: float, y: float) -> None:
        self._pointer = x, y
        if self._grabbed:
            self._grabbed.dragged_to = self._pointer

    def press(self, key: str) -> None:
        self.held.add(key)
        self.add(EType.Press, key)
        if key == "LMB" and (control := self.hovered):
            (x, y), self._grabbed = self._pointer, control
            control.grip, control.dragged_to = (x - control.box.left, y - control.box.top), self._pointer

    def release(self, key: str) -> None:
        self.held.discard(key)
        self.add(EType.Release, key)
        if key == "LMB" and self._grabbed:
            self._grabbed.clicks += self._grabbed.box.holds(*self._pointer)
            self._grabbed = None


def offset_on_slider(part: float, whole: float, length: int) -> int:
    """Where the knob goes. A program may assign any value, even NaN."""
    fraction = part / whole if whole else 0
    return round(length * min(fraction, 1)) if fraction > 0 else 0
