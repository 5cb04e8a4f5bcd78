"""`lightrt info`: what a bug report needs to say about the installation."""

import platform
from importlib import metadata

import lightrt
from lightrt import _native
from lightrt._host import usable_cores
from lightrt.cli.cache import describe_cache
from lightrt.profiling.drawing.page import counted, duration
from lightrt.profiling.figures import Clock
from lightrt.runtime.data.devices import working_cupy
from lightrt.runtime.settings import get_num_threads

_NO_HEADERS = (
    "but cupy cannot compile its own kernels, such as cupy.ones, without CUDA's headers; "
    "`pip install lightrt[cuda13]` or `lightrt[cuda12]` brings them"
)


def describe_installation() -> str:
    clock = Clock.current()
    facts = {
        "lightrt": lightrt.__version__,
        "python": f"{platform.python_version()} on {platform.platform()}",
        "launcher": "on CPython's internals" if _native.USES_INTERNALS else "on CPython's public API",
        **{package: _version(package) for package in ("numpy", "numba", "llvmlite")},
        "threads": f"{get_num_threads()}, with {counted(usable_cores(), 'usable core')}",
        "devices": f"cpu ({platform.machine()})",
        "cuda": _describe_cuda(),
        "cache": describe_cache(),
        "clock": f"{clock.name}, {duration(clock.cost_ns)} a reading",
    }
    return "\n".join(f"{name:10}{value}" for name, value in facts.items())


def _describe_cuda() -> str:
    try:
        cupy = working_cupy()
        gpus = map(_native.describe_gpu, range(cupy.cuda.runtime.getDeviceCount()))
        found = f"cupy {cupy.__version__} on {', '.join(f'{name} (sm_{capability})' for name, capability in gpus)}"
    except RuntimeError as error:
        return f"not usable: {str(error).splitlines()[0]}"
    from cuda.pathfinder import find_nvidia_header_directory  # which cupy installs, and asks too

    return found if find_nvidia_header_directory("cudart") else f"{found}, {_NO_HEADERS}"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
