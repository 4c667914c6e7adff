"""Writes lossless WebP files, and reads back the labels in their EXIF data."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pathtracer.errors import InputError

_MAX_SIDE = 16383
_DESCRIPTION = 0x010E  # This is EXIF's tag ImageDescription.


def check_webp_size(size: Sequence[int]) -> None:
    if max(size) > _MAX_SIDE:
        raise InputError(f"a WebP image has at most {_MAX_SIDE} pixels a side")


def webp_bytes(pixels: np.ndarray, labels: list[str]) -> bytes:
    from PIL import Image

    check_webp_size(pixels.shape[:2])
    exif, encoded = Image.Exif(), io.BytesIO()
    exif[_DESCRIPTION] = " ".join(labels)
    Image.fromarray(pixels).save(
        encoded, format="WEBP", lossless=True, exact=True, exif=exif if labels else b""
    )
    return encoded.getvalue()


def webp_labels(path: Path) -> list[str]:
    from PIL import Image

    with contextlib.suppress(OSError), Image.open(path, formats=["WEBP"]) as file:
        return str(file.getexif().get(_DESCRIPTION, "")).split()
    return []
