"""Blurs the environment once for each roughness, and once for diffuse light.

The blur is a sum over every texel, made quick by a Fourier transform along the rows. So it has no noise, however small
and bright a sun is.

Spherical harmonics are as in Ramamoorthi and Hanrahan, An Efficient Representation for Irradiance Environment Maps
(2001). By the addition theorem, to keep the bands up to some order and weigh them by the clamped cosine's is to
convolve the environment with that cosine's Legendre series, cut at the order. So no coefficient need be formed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial import Legendre

# These are the heights in texels of the levels for roughness 1/8, 2/8 and so on. Level 0 is the image itself.
_HEIGHTS = (160, 96, 64, 48, 32, 32, 32, 32)
_DIFFUSE_HEIGHT = 48
ROUGH_LEVELS = len(_HEIGHTS)


def band_limited_cosine(order: int) -> Legendre:
    """Gives the clamped cosine's Legendre series up to `order`. Order 2 is the usual nine coefficients."""
    moments = [(Legendre.basis(1) * Legendre.basis(band)).integ(lbnd=0)(1) for band in range(order + 1)]
    return Legendre((np.arange(order + 1) + 0.5) * moments)


def rough_levels(radiance: np.ndarray) -> list[np.ndarray]:
    """Gives the levels from roughness 1/8 to 1. Each texel is a mean of radiance, weighted by the lobe."""
    lobes = [partial(_specular_lobe, (level / ROUGH_LEVELS) ** 2) for level in range(1, ROUGH_LEVELS + 1)]
    small = {height: _resampled(radiance, height) for height in set(_HEIGHTS)}
    return [_convolved(small[height], lobe) for height, lobe in zip(_HEIGHTS, lobes, strict=True)]


def diffuse_level(radiance: np.ndarray, harmonics: int) -> np.ndarray:
    """Convolves with the exact cosine or, if `harmonics` is not 0, with its series up to that order."""
    lobe = band_limited_cosine(harmonics) if harmonics else partial(np.maximum, 0)
    return _convolved(_resampled(radiance, _DIFFUSE_HEIGHT), lobe)


def _specular_lobe(alpha: float, cosine: np.ndarray) -> np.ndarray:
    """Gives GGX's lobe as seen along the normal: D times Smith's masking. Karis weighs D by the cosine instead."""
    above = np.maximum(cosine, 0)
    masking = above / (above + np.sqrt(alpha**2 + (1 - alpha**2) * above**2))
    return masking / (1 - cosine + alpha**2 * (1 + cosine)) ** 2


def _resampled(radiance: np.ndarray, height: int) -> np.ndarray:
    """Gives the mean of the bilinear image over each new texel, weighted by solid angle."""
    rows = _averaging(radiance.shape[0], height, polar=True)
    columns = _averaging(radiance.shape[1], 2 * height)
    return columns @ np.tensordot(rows, radiance, 1)


def _averaging(old: int, new: int, polar: bool = False) -> np.ndarray:
    """Gives the matrix that resamples one axis. The polar axis is clamped at its ends, and the other wraps."""
    steps = 4 * -(-old // new)
    places = (np.arange(new * steps) + 0.5) / (new * steps)
    cells, blend = np.divmod(places * old - 0.5, 1)
    matrix = np.zeros((new, old), np.float32)
    areas = np.sin(np.pi * places) if polar else 1
    for cell, weight in ((cells.astype(int), 1 - blend), (cells.astype(int) + 1, blend)):
        source = cell.clip(0, old - 1) if polar else cell % old
        np.add.at(matrix, (np.arange(len(places)) // steps, source), weight * areas)
    return matrix / matrix.sum(axis=1, keepdims=True)


def _convolved(image: np.ndarray, lobe: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    height, width = image.shape[:2]
    polar = (np.arange(height) + 0.5) * np.pi / height
    turn = np.cos(np.arange(width) * 2 * np.pi / width)
    spectra = np.fft.rfft(image.astype(np.float64), axis=1)
    rows = []
    for angle in polar:
        cosines = np.cos(angle) * np.cos(polar)[:, None] + np.sin(angle) * np.sin(polar)[:, None] * turn
        weights = np.fft.rfft(lobe(cosines) * np.sin(polar)[:, None]).real
        rows.append(
            np.fft.irfft(np.einsum("rf,rfc->fc", weights, spectra), width, axis=0) / weights[:, 0].sum()
        )
    return np.maximum(rows, min(image.min(), 0)).astype(np.float32)
