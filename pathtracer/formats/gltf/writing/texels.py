"""Encodes a texture in any form as the texels that a slot of a glTF material holds."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pathtracer.images.color import linear_to_srgb
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.texture import Texture

_EXACT = 1e-6


class Slot(NamedTuple):
    """Says where a parameter goes in an RGBA image, how large its factor may be, and the widest texel allowed."""

    channels: tuple[int, ...]
    is_color: bool = False
    high: float = 1.0
    has_factor: bool = True
    depth: type[np.unsignedinteger] = np.uint16


RED, GREEN, BLUE, ALPHA = (Slot((channel,)) for channel in range(4))
COLOR = Slot((0, 1, 2), is_color=True, depth=np.uint8)  # glTF demands 8 bits of colour images.
OPACITY = ALPHA._replace(depth=np.uint8)
UNBOUNDED_COLOR = COLOR._replace(high=MAX_RADIANCE)
NORMAL = Slot((0, 1, 2), has_factor=False)


class Texels(NamedTuple):
    """`codes` are (height, width, channels) integers. `change` says how they differ from the texture."""

    codes: np.ndarray
    factor: np.ndarray
    change: str = ""


def texels_for(texture: Texture, slot: Slot) -> Texels:
    """Keeps the texture's own integers if the slot reads them in the same way, and else encodes its values anew."""
    width = len(slot.channels)
    scale = np.array(texture.scale[:width])
    is_srgb = texture.is_srgb(slot.is_color) and texture.channel != "a"
    fits = (scale <= slot.high).all() if slot.has_factor else (scale == 1).all()
    fits &= (scale >= 0).all() and not any(texture.offset)
    if texture.image.dtype in (np.uint8, slot.depth) and is_srgb == slot.is_color and fits:
        picked = [0, 1, 2] if texture.channel is None else ["rgba".index(texture.channel)] * 3
        return Texels(texture.rgba()[:, :, picked[:width]], scale)
    return encoded(values_for(texture, slot), slot)


def values_for(texture: Texture, slot: Slot) -> np.ndarray:
    values = texture.values(slot.is_color).reshape(*texture.image.shape[:2], 3)
    return values[:, :, : len(slot.channels)].astype(np.float64)


def encoded(values: np.ndarray, slot: Slot) -> Texels:
    """Encodes colour as sRGB and data linearly. If the slot has a factor, that takes the largest value."""
    clamped = values.clip(0, slot.high)
    factor = clamped.max(axis=(0, 1)) if slot.has_factor else np.ones(values.shape[2])
    fractions = clamped / np.where(factor > 0, factor, 1)
    white = np.iinfo(slot.depth).max
    levels = (linear_to_srgb(fractions) if slot.is_color else fractions) * white
    changes = {
        "clamped to its range": np.abs(clamped - values).max() > _EXACT,
        f"rounded to {np.iinfo(slot.depth).bits} bits": np.abs(levels - levels.round()).max()
        > _EXACT * white,
    }
    return Texels(levels.round().astype(slot.depth), factor, " and ".join(filter(changes.get, changes)))


def resampled(values: np.ndarray, source: Texture, target: Texture, shape: tuple[int, int]) -> np.ndarray:
    """Samples the `values` of `source` at the texel centres of an image of `shape` that is mapped as `target` is."""
    rows, columns = np.indices(shape) + 0.5
    centres = np.stack([columns / shape[1], rows / shape[0], np.ones(shape)])
    mapping = source.uv_transform @ np.linalg.pinv(np.vstack([target.uv_transform, (0, 0, 1)]))
    u, v = map(_wrapped, np.tensordot(mapping, centres, 1), source.wrap)
    places = v * values.shape[0] - 0.5, u * values.shape[1] - 0.5
    order = int(source.filter == "bilinear")
    planes = np.moveaxis(values, 2, 0)
    return np.dstack(
        [ndimage.map_coordinates(plane, places, order=order, mode="nearest") for plane in planes]
    )


def _wrapped(coordinate: np.ndarray, mode: str) -> np.ndarray:
    if mode == "mirror":
        return 1 - np.abs(coordinate % 2 - 1)
    return coordinate % 1 if mode == "repeat" else coordinate
