"""Turns what a user gives as an image, a file or an array, into a checked array that cannot change."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError, printable, warn
from pathtracer.images.origins import Origin, derived, note_origin
from pathtracer.images.pixels import NOT_FINITE, Picture
from pathtracer.images.udim import read_tiled
from pathtracer.util.confinement import recording_files


def read_user_picture(path: str | os.PathLike) -> Picture:
    with recording_files() as files:
        picture, repaired = read_tiled(Path(path)).finite()
    warnings = (printable(f"{path}: {NOT_FINITE} ({repaired} in all)"),) * bool(repaired)
    for message in warnings:
        warn(message)
    note_origin(picture.pixels, Origin(tuple(files), warnings))
    return picture


def _colors(path: str | os.PathLike) -> np.ndarray:
    if (picture := read_user_picture(path)).layout:
        raise InputError("a sparse set of UDIM tiles can be used only in a material's texture")
    return derived(picture.colors(), picture.pixels)


def image_array(value: Any) -> np.ndarray:
    """Returns a file or an array as read-only (height, width, 1 to 4) uint8, uint16 or finite float32."""
    given = pixels = _colors(value) if isinstance(value, str | os.PathLike) else np.asarray(value)
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.size == 0:
        raise ValueError(f"should have shape (height, width[, 1 to 4]), got {pixels.shape}")
    if pixels.dtype.kind == "f":
        pixels = pixels.astype(np.float32, copy=False)
        if not np.isfinite(pixels).all():
            row, column, _ = np.argwhere(~np.isfinite(pixels))[0]
            raise ValueError(f"the pixel at column {column}, row {row} is not finite")
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"should be uint8, uint16 or floating point, got {pixels.dtype}")
    if pixels.flags.writeable:  # A read-only image can be shared by the textures that use it.
        pixels = pixels.copy()
        pixels.flags.writeable = False
    return derived(pixels, given)


def fitted(backdrop: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scales a backdrop to cover an image of `size`, and crops it about the centre."""
    from PIL import Image, ImageOps

    if backdrop.size == 3:
        return np.broadcast_to(backdrop.astype(np.float32), (*size[::-1], 3))
    planes = (Image.fromarray(backdrop[..., channel].astype(np.float32)) for channel in range(3))
    return np.dstack([np.asarray(ImageOps.fit(plane, size, Image.Resampling.BILINEAR)) for plane in planes])
