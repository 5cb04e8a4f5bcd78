"""`lightrt cache clear`, and what `lightrt info` says of the disk cache."""

import sys

from lightrt.runtime.build.cache_folder import CacheFolder


def describe_cache() -> str:
    try:
        folder = CacheFolder.configured()
    except ValueError as error:
        return f"not usable: {error}"
    if not folder.limit:
        return "off, since LIGHTRT_CACHE_MB is 0"
    try:
        return f"{folder.path}: {_amount(folder.sizes())} of {folder.limit / 1e6:,.0f} MB"
    except OSError as error:
        return f"{folder.path} is not usable: {error.strerror or error}"


def clear_cache() -> int:
    """Returns the exit status."""
    try:
        folder = CacheFolder.configured()
        print(f"removed {_amount(folder.trim(to=0))} from {folder.path}")
    except ValueError as error:
        print(f"lightrt: {error}", file=sys.stderr)
    except OSError as error:
        print(f"lightrt: cannot clear {folder.path}: {error.strerror or error}", file=sys.stderr)
    else:
        return 0
    return 1


def _amount(sizes: list[int]) -> str:
    return f"{len(sizes):,} {'entry' if len(sizes) == 1 else 'entries'} in {sum(sizes) / 1e6:,.2f} MB"
