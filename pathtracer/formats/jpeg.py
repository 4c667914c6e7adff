"""Writes JPEG files, and reads back the labels in their comments."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

_QUALITY = 95


def jpeg_bytes(pixels: np.ndarray, labels: list[str]) -> bytes:
    """JPEG has no alpha, so the picture is laid over white."""
    from PIL import Image

    encoded = io.BytesIO()
    over_white(Image.fromarray(pixels)).save(
        encoded, format="JPEG", quality=_QUALITY, subsampling=0, comment=" ".join(labels)
    )
    return encoded.getvalue()


def over_white(picture: Any) -> Any:
    from PIL import Image

    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def jpeg_labels(path: Path) -> list[str]:
    from PIL import Image

    with contextlib.suppress(OSError), Image.open(path, formats=["JPEG"]) as file:
        return file.info.get("comment", b"").decode(errors="replace").split()
    return []
