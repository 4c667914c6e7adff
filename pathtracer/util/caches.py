"""Where pathtracer keeps what it can make again."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Returns the folder for caches, which may not exist yet and may not be writable."""
    return Path(
        os.environ.get("PATHTRACER_CACHE") or platformdirs.user_cache_dir("pathtracer", appauthor=False)
    )


class DiskCache(NamedTuple):
    """Keeps bytes in the subfolder `name` for all processes of one user. A folder that cannot be used is skipped."""

    name: str
    most_bytes: int = 2**28

    def read(self, key: str) -> bytes | None:
        """Returns None if the entry is missing or damaged."""
        with suppress(OSError):
            path = self._folder() / key
            data = path.read_bytes()
            digest, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
            if digest == _digest(key, content):
                with suppress(OSError):
                    os.utime(path)  # The entries that were used last are kept longest.
                return content
        return None

    def write(self, key: str, content: bytes) -> None:
        with suppress(OSError):
            folder = self._folder(create=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(_digest(key, content) + content)
            Path(file.name).replace(folder / key)
            self._trim(folder)

    def _folder(self, create: bool = False) -> Path:
        """An entry may be code that will be run, so the folder is used only if nobody else can write to it."""
        folder = cache_folder() / self.name
        if create:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
            raise PermissionError(folder)
        return folder

    def _trim(self, folder: Path) -> None:
        total = 0
        for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
            total += entry.stat().st_size
            if total > self.most_bytes:
                Path(entry).unlink(missing_ok=True)


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
