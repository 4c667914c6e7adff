"""Finds and reads the UDIM tiles that a name stands for."""

import re
from collections.abc import Callable
from pathlib import Path, PurePath
from unicodedata import normalize

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.images.atlas import Atlas
from pathtracer.images.color import full_scale
from pathtracer.images.pixels import MAX_PIXELS, Picture, read_picture
from pathtracer.util.files import encoding_hint

_TOKEN = re.compile("<UDIM>", re.IGNORECASE)
_MAX_WASTE = 2**20  # Joining the tiles may add at most this many texels.


def read_tiled(path: Path, as_viewed: bool = True) -> Picture:
    """Reads a plain file, or the tiles whose names have a number in place of `<UDIM>`. Gaps between them are black."""
    if not is_tiled(path):
        return read_picture(path, as_viewed)
    with located(path):
        names = [file.name for file in path.parent.iterdir()]
    return read_tiles(path, names, lambda name: read_picture(path.parent / name, as_viewed))


def is_tiled(path: PurePath) -> bool:
    return bool(_TOKEN.search(path.name))


def read_tiles(path: PurePath, names: list[str], read: Callable[[str], Picture]) -> Picture:
    """Finds the tiles among `names`, which are those of the files beside `path`."""
    before, after = map(re.escape, _TOKEN.split(normalize("NFC", path.name), 1))
    pattern = re.compile(rf"{before}(1(?!000)\d{{3}}){after}", re.IGNORECASE)
    numbered = {int(match[1]): name for name in names if (match := pattern.fullmatch(normalize("NFC", name)))}
    if not numbered:
        with located(str(path)):
            raise InputError(f"there is no such tile{encoding_hint(Path(path))}")
    tiles, texels = {}, 0
    for number, name in sorted(numbered.items()):
        tiles[number] = read(name)
        height, width = tiles[number].pixels.shape[:2]
        with located(str(path)):
            if (texels := texels + width * height) > MAX_PIXELS:
                raise InputError(f"the tiles together are above the limit of {MAX_PIXELS:,} pixels")
    with located(str(path)):
        return _joined(_in_a_row(tiles))


def _in_a_row(tiles: dict[int, Picture]) -> Picture:
    """Stores the tiles as `Atlas` describes. It empties `tiles`, so that their texels are not held twice."""
    kinds = {(tile.pixels.dtype, tile.pixels.shape[2] > 2) for tile in tiles.values()}
    if len(kinds) > 1:
        raise InputError("the tiles should all have the same bit depth, and all be grey or all in colour")
    if len(spaces := {(tile.primaries, tile.encoding) for tile in tiles.values()}) > 1:
        raise InputError("the tiles should all have the same primaries and transfer curve")
    ((primaries, encoding),) = spaces
    ((dtype, _),) = kinds
    layout = tuple((number, tile.pixels.shape[1], len(tile.pixels)) for number, tile in tiles.items())
    atlas = Atlas(layout)
    premultiplied = any(tile.premultiplied for tile in tiles.values())
    stored = np.zeros((1, atlas.stored_texels, max(tile.pixels.shape[2] for tile in tiles.values())), dtype)
    for number, _, _ in layout:
        up, column = divmod(number - 1001, 10)
        pixels, target = tiles.pop(number).pixels, atlas.tile(stored, -1 - up, column)
        target[..., : pixels.shape[2]] = pixels
        target[..., pixels.shape[2] :] = full_scale(dtype)  # A tile without alpha is opaque.
    if atlas.cells[..., 0].all():  # Without a gap, the black texel would falsify the image's least value.
        stored[0, 0] = stored[0, 1]
    stored.flags.writeable = False
    return Picture(stored, premultiplied, atlas.grid, primaries, layout, encoding)


def _joined(picture: Picture) -> Picture:
    """Makes one plain image of the tiles if that wastes little memory, since it is faster to look up."""
    atlas = Atlas(picture.layout)
    width, height = atlas.size
    if width * height > atlas.stored_texels + _MAX_WASTE:
        return picture
    pixels, top = np.empty((height, width, picture.pixels.shape[2]), picture.pixels.dtype), 0
    for band in atlas.bands(picture.pixels):
        pixels[top : top + len(band)] = band
        top += len(band)
    pixels.flags.writeable = False
    return picture._replace(pixels=pixels, layout=())
