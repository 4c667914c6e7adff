"""Checks that a file can be read, and explains why a name may have matched none."""

from pathlib import Path

from pathtracer.errors import InputError, as_name
from pathtracer.util.confinement import check_inside


def check_file(path: Path) -> None:
    """Refuses anything but a regular file that the scene may read, since a pipe or a device could block."""
    check_inside(path)
    if not path.is_file():
        raise InputError("is not a regular file" if path.exists() else f"no such file{encoding_hint(path)}")


def is_utf8(name: str) -> bool:
    return as_name(name) == name


def encoding_hint(missing: Path) -> str:
    """Returns the end of a message about a missing file. It is empty unless an encoding may be the cause."""
    folder = next((parent for parent in missing.parents if parent.is_dir()), Path())
    name = str(missing.relative_to(folder))
    if not is_utf8(name):
        return "; its name is not UTF-8, so save the file that names it as UTF-8"
    if not name.isascii() and not all(is_utf8(entry.name) for entry in folder.iterdir()):
        return "; its folder has files whose names are not UTF-8, so rename those"
    return ""
