"""Finds and reads the files that a stage names, in a folder or within a USDZ package."""

import posixpath
import re
import zipfile
import zlib
from pathlib import Path

from pathtracer.errors import InputError, located
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import Images, read_bytes
from pathtracer.formats.usd.records import Asset
from pathtracer.images.pixels import Picture, decode_picture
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
            data = self.data(asset)
            with located(f"{file}[{member}]"):
                self._packaged[place] = self.images.finite(decode_picture(data), member)
        return self._packaged[place]

    def data(self, asset: Asset) -> bytes:
        file, member = find_asset(asset)
        with located(f"{file}[{member}]" if member else file):
            if not member:
                return read_bytes(file)
            check_file(file)
            try:
                with zipfile.ZipFile(file) as package:
                    if package.getinfo(member).compress_type != zipfile.ZIP_STORED:
                        raise InputError("is compressed, which USDZ does not allow")
                    return package.read(member)
            except KeyError:
                raise InputError("no such file in the package") from None
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise InputError(f"the package is damaged: {error}") from None


def find_asset(asset: Asset) -> tuple[Path, str]:
    """Returns the file, and the name within it if it is a package. Neither need exist."""
    package, layer = _split(asset.layer)
    name, member = _split(asset.written)
    if layer:
        return Path(package), posixpath.normpath(
            posixpath.join(posixpath.dirname(layer), name.replace("\\", "/"))
        )
    return find_exported_file(Path(package).parent, name), member


def _split(name: str) -> tuple[str, str]:
    match = _PACKAGED.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")
