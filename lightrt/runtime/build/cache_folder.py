"""The files of the disk cache: one for each entry, which is whole and checked, or else absent.

An entry is code that this process will run, so it is read only from a file and a folder that nobody else can write.
The folder is opened once for each operation, so that what was checked is what is used. There are no locks: an entry
appears by a rename, and any process may remove any entry at any time.
"""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

DEFAULT_MEGABYTES = 256

#: An entry, or one that is still being written. Nothing else in the folder is ours.
_OUR_NAME = re.compile(r"[0-9a-f]{64}\.lightrt(\.[0-9a-f]{16})?")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

#: Listing a full folder takes longer than a compile, so it is done about this often for each limit's worth of
#: writing. Trimming leaves room for what is written until the next time.
_TRIMS_PER_FILL = 100
_FILL_AFTER_TRIM = 0.9


@dataclass(frozen=True)
class CacheFolder:
    """Every method raises OSError if the folder cannot be used. A key is 64 hexadecimal digits."""

    path: Path
    limit: int  # in bytes

    @classmethod
    def configured(cls) -> Self:
        megabytes = os.environ.get("LIGHTRT_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
        if not megabytes.isdecimal():
            problem = f"must be a whole number of megabytes, or 0 for no disk cache, but is {megabytes!r}"
            raise ValueError(f"LIGHTRT_CACHE_MB {problem}")
        path = os.environ.get("LIGHTRT_CACHE_DIR") or _default_path()
        return cls(Path(os.path.expanduser(path)), int(megabytes) * 10**6)

    def read(self, key: str) -> bytes | None:
        """None if the entry is absent, damaged or not to be trusted."""
        with contextlib.suppress(FileNotFoundError), self._opened() as folder, contextlib.suppress(OSError):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(f"{key}.lightrt", "rb", opener=lambda name, _: os.open(name, flags, dir_fd=folder)) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or not _is_private(status):
                    return None
                checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
                with contextlib.suppress(OSError):  # a read-only folder still serves
                    os.utime(file.fileno())  # so that `trim` sees it as recently used
            return payload if checksum == _checksum(key, payload) else None
        return None

    def write(self, key: str, payload: bytes) -> None:
        unfinished = f"{key}.lightrt.{os.urandom(8).hex()}"
        with self._opened(create=True) as folder:
            try:
                with open(unfinished, "xb", opener=lambda name, how: os.open(name, how, 0o600, dir_fd=folder)) as file:
                    file.write(_checksum(key, payload) + payload)
                    file.flush()
                    size = _size_on_disk(os.fstat(file.fileno()))
                with contextlib.suppress(FileNotFoundError):  # another process has cleared the folder
                    os.replace(unfinished, f"{key}.lightrt", src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with contextlib.suppress(OSError):
                    os.unlink(unfinished, dir_fd=folder)
                raise
        chance = int(key[:8], 16) / 16**8  # as good as a random number, and the same in every process
        if chance * self.limit < size * _TRIMS_PER_FILL:
            self.trim(to=int(self.limit * _FILL_AFTER_TRIM))

    def sizes(self) -> list[int]:
        """Of each entry."""
        with contextlib.suppress(FileNotFoundError), self._opened() as folder:
            return [_size_on_disk(status) for status in _our_files(folder).values()]
        return []

    def trim(self, to: int) -> list[int]:
        """Keep the most recently used entries that fit in `to` bytes. Returns the size of each that was removed."""
        removed, total = [], 0
        with contextlib.suppress(FileNotFoundError), self._opened() as folder:
            for name, status in sorted(_our_files(folder).items(), key=lambda item: -item[1].st_mtime_ns):
                total += (size := _size_on_disk(status))
                if total > to:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(name, dir_fd=folder)
                        removed.append(size)
        return removed

    @contextlib.contextmanager
    def _opened(self, create: bool = False) -> Iterator[int]:
        if str(self.path).startswith("~"):
            raise OSError("there is no home folder")
        if create:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not _is_private(os.fstat(folder)):
                raise PermissionError("another user owns it or can write to it")
            yield folder
        finally:
            os.close(folder)


def _default_path() -> str:
    import platformdirs

    try:
        return platformdirs.user_cache_dir("lightrt", appauthor=False)
    except RuntimeError:  # a container's user may have no home, and earlier versions then leave the tilde as it is
        return "~"


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(key: str, payload: bytes) -> bytes:
    """Of the key too, so that a file under another's name is damage like any other."""
    return hashlib.sha256(key.encode() + payload).digest()


def _size_on_disk(status: os.stat_result) -> int:
    return max(status.st_size, status.st_blocks * 512, 1)


def _our_files(folder: int) -> dict[str, os.stat_result]:
    found = {}
    for name in filter(_OUR_NAME.fullmatch, os.listdir(folder)):
        with contextlib.suppress(FileNotFoundError):
            found[name] = os.stat(name, dir_fd=folder, follow_symlinks=False)
    return {name: status for name, status in found.items() if stat.S_ISREG(status.st_mode)}
