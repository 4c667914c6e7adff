"""What the camera sees in place of the environment."""

from contextlib import suppress
from typing import Any

import numpy as np

from pathtracer.images.color import srgb_to_linear
from pathtracer.scene.lights.environment import Environment


def as_backdrop(value: Any) -> np.ndarray | None:
    """A linear RGB image from a value, a colour, a CSS colour such as "white" or "#f0e8d8", a file or an array."""
    if value is None:
        return None
    if isinstance(value, str):
        value = css_color(value) or value
    pixels = Environment(value).radiance
    if pixels.min() < 0:
        raise ValueError("should not be negative")
    return pixels


def css_color(text: str) -> list[float] | None:
    from PIL import ImageColor

    with suppress(ValueError):
        return srgb_to_linear(np.divide(ImageColor.getrgb(text.strip())[:3], 255)).tolist()
    return None


def fitted(backdrop: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scaled to cover an image of that size, and cut to it about the centre."""
    from PIL import Image, ImageOps

    if backdrop.size == 3:
        return np.broadcast_to(backdrop.astype(np.float32), (*size[::-1], 3))
    planes = (Image.fromarray(backdrop[..., channel].astype(np.float32)) for channel in range(3))
    return np.dstack([np.asarray(ImageOps.fit(plane, size, Image.Resampling.BILINEAR)) for plane in planes])
