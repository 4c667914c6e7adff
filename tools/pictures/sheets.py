"""Labelled tiles, laid out in rows and saved as small files."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

import pathtracer as pt
from pathtracer.film.tonemap import to_display
from tools.manual import DOCS

FOLDER = DOCS / "pictures"
_LABEL_HEIGHT, _GAP = 18, 4


def picture(values: np.ndarray) -> Image.Image:
    """Of grey or colour values from 0 to 1."""
    return Image.fromarray(np.rint(255 * values.clip(0, 1)).astype(np.uint8)).convert("RGB")


def shown(image: pt.Image, exposure: float = 0, tonemap: str = "pbr-neutral") -> Image.Image:
    return picture(to_display(image.aovs.get("denoised", image.rgb), exposure, tonemap))


def labelled(label: str, tile: Image.Image) -> Image.Image:
    result = Image.new("RGB", (tile.width, tile.height + _LABEL_HEIGHT), "white")
    result.paste(tile, (0, _LABEL_HEIGHT))
    draw = ImageDraw.Draw(result)
    size = min(12, int(12 * (tile.width - 8) / draw.textlength(label, font_size=12)))
    draw.text((1, 2), label, fill="black", font_size=size)
    return result


def save(name: str, tiles: Sequence[Image.Image], columns: int | None = None, quality: int = 82) -> None:
    """The tiles are of one size."""
    (width, height), columns = np.add(tiles[0].size, _GAP), columns or len(tiles)
    rows = -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * width - _GAP, rows * height - _GAP), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * width, index // columns * height))
    sheet.save(FOLDER / f"{name}.webp", quality=quality, method=6)
