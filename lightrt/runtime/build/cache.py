"""Where compiled code comes from: this process's memory, the disk, or a compiler.

The key is a digest of the very text that LLVM or NVRTC is given, and of all else that decides what they make of
it. The front end runs in every process, so no edit to a helper, a constant or lightrt can be missed.
"""

import contextlib
import functools
import hashlib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import lightrt
from lightrt import backends
from lightrt.profiling.passes import timed_pass
from lightrt.runtime.build.cache_folder import CacheFolder

T = TypeVar("T")

_in_memory: dict[str, bytes] = {}
_warned_of: set[Path] = set()


def key_of(*inputs: object) -> str:
    return hashlib.sha256(ascii((_our_identity(), *inputs)).encode()).hexdigest()


class CodeCache:
    """The cache as one specialisation uses it: fetches its images, and notes where they came from."""

    def __init__(self) -> None:
        self.loaded = False  # some came from the disk
        self.compiled = False

    @property
    def came_from_disk(self) -> bool:
        return self.loaded and not self.compiled

    def fetch(self, key: str, compile: Callable[[], bytes], load: Callable[[bytes], T], use_disk: bool) -> T:
        """`load` raises RuntimeError if this process cannot use an image. For one from the disk, that is a miss."""
        if key in _in_memory:
            return load(_in_memory[key])
        folder = CacheFolder.configured() if use_disk else None
        if folder and folder.limit and (image := _read(folder, key)) is not None:
            with contextlib.suppress(RuntimeError):
                result = load(image)
                _in_memory[key], self.loaded = image, True
                return result
        result = load(image := compile())
        _in_memory[key], self.compiled = image, True
        if folder and folder.limit:
            with timed_pass("write the disk cache"), _warning_of_failure(folder):
                folder.write(key, image)
        return result


def _read(folder: CacheFolder, key: str) -> bytes | None:
    with timed_pass("read the disk cache"), _warning_of_failure(folder):
        return folder.read(key)
    return None


@contextlib.contextmanager
def _warning_of_failure(folder: CacheFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if folder.path not in _warned_of:
            _warned_of.add(folder.path)
            warnings.warn(
                f"lightrt cannot keep compiled code in {folder.path}: {error.strerror or error}. Set LIGHTRT_CACHE_DIR "
                "to a folder that only you can write, or LIGHTRT_CACHE_MB to 0",
                stacklevel=1,
            )


@functools.cache
def _our_identity() -> tuple[str, str]:
    """The back ends choose the compilers' options, and a checkout changes them under one version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(backends.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return lightrt.__version__, digest.hexdigest()
