"""A window on the desktop. This is the only module that knows pygame, which is imported only if there is a desktop."""

import functools
import os
import sys
import time
import warnings
import weakref
from typing import Any

from lightrt.taichi.extras import import_extra
from lightrt.taichi.ui.inputs import EType, Inputs
from lightrt.taichi.ui.picture import Picture

#: Taichi has X11's names for keys. These are the ones that are not pygame's name, capitalised.
_KEYS = {
    "space": " ", "backspace": "BackSpace", "caps lock": "Caps_Lock", "page up": "Prior", "page down": "Next",
    "left shift": "Shift_L", "right shift": "Shift_R", "left ctrl": "Control_L", "right ctrl": "Control_R",
    "left alt": "Alt_L", "right alt": "Alt_R", "left meta": "Super_L", "right meta": "Super_R", "enter": "KP_Enter",
}  # fmt: skip
_BUTTONS = {1: "LMB", 2: "MMB", 3: "RMB"}
_REPEAT_DELAY, _REPEAT_INTERVAL = 0.5, 0.03  # in seconds

#: All windows share one queue of events.
_BY_WINDOW: weakref.WeakValueDictionary[Any, "Display"] = weakref.WeakValueDictionary()


@functools.cache
def has_desktop() -> bool:
    """Warns, once, if there is none."""
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))):
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would not end the program
        pygame = import_extra("pygame", "gui")
        pygame.display.init()
        driver = pygame.display.get_driver()
        if driver == "x11":  # shared memory serves, and needs no OpenGL to be started or to wait for the monitor
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        if driver not in ("offscreen", "dummy"):
            return True
    advice = "`lightrt run --frames N --save FOLDER` keeps the pictures"
    warnings.warn(f"there is no display, so windows are drawn off screen; {advice}", stacklevel=4)
    return False


class Display:
    def __init__(self, title: str, picture: Picture, inputs: Inputs, *, repeats_keys: bool, **options: Any) -> None:
        """`options` are those of `pygame.Window`."""
        self._pygame = pygame = import_extra("pygame", "gui")
        self._title, self._picture, self._inputs, self._repeats_keys = title, picture, inputs, repeats_keys
        self._window = pygame.Window(title, picture.size, **options)
        self._surface = pygame.Surface(picture.size, 0, 32, (0xFF0000, 0xFF00, 0xFF, 0))
        self._shown_at = self._counted_from = time.perf_counter()
        self._frames_counted = 0
        self._last_key, self._repeat_at = "", 0.0
        _BY_WINDOW[self._window] = self

    def close(self) -> None:
        del _BY_WINDOW[self._window]
        self._window.destroy()

    def show(self, fps_limit: float | None) -> None:
        self._picture.to_rows(self._pygame.surfarray.pixels2d(self._surface).T)
        target = self._window.get_surface()
        fits = target.size == self._surface.size  # not so on a full screen, or under a tiling window manager
        target.blit(self._surface if fits else self._pygame.transform.smoothscale(self._surface, target.size))
        now = time.perf_counter()
        self._shown_at = max(now, self._shown_at + (1 / fps_limit if fps_limit else 0))
        time.sleep(self._shown_at - now)
        self._window.flip()
        self._count_frame()
        self.poll()

    def poll(self) -> None:
        for event in self._pygame.event.get():
            if display := _BY_WINDOW.get(getattr(event, "window", None)):
                display._handle(event)
        # pygame's own repeats come from a timer, which would go on through a slow frame after the key was let go.
        if self._repeats_keys and self._last_key in self._inputs.held and time.perf_counter() > self._repeat_at:
            self._press_key(self._last_key, _REPEAT_INTERVAL)

    def _press_key(self, key: str, until_repeat: float) -> None:
        self._inputs.press(key)
        self._last_key, self._repeat_at = key, time.perf_counter() + until_repeat

    def _count_frame(self) -> None:
        self._frames_counted += 1
        if (seconds := self._shown_at - self._counted_from) > 0.5:
            self._window.title = f"{self._title} ({self._frames_counted / seconds:.1f} FPS)"
            self._frames_counted, self._counted_from = 0, self._shown_at

    def _handle(self, event: Any) -> None:
        pygame, inputs = self._pygame, self._inputs
        if event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
            (x, y), (width, height) = event.pos, self._window.size
            inputs.move(x * self._picture.width / width, y * self._picture.height / height)
        match event.type:
            case pygame.MOUSEMOTION:
                inputs.add(EType.Move, "Motion")
            case pygame.MOUSEWHEEL:
                inputs.add(EType.Move, "Wheel", (-120 * event.x, 120 * event.y))
            case pygame.MOUSEBUTTONDOWN if event.button in _BUTTONS:
                inputs.press(_BUTTONS[event.button])
            case pygame.MOUSEBUTTONUP if event.button in _BUTTONS:
                inputs.release(_BUTTONS[event.button])
            case pygame.KEYDOWN:
                self._press_key(self._key_of(event), _REPEAT_DELAY)
            case pygame.KEYUP:
                inputs.release(self._key_of(event))
            case pygame.WINDOWCLOSE:
                inputs.is_closed = True
                inputs.add(EType.Press, "WMClose")

    def _key_of(self, event: Any) -> str:
        name: str = self._pygame.key.name(event.key)
        return _KEYS.get(name) or (name if len(name) == 1 else name.capitalize())
