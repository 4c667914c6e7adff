"""Finds small patches of surface that direct light makes far brighter than the rest, such as a sunlit spot on a floor.

A cell's table of directions blurs such a patch, since each point of the cell sees it elsewhere. A rectangle in
space has no such parallax (compare Rath, Yazici and Slusallek, Focal Path Guiding, 2023).
"""

import numpy as np

from pathtracer.pilot.cells import split_points
from pathtracer.sampling.patches import PATCH, PATCHES, densities

_LEAST_POINTS_PER_PATCH, _FITTED_POINTS = 8, 2048
_OUTLIERS = 0.01  # This fraction of a patch's light may lie beyond each of its sides.
_LEAST_PDF = 3  # Below this pdf, in 1/sr, a table of directions does as well as a patch.
_ANGLES = np.linspace(0, np.pi / 2, 12, endpoint=False)


def fit_patches(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fits PATCH records around bright points. Each row of `keys` is a position and a normal."""
    if len(keys) < _LEAST_POINTS_PER_PATCH:
        return np.zeros(0, PATCH)
    cdf = np.cumsum(weights)
    drawn = np.searchsorted(cdf, (np.arange(_FITTED_POINTS) + 0.5) / _FITTED_POINTS * cdf[-1])
    _, groups = split_points(keys[drawn], min(len(keys) // _LEAST_POINTS_PER_PATCH, PATCHES).bit_length() - 1)
    members = [drawn[groups == group] for group in np.unique(groups)]
    rectangles = [_rectangle(keys[rows, :3], len(np.unique(rows))) for rows in members]
    return np.array([rectangle for rectangle in rectangles if rectangle], PATCH)


def _rectangle(points: np.ndarray, distinct: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float] | None:
    """Fits the smallest rectangle to the points, widened by their spacing. Returns None if they span no area."""
    centre = points.mean(axis=0, dtype=float)
    normal, first, second = np.linalg.eigh(np.cov((points - centre).T, bias=True))[1].T
    cosines = np.cos(_ANGLES)[:, None]
    sines = np.sin(_ANGLES)[:, None]
    frames = np.stack([cosines * first + sines * second, cosines * second - sines * first], axis=1)
    low, high = _extents(frames @ (points - centre).T)
    best = (high - low).prod(axis=1).argmin()
    margin = 2 * _OUTLIERS + 2 / distinct
    axes = frames[best]
    sizes = high[best] - low[best]
    if distinct < 3 or sizes.min() <= 1e-4 * np.abs(points).max():
        return None
    corner = centre + (low[best] - margin * sizes) @ axes
    sizes = sizes[:, None] * (1 + 2 * margin)
    return corner, axes * sizes, np.vstack([axes / sizes, normal]), sizes.prod()


def _extents(values: np.ndarray) -> np.ndarray:
    """Returns the quantiles that leave out the outliers, along the last axis. `np.quantile` is several times slower."""
    before, fractions = np.divmod(np.array([_OUTLIERS, 1 - _OUTLIERS]) * (values.shape[-1] - 1), 1)
    values, before = np.sort(values), before.astype(int)
    first, second = values[..., before], values.take(before + 1, -1, mode="clip")
    return np.moveaxis(first + fractions * (second - first), -1, 0)


def sharpest(patches: np.ndarray, origins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns for each ray the patch with the highest pdf, or PATCHES if none does better than a table."""
    directions = (ends - origins) / (np.linalg.norm(ends - origins, axis=1, keepdims=True) + 1e-30)
    found = np.zeros((PATCHES + 1, len(ends)))
    for index, patch in enumerate(patches):
        found[index] = densities(patch, origins, directions)
    found[PATCHES] = _LEAST_PDF
    return found.argmax(axis=0)
