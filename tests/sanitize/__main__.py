"""Runs the tests under the sanitizers. Each build has a copy of the checkout, so no other run can load it."""

import argparse
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

from ..cuda import fake_driver
from ..other_build import LAUNCHER_TESTS, ROOT, build_a_copy

#: UBSan writes to the descriptor of stderr and ends the process, so pytest must leave that alone.
PYTEST = ("pytest", "-q", "--capture=sys")
#: The fake driver's barriers are coroutines, and some tests ask for too much memory.
NOTICE = re.compile("WARNING: (ASan doesn't fully support makecontext|AddressSanitizer failed to allocate)")


class Build:
    def __init__(self, sanitizers, runtime):
        self.folder = ROOT / "build" / "sanitize" / runtime
        self.flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer", "-g"]
        self.flags += ["-fno-wrapv", "-UNDEBUG", "-Wno-tsan"]  # Python's own flags hide overflows and assertions
        self.reports = self.folder / "reports"
        self.failures = []

        build_a_copy(self.folder, CFLAGS=" ".join(self.flags))
        self.reports.mkdir()

        # Into files, since a test may capture the output of a process, or expect it to fail.
        options = f"log_path={self.reports}/report:allocator_may_return_null=1"
        self.environment = os.environ | {
            "PYTHONPATH": str(self.folder),
            "LIGHTRT_CACHE_DIR": str(self.folder / "cache"),
            "PYTHONMALLOC": "malloc",
            "OPENBLAS_NUM_THREADS": "1",
            # The sanitizer must come first, and can only wrap C++'s `throw` if that is there when it starts.
            "LD_PRELOAD": f"{library_of_gcc(runtime)} {library_of_gcc('stdc++')}",
            "ASAN_OPTIONS": f"{options}:detect_leaks=0:alloc_dealloc_mismatch=0:malloc_context_size=8",
            "UBSAN_OPTIONS": f"{options}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{options}:die_after_fork=0:suppressions={Path(__file__).with_name('not_races.txt')}",
        }
        if importlib.util.find_spec("cupy"):  # the sanitizer's dlopen forgets where the caller's libraries are
            self.environment["LD_LIBRARY_PATH"] = str(fake_driver.find_in_wheels("lib/libnvrtc.so*").parent)

    def compile(self, source):
        library = (self.folder / source).with_suffix(".so")
        includes = [f"-I{each}" for each in ("lightrt/native", sysconfig.get_path("include"), np.get_include())]
        command = ["gcc", "-O1", "-shared", "-fPIC", *self.flags, *includes, source, "-o", library]
        subprocess.run(command, cwd=self.folder, check=True)
        return str(library)

    def run(self, *arguments):
        title = f"{self.folder.name}: {' '.join(arguments)}"
        print(f"== {title}", flush=True)
        status = subprocess.run([sys.executable, "-m", *arguments], cwd=self.folder, env=self.environment).returncode
        findings = []
        for report in sorted(self.reports.iterdir()):
            findings += [line for line in report.read_text(errors="replace").splitlines() if not NOTICE.search(line)]
            report.unlink()
        if status or findings:
            print(*findings, sep="\n", flush=True)
            self.failures.append(title)


def library_of_gcc(name):
    return subprocess.check_output(["gcc", f"-print-file-name=lib{name}.so"], text=True).strip()


def check_memory(seconds, pytest_arguments):
    build = Build("address,undefined", "asan")
    build.run("tests.sanitize.soak", seconds)
    build.run(*PYTEST, *pytest_arguments)
    # The guard stubs are machine code, in which a sanitizer sees nothing.
    build.run(*PYTEST, "--no-guard-stubs", "-m", "not cuda", *LAUNCHER_TESTS)
    return build.failures


def check_threads(seconds):
    build = Build("thread", "tsan")
    build.run("tests.sanitize.races", build.compile("tests/sanitize/stages.c"), seconds)
    build.run("tests.sanitize.soak", seconds)
    return build.failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest.", allow_abbrev=False)
    parser.add_argument("--only", choices=["memory", "threads"])
    parser.add_argument("--seconds", default="30", help="of each soak")
    chosen, others = parser.parse_known_args()
    failures = check_threads(chosen.seconds) if chosen.only != "memory" else []
    failures += check_memory(chosen.seconds, others) if chosen.only != "threads" else []
    sys.exit("\n".join(f"FAILED {title}" for title in failures) or None)
