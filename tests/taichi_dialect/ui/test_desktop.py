"""Real windows on a virtual X server, with the keys and the mouse worked by xdotool."""

import ctypes
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import ImageGrab

import lightrt.taichi as ti
from lightrt.taichi.ui.display import has_desktop

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb and xdotool")

SIZE = 400, 300


@pytest.fixture(scope="module", autouse=True)
def _desktop():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        patch.setenv("SDL_VIDEODRIVER", "x11")
        has_desktop.cache_clear()
        yield
        if pygame := sys.modules.get("pygame"):
            pygame.display.quit()
        has_desktop.cache_clear()
        server.terminate()


def xdotool(command):
    return subprocess.run(["xdotool", *command.split()], check=True, capture_output=True, text=True, timeout=20).stdout


class User:
    """Sits at one window. `frame` is the body of the program's loop."""

    def __init__(self, title, frame):
        self.frame = frame
        frame()
        windows = map(int, xdotool("search --sync --onlyvisible --class .").split())
        (self.id,) = (each for each in windows if xdotool(f"getwindowname {each}").startswith(title))

    def does(self, actions):
        """The server has sent the events when xdotool ends, but they may take a moment to be read."""
        xdotool(f"windowfocus --sync {self.id} " + actions.replace("mousemove", f"mousemove --window {self.id}"))
        for _ in range(4):
            time.sleep(0.01)
            self.frame()

    def sees(self):
        """With the axes of a field."""
        place = dict(line.split("=") for line in xdotool(f"getwindowgeometry --shell {self.id}").split())
        x, y, width, height = (int(place[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
        grabbed = ImageGrab.grab((x, y, x + width, y + height), xdisplay=os.environ["DISPLAY"])
        return np.asarray(grabbed)[::-1].transpose(1, 0, 2)

    def closes(self):
        """With the message that a window manager sends."""
        x11 = ctypes.CDLL("libX11.so.6")
        x11.XOpenDisplay.restype = ctypes.c_void_p
        server = ctypes.c_void_p(x11.XOpenDisplay(None))
        protocols, delete = (x11.XInternAtom(server, name, 0) for name in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW"))
        client_message = (ctypes.c_long * 24)(33, 0, 0, 0, self.id, protocols, 32, delete)
        x11.XSendEvent(server, ctypes.c_ulong(self.id), 0, ctypes.c_long(0), client_message)
        x11.XCloseDisplay(server)
        time.sleep(0.05)
        self.frame()


@pytest.fixture
def gui():
    with ti.GUI("old style", SIZE) as gui:
        yield gui


@pytest.fixture
def window():
    window = ti.ui.Window("new style", SIZE, pos=(30, 20))
    yield window
    window.destroy()


def test_the_screen_shows_the_picture(gui):
    image = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
    user = User("old", lambda: (gui.set_image(image), gui.show()))
    user.does("mousemove 0 0")
    np.testing.assert_array_equal(user.sees(), image)


def test_a_gui_gets_keys(gui):
    user = User("old", gui.show)
    user.does("key a 7 space Escape Return Tab BackSpace Left F2 keydown Shift_L keydown w")
    pressed = [(each.key, each.modifier) for each in gui.get_events(gui.PRESS)]
    names = ["a", "7", gui.SPACE, gui.ESCAPE, gui.RETURN, gui.TAB, gui.BACKSPACE, gui.LEFT, "F2", "Shift_L"]
    assert pressed[:11] == [*((name, []) for name in names), ("w", [gui.SHIFT])]
    assert gui.is_pressed("q", "w") and gui.is_pressed(gui.SHIFT) and not gui.is_pressed("a", gui.CTRL)
    user.does("keyup w keyup Shift_L")
    assert gui.get_event((gui.RELEASE, "Shift_L")) and gui.event.key == "Shift_L"
    assert not gui.is_pressed("w", gui.SHIFT) and not gui.get_event()


def test_a_key_repeats_only_while_it_is_held(gui):
    user = User("old", gui.show)
    user.does("keydown p")
    user.does("sleep 0.6")
    assert len(list(gui.get_events((gui.PRESS, "p")))) > 1
    user.does("keyup p sleep 0.2")
    assert not gui.get_event(gui.PRESS)


def test_a_window_goes_when_the_program_drops_it(gui):
    other = ti.GUI("dropped", 50)
    user = User("dropped", lambda: None)
    del other
    gui.show()
    assert str(user.id) not in xdotool("search --class .").split()


def test_a_gui_gets_the_mouse(gui):
    user = User("old", gui.show)
    user.does("mousemove 100 74 click 4 click 3 mousedown 1")
    events = [(each.type, each.key, each.delta, each.pos) for each in gui.get_events()]
    assert events[-5:] == [
        (kind, key, (0, 120 * (key == gui.WHEEL)), (0.25, 0.75))
        for kind, key in [
            (gui.MOTION, gui.MOVE), (gui.MOTION, gui.WHEEL), (gui.PRESS, gui.RMB), (gui.RELEASE, gui.RMB),
            (gui.PRESS, gui.LMB),
        ]
    ]  # fmt: skip
    assert gui.get_cursor_pos() == (0.25, 0.75) and gui.is_pressed(gui.LMB)
    user.does("mouseup 1")
    assert gui.get_key_event().type is gui.RELEASE


def test_the_widgets_of_a_gui_follow_the_mouse(gui):
    slider, label, button = gui.slider("radius", 10, 50), gui.label("x"), gui.button("OK")
    user = User("old", gui.show)
    assert (slider.value, label.value) == (10, 0)
    user.does("mousemove 220 20 mousedown 1 mousemove 255 200 mouseup 1")
    assert slider.value == 20 and not gui.get_event(button)
    user.does("mousemove 300 80 click 1 mousemove 0 0")
    assert [each.type for each in gui.get_events(button)] == [gui.PRESS] and slider.value == 20
    assert user.sees()[[199, 390, 255], [250, 210, 275], 0].tolist() == [0, 0xCC, 0x55]


def test_closing_a_gui_ends_even_a_loop_that_does_not_ask(gui):
    User("old", gui.show).closes()
    assert not gui.running and gui.get_event(gui.EXIT)
    with pytest.raises(RuntimeError, match="window was closed"):
        for _ in range(9):
            gui.show()


def test_frames_wait_for_the_limit(gui):
    gui.fps_limit, start = 20, time.perf_counter()
    for _ in range(4):
        gui.show()
    assert time.perf_counter() - start >= 3 / 20


def test_each_window_gets_its_own_events(gui, window):
    user = User("new", lambda: (gui.show(), window.show()))
    user.does("mousemove 40 29 key r Caps_Lock Caps_Lock click 1 keydown Control_L")
    assert window.is_pressed(ti.ui.CTRL) and window.get_cursor_pos() == (0.1, 0.9)
    assert window.get_event(ti.ui.RELEASE) and window.event.key == "r"
    assert [each.key for each in window.get_events(ti.ui.PRESS)] == ["r", *[ti.ui.CAPSLOCK] * 2, "LMB", ti.ui.CTRL]
    user.does("keyup Control_L")
    assert [each.key for each in window.get_events()] == [*[ti.ui.CAPSLOCK] * 2, "LMB", ti.ui.CTRL]
    user.closes()
    assert not window.running and gui.running and not gui.get_event(gui.PRESS)


def test_the_widgets_of_a_window_follow_the_mouse(window):
    state = {"on": False, "n": 0, "x": 0.0, "color": (0, 0, 0), "clicks": 0}

    def frame():
        with window.get_gui().sub_window("Panel", 0, 0, 0.5, 0.5) as panel:  # rows start at 27, 23 pixels apart
            state["on"] = panel.checkbox("on", state["on"])
            state["n"] = panel.slider_int("same", state["n"], 0, 10)
            state["x"] = panel.slider_float("same", state["x"], -1, 1)
            state["color"] = panel.color_edit_3("color", state["color"])
            state["clicks"] += panel.button("go")
        window.show()

    user = User("new", frame)
    user.does("mousemove 15 35 click 1 mousemove 50 60 click 1 mousemove 103 80 click 1 mousemove 15 128 click 1")
    user.does("mousemove 60 105 mousedown 1 mousemove 300 105 mouseup 1")
    assert state == {"on": True, "n": 3, "x": 0.5, "color": (0, 1, 0), "clicks": 1}
    assert user.sees()[130, 300 - 105].tolist() == [0, 255, 0]
    user.does("mousemove 100 10 mousedown 1 mousemove 200 110 mouseup 1")
    assert user.sees()[100:300, 50:200].any(2).all() and user.sees().any(2).sum() == 200 * 150
    user.does("mousemove 108 108 click 1")
    user.does("mousemove 115 135 click 1")
    assert user.sees().any(2).sum() == 200 * 19 and state["on"]
