"""`lightrt run --frames` and `--save`: what happens to the frames that any window of the process shows."""

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn


@dataclass
class Recording:
    limit: int | None = None
    folder: Path | None = None
    frames: int = 0

    def add(self, save: Callable[[Path], None]) -> None:
        """Count a frame, which `save` can write. The last one ends the program."""
        if self.frames == self.limit:  # the program has caught the SystemExit, and gone on
            _end_at_once()
        if self.folder:
            save(self.folder / f"{self.frames:06d}.png")
        self.frames += 1
        if self.frames == self.limit:
            if threading.current_thread() is not threading.main_thread():  # a SystemExit would end only the thread
                _end_at_once()
            raise SystemExit(0)


def _end_at_once() -> NoReturn:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)


recording = Recording()
