"""Writes PNG files, and reads back the labels in their text chunks."""

import contextlib
import io
from pathlib import Path

import numpy as np


def png_bytes(pixels: np.ndarray, labels: list[str]) -> bytes:
    """Encodes 8-bit sRGB, with straight alpha if there are four channels. A label is a text chunk that says `true`."""
    from PIL import Image, PngImagePlugin

    chunks = PngImagePlugin.PngInfo()
    encoded = io.BytesIO()
    chunks.add(b"sRGB", b"\0")
    for label in labels:
        chunks.add_text(label, "true")
    Image.fromarray(pixels).save(encoded, format="PNG", pnginfo=chunks)
    return encoded.getvalue()


def data_png_bytes(levels: np.ndarray) -> bytes:
    """Encodes 8-bit RGB, or 8-bit or 16-bit grey, without naming a colour space."""
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(levels).save(encoded, format="PNG", compress_level=1)
    return encoded.getvalue()


def png_labels(path: Path) -> list[str]:
    from PIL.PngImagePlugin import PngImageFile

    with contextlib.suppress(SyntaxError), PngImageFile(path) as file:  # Another format may have this suffix.
        return [str(key) for key, text in file.info.items() if text == "true"]
    return []
