"""How accurate an image is, and where its standard errors cannot be taken at their word."""

import numpy as np

DARK = 0.01  # added to a value wherever an error is taken relative to it
_VALUES_AT_ONCE = 2**20
_REACH, _UNSURE_BELOW = 2, 0.2


def relative_error(rgb: np.ndarray, stderr: np.ndarray) -> float:
    """The root mean square, over pixels and channels, of the standard error over the value plus DARK."""
    parts = np.array_split(np.arange(len(rgb)), max(1, min(len(rgb), rgb.size // _VALUES_AT_ONCE)))
    squares = sum(
        ((stderr[part] / (np.abs(rgb[part]) + DARK)).astype(np.float64) ** 2).sum() for part in parts
    )
    return float(np.sqrt(squares / rgb.size))


def nearby_mean(image: np.ndarray) -> np.ndarray:
    """Over the 5x5 around each pixel of a (height, width, channels) array."""
    for _ in range(2):
        padded = np.pad(image, ((_REACH, _REACH), (0, 0), (0, 0)), "symmetric")
        rows = [padded[offset : offset + len(image)] for offset in range(2 * _REACH + 1)]
        image = (sum(rows[1:], rows[0]) / len(rows)).swapaxes(0, 1)
    return image


def unsure_pixels(stderr: np.ndarray) -> np.ndarray:
    """A pixel that missed its rare bright samples is too dark and too sure. Its neighbours caught some."""
    variance = np.square(stderr, dtype=float).sum(axis=2, keepdims=True)
    known = np.isfinite(variance)
    return (~known | (variance < _UNSURE_BELOW * nearby_mean(np.where(known, variance, 0))))[..., 0]
