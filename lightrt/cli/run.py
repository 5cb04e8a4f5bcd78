"""`lightrt run`: runs a Taichi program on the dialect."""

import argparse
import os

from lightrt.cli import script
from lightrt.taichi import install


def run_script(options: argparse.Namespace) -> int:
    if options.debug:
        os.environ["TI_DEBUG"] = "1"  # as in Taichi it overrides `ti.init`, and child processes inherit it
    if options.frames or options.save:
        from lightrt.taichi.ui.recording import recording

        recording.limit, recording.folder = options.frames, options.save
    return script.execute(options.script, options.is_module, install)
