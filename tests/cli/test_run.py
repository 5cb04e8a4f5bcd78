"""`lightrt run`, and `lightrt.taichi.install`."""

import os

import numpy as np
import pytest
from PIL import Image

import lightrt.taichi as ti
from lightrt.taichi.examples.patterns import taichi_logo


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


SOLVER = """
import importlib.util, sys
import taichi as ti, taichi.math as tm, taichi.lang.matrix
from taichi import Vector
from taichi.lang import field, impl
from taichi.lang.field import Field
from taichi.math import *
from taichi.types.annotations import template
from taichi.ui import GUI, Camera, Window
from taichi.ui.gui import rgb_to_hex
from taichi.examples.patterns import taichi_logo
import lightrt.taichi as ours

def check():
    assert (ti, tm, Vector, field, Field) == (ours, ours.math, ours.Vector, ours.field, ours.Field)
    assert (vec2, template, GUI, rgb_to_hex) == (ours.math.vec2, ours.template, ours.GUI, ours.rgb_to_hex)
    assert taichi.lang.matrix.Matrix is ours.Matrix and ours.__spec__.name == "lightrt.taichi"
    assert importlib.util.find_spec("taichi") and importlib.util.find_spec("taichi.algorithms")
    assert not importlib.util.find_spec("taichi.nothing")
    assert all(module.__name__.startswith("lightrt.") for name, module in sys.modules.items() if "taichi" in name)
    print("checked", flush=True)
"""

MAIN = """
import multiprocessing, sys, solver
if __name__ == "__main__":
    print(sys.argv[1:], flush=True)
    solver.check()
    for method in ("spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=solver.check)
        child.start()
        child.join()
    sys.exit(5)
"""


def test_every_file_and_child_of_a_project_gets_the_dialect(command, tmp_path):
    (tmp_path / "solver.py").write_text(SOLVER)
    (tmp_path / "main.py").write_text(MAIN)
    done = command("run", "main.py", "--frames", "x")
    assert (done.returncode, done.stderr, done.stdout) == (5, "", "['--frames', 'x']\n" + "checked\n" * 3)


def test_install_works_twice_but_not_after_taichi_itself(run_script):
    printed = run_script("""
        import sys, types, lightrt.taichi as ours
        sys.modules["taichi"] = types.ModuleType("taichi")
        try:
            ours.install()
        except RuntimeError as error:
            print(error)
        del sys.modules["taichi"]
        ours.install()
        before = sys.path[:], sys.meta_path[:]
        ours.install()
        import taichi.types
        print(taichi is ours, before == (sys.path, sys.meta_path))
    """)
    assert printed.startswith("Taichi itself is already imported") and printed.endswith("True True")


ENDLESS = """
import os, sys, taichi as ti
os.chdir("/")
gui, window = ti.GUI(res=4), ti.ui.Window("second", (6, 4))
try:
    while True:
        gui.clear(10 + gui.frame)
        gui.show()
        window.show()
finally:
    print("pygame" in sys.modules, gui.frame)
"""


def test_frames_end_a_program_and_are_saved(command, tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    done = command("run", "--frames", "3", "--save", "out/frames", "endless.py")
    assert (done.returncode, done.stdout) == (0, "False 2\n")
    assert done.stderr.count("there is no display") == 1 and "endless.py:4" in done.stderr
    names = sorted(os.listdir(tmp_path / "out/frames"))
    frames = [Image.open(tmp_path / "out/frames" / name) for name in names]
    assert names == ["000000.png", "000001.png", "000002.png"]
    assert [(each.width, each.getpixel((0, 0))[2]) for each in frames] == [(4, 10), (6, 0), (4, 11)]


@pytest.mark.parametrize(
    "ending",
    [
        "while True:\n    try: gui.show()\n    except BaseException: pass",
        "threading.Thread(target=lambda: [gui.show() for _ in iter(int, 1)]).start()\nthreading.Event().wait()",
    ],
    ids=["swallowed", "shown-by-a-thread"],
)
def test_frames_end_a_program_that_would_outlive_an_exit(command, tmp_path, ending):
    start = "import threading, taichi as ti\ngui = ti.GUI(show_gui=False)\nprint('flushed')\n"
    (tmp_path / "stubborn.py").write_text(start + ending)
    done = command("run", "--frames", "2", "stubborn.py")
    assert (done.returncode, done.stdout, done.stderr) == (0, "flushed\n", "")


def test_a_compile_error_shows_only_the_programs_own_frames(command, tmp_path):
    (tmp_path / "typo.py").write_text(
        "import taichi as ti\n@ti.kernel\ndef f():\n    nope()\ndef main():\n    f()\nmain()"
    )
    done = command("run", "typo.py")
    files = [line for line in done.stderr.splitlines() if line.startswith("  File")]
    assert done.returncode == 1 and "name 'nope' is not defined" in done.stderr
    assert [line.rpartition(" ")[2] for line in files] == ["<module>", "main", "f"]


def test_debug_overrides_init(command, tmp_path):
    source = "import taichi as ti\nti.init(debug=False)\n@ti.kernel\ndef f(n: int):\n    assert n > 0\nf(0)"
    (tmp_path / "wrong.py").write_text(source)
    assert command("run", "wrong.py").returncode == 0
    done = command("run", "--debug", "wrong.py")
    assert done.returncode == 1 and "AssertionError" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--frames", "0"], "not a positive whole number"), (["--save", "empty.py"], "cannot make the folder")],
)
def test_bad_options_are_refused_before_the_program_starts(command, tmp_path, options, message):
    (tmp_path / "empty.py").touch()
    done = command("run", *options, "empty.py")
    assert done.returncode == 2 and message in done.stderr


def test_the_logo_is_taichis():
    @ti.kernel
    def paint(image: ti.types.ndarray()):
        for i, j in image:
            image[i, j] = taichi_logo(ti.Vector([i + 0.5, j + 0.5]) / 31)

    paint(image := np.zeros((31, 31), np.int32))
    assert image.sum() == 593
    assert "".join(map(str, image[14])) == "1011111000011110000011110000001"
    assert "".join(map(str, image[:, 7])) == "1110000001111100011111111110111"
