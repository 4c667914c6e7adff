"""Finds and reads the files that a stage names, in a folder or within a USDZ package."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from pathtracer.errors import InputError, located
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import Images, read_bytes
from pathtracer.formats.usd.records import Asset
from pathtracer.images.pixels import Picture, decode_picture
from pathtracer.images.udim import is_tiled, read_tiles
from pathtracer.util.files import check_file

_PACKAGED = re.compile(r"(.*?\.usdz)\[(.*)\]", re.IGNORECASE)


class Assets:
    """Decodes each image once. As in other models, its EXIF orientation and ICC profile are ignored."""

    def __init__(self) -> None:
        self.images = Images(as_viewed=False)
        self._packaged: dict[tuple[Path, str], Picture] = {}

    def picture(self, asset: Asset) -> Picture:
        file, member = place = find_asset(asset)
        if not member:
            return self.images.picture(file)
        if place not in self._packaged:
            with _package(file, member) as (package, name):
                self._packaged[place] = self.images.finite(_picture(package, PurePosixPath(name)), member)
        return self._packaged[place]

    def data(self, asset: Asset) -> bytes:
        file, member = find_asset(asset)
        if not member:
            with located(file):
                return read_bytes(file)
        with _package(file, member) as (package, name):
            return _read(package, name)


@contextmanager
def _package(file: Path, member: str) -> Iterator[tuple[zipfile.ZipFile, str]]:
    """Gives the innermost package, since they may be nested, and the member's name within it."""
    with located(f"{file}[{member}]"):
        check_file(file)
        try:
            with zipfile.ZipFile(file) as package:
                while (parts := _split(member))[1]:
                    package, member = zipfile.ZipFile(io.BytesIO(_read(package, parts[0]))), parts[1]
                yield package, member
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"the package is damaged: {error}") from None


def _picture(package: zipfile.ZipFile, path: PurePosixPath) -> Picture:
    def read(name: str) -> Picture:
        return decode_picture(_read(package, str(path.parent / name)))

    if not is_tiled(path):
        return read(path.name)
    members = map(PurePosixPath, package.namelist())
    return read_tiles(path, [each.name for each in members if each.parent == path.parent], read)


def _read(package: zipfile.ZipFile, name: str) -> bytes:
    """As in a folder, a name in the wrong case will do."""
    names = package.namelist()
    alike = [name] if name in names else [each for each in names if each.lower() == name.lower()]
    if len(alike) != 1:
        raise InputError("no such file in the package")
    if package.getinfo(alike[0]).compress_type != zipfile.ZIP_STORED:
        raise InputError("is compressed, which USDZ does not allow")
    return package.read(alike[0])


def find_asset(asset: Asset) -> tuple[Path, str]:
    """Returns the file, and the name within it if it is a package. Neither need exist."""
    package, layer = _split(asset.layer)
    if (layer or package.lower().endswith(".usdz")) and not PureWindowsPath(asset.written).anchor:
        return Path(package), _beside(layer, asset.written.replace("\\", "/"))
    name, member = _split(asset.written)
    return find_exported_file(Path(package).parent, name), member


def _beside(layer: str, name: str) -> str:
    """Follows a name from a layer in a package. A layer that is itself a package stands for its top folder."""
    outer, inner = _split(layer)
    if outer.lower().endswith(".usdz"):
        return f"{outer}[{_beside(inner, name)}]"
    return posixpath.normpath(posixpath.join(posixpath.dirname(layer), name))


def _split(name: str) -> tuple[str, str]:
    match = _PACKAGED.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")
