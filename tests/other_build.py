"""Builds the extension in another way, in a copy of the checkout, so that no other run can load it.

`python -m tests.other_build` tests the launcher on CPython's public API alone. Its arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

LAUNCHER_TESTS = [
    "tests/compiler/frontend/test_captures.py",
    "tests/compiler/frontend/test_templates.py",
    "tests/native/test_reentry.py",
    "tests/native/test_warm_launch.py",
    "tests/runtime/data/test_fields.py",
    "tests/runtime/dispatch/test_arrays.py",
    "tests/runtime/dispatch/test_calls.py",
    "tests/runtime/interop/test_foreign_arrays.py",
]

#: With those, all that reaches native/cpython/.
INTERPRETER_TESTS = [
    "tests/meaning/test_lifetimes.py",
    "tests/meaning/test_the_function_compiled.py",
    "tests/native/test_threads.py",
    "tests/profiling/test_whole_loop.py",
    "tests/runtime/test_versions.py",
    "tests/compiler/objects/test_state.py",
]


def _outputs(folder, names):
    at_the_top = ["build", "dist", "*.egg-info"] * (Path(folder) == ROOT)  # the package has a `build` of its own
    return shutil.ignore_patterns(".*", "*.so", "__pycache__", *at_the_top)(folder, names)


def build_a_copy(folder, python=sys.executable, **environment):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT, folder, ignore=_outputs)
    for command in (["setup.py", "-q", "build_ext", "--inplace"], ["-m", "compileall", "-q", "lightrt"]):
        subprocess.run([python, *command], cwd=folder, env=os.environ | environment, check=True)


def main():
    build_a_copy(folder := ROOT / "build" / "public_api", CFLAGS="-O2 -DLIGHTRT_PUBLIC_API")
    is_public = "from lightrt import _native; raise SystemExit(_native.USES_INTERNALS)"
    tests = ["-m", "pytest", "-q", "-n", "auto", "-m", "not cuda", *LAUNCHER_TESTS, *INTERPRETER_TESTS, *sys.argv[1:]]
    return any(subprocess.run([sys.executable, *each], cwd=folder).returncode for each in (["-c", is_public], tests))


if __name__ == "__main__":
    sys.exit(main())
