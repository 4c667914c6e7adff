"""Writes a file whole or not at all."""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pathtracer.errors import InputError, RefusedError


def check_writable(path: Path) -> None:
    """Raises an InputError if the file could not be written, so that a long render need not be lost to that."""
    if path.is_dir():
        raise InputError("is a folder")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"the folder {path.parent} does not exist")
    if not os.access(folder, os.W_OK):
        raise InputError(f"the folder {path.parent} is not writable")
    _check_not_protected(path)


def check_not_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuses an output that is one of the files that a scene reads, under any name or through any link."""
    read: dict[object, Path] = {identity: path for path in inputs if (identity := _identity(path))}
    for path in outputs if read else ():
        if path and (source := read.get(_identity(path))):
            alias = "" if source == path.absolute() else f" as {source}"
            raise RefusedError(f"{path}: the output would overwrite a file that the scene reads{alias}")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _check_not_protected(path: Path) -> None:
    """Looks at the file's mode too, since a rename ignores it, and `os.access` lets root write to anything."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError("is write-protected")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` once it is written without error."""
    target = path.resolve()
    temporary = target.with_name(f"{_stem(target)}{secrets.token_hex(8)}.part")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            _check_not_protected(target)
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Removes the temporary files of a process that was killed while it wrote `path`."""
    target = path.resolve()
    for leftover in target.parent.glob(f"{_stem(target)}*.part"):
        leftover.unlink(missing_ok=True)


def _stem(target: Path) -> str:
    """Begins a temporary file's name with a hash, since the target's name may already be as long as a name can be."""
    return f".{zlib.crc32(os.fsencode(target.name)):08x}-"
