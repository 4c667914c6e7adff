"""Packs textures, each image once. Mipmaps are averaged as linear values, and stored at the image's own depth."""

import functools
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from pathtracer.compute.records import Heap, word_offset, words_of
from pathtracer.images.atlas import Atlas
from pathtracer.images.color import full_scale, linear_to_srgb, srgb_to_linear
from pathtracer.packed.layout import IMAGE, TEXTURE
from pathtracer.packed.pack_patterns import ORIGIN, Centre, Program
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.parameter import Parameter
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.texture import BaseTexture, Texture, Wrap

WRAPS = get_args(Wrap)
_MOST = 1e12


@functools.cache
def _placeholder() -> Texture:
    """Gives the image in a pattern's record, which lets code that edits or reads any record work on that one too."""
    return Texture(np.zeros((1, 1), np.float32))


def smaller_levels(rgba: np.ndarray, srgb: bool) -> Iterator[np.ndarray]:
    """Yields the mipmaps. Each is half the size of the one before, rounded down, until one texel is left."""
    top = full_scale(rgba.dtype)
    values = rgba / np.float32(top)
    if srgb and top == 1:
        values[..., :3] = srgb_to_linear(rgba[..., :3])
    elif srgb:
        values[..., :3] = srgb_to_linear(np.arange(top + 1) / top).astype(np.float32)[rgba[..., :3]]
    while values.shape[:2] != (1, 1):
        values = _halve(_halve(values).swapaxes(0, 1)).swapaxes(0, 1)
        stored = np.dstack([linear_to_srgb(values[..., :3]), values[..., 3]]) if srgb else values
        yield (stored if top == 1 else np.rint(stored * top)).astype(rgba.dtype, order="C")


def _halve(rows: np.ndarray) -> np.ndarray:
    """Halves the rows by a box filter. If their number is odd, each new row covers a little more than two."""
    half = len(rows) // 2
    if half == 0:
        return rows
    if len(rows) % 2 == 0:
        return (rows[::2] + rows[1::2]) / 2
    index = np.arange(half, dtype=np.float32)[:, None, None]
    return ((half - index) * rows[:-1:2] + half * rows[1::2] + (index + 1) * rows[2::2]) / len(rows)


