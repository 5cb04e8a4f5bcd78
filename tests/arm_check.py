"""`make arm-check`: builds for Linux aarch64, and runs tests there under qemu. Its arguments go to pytest.

It needs a Debian 12 host with Python 3.11, and nothing of root's: build/arm holds Debian's arm64 Python, unpacked, and
the aarch64 wheels of the dependencies.
"""

import shlex
import shutil
import subprocess
import sys

from .dist_check import PROJECT
from .other_build import LAUNCHER_TESTS, ROOT, build_a_copy

FOLDER = ROOT / "build" / "arm"
SYSTEM, PACKAGES, PYTHON = FOLDER / "system", FOLDER / "site-packages", FOLDER / "python"
TOOLS = {
    "qemu-aarch64-static": "qemu-user-static",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "mmdebstrap": "mmdebstrap",
}

#: What differs on ARM: the launcher with no guard stubs, the pool, the linker, and vector arithmetic.
TESTS = [
    *LAUNCHER_TESTS,
    "tests/native/test_threads.py",
    "tests/backends",
    "tests/profiling",
    "tests/runtime/test_cache.py",
]

#: Without binfmt_misc a process cannot start an ARM program by itself, so this script is made its `sys.executable`.
WRAPPER = """#!/bin/sh
export PYTHONHOME={system}/usr PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{packages}
exec qemu-aarch64-static -cpu neoverse-n1 -L {system} -0 "$0" {system}/usr/bin/python3.11 "$@"
"""


def install():
    debian = ["--variant=extract", "--architectures=arm64", "--include=python3.11,libpython3.11-dev,libstdc++6"]
    wheels = ["--only-binary=:all:", "--python-version=3.11", "--target", PACKAGES]
    wheels += (f"--platform=manylinux{each}_aarch64" for each in ("2014", "_2_27", "_2_28"))
    needs = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["test"], "setuptools>=77"]
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    subprocess.run(["mmdebstrap", "--quiet", *debian, "bookworm", SYSTEM], check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *wheels, *needs], check=True)
    PYTHON.write_text(WRAPPER.format(system=shlex.quote(str(SYSTEM)), packages=shlex.quote(str(PACKAGES))))
    PYTHON.chmod(0o755)


def main():
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        return f"first: apt-get install {' '.join(missing)}"
    if not PYTHON.exists():
        install()
    build_a_copy(copy := FOLDER / "checkout", PYTHON, CFLAGS=f"-O2 -Wall -Werror -idirafter {SYSTEM}/usr/include")
    arguments = sys.argv[1:] or TESTS
    return subprocess.run(
        [PYTHON, "-m", "pytest", "-q", "-n", "auto", "-m", "not cuda", *arguments], cwd=copy
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
