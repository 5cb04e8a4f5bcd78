"""Runs a Taichi program a frame at a time, on Taichi or on lightrt, and times its frames and its kernels.

The file is run as it is, and draws off screen with each side's own `ti.GUI`. All this changes the process, so it
belongs in a worker.
"""

import functools
import importlib
import importlib.util
import itertools
import math
import os
import queue
import runpy
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from benchmarks.harness import machine
from benchmarks.harness.timing import wait_for_idle_threads

State = dict[str, np.ndarray]

#: Both sides read these: the CPU, the same threads, no window, and no look for a newer Taichi.
SETTINGS = {
    "TI_ARCH": "x64",
    "TI_CPU_MAX_NUM_THREADS": str(machine.THREADS),
    "LIGHTRT_NUM_THREADS": str(machine.THREADS),
    "TI_GUI_SHOW": "0",
    "TI_LOG_LEVEL": "error",
    "TI_SKIP_VERSION_CHECK": "ON",
}


def folder() -> Path | None:
    found = importlib.util.find_spec("taichi")
    return found and Path(found.submodule_search_locations[0], "examples")


class _Closed(BaseException):
    pass


class Example:
    """The program owns its main loop, so it has a thread, which waits in `gui.show()` for things to do."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._orders: queue.Queue[Callable[[], Any] | None] = queue.Queue()
        self._answers: queue.Queue[Any] = queue.Queue()
        self._frames_left = 1
        self._started = time.perf_counter()
        self._is_running = True
        self.frames_to_a_turn = 1
        self.kernel_seconds: list[dict[str, float]] = []  # for each turn, of one launch of each kernel

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()
        self._answer()

    def _run(self) -> None:
        try:
            runpy.run_path(str(self._path), run_name="__main__")
            raise RuntimeError(f"{self._path.name} has ended")
        except BaseException as error:
            self._is_running = False
            self._answers.put(None if isinstance(error, _Closed) else error)

    def end_frame(self) -> None:
        self._frames_left -= 1
        if self._frames_left:
            return
        self._answers.put(time.perf_counter() - self._started)
        while (order := self._orders.get()) is not None:
            self._answers.put(order())
        self._started = time.perf_counter()

    def _answer(self) -> Any:
        if isinstance(answer := self._answers.get(), BaseException):
            raise answer
        return answer

    def _ask(self, order: Callable[[], Any] | None) -> Any:
        self._orders.put(order)
        return self._answer()

    def turn(self) -> float:
        """Run some frames, and return the seconds that each took."""
        self._frames_left = self.frames_to_a_turn
        _launches.clear()
        seconds = self._ask(None) / self.frames_to_a_turn
        self.kernel_seconds.append({name: fmean(each) for name, each in _launches.items()})
        wait_for_idle_threads()
        return seconds

    def outcome(self) -> State:
        return self._ask(lambda: {name: field.to_numpy() for name, field in _fields(self._path)})

    def restore(self, state: State) -> None:
        self._ask(lambda: [field.from_numpy(state[name]) for name, field in _fields(self._path)] and None)

    def close(self) -> None:
        def leave() -> None:
            raise _Closed

        if self._is_running:
            self._ask(leave)


def _fields(path: Path) -> Iterator[tuple[str, Any]]:
    """Those that the program's running code can see, by name."""
    names: dict[str, Any] = {}
    frame = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_filename == str(path):
            names |= frame.f_globals | frame.f_locals
    for name, value in list(names.items()):
        if type(value).__module__ == "__main__":
            names |= {f"{name}.{member}": each for member, each in vars(value).items()}
    for name, value in names.items():
        if not isinstance(value, type) and hasattr(type(value), "from_numpy"):
            members = value.to_numpy() if "Struct" in type(value).__name__ else None
            yield from [(f"{name}.{each}", getattr(value, each)) for each in members] if members else [(name, value)]


_current: Example | None = None

#: The seconds of each launch in this turn, by kernel.
_launches: defaultdict[str, list[float]] = defaultdict(list)


def _timed(name: str, launch: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    started = time.perf_counter()
    result = launch(*args, **keywords)
    _launches[name].append(time.perf_counter() - started)
    return result


class _TimedKernel:
    """Around one of lightrt's, whose launch is all C and so has nothing to patch."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return _timed(self._kernel.__name__, self._kernel, *args, **keywords)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)


def _time_kernels(ti: ModuleType) -> None:
    """From the call to the return. Taichi's gradient kernels have their function's name, and are left out."""
    if ti.__name__ != "taichi":
        decorate = ti.kernel
        ti.kernel = lambda function: _TimedKernel(decorate(function))
        return
    kind = ti.lang.kernel_impl.Kernel
    launch = kind.__call__

    def timed_launch(kernel: Any, *args: Any, **keywords: Any) -> Any:
        name = kernel.func.__name__ + ".grad" * (kernel.autodiff_mode.name == "REVERSE")
        return _timed(name, launch, kernel, *args, **keywords)

    kind.__call__ = timed_launch


def _steer_windows(ti: ModuleType) -> None:
    class GUI(ti.GUI):
        """The mouse is dragged in a circle, without which one example would compute only zeros."""

        def show(self, *file: Any) -> None:
            super().show(*file)
            _current.end_frame()

        def is_pressed(self, *keys: str) -> bool:
            return self.LMB in keys and self.name != "Game of Life"  # which a click would pause

        def get_cursor_pos(self) -> tuple[float, float]:
            return 0.5 + 0.2 * math.cos(self.frame / 10), 0.5 + 0.2 * math.sin(self.frame / 10)

    ti.GUI = GUI


@functools.cache
def _prepare(module: str, fast_math: bool = True) -> None:
    """From now on, `import taichi` gives this module, with no disk cache."""
    os.environ.update(SETTINGS, TI_OFFLINE_CACHE="0", LIGHTRT_CACHE_MB="0", TI_FAST_MATH=str(int(fast_math)))
    ti = importlib.import_module(module)
    if module != "taichi":
        ti.install()
    _time_kernels(ti)
    _steer_windows(ti)


def start(path: Path, module: str, fast_math: bool = True) -> dict[str, Example]:
    """For `Worker.host`. `module` is "taichi" or "lightrt.taichi". The first frame is run."""
    global _current
    if _current:
        _current.close()
    _prepare(module, fast_math)
    sys.argv = [str(path)]
    time.time_ns = itertools.count(step=10**7).__next__  # one example animates by the clock
    np.random.seed(0)
    if "cm.get_cmap" in path.read_text():  # and one uses a name that matplotlib has dropped
        matplotlib = importlib.import_module("matplotlib")
        importlib.import_module("matplotlib.cm").get_cmap = matplotlib.colormaps.get_cmap
    _current = Example(path)
    _current.start()
    return {module: _current}


def run_frames(count: int, state: State | None = None) -> float:
    """From `state`, if that is given. Later turns are as long. Returns the seconds that each frame took."""
    if state:
        _current.restore(state)
    _current.frames_to_a_turn = count
    return _current.turn()


def kernel_seconds(turns: int) -> list[dict[str, float]]:
    """For each of the last turns, the mean time of a launch of each kernel."""
    return _current.kernel_seconds[-turns:]


def seconds_to_compile(path: Path, module: str) -> float:
    """The first launch of an example's `substep`, less the second. The process must not have compiled it before."""
    _prepare(module)
    example = runpy.run_path(str(path))
    (example.get("initialize") or example["init"])()  # loads the compiler, and allocates the fields
    times = [time.perf_counter()]
    for _ in range(2):
        example["substep"]()
        times.append(time.perf_counter())
    first, second = np.diff(times)
    return first - second
