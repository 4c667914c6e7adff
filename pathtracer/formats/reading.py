"""Holds what all scene readers share: reading the text and the images that a scene names."""

import json
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.images.color import srgb_to_linear
from pathtracer.images.pixels import NOT_FINITE, Picture
from pathtracer.images.udim import read_tiled
from pathtracer.util.confinement import OutsideError
from pathtracer.util.files import check_file
from pathtracer.util.scoped import scoped

_BLANK = Picture(np.ones((4, 4, 3), np.float32))
_faults: ContextVar[list[BaseException] | None] = ContextVar("faults", default=None)


class PictureError(InputError):
    """An image file that a scene names is missing or cannot be decoded."""


def listing_picture_faults() -> AbstractContextManager[list[BaseException]]:
    """While this is active, `Images` gives a blank for each file that it cannot read, and lists the error."""
    return scoped(_faults, [])


class Images:
    """Decodes each image file once. `as_viewed` is passed to `read_picture`."""

    def __init__(self, as_viewed: bool = True) -> None:
        self._as_viewed = as_viewed
        self._decoded: dict[Path, Picture] = {}

    def picture(self, path: Path) -> Picture:
        key = path.resolve() if path.is_file() else path
        if key not in self._decoded:
            try:
                self._decoded[key] = self.finite(read_tiled(path, self._as_viewed), path.name)
            except (InputError, OutsideError) as error:
                if (faults := _faults.get()) is None:
                    raise (PictureError(str(error)) if isinstance(error, InputError) else error) from None
                faults.append(error)
                self._decoded[key] = _BLANK
        return self._decoded[key]

    def read(self, path: Path, is_color: bool = True) -> np.ndarray:
        """Returns the pixels for a use that needs neither tiles nor straight alpha. Colours become Rec. 709."""
        if (picture := self.picture(path)).tiles != (1, 1):
            raise InputError(f"{path}: UDIM tiles can be used only in a material's texture, in TOML or MTL")
        return picture.colors() if is_color else picture.pixels

    def finite(self, picture: Picture, name: str) -> Picture:
        picture, count = picture.finite()
        omissions.repaired(count, NOT_FINITE, name)
        return picture


def read_bytes(path: Path) -> bytes:
    check_file(path)
    return path.read_bytes()


def utf8_bytes(data: bytes) -> bytes:
    """Turns text in any form of Unicode into UTF-8 without a byte-order mark. Other bytes stay as they are."""
    if (encoding := json.detect_encoding(data)) == "utf-8":
        return data
    try:
        return data.decode(encoding, "surrogateescape").encode(errors="surrogateescape")
    except UnicodeError:
        raise InputError(f"is not text, or is {encoding.upper()} that is cut off or damaged") from None


def utf8_text(data: bytes) -> str:
    """Decodes text for a format that allows only Unicode."""
    try:
        return utf8_bytes(data).decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: is not UTF-8 text; save the file as UTF-8") from None


def display_colors(written: np.ndarray) -> np.ndarray:
    """Makes vertex colours linear. Mesh editors write them as sRGB, from 0 to 1 or from 0 to 255."""
    if written.max(initial=0, where=np.isfinite(written)) > 1.5:
        omissions.add("vertex colours go above 1; they are taken to run from 0 to 255")
        written = written / 255
    return srgb_to_linear(np.where(np.isinf(written), np.nan, written).clip(0, 1))
