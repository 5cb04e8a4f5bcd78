"""What `ti.GUI` and `ti.ui.Window` have in common."""

from typing import Any

from lightrt.taichi.ui.display import Display, has_desktop
from lightrt.taichi.ui.inputs import Inputs
from lightrt.taichi.ui.picture import Picture


class BaseWindow:
    def __init__(self, res: Any) -> None:
        self._picture = Picture(res)
        self._inputs = Inputs(self._picture.size)
        self._display: Display | None = None  # none while it is off screen

    @property
    def running(self) -> bool:
        """False once the user has closed the window, or the program has said so."""
        return not self._inputs.is_closed

    @running.setter
    def running(self, value: bool) -> None:
        self._inputs.is_closed = not value

    def get_cursor_pos(self) -> tuple[float, float]:
        return self._inputs.cursor

    def _open(self, title: str, **options: Any) -> None:
        if has_desktop():
            self._display = Display(title, self._picture, self._inputs, **options)

    def _close(self) -> None:
        if self._display:
            self._display.close()
        self._display, self.running = None, False
