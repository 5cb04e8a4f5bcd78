"""Contenders that are whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Process:
    """A new interpreter for each turn. Its outcome is what it prints once a first run has filled every cache."""

    arguments: Sequence[str | Path]  # of `python`
    caches: Path  # a folder for them
    settings: Mapping[str, str] | None = None

    def outcome(self) -> str:
        self.run()
        return self.run()

    def turn(self) -> float:
        start = time.perf_counter()
        self.run()
        return time.perf_counter() - start

    def run(self) -> str:
        # Every package runs from bytecode, as an installed one does, whatever the state of this checkout.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        environment["PYTHONPYCACHEPREFIX"] = str(self.caches.parent / "bytecode")
        environment["NUMBA_CACHE_DIR"] = str(self.caches / "numba")
        environment["TI_OFFLINE_CACHE_FILE_PATH"] = str(self.caches / "taichi")
        environment.update(self.settings or {})
        command = [sys.executable, *self.arguments]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
