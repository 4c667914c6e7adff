"""UDIM tiles, joined into one image. Tile 1001 + u + 10 v covers that unit square of the texture coordinates."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.scene.pixels import Picture, check_size, read_picture

_TOKEN = re.compile("<UDIM>", re.IGNORECASE)


def read_tiled(path: Path) -> Picture:
    """A plain file, or the tiles whose names have their number in place of `<UDIM>`. A gap between tiles is black."""
    if not _TOKEN.search(path.name):
        return read_picture(path)
    before, after = map(re.escape, _TOKEN.split(normalize("NFC", path.name), 1))
    pattern = re.compile(rf"{before}(1(?!000)\d{{3}}){after}", re.IGNORECASE)
    with located(path):
        numbered = {
            int(match[1]): file
            for file in path.parent.iterdir()
            if (match := pattern.fullmatch(normalize("NFC", file.name)))
        }
        if not numbered:
            raise InputError("there is no such tile")
    tiles = {divmod(number - 1001, 10): read_picture(file) for number, file in numbered.items()}
    with located(path):
        return _joined(tiles)


def _joined(tiles: dict[tuple[int, int], Picture]) -> Picture:
    """The keys are the row, from the bottom, and the column. Smaller tiles have their texels repeated."""
    kinds = {(tile.pixels.dtype, tile.pixels.shape[2] > 2) for tile in tiles.values()}
    if len(kinds) > 1:
        raise InputError("the tiles should all have the same bit depth, and all be grey or all in colour")
    ((dtype, _),) = kinds
    channels = max(tile.pixels.shape[2] for tile in tiles.values())
    rows, columns = (np.max(list(tiles), axis=0) + 1).tolist()
    height, width = np.max([tile.pixels.shape[:2] for tile in tiles.values()], axis=0).tolist()
    check_size(columns * width, rows * height)
    atlas = np.zeros((rows, height, columns, width, channels), dtype)
    for (row, column), tile in tiles.items():
        nearest = [
            ((np.arange(size) + 0.5) * own / size).astype(int)
            for size, own in zip((height, width), tile.pixels.shape, strict=False)
        ]
        square = atlas[rows - 1 - row, :, column]
        square[..., -1] = 1 if dtype.kind == "f" else np.iinfo(dtype).max  # a tile with no alpha is opaque
        square[..., : tile.pixels.shape[2]] = tile.pixels[np.ix_(*nearest)]
    atlas.flags.writeable = False
    premultiplied = any(tile.premultiplied for tile in tiles.values())
    return Picture(atlas.reshape(rows * height, columns * width, channels), premultiplied, (columns, rows))
