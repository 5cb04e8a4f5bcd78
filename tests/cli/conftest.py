import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def command(tmp_path):
    def command(*arguments, **streams):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        line = [sys.executable, "-m", "lightrt", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.run(line, cwd=tmp_path, env=environment, text=True, timeout=120, **streams)

    return command
