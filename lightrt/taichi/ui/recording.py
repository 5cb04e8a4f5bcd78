"""`lightrt run --frames` and `--save`: what happens to the frames that any window of the process shows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Recording:
    limit: int | None = None
    folder: Path | None = None
    frames: int = 0

    def add(self, save: Callable[[Path], None]) -> None:
        """Count a frame, which `save` can write. The last one ends the program."""
        if self.folder and self.frames != self.limit:
            save(self.folder / f"{self.frames:06d}.png")
        if self.frames != self.limit:
            self.frames += 1
        if self.frames == self.limit:
            raise SystemExit(0)


recording = Recording()
