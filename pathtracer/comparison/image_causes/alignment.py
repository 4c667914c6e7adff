"""Finds how two images line up from their edges, which a difference in lighting mostly leaves in place."""

import itertools

import numpy as np
from scipy import ndimage

from pathtracer.comparison.image_causes.mistakes import Mistakes, Subject

_SIDE = 512
_LEAST_LIKENESS = 0.3
# The best flips must match this many times as well as the next. It is little, since a room is nearly its own mirror
# image.
_LEAD = 1.2


def evident_flips(subject: Subject) -> Mistakes:
    """Gives the flips that match the edges well, and clearly better than any others do. There may be none."""
    ours, theirs = _edges(subject.source.rgb), _edges(subject.target.rgb)
    choices = [Mistakes(flip_y=y, flip_x=x) for y, x in itertools.product((False, True), repeat=2)]
    likeness = {flips: float((flips.flipped(ours) * theirs).sum()) for flips in choices}
    *_, second, best = sorted(choices, key=likeness.__getitem__)
    return best if likeness[best] > max(_LEAST_LIKENESS, _LEAD * likeness[second]) else Mistakes()


def whole_pixel_shift(subject: Subject, flips: Mistakes) -> tuple[float, float]:
    """Finds the shift by phase correlation (Kuglin and Hines, 1975) of the images' middles, half whitened."""
    ours, theirs = _middle(flips.flipped(subject.source.rgb)), _middle(subject.target.rgb)
    product = np.fft.rfft2(theirs) * np.fft.rfft2(ours).conj()
    correlation = np.fft.irfft2(product / np.sqrt(np.abs(product) + 1e-30), ours.shape)
    peak, sides = np.array(np.unravel_index(np.argmax(correlation), ours.shape)), np.array(ours.shape)
    y, x = ((peak + sides // 2) % sides - sides // 2).tolist()
    return (x, y) if abs(x) <= sides[1] / 4 and abs(y) <= sides[0] / 4 else (0, 0)


def _log_brightness(rgb: np.ndarray) -> np.ndarray:
    grey = np.abs(rgb).sum(axis=2)
    return np.log(grey + 0.1 * grey.mean() + 1e-30)


def _edges(rgb: np.ndarray) -> np.ndarray:
    """Gives the edges with a mean of 0 and a length of 1, so that a dot product is their correlation."""
    edges = ndimage.gaussian_laplace(_log_brightness(rgb), max(1, max(rgb.shape) / _SIDE))
    edges -= edges.mean()
    return edges / (np.linalg.norm(edges) + 1e-9)


def _middle(rgb: np.ndarray) -> np.ndarray:
    top, left = (max(0, side - _SIDE) // 2 for side in rgb.shape[:2])
    level = _log_brightness(rgb[top : top + _SIDE, left : left + _SIDE])
    return (level - level.mean()) * np.outer(*map(np.hanning, level.shape))
