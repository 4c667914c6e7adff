"""Measures how accurate an image is, and finds the pixels whose standard errors may be too low."""

import math
from collections.abc import Mapping

import numpy as np

from pathtracer.options.aovs import ALPHA, COLOR, SHADOW_CATCHER

DARK = 0.01  # This is added to a value that an error is divided by, so that black pixels do not dominate.
_VALUES_AT_ONCE = 2**20
_NEARBY = np.full(5, 1 / 5)
_UNSURE_BELOW = 0.2  # A variance below this fraction of the mean around it is not trusted.


def relative_error(rgb: np.ndarray, stderr: np.ndarray) -> float:
    """Returns the root mean square, over pixels and channels, of the standard error divided by the value plus DARK."""
    parts = np.array_split(np.arange(len(rgb)), max(1, min(len(rgb), rgb.size // _VALUES_AT_ONCE)))
    squares = sum(
        ((stderr[part] / (np.abs(rgb[part]) + DARK)).astype(np.float64) ** 2).sum() for part in parts
    )
    return float(np.sqrt(squares / rgb.size))


def image_error(layers: Mapping[str, np.ndarray], errors: Mapping[str, np.ndarray]) -> float:
    """Returns the relative error of the colour, with the error of alpha if a caught shadow lies in that."""
    error = relative_error(layers[COLOR], errors[COLOR])
    if errors.keys() >= {ALPHA, SHADOW_CATCHER}:
        error = math.hypot(error, np.sqrt(np.square(errors[ALPHA], dtype=float).mean()))
    return error


def nearby_mean(image: np.ndarray) -> np.ndarray:
    """Returns the mean of the 5x5 pixels around each pixel of a (height, width, channels) array."""
    from scipy.ndimage import (
        correlate1d,  # The running sum of `uniform_filter` would lose dark pixels to rounding.
    )

    return correlate1d(correlate1d(image, _NEARBY, axis=0), _NEARBY, axis=1)


def unsure_pixels(stderr: np.ndarray) -> np.ndarray:
    """Finds the pixels whose variance is unknown, or far below their neighbours'.

    A pixel that has missed its rare bright samples is too dark and has too low an error. Its neighbours caught some.
    """
    variance = np.square(stderr, dtype=float).sum(axis=2, keepdims=True)
    known = np.isfinite(variance)
    return (~known | (variance < _UNSURE_BELOW * nearby_mean(np.where(known, variance, 0))))[..., 0]
