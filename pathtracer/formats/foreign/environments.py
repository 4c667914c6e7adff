"""Resamples other renderers' layouts of an environment to ours."""

import numpy as np

from pathtracer.errors import InputError
from pathtracer.images.color import LUMINANCE

_MAX_DOUBLED_ROWS = 1024
_SUPERSAMPLING = (0.25, 0.75)


def from_rows_on_poles(image: np.ndarray) -> np.ndarray:
    """Mitsuba's first and last rows lie on the poles, and ours half a row from them."""
    gaps = len(image) - 1
    if not gaps:
        return image
    rows = gaps * (max(2, 256 // gaps) if gaps <= _MAX_DOUBLED_ROWS else 1)
    above, blend = np.divmod((np.arange(rows) + 0.5) * gaps / rows, 1)
    upper = above.astype(int)
    blend = blend.astype(np.float32)[:, None, None]
    return image[upper] * (1 - blend) + image[upper + 1] * blend


def from_equal_area(image: np.ndarray) -> np.ndarray:
    """Resamples pbrt's octahedral square (Clarberg 2008). The result's X, Y and Z lie along its X, Z and -Y."""
    rows = max(len(image), 64)
    result = np.zeros((rows, 2 * rows, 3), np.float32)
    around = (np.add.outer(np.arange(2 * rows), _SUPERSAMPLING) / rows - 1) * np.pi
    for row in range(rows):
        polar = (row + np.array(_SUPERSAMPLING))[:, None, None] * np.pi / rows
        result[row] = equal_area_texels(image, np.cos(polar), -around).mean(axis=(0, 2))
    return result


def equal_area_texels(image: np.ndarray, z: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """Looks up the nearest texels of pbrt's square, in the directions with that `z` and that `azimuth` about Z."""
    if image.shape[0] != image.shape[1]:
        raise InputError(
            "is not square, as pbrt's equal-area maps are; convert it with `imgtool makeequiarea`"
        )
    place = (_on_square(z, azimuth) * len(image)).astype(int).clip(0, len(image) - 1)
    return image[place[1], place[0]]


def upper_illuminance(image: np.ndarray) -> float:
    """Returns the illuminance on a surface that faces the top of a latitude-longitude image."""
    edges = np.minimum(np.linspace(0, np.pi, len(image) + 1), np.pi / 2)
    return float(np.pi * np.diff(np.sin(edges) ** 2) @ (image.mean(axis=1) @ LUMINANCE))


def _on_square(z: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    x = np.cos(azimuth)
    y = np.sin(azimuth)
    radius = np.sqrt(1 - np.abs(z))
    v = radius * np.arctan2(np.abs(y), np.abs(x)) * (2 / np.pi)
    u = radius - v
    u, v = np.where(z < 0, 1 - v, u), np.where(z < 0, 1 - u, v)
    return 0.5 + 0.5 * np.array([np.copysign(u, x), np.copysign(v, y)])
