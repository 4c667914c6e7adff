"""What the scene readers share: files that name other files, vertex colours, the record of omissions."""

from pathlib import Path, PureWindowsPath

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.scene.color import srgb_to_linear
from pathtracer.scene.confinement import check_inside
from pathtracer.scene.pixels import read_pixels

_PLACES_SHOWN = 3


class Omissions:
    """What a reader dropped or approximated: one message for each kind, with the places it occurred."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, message: str, place: str = "") -> None:
        self._places.setdefault(message, {}).update({place: None} if place else {})

    def messages(self) -> tuple[str, ...]:
        return tuple(message + _listing(list(places)) for message, places in self._places.items())


def _listing(places: list[str]) -> str:
    more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
    return f" ({', '.join(places[:_PLACES_SHOWN])}{more})" if places else ""


class Images:
    """Decodes each image file once."""

    def __init__(self) -> None:
        self._decoded: dict[Path, np.ndarray] = {}

    def read(self, path: Path) -> np.ndarray:
        key = path.resolve() if path.is_file() else path
        if key not in self._decoded:
            self._decoded[key] = read_pixels(path)
        return self._decoded[key]


def read_bytes(path: Path) -> bytes:
    check_inside(path)
    if not path.is_file():  # also keeps a pipe or a device from blocking the reader
        raise InputError("is not a regular file" if path.exists() else "no such file")
    return path.read_bytes()


def utf8_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: is not UTF-8 text; save the file as UTF-8") from None


def find_file(folder: Path, name: str) -> Path:
    """The path that `name` means on Windows: either slash, any letter case. It may not exist."""
    path = folder
    with located(name):
        for part in Path(name.replace("\\", "/")).parts:
            if (path / part).exists() or not path.is_dir():
                path /= part
                continue
            matches = sorted(entry.name for entry in path.iterdir() if entry.name.lower() == part.lower())
            if len(matches) > 1:
                raise InputError(f"could be {' or '.join(matches)}; give the exact letter case")
            path /= matches[0] if matches else part
    return path


def find_exported_file(folder: Path, name: str) -> Path:
    """As `find_file`, but an absolute path from the exporter's machine may mean a file in `folder`."""
    name = name.strip('"')
    written = PureWindowsPath(name)
    on_network = written.drive.startswith("\\")
    if on_network or (written.anchor and not find_file(folder, name).is_file()):
        name = written.name
    return find_file(folder, name)


def display_colors(written: np.ndarray, omissions: Omissions) -> np.ndarray:
    """Vertex colours as mesh editors write them, sRGB from 0 to 1, as linear values."""
    if written.max() > 1.5:
        omissions.add("vertex colours go above 1; they are taken to run from 0 to 255")
        written = written / 255
    return srgb_to_linear(written.clip(0, 1))
