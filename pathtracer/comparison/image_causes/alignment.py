"""How two images line up, judged by their edges, which a difference in lighting mostly leaves in place."""

import itertools

import numpy as np
from scipy import ndimage

from pathtracer.comparison.image_causes.mistakes import Mistakes, Subject

_SIDE = 512
_LEAST_LIKENESS = 0.3
_LEAD = 1.2  # small, because a room is nearly its own mirror image


def evident_flips(subject: Subject) -> Mistakes:
    """The flips that match the edges well, and clearly better than any others do; else none."""
    ours, theirs = _edges(subject.source.rgb), _edges(subject.target.rgb)
    choices = [Mistakes(flip_y=y, flip_x=x) for y, x in itertools.product((False, True), repeat=2)]
    likeness = {flips: float((_flipped(ours, flips) * theirs).sum()) for flips in choices}
    *_, second, best = sorted(choices, key=likeness.__getitem__)
    return best if likeness[best] > max(_LEAST_LIKENESS, _LEAD * likeness[second]) else Mistakes()


def whole_pixel_shift(subject: Subject, flips: Mistakes) -> tuple[float, float]:
    """By phase correlation (Kuglin and Hines, 1975) of the images' middles, half whitened."""
    ours, theirs = _middle(_flipped(subject.source.rgb, flips)), _middle(subject.target.rgb)
    product = np.fft.rfft2(theirs) * np.fft.rfft2(ours).conj()
    correlation = np.fft.irfft2(product / np.sqrt(np.abs(product) + 1e-30), ours.shape)
    peak, sides = np.array(np.unravel_index(np.argmax(correlation), ours.shape)), np.array(ours.shape)
    y, x = ((peak + sides // 2) % sides - sides // 2).tolist()
    return (x, y) if abs(x) <= sides[1] / 4 and abs(y) <= sides[0] / 4 else (0, 0)


def _flipped(values: np.ndarray, flips: Mistakes) -> np.ndarray:
    return values[:: -1 if flips.flip_y else 1, :: -1 if flips.flip_x else 1]


def _log_brightness(rgb: np.ndarray) -> np.ndarray:
    grey = np.abs(rgb).sum(axis=2)
    return np.log(grey + 0.1 * grey.mean() + 1e-30)


def _edges(rgb: np.ndarray) -> np.ndarray:
    """Of unit length, so that the product of two is their correlation."""
    edges = ndimage.gaussian_laplace(_log_brightness(rgb), max(1, max(rgb.shape) / _SIDE))
    edges -= edges.mean()
    return edges / (np.linalg.norm(edges) + 1e-9)


def _middle(rgb: np.ndarray) -> np.ndarray:
    top, left = (max(0, side - _SIDE) // 2 for side in rgb.shape[:2])
    level = _log_brightness(rgb[top : top + _SIDE, left : left + _SIDE])
    return (level - level.mean()) * np.outer(*map(np.hanning, level.shape))
