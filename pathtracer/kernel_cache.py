"""Keeps Taichi's cache of compiled kernels usable. It crashes on a folder that it cannot write, and mends nothing."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

_INDEX, _LOCK, _CHECKED = "ticache.tcb", "ticache.lock", "pathtracer-checked"
_STALE_LOCK_SECONDS = 60
_LEAST_FREE = 2**26  # bytes
_HEADER, _DIGEST = 24, 64  # a kernel's file ends in the SHA-256 of what lies between them


def prepare_cache(folder: Path) -> bool:
    """Whether it can be used."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        has_room = shutil.disk_usage(folder).free > _LEAST_FREE
    except OSError:
        return False
    with contextlib.suppress(OSError):  # a process that is killed while it writes leaves its lock
        if time.time() - (folder / _LOCK).stat().st_mtime > _STALE_LOCK_SECONDS:
            (folder / _LOCK).unlink()
    with contextlib.suppress(OSError):
        if not (folder / _LOCK).exists() and _is_damaged(folder) and not (folder / _LOCK).exists():
            for file in (folder / _INDEX, *folder.glob("*.tic")):
                file.unlink()
    return has_room


def _is_damaged(folder: Path) -> bool:
    """A kernel that the index lists is never written again. Only the files that have changed are read."""
    mark, started = folder / _CHECKED, time.time() - 1
    checked = mark.stat().st_mtime if mark.exists() else 0
    for key in set(re.findall(rb"T[0-9a-f]{64}", (folder / _INDEX).read_bytes())):
        file = folder / f"{key.decode()}.tic"
        if not file.exists():
            return True
        if max(file.stat().st_ctime, file.stat().st_mtime) >= checked:
            data = file.read_bytes()
            if (
                data[:3] != b"TIC"
                or hashlib.sha256(data[_HEADER:-_DIGEST]).hexdigest().encode() != data[-_DIGEST:]
            ):
                return True
    mark.touch()
    os.utime(mark, (started, started))
    return False
