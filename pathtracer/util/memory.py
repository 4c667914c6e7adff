"""Measures memory, and refuses work that it cannot hold. A small render is spared the import of psutil."""

import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pathtracer.errors import DeviceError

_SURELY_FREE = 2**27
_MOST_EXPANSION = 1000  # No sound file grows more than this when it is read.
_PER_THREAD = 2**25


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def check_memory(needed: int, what: str) -> None:
    """Raises a DeviceError unless `needed` bytes are free. The figure should not be an overestimate."""
    if needed > _SURELY_FREE:
        import psutil

        free = psutil.virtual_memory().available + psutil.swap_memory().free
        if needed > free:
            raise DeviceError(
                f"{what} needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free"
            )


@contextmanager
def memory_for_reading(file_size: int) -> Iterator[None]:
    """On Linux, makes an allocation fail that only a damaged count in a file of this size could ask for.

    The limit is the whole process's, so it is for a child process alone.
    """
    if sys.platform != "linux":
        yield
        return
    import resource

    before, hard = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/statm").read_bytes().split()[5]) * mmap.PAGESIZE
    limit = in_use + 2**29 + _PER_THREAD * (os.cpu_count() or 1) + _MOST_EXPANSION * file_size
    resource.setrlimit(resource.RLIMIT_DATA, (limit if before < 0 else min(limit, before), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (before, hard))
