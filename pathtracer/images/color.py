"""Converts colours between linear Rec. 709 and their encodings. The sRGB curve is that of IEC 61966-2-1."""

from contextlib import suppress

import numpy as np

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


def srgb_to_linear(encoded: np.ndarray) -> np.ndarray:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def in_gamut(rgb: np.ndarray, most: float | None = None) -> np.ndarray:
    """Clips each channel of a converted colour at 0, and at `most` if that is given."""
    return np.nan_to_num(rgb).clip(0, most)


def full_scale(dtype: np.dtype) -> int:
    """Returns the value that stands for 1 in pixels of this type."""
    return int(np.iinfo(dtype).max) if dtype.kind == "u" else 1


def css_color(text: str) -> list[float] | None:
    from PIL import ImageColor

    with suppress(ValueError):
        return srgb_to_linear(np.divide(ImageColor.getrgb(text.strip())[:3], 255)).tolist()
    return None
