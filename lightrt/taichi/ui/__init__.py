"""`taichi.ui`: windows. See docs/windows.md.

gui.py and window.py are Taichi's two kinds. Each draws on a Picture, with the kernels in raster.py, and has Inputs.
If there is a desktop, a Display shows the first and fills the second.
"""

from typing import Any as _Any

from lightrt.taichi.missing import missing as _missing
from lightrt.taichi.ui.canvas import Canvas
from lightrt.taichi.ui.gui import GUI, hex_to_rgb, rgb_to_hex
from lightrt.taichi.ui.imgui import Gui
from lightrt.taichi.ui.scene import Camera, Scene, make_camera
from lightrt.taichi.ui.window import Window

__all__ = [
    "ALT", "BACKSPACE", "CAPSLOCK", "CTRL", "DOWN", "ESCAPE", "GUI", "LEFT", "LMB", "MMB", "PRESS", "RELEASE", "RETURN",
    "RIGHT", "RMB", "SHIFT", "SPACE", "TAB", "UP", "Camera", "Canvas", "Gui", "Scene", "Window", "hex_to_rgb",
    "make_camera", "rgb_to_hex",
]  # fmt: skip

SHIFT, ALT, CTRL, CAPSLOCK = GUI.SHIFT, GUI.ALT, GUI.CTRL, "CapsLock"
ESCAPE, RETURN, TAB, BACKSPACE, SPACE = GUI.ESCAPE, GUI.RETURN, GUI.TAB, GUI.BACKSPACE, GUI.SPACE
UP, DOWN, LEFT, RIGHT, LMB, MMB, RMB = GUI.UP, GUI.DOWN, GUI.LEFT, GUI.RIGHT, GUI.LMB, GUI.MMB, GUI.RMB
PRESS, RELEASE = "Press", "Release"


def __getattr__(name: str) -> _Any:
    raise _missing("ui", name)
