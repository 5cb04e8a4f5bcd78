"""Lets real cupy and the real launcher run without a GPU.

Each generated file passes three layers: NVRTC compiles it, g++ builds it for the host, and a fake CUDA driver
runs that build when the launcher asks for the image. cupy's own kernels do not run, so build test data in numpy.
"""

import ctypes
import functools
import hashlib
import importlib.util
import math
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent
BUILDS = HERE.parents[2] / "build" / "fake_driver"

#: A GPU faults on a misaligned access, and nothing else here would.
_KERNEL_FLAGS = (
    "-O0", "-nostdlib", "-fno-exceptions", "-ffp-contract=off", "-fsanitize=alignment",
    "-fsanitize-undefined-trap-on-error", "-include", str(HERE / "device.h"),
)  # fmt: skip

#: NVRTC's image is never run here, and optimising it would take most of the tests' time.
HASTE = ["--Ofast-compile=max"]

#: Borrows a sanitizer's hooks, which driver.cc defines.
ANNOUNCE_LOADS = (
    "-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-instrument-writes=0", "--param=asan-stack=0", "--param=asan-globals=0",
)  # fmt: skip

_ENTRY_TYPE = """
struct Entry { void (*run)(const void *); unsigned long bytes; bool has_barriers; const unsigned *(*raw_sizes)(); };
"""
_ENTRY = """
extern "C" {{ Entry {0}_entry = {{
    [](const void *given) {{ {0}(*(const {0}_arguments *)given); }}, sizeof({0}_arguments), {1:d}}}; }}
"""
_RAW_ENTRY = """
extern "C" {{ Entry {0}_entry = {{
    [](const void *given) {{ call_raw({0}, (const char *)given); }}, 0, false, [] {{ return sizes_of({0}); }}}}; }}
"""


class KernelRun(ctypes.Structure):
    _fields_ = (("grid", ctypes.c_uint * 3), ("block", ctypes.c_uint * 3), ("name", ctypes.c_char_p))

    @property
    def threads(self):
        return math.prod([*self.grid, *self.block])


class Driver:
    """What a test may ask of the fake driver."""

    def __init__(self, library):
        self._library = library
        library.fake_calls.restype = ctypes.c_long
        library.fake_last_stream.restype = ctypes.c_size_t
        library.fake_take_kernel.restype = ctypes.c_bool

    def calls(self, *names):
        return sum(self._library.fake_calls(name.encode()) for name in names)

    def fail_next(self, name, result):
        self._library.fake_fail_next(name.encode(), result)

    def last_stream(self):
        return self._library.fake_last_stream()

    def take_kernels(self):
        """Those that have run since the last call, alone or in graphs."""
        taken = []
        while self._library.fake_take_kernel(ctypes.byref(run := KernelRun())):
            taken.append(run)
        return taken

    def watch(self, array):
        """Needs `install(*ANNOUNCE_LOADS)`."""
        self._library.fake_watch(ctypes.c_size_t(array.data.ptr), ctypes.c_size_t(array.nbytes))

    def sectors_watched(self):
        """In how many sectors of 32 bytes the first warp first loaded from that array. 4 is the least for float32."""
        return self._library.fake_sectors_watched()

    def set_geometry(self, threads, processors, blocks_per_processor):
        """Before lightrt first asks."""
        self._library.fake_set_geometry(threads, processors, blocks_per_processor)

    def set_idle(self, idle):
        self._library.fake_set_idle(ctypes.c_bool(idle))


@functools.cache
def _headers():
    return "".join(path.read_text() for path in sorted(HERE.glob("*.h")))


def build(source, *flags):
    """A shared library, kept by the digest of all that goes into it. Several processes may build one at once."""
    digest = hashlib.sha256(repr((source, flags, _headers())).encode()).hexdigest()[:24]
    library = BUILDS / f"{digest}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}")
        command = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-x", "c++", "-", *flags, "-o", unfinished]
        unsanitized = os.environ | {"LD_PRELOAD": ""}
        done = subprocess.run(command, input=source, text=True, capture_output=True, env=unsanitized)
        assert done.returncode == 0, done.stderr
        unfinished.replace(library)
    return library


def find_in_wheels(pattern):
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    found = [path for folder in folders for path in Path(folder).glob(f"*/{pattern}")]
    assert found, f"no wheel of NVIDIA's has {pattern}; install lightrt[fake-driver]"
    return found[0]


def _build_driver():
    header = find_in_wheels("include/cuda.h")
    includes = (f"-I{folder}" for folder in (HERE, header.parent, sysconfig.get_path("include")))
    source = "".join((HERE / name).read_text() for name in ("runtime.cc", "driver.cc"))
    return build(source, "-O1", "-Wl,-soname,libcuda.so.1", *includes)


def _hook_runtime(library):
    """cupy's modules copy these pointers when they are imported."""
    from cupy_backends.cuda.api import runtime

    set_pointer = ctypes.pythonapi.PyCapsule_SetPointer
    for name, capsule in runtime.__pyx_capi__.items():
        if hook := getattr(library, f"runtime_{name}", None):
            set_pointer(ctypes.py_object(capsule), hook)
    for name in ("getDevice", "getDeviceCount", "driverGetVersion"):  # which cupy's Python calls too
        setattr(runtime, name, getattr(library, f"runtime_{name}"))


def _hook_nvrtc(library, flags):
    from cupy_backends.cuda.libs import nvrtc

    sources, create_program, compile_program, get_cubin = {}, nvrtc.createProgram, nvrtc.compileProgram, nvrtc.getCUBIN

    def remember_source(source, *others):
        program = create_program(source, *others)
        sources[program] = source
        return program

    def build_for_host_too(program):
        image, source = get_cubin(program), sources.pop(program)
        kernels = re.findall(r"(stage\d+)\(const \w+ given\) \{(.*?)^\}", source, re.DOTALL | re.MULTILINE)
        entries = [_ENTRY.format(name, "is_last_block" in body) for name, body in kernels]
        if entries := entries or [_RAW_ENTRY.format(name) for name in re.findall(r"__global__ void (\w+)", source)]:
            source += _ENTRY_TYPE + "".join(entries)
            library.fake_add_image(image, ctypes.c_size_t(len(image)), bytes(build(source, *flags)))
        return image

    nvrtc.createProgram, nvrtc.getCUBIN = remember_source, build_for_host_too
    nvrtc.compileProgram = lambda program, options: compile_program(program, [*options, *HASTE])


@functools.cache
def install(*kernel_flags):
    assert "cupy" not in sys.modules, "the fake driver must be installed before cupy is imported"
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # an image from its disk cache would have no build for the host
    library = ctypes.PyDLL(str(_build_driver()), ctypes.RTLD_GLOBAL)
    _hook_runtime(library)
    _hook_nvrtc(library, _KERNEL_FLAGS + kernel_flags)
    return Driver(library)
