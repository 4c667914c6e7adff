"""Finds and decodes the images of an FBX file, which are embedded in it or lie near it."""

from pathlib import Path, PureWindowsPath

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.fbx.records import TextureRecord
from pathtracer.formats.paths import find_exported_file, find_file
from pathtracer.formats.reading import Images
from pathtracer.images.pixels import Picture, decode_picture
from pathtracer.scene.texture import Texture

_FLIP_V = np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])


class Textures:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._images = Images(as_viewed=False)
        self._embedded: dict[bytes, Picture] = {}

    def texture(self, record: TextureRecord, uv_sets: tuple[str, ...]) -> Texture | None:
        """`uv_sets` are the names of the mesh's. A texture that names another gets the first."""
        if (picture := self._picture(record)) is None:
            return None
        if not uv_sets:
            omissions.add("faces have no texture coordinates; textures are looked up at (0, 0)")
        return Texture(
            picture,
            uv_set=uv_sets.index(record.uv_set) if record.uv_set in uv_sets else 0,
            uv_transform=(_FLIP_V @ record.placement @ _FLIP_V)[:2].tolist(),
            wrap=record.wrap,
        )

    def _picture(self, record: TextureRecord) -> Picture | None:
        name = PureWindowsPath(record.names[0]).name if record.names else "without a name"
        if record.content:
            if record.content not in self._embedded:
                with located(f"the embedded image {name}"):
                    self._embedded[record.content] = self._images.finite(decode_picture(record.content), name)
            return self._embedded[record.content]
        folder = self._path.parent
        places = [find_exported_file(folder, written) for written in record.names]
        places += [
            find_file(folder, f"{near}/{name}") for near in (".", f"{self._path.stem}.fbm", "textures")
        ]
        if found := next(filter(Path.is_file, places), None):
            return self._images.picture(found)
        omissions.add("a texture's file is missing, and is left out", name)
        return None
