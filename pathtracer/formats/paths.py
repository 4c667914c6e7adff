"""Finds the file that a scene means, though the scene was written on another system."""

import re
import unicodedata
from pathlib import Path, PurePosixPath, PureWindowsPath

from pathtracer.errors import InputError, located
from pathtracer.util.files import is_utf8

# After a byte that is not UTF-8, a backslash may be the second half of a character in Shift-JIS, GBK or Big5.
_SEPARATOR = re.compile(r"(?<![\udc80-\udcff])\\")


def find_file(folder: Path, name: str) -> Path:
    """Follows `name` from `folder`, with either slash and in any letter case. The result may not exist.

    Bytes that are not UTF-8 are surrogates in `name`. Their encoding is not guessed: they match only the same bytes.
    """
    path = folder
    with located(name):
        for part in Path(_SEPARATOR.sub("/", name)).parts:
            matches = []
            if is_utf8(part) and not (path / part).exists() and path.is_dir():
                matches = sorted(
                    entry.name for entry in path.iterdir() if _folded(entry.name) == _folded(part)
                )
            if len(matches) > 1:
                raise InputError(f"could be {' or '.join(matches)}; give the exact letter case")
            path /= matches[0] if matches else part
    return path


def find_exported_file(folder: Path, name: str) -> Path:
    """Works as `find_file` does, but takes an absolute path from the exporter's machine for a file in `folder`."""
    name = name.strip('"')
    written = PureWindowsPath(name)
    on_network = written.drive.startswith("\\")
    if not on_network and (not written.anchor or find_file(folder, name).is_file()):
        return find_file(folder, name)
    return find_file(folder, PurePosixPath(_SEPARATOR.sub("/", name.removeprefix(written.drive))).name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).lower()
