"""Keeps object code on disk for all processes of one user. If the cache cannot be used, it is silently skipped."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pathtracer.util.caches import cache_folder

_MOST_BYTES = 2**28
_DIGEST_BYTES = hashlib.sha256().digest_size


def read(key: str) -> bytes | None:
    """Returns the code, or None if the entry is missing or damaged."""
    with suppress(OSError):
        path = _folder() / key
        data = path.read_bytes()
        digest, code = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
        if digest == _digest(key, code):
            with suppress(OSError):
                os.utime(path)  # The entries that were used last are kept longest.
            return code
    return None


def write(key: str, code: bytes) -> None:
    with suppress(OSError):
        folder = _folder(create=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(_digest(key, code) + code)
        Path(file.name).replace(folder / key)
        _trim(folder)


def _folder(create: bool = False) -> Path:
    """The cache holds code that will be run, so it is used only if nobody else can write to it."""
    folder = cache_folder() / "kernels"
    if create:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(folder)
    return folder


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _trim(folder: Path) -> None:
    total = 0
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > _MOST_BYTES:
            Path(entry).unlink(missing_ok=True)