class TexturePacker:
    """Makes TEXTURE records. The array of texels starts with each byte's value, first linear and then as sRGB."""

    def __init__(self, heap: Heap, parameters: np.dtype, mipmaps: bool) -> None:
        self._parameters = parameters
        self._heap, self._wants_mipmaps = heap, mipmaps
        codes = np.arange(256) / 255
        self.texels = Heap(first=np.append(codes, srgb_to_linear(codes)).astype(np.float32))
        self._images: dict[int, np.ndarray] = {}
        self._cells: dict[int, np.ndarray] = {}
        self._mipmaps: dict[tuple[int, bool], tuple[int, int]] = {}

    def parameter(self, texture: BaseTexture, name: str, mark: Parameter, centre: Centre = ORIGIN) -> Any:
        """`centre` is the point of object space that the mesh's packed positions are relative to."""
        if isinstance(texture, Pattern):
            return self._pattern(texture, name, mark, centre)
        assert isinstance(texture, Texture)
        image = texture.image
        srgb = texture.is_srgb(mark.is_color)
        if id(image) not in self._images:
            self._images[id(image)] = (
                self._add_tiles(texture) if texture.tiles else self._add_image(texture.rgba())
            )
        record = np.zeros((), TEXTURE)
        record["image"] = self._images[id(image)]
        record["depth"] = image.itemsize
        record["srgb"] = srgb
        if self._wants_mipmaps:
            if (id(image), srgb) not in self._mipmaps:
                self._mipmaps[id(image), srgb] = self._add_mipmaps(texture, srgb)
            record["mipmaps"], record["last_level"] = self._mipmaps[id(image), srgb]
        record["wrap"] = [WRAPS.index(mode) for mode in texture.wrap]
        record["nearest"] = texture.filter == "nearest"
        record["uv_set"] = texture.uv_set
        record["uv_columns"] = np.transpose(texture.uv_transform)
        record["target"] = word_offset(self._parameters, name)
        record["width"] = mark.width
        record["channels"] = (0, 1, 2) if texture.channel is None else "rgba".index(texture.channel)
        record["scale"], record["bias"] = texture.scale, texture.offset
        record["low"], record["high"] = mark.low, mark.high
        return record

    def direction(self, texture: Texture, name: str, strength: float = 1) -> Any:
        """Makes the record of a map whose values from 0 to 1 stand for -1 to 1. `strength` multiplies x and y."""
        record = self.parameter(texture, name, Parameter(self._parameters[name].shape[0], -_MOST, _MOST))
        gain = np.array([strength, strength, 1])
        record["scale"], record["bias"] = 2 * gain * texture.scale, gain * (2 * record["bias"] - 1)
        return record

    def slopes(self, texture: BaseTexture, strength: float, centre: Centre = ORIGIN) -> list[Any]:
        """Makes two records, for the slopes of the bilinear surface through a bump map along each axis of its image.

        Those of a pattern give its rises along the triangle's two edges.
        """
        heights = self.parameter(texture, "slope", Parameter(1, -_MOST, _MOST), centre)
        records = [heights, heights.copy()]
        for axis, record in enumerate(records):
            record["derivative"][axis], record["target"] = True, record["target"] + axis
            record["scale"] = record["scale"] * strength
            record["bias"] = 0
            record["nearest"] = False
        return records

    def _pattern(self, pattern: Pattern, name: str, mark: Parameter, centre: Centre) -> Any:
        def add_image(texture: Texture, gives_color: bool) -> list[int]:
            records = [self.parameter(texture, name, Parameter(3, -MAX_RADIANCE, MAX_RADIANCE, gives_color))]
            if name == "slope":
                records[0]["nearest"] = False
                records += self.slopes(texture, 1)
            return list(map(self._heap.add, records))

        steps = Program(self._heap, add_image, centre).steps(pattern, mark.is_color)
        record = self.parameter(_placeholder(), name, mark)
        record["steps"], record["step_count"] = self._heap.add(steps), len(steps)
        record["uses_object_space"] = pattern.uses_object_space
        return record

    def _add_image(self, rgba: np.ndarray) -> np.ndarray:
        return np.array((self.texels.add(words_of(rgba)), rgba.shape[1::-1], 0), IMAGE)

    def _add_tiles(self, texture: Texture) -> np.ndarray:
        atlas = Atlas(texture.tiles)
        cells = self._cells[id(texture.image)] = np.zeros(atlas.grid[::-1], IMAGE)
        first = self.texels.add(words_of(texture.rgba()))
        cells["texels"] = first + atlas.cells[..., 0] * texture.image.itemsize
        cells["size"] = atlas.cells[..., 1:]
        return self._add_atlas(cells, np.array(atlas.cell_size))

    def _add_atlas(self, cells: np.ndarray, cell_size: np.ndarray) -> np.ndarray:
        return np.array((self._heap.add(cells), cell_size * cells.shape[::-1], cell_size), IMAGE)

    def _add_smaller_atlases(self, texture: Texture, srgb: bool) -> Iterator[np.ndarray]:
        """Adds the mipmaps of a set of tiles.

        Each tile is halved by itself, whenever it is larger than its cell. Cells of one texel then make a plain image.
        """
        atlas, stored, cells = Atlas(texture.tiles), texture.rgba(), self._cells[id(texture.image)]
        tiles = {place: atlas.tile(stored, *place) for place in np.ndindex(cells.shape)}
        smaller = {place: smaller_levels(tile, srgb) for place, tile in tiles.items()}
        cell_size = np.array(atlas.cell_size)
        while cell_size.max() > 1:
            cell_size, cells = np.maximum(cell_size // 2, 1), cells.copy()
            for place, tile in tiles.items():
                if (tile.shape[1::-1] > cell_size).any():
                    tiles[place] = next(smaller[place])
                    cells[place] = self._add_image(tiles[place])
            yield self._add_atlas(cells, cell_size)
        means = np.reshape(list(tiles.values()), (*cells.shape, 4))
        yield from map(self._add_image, smaller_levels(means, srgb))

    def _add_levels(self, texture: Texture, srgb: bool) -> np.ndarray:
        """Adds the texels of the mipmaps, and returns the IMAGE of each level from the full size on."""
        if texture.tiles:
            smaller = self._add_smaller_atlases(texture, srgb)
        else:
            smaller = map(self._add_image, smaller_levels(texture.rgba(), srgb))
        return np.array([self._images[id(texture.image)], *smaller], IMAGE)

    def _add_mipmaps(self, texture: Texture, srgb: bool) -> tuple[int, int]:
        """Returns a TEXTURE's `mipmaps` and `last_level`."""
        levels = self._add_levels(texture, srgb)
        return self._heap.add(levels), len(levels) - 1
